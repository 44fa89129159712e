//! A halo is the forest that a point-by-point walk of the grid gives.

use std::collections::HashMap;

use sateen::{Forest, Grid, Op, Patch, Root, Stencil, Team};
use testkit::Noise;

use crate::model::Model;
use crate::on_every_team;

/// The coordinates in the whole grid of each point of a patch's array, in order.
fn coordinates(patch: &Patch, overlap: usize) -> Vec<Vec<i64>> {
    patch.owned().iter().fold(vec![Vec::new()], |outer, owned| {
        let along = owned.start as i64 - overlap as i64..(owned.end + overlap) as i64;
        outer.iter().flat_map(|at| along.clone().map(move |x| [&at[..], &[x]].concat())).collect()
    })
}

fn random_halo(team: &Team, random: &mut Noise) {
    let sizes: Vec<usize> = (0..1 + random.below(3)).map(|_| 1 + random.below(7)).collect();
    let overlap = random.below(4);
    let periodic: Vec<bool> =
        sizes.iter().map(|&size| random.below(2) == 0 && overlap <= size).collect();
    let stencil = [Stencil::Star, Stencil::Box][random.below(2)];
    let mut grid = Grid::new(&sizes).overlap(overlap).periodic(&periodic).stencil(stencil);
    if random.below(2) == 0 {
        let mut ranks = vec![1; sizes.len()];
        for factor in if team.size() == 4 { [2, 2] } else { [team.size(), 1] } {
            ranks[random.below(sizes.len())] *= factor;
        }
        grid = grid.ranks(&ranks);
    }

    let patches: Vec<Patch> =
        (0..team.size()).map(|rank| grid.patch(rank, team.size()).unwrap()).collect();
    let outside = |patch: &Patch, at: &[i64]| {
        patch.owned().iter().zip(at).filter(|&(owned, &x)| !owned.contains(&(x as usize))).count()
    };
    let mut owners = HashMap::new();
    for (rank, patch) in patches.iter().enumerate() {
        for (index, at) in coordinates(patch, overlap).into_iter().enumerate() {
            assert_eq!(patch.index(&at), Some(index));
            assert!(outside(patch, &at) > 0 || owners.insert(at, Root { rank, index }).is_none());
        }
    }
    assert_eq!(owners.len(), sizes.iter().product());
    let edges_of = |patch: &Patch| {
        let idle = patch.owned().iter().any(|owned| owned.is_empty());
        let most = if stencil == Stencil::Star { 1 } else { 3 };
        let points = coordinates(patch, overlap).into_iter().enumerate();
        let ghosts = points.filter(|(_, at)| !idle && (1..=most).contains(&outside(patch, at)));
        let wrap = |(axis, x): (usize, i64)| {
            if periodic[axis] { x.rem_euclid(sizes[axis] as i64) } else { x }
        };
        let owner =
            |at: Vec<i64>| owners.get(&at.into_iter().enumerate().map(wrap).collect::<Vec<_>>());
        ghosts.filter_map(|(leaf, at)| Some((leaf, *owner(at)?))).collect()
    };
    let root_counts = patches.iter().map(Patch::points).collect();
    let model = Model { root_counts, edges: patches.iter().map(edges_of).collect() };

    let (halo, patch) = Forest::halo(team, &grid).unwrap();
    assert_eq!(patch, patches[team.rank()]);
    model.assert_is(&halo);
    let width = 1 + random.below(3);
    let value = |rank: usize, i: usize| (rank * 100_000 + i) as u64;
    let start: Vec<u64> = (0..patch.points() * width).map(|i| value(team.rank(), i)).collect();
    let (mut filled, mut summed) = (start.clone(), start.clone());
    for (rank, leaf, root) in model.in_order() {
        for (leaf, at) in (0..width).map(|w| (leaf * width + w, root.index * width + w)) {
            if rank == team.rank() {
                filled[leaf] = value(root.rank, at);
            }
            if root.rank == team.rank() {
                summed[at] += value(rank, leaf);
            }
        }
    }
    // The first rounds go through the packed protocol, the last through a slot buffer.
    for _ in 0..2 {
        let mut data = start.clone();
        halo.broadcast_in_place(width, &mut data, Op::Replace).unwrap();
        assert_eq!(data, filled, "{grid:?}");
        data.clone_from(&start);
        halo.reduce(width, &start, &mut data, Op::Sum).unwrap();
        assert_eq!(data, summed, "{grid:?}");
    }
    let mut gathered = vec![0; width * halo.degrees().unwrap().iter().sum::<usize>()];
    let mut back = filled.clone();
    halo.gather(width, &start, &mut gathered).unwrap();
    halo.scatter(width, &gathered, &mut back).unwrap();
    assert_eq!(back, start);
}

#[test]
fn halos_match_a_walk_of_the_grid() {
    on_every_team(|team| {
        (0..24).for_each(|seed| random_halo(team, &mut Noise(seed * 8 + team.size() as u64)))
    });
}

#[test]
fn the_default_rank_grid_makes_small_cuts() {
    let extents = |sizes: &[usize], ranks| -> Vec<usize> {
        Grid::new(sizes).patch(0, ranks).unwrap().owned().iter().map(|owned| owned.len()).collect()
    };
    assert_eq!(extents(&[60, 60, 60], 8), [30, 30, 30]);
    assert_eq!(extents(&[10, 400], 4), [10, 100]);
    assert_eq!(extents(&[60, 60], 6), [20, 30]);
    assert_eq!(extents(&[10], 3), [4]);
}

#[test]
fn a_bad_grid_says_what_is_wrong() {
    for (grid, text) in [
        (Grid::new(&[]), "1 to 3 dimensions, not 0"),
        (Grid::new(&[2; 4]), "1 to 3 dimensions, not 4"),
        (Grid::new(&[4, 0]), "has no points"),
        (Grid::new(&[4, 4]).ranks(&[2]), "each of 2 dimensions"),
        (Grid::new(&[4, 4]).ranks(&[2, 2]), "does not make the team's 2 ranks"),
        (Grid::new(&[4]).periodic(&[true]).overlap(5), "exceeds periodic axis 0"),
        (Grid::new(&[1 << 40, 1 << 40]), "would overflow"),
        (Grid::new(&[4]).overlap(usize::MAX), "would overflow"),
    ] {
        let error = grid.patch(0, 2).unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    }
}

//! A halo is the forest that a point-by-point walk of the grid gives.

use std::collections::HashMap;

use sateen::{ErrorKind, Forest, Grid, Op, Order, Patch, Root, Stencil, Team};
use testkit::Noise;

use crate::model::Model;
use crate::{fails, on_every_team, transports};

/// The coordinates in the whole grid of each point of a patch's array, in order.
fn coordinates(patch: &Patch, overlaps: &[[usize; 2]], order: Order) -> Vec<Vec<i64>> {
    let axes = patch.owned().iter().zip(overlaps);
    let mut points: Vec<Vec<i64>> = axes.fold(vec![Vec::new()], |outer, (owned, overlap)| {
        let along = owned.start as i64 - overlap[0] as i64..(owned.end + overlap[1]) as i64;
        outer.iter().flat_map(|at| along.clone().map(move |x| [&at[..], &[x]].concat())).collect()
    });
    if order == Order::Fortran {
        points.sort_by(|a, b| a.iter().rev().cmp(b.iter().rev()));
    }
    points
}

fn random_halo(team: &Team, random: &mut Noise) {
    let dimensions = [1, 2, 2, 3, 3, 4, 5][random.below(7)];
    let (longest, deepest) = [(7, 4), (3, 2)][usize::from(dimensions > 3)];
    let sizes: Vec<usize> = (0..dimensions).map(|_| 1 + random.below(longest)).collect();
    let overlaps: Vec<_> = sizes.iter().map(|_| [(); 2].map(|()| random.below(deepest))).collect();
    let wraps = |(&size, overlap): (&usize, &[usize; 2])| {
        random.below(2) == 0 && overlap[0].max(overlap[1]) <= size
    };
    let periodic: Vec<bool> = sizes.iter().zip(&overlaps).map(wraps).collect();
    let stencil = [Stencil::Star, Stencil::Box][random.below(2)];
    let order = [Order::C, Order::Fortran][random.below(2)];
    let mut grid =
        Grid::new(&sizes).overlaps(&overlaps).periodic(&periodic).stencil(stencil).order(order);
    let mut given = Vec::new();
    if random.below(3) != 0 {
        let mut ranks = vec![1; dimensions];
        for factor in if team.size() == 4 { [2, 2] } else { [team.size(), 1] } {
            ranks[random.below(dimensions)] *= factor;
        }
        for axis in 0..dimensions {
            if random.below(2) == 0 {
                let mut extents = vec![0; ranks[axis]];
                (0..sizes[axis]).for_each(|_| extents[random.below(ranks[axis])] += 1);
                grid = grid.cuts(axis, &extents);
                given.push((axis, extents));
            }
            ranks[axis] *= random.below(2);
        }
        grid = grid.ranks(&ranks);
    }

    let patches: Vec<Patch> =
        (0..team.size()).map(|rank| grid.patch(rank, team.size()).unwrap()).collect();
    for (axis, extents) in given {
        let pitch: usize = patches[0].ranks()[axis + 1..].iter().product();
        let along = patches.iter().step_by(pitch).take(extents.len());
        assert_eq!(Vec::from_iter(along.map(|patch| patch.owned()[axis].len())), extents);
    }
    let outside = |patch: &Patch, at: &[i64]| {
        patch.owned().iter().zip(at).filter(|&(owned, &x)| !owned.contains(&(x as usize))).count()
    };
    let mut owners = HashMap::new();
    for (rank, patch) in patches.iter().enumerate() {
        for (index, at) in coordinates(patch, &overlaps, order).into_iter().enumerate() {
            assert_eq!(patch.index(&at), Some(index));
            assert!(outside(patch, &at) > 0 || owners.insert(at, Root { rank, index }).is_none());
        }
    }
    assert_eq!(owners.len(), sizes.iter().product());
    let owner = |at: &[i64]| {
        let wrap = |(axis, &x): (usize, &i64)| {
            if periodic[axis] { x.rem_euclid(sizes[axis] as i64) } else { x }
        };
        owners.get(&at.iter().enumerate().map(wrap).collect::<Vec<_>>()).copied()
    };
    for at in coordinates(&patches[team.rank()], &overlaps, order) {
        assert_eq!(patches[0].owner(&at), owner(&at), "{at:?} of {grid:?}");
    }
    let edges_of = |patch: &Patch| {
        let idle = patch.owned().iter().any(|owned| owned.is_empty());
        let most = if stencil == Stencil::Star { 1 } else { dimensions };
        let points = coordinates(patch, &overlaps, order).into_iter().enumerate();
        let ghosts = points.filter(|(_, at)| !idle && (1..=most).contains(&outside(patch, at)));
        ghosts.filter_map(|(leaf, at)| Some((leaf, owner(&at)?))).collect()
    };
    let root_counts = patches.iter().map(Patch::points).collect();
    let model = Model { root_counts, edges: patches.iter().map(edges_of).collect() };

    let (halo, patch) = Forest::halo(team, &grid).unwrap();
    assert_eq!(patch, patches[team.rank()]);
    assert_eq!(patch.of_rank(0).unwrap(), patches[0]);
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
        (0..32).for_each(|seed| random_halo(team, &mut Noise(seed * 8 + team.size() as u64)))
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
    assert_eq!(extents(&[16; 4], 16), [8; 4]);
    assert_eq!(extents(&[2; 24], 1 << 20).iter().sum::<usize>(), 20 + 4 * 2);

    let ranks = |grid: Grid, ranks| grid.patch(0, ranks).unwrap().ranks();
    assert_eq!(ranks(Grid::new(&[60, 60]).order(Order::Fortran), 6), [2, 3]);
    assert_eq!(ranks(Grid::new(&[60, 60, 60]).ranks(&[0, 1, 0]), 4), [2, 1, 2]);
    assert_eq!(ranks(Grid::new(&[60, 60]).cuts(1, &[1, 2, 57]), 6), [2, 3]);
}

#[test]
fn grids_that_differ_or_are_too_large_fail_on_every_rank() {
    let [launch, _] = transports(2);
    launch.run_in_job(|job| {
        let plain = Grid::new(&[6, 4]).ranks(&[2, 1]);
        for (other, field) in [
            (Grid::new(&[6, 4, 2]), "sizes"),
            (plain.clone().order(Order::Fortran), "order"),
            (plain.clone().ranks(&[1, 2]), "rank grid"),
            (plain.clone().cuts(0, &[1, 5]), "cuts"),
            (plain.clone().overlaps(&[[1, 1], [1, 0]]), "overlap"),
            (plain.clone().periodic(&[false, true]), "periodicity"),
            (plain.clone().stencil(Stencil::Box), "stencil"),
        ] {
            for odd in [0, 1] {
                let grid = if job.rank() == odd { &other } else { &plain };
                fails(Forest::halo(job, grid), ErrorKind::Mismatch, &format!("differ in {field}"));
            }
        }
        let vast = Grid::new(&[1; 36]).periodic(&[true; 36]).stencil(Stencil::Box);
        let vast = vast.ranks(&[&[2], &[1; 35][..]].concat());
        fails(Forest::halo(job, &vast), ErrorKind::System, "boxes exceed");
    });
}

#[test]
fn a_bad_grid_says_what_is_wrong() {
    for (grid, text) in [
        (Grid::new(&[]), "at least one dimension"),
        (Grid::new(&[4, 4]).overlaps(&[[1, 1]]), "overlaps for each of 2 dimensions"),
        (Grid::new(&[4]).cuts(1, &[2, 2]), "no axis 1"),
        (Grid::new(&[4]).cuts(0, &[2, 3]), "add up to 5, but its size is 4"),
        (Grid::new(&[4]).cuts(0, &[usize::MAX, 5]), "but its size is 4"),
        (Grid::new(&[4]).cuts(0, &[1, 2, 1]), "does not make the team's 2 ranks"),
        (Grid::new(&[4]).cuts(0, &[4]).ranks(&[2]), "has 2 ranks, but is cut in 1"),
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

#[test]
fn grids_work_from_c() {
    let [launch, _] = transports(3);
    let outcome = launch.program(testkit::compile_c("tests/forest/grids.c"), &[]).success();
    assert_eq!(outcome.stdout, "passed\n".repeat(3));
}

//! Push-forward, migration and ghosts agree with the serial model.

use std::ops::Range;

use sateen::{ErrorKind, Forest, Op, Root, Section, Team};
use testkit::{Noise, compile_c, job};

use crate::fails;
use crate::model::Model;
use crate::on_every_team;

#[test]
fn distribution_matches_the_model() {
    on_every_team(|team| {
        for seed in 0..8 {
            let random = &mut Noise(seed << 8 | team.size() as u64);
            push_forward(team, random);
            distribute(team, random, seed % 2 == 0);
        }
        values_share_one_array(team);
        bad_sections_fail_everywhere(team);
        bad_migrations_fail_everywhere(team);
    });
}

/// Ranges in a random order, with gaps. A point with no values has a wild offset.
fn scattered(random: &mut Noise, counts: &[usize]) -> Section {
    let mut order: Vec<usize> = (0..counts.len()).collect();
    random.shuffle(&mut order);
    let (mut offsets, mut next) = (vec![usize::MAX; counts.len()], 0);
    for point in order.into_iter().filter(|&point| counts[point] > 0) {
        offsets[point] = next + random.below(2);
        next = offsets[point] + counts[point];
    }
    Section::new(counts, &offsets).unwrap()
}

fn push_forward(team: &Team, random: &mut Noise) {
    let (model, me) = (Model::random(random, team.size(), 20), team.rank());
    let section_of = |&count: &usize| {
        let counts: Vec<usize> = (0..count).map(|_| random.below(4)).collect();
        scattered(random, &counts)
    };
    let roots: Vec<Section> = model.root_counts.iter().map(section_of).collect();
    let values_of = |Root { rank, index }| {
        roots[rank].ranges()[index].clone().map(move |index| Root { rank, index })
    };
    let mut expected =
        Model { root_counts: roots.iter().map(Section::extent).collect(), edges: Vec::new() };
    let (mut leaves, mut packed) = (Vec::new(), Vec::new());
    for (rank, edges) in model.edges.iter().enumerate() {
        let mut counts = vec![0; model.leaf_extent(rank)];
        edges.iter().for_each(|&(leaf, root)| counts[leaf] = values_of(root).len());
        let section = scattered(random, &counts);
        let pairs =
            |&(leaf, root): &(usize, Root)| section.ranges()[leaf].clone().zip(values_of(root));
        expected.edges.push(edges.iter().flat_map(pairs).collect());
        leaves.push(section);
        packed.push(Section::from_counts(counts).unwrap());
    }
    let forest = model.build(team);
    expected.assert_is(&forest.push_forward(&roots[me], &leaves[me]).unwrap());
    assert_eq!(forest.leaf_section(&roots[me]).unwrap(), packed[me]);

    // Three bytes, which is the size of no built-in type.
    let label = |root: Root| [root.rank as u8, root.index as u8, 99];
    let values: Vec<_> =
        (0..roots[me].extent()).map(|index| label(Root { rank: me, index })).collect();
    let mut edges = model.edges[me].clone();
    edges.sort();
    let due: Vec<_> = edges.into_iter().flat_map(|(_, root)| values_of(root).map(label)).collect();
    assert_eq!(forest.migrate(&roots[me], &values).unwrap(), (packed[me].clone(), due));
}

/// The points move by a random partition, or else follow the references to them.
fn distribute(team: &Team, random: &mut Noise, by_partition: bool) {
    let (ranks, me) = (team.size(), team.rank());
    // Global ranges out of rank order, with gaps, some of them empty.
    let mut order: Vec<usize> = (0..ranks).collect();
    random.shuffle(&mut order);
    let (mut held, mut next): (Vec<Range<usize>>, _) = (vec![0..0; ranks], 0);
    for rank in order {
        let start = next + random.below(3);
        next = start + random.below(4).min(1) * random.below(25);
        held[rank] = start..next;
    }
    let globals: Vec<usize> = held.iter().cloned().flatten().collect();
    let mut some_globals = || {
        let count = random.below(4).min(1) * random.below(globals.len());
        (0..count).map(|_| globals[random.below(globals.len())]).collect()
    };
    let references: Vec<Vec<usize>> = (0..ranks).map(|_| some_globals()).collect();

    let mut expected = Model {
        root_counts: held.iter().map(Range::len).collect(),
        edges: vec![Vec::new(); ranks],
    };
    let (mut homes, mut partition) = (vec![Root { rank: 0, index: 0 }; next], Vec::new());
    let receivers = 1 + random.below(ranks);
    for (rank, range) in held.iter().enumerate() {
        for (index, global) in range.clone().enumerate() {
            let first_user = references.iter().position(|list| list.contains(&global));
            let owner =
                if by_partition { random.below(receivers) } else { first_user.unwrap_or(rank) };
            homes[global] = Root { rank: owner, index: expected.edges[owner].len() };
            expected.edges[owner].push((homes[global].index, Root { rank, index }));
            partition.extend((rank == me).then_some(owner));
        }
    }
    let migration = match by_partition {
        true => Forest::from_partition(team, &partition).unwrap(),
        false => Forest::from_references(team, held[me].clone(), &references[me]).unwrap(),
    };
    expected.assert_is(&migration);

    let root_counts: Vec<usize> = expected.edges.iter().map(Vec::len).collect();
    let ghosts_of = |rank: usize| {
        let needed = references[rank].iter().map(|&global| homes[global]);
        let foreign: std::collections::BTreeSet<_> = needed.filter(|h| h.rank != rank).collect();
        (root_counts[rank]..).zip(foreign).collect()
    };
    let expected = Model { edges: (0..ranks).map(ghosts_of).collect(), root_counts };
    let mut local = references[me].clone();
    let ghosts = migration.ghosts(held[me].clone(), &mut local).unwrap();
    expected.assert_is(&ghosts);

    // Through its local index, each reference finds the point that it named.
    let mut names = vec![u64::MAX; ghosts.root_count() + ghosts.leaf_count()];
    let ours: Vec<u64> = held[me].clone().map(|global| global as u64).collect();
    migration.broadcast(1, &ours, &mut names, Op::Replace).unwrap();
    ghosts.broadcast_in_place(1, &mut names, Op::Replace).unwrap();
    assert_eq!(local.iter().map(|&i| names[i] as usize).collect::<Vec<_>>(), references[me]);
}

/// Two roots on each rank, and point 2 a ghost of the next rank's point 1.
fn ring(team: &Team) -> Forest {
    let next = Root { rank: (team.rank() + 1) % team.size(), index: 1 };
    Forest::new(team, 2, Some(&[2]), &[next]).unwrap()
}

fn values_share_one_array(team: &Team) {
    let section = Section::from_counts([1, 2, 2]).unwrap();
    let values = ring(team).push_forward(&section, &section).unwrap();
    assert_eq!(values.root_count(), 3);
    let (me, next) = (team.rank() as i32, ((team.rank() + 1) % team.size()) as i32);
    let mut data = [-1, me, 10 + me, -1, -1];
    values.broadcast_in_place(1, &mut data, Op::Replace).unwrap();
    assert_eq!(data, [-1, me, 10 + me, next, 10 + next]);
}

fn bad_sections_fail_everywhere(team: &Team) {
    use ErrorKind::*;
    let (forest, at_fault) = (ring(team), team.rank() == team.size() - 1);
    let good = Section::from_counts([1, 2, 2]).unwrap();
    let bad = |counts: &[usize], offsets: &[usize]| match at_fault {
        true => Section::new(counts, offsets).unwrap(),
        false => good.clone(),
    };
    let (short, unequal) = (bad(&[1], &[0]), bad(&[1, 2, 3], &[0, 1, 3]));
    fails(forest.push_forward(&short, &good), Bounds, "root section has 1 points");
    fails(forest.leaf_section(&short), Bounds, "root section has 1 points");
    fails(forest.push_forward(&good, &short), Bounds, "leaf section has 1 points");
    let complaint = "leaf 2 has 3 values, but its root 1 on rank 0 has 2";
    fails(forest.push_forward(&good, &unequal), Mismatch, complaint);
    fails(forest.migrate(&unequal, &[0; 5]), Bounds, "spans 6 values, but the array has 5");
    fails(forest.migrate(&good, &[(); 5]), Argument, "no size");
    let vast = Section::from_counts([0, 1 << 60, 1 << 60]).unwrap();
    fails(forest.push_forward(&vast, &vast), System, "no memory");

    let twins = Forest::new(team, 1, None, &[Root { rank: 0, index: 0 }; 2]).unwrap();
    let (roots, overlapping) = (Section::from_counts([2]), Section::new(&[2, 2], &[0, 1]));
    fails(twins.push_forward(&roots.unwrap(), &overlapping.unwrap()), Argument, "leaf 1");
    if team.size() > 1 {
        let moved = match at_fault {
            true => forest.migrate(&good, &[0_u8; 5]).map(drop),
            false => forest.migrate(&good, &[0_u64; 5]).map(drop),
        };
        assert!(matches!(moved.unwrap_err().kind(), Mismatch | Poisoned));
    }
    assert_eq!(forest.migrate(&good, &[1, 2, 3, 4, 5]).unwrap().1, [2, 3]);
}

fn bad_migrations_fail_everywhere(team: &Team) {
    use ErrorKind::*;
    let (ranks, me) = (team.size(), team.rank());
    let pick = |bad: usize, good: usize| if me == ranks - 1 { bad } else { good };
    let (held, nowhere) = (|| 2 * me..2 * me + 2, 2 * ranks);
    let complaint = format!("point 1 goes to rank {ranks}");
    fails(Forest::from_partition(team, &[0, pick(ranks, 0)]), Rank, &complaint);
    let unowned = format!("global index {nowhere}");
    fails(Forest::from_references(team, held(), &[pick(nowhere, 0)]), Bounds, &unowned);

    let migration = Forest::from_partition(team, &[0, ranks - 1]).unwrap();
    let mut references = [1, pick(nowhere, 0)];
    fails(migration.ghosts(held(), &mut references), Bounds, &unowned);
    assert_eq!(references, [1, pick(nowhere, 0)]);
    let too_long = 2 * me..2 * me + pick(3, 2);
    fails(migration.ghosts(too_long, &mut []), Mismatch, "the migration has 2 roots");
    let lossy = migration.restrict_to_roots(&[0]).unwrap();
    fails(lossy.ghosts(held(), &mut [pick(1, 0)]), Argument, "point 1 is needed");
    let copies = Forest::new(team, 2, None, &[Root { rank: 0, index: 0 }; 2]).unwrap();
    fails(copies.ghosts(held(), &mut []), Argument, "may have one at most");
}

#[test]
fn sections_refuse_what_no_array_can_hold() {
    fails(Section::new(&[1, 2], &[0]), ErrorKind::Mismatch, "2 counts, but 1 offsets");
    fails(Section::new(&[2], &[usize::MAX]), ErrorKind::Argument, "point 0");
    fails(Section::from_counts([1 << 62; 3]), ErrorKind::Argument, "point 1");
}

#[test]
fn c_derives_forests_too() {
    let program = compile_c("tests/c/derived_forests.c");
    for (ranks, launch) in [(1, job(1)), (2, job(2)), (5, job(5)), (3, job(3).over_tcp())] {
        assert_eq!(launch.program(&program, &[]).success().stdout, "passed\n".repeat(ranks));
    }
}

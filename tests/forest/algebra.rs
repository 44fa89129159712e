//! Compose, invert and restrict give the edges that the serial model gives.

use sateen::{ErrorKind, Forest, Op, Root, Team};
use testkit::Noise;

use crate::fails;
use crate::model::Model;
use crate::on_every_team;

#[test]
fn algebra_matches_the_model() {
    on_every_team(|team| {
        for seed in 0..12 {
            let random = &mut Noise(seed << 8 | team.size() as u64);
            compose(team, random);
            invert(team, random);
            restrict(team, random);
        }
        bad_input_fails_everywhere(team);
    });
}

/// The model with each edge's root replaced by `change(leaf's rank, leaf, root)`, or dropped.
fn rewired(model: &Model, change: impl Fn(usize, usize, Root) -> Option<Root>) -> Model {
    let mut result = model.clone();
    for (rank, edges) in result.edges.iter_mut().enumerate() {
        edges
            .retain_mut(|(leaf, root)| change(rank, *leaf, *root).map(|new| *root = new).is_some());
    }
    result
}

/// The middle points are unrelated in number: some are not leaves of the first forest, and some not
/// roots of the second.
fn compose(team: &Team, random: &mut Noise) {
    let [first, second] = [(); 2].map(|()| Model::random(random, team.size(), 30));
    let mut expected = rewired(&second, |_, _, middle| {
        first.edges[middle.rank].iter().find(|(leaf, _)| *leaf == middle.index).map(|edge| edge.1)
    });
    expected.root_counts.clone_from(&first.root_counts);
    let (first, second) = (first.build(team), second.build(team));
    let composed = first.compose(&second).unwrap();
    expected.assert_is(&composed);

    let roots: Vec<u64> = (1..=first.root_count()).map(|i| (i << 8 | team.rank()) as u64).collect();
    let mut middle = vec![0; first.leaf_extent().max(second.root_count())];
    let [mut in_two_steps, mut in_one] = [(); 2].map(|()| vec![0; second.leaf_extent()]);
    first.broadcast(1, &roots, &mut middle, Op::Replace).unwrap();
    second.broadcast(1, &middle, &mut in_two_steps, Op::Replace).unwrap();
    composed.broadcast(1, &roots, &mut in_one, Op::Replace).unwrap();
    assert_eq!(in_one, in_two_steps);
}

fn invert(team: &Team, random: &mut Noise) {
    let mut model = Model::random(random, team.size(), 30);
    let mut seen = std::collections::HashSet::new();
    model.edges.iter_mut().for_each(|edges| edges.retain(|&(_, root)| seen.insert(root)));
    let root_counts = (0..team.size()).map(|rank| model.leaf_extent(rank)).collect();
    let mut expected = Model { root_counts, edges: vec![Vec::new(); team.size()] };
    for (rank, index, root) in model.in_order() {
        expected.edges[root.rank].push((root.index, Root { rank, index }));
    }
    let forest = model.build(team);
    let inverse = forest.invert().unwrap();
    expected.assert_is(&inverse);
    let round_trip = rewired(&expected, |rank, index, _| Some(Root { rank, index }));
    Model { root_counts: model.root_counts, ..round_trip }
        .assert_is(&forest.compose(&inverse).unwrap());
}

/// Choices come in any order and repeat, and chosen leaves need not exist.
fn restrict(team: &Team, random: &mut Noise) {
    let model = Model::random(random, team.size(), 30);
    let mut choose = |count| (0..random.below(count + 1)).map(|_| random.below(count)).collect();
    let roots: Vec<Vec<usize>> = model.root_counts.iter().map(|&count| choose(count)).collect();
    let leaves: Vec<Vec<usize>> =
        (0..team.size()).map(|r| choose(model.leaf_extent(r) + 3)).collect();
    let forest = model.build(team);
    rewired(&model, |_, _, root| roots[root.rank].contains(&root.index).then_some(root))
        .assert_is(&forest.restrict_to_roots(&roots[team.rank()]).unwrap());
    rewired(&model, |rank, leaf, root| leaves[rank].contains(&leaf).then_some(root))
        .assert_is(&forest.restrict_to_leaves(&leaves[team.rank()]).unwrap());
}

/// One rank is at fault, all hear of it, and the forest goes on working.
fn bad_input_fails_everywhere(team: &Team) {
    let last = team.size() - 1;
    let shared = Root { rank: last, index: 1 };
    let forest = Forest::new(team, 2, None, &[shared, shared]).unwrap();
    let crowded = format!("root 1 of rank {last} has {} leaves", 2 * team.size());
    fails(forest.invert(), ErrorKind::Argument, &crowded);
    let chosen = [if team.rank() == 0 { 2 } else { 0 }];
    fails(forest.restrict_to_roots(&chosen), ErrorKind::Bounds, "no root 2 among 2");

    let vast = Forest::new(team, if team.rank() == last { 1 << 60 } else { 0 }, None, &[]).unwrap();
    fails(vast.invert(), ErrorKind::System, "no memory");
    fails(forest.compose(&vast), ErrorKind::System, "no memory");
    if team.size() > 1 {
        let alone = team.split(Some(team.rank() as _), 0).unwrap().unwrap();
        let foreign = Forest::new(&alone, 2, None, &[]).unwrap();
        fails(forest.compose(&foreign), ErrorKind::Mismatch, "teams differ");
    }
    let mut leaves = [0; 2];
    forest.broadcast(1, &[5, 7], &mut leaves, Op::Replace).unwrap();
    assert_eq!(leaves, [7, 7]);
}

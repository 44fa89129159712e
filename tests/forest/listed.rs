//! Forests from both ends' lists need no communication, and exchange as others do.

use sateen::{EdgeLists, ErrorKind, Forest, Op, Root, Team};
use testkit::{Noise, compile_c, job};

use crate::model::Model;
use crate::{fails, launches, on_every_team, transports};

/// One rank's part of a model, in the model's order.
struct Part {
    root_count: usize,
    leaves: Vec<usize>,
    roots: Vec<Root>,
    incoming: Vec<Root>,
}

impl Part {
    fn of(model: &Model, own: usize) -> Self {
        let (leaves, roots) = model.edges[own].iter().copied().unzip();
        let mut incoming = Vec::new();
        // Descending, since the order of the ranks must not matter.
        for (rank, edges) in model.edges.iter().enumerate().rev().filter(|(rank, _)| *rank != own) {
            let here = edges.iter().filter(|(_, root)| root.rank == own);
            incoming.extend(here.map(|(_, root)| Root { rank, index: root.index }));
        }
        Self { root_count: model.root_counts[own], leaves, roots, incoming }
    }

    fn lists(&self) -> EdgeLists<'_> {
        let Self { root_count, leaves, roots, incoming } = self;
        EdgeLists { root_count: *root_count, leaves: Some(leaves), roots, incoming }
    }
}

fn value(rank: usize, index: usize) -> u64 {
    (1 + rank as u64) << 20 | index as u64
}

/// Replacing shows the order of the edges, and a sum that each is there once.
fn assert_exchanges_as(model: &Model, forest: &Forest) {
    let own = forest.team().rank();
    let mut all = Vec::new();
    for (rank, edges) in model.edges.iter().enumerate() {
        all.extend(edges.iter().map(|&(leaf, root)| (Root { rank, index: leaf }, root)));
    }
    let array = |count| (0..count).map(|index| value(own, index)).collect::<Vec<u64>>();
    let (roots, leaves) = (array(model.root_counts[own]), array(model.leaf_extent(own)));
    for op in [Op::Replace, Op::Sum] {
        let expected = |start: &[u64], mut edges: Vec<(Root, Root)>| {
            let mut result = start.to_vec();
            edges.sort_by_key(|(_, from)| (from.rank != own, from.rank));
            for (to, from) in edges.into_iter().filter(|(to, _)| to.rank == own) {
                let kept = if op == Op::Sum { result[to.index] } else { 0 };
                result[to.index] = kept + value(from.rank, from.index);
            }
            result
        };
        let (mut new_roots, mut new_leaves) = (roots.clone(), leaves.clone());
        forest.broadcast(1, &roots, &mut new_leaves, op).unwrap();
        assert_eq!(new_leaves, expected(&leaves, all.clone()));
        forest.reduce(1, &leaves, &mut new_roots, op).unwrap();
        assert_eq!(new_roots, expected(&roots, all.iter().map(|&(a, b)| (b, a)).collect()));
    }
}

#[test]
fn listed_forests_match_the_model_before_and_after_one_rank_relists() {
    on_every_team(|team| {
        for seed in 0..12 {
            let mut model = Model::random(&mut Noise(seed), team.size(), 40);
            if seed % 2 == 0 {
                model.edges.iter_mut().flatten().for_each(|(leaf, _)| *leaf /= 3);
            }
            let part = Part::of(&model, team.rank());
            let mut forest = Forest::from_lists(team, seed as u32, part.lists()).unwrap();
            model.assert_is(&forest);
            assert_exchanges_as(&model, &forest);

            let mover = seed as usize % team.size();
            let roots = model.edges.iter_mut().flatten().filter(|(_, root)| root.rank == mover);
            roots.for_each(|(_, root)| root.index = 2 * root.index + 1);
            model.root_counts[mover] *= 2;
            model.edges[mover].iter_mut().for_each(|(leaf, _)| *leaf += 5);
            if team.rank() == mover {
                forest.relist(Part::of(&model, mover).lists()).unwrap();
            }
            assert_exchanges_as(&model, &forest);
            forest.free().unwrap();
        }
    });
}

/// Leaf 0 of each of the first two ranks points at root 0 of the other.
fn pair(team: &Team, name: u32) -> Forest {
    let other = &[Root { rank: 1 - team.rank(), index: 0 }];
    let lists = EdgeLists { root_count: 1, leaves: None, roots: other, incoming: other };
    Forest::from_lists(team, name, lists).unwrap()
}

#[test]
fn neighbours_make_and_begin_forests_in_opposite_orders_a_barrier_apart() {
    for launch in launches(3) {
        launch.run_in_job(|job| {
            let twin = job.split(Some(0), 0).unwrap().unwrap();
            let mut named = [(job.world(), 1, 10), (job.world(), 2, 20), (&twin, 1, 30)];
            if job.rank() != 0 {
                job.barrier().unwrap();
                named.reverse();
            }
            // The third rank has no edge, and takes no part.
            if job.rank() == 2 {
                return;
            }
            let forests = named.map(|(team, name, value)| (pair(team, name), value));
            let begun = forests.each_ref().map(|(forest, value)| {
                (forest.begin_broadcast(1, &[value + job.rank() as u64], Op::Replace), value)
            });
            if job.rank() == 0 {
                job.barrier().unwrap();
            }
            for (exchange, value) in begun {
                let mut copy = [0];
                exchange.unwrap().end(&mut copy).unwrap();
                assert_eq!(copy, [value + 1 - job.rank() as u64]);
            }
        });
    }
}

#[test]
fn bad_lists_are_refused_and_change_nothing() {
    job(2).run_in_job(|job| {
        let (own, other) = (job.rank(), 1 - job.rank());
        let edge = &[Root { rank: other, index: 0 }];
        let good = EdgeLists { root_count: 1, leaves: None, roots: edge, incoming: edge };
        let mut forest = pair(job, 0);
        let mut refused = |lists, kind, text| {
            fails(Forest::from_lists(job, 1, lists), kind, text);
            fails(forest.relist(lists), kind, text);
        };
        let [absent, mine, beyond] =
            [(2, 0), (own, 1), (other, 1)].map(|(rank, index)| [Root { rank, index }]);
        refused(EdgeLists { root_count: usize::MAX, ..good }, ErrorKind::Argument, "overflow");
        refused(EdgeLists { leaves: Some(&[]), ..good }, ErrorKind::Argument, "0 leaves but 1");
        refused(EdgeLists { leaves: Some(&[usize::MAX]), ..good }, ErrorKind::Bounds, "63 bits");
        refused(EdgeLists { roots: &absent, ..good }, ErrorKind::Rank, "the team has 2 ranks");
        refused(EdgeLists { roots: &mine, ..good }, ErrorKind::Bounds, "which has 1 roots");
        refused(EdgeLists { incoming: &absent, ..good }, ErrorKind::Rank, "the team has 2 ranks");
        refused(EdgeLists { incoming: &mine, ..good }, ErrorKind::Rank, "by its leaf alone");
        refused(EdgeLists { incoming: &beyond, ..good }, ErrorKind::Bounds, "there are 1 roots");
        let fewer = EdgeLists { roots: &[], incoming: &[], ..good };
        fails(forest.relist(fewer), ErrorKind::Mismatch, "but the forest has 1 and 1");

        let mut copy = [0];
        forest.broadcast(1, &[own as u64], &mut copy, Op::Replace).unwrap();
        assert_eq!(copy, [other as u64]);
        std::mem::forget(forest.begin_broadcast(1, &copy, Op::Replace).unwrap());
        fails(forest.relist(good), ErrorKind::Argument, "1 exchanges have not ended");
        job.barrier().unwrap();
    });
}

#[test]
fn lists_of_different_lengths_fail_the_first_exchange() {
    for launch in transports(2) {
        launch.run_in_job(|job| {
            let edges = &vec![Root { rank: 1 - job.rank(), index: 0 }; 1 + job.rank()];
            let lists = EdgeLists { root_count: 1, leaves: None, roots: edges, incoming: edges };
            let (forest, mut copies) = (Forest::from_lists(job, 0, lists).unwrap(), [7_u64; 2]);
            forest.broadcast(1, &[1], &mut copies, Op::Replace).unwrap_err();
            assert_eq!(copies, [7, 7]);
        });
    }
}

#[test]
fn a_rank_that_only_sends_runs_ahead_and_may_free_its_end_first() {
    for launch in transports(2) {
        launch.run_in_job(|job| {
            let (edge, sends) = (&[Root { rank: 1 - job.rank(), index: 0 }][..], job.rank() == 0);
            let (roots, incoming) = if sends { (&[][..], edge) } else { (edge, &[][..]) };
            let lists = EdgeLists { root_count: 1, leaves: None, roots, incoming };
            // The first two stay within what may be unread, and the last is paced.
            for (name, rounds, width) in [(0, 50, 1), (1, 3, 1 << 18), (2, 400, 1 << 14)] {
                let forest = Forest::from_lists(job, name, lists).unwrap();
                if !sends && name < 2 {
                    job.barrier().unwrap();
                }
                for round in 0..rounds {
                    let mut copy = vec![0_u64; width];
                    forest.broadcast(width, &vec![round; width], &mut copy, Op::Replace).unwrap();
                    assert!(sends || copy[width - 1] == round);
                }
                forest.free().unwrap();
                if sends && name < 2 {
                    job.barrier().unwrap();
                }
            }
        });
    }
}

#[test]
fn listed_forests_work_from_c() {
    let program = compile_c("tests/forest/listed.c");
    assert_eq!(job(3).program(&program, &[]).success().stdout.matches("passed").count(), 3);
}

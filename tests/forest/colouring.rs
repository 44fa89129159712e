//! Colourings are complete, free of conflicts, sparing, and right about ghosts.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sateen::{Colouring, ErrorKind, Forest, Section};
use testkit::Noise;

use crate::fails;
use crate::model::Model;
use crate::on_every_team;

fn colour(elements: &[Vec<usize>], target_count: usize, ghosts: Option<&Forest>) -> Colouring {
    let section = Section::from_counts(elements.iter().map(Vec::len)).unwrap();
    Colouring::new(&section, &elements.concat(), target_count, ghosts).unwrap()
}

/// First fit, with no tricks: each element joins the first set with which it shares no target.
fn model_sets(elements: &[Vec<usize>], wanted: impl Fn(&[usize]) -> bool) -> Vec<Vec<usize>> {
    let mut sets: Vec<(Vec<usize>, HashSet<usize>)> = Vec::new();
    for (element, targets) in elements.iter().enumerate().filter(|(_, targets)| wanted(targets)) {
        let fit = sets.iter().position(|(_, taken)| targets.iter().all(|t| !taken.contains(t)));
        let fit = fit.unwrap_or(sets.len());
        sets.resize_with(sets.len().max(fit + 1), Default::default);
        sets[fit].0.push(element);
        sets[fit].1.extend(targets);
    }
    sets.into_iter().map(|(set, _)| set).collect()
}

/// Elements may have no targets or repeat one, and few targets make for well over 64 colours.
#[test]
fn colouring_matches_the_model() {
    on_every_team(|team| {
        for seed in 0..12 {
            let model = Model::random(&mut Noise(seed), team.size(), 8);
            let random = &mut Noise(seed << 8 | team.rank() as u64);
            let target_count = 1 + random.below(if seed % 3 == 0 { 3 } else { 60 });
            let elements: Vec<Vec<usize>> = (0..random.below(300))
                .map(|_| (0..random.below(5)).map(|_| random.below(target_count)).collect())
                .collect();
            let edges = &model.edges[team.rank()];
            let waits = |targets: &[usize]| edges.iter().any(|(leaf, _)| targets.contains(leaf));

            let colouring = colour(&elements, target_count, Some(&model.build(team)));
            assert_eq!(colouring.interior(), model_sets(&elements, |targets| !waits(targets)));
            assert_eq!(colouring.boundary(), model_sets(&elements, waits));
            assert_eq!(colouring.sets(), [colouring.interior(), colouring.boundary()].concat());
        }
    });
}

#[test]
fn threads_assemble_a_grid_by_four_colours_and_lose_nothing() {
    const SIDE: usize = 100;
    let corners = |cell| [0, 1, SIDE + 1, SIDE + 2].map(|k| cell + cell / SIDE + k).to_vec();
    let cells: Vec<Vec<usize>> = (0..SIDE * SIDE).map(corners).collect();
    let mut expected = vec![0; (SIDE + 1).pow(2)];
    cells.iter().flatten().for_each(|&vertex| expected[vertex] += 1);
    let colouring = colour(&cells, expected.len(), None);
    assert_eq!((colouring.interior().len(), colouring.boundary().len()), (4, 0));

    let sums: Vec<AtomicU64> = expected.iter().map(|_| AtomicU64::new(0)).collect();
    // A load and a store, not an atomic addition.
    let add = |&vertex: &usize| sums[vertex].store(sums[vertex].load(Relaxed) + 1, Relaxed);
    for set in colouring.sets() {
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let share = set.iter().skip(thread).step_by(4);
                scope.spawn(|| share.flat_map(|&cell| &cells[cell]).for_each(add));
            }
        });
    }
    assert_eq!(sums.into_iter().map(AtomicU64::into_inner).collect::<Vec<_>>(), expected);
}

#[test]
fn bad_elements_are_refused() {
    let pairs = Section::from_counts([2, 2]).unwrap();
    let colour = |targets: &[usize], count| Colouring::new(&pairs, targets, count, None);
    fails(colour(&[0, 1, 2], 3), ErrorKind::Bounds, "spans 4 values, but the array has 3");
    fails(colour(&[0, 1, 2, 3], 3), ErrorKind::Bounds, "element 1 has target 3");
    fails(colour(&[0, 1, 2, 3], usize::MAX), ErrorKind::System, "no memory");
}

//! Neighbour reduce.

use sateen::{Layout, Neighbourhood, Op, Primitive::F64, Team};
use testkit::Noise;

use crate::on_every_team;

fn at(indices: &[i64]) -> Layout {
    Layout::indexed_block(F64, 1, indices).unwrap()
}

/// The numbers of `examples/overlap.rs`.
fn two_ranks_add_into_a_third(team: &Team) {
    let into_first = vec![(1, at(&[0, 3, 4])), (2, at(&[1, 4]))];
    let (mut values, sends, receives) = match team.rank() {
        0 => (vec![1.1, 2.1, 3.1, 4.1, 5.1, 6.1], vec![], into_first),
        1 => (vec![10.2, 20.2, 30.2], vec![(0, at(&[0, 1, 2]))], vec![]),
        2 => (vec![100.3, 200.3], vec![(0, at(&[0, 1]))], vec![]),
        _ => Default::default(),
    };
    let graph = Neighbourhood::new(team, &sends, &receives).unwrap();
    graph.reduce_in_place(&mut values, Op::Sum).unwrap();
    let sums: Vec<String> = values.iter().map(|value: &f64| format!("{value:.1}")).collect();
    assert!(team.rank() != 0 || sums.join(", ") == "11.3, 102.4, 3.1, 24.3, 235.6, 6.1");
    graph.free().unwrap();
}

fn random_graph(team: &Team, random: &mut Noise) {
    const LENGTH: usize = 20;
    let own = team.rank();
    let mut edges: Vec<(usize, usize, [Vec<i64>; 2])> = Vec::new();
    for _ in 0..random.below(4 * team.size()) {
        let (from, to, count) =
            (random.below(team.size()), random.below(team.size()), random.below(30));
        let ends = [(); 2].map(|()| (0..count).map(|_| random.below(LENGTH) as i64).collect());
        edges.push((from, to, ends));
    }
    let sends = edges.iter().filter(|edge| edge.0 == own).map(|(_, to, ends)| (*to, at(&ends[0])));
    let receives =
        edges.iter().filter(|edge| edge.1 == own).map(|(from, _, ends)| (*from, at(&ends[1])));
    let graph =
        Neighbourhood::new(team, &Vec::from_iter(sends), &Vec::from_iter(receives)).unwrap();

    let value = |rank: usize, i: usize| 1.0 / (1 + rank * LENGTH + i) as f64;
    let start: Vec<f64> = (0..LENGTH).map(|i| value(own, i)).collect();
    let mut expected = start.clone();
    edges.sort_by_key(|&(from, ..)| (from != own, from));
    for (from, _, [sent, received]) in edges.iter().filter(|edge| edge.1 == own) {
        sent.iter()
            .zip(received)
            .for_each(|(&i, &j)| expected[j as usize] += value(*from, i as usize));
    }
    let mut found = [(); 3].map(|()| start.clone());
    graph.reduce(&start, &mut found[0], Op::Sum).unwrap();
    graph.reduce_in_place(&mut found[1], Op::Sum).unwrap();
    graph.begin_reduce(&start, Op::Sum).unwrap().end(&mut found[2]).unwrap();
    found.iter().for_each(|found| assert_eq!(found, &expected));
}

#[test]
fn overlapping_layouts_combine_in_order() {
    on_every_team(|team| {
        if team.size() >= 3 {
            two_ranks_add_into_a_third(team);
        }
        (0..20).for_each(|seed| random_graph(team, &mut Noise(seed)));
    });
}

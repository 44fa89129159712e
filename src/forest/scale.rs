//! Set-up on thousands of simulated ranks.

use std::ops::Range;

use sateen_transport::ErrorKind;

use super::Root;
use super::graph::{Graph, Points};
use super::owners::Owners;
use super::setup::connect;
use crate::team::RankGroup;
use crate::team::simulation::{Cost, RANKS_PER_HOST, Simulated, logarithmic, measure, survive};

const POINTS: usize = 100;
/// How far round the ring of ranks a rank's leaves point, two at each.
const HOPS: [usize; 6] = [1, 2, 7, 13, 37, 61];

fn root(rank_group: &RankGroup<Simulated<'_>>, leaf: usize) -> Root {
    Root { rank: (rank_group.rank + HOPS[leaf / 2]) % rank_group.size(), index: 8 * leaf }
}

fn set_up(
    rank_group: &RankGroup<Simulated<'_>>,
    root: impl Fn(usize) -> crate::Result<Root>,
) -> Graph {
    let (_, graph) = connect(rank_group, POINTS, Ok((None, 2 * HOPS.len(), root))).unwrap();
    for (hop, distance) in HOPS.into_iter().enumerate() {
        let from = (rank_group.rank + rank_group.size() - distance) % rank_group.size();
        let group = graph.groups.iter().find(|group| group.rank == from).unwrap();
        assert!(group.roots.iter().flat_map(Points::indices).eq([16 * hop, 16 * hop + 8]));
    }
    graph
}

fn by_rank(rank_group: &RankGroup<Simulated<'_>>) -> Graph {
    set_up(rank_group, |leaf| Ok(root(rank_group, leaf)))
}

fn by_global_index(rank_group: &RankGroup<Simulated<'_>>) -> Graph {
    // In falling order, with gaps.
    let start = |rank: usize| (rank_group.size() - rank) * (POINTS + 30);
    let globals: Vec<usize> = (0..2 * HOPS.len())
        .map(|leaf| root(rank_group, leaf))
        .map(|Root { rank, index }| start(rank) + index)
        .collect();
    let owned = start(rank_group.rank)..start(rank_group.rank) + POINTS;
    let owners = Owners::find(rank_group, Ok((owned, &globals))).unwrap();
    set_up(rank_group, |leaf| owners.root(globals[leaf]))
}

fn check_growth(sizes: &[usize]) {
    let check = |name, collectives: usize, call: fn(&RankGroup<Simulated<'_>>) -> Graph| {
        let costs: Vec<Cost> = sizes.iter().map(|&size| measure(name, size, call)).collect();
        for (&size, cost) in sizes.iter().zip(&costs) {
            assert!(cost.steps <= collectives * logarithmic(size));
            assert!(cost.peers <= logarithmic(size) + 5 * HOPS.len());
            // A leader passes on its host's notices, at each step between hosts.
            let per_host = RANKS_PER_HOST * HOPS.len() * 48 * collectives;
            assert!(cost.bytes_sent <= per_host * (size / RANKS_PER_HOST).ilog2() as usize);
            assert!(cost.peak_heap <= 6 * per_host && cost.kept_heap == costs[0].kept_heap);
        }
    };
    check("forest by rank", 3, by_rank);
    check("forest by global index", 7, by_global_index);
}

#[test]
fn set_up_costs_a_rank_no_more_memory_on_10_000_ranks() {
    check_growth(&[200, 1000, 10_000]);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_set_up_on_30_000_ranks() {
    check_growth(&[200, 30_000]);
}

/// Empty, tiny, long and far-off ranges, out of rank order.
fn uneven_range(rank: usize, size: usize) -> Range<usize> {
    let place = rank * 7 % size;
    let length = |place: usize| [5, 0, 300, 1 + size % 9, 64, 17][place % 6];
    let start = (0..place).map(|earlier| length(earlier) + earlier % 2).sum::<usize>();
    let start = if place == 10 { usize::MAX - length(place) } else { start };
    start..start + length(place)
}

#[test]
fn owners_of_uneven_ranges_are_those_of_a_plain_search() {
    for size in [1, 2, 3, 5, 8, 10, 11, 12, 60] {
        measure("uneven ranges", size, |rank_group| {
            let size = rank_group.size();
            let ranges: Vec<_> = (0..size).map(|rank| uneven_range(rank, size)).collect();
            let edges = ranges.iter().flat_map(|range| [range.start, range.end]);
            let wanted: Vec<usize> = (edges.flat_map(|edge| [edge.saturating_sub(1), edge]))
                .skip(rank_group.rank % 3)
                .step_by(1 + rank_group.rank % 3)
                .collect();
            let owners =
                Owners::find(rank_group, Ok((ranges[rank_group.rank].clone(), &wanted))).unwrap();
            for &global in &wanted {
                let owner = ranges.iter().position(|range| range.contains(&global));
                let root = owner.map(|rank| Root { rank, index: global - ranges[rank].start });
                assert_eq!(owners.root(global).ok(), root, "index {global}");
            }
        });
    }
}

#[test]
fn every_rank_hears_of_an_overlap_between_two_distant_ranks() {
    measure("overlap", 300, |rank_group| {
        let start = if rank_group.rank == 299 { 1234 } else { 10 * rank_group.rank };
        let error = Owners::find(rank_group, Ok((start..start + 5, &[]))).err().unwrap();
        let told = "rank 123 owns 1230..1235, which overlaps rank 299's 1234..1239";
        assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::Mismatch, told));
    });
}

#[test]
fn no_set_up_hangs_wherever_a_rank_dies() {
    survive(|rank_group| {
        let (own, far) = (10 * rank_group.rank, 10 * ((rank_group.rank + 37) % rank_group.size()));
        let owners = Owners::find(rank_group, Ok((own..own + 10, &[far])))?;
        connect(rank_group, 10, Ok((None, 1, |_| owners.root(far)))).map(drop)
    });
}

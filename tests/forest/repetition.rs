//! What holds over many exchanges: the same bits, no allocation, and no descriptors piling up.

use std::time::Duration;

use sateen::{Forest, Grid, Op, Root, Team};
use testkit::heap::{Metered, all_allocations};
use testkit::{Noise, job};

use crate::model::Model;
use crate::{launches, transports};

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// Every rank has `leaves` leaves on random roots of random ranks.
fn dense(ranks: usize, roots: usize, leaves: usize) -> Model {
    let mut random = Noise(1);
    let mut edge = |leaf| (leaf, Root { rank: random.below(ranks), index: random.below(roots) });
    let edges = (0..ranks).map(|_| (0..leaves).map(&mut edge).collect()).collect();
    Model { root_counts: vec![roots; ranks], edges }
}

/// Values of such different sizes that any other order of summing gives other bits.
fn addends(rank: usize, count: usize) -> Vec<f64> {
    let mut random = Noise(rank as u64);
    (0..count)
        .map(|_| random.bits() as i64 as f64 * 1.1f64.powi(random.below(200) as i32))
        .collect()
}

/// Sums `runs` times, each rank pausing at random, and compares with the serial sum.
fn sum_repeatedly(team: &Team, model: &Model, width: usize, runs: usize) {
    let (rank, forest) = (team.rank(), model.build(team));
    let leaves: Vec<_> =
        (0..team.size()).map(|rank| addends(rank, model.leaf_extent(rank) * width)).collect();
    let mut expected = vec![0.0; model.root_counts[rank] * width];
    for (from, leaf, root) in model.in_order().into_iter().filter(|edge| edge.2.rank == rank) {
        (0..width).for_each(|w| expected[root.index * width + w] += leaves[from][leaf * width + w]);
    }
    let mut random = Noise(rank as u64);
    let mut pause = || {
        std::thread::sleep(Duration::from_micros(random.below(3) as u64 * random.below(400) as u64))
    };
    for run in 0..runs {
        let mut sums = vec![0.0; expected.len()];
        pause();
        if (run + rank) % 2 == 0 {
            forest.reduce(width, &leaves[rank], &mut sums, Op::Sum).unwrap();
        } else {
            let exchange = forest.begin_reduce(width, &leaves[rank], Op::Sum).unwrap();
            pause();
            exchange.end(&mut sums).unwrap();
        }
        assert!(sums.iter().zip(&expected).all(|(a, b)| a.to_bits() == b.to_bits()), "run {run}");
    }
}

/// More exchanges in flight than any slot buffer has slots, while the neighbours read none.
fn begin_never_waits(team: &Team) {
    let next = Root { rank: (team.rank() + 1) % team.size(), index: 0 };
    let forest = Forest::new(team, 1, None, &[next]).unwrap();
    for depth in [1, 1, 1, 5, 5, 150, 150] {
        let mut exchanges = Vec::new();
        for turn in 0..team.size() {
            if turn == team.rank() {
                exchanges
                    .extend((0..depth).map(|i| forest.begin_broadcast(1, &[i], Op::Sum).unwrap()));
            }
            team.barrier().unwrap();
        }
        for (i, exchange) in exchanges.into_iter().enumerate().rev() {
            let mut leaf = [1000];
            exchange.end(&mut leaf).unwrap();
            assert_eq!(leaf, [1000 + i as i32]);
        }
    }
}

#[test]
fn sums_have_the_same_bits_whatever_the_delays_and_the_transport() {
    for launch in launches(4) {
        launch.run_in_job(|job| {
            sum_repeatedly(job, &dense(4, 10, 200), 1, 100);
            // Messages of several pieces, which cut points in two.
            sum_repeatedly(job, &dense(4, 100, 3400), 21, 4);
            begin_never_waits(job);
        });
    }
}

#[test]
fn a_repeated_exchange_allocates_nothing() {
    for launch in transports(2) {
        launch.run_in_job(|job| {
            let forest = dense(2, 100, 300).build(job);
            let (halo, patch) =
                Forest::halo(job, &Grid::new(&[8, 8]).periodic(&[true; 2])).unwrap();
            let (mut roots, mut leaves, mut previous) = ([0; 900], [0; 900], [0; 900]);
            let mut gathered = vec![0; forest.degrees().unwrap().iter().sum()];
            let mut round = || -> sateen::Result<()> {
                forest.broadcast(3, &roots, &mut leaves, Op::Replace)?;
                forest.reduce_in_place(1, &mut leaves, Op::Sum)?;
                forest.fetch_op(1, &leaves, &mut roots, &mut previous, Op::Max)?;
                let (gather, reduce) =
                    (forest.begin_gather(1, &leaves)?, forest.begin_reduce(2, &leaves, Op::Sum)?);
                reduce.end(&mut roots)?;
                gather.end(&mut gathered)?;
                halo.broadcast_in_place(2, &mut roots[..2 * patch.points()], Op::Replace)
            };
            // The transport's pools grow whenever timing first puts more messages in flight at once.
            let counts =
                [(); 12].map(|()| all_allocations(|| (0..25).for_each(|_| round().unwrap())));
            assert!(
                counts[0] > 0 && counts.iter().filter(|&&count| count == 0).count() >= 6,
                "{counts:?}"
            );
        });
    }
}

#[test]
fn many_forests_hold_few_descriptors() {
    job(2).run_in_job(|job| {
        let open = || testkit::gauges::descriptors().len();
        let (before, other) = (open(), Root { rank: 1 - job.rank(), index: 0 });
        let used_once = |_| {
            let forest = Forest::new(job, 1, None, &[other]).unwrap();
            forest.broadcast(1, &[1], &mut [0], Op::Sum).map(|()| forest).unwrap()
        };
        let _forests: Vec<Forest> = (0..100).map(used_once).collect();
        assert!(open() < before + 20, "{before} descriptors became {}", open());
    });
}

//! Exchanges that keep both their arrays, of several arrays at once, and of plain structs.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use sateen::raw::{Arrays, Buffer, ExchangeKind, Values};
use sateen::{ErrorKind, Field, Forest, Op, Path, Primitive, Root, Team};
use testkit::{Noise, device_queue, job};

use crate::model::Model;
use crate::{fails, launches, on_every_team, transports};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    position: [f32; 2],
    kind: u32,
}

fn ring(team: &Team, points: usize) -> Forest {
    let next = |index| Root { rank: (team.rank() + 1) % team.size(), index };
    Forest::new(team, points, None, &(0..points).map(next).collect::<Vec<_>>()).unwrap()
}

#[test]
fn several_arrays_in_one_exchange_give_what_each_gives_alone() {
    on_every_team(|team| {
        for (seed, most) in [(1, 9), (2, 40), (3, 30_000)] {
            let forest = Model::random(&mut Noise(seed), team.size(), most).build(team);
            let (roots, leaves, mut noise) =
                (forest.root_count(), forest.leaf_extent(), Noise(team.rank() as u64));
            let bytes: Vec<u8> = (0..3 * leaves).map(|_| noise.bits() as u8).collect();
            let floats: Vec<f64> = (0..leaves).map(|_| noise.below(1 << 30) as f64 / 7.0).collect();
            let (mut together, mut alone) =
                [(); 2].map(|()| (vec![7_u8; 3 * roots], vec![0.1; roots])).into();
            let fields = &mut [
                Field::new(3, &bytes, &mut together.0, Op::Max),
                Field::new(1, &floats, &mut together.1, Op::Sum),
            ];
            let others = || {
                forest.reduce(3, &bytes, &mut alone.0, Op::Max).unwrap();
                forest.reduce(1, &floats, &mut alone.1, Op::Sum).unwrap();
            };
            forest.reduce_while(fields, others).unwrap();
            assert!(together == alone);

            let particle =
                |index| Particle { position: [team.rank() as f32, 0.5], kind: index as u32 };
            let (particles, mut ghosts) =
                (Vec::from_iter((0..roots).map(particle)), vec![Particle::zeroed(); leaves]);
            let mut in_place = together.0.repeat(1);
            in_place.resize(3 * roots.max(leaves), 0);
            let mut expected = in_place.clone();
            forest.broadcast_in_place(3, &mut expected, Op::Replace).unwrap();
            let fields = &mut [
                Field::in_place(3, &mut in_place, Op::Replace),
                Field::new(1, &particles, &mut ghosts, Op::Replace),
            ];
            forest.broadcast_while(fields, || ()).unwrap();
            assert!(in_place == expected);
            for (leaf, Root { rank, index }) in forest.edges() {
                assert_eq!(
                    ghosts[leaf],
                    Particle { position: [rank as f32, 0.5], kind: index as u32 }
                );
            }
        }
    });
}

#[test]
fn several_arrays_share_one_message_and_may_lie_on_a_device() {
    job(2).over_tcp().run_in_job(|job| {
        let (forest, queue, other) = (ring(job, 2), device_queue(), 1 - job.rank() as i32);
        let (odd, words) =
            ([job.rank() as u8; 2], queue.buffer_from(&[job.rank() as i32; 2]).unwrap());
        let before = job.counters().messages();
        for round in 1..=20 {
            let (mut odd_ghosts, mut ghosts) = (queue.buffer_from(&[9_u8; 2]).unwrap(), [round; 2]);
            let fields = &mut [
                Field::new(1, &odd, &mut odd_ghosts, Op::Replace),
                Field::new(1, &words, &mut ghosts, Op::Sum),
            ];
            forest.broadcast_while(fields, || ()).unwrap();
            assert_eq!(
                (odd_ghosts.to_vec().unwrap(), ghosts),
                (vec![other as u8; 2], [round + other; 2])
            );
        }
        // A few are acknowledgements.
        assert!(job.counters().messages() < before + 30);
    });
}

/// # Safety
/// Both arrays outlive the exchange.
unsafe fn start(forest: &Forest, source: &[u32], target: &mut [u32], op: Op) -> u64 {
    let values = Values::new(Primitive::U32, source.len() / forest.root_count(), op);
    let arrays = Arrays {
        values,
        source: Buffer::new(source.as_ptr()),
        target: Buffer::new(target.as_mut_ptr()),
    };
    // SAFETY: as the caller promises.
    unsafe { forest.start(ExchangeKind::Broadcast, [Ok(arrays)], false) }.unwrap()
}

#[test]
fn many_in_flight_end_in_any_order() {
    for launch in launches(3) {
        launch.run_in_job(|job| {
            let forest = ring(job, 1);
            let length = |turn: usize| if turn % 1000 == 7 { 300_000 } else { 1 + turn % 3 };
            let of = |rank: usize, turn: usize| vec![(rank * 10_000 + turn) as u32; length(turn)];
            let mut arrays: Vec<_> =
                (0..4000).map(|turn| (of(job.rank(), turn), vec![0; length(turn)])).collect();
            let started =
                arrays.iter_mut().zip([Op::Replace, Op::Sum, Op::Sum].into_iter().cycle());
            // SAFETY: every exchange ends below.
            let started =
                started.map(|((source, target), op)| unsafe { start(&forest, source, target, op) });
            let mut handles: Vec<u64> = started.collect();
            Noise(job.rank() as u64).shuffle(&mut handles);
            handles.iter().for_each(|&handle| forest.wait(handle).unwrap());
            fails(forest.wait(handles[0]), ErrorKind::Argument, "has ended");
            let next = (job.rank() + 1) % 3;
            assert!(arrays.iter().enumerate().all(|(turn, (_, target))| *target == of(next, turn)));
        });
    }
}

#[test]
fn a_wait_needs_only_the_neighbours_starts() {
    for launch in transports(2) {
        launch.run_in_job(|job| {
            let (forest, source) = (ring(job, 1), vec![job.rank() as u32 + 1; 3 << 20]);
            for op in [Op::Replace, Op::Sum] {
                let mut target = vec![0; source.len()];
                // SAFETY: the exchange ends below.
                let handle = unsafe { start(&forest, &source, &mut target, op) };
                // Rank 1 waits only after rank 0 has.
                (job.rank() == 1).then(|| job.barrier().unwrap());
                forest.wait(handle).unwrap();
                (job.rank() == 0).then(|| job.barrier().unwrap());
                assert!(target == vec![2 - job.rank() as u32; source.len()]);
            }
        });
    }
}

#[test]
fn a_long_run_lands_on_the_native_path() {
    job(2).over_tcp().run_in_job(|job| {
        let (forest, source, mut target) =
            (ring(job, 4), vec![job.rank() as u64; 1 << 18], vec![9; 1 << 18]);
        // A stream's first message is never offered.
        forest.broadcast(1, &source, &mut target, Op::Replace).unwrap();
        forest.broadcast(1 << 16, &source, &mut target, Op::Replace).unwrap();
        assert_eq!(job.counters().bytes(Path::Native), 2 << 20);
        assert!(target == vec![1 - job.rank() as u64; 1 << 18]);
    });
}

#[test]
fn bad_fields_and_deadlines_leave_the_arrays_alone() {
    for launch in transports(2) {
        launch.run_in_job(|job| {
            let (forest, particles, mut ghosts) =
                (ring(job, 1), [Particle::zeroed()], [Particle::zeroed()]);
            fails(
                forest.reduce(1, &particles, &mut ghosts, Op::Sum),
                ErrorKind::Argument,
                "only be replaced",
            );
            fails(
                forest.broadcast_while(&mut [], || panic!("it ran")),
                ErrorKind::Argument,
                "at least one array",
            );
            let (mut first, mut second) = ([0_u8], [0_u16]);
            let fields = &mut [
                Field::new(1, &[1], &mut first, Op::Replace),
                Field::new(1, &[1], &mut second, Op::Replace),
            ];
            fails(
                forest.broadcast_while(&mut fields[job.rank()..], || ()),
                ErrorKind::Mismatch,
                "2 arrays",
            );
            assert_eq!((first, second), ([0], [0]));

            let (forest, source, mut target) =
                (ring(job, 1), vec![1_u32; 100_000], vec![0; 100_000]);
            let mut exchange = || forest.broadcast(100_000, &source, &mut target, Op::Sum);
            if job.rank() == 0 {
                fails(
                    sateen::with_timeout(Duration::from_millis(20), &mut exchange),
                    ErrorKind::TimedOut,
                    "deadline",
                );
            }
            job.barrier().unwrap();
            fails(exchange().and_then(|()| exchange()), ErrorKind::Poisoned, "deadline");
            job.barrier().unwrap();
            assert!(job.rank() != 0 || target.iter().all(|&it| it == 0));
        });
    }
}

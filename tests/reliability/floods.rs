//! However much is sent at a rank that takes nothing, both ends stay small and nothing is lost.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use sateen::{Forest, Op, Root, Window};
use testkit::gauges::{MIB, peak_growth};
use testkit::harm::{resume, stop};
use testkit::rank::{Rank, assert_same, dense};
use testkit::settings::{MANUAL, RINGS, SHM, Settings, TCP};
use testkit::{eventually, job, side_by_side};

use crate::harm::measure;

const CELLS: usize = 1000;

/// How the accumulates are made.
#[derive(Clone, Copy, Debug)]
enum Calls {
    Blocking,
    Scoped,
}

/// Adds `1 + turn % 3` to cell `turn % CELLS` of the other rank, in each of `count` turns.
fn flood(window: &Window, calls: Calls, count: usize, made: &AtomicUsize) {
    let (one, other) = (dense::<u64>(1), 1 - window.team().rank());
    let addends = [[1_u64], [2], [3]];
    let mut turns = (0..count).map(|turn| {
        made.store(turn + 1, Relaxed);
        (&addends[turn % 3], 8 * (turn % CELLS))
    });
    let outcome = match calls {
        Calls::Blocking => {
            turns.try_for_each(|(addend, at)| window.accumulate(addend, other, at, &one, Op::Sum))
        }
        Calls::Scoped => window.scope(|scope| {
            turns.try_for_each(|(addend, at)| scope.accumulate(addend, other, at, &one, Op::Sum))
        }),
    };
    outcome.and_then(|()| window.flush(other)).unwrap();
}

fn sums(count: usize) -> Vec<u64> {
    let mut sums = vec![0; CELLS];
    (0..count).for_each(|turn| sums[turn % CELLS] += 1 + turn as u64 % 3);
    sums
}

/// Runs `work` on rank 0 while rank 1 is stopped, which lasts until the work counts no further.
/// Returns its count at that point. Collective.
fn while_stopped(me: &Rank, work: impl FnOnce(&AtomicUsize)) -> usize {
    let (peer, made) = (me.process_of(1), AtomicUsize::new(0));
    if me.rank() != 0 {
        return 0;
    }
    stop(peer);
    std::thread::scope(|threads| {
        let watcher = threads.spawn(|| {
            eventually(|| made.load(Relaxed) != 0);
            let mut seen = 0;
            while std::mem::replace(&mut seen, made.load(Relaxed)) != seen {
                std::thread::sleep(Duration::from_millis(400));
            }
            resume(peer);
            seen
        });
        work(&made);
        watcher.join().unwrap()
    })
}

/// Runs `work` and a barrier, in which this rank must stay small.
fn bounded(me: &Rank, what: std::fmt::Arguments<'_>, work: impl FnOnce()) {
    let began = Instant::now();
    let grown = peak_growth(|| (work(), me.barrier().unwrap()).0);
    let (rank, took) = (me.rank(), began.elapsed());
    println!("measured: {what}: rank {rank} grew by {} KiB in {took:.1?}", grown >> 10);
    assert!(grown < 64 * MIB, "{grown} bytes");
}

fn floods(name: &str, settings: Settings, calls: Calls, count: usize) {
    measure(job(2).with(settings), |me| {
        let window = Window::allocate(me, 8 * CELLS).unwrap();
        bounded(me, format_args!("{count} {calls:?} at a stopped rank, {name}"), || {
            let taken = while_stopped(me, |made| flood(&window, calls, count, made));
            assert!(taken < count || me.all_are_direct(), "the origin never had to wait");
        });
        assert_same(&me.settled(&window), &sums(count * me.rank()), "the sums");

        let window = Window::allocate(me, 8 * CELLS).unwrap();
        bounded(me, format_args!("{count} {calls:?} both ways, {name}"), || {
            flood(&window, calls, count, &AtomicUsize::new(0));
        });
        assert_same(&me.settled(&window), &sums(count), "the sums");
    });
}

#[test]
fn floods_wait_for_their_credit_and_sum_exactly() {
    let cases = [("rings", RINGS, Calls::Scoped), ("TCP", TCP, Calls::Blocking)];
    side_by_side(cases, |(name, settings, calls)| floods(name, settings, calls, 140_000));
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_floods_of_ten_million_stay_under_64_mib() {
    let manual = [RINGS[0], MANUAL];
    for (name, settings, calls) in [
        ("direct", &[][..], Calls::Blocking),
        ("rings", RINGS, Calls::Scoped),
        ("rings with manual progress", &manual, Calls::Scoped),
        ("TCP", TCP, Calls::Blocking),
        ("TCP", TCP, Calls::Scoped),
        ("shm", SHM, Calls::Blocking),
    ] {
        floods(name, settings, calls, 10_000_000);
    }
}

/// No exchange is ended, and rank 1 is stopped at first.
#[test]
fn dropped_exchanges_do_not_pile_up() {
    const COUNT: usize = 1500;
    const WIDTH: usize = 100 << 10;
    side_by_side([&[], TCP], |settings| {
        job(2).with(settings).run_as_rank(|me| {
            let forest = Forest::new(me, 1, None, &[Root { rank: me.next(), index: 0 }]).unwrap();
            let root = vec![me.rank() as u8 + 1; WIDTH];
            let drop_all = |made: &AtomicUsize| {
                for _ in 0..COUNT {
                    drop(forest.begin_broadcast(WIDTH, &root, Op::Replace).unwrap());
                    made.fetch_add(1, Relaxed);
                }
            };
            let kept = forest.begin_broadcast(WIDTH, &root, Op::Replace).unwrap();
            bounded(me, format_args!("dropped exchanges"), || {
                assert!(while_stopped(me, drop_all) < COUNT);
                if me.rank() == 1 {
                    drop_all(&AtomicUsize::new(0));
                }
            });
            let (mut early, mut late) = (vec![0; WIDTH], [0]);
            kept.end(&mut early).unwrap();
            forest.broadcast(1, &root, &mut late, Op::Replace).unwrap();
            assert!(early.iter().chain(&late).all(|&value| value == me.next() as u8 + 1));
        });
    });
}

//! What only a real RDMA device shows. `make test-rdma` runs these in a guest that has one.

use std::time::Duration;

use sateen::{Counters, Job, Layout, Op, Primitive::U64, Window};
use testkit::harm::{die, resume, stop};
use testkit::rank::{Rank, contents, dense, fetched};
use testkit::settings::VERBS;
use testkit::{eventually, job};

use crate::harm::{names, until_failure};

fn join_on_verbs() -> Rank {
    let me = Rank::join();
    assert_eq!(me.provider(), Some("verbs;ofi_rxm"));
    me
}

#[test]
#[ignore = "needs an RDMA device; run by make test-rdma"]
fn small_puts_and_gets_reach_a_stopped_rank() {
    let outcome = job(2).with(VERBS).run(|| {
        let me = join_on_verbs();
        let (window, owner) = (me.window_of(&[7_u64; 16]), me.process_of(1));
        if me.rank() == 0 {
            let column = Layout::vector(U64, 4, 1, 4).unwrap();
            stop(owner);
            window.put(&[1_u64, 2, 3, 4], 1, 0, &column).and(window.flush(1)).unwrap();
            assert_eq!(fetched::<u64>(&window, 1, 0, 6), [1, 7, 7, 7, 2, 7]);
            resume(owner);
        }
        me.job.finalize().unwrap();
    });
    if let Some(outcome) = outcome {
        assert_eq!(outcome.stderr, "", "a healthy job prints nothing");
    }
}

/// The adapter may keep such a put for ever. It holds no memory of the caller's, so the port stays.
#[test]
#[ignore = "needs an RDMA device; run by make test-rdma"]
fn a_death_is_named_and_the_survivors_go_on() {
    job(3).with(VERBS).survive(2, || {
        let me = join_on_verbs();
        let (window, one) = (me.window_of(&[0_u64; 2]), dense::<u64>(1));
        if me.rank() == 2 {
            // Its peers' barrier must end first.
            std::thread::sleep(Duration::from_secs(1));
            die();
        }
        names(2, until_failure(|| window.put(&[1_u64], 2, 0, &one).and(window.flush(2))));
        window.accumulate(&[5_u64], 1 - me.rank(), 8, &one, Op::Sum).unwrap();
        window.flush(1 - me.rank()).unwrap();
        me.watch(&window, 8, 5);
        // Or the other's flush would find this rank gone.
        std::thread::sleep(Duration::from_secs(1));
    });
}

/// Too low for an endpoint; then enough for one, but not for the window.
#[test]
#[ignore = "needs an RDMA device; run by make test-rdma"]
fn a_low_limit_on_locked_memory_costs_only_speed() {
    for (mebibytes, words) in [(8, "runs on TCP"), (30, "runs on TCP"), (90, "goes without RDMA")] {
        let limit = format!("--memlock={}", mebibytes << 20);
        let limited = ["prlimit", &limit, "setpriv", "--bounding-set=-ipc_lock"];
        let outcome = job(2).with(VERBS).wrapper(limited).run(|| {
            let me = Rank::join();
            let window = Window::allocate(&me, 40 << 20).unwrap();
            window.put(&vec![1_u8; 1 << 20], me.next(), 0, &dense::<u8>(1 << 20)).unwrap();
            window.flush_all().and(me.barrier()).unwrap();
            assert_eq!(contents::<u8>(&window)[(1 << 20) - 1..][..2], [1, 0]);
            me.job.finalize().unwrap();
        });
        if let Some(testkit::Outcome { stderr, .. }) = outcome {
            let is_told = stderr.contains(words) && stderr.contains("`ulimit -l`");
            assert!(is_told && stderr.lines().count() == 1, "{mebibytes} MiB: {stderr}");
        }
    }
}

fn pinned_mebibytes() -> usize {
    testkit::gauges::memory("VmPin") >> 20
}

/// The origins together exceed the limit, and stay allocated, so the provider's cache keeps them.
#[test]
#[ignore = "needs an RDMA device; run by make test-rdma"]
fn idle_registrations_make_way_and_freed_windows_are_unpinned() {
    const BYTES: usize = 16 << 20;
    let limited = ["prlimit", "--memlock=190000000", "setpriv", "--bounding-set=-ipc_lock"];
    job(2).with(VERBS).wrapper(limited).run(|| {
        let me = join_on_verbs();
        let window = Window::allocate(&me, BYTES).unwrap();
        let origins: Vec<_> =
            (0..5).filter(|_| me.rank() == 0).map(|_| vec![0_u8; BYTES]).collect();
        for origin in &origins {
            let put = || window.put(origin, 1, 0, &dense::<u8>(BYTES)).unwrap();
            assert_ne!(me.spends(Counters::provider_operations, put), 0);
        }
        me.barrier().unwrap();
        let before = pinned_mebibytes();
        window.free().unwrap();
        eventually(|| pinned_mebibytes() + 12 < before);
        me.job.finalize().unwrap();
    });
}

#[test]
#[ignore = "needs an RDMA device; run by make test-rdma"]
fn jobs_end_cleanly_with_traffic_just_behind_them() {
    job(3).with(&VERBS[..1]).run(|| {
        let me = Rank::join();
        for _ in 0..10 {
            let job: Job = me.second_job(&VERBS[1..], |_| ()).unwrap();
            assert_eq!(job.provider(), Some("verbs;ofi_rxm"));
            job.broadcast(0, &mut [0_u8; 1000]).unwrap();
            job.finalize().unwrap();
        }
        me.job.finalize().unwrap();
    });
}

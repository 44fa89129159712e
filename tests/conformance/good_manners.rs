//! What the library leaves alone, and what it prints.

use sateen::{ErrorKind, Op, Region, Window, WindowOptions};
use testkit::rank::{Rank, contents, dense, refused};
use testkit::settings::TCP;

/// Three puts of 8 bytes to an allocated window, and one to a caller's memory.
fn a_little_work() -> Rank {
    let me = Rank::join();
    let allocated = Window::allocate(&me, 8).unwrap();
    let adopted = WindowOptions::new().adopt(&me, vec![0_u64]).unwrap();
    for window in [&allocated, &allocated, &allocated, &adopted] {
        window.put(&[1_u64], me.next(), 0, &dense::<u64>(1)).unwrap();
    }
    assert_eq!(me.settled::<u64>(&adopted), [1]);
    me
}

#[test]
fn libfabric_loads_only_when_needed() {
    let loaded = || std::fs::read_to_string("/proc/self/maps").unwrap().contains("libfabric");
    for (size, settings, needed) in [(2, &TCP[..1], false), (1, TCP, false), (2, TCP, true)] {
        testkit::job(size).with(settings).run(|| {
            let me = a_little_work();
            assert_eq!((loaded(), me.provider().is_some()), (needed, needed));
            me.job.finalize().unwrap();
        });
    }
}

#[test]
fn nothing_is_printed_unasked() {
    for settings in [&[], TCP] {
        let job = testkit::job(2).with(settings);
        if let Some(outcome) = job.run(|| a_little_work().job.finalize().unwrap()) {
            let mut printed = outcome.stdout.lines().chain(outcome.stderr.lines());
            assert!(printed.all(|line| ["", "running 1 test"].contains(&line)), "{outcome}");
        }
    }
}

#[test]
fn statistics_are_printed_once_at_the_end() {
    for finalizes in [true, false] {
        let outcome = testkit::job(2).env("SATEEN_STATS", "1").run(|| {
            let me = a_little_work();
            if finalizes {
                me.job.finalize().unwrap();
            }
        });
        if let Some(outcome) = outcome {
            let mut lines: Vec<_> = outcome.stderr.lines().collect();
            lines.sort_unstable();
            assert_eq!(lines.len(), 2, "{outcome}");
            for (rank, line) in lines.iter().enumerate() {
                let facts = [
                    &format!("rank {rank}:"),
                    "direct 3 operations, 24 bytes",
                    "packed 1 operations, 8 bytes",
                ];
                assert!(facts.iter().all(|fact| line.contains(fact)), "{line}");
            }
        }
    }
}

#[test]
fn statistics_cover_forests_collectives_and_waiting() {
    let outcome = testkit::job(2).env("SATEEN_STATS", "yes").run(|| {
        let me = Rank::join();
        let roots = [me.next(), me.rank()].map(|rank| sateen::Root { rank, index: 0 });
        let forest = sateen::Forest::new(&me, 1, None, &roots).unwrap();
        let (before, mut leaves) = (me.counters(), [0_u64; 6]);
        forest.broadcast(3, &[1_u64; 3], &mut leaves, Op::Replace).unwrap();
        forest.begin_broadcast(3, &[1_u64; 3], Op::Replace).unwrap().end(&mut leaves).unwrap();
        me.all_reduce(&mut leaves, Op::Sum).unwrap();
        let after = me.counters();
        assert_eq!(after.collectives() - before.collectives(), 1);
        assert_eq!(after.collective_bytes() - before.collective_bytes(), 48);

        // Rank 0 waits for rank 1, however the two are scheduled.
        let mut has_waited = [0_u8];
        while has_waited == [0] {
            std::thread::sleep(std::time::Duration::from_millis(20 * me.rank() as u64));
            has_waited = [(me.counters().waited() > after.waited()).into()];
            me.all_reduce(&mut has_waited, Op::Max).unwrap();
        }
    });
    if let Some(outcome) = outcome {
        for fact in ["; 2 forest exchanges, 48 bytes; ", " collectives, ", " s spent waiting\n"] {
            assert_eq!(outcome.stderr.matches(fact).count(), 2, "{outcome}");
        }
    }
}

#[test]
fn the_log_follows_its_level() {
    for (level, shows_operations) in [("info", false), ("trace", true)] {
        let job = testkit::job(2).env("SATEEN_LOG", level);
        if let Some(outcome) = job.run(|| a_little_work().job.finalize().unwrap()) {
            let log = outcome.stderr;
            assert!(
                log.contains("joined") && log.contains("path=packed") == shows_operations,
                "{log}"
            );
        }
    }
}

#[test]
fn a_subscriber_that_panics_stops_no_call() {
    let job = testkit::job(2).over_tcp();
    let outcome = job.run(|| {
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::TRACE)
            .with_writer(|| -> std::io::Sink { panic!("the log is broken") });
        tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
        let me = Rank::join();
        let window = Window::allocate(&me, 8).unwrap();
        window.accumulate(&[5_u64], me.next(), 0, &dense::<u64>(1), Op::Sum).unwrap();
        window.flush(me.next()).unwrap();
        me.barrier().unwrap();
        assert_eq!(contents::<u64>(&window), [5]);
        me.job.finalize().unwrap();
    });
    if let Some(outcome) = outcome {
        assert!(outcome.stderr.contains("the log is broken"));
    }
}

#[test]
fn handles_outlive_their_job_safely() {
    testkit::job(2).run(|| {
        let me = Rank::join();
        let (team, rank) = (me.world().clone(), me.next());
        let window = WindowOptions::new().adopt(&me, vec![0_u64]).unwrap();
        let region = Region::attach(&me, vec![0_u8]).unwrap();
        let mut request = window.start_accumulate(vec![5_u64], rank, 0, &dense::<u64>(1), Op::Sum);
        me.job.finalize().unwrap();

        request.wait().unwrap();
        assert_eq!(contents::<u64>(&window), [5], "the end of a job completes its operations");
        refused(window.fetch::<u64>(rank, 0), ErrorKind::Closed, &["finalised"]);
        refused(
            window.local().wait_until(0, sateen::Comparison::Equal, 1_u64),
            ErrorKind::Closed,
            &[],
        );
        refused(team.barrier(), ErrorKind::Closed, &["finalised"]);
        refused(Window::allocate(&team, 8), ErrorKind::Closed, &["finalised"]);
        refused(sateen::Context::new(&team), ErrorKind::Closed, &["finalised"]);
        refused(Region::attach(&team, vec![0_u8]), ErrorKind::Closed, &["finalised"]);
        drop(region);
        refused(window.free(), ErrorKind::Closed, &["finalised"]);
    });
}

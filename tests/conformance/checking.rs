//! `SATEEN_CHECK=on` shows mistakes on one host. `configurations` runs the valid programs under it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use sateen::raw::{Action, Buffer, Combine, Completion, Handle, IdleThreads, Target};
use sateen::{
    Comparison, ErrorKind, Layout, Op, Primitive, Region, RegionHandle, Result, Signal, Window,
    WindowOptions,
};
use testkit::rank::{Rank, contents, dense, fetched, refused};
use testkit::settings::{CHECKED, MANUAL, PACKED, TCP};
use testkit::{job, side_by_side};

/// Starts `action` on the first two words of the next rank's piece.
///
/// # Safety
/// `words` stay valid until the operation is finished.
unsafe fn start(
    window: &Window,
    action: Action,
    words: *mut [u64; 2],
    completion: Completion,
) -> Handle {
    let rank = (window.team().rank() + 1) % window.team().size();
    let target = Target { rank, offset: 0, layout: &dense::<u64>(2) };
    // SAFETY: the caller keeps the words valid, and with the check on only calls of its own touch them.
    unsafe { window.submit(action, Buffer::new(words), None, target, completion) }.unwrap()
}

/// A delay ends by itself in the end, so a slow machine may need several tries.
#[test]
fn a_put_is_not_applied_until_something_obliges_it() {
    type Call = (&'static str, fn(&Rank, &Window, &Window) -> Result<()>);
    let too_little: [Call; 5] = [
        ("nothing", |_, _, _| Ok(())),
        ("a local flush", |_, window, _| window.flush_local_all()),
        ("a fence", |_, window, _| window.fence()),
        ("a flush of another window", |me, _, other| other.flush(me.next())),
        ("a get of other bytes", |me, window, _| window.fetch::<u64>(me.next(), 8).map(drop)),
    ];
    let enough: [Call; 5] = [
        ("a flush", |me, window, _| window.flush(me.next())),
        ("a flush of the rank", |me, _, _| me.default_context().flush_rank(me.next())),
        ("a get of the same bytes", |me, window, _| window.fetch::<u64>(me.next(), 0).map(drop)),
        ("a fence and an atomic", |me, window, other| {
            window.fence().and(other.fetch::<u64>(me.next(), 0).map(drop))
        }),
        ("a signal", |me, window, _| {
            window.put_signal(&[0_u64], me.next(), 8, &dense::<u64>(1), Signal::add(16, 1))
        }),
    ];
    job(2).with(&[CHECKED]).run_as_rank(|me| {
        let (window, other, mut round) = (me.allocate(24), me.allocate(8), 0_u64);
        let mut arrivals = |(_, call): Call| {
            round += 1;
            window.put(&[round], me.next(), 0, &dense::<u64>(1)).unwrap();
            call(me, &window, &other).and(me.barrier()).unwrap();
            let mut arrived = [u8::from(contents::<u64>(&window)[0] == round)];
            me.all_reduce(&mut arrived, Op::Sum).and(window.flush_all()).unwrap();
            arrived[0]
        };
        too_little
            .into_iter()
            .for_each(|call| assert!((0..20).any(|_| arrivals(call) == 0), "{}", call.0));
        enough.into_iter().for_each(|call| assert_eq!(arrivals(call), 2, "{}", call.0));

        window.put(&[99_u64], me.next(), 0, &dense::<u64>(1)).unwrap();
        me.watch(&window, 0, 99);
    });
}

#[test]
fn a_result_is_not_written_until_it_is_waited_for() {
    job(2).with(&[CHECKED]).run_as_rank(|me| {
        let window = me.window_of(&[5_u64, 6]);
        for completion in [Completion::Tracked, Completion::Flush] {
            let mut words = [0; 2];
            let words = &raw mut words;
            // SAFETY: the words outlive the wait or the flush.
            unsafe {
                let mut get = start(&window, Action::Get, words, completion);
                // This one obliges the first to read.
                assert_eq!(fetched::<u64>(&window, me.next(), 0, 2), [5, 6]);
                assert_eq!(*words, [0, 0]);
                if get.is_empty() { window.flush_local(me.next()) } else { get.wait() }.unwrap();
                assert_eq!(*words, [5, 6]);
            }
        }
    });
}

#[test]
fn a_source_that_changes_in_flight_is_named() {
    let outcome = job(2).with(&[CHECKED]).run_as_rank(|me| {
        let sum = Action::Accumulate(Combine::new(Primitive::U64, Op::Sum).unwrap());
        let (window, mut words) = (me.allocate(24), [0; 2]);
        let (words, rank) = (&raw mut words, format!("rank {}", me.next()));
        let reused = |outcome, call| {
            refused(outcome, ErrorKind::Argument, &["element 1", call, &rank, "changed"])
        };
        // SAFETY: the words outlive every wait and flush.
        unsafe {
            let mut put = start(&window, Action::Put, words, Completion::Tracked);
            (*words)[1] += 1;
            reused(put.wait(), "nonblocking put");

            start(&window, sum, words, Completion::Flush);
            (*words)[1] += 1;
            reused(window.flush(me.next()), "nonblocking accumulate");

            let layout = &Layout::contiguous(Primitive::U64, 2).unwrap();
            let target = Target { rank: me.next(), offset: 0, layout };
            let signalled = window.submit_signalled(
                Buffer::new(words),
                target,
                Signal::add(16, 1),
                Completion::Tracked,
            );
            (*words)[1] += 1;
            reused(signalled.unwrap().wait(), "nonblocking put");

            start(&window, sum, words, Completion::Tracked).wait().unwrap();
            (*words)[1] += 1;
        }
        assert_eq!(me.settled::<u64>(&window), [0, 2 + 3, 1]);
    });
    // Once by each rank, for programs that ignore the status.
    let warning = "warning: SATEEN_CHECK: element 1 of the source";
    outcome.inspect(|it| assert_eq!(it.stderr.matches(warning).count(), 2, "{it}"));
}

#[test]
fn a_source_may_change_once_the_target_has_answered() {
    job(2).with(&[CHECKED]).run_as_rank(|me| {
        let (window, mut words) = (me.allocate(32), [1_u64; 2]);
        let (words, layout) = (&raw mut words, &dense::<u64>(2));
        let (target, signal) = (Target { rank: me.next(), offset: 0, layout }, Signal::add(16, 1));
        // SAFETY: the words outlive the wait, and change only after they have arrived.
        unsafe {
            let put =
                window.submit_signalled(Buffer::new(words), target, signal, Completion::Tracked);
            window.local().wait_until(16, Comparison::Equal, 1_u64).unwrap();
            me.barrier().unwrap();
            (*words)[1] += 1;
            put.unwrap().wait().unwrap();
        }
        assert_eq!(me.settled::<u64>(&window), [1, 1, 1, 0]);
    });
}

#[test]
fn puts_that_nothing_orders_start_in_reverse() {
    job(1).with(&[CHECKED]).run_as_rank(|me| {
        let window = WindowOptions::new().relaxed_order(true).allocate(me, 8).unwrap();
        let last_of_two = |between: fn(&Window) -> Result<()>| {
            let put = |value: u64| window.put(&[value], 0, 0, &dense::<u64>(1));
            put(1).and(between(&window)).and(put(2)).unwrap();
            me.settled::<u64>(&window)[0]
        };
        assert!((0..20).any(|_| last_of_two(|_| Ok(())) == 1));
        assert_eq!(last_of_two(Window::fence), 2);
    });
}

#[test]
fn a_refusal_before_a_fence_loses_no_later_operation() {
    job(2).with(&[CHECKED, PACKED]).run_as_rank(|me| {
        let (window, word) = (me.allocate(8), &dense::<u64>(1));
        let detached = Region::attach(me, vec![0_u64]).unwrap().handle().to_bytes();
        let handle = RegionHandle::from_bytes(me.all_gather(&[detached]).unwrap()[me.next()]);
        let stale = Window::open(me, &handle).unwrap();
        stale.put(&[1_u64], me.next(), 0, word).and(window.fence()).unwrap();
        window.put(&[2_u64], me.next(), 0, word).unwrap();
        refused(window.flush_all(), ErrorKind::Closed, &["detached"]);
        assert_eq!(me.settled::<u64>(&window), [2]);
    });
}

/// A second job's barrier stands for a blocking call of another library, which serves nobody.
#[test]
fn delayed_puts_leave_while_their_rank_makes_no_call() {
    job(2).with(TCP).with(&[CHECKED, MANUAL, PACKED]).run_as_rank(|me| {
        let (window, other) = (me.allocate(32), me.second_job(&[], |_| ()).unwrap());
        window.fetch::<u64>(me.next(), 0).and(me.barrier()).unwrap();
        for offset in [0, 8, 16, 24] {
            match me.rank() {
                0 => window.put(&[1_u64], 1, offset, &dense::<u64>(1)).unwrap(),
                _ => me.watch(&window, offset, 1),
            }
        }
        other.finalize().unwrap();
    });
}

#[test]
fn nonblocking_calls_do_not_wait_for_a_target_that_serves_nobody() {
    const LONG: usize = (64 << 20) + 8;
    side_by_side([&[][..], TCP], |settings| {
        job(2).with(settings).with(&[CHECKED, MANUAL, PACKED]).run_as_rank(|me| {
            let window = me.allocate(me.rank() * LONG);
            let (other, word) = (me.second_job(&[], |_| ()).unwrap(), &dense::<u64>(1));
            window.fetch::<u64>(1, 0).and(me.barrier()).and(other.barrier()).unwrap();
            if me.rank() == 0 {
                window.put(&[7_u64], 1, 0, word).and(window.fence()).unwrap();
                let get = |_| window.start_get(vec![0_u64], 1, 0, word);
                let mut gets: Vec<_> = (0..1000).map(get).collect();
                assert!(!gets[0].test().unwrap());
                let mut long = window.start_put(vec![9_u8; LONG], 1, 0, &dense::<u8>(LONG));
                other.barrier().and(long.wait()).unwrap();
                gets.into_iter().for_each(|get| assert_eq!(get.into_vec(), [7]));
                assert_eq!(fetched::<u8>(&window, 1, LONG - 1, 1), [9]);
            } else {
                other.barrier().unwrap();
            }
            me.barrier().and(other.finalize()).unwrap();
        })
    });
}

#[test]
fn the_idle_hook_may_call_the_library_and_runs_on_no_thread_of_the_check() {
    static ON_ITS_THREAD: AtomicBool = AtomicBool::new(false);
    job(2).with(&[CHECKED, MANUAL, PACKED]).run_as_rank(|me| {
        let window = Arc::new(me.allocate(16));
        let inner = Arc::clone(&window);
        me.set_idle_hook(IdleThreads::All, move || {
            ON_ITS_THREAD.fetch_or(std::thread::current().name() == Some("sateen-check"), SeqCst);
            inner.local().test(0, Comparison::Equal, 9_u64).unwrap();
        });
        let put_twice = |value: u64| {
            let put = |offset| window.put(&[value], me.next(), offset, &dense::<u64>(1));
            put(0).and(window.fence()).and(put(8)).unwrap();
        };
        put_twice(1);
        assert_eq!(me.settled::<u64>(&window), [1, 1]);
        put_twice(2);
        std::thread::sleep(std::time::Duration::from_millis(300));
        assert_eq!(me.settled::<u64>(&window), [2, 2]);
        me.clear_idle_hook();
        assert!(!ON_ITS_THREAD.load(SeqCst));
    });
}

//! What a rank does for others, and says to its user, while it waits or polls.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use sateen::raw::{IdleThreads, Stop};
use sateen::{
    Comparison, ErrorKind, Forest, LockMode, Op, Request, Root, Window, WindowOptions, with_timeout,
};
use testkit::rank::{Rank, contents, dense, refused};
use testkit::settings::{MANUAL, NATIVE, PACKED, Settings, TCP};
use testkit::{eventually, harm, side_by_side};

const MANUAL_TCP: Settings = &[TCP[0], TCP[1], MANUAL];

#[test]
fn every_wait_calls_the_idle_hook_which_may_call_sateen_again() {
    side_by_side([&[], &[MANUAL][..], TCP], |settings| {
        testkit::job(2).with(settings).run(|| {
            let me = Rank::join();
            let window = Arc::new(WindowOptions::new().adopt(&me, vec![0_u64; 2]).unwrap());
            let (inner, depth) = (Arc::clone(&window), AtomicU64::new(0));
            // Rank 1 makes each call only once rank 0's hook has run in the same call.
            let step = Arc::new(AtomicU64::new(0));
            let told = Arc::clone(&step);
            if me.rank() == 0 {
                me.set_idle_hook(IdleThreads::All, move || {
                    if depth.fetch_add(1, SeqCst) != 0 {
                        std::process::abort();
                    }
                    // It fails once the job has ended.
                    let _ = inner.fetch_op(told.load(SeqCst), 1, 0, Op::Max);
                    depth.fetch_sub(1, SeqCst);
                });
            }
            let begin = || {
                let number = step.fetch_add(1, SeqCst) + 1;
                if me.rank() == 1 {
                    me.watch(&window, 0, number);
                }
            };
            begin();
            me.barrier().unwrap();
            begin();
            match me.rank() {
                0 => drop(window.local().wait_until(8, Comparison::Equal, 1_u64).unwrap()),
                _ => drop(window.swap(1_u64, 0, 8).unwrap()),
            }
            assert!(me.rank() == 1 || me.counters().waited() >= Duration::from_micros(60));
            begin();
            me.job.finalize().unwrap();
        });
    });
}

#[test]
fn a_direct_operation_fails_on_a_rank_that_is_known_to_be_dead() {
    let outcome = testkit::job(4).keep_going().outcome(|| {
        let me = Rank::join();
        let (window, one) = (Window::allocate(&me, 16).unwrap(), dense::<u64>(1));
        me.barrier().unwrap();
        if me.rank() == 3 {
            std::process::exit(3);
        }
        // Rank 0 hears of it at second hand.
        refused(me.barrier(), ErrorKind::PeerFailed, &["rank 3"]);
        let dead = ErrorKind::PeerFailed;
        refused(window.put(&[1_u64], 3, 0, &one), dead, &["rank 3"]);
        refused(window.get(&mut [0_u64], 3, 0, &one), dead, &["rank 3"]);
        refused(window.accumulate(&[1_u64], 3, 0, &one, Op::Sum), dead, &["rank 3"]);
        refused(window.fetch_op(1_u64, 3, 0, Op::Sum), dead, &["rank 3"]);
        assert_eq!(window.swap(1_u64, me.rank(), 0).unwrap(), 0);
        println!("refused");
        // Nobody leaves, and so passes for dead, before all have looked.
        (0..3).for_each(|rank| _ = window.fetch_op(1_u64, rank, 8, Op::Sum).unwrap());
        me.watch(&window, 8, 3);
    });
    if let Some(outcome) = outcome {
        assert_eq!(outcome.stdout.matches("refused").count(), 3, "{outcome}");
    }
}

#[test]
fn under_manual_progress_a_rank_that_polls_directly_serves_the_others() {
    side_by_side([&[MANUAL][..], MANUAL_TCP], |settings| {
        testkit::job(2).with(settings).run_as_rank(|me| {
            let window = WindowOptions::new().adopt(me, vec![0_u64]).unwrap();
            let get = || {
                let mut word = [0_u64];
                window.get(&mut word, 0, 0, &dense::<u64>(1)).unwrap();
                word[0]
            };
            let polls: [&dyn Fn() -> u64; 2] = [&|| window.fetch(0, 0).unwrap(), &get];
            for (before, poll) in (0..).zip(polls) {
                me.barrier().unwrap();
                if me.rank() == 0 {
                    // Only now, so that the barrier cannot have served the request.
                    window.swap(before + 1, 1, 0).unwrap();
                    eventually(|| poll() > before);
                } else {
                    me.watch(&window, 0, before + 1);
                    sleep(Duration::from_millis(20));
                    assert_eq!(window.fetch_op(1_u64, 0, 0, Op::Sum).unwrap(), before);
                }
            }
        });
    });
}

/// Ranks 0 and 3 take two forests in opposite orders, until second threads free them.
fn block_on_different_forests(me: &Rank) {
    let is_blocked = me.rank().is_multiple_of(3);
    let roots = [Root { rank: 3 - me.rank(), index: 0 }];
    let roots = &roots[..is_blocked.into()];
    let mut forests = [(); 2].map(|()| Forest::new(me, 1, None, roots).unwrap());
    forests.rotate_left(me.rank() / 3);
    let broadcast = |forest: &Forest| forest.broadcast(1, &[7_u8], &mut [0], Op::Replace).unwrap();
    if is_blocked {
        scope(|threads| {
            threads.spawn(|| {
                sleep(Duration::from_millis(2500));
                broadcast(&forests[1]);
            });
            broadcast(&forests[0]);
        });
    }
    me.barrier().unwrap();
}

#[test]
fn stuck_waits_are_reported_in_one_line_for_each_host_and_go_on() {
    let [first, last] = [(0, 1, 3), (3, 2, 0)].map(|(rank, forest, peer)| {
        format!("rank {rank} in forest {forest}'s broadcast, for rank {peer}")
    });
    let barrier = "in the barrier in a team of 4, for rank";
    let one_host = vec![[&*first, &format!("ranks 1-2 {barrier}s 0,3"), &*last].join("; ")];
    let two_hosts =
        vec![format!("{first}; rank 1 {barrier}"), format!("rank 2 {barrier} 3; {last}")];
    let cases = [
        (testkit::job(4), one_host.clone()),
        (testkit::job(4).with(MANUAL_TCP), one_host),
        (testkit::job(4).hosts(2), two_hosts),
    ];
    side_by_side(cases, |(job, expected)| {
        let job = job.env("SATEEN_STUCK_SECONDS", "1");
        if let Some(outcome) = job.run_as_rank(block_on_different_forests) {
            // On a busy machine, a barrier of start-up may take long enough to be reported too.
            let reports = outcome.stderr.lines().filter(|line| line.contains("forest"));
            assert_eq!(reports.count(), expected.len(), "{outcome}");
            assert!(expected.iter().all(|line| outcome.stderr.contains(line)), "{outcome}");
        }
    });
}

#[test]
fn a_target_that_calls_between_short_tasks_serves_others_during_them() {
    const TASK: Duration = Duration::from_micros(600);
    side_by_side([&[], TCP], |settings| {
        testkit::job(2).with(settings).run_as_rank(|me| {
            let window = WindowOptions::new().adopt(me, vec![0_u64; 2]).unwrap();
            if me.rank() == 0 {
                while contents::<u64>(&window)[1] == 0 {
                    window.fetch_op(1_u64, 1, 0, Op::Sum).unwrap();
                }
                return;
            }
            let is_served_in_a_task = || {
                window.fetch_op(1_u64, 0, 0, Op::Sum).unwrap();
                let (began, before) = (Instant::now(), contents::<u64>(&window)[0]);
                sleep(TASK);
                // A task that the system has drawn out proves nothing.
                (began.elapsed() < 3 * TASK / 2).then(|| contents::<u64>(&window)[0] != before)
            };
            let mut served_in_a_row = 0;
            eventually(|| {
                served_in_a_row = match is_served_in_a_task() {
                    Some(true) => served_in_a_row + 1,
                    Some(false) => 0,
                    None => served_in_a_row,
                };
                served_in_a_row == 10
            });
            window.swap(1_u64, 0, 8).unwrap();
        });
    });
}

/// Whether an operation on another word wakes rank 1 in `wait_until`. Asleep, it calls the hook once a
/// millisecond. Once woken, it spins.
fn wakes_the_waiter(me: &Rank, window: &Arc<Window>, write: &dyn Fn(&Window)) -> bool {
    let turns = Arc::new(std::sync::Mutex::new(Vec::new()));
    window.local().write(0, &[0_u64; 2]).unwrap();
    me.barrier().unwrap();
    if me.rank() == 0 {
        sleep(Duration::from_millis(30));
        write(window);
        window.flush(1).unwrap();
        sleep(Duration::from_millis(3));
        window.swap(1_u64, 1, 0).unwrap();
    } else {
        let (seen, turns, began) = (Arc::clone(window), Arc::clone(&turns), Instant::now());
        me.set_idle_hook(IdleThreads::Caller, move || {
            if began.elapsed() > Duration::from_millis(20) && contents::<u64>(&seen) == [0, 1] {
                turns.lock().unwrap().push(Instant::now());
            }
        });
        window.local().wait_until(0, Comparison::Equal, 1_u64).unwrap();
        me.clear_idle_hook();
    }
    let turns = turns.lock().unwrap();
    let mut spun = [u8::from(turns.windows(3).any(|it| it[2] - it[0] < Duration::from_millis(1)))];
    me.all_reduce(&mut spun, Op::Max).unwrap();
    spun == [1]
}

#[test]
fn a_put_or_an_atomic_wakes_a_rank_that_waits_for_a_word() {
    let put = |window: &Window| window.put(&[1_u64], 1, 8, &dense::<u64>(1)).unwrap();
    let add = |window: &Window| _ = window.fetch_op(1_u64, 1, 8, Op::Sum).unwrap();
    let native = [TCP[0], TCP[1], NATIVE];
    side_by_side(
        [&[], &[MANUAL][..], &[PACKED], &[PACKED, MANUAL], &native, MANUAL_TCP],
        |settings| {
            testkit::job(2).with(settings).run_as_rank(|me| {
                let window = Arc::new(Window::allocate(me, 16).unwrap());
                for write in [&put as &dyn Fn(&Window), &add] {
                    assert!((0..200).any(|_| wakes_the_waiter(me, &window, write)));
                }
            });
        },
    );
}

const MOMENT: Duration = Duration::from_millis(3);

#[test]
fn waits_on_a_stopped_rank_give_up_at_their_deadline_and_can_be_tried_again() {
    side_by_side([&[PACKED][..], &[PACKED, MANUAL], TCP], |settings| {
        testkit::job(2).with(settings).run_as_rank(|me| {
            let (window, one) = (me.window_of(&[7_u64, 0, 0]), dense::<u64>(1));
            let other = me.process_of(1);
            if me.rank() == 0 {
                let lock = window.lock(1, LockMode::Exclusive).unwrap();
                harm::stop(other);
                window.put(&[8_u64], 1, 8, &one).unwrap();
                let mut gets = [0, 8].map(|offset| window.start_get(vec![0_u64], 1, offset, &one));
                let late = |outcome| _ = refused(outcome, ErrorKind::TimedOut, &["deadline"]);
                let began = Instant::now();
                // The inner deadline is the later one.
                let inner = |act: &mut dyn FnMut()| with_timeout(Duration::MAX, act);
                with_timeout(MOMENT, || {
                    inner(&mut || late(window.flush(1)));
                    assert!(began.elapsed() >= MOMENT);
                    late(window.flush_all());
                    late(me.default_context().flush_rank(1));
                    late(gets[0].wait());
                    late(Request::wait_all(&mut gets));
                    late(Request::wait_any(&mut gets).map(drop));
                    late(window.local().wait_until(16, Comparison::Equal, 1_u64).map(drop));
                });
                let interrupted = Stop { interrupt: Some(|| true), ..Stop::NEVER };
                let flushed = interrupted.during(|| window.flush(1));
                refused(flushed, ErrorKind::TimedOut, &["interrupted"]);

                // What lends a buffer or holds a lock outlasts any deadline.
                let mut fetched = [0_u64];
                scope(|threads| {
                    threads.spawn(|| (sleep(10 * MOMENT), harm::resume(other)));
                    with_timeout(Duration::ZERO, || {
                        threads.spawn(|| with_timeout(Duration::ZERO, || lock.unlock()).unwrap());
                        window.scope(|scope| scope.get(&mut fetched, 1, 8, &one)).unwrap();
                    });
                });
                Request::wait_all(&mut gets).unwrap();
                assert_eq!((gets.map(Request::into_vec), fetched), ([vec![7], vec![8]], [8]));
            }
            assert_eq!(me.settled::<u64>(&window)[1], 8 * me.rank() as u64);
        });
    });
}

#[test]
fn waits_that_each_give_up_at_once_still_find_a_death() {
    let outcome = testkit::job(2).keep_going().outcome(|| {
        let me = Rank::join();
        let window = me.window_of(&[0_u64]);
        if me.rank() == 1 {
            harm::die();
        }
        let wait = || window.local().wait_until(0, Comparison::Equal, 1_u64);
        eventually(|| with_timeout(Duration::ZERO, wait).unwrap_err().peer() == Some(1));
        println!("found");
    });
    assert!(outcome.is_none_or(|outcome| outcome.stdout.contains("found")));
}

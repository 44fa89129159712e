//! Shared and exclusive locks on a rank's piece.

use std::time::Duration;

use sateen::LockMode::{Exclusive, Shared};
use sateen::{Context, Counters, ErrorKind, Op, Path, Window};
use testkit::rank::{Rank, dense, fetched, refused};
use testkit::settings::{MANUAL, Settings, TCP};
use testkit::{eventually, harm, job, side_by_side};

const ROUNDS: u64 = 15;

/// A get and a put, which only the lock makes atomic, and only the unlock flushes.
pub fn exclusive_lock_guards_a_counter(me: &Rank) {
    for window in me.window_per_path(1) {
        for round in 0..ROUNDS {
            let lock = window.lock(0, Exclusive).unwrap();
            let count = fetched::<u64>(&window, 0, 0, 1)[0];
            window.put(&[count + 1], 0, 0, &dense::<u64>(1)).unwrap();
            if round % 2 == 0 {
                lock.unlock().unwrap();
            }
        }
        me.barrier().unwrap();
        assert_eq!(fetched::<u64>(&window, 0, 0, 1), [ROUNDS * me.size() as u64]);
        window.free().unwrap();
    }
}

pub fn sharers_overlap_and_exclude_writers(me: &Rank) {
    let (window, owner) = (me.allocate(16), me.size() - 1);
    let held_by_all = window.lock(owner, Shared).unwrap();
    me.barrier().unwrap();
    held_by_all.unlock().unwrap();

    for round in 0..ROUNDS {
        let writes = (round + me.rank() as u64).is_multiple_of(3);
        let _lock = window.lock(owner, if writes { Exclusive } else { Shared }).unwrap();
        let pair = [0, 8].map(|offset| fetched::<u64>(&window, owner, offset, 1)[0]);
        assert_eq!(pair[0], pair[1], "a writer was half way");
        for offset in [8, 0].into_iter().filter(|_| writes) {
            window.put(&[pair[0] + 1], owner, offset, &dense::<u64>(1)).unwrap();
            window.flush(owner).unwrap();
        }
    }
    me.barrier().unwrap();
    assert_eq!(fetched::<u64>(&window, owner, 0, 2), [ROUNDS / 3 * me.size() as u64; 2]);
    window.free().unwrap();
}

pub fn a_try_never_waits(me: &Rank) {
    let (window, last) = (me.allocate(8), me.size() - 1);
    for held in [Shared, Exclusive, Shared] {
        let lock = (me.rank() == last).then(|| window.try_lock(0, held).unwrap().unwrap());
        me.barrier().unwrap();
        assert!(window.try_lock(0, Exclusive).unwrap().is_none());
        me.barrier().unwrap();
        assert_eq!(window.try_lock(0, Shared).unwrap().is_some(), held == Shared);
        me.barrier().unwrap();
        drop(lock);
    }
    // Tries mix with waits, and sharers come and go.
    for round in 0..ROUNDS {
        drop(window.lock(0, Shared).unwrap());
        let tried = (round % 3 != 0).then(|| window.try_lock(0, Exclusive).unwrap()).flatten();
        let _lock = tried.unwrap_or_else(|| window.lock(0, Exclusive).unwrap());
        let count = fetched::<u64>(&window, 0, 0, 1)[0];
        window.put(&[count + 1], 0, 0, &dense::<u64>(1)).unwrap();
    }
    me.barrier().unwrap();
    assert_eq!(fetched::<u64>(&window, 0, 0, 1), [ROUNDS * me.size() as u64]);
    window.free().unwrap();
}

/// Each word guards the counter after it. One rank holds more of them at once than it has threads.
pub fn words_lock_counters(me: &Rank) {
    let (window, owner) = (me.allocate(16 * 3), me.size() - 1);
    for round in 0..ROUNDS / 3 {
        for word in [0, 16, 32] {
            if round % 2 == 0 || !window.try_acquire_word(owner, word).unwrap() {
                window.acquire_word(owner, word).unwrap();
            }
            assert!(!window.try_acquire_word(owner, word).unwrap());
        }
        for word in [16, 0, 32] {
            let count = fetched::<u64>(&window, owner, word + 8, 1)[0];
            window.put(&[count + 1], owner, word + 8, &dense::<u64>(1)).unwrap();
            window.release_word(owner, word).unwrap();
        }
    }
    refused(window.release_word(owner, 0), ErrorKind::Argument, &["does not hold"]);
    refused(window.acquire_word(owner, 4), ErrorKind::Argument, &["aligned"]);
    refused(window.acquire_word(owner, 48), ErrorKind::Bounds, &["48"]);
    me.barrier().unwrap();
    assert_eq!(fetched::<u64>(&window, owner, 0, 6), [0, ROUNDS / 3 * me.size() as u64].repeat(3));
    window.free().unwrap();
}

const TRANSPORTS: [Settings; 3] = [&[], TCP, &[TCP[0], TCP[1], MANUAL]];

fn operations(counters: &Counters) -> u64 {
    Path::ALL.iter().map(|&path| counters.operations(path)).sum()
}

/// Starts `ask` in a thread, and returns once that has joined the queue of a lock that is held.
fn join_queue<'a>(
    me: &Rank,
    threads: &'a std::thread::Scope<'a, '_>,
    is_shared: bool,
    ask: impl FnOnce() + Send + 'a,
) {
    // The last of them tells the one ahead. A sharer first tries to go past the queue.
    let queued = operations(&me.counters()) + if is_shared { 4 } else { 2 };
    threads.spawn(ask);
    eventually(|| operations(&me.counters()) >= queued);
}

#[test]
fn waiters_are_served_in_order_and_send_nothing_while_they_wait() {
    let order = [(3, Shared), (1, Exclusive), (2, Shared), (1, Exclusive), (0, Exclusive)];
    side_by_side(TRANSPORTS, |settings| {
        job(4).with(settings).run_as_rank(|me| {
            let window = &me.allocate(8);
            let held = (me.rank() == 2).then(|| window.lock(0, Exclusive).unwrap());
            me.barrier().unwrap();
            std::thread::scope(|threads| {
                for (place, (rank, mode)) in (0..).zip(order) {
                    let ask = move || {
                        let _lock = window.lock(0, mode).unwrap();
                        assert_eq!(window.fetch_op(1_u64, 0, 0, Op::Sum).unwrap(), place);
                    };
                    if rank == me.rank() {
                        join_queue(me, threads, mode == Shared, ask);
                    }
                    me.barrier().unwrap();
                }
                assert_eq!(
                    me.spends(operations, || std::thread::sleep(Duration::from_millis(50))),
                    0
                );
                me.barrier().unwrap();
                drop(held);
            });
        })
    });
}

#[test]
fn a_contended_turn_costs_a_few_atomics() {
    const TURNS: u64 = 40;
    side_by_side(TRANSPORTS, |settings| {
        job(2).with(settings).run_as_rank(|me| {
            let window = me.allocate(8);
            let take_turns = |handle: Window, writes: bool| {
                for turn in 0..TURNS {
                    let mode = if writes || turn % 2 == 0 { Exclusive } else { Shared };
                    let _lock = handle.lock(0, mode).unwrap();
                    let count = handle.fetch::<u64>(1, 0).unwrap();
                    let seen = handle.swap(count + u64::from(mode == Exclusive), 1, 0).unwrap();
                    assert_eq!(seen, count, "a writer came between");
                }
            };
            let on_a_new_context = || window.on(&Context::new(me).unwrap()).unwrap();
            let spent = me.spends(operations, || take_turns(on_a_new_context(), true));
            assert!(spent <= TURNS * (2 + 4), "{spent} operations");
            me.barrier().unwrap();
            let spent = me.spends(operations, || {
                std::thread::scope(|threads| {
                    for handle in [on_a_new_context(), on_a_new_context()] {
                        threads.spawn(move || take_turns(handle, false));
                    }
                })
            });
            assert!(spent <= 2 * TURNS * (2 + 13), "{spent} operations");
            me.barrier().unwrap();
            assert_eq!(window.fetch::<u64>(1, 0).unwrap(), 4 * TURNS);
        })
    });
}

#[test]
fn a_dead_waiter_fails_those_behind_it_and_not_the_holder() {
    side_by_side(&TRANSPORTS[..2], |settings| {
        job(3).with(settings).survive(2, || {
            let me = Rank::join();
            let (window, victim) = (me.allocate(8), me.process_of(1));
            let survivors = me.split((me.rank() != 1).then_some(0), 0).unwrap();
            let held = (me.rank() == 0).then(|| window.lock(0, Exclusive).unwrap());
            me.barrier().unwrap();
            let Some(survivors) = survivors else {
                return std::thread::scope(|threads| {
                    join_queue(&me, threads, false, || drop(window.lock(0, Exclusive)));
                    // This follows the rest of its way into the queue.
                    window.fetch::<u64>(0, 0).unwrap();
                    harm::die()
                });
            };
            eventually(|| testkit::gauges::state_of(victim).is_none());
            held.map_or(Ok(()), sateen::Lock::unlock).unwrap();
            let error = refused(window.lock(0, Shared), ErrorKind::PeerFailed, &["lock"]);
            assert_eq!(error.peer(), Some(1));
            survivors.barrier().unwrap();
        })
    });
}

/// Only the default context's failure counts as the rank's death, which ends the others' waits.
#[test]
fn a_lock_uses_no_endpoint_but_the_default_one() {
    job(2).with(TCP).run_as_rank(|me| {
        let window = me.allocate(8);
        window.lock(me.next(), Exclusive).and_then(sateen::Lock::unlock).and(me.barrier()).unwrap();
        let listeners = testkit::gauges::listeners();
        let handle = window.on(&Context::new(me).unwrap()).unwrap();
        handle.lock(me.next(), Exclusive).and_then(sateen::Lock::unlock).unwrap();
        assert_eq!(testkit::gauges::listeners(), listeners);
        handle.fetch::<u64>(me.next(), 0).unwrap();
        assert_ne!(testkit::gauges::listeners(), listeners);
    });
}

const MAX_HELD: usize = 16_383;

#[test]
fn a_rank_holds_as_many_locks_as_the_limit_says() {
    job(1).run_as_rank(|me| {
        let window = me.allocate(8 * MAX_HELD);
        (0..MAX_HELD).for_each(|word| window.acquire_word(0, 8 * word).unwrap());
        refused(window.lock(0, Exclusive), ErrorKind::Unsupported, &["16383 locks"]);
        window.release_word(0, 0).unwrap();
        window.lock(0, Exclusive).unwrap().unlock().unwrap();
    });
}

#[test]
fn retries_at_a_dead_owner_leave_the_other_locks_usable() {
    side_by_side(&TRANSPORTS[..2], |settings| {
        job(2).with(settings).survive(1, || {
            let me = Rank::join();
            let window = me.allocate(8);
            me.barrier().unwrap();
            if me.rank() == 1 {
                harm::die();
            }
            refused(me.barrier(), ErrorKind::PeerFailed, &[]);
            for _ in 0..=MAX_HELD {
                refused(window.lock(1, Exclusive), ErrorKind::PeerFailed, &[]);
            }
            window.lock(0, Exclusive).unwrap().unlock().unwrap();
        })
    });
}

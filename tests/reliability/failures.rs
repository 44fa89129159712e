//! A dead peer becomes an error that names it. That holds for every kind of call.

use std::fmt::Debug;

use sateen::{
    Comparison, Context, ErrorKind, LockMode, MemoryKind, Op, Request, Result, Source, Window,
};
use testkit::harm::die;
use testkit::rank::{Rank, dense, refused, setting};
use testkit::settings::{MANUAL, NATIVE, RINGS, SHM, Settings, TCP};
use testkit::{eventually, job};

use crate::harm::names;

const VICTIM: usize = 2;
/// More than a channel's credit.
const BYTES: usize = 5 << 20;

/// Runs `body` on three ranks, of which all but the victim must reach its end.
fn with_a_victim(base: Settings, more: Settings, body: impl FnOnce(Rank)) {
    job(3).with(base).with(more).survive(2, || body(Rank::join()));
}

#[track_caller]
fn names_the_victim<T: Debug>(outcome: Result<T>) {
    names(VICTIM, outcome);
}

#[test]
fn a_dead_peer_is_named_on_rings() {
    with_a_victim(RINGS, &[], every_call_fails);
    with_a_victim(RINGS, &[MANUAL], every_call_fails);
}

#[test]
fn a_dead_peer_is_named_on_tcp() {
    with_a_victim(TCP, &[], every_call_fails);
    with_a_victim(TCP, &[NATIVE, MANUAL], every_call_fails);
}

/// Progress is manual so that the victim dies outside the provider: `shm` spins for ever on a lock
/// that a dead process holds.
#[test]
fn a_dead_peer_is_named_on_shm() {
    with_a_victim(SHM, &[MANUAL], every_call_fails);
    with_a_victim(SHM, &[NATIVE, MANUAL], every_call_fails);
}

fn every_call_fails(me: Rank) {
    let (window, all, one) =
        (Window::allocate(&me, BYTES).unwrap(), dense::<u8>(BYTES), dense::<u8>(1));
    let survivors = me.split((me.rank() != VICTIM).then_some(0), 0).unwrap();
    std::mem::forget((me.rank() == VICTIM).then(|| window.lock(0, LockMode::Exclusive).unwrap()));
    me.barrier().unwrap();
    let Some(survivors) = survivors else {
        window.local().wait_until(0, Comparison::Equal, 1_u8).unwrap();
        die();
    };

    // Each call has a context of its own, so that it is the first there to meet the death.
    let fresh = || window.on(&Context::new(&me).unwrap()).unwrap();
    let [streaming, getting, flushing, testing, waiting] = [(); 5].map(|()| {
        let handle = fresh();
        handle.fetch::<u8>(VICTIM, 8).map(|_| handle).unwrap()
    });
    let stranger = fresh();
    survivors.barrier().unwrap();
    if me.rank() == 0 {
        window.accumulate(&[1_u8], VICTIM, 0, &one, Op::Sum).unwrap();
    }
    let mut room = vec![0_u8; BYTES];
    let mut gets = std::iter::repeat_with(|| streaming.get(&mut room, VICTIM, 0, &all));
    names_the_victim(gets.find(Result::is_err).unwrap());
    names_the_victim(window.local().wait_until(0, Comparison::Equal, 1_u8));

    names_the_victim(getting.get(&mut room[..1], VICTIM, 0, &one));
    names_the_victim(getting.put(&room, VICTIM, 0, &all));
    names_the_victim(stranger.fetch_op(1_u8, VICTIM, 0, Op::Sum));
    names_the_victim(flushing.put(&[1_u8], VICTIM, 0, &one).and_then(|()| flushing.flush(VICTIM)));
    let mut request = testing.start_get(vec![0_u8], VICTIM, 0, &one);
    eventually(|| request.test().map_or(true, |finished| finished));
    names_the_victim(request.test());
    let mut requests = [waiting.start_put(room, VICTIM, 0, &all)];
    assert_eq!(Request::wait_any(&mut requests).unwrap(), Some(0));
    names_the_victim(requests[0].wait());
    names_the_victim(window.lock(0, LockMode::Shared));
    names_the_victim(window.lock(0, LockMode::Exclusive));
    names_the_victim(window.lock(VICTIM, LockMode::Exclusive));
    names_the_victim(me.barrier());
    names_the_victim(Window::allocate(&me, 8));

    names_the_victim(me.from_ranks(&[0, 1, VICTIM], 0));
    me.from_ranks(&[0, 1], 0).and_then(|team| team.barrier()).unwrap();

    // The survivors can still work together, even on a context that has failed.
    let other = 1 - me.rank();
    for handle in [&streaming, &waiting, &flushing, &window] {
        let put = handle.put(&[7_u8], other, 16, &one).and_then(|()| handle.flush(other));
        // `shm` stalls behind an operation to a dead peer, so such a context fails for good.
        if put.is_err() && setting("SATEEN_PROVIDER") == "shm" {
            names_the_victim(put);
        } else {
            put.unwrap();
        }
    }
    assert_eq!(window.fetch::<u8>(other, 16).unwrap(), 7);
    Window::allocate(&survivors, 8).unwrap().fetch_op(1_u8, other, 0, Op::Sum).unwrap();
    survivors.barrier().unwrap();
    names_the_victim(window.free());
    names_the_victim(me.job.finalize());
}

/// The victim dies inside an accumulate, on a source that it cannot read.
#[test]
fn a_dead_holder_poisons_the_window() {
    extern "C" fn on_fault(_: i32) {
        die();
    }
    extern "C" fn on_tick(_: i32) {}

    with_a_victim(&[], &[], |me| {
        let (window, other) =
            (Window::allocate(&me, 4096).unwrap(), Window::allocate(&me, 8).unwrap());
        let survivors = me.split((me.rank() != VICTIM).then_some(0), 0).unwrap();
        let Some(survivors) = survivors else {
            other.local().wait_until(0, Comparison::Equal, 2_u64).unwrap();
            let (layout, private) = (dense::<u64>(512), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            // SAFETY: the first read of the page ends this process, which is the point.
            let source = unsafe {
                libc::signal(libc::SIGSEGV, on_fault as *const () as usize);
                let page = libc::mmap(std::ptr::null_mut(), 4096, libc::PROT_NONE, private, -1, 0);
                Source::from_raw(page.cast(), &layout, MemoryKind::Host)
            };
            return window.accumulate(source, 0, 0, &layout, Op::Sum).unwrap();
        };
        other.fetch_op(1_u64, VICTIM, 0, Op::Sum).unwrap();
        names_the_victim(other.local().wait_until(0, Comparison::Equal, 1_u64));

        // A profiler's signals cut every sleep short, and must not hide the death.
        // SAFETY: the handler does nothing, and this thread outlives the one that signals it.
        let (waiter, _) = unsafe {
            (libc::pthread_self(), libc::signal(libc::SIGUSR1, on_tick as *const () as usize))
        };
        let outcome = std::sync::OnceLock::new();
        std::thread::scope(|threads| {
            // SAFETY: as above.
            threads.spawn(|| eventually(|| unsafe { libc::pthread_kill(waiter, libc::SIGUSR1) } != 0 || outcome.get().is_some()));
            outcome.set(window.fetch_op(1_u64, 0, 0, Op::Sum)).unwrap();
        });
        let error = refused(outcome.into_inner().unwrap(), ErrorKind::Poisoned, &["rank 2 died"]);
        assert_eq!(error.peer(), Some(VICTIM));
        other.fetch_op(1_u64, 0, 0, Op::Sum).expect("other windows are sound");
        survivors.barrier().unwrap();
    });
}

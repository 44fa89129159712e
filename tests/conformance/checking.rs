//! `SATEEN_CHECK=on` shows mistakes on one host. `configurations` runs the valid programs under it.

use sateen::raw::{Action, Buffer, Combine, Completion, Handle, Target};
use sateen::{ErrorKind, Layout, Op, Primitive, Result, Signal, Window};
use testkit::job;
use testkit::rank::{Rank, contents, dense, fetched, refused};
use testkit::settings::CHECKED;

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
    job(2).with(&[CHECKED]).run_as_rank(|me| {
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
}

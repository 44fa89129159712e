//! A provider that fails between living ranks, with no operation to blame, ends in an error.

use std::time::Duration;

use sateen::{Comparison, Context, Error, Job, Op, Window};
use testkit::rank::dense;
use testkit::settings::{MANUAL, Settings};
use testkit::{Launch, strict_layer};

const QUICK: Settings = &[MANUAL, ("SATEEN_TIMEOUT_SECONDS", "2")];

#[test]
fn an_overrun_completion_queue_is_an_error() {
    fails_on_both_ranks("queue", "fi_cq_read");
}

#[test]
fn a_port_that_takes_no_more_receives_is_an_error() {
    fails_on_both_ranks("receives", "fi_recv");
}

/// Rank 1 has nothing of its own under way, so only its review of its replies can notice.
#[test]
fn a_reply_that_cannot_be_sent_is_an_error() {
    both_give_up(strict().with(QUICK), "fi_inject", |window| {
        if window.team().rank() == 0 {
            return (0..10_000).find_map(|_| window.fetch_op(0_u64, 1, 0, Op::Sum).err());
        }
        break_here("short-sends");
        window.local().wait_until(0, Comparison::Equal, 1_u64).err()
    });
}

/// `ofi_rxm` says nothing of any of these. Only on `tcp` does a gap prove a loss.
#[test]
fn a_silent_failure_is_an_error_on_both_ranks() {
    let cases = [
        ("tcp", "connections", "no connection can be made to rank"),
        ("tcp;ofi_rxm", "connections", "no connection can be made to rank"),
        ("tcp;ofi_rxm", "one-message", "data were lost"),
        ("tcp;ofi_rxm", "one-transfer", "data were lost"),
    ];
    testkit::side_by_side(cases, |(provider, part, words)| {
        both_give_up(strict().with(QUICK).env("SATEEN_PROVIDER", provider), words, |window| {
            if window.team().rank() == 1 {
                return window.local().wait_until(0, Comparison::Equal, 1_u64).err();
            }
            break_here(part);
            let one = dense::<u64>(1);
            let round =
                || window.get(&mut [0_u64], 1, 8, &one).and(window.fetch_op(0_u64, 1, 0, Op::Sum));
            (0..10_000).find_map(|_| round().err())
        });
    });
}

/// Such a peer answers no first connection and no probe, just like one behind a failed link.
#[test]
fn a_peer_that_makes_no_progress_is_awaited_past_the_deadline() {
    strict().with(QUICK).env("SATEEN_PROVIDER", "tcp;ofi_rxm").run_in_job(|job| {
        let window = Window::allocate(job, 8).unwrap();
        if job.rank() == 0 {
            let fresh = window.on(&Context::new(job).unwrap()).unwrap();
            std::thread::sleep(Duration::from_millis(200));
            let mut known = window.start_accumulate(vec![1_u64], 1, 0, &dense::<u64>(1), Op::Sum);
            fresh.fetch_op(1_u64, 1, 0, Op::Sum).unwrap();
            known.wait().and(window.flush(1)).unwrap();
            assert_eq!(window.fetch::<u64>(1, 0).unwrap(), 2);
        } else {
            std::thread::sleep(Duration::from_secs(12));
        }
    });
}

#[test]
fn a_new_context_does_not_inherit_a_broken_channel() {
    strict().with(&[MANUAL]).run(|| {
        let job = Job::init().unwrap();
        let window = Window::allocate(&job, 8).unwrap();
        let fetch = |handle: &Window| handle.fetch_op(0_u64, 1, 0, Op::Sum);
        if job.rank() == 0 {
            let doomed = window.on(&Context::new(&job).unwrap()).unwrap();
            break_here("short-sends");
            assert!((0..10_000).any(|_| fetch(&doomed).is_err()));
            break_here("nothing");
            drop(doomed);
            assert_eq!(fetch(&window.on(&Context::new(&job).unwrap()).unwrap()).unwrap(), 0);
        }
        job.barrier().unwrap();
    });
}

fn strict() -> Launch {
    testkit::job(2).over_tcp().keep_going().env("SATEEN_LIBFABRIC", strict_layer())
}

fn break_here(part: &str) {
    // SAFETY: with manual progress, no other thread reads the environment.
    unsafe { std::env::set_var("STRICT_FABRIC_BREAKS", part) };
}

fn fails_on_both_ranks(part: &str, call: &str) {
    both_give_up(strict().env("STRICT_FABRIC_BREAKS", part), call, |window| {
        let other = 1 - window.team().rank();
        (0..10_000).find_map(|_| window.fetch_op(1, other, 0, Op::Sum).err())
    });
}

/// `fail` must return an error at both ranks, and one of those must have the `words`.
fn both_give_up(launch: Launch, words: &str, fail: impl FnOnce(&Window) -> Option<Error>) {
    let outcome = launch.survive(2, || {
        let job = Job::init().unwrap();
        println!("{}", fail(&Window::allocate(&job, 16).unwrap()).unwrap());
    });
    outcome.inspect(|outcome| assert!(outcome.stdout.contains(words), "{outcome}"));
}

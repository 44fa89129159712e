//! Connections that are reset between living ranks. A lost message ends in an error; the loss of an
//! idle connection that watches a rank does no harm.

use std::os::fd::{BorrowedFd, RawFd};
use std::time::{Duration, Instant};

use rustix::io::ioctl_fionread;
use rustix::net::{Shutdown, sockopt};
use sateen::{Comparison, Op, Window};
use testkit::harm::die;
use testkit::rank::{Rank, dense};
use testkit::settings::{MANUAL, TCP};
use testkit::{eventually, gauges, job, side_by_side};

use crate::harm::{names, until_failure};

/// Resets the first of this rank's own TCP connections that is `chosen`, once there is one.
fn reset(chosen: impl Fn(BorrowedFd<'_>) -> bool, then: impl Fn(BorrowedFd<'_>)) {
    let reset_if_chosen = |(path, _): (String, String)| {
        let number: RawFd = path.rsplit('/').next().unwrap().parse().unwrap();
        // SAFETY: with manual progress, nothing closes a socket while this rank makes no call.
        let socket = unsafe { BorrowedFd::borrow_raw(number) };
        let found = sockopt::tcp_nodelay(socket).is_ok() && chosen(socket);
        if found {
            rustix::net::connect_unspec(socket).unwrap();
            then(socket);
        }
        found
    };
    eventually(|| {
        let descriptors = gauges::descriptors().into_iter();
        descriptors.filter(|(_, name)| name.starts_with("socket:")).any(reset_if_chosen)
    });
}

/// Resets a connection that holds unread bytes. Unless it is `told`, libfabric 1.17 keeps its end, as
/// if the reset had reached only the peer.
fn lose_a_message(told: bool) {
    let has_unread = |socket: BorrowedFd<'_>| ioctl_fionread(socket).is_ok_and(|bytes| bytes > 0);
    // The socket may not be connected.
    reset(has_unread, |socket| _ = told.then(|| rustix::net::shutdown(socket, Shutdown::Both)));
}

/// Rank 0 fetches from rank 1. The `loser` loses a request, or a reply.
fn fetch_until_the_loss(loser: usize, told: bool) {
    let me = Rank::join();
    let window = Window::allocate(&me, 8).unwrap();
    me.barrier().unwrap();
    let error = match (me.rank(), loser) {
        (0, 0) => {
            // Its reply comes behind whatever the barrier left unread.
            window.fetch_op(0_u64, 1, 0, Op::Sum).unwrap();
            let mut request = window.start_get(vec![0_u64], 1, 0, &dense::<u64>(1));
            lose_a_message(told);
            request.wait()
        }
        (0, _) => until_failure(|| window.fetch_op(0_u64, 1, 0, Op::Sum).map(drop)),
        _ => {
            if loser == 1 {
                lose_a_message(told);
            }
            window.local().wait_until(0, Comparison::Equal, 1_u64).map(drop)
        }
    };
    println!("rank {}: {}", me.rank(), error.unwrap_err());
}

#[test]
fn a_message_lost_in_a_reset_is_an_error_on_both_ranks() {
    let libraries = [Some("libfabric.so.1".to_owned()), testkit::libfabric_2()];
    let ways = [(0, true), (1, true), (1, false)];
    let cases = libraries.iter().flatten().flat_map(|library| ways.map(|way| (library, way)));
    side_by_side(cases, |(library, (loser, told))| {
        let job = job(2).over_tcp().with(&[MANUAL, ("SATEEN_TIMEOUT_SECONDS", "2")]);
        let job = job.env("SATEEN_LIBFABRIC", library).deadline(Duration::from_secs(30));
        if let Some(outcome) = job.survive(2, || fetch_until_the_loss(loser, told)) {
            let lost = format!("a message from rank {} was lost", 1 - loser);
            assert!(outcome.stdout.contains(if told { &lost } else { "firewall" }), "{outcome}");
        }
    });
}

/// Rank 1 stands for the firewall: it resets the connection by which rank 0 watches it.
#[test]
fn a_reset_watch_is_made_again_and_still_sees_a_death() {
    job(2).with(&[TCP[0], MANUAL]).hosts(2).survive(1, || {
        let me = Rank::join();
        if me.rank() == 0 {
            me.barrier().unwrap();
            return names(1, until_failure(|| me.barrier()));
        }
        // Maintenance accepts the connection, and gives it a longer timeout than any other has.
        let accepts = Instant::now() + Duration::from_millis(1300);
        while Instant::now() < accepts {
            me.job.progress();
            std::thread::sleep(Duration::from_millis(10));
        }
        reset(|socket| sockopt::tcp_user_timeout(socket).is_ok_and(|time| time > 60_000), |_| ());
        std::thread::sleep(Duration::from_millis(400));
        me.barrier().and(me.barrier()).unwrap();
        die();
    });
}

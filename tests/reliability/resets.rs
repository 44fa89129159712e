//! A connection that is reset between living ranks loses a message, and that ends in an error.

use std::os::fd::{BorrowedFd, RawFd};
use std::time::Duration;

use rustix::net::Shutdown;
use sateen::{Comparison, Op, Window};
use testkit::rank::{Rank, dense};
use testkit::settings::MANUAL;
use testkit::{eventually, gauges, job, side_by_side};

use crate::harm::until_failure;

/// Waits until one of this rank's own TCP connections holds unread bytes, and resets it. Unless it
/// is `told`, libfabric 1.17 keeps its end, as if the reset had reached only the peer.
fn lose_a_message(told: bool) {
    let reset_if_unread = |(path, _): (String, String)| {
        let number: RawFd = path.rsplit('/').next().unwrap().parse().unwrap();
        // SAFETY: with manual progress, nothing closes a socket while this rank makes no call.
        let socket = unsafe { BorrowedFd::borrow_raw(number) };
        let is_tcp = rustix::net::sockopt::tcp_nodelay(socket).is_ok();
        let found = is_tcp && rustix::io::ioctl_fionread(socket).is_ok_and(|bytes| bytes > 0);
        if found {
            rustix::net::connect_unspec(socket).unwrap();
            // The socket may not be connected.
            let _ = told.then(|| rustix::net::shutdown(socket, Shutdown::Both));
        }
        found
    };
    eventually(|| {
        let descriptors = gauges::descriptors().into_iter();
        descriptors.filter(|(_, name)| name.starts_with("socket:")).any(reset_if_unread)
    });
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

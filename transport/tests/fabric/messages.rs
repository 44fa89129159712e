//! Sending, receiving, queueing and sleeping.

use crate::support::*;
use rustix::event::{PollFd, PollFlags, poll};
use sateen_transport::ErrorKind;
use sateen_transport::fabric::*;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

on_providers!(all:
    every_size_arrives_once_and_whole,
    a_reply_finds_its_way_back,
    sending_to_a_closed_endpoint_harms_no_other_peer,
    a_sender_may_close_before_its_messages_are_read,
    held_messages_stay_intact_and_block_nothing,
    a_stuck_peer_blocks_no_other_and_can_be_abandoned,
    a_sleeper_is_woken_by_each_message,
    the_descriptor_goes_quiet_after_a_flood_and_after_a_peer_has_gone,
    bad_names_and_oversized_messages_are_refused,
);

fn every_size_arrives_once_and_whole(provider: &Provider) {
    let inject = provider.limits().inject_bytes;
    let sizes = [0, 1, inject, inject + 1, 5000, 20_000, MESSAGE_BYTES];
    for mut pair in Pair::both(provider, 16) {
        let mut sent: Vec<_> =
            (0..210).map(|seed| pattern(seed, sizes[seed % sizes.len()])).collect();
        sent.iter().for_each(|message| send(&mut pair.origin, pair.to, message));
        assert!(pair.origin.sends_in_flight() > 0);
        pair.run_until(|pair| {
            pair.received.len() == sent.len() && pair.origin.sends_in_flight() == 0
        });
        sent.sort();
        pair.received.sort();
        assert!(pair.received == sent);
        assert!(pair.events.is_empty() && !pair.origin.has_backlog() && !pair.origin.has_events());
    }
}

fn a_reply_finds_its_way_back(provider: &Provider) {
    let mut pair = Pair::new(provider, 16);
    pair.warm_up();
    let target = pair.other.as_mut().unwrap();
    let back = target.connect(pair.origin.name()).unwrap();
    send(target, back, &pattern(0, MESSAGE_BYTES));
    pair.run_until(|pair| pair.received == [pattern(0, MESSAGE_BYTES)]);
    send(&mut pair.origin, pair.to, &pattern(1, MESSAGE_BYTES));
    pair.run_until(|pair| pair.received.get(1) == Some(&pattern(1, MESSAGE_BYTES)));
}

fn sending_to_a_closed_endpoint_harms_no_other_peer(provider: &Provider) {
    let mut pair = Pair::new(provider, 16);
    pair.warm_up();
    pair.other = None;
    let closed = pair.to;
    [8, 5000].into_iter().for_each(|bytes| send(&mut pair.origin, closed, &pattern(0, bytes)));
    let name = pair.origin.name().to_vec();
    pair.to = pair.origin.connect(&name).unwrap();
    pair.warm_up();
    pair.origin.abandon(closed);
    assert_eq!(pair.origin.sends_in_flight(), 0);
}

fn a_sender_may_close_before_its_messages_are_read(provider: &Provider) {
    let mut pair = Pair::new(provider, 16);
    pair.warm_up();
    let inject = provider.limits().inject_bytes;
    [8, inject].into_iter().for_each(|bytes| send(&mut pair.origin, pair.to, &pattern(0, bytes)));
    pair.origin = FabricEndpoint::open(provider, MESSAGE_BYTES).unwrap();
    pair.to = pair.origin.connect(pair.other.as_ref().unwrap().name()).unwrap();
    send(&mut pair.origin, pair.to, b"next");
    pair.run_until(|pair| pair.received.iter().any(|message| message == b"next"));
}

fn held_messages_stay_intact_and_block_nothing(provider: &Provider) {
    let mut pair = Pair::new(provider, 16);
    let mut target = pair.other.take().unwrap();
    (0..100).for_each(|seed| send(&mut pair.origin, pair.to, &pattern(seed, 300)));
    let mut held = Vec::new();
    pair.run_until(|_| {
        if let Some(Event::Received(message)) = target.next_event() {
            held.push(message);
        }
        held.len() == 100
    });
    drop(target);
    held.sort_by_key(|message| message[0]);
    assert!(held.iter().enumerate().all(|(seed, message)| **message == pattern(seed, 300)));
}

fn a_stuck_peer_blocks_no_other_and_can_be_abandoned(provider: &Provider) {
    let never_polled = FabricEndpoint::open(provider, MESSAGE_BYTES).unwrap();
    let mut pair = Pair::new(provider, 16);
    let stuck = pair.origin.connect(never_polled.name()).unwrap();
    (0..50).for_each(|seed| send(&mut pair.origin, stuck, &pattern(seed, 5000)));
    // The others take nothing until the peer has accepted a connection.
    assert!(pair.origin.has_backlog() || provider.name() == "sockets");
    pair.warm_up();

    pair.origin.abandon(stuck);
    assert!(!pair.origin.has_backlog());
    assert_eq!(pair.origin.sends_in_flight(), 0);
    pair.warm_up();
    assert_eq!(pair.origin.sends_in_flight(), 0);
}

/// Whether the endpoint's descriptor stays unreadable for `timeout`.
fn sleeps_through(endpoint: &FabricEndpoint, timeout: Duration) -> bool {
    // SAFETY: the endpoint keeps its descriptor open.
    let fd = unsafe { BorrowedFd::borrow_raw(endpoint.wait_fd().unwrap()) };
    poll(&mut [PollFd::new(&fd, PollFlags::IN)], Some(&timeout.try_into().unwrap())) == Ok(0)
}

/// The next message, sleeping whenever the endpoint allows it. A lost wake-up runs into the timeout.
fn sleep_for_message(endpoint: &mut FabricEndpoint, asleep: &AtomicBool) -> Vec<u8> {
    let mut received = None;
    wait_until(|| {
        if let Some(Event::Received(message)) = endpoint.next_event() {
            received = Some(message.to_vec());
        } else if !endpoint.has_backlog() && endpoint.may_sleep() {
            asleep.store(true, Relaxed);
            assert!(!sleeps_through(endpoint, TIMEOUT), "slept through a message");
            asleep.store(false, Relaxed);
        }
        received.is_some()
    });
    received.unwrap()
}

fn a_sleeper_is_woken_by_each_message(provider: &Provider) {
    let mut pair = Pair::new(provider, 16);
    let mut sleeper = pair.other.take().unwrap();
    assert_eq!(sleeper.wait_fd().is_some(), provider.limits().can_sleep);
    if !provider.limits().can_sleep {
        return assert!(!sleeper.may_sleep());
    }
    let back = sleeper.connect(pair.origin.name()).unwrap();
    let asleep = Arc::new(AtomicBool::new(false));
    let flag = asleep.clone();
    let echo = std::thread::spawn(move || {
        loop {
            match sleep_for_message(&mut sleeper, &flag) {
                message if message.is_empty() => return,
                message => send(&mut sleeper, back, &message),
            }
        }
    });
    for round in 0..40 {
        let message = pattern(round, if round % 2 == 0 { 8 } else { MESSAGE_BYTES });
        pair.run_until(|_| asleep.load(Relaxed));
        send(&mut pair.origin, pair.to, &message);
        assert!(sleep_for_message(&mut pair.origin, &AtomicBool::new(false)) == message);
    }
    send(&mut pair.origin, pair.to, &[]);
    pair.run_until(|_| echo.is_finished());
    echo.join().unwrap();
}

fn the_descriptor_goes_quiet_after_a_flood_and_after_a_peer_has_gone(provider: &Provider) {
    let is_quiet = |endpoint: &mut FabricEndpoint| match endpoint.wait_fd() {
        Some(_) => endpoint.may_sleep() && sleeps_through(endpoint, Duration::ZERO),
        None => !endpoint.may_sleep(),
    };
    let mut pair = Pair::new(provider, 16);
    pair.warm_up();
    // More than the socket's buffers hold, so that the provider has to wait for room.
    let message = pattern(0, MESSAGE_BYTES);
    (0..200).for_each(|_| send(&mut pair.origin, pair.to, &message));
    pair.run_until(|pair| pair.received.len() == 200);
    pair.run_until(|pair| is_quiet(&mut pair.origin) && is_quiet(pair.other.as_mut().unwrap()));
    pair.other = None;
    pair.run_until(|pair| is_quiet(&mut pair.origin));
}

fn bad_names_and_oversized_messages_are_refused(provider: &Provider) {
    let mut pair = Pair::new(provider, 16);
    let name = pair.other.as_ref().unwrap().name().to_vec();
    assert_eq!(pair.origin.connect(&name).unwrap(), pair.to);
    for bad in [&[][..], &name[..name.len() - 1], &[1; 121], &vec![0xff; name.len()]] {
        assert_eq!(pair.origin.connect(bad).unwrap_err().kind(), ErrorKind::Mismatch);
    }
    assert_eq!(FabricEndpoint::open(provider, 0).err().unwrap().kind(), ErrorKind::Argument);

    send(&mut pair.origin, pair.to, &pattern(0, MESSAGE_BYTES + 1));
    assert!(pair.origin.has_events() && !pair.origin.may_sleep());
    let Event::Failed { address, token: None, error } = pair.next_event() else {
        panic!("it was sent")
    };
    assert_eq!((address, error.kind()), (pair.to, ErrorKind::Argument));
    send(&mut pair.origin, pair.to, &pattern(0, 1));
    assert!(matches!(pair.next_event(), Event::Failed { .. }), "a message went past a lost one");
}

//! Writes, reads and remote registrations.

use crate::support::*;
use sateen_transport::fabric::*;
use sateen_transport::{ErrorKind, Result};

on_providers!(all:
    segment_lists_are_written_and_read_back,
    pooled_buffers_are_written_and_read_back,
    many_writes_share_a_token_with_one_event_each,
    bad_lists_are_refused,
    an_endpoint_closes_with_operations_in_flight,
);

fn local(bytes: &mut [u8]) -> LocalSegment {
    LocalSegment { start: bytes.as_mut_ptr(), bytes: bytes.len() }
}

/// Every test keeps its local memory for longer than its pair, and untouched until the event.
fn try_transfer(
    pair: &mut Pair,
    write: bool,
    (local, remote): (&[LocalSegment], &[RemoteSegment]),
    token: u64,
) -> Result<bool> {
    let start = local.iter().map(|it| it.start).min().unwrap_or_default();
    let end = local.iter().map(|it| it.start.addr() + it.bytes).max().unwrap_or(0);
    let span = LocalSegment { start, bytes: end - start.addr() };
    // SAFETY: see above.
    unsafe {
        let registration = match span.bytes {
            0 => Registration::NONE,
            _ => pair.origin.register(span, write)?,
        };
        let local = Local::Segments(local, registration);
        let posted = pair.origin.transfer(pair.to, write, local, remote, pair.key.key, token);
        pair.origin.deregister(registration);
        posted
    }
}

fn write(pair: &mut Pair, local: &[LocalSegment], remote: &[RemoteSegment], token: u64) {
    pair.run_until(|pair| try_transfer(pair, true, (local, remote), token).unwrap());
}

fn read(pair: &mut Pair, local: &[LocalSegment], remote: &[RemoteSegment], token: u64) {
    pair.run_until(|pair| try_transfer(pair, false, (local, remote), token).unwrap());
}

fn try_pooled(pair: &mut Pair, write: bool, bytes: &[u8]) -> Result<bool> {
    let (mut buffer, remote) = (pair.origin.buffer(bytes.len())?, [pair.segment(3, bytes.len())]);
    buffer.append(bytes.len()).copy_from_slice(bytes);
    // SAFETY: every pair here exposes that much.
    unsafe { pair.origin.transfer(pair.to, write, Local::Pooled(buffer), &remote, pair.key.key, 0) }
}

fn pooled_buffers_are_written_and_read_back(provider: &Provider) {
    let mut pair = Pair::new(provider, 1 << 17);
    for bytes in [1, 600, 64 << 10] {
        let data = pattern(bytes, bytes);
        pair.run_until(|pair| try_pooled(pair, true, &data).unwrap());
        pair.next_done();
        assert!(pair.memory()[3..][..bytes] == data);
        pair.run_until(|pair| try_pooled(pair, false, &vec![0; bytes]).unwrap());
        assert!(*pair.next_done().1.unwrap() == data);
    }
}

#[test]
fn the_pool_refuses_past_its_budget_and_recovers() {
    let (mut pair, data) = (Pair::new(&strict_provider("tcp"), 1 << 17), vec![1; 64 << 10]);
    pair.warm_up();
    let offers = std::iter::repeat_with(|| try_pooled(&mut pair, true, &data).ok()).take(100);
    assert_eq!(offers.map_while(|taken| taken).filter(|&taken| taken).count(), 32);
    pair.next_done();
    pair.run_until(|pair| try_pooled(pair, true, &data).unwrap());
}

fn segment_lists_are_written_and_read_back(provider: &Provider) {
    let &Limits { local_segments, remote_segments, .. } = provider.limits();
    let shapes =
        [(1, 1), (local_segments, 1), (1, remote_segments), (local_segments, remote_segments)];
    for mut pair in Pair::both(provider, 1 << 20) {
        for (seed, bytes) in [8, 200, 4096, 40_000, 800_000].into_iter().enumerate() {
            for (locals, remotes) in shapes {
                let (mut source, mut copy) = (pattern(seed, bytes), vec![0; bytes]);
                let mut expected = vec![0; pair.memory().len()];
                let mut remote = Vec::new();
                for (place, block) in source.chunks(bytes / remotes).enumerate() {
                    let offset = 3 + place * (block.len() + 5);
                    expected[offset..][..block.len()].copy_from_slice(block);
                    remote.push(pair.segment(offset, block.len()));
                }
                pair.memory().fill(0);

                let pieces: Vec<_> = source.chunks_mut(bytes / locals).map(local).collect();
                write(&mut pair, &pieces, &remote, 1);
                assert_eq!(pair.next_done().0, 1);
                assert!(pair.memory() == expected, "{bytes} bytes, {locals} to {remotes}");

                let pieces: Vec<_> = copy.chunks_mut(bytes / locals).map(local).collect();
                read(&mut pair, &pieces, &remote, 2);
                assert_eq!(pair.next_done().0, 2);
                assert!(copy == source, "{bytes} bytes, {remotes} to {locals}");
            }
        }
    }
}

fn many_writes_share_a_token_with_one_event_each(provider: &Provider) {
    const WRITES: usize = 2500; // More than any provider's queue holds.
    let mut source = pattern(1, WRITES * 16);
    let mut pair = Pair::new(provider, source.len());
    for (place, block) in source.chunks_mut(16).enumerate() {
        let remote = pair.segment(place * 16, 16);
        write(&mut pair, &[local(block)], &[remote], 9);
    }
    (0..WRITES).for_each(|_| assert_eq!(pair.next_done().0, 9));
    assert!(pair.memory() == source);
    pair.warm_up();
    assert!(pair.events.is_empty());
}

fn bad_lists_are_refused(provider: &Provider) {
    let mut source = [1; 8];
    let mut pair = Pair::new(provider, 128);
    let (here, there) = (local(&mut source), pair.segment(0, 8));
    let (empty_here, empty_there) = (LocalSegment { bytes: 0, ..here }, pair.segment(0, 0));
    let (short, long) = (pair.segment(0, 7), pair.segment(0, 72));
    let cases: [(&[_], &[_], _); 5] = [
        (&[], &[], ErrorKind::Argument),
        (&[empty_here], &[empty_there], ErrorKind::Argument),
        (&[here; MAX_SEGMENTS + 1], &[long], ErrorKind::Argument),
        (&[here], &[there; MAX_SEGMENTS + 1], ErrorKind::Argument),
        (&[here], &[short], ErrorKind::Mismatch),
    ];
    for (local, remote, kind) in cases {
        assert_eq!(try_transfer(&mut pair, true, (local, remote), 0).unwrap_err().kind(), kind);
    }
    pair.warm_up();
    assert!(pair.events.is_empty() && pair.memory() == [0; 128]);
}

fn an_endpoint_closes_with_operations_in_flight(provider: &Provider) {
    let (mut source, mut copy) = (pattern(0, 1 << 20), vec![0; 1 << 20]);
    let mut pair = Pair::new(provider, 2 << 20);
    pair.warm_up();
    let (first, second) = (pair.segment(0, 1 << 20), pair.segment(1 << 20, 1 << 20));
    write(&mut pair, &[local(&mut source)], &[first], 1);
    read(&mut pair, &[local(&mut copy)], &[second], 2);
    (0..20).for_each(|seed| send(&mut pair.origin, pair.to, &pattern(seed, MESSAGE_BYTES)));
    assert!(pair.origin.sends_in_flight() > 0);
    let mut survivor = pair.origin.buffer(8).unwrap();
    let file = shm_file(&pair.origin);
    assert!(file.as_ref().is_none_or(|file| file.exists()));
    drop(pair);
    survivor.append(8).fill(7);
    assert_eq!(*survivor, [7; 8]);
    assert!(file.is_none_or(|file| !file.exists()));
}

#[test]
fn a_deregistered_region_takes_no_write() {
    for provider in [provider("tcp"), provider("tcp;ofi_rxm"), strict_provider("tcp")] {
        let mut source = [1; 8];
        let mut pair = Pair::new(&provider, 16);
        pair.other.as_mut().unwrap().deregister_remote(pair.remote_registration);
        let remote = pair.segment(0, 8);
        write(&mut pair, &[local(&mut source)], &[remote], 5);
        let Event::Failed { address, token, error } = pair.next_event() else {
            panic!("it was written")
        };
        assert_eq!((address, token, error.kind()), (pair.to, Some(5), ErrorKind::Fabric));
        assert_eq!(pair.memory(), [0; 16]);
    }
}

#[test]
fn a_write_to_an_endpoint_that_has_closed_fails() {
    let mut source = [1; 8];
    let mut pair = Pair::new(&provider("tcp"), 16);
    pair.warm_up();
    let remote = pair.segment(0, 8);
    write(&mut pair, &[local(&mut source)], &[remote], 5);
    pair.other = None;
    assert!(matches!(pair.next_event(), Event::Failed { token: Some(5), .. }));
}

#[test]
fn keys_are_random_in_all_their_bits() {
    let mut memory = [0; 8];
    let mut endpoint = FabricEndpoint::open(&provider("tcp"), MESSAGE_BYTES).unwrap();
    // SAFETY: the memory outlives the endpoint, and nobody learns the keys.
    let mut register_remote =
        |bytes| unsafe { endpoint.register_remote(memory.as_mut_ptr(), bytes) };
    let keys: Vec<_> = (0..64).map(|_| register_remote(8).unwrap().1.key).collect();
    assert_eq!(
        keys.iter().fold((0, u64::MAX), |(any, all), key| (any | key, all & key)),
        (u64::MAX, 0)
    );
    assert_eq!(register_remote(0).unwrap_err().kind(), ErrorKind::Argument);
}

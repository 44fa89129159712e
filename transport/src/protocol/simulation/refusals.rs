//! Requests that the target must refuse by itself.

use sateen_datatype::{Combine, Layout, Op, Primitive::U64};
use testkit::Noise;

use super::audit::{admit, identity, open};
use super::network::{Event, Network};
use super::program::TargetPattern;
use super::rank::{Rank, far_target};
use crate::ErrorKind;
use crate::buffer::Buffer;
use crate::fuzzing::StandIn;
use crate::operation::{Action, Completion, Operation, OrderedAfter, span_within};
use crate::planner::Path;
use crate::protocol::wire::{PacketHeader, kind};
use crate::protocol::{Initiator, Part, Responder};

const WORDS: usize = 200;

/// Both ends of a channel whose origin believes the window endless.
struct Pair {
    initiator: Initiator,
    responder: Responder,
    target: Rank,
    network: Network,
    buffer: Vec<u64>,
}

impl Pair {
    fn new(seed: u64) -> Self {
        let network = Network::new(Noise(seed), 1);
        Self {
            initiator: Initiator::new(identity(0, 0, 1), b"name", 1, network.sizes),
            responder: Responder::new(identity(1, 0, 0), network.sizes),
            target: Rank::new(WORDS),
            network,
            buffer: vec![7; 10 * WORDS],
        }
    }

    fn start(&mut self, action: Action, layout: &Layout) -> u64 {
        assert!(layout.elements() <= self.buffer.len());
        let target = far_target(1, 0, false);
        let side = Layout::contiguous(U64, layout.elements()).unwrap();
        let buffer = self.buffer.as_mut_ptr().cast::<u8>();
        let operation = Operation {
            action,
            offset: 0,
            layout,
            source: (buffer, &side),
            result: (buffer, &side),
            after: OrderedAfter::Overlapping,
            completion: Completion::Tracked,
        };
        let span = span_within(layout, 0, target.bytes).unwrap();
        let part = Part { elements: 0..layout.elements(), span, path: Path::Packed, pooled: false };
        let wire = &mut self.network.wire(0);
        // SAFETY: the buffer is long enough, and lives as long as the origin.
        unsafe { self.initiator.start(&target, &operation, part, false, wire) }.unwrap()
    }

    fn serve(&mut self, bytes: &[u8]) {
        let wire = &mut self.network.wire(0);
        self.responder
            .receive(&open(bytes), &mut self.target.target_state, &StandIn(0), wire)
            .unwrap();
    }

    fn next_packet(&mut self) -> Option<Buffer> {
        self.network.next_event().map(|(_, event)| match event {
            Event::Request(bytes) | Event::Reply(bytes) => bytes,
            _ => panic!("only messages travel here"),
        })
    }
}

#[test]
fn the_target_checks_bounds_again() {
    let one_byte_over = 8 * WORDS as i64 - 7;
    let (mut pair, outside) =
        (Pair::new(2), Layout::vector_bytes(U64, 2, 1, one_byte_over).unwrap());
    pair.start(Action::Put, &outside);
    let get = pair.start(Action::Get, &outside);
    while let Some(bytes) = pair.next_packet() {
        match open(&bytes) {
            reply if reply.header.is_reply() => {
                pair.initiator.receive(&reply, &mut pair.network.wire(0))
            }
            _ => pair.serve(&bytes),
        }
    }
    assert_eq!(pair.initiator.take_refusal().unwrap_err().kind(), ErrorKind::Bounds);
    assert_eq!(pair.initiator.outcome(get).unwrap().unwrap_err().kind(), ErrorKind::Bounds);
    assert!(pair.target.words(0) == [0; WORDS] && pair.buffer[..2] == [7, 7]);
}

#[test]
fn a_token_serves_one_pair_and_direction_and_damage_causes_no_panic() {
    let mut refused = 0;
    for seed in 0..300 {
        let (mut pair, mut rng) = (Pair::new(seed), Noise(!seed));
        pair.start(
            rng.pick(&[Action::Put, Action::Get]),
            &TargetPattern::draw(WORDS, &mut rng).layout,
        );
        let mut requests: Vec<Buffer> = std::iter::from_fn(|| pair.next_packet()).collect();
        requests.sort_by_key(|bytes| open(bytes).header.sequence);
        // The first only names the origin.
        pair.serve(&requests[0]);
        let bytes = &mut requests[1];
        for (from, to) in (0..3).flat_map(|from| (0..3).map(move |to| (from, to))) {
            let mut claimed = bytes.to_vec();
            claimed[std::mem::offset_of!(crate::protocol::Identity, rank)] = from;
            assert_eq!(admit(&claimed, to).is_some(), (from, to) == (0, 1));
        }

        let frames = PacketHeader::BYTES;
        let place = frames + rng.below((bytes.len() - frames).min(100));
        bytes[place] ^= 1 << rng.below(8);
        pair.serve(bytes);
        let refuses = |reply: &Buffer| {
            matches!(reply.get(PacketHeader::BYTES), Some(&(kind::REFUSED | kind::REFUSED_FETCH)))
        };
        refused += std::iter::from_fn(|| pair.next_packet()).filter(refuses).count();
    }
    assert!(refused > 100, "only {refused} damaged requests were refused");
}

#[test]
fn nothing_is_applied_after_a_fetch_that_found_no_memory_for_its_reply() {
    let (mut pair, word) = (Pair::new(3), Layout::contiguous(U64, 1).unwrap());
    pair.start(Action::Fetch(Combine::new(U64, Op::Sum).unwrap()), &word);
    pair.start(Action::Put, &word);
    pair.initiator.advance(true, &mut pair.network.wire(0));
    pair.network.starving = Some(0);
    while let Some(bytes) = pair.next_packet() {
        pair.serve(&bytes);
    }
    assert_eq!(pair.responder.loss().unwrap().kind(), ErrorKind::System);
    assert_eq!(pair.target.words(0)[0], 0);
}

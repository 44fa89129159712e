//! Both ends of a channel, with the packets and the provider's operations in the caller's hands.

use std::ops::Range;

use sateen_datatype::Primitive;

use super::{OverChannel, StandIn};
use crate::buffer::{Buffer, Pool};
use crate::counters::Counter;
use crate::message::{Data, Flow, Matcher, Send, Stream};
use crate::planner::{Path, Reach};
use crate::protocol::{
    Identity, Initiator, PacketSink, Part, Responder, RmaProvider, Sizes, TargetState, Unverified,
};
use crate::rma::{AtomicKind, Local, LocalSegment, RemoteKey, RemoteSegment};
use crate::target::{Link, Target};
use crate::{Operation, Result, Segment};

/// All zeros, so that a fuzzer need not guess a token.
fn identity() -> Identity {
    bytemuck::Zeroable::zeroed()
}

const PACKET_BYTES: usize = 4 << 10;
const TAG: u64 = 1;

/// The end that a packet goes to.
#[derive(Clone, Copy)]
pub enum ChannelEnd {
    /// It takes replies.
    Initiator,
    /// It takes requests.
    Responder,
}

/// An initiator and the responder that serves it.
pub struct Channel {
    initiator: Initiator,
    responder: Responder,
    target_state: TargetState,
    sender: Matcher,
    /// At the sender, and at the target.
    streams: [Stream; 2],
    messages_begun: u64,
    requests: Recorder,
    replies: Recorder,
}

impl Channel {
    /// The most bytes in a packet.
    pub const PACKET_BYTES: usize = PACKET_BYTES;

    /// A channel to `regions`, numbered from 0, whose target caches `list_bytes` of lists.
    pub fn new(regions: impl IntoIterator<Item = Segment>, list_bytes: usize) -> Self {
        let mut sizes = Sizes::new(PACKET_BYTES);
        (sizes.longest, sizes.credit, sizes.lists) = (PACKET_BYTES, 4 * PACKET_BYTES, list_bytes);
        let mut target_state = TargetState::default();
        target_state.regions.extend((0..).zip(regions));
        let mut sender = Matcher::default();
        Self {
            streams: [&mut sender, &mut target_state.matcher].map(|it| it.open(TAG.into(), 0, 0)),
            sender,
            messages_begun: 0,
            initiator: Initiator::new(identity(), b"origin", 1, sizes),
            responder: Responder::new(identity(), sizes),
            target_state,
            requests: Recorder::default(),
            replies: Recorder::default(),
        }
    }

    /// Starts an operation over `span` of a region, and returns its id.
    ///
    /// # Safety
    /// It is not empty, and its source and result stay valid until it has an
    /// [`outcome`](Self::outcome). Unless `path` is packed, `span` lies within the region.
    pub unsafe fn start(
        &mut self,
        region: u64,
        operation: &Operation<'_>,
        (span, path): (Range<usize>, Path),
    ) -> Result<u64> {
        let segment =
            self.target_state.regions.get(&region).cloned().unwrap_or_else(Segment::empty);
        let part = Part { elements: 0..operation.layout.elements(), span, path, pooled: false };
        let target = Target {
            rank: 1,
            bytes: segment.bytes(),
            atomicity: segment.atomicity(),
            region,
            key: RemoteKey { key: 0, base: segment.start().expose_provenance() as u64 },
            link: Link::Fabric,
            reach: Reach::Owner,
            direct: None,
        };
        // SAFETY: as the caller promises.
        unsafe { self.initiator.start(&target, operation, part, false, &mut self.requests) }
    }

    /// Sends a message.
    pub fn send(&mut self, body: &[u8], is_confirmed: bool) {
        let flow = if is_confirmed { Flow::Confirmed } else { Flow::Unpaced };
        let (data, bytes) = (Data::Run(body.as_ptr()), body.len());
        let send = Send { header: [0; 3], data, bytes, flow, is_borrowed: false };
        let links = &mut OverChannel(&mut self.initiator, &mut self.requests);
        // SAFETY: the body outlives the call.
        unsafe { self.sender.send(self.streams[0], send, links) };
    }

    /// Orders earlier work before later work.
    pub fn fence(&mut self) {
        self.initiator.fence(&mut self.requests);
    }

    /// Sends what is held back. Returns whether another call may send more.
    pub fn advance(&mut self) -> bool {
        let moved = self.sender.advance(&mut OverChannel(&mut self.initiator, &mut self.requests));
        self.initiator.advance(true, &mut self.requests);
        moved || self.initiator.is_busy()
    }

    /// The packets on their way to `side`.
    pub fn packets(&mut self, side: ChannelEnd) -> &mut Vec<Vec<u8>> {
        match side {
            ChannelEnd::Initiator => &mut self.replies.packets,
            ChannelEnd::Responder => &mut self.requests.packets,
        }
    }

    /// Hands any bytes to `side`. Returns the number of messages that they begin.
    pub fn receive(&mut self, side: ChannelEnd, bytes: &[u8]) -> Result<usize> {
        match (side, Unverified::read(bytes).and_then(|packet| packet.verify(identity().token))) {
            (_, None) => {}
            (ChannelEnd::Initiator, Some(packet)) => {
                self.initiator.receive(&packet, &mut self.requests)
            }
            (ChannelEnd::Responder, Some(packet)) => self.responder.receive(
                &packet,
                &mut self.target_state,
                &StandIn(0),
                &mut self.replies,
            )?,
        }
        let (matcher, before) = (&mut self.target_state.matcher, self.messages_begun);
        while matcher.has_arrived(self.streams[1], self.messages_begun).is_some_and(|it| it.is_ok())
        {
            matcher.discard(self.streams[1], self.messages_begun);
            self.messages_begun += 1;
        }
        Ok((self.messages_begun - before) as usize)
    }

    /// Ends one of the provider's operations, if there is any.
    pub fn complete(&mut self, choice: usize) -> bool {
        let Some(index) = choice.checked_rem(self.requests.posted.len()) else { return false };
        let Posted { slot, buffer, segments } = self.requests.posted.swap_remove(index);
        for LocalSegment { start, bytes } in segments {
            // SAFETY: the origin promises that they lie in the caller's buffers and the region.
            _ = unsafe { (start.read_volatile(), start.add(bytes - 1).read_volatile()) };
        }
        self.initiator.complete(slot, buffer, &mut self.requests);
        true
    }

    /// How the operation with `operation_id` ended, once it needs none of the caller's memory.
    pub fn outcome(&mut self, operation_id: u64) -> Option<Result<()>> {
        self.initiator.outcome(operation_id)
    }

    /// Whether a flush would have nothing to wait for, or the error that broke the channel.
    pub fn is_flushed(&mut self) -> Result<bool> {
        self.initiator.forget_refusals();
        self.initiator.check().map(|()| self.initiator.is_flushed())
    }
}

/// What one end has sent or posted.
#[derive(Default)]
struct Recorder {
    pool: Pool,
    packets: Vec<Vec<u8>>,
    posted: Vec<Posted>,
    offers: usize,
}

/// A provider operation. It moves no data, but touches both ends of each of its segments.
struct Posted {
    slot: usize,
    buffer: Option<Buffer>,
    segments: Vec<LocalSegment>,
}

impl Recorder {
    fn offer(
        &mut self,
        slot: usize,
        buffer: Option<Buffer>,
        (local, remote): (&[LocalSegment], &[RemoteSegment]),
    ) -> Result<bool> {
        self.offers += 1;
        if self.offers.is_multiple_of(13) {
            return Ok(false);
        }
        let remote = remote.iter().map(|segment| LocalSegment {
            start: std::ptr::with_exposed_provenance_mut(segment.address as usize),
            bytes: segment.bytes,
        });
        self.posted.push(Posted { slot, buffer, segments: remote.chain(local.to_vec()).collect() });
        Ok(true)
    }
}

impl PacketSink for Recorder {
    fn buffer(&mut self, capacity: usize) -> Result<Buffer> {
        self.pool.take(capacity)
    }

    fn recycle(&mut self, buffer: Buffer) {
        self.pool.give(buffer);
    }

    fn send(&mut self, packet: Buffer) {
        assert!(packet.len() <= PACKET_BYTES);
        self.packets.push(packet.to_vec());
        self.recycle(packet);
    }

    fn count(&self, _: Counter) {}
}

impl RmaProvider for Recorder {
    fn limits(&self) -> (usize, usize, usize) {
        (3, 2, 1000)
    }

    fn is_socket(&self) -> bool {
        false
    }

    unsafe fn send_with_tail(&mut self, _: Buffer, _: LocalSegment, _: usize) {
        unreachable!("it is no socket")
    }

    unsafe fn transfer(
        &mut self,
        _: bool,
        local: Local<'_>,
        remote: &[RemoteSegment],
        _: u64,
        slot: usize,
    ) -> Result<bool> {
        match local {
            Local::Segments(local, _) => self.offer(slot, None, (local, remote)),
            Local::Pooled(buffer) => self.offer(slot, Some(buffer), (&[], remote)),
        }
    }

    fn atomic_limit(&mut self, _: (AtomicKind, Primitive)) -> Option<usize> {
        Some(50)
    }

    fn atomic(
        &mut self,
        _: (AtomicKind, Primitive),
        buffer: Buffer,
        remote: &[RemoteSegment],
        _: u64,
        slot: usize,
    ) -> Result<bool> {
        self.offer(slot, Some(buffer), (&[], remote))
    }
}

//! The packed protocol and the ordering of paths, as state machines with no I/O and no clock.
//!
//! A *channel* runs from one context (its [`Initiator`]) to one rank (a [`Responder`] there). Requests
//! and replies are two numbered streams of *packets*, so a link may reorder packets but not lose them.
//! The initiator alone does flow control: it bounds the bytes of requests not yet acknowledged and of
//! replies not yet received. A responder waits only for its replies to leave, so floods cannot deadlock.

mod initiator;
mod lists;
mod pipeline;
mod responder;
mod secret;
mod sequence;
#[cfg(test)]
mod simulation;
mod wire;

pub(crate) use initiator::{Initiator, Part};
pub(crate) use responder::{Responder, TargetState};
pub(crate) use secret::{Secret, Token};
pub(crate) use wire::{Identity, Unverified};

use sateen_datatype::Primitive;

use self::pipeline::{Pipeline, SEGMENT_BYTES};
use crate::Result;
use crate::buffer::Buffer;
use crate::counters::Counter;
use crate::rma::{AtomicKind, Local, LocalSegment, Registration, RemoteSegment};
use crate::shared::SLOT_BYTES;
use crate::target::Link;

/// The sizes that all ranks of a job agree on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    /// The largest packet, except for those that begin with a fragment of a message.
    pub(crate) packet: usize,
    /// The largest of all. An exchange keeps both ends busy anyway, so fewer packets serve it
    /// better than an early start. At most half the credit.
    pub(crate) longest: usize,
    /// The credit of a channel, for requests and again for replies.
    pub(crate) credit: usize,
    /// The wire bytes of lists that a target caches for one channel.
    pub(crate) lists: usize,
    pipeline: Pipeline,
}

impl Sizes {
    pub(crate) fn new(chunk_bytes: usize) -> Self {
        let packet = chunk_bytes / 64 * 64;
        let longest = (2 * packet).min(512 << 10).max(packet);
        let pipeline = Pipeline { segment: SEGMENT_BYTES };
        Self { packet, longest, credit: (4 * packet).max(4 << 20), lists: 8 << 20, pipeline }
    }

    /// Those that hold on `link`. Within a host, a packet fits a slot.
    pub(crate) fn on(self, link: Link) -> Self {
        let packet = self.packet.min(SLOT_BYTES);
        match link {
            Link::Ring => Self { packet, longest: packet, ..self },
            Link::Fabric => self,
        }
    }
}

/// Where one end of a channel puts its packets. Nothing here waits.
pub(crate) trait PacketSink {
    /// How long the next packet may be, of the `wanted` bytes, for the sake of the rank's staging.
    /// With `None` it must wait for earlier ones to leave, which no event announces.
    fn allowance(&mut self, wanted: usize) -> Option<usize> {
        Some(wanted)
    }

    fn buffer(&mut self, capacity: usize) -> Result<Buffer>;
    fn recycle(&mut self, buffer: Buffer);
    fn send(&mut self, packet: Buffer);
    fn count(&self, counter: Counter);
}

/// The provider's own operations. Each one that is taken completes later, under its `slot`.
pub(crate) trait RmaProvider: PacketSink {
    /// The most local segments, remote segments and bytes in one operation.
    fn limits(&self) -> (usize, usize, usize);

    /// Whether a read that begins with `first` should leave one segment free on each side.
    fn splits_read(&self, _first: RemoteSegment) -> bool {
        false
    }

    /// Whether sending is this core's copy into a socket, from any memory.
    fn is_socket(&self) -> bool;

    /// Sends `packet` followed by `tail`, which is read where it lies.
    ///
    /// # Safety
    /// The link [is a socket](Self::is_socket), and the tail stays valid until the completion.
    unsafe fn send_with_tail(&mut self, packet: Buffer, tail: LocalSegment, slot: usize);

    /// Readies the caller's memory for writes from it, or else for reads into it.
    ///
    /// # Safety
    /// The registration is used only for memory that stays valid from now until the completions.
    unsafe fn register(&mut self, _span: LocalSegment, _write: bool) -> Result<Registration> {
        Ok(Registration::NONE)
    }

    /// Gives a registration back. It lasts for the operations that have been taken.
    fn deregister(&mut self, _registration: Registration) {}

    /// Starts a write or a read. False means busy. A pooled buffer comes back with the completion.
    ///
    /// # Safety
    /// Local segments stay valid until the completion.
    unsafe fn transfer(
        &mut self,
        write: bool,
        local: Local<'_>,
        remote: &[RemoteSegment],
        key: u64,
        slot: usize,
    ) -> Result<bool>;

    /// The most elements in one such atomic, if the provider has it.
    fn atomic_limit(&mut self, atomic: (AtomicKind, Primitive)) -> Option<usize>;

    /// Starts an atomic on a buffer of operands, compare values and results. False means busy.
    fn atomic(
        &mut self,
        atomic: (AtomicKind, Primitive),
        buffer: Buffer,
        remote: &[RemoteSegment],
        key: u64,
        slot: usize,
    ) -> Result<bool>;
}

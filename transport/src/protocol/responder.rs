//! The target's end of a channel: it checks and applies requests in order, and answers them.

use std::sync::Arc;
use std::sync::atomic::{Ordering::Release, fence};

use rustc_hash::FxHashMap;
use sateen_datatype::Layout;

use super::lists::ListCache;
use super::sequence::Sequence;
use super::unexpected::{Reassembly, UnexpectedQueue};
use super::wire::{
    Frame, Identity, Packet, PacketFlags, PacketHeader, REFUSAL_BYTES, form, kind, malformed,
};
use super::{PacketSink, Sizes};
use crate::buffer::{Buffer, Incoming};
use crate::memory::{DeviceMemory, Segment};
use crate::operation::{Action, span_within};
use crate::shared::LockOwner;
use crate::{Error, Result, refuse};

/// What requests act on at a rank.
#[derive(Default)]
pub(crate) struct TargetState {
    pub(crate) regions: FxHashMap<u64, Segment>,
    /// Closed to requests, but kept alive: the provider may still be finishing an access.
    pub(crate) retired: Vec<Segment>,
    pub(crate) unexpected: UnexpectedQueue,
}

pub(crate) struct Responder {
    requests: Sequence,
    replies: Replies,
    lists: ListCache,
    messages: Reassembly,
    /// The device region whose operations may not have taken effect yet.
    unsynchronized: Option<(u64, Arc<dyn DeviceMemory>)>,
}

struct Replies {
    identity: Identity,
    sizes: Sizes,
    open: Option<Buffer>,
    sent: u64,
    applied: u64,
    /// Why one could not be made. Any later one would be taken for it.
    loss: Option<Error>,
}

impl Responder {
    pub(crate) fn new(identity: Identity, sizes: Sizes) -> Self {
        let replies = Replies { identity, sizes, open: None, sent: 0, applied: 0, loss: None };
        Self {
            requests: Sequence::default(),
            replies,
            lists: ListCache::default(),
            messages: Reassembly::default(),
            unsynchronized: None,
        }
    }

    /// Takes in a request. Only the first of a channel needs a working `sink` to be kept.
    pub(crate) fn receive(
        &mut self,
        packet: &Packet<'_>,
        target_state: &mut TargetState,
        lock_owner: &impl LockOwner,
        sink: &mut impl PacketSink,
    ) -> Result<()> {
        if self.requests.admit(packet, &self.replies.sizes)? {
            self.serve(
                &packet.header,
                (packet.frames, packet.incoming),
                target_state,
                lock_owner,
                sink,
            );
            while let Some((header, frames)) = self.requests.next_early() {
                self.serve(&header, (&frames, None), target_state, lock_owner, sink);
                self.requests.recycle(frames);
            }
        }
        Ok(())
    }

    /// Why the origin will never get its replies, if there was no memory for one.
    #[inline]
    pub(crate) fn loss(&self) -> Option<&Error> {
        self.replies.loss.as_ref()
    }

    /// Whether a request has come before an earlier one, which is still missing.
    pub(crate) fn has_gap(&self) -> bool {
        self.requests.has_gap()
    }

    fn serve(
        &mut self,
        header: &PacketHeader,
        (mut frames, incoming): (&[u8], Option<&Incoming>),
        target_state: &mut TargetState,
        lock_owner: &impl LockOwner,
        sink: &mut impl PacketSink,
    ) {
        // One refusal says all that a flush reports, and keeps the reply within its credit.
        let mut refusal = None;
        // A fetch with no room for its reply is not applied, so nothing ordered after it may be.
        while !frames.is_empty() && self.replies.loss.is_none() {
            let (frame, parts) = match Frame::take(&mut frames) {
                Ok(taken) => taken,
                Err(error) => {
                    refusal = Some(error);
                    break;
                }
            };
            if let Some((_, memory)) =
                self.unsynchronized.take_if(|(region, _)| *region != frame.subject)
            {
                refusal = refusal.or(memory.synchronize().err());
            }
            let outcome = match frame.kind {
                kind::LIST => {
                    self.lists.receive(&frame, parts[1], parts[2], self.replies.sizes.lists)
                }
                kind::MESSAGE | kind::MESSAGE_FRAGMENT => {
                    // A view keeps the whole receive buffer alive, which is too wasteful for a short
                    // fragment.
                    let long = parts[2].len() >= self.replies.sizes.packet / 32;
                    let (sender, incoming) =
                        (header.sender.rank as usize, incoming.filter(|_| long));
                    self.messages.receive(
                        sender,
                        &frame,
                        (parts, incoming),
                        &mut target_state.unexpected,
                    )
                }
                _ => self.operate(&frame, parts, target_state, lock_owner, sink),
            };
            match outcome {
                Err(error) if frame.fetches() => {
                    self.replies.refuse(kind::REFUSED_FETCH, &error, sink)
                }
                Err(error) => refusal = refusal.or(Some(error)),
                Ok(()) => {}
            }
        }
        if let Some((_, memory)) = self.unsynchronized.take() {
            refusal = refusal.or(memory.synchronize().err());
        }
        if let Some(error) = refusal {
            self.replies.refuse(kind::REFUSED, &error, sink);
        }
        self.replies.applied += 1;
        if header.has(PacketFlags::ACKNOWLEDGE) {
            // An error is kept in `loss`.
            let _ = self.replies.room(0, sink);
        }
        self.replies.ship(sink);
    }

    fn operate(
        &mut self,
        frame: &Frame,
        [constant, descriptor, payload]: [&[u8]; 3],
        target_state: &TargetState,
        lock_owner: &impl LockOwner,
        sink: &mut impl PacketSink,
    ) -> Result<()> {
        let (action, primitive) = frame.action(constant)?;
        let (offset, first, count) =
            (frame.offset as usize, frame.first as usize, frame.count as usize);
        let parsed;
        let layout = if frame.form == form::CACHED {
            self.lists.get(descriptor)?
        } else {
            parsed = match frame.form {
                form::CONTIGUOUS => Layout::contiguous(primitive, count)?,
                _ => Layout::from_bytes(descriptor)?,
            };
            &parsed
        };
        let bytes = count * primitive.size();
        let consistent = layout.primitive() == primitive
            && count != 0
            && first.checked_add(count).is_some_and(|end| end <= layout.elements())
            && payload.len() == if action.sends() { bytes } else { 0 }
            && bytes + PacketHeader::BYTES + Frame::OVERHEAD <= self.replies.sizes.packet
            && (layout.elements() == 1 || !matches!(action, Action::CompareSwap(_)));
        if !consistent {
            return Err(malformed("an operation that contradicts its layout"));
        }
        let Some(segment) = target_state.regions.get(&frame.subject) else {
            refuse!(Closed, "the window was freed or the region detached");
        };
        span_within(layout, offset, segment.bytes())?;
        segment.atomicity().check(&action, offset, layout)?;

        // Whoever sees this frame's stores, such as a signal, also sees those of earlier frames.
        fence(Release);
        let mut apply = |previous: &mut [u8]| {
            let range = first..first + count;
            if let Some(memory) = segment.as_device_memory() {
                self.unsynchronized = Some((frame.subject, Arc::clone(memory)));
                return memory.apply(&action, (offset, layout), range, (payload, previous));
            }
            let data = (payload.as_ptr(), previous.as_mut_ptr());
            // SAFETY: bounds, alignment, the range and the payload's size were checked above, and
            // `previous` is room for `bytes` whenever the action fetches.
            unsafe { segment.apply_packed(&action, (offset, layout), range, data, lock_owner) }
        };
        if !action.fetches() {
            return apply(&mut []);
        }
        let reply = self.replies.room(bytes, sink)?;
        let before = reply.len();
        let (_, data) =
            Frame { kind: kind::DATA, ..Frame::default() }.append_to(reply, &[], 0, bytes);
        apply(data).inspect_err(|_| reply.truncate(before))
    }
}

impl Replies {
    /// The open reply, with room for a frame of `payload` bytes.
    fn room(&mut self, payload: usize, sink: &mut impl PacketSink) -> Result<&mut Buffer> {
        if self
            .open
            .as_ref()
            .is_some_and(|open| open.len() + Frame::OVERHEAD + payload > self.sizes.packet)
        {
            self.ship(sink);
        }
        Ok(match &mut self.open {
            Some(open) => open,
            none => {
                let reply = self.loss.clone().map_or_else(|| sink.buffer(self.sizes.packet), Err);
                let reply =
                    none.insert(reply.inspect_err(|error| self.loss = Some(error.clone()))?);
                PacketHeader::begin(reply, &[]);
                reply
            }
        })
    }

    fn ship(&mut self, sink: &mut impl PacketSink) {
        if let Some(mut reply) = self.open.take() {
            PacketHeader::seal(
                &mut reply,
                self.identity,
                self.sent,
                self.applied,
                PacketFlags::REPLY,
            );
            self.sent += 1;
            sink.send(reply);
        }
    }

    #[cold]
    fn refuse(&mut self, kind: u8, error: &Error, sink: &mut impl PacketSink) {
        let text = error.to_string();
        let text = &text.as_bytes()[..text.len().min(REFUSAL_BYTES)];
        let frame = Frame { kind, code: error.kind().code(), ..Frame::default() };
        if let Ok(reply) = self.room(text.len(), sink) {
            frame.append_to(reply, &[], 0, text.len()).1.copy_from_slice(text);
        }
    }
}

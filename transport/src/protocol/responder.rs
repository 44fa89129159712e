//! The target's end of a channel: it checks and applies requests in order, and answers them.

use std::sync::Arc;
use std::sync::atomic::{Ordering::Release, fence};

use rustc_hash::FxHashMap;
use sateen_datatype::Layout;

use super::lists::ListCache;
use super::sequence::Sequence;
use super::wire::{
    Frame, Identity, Packet, PacketFlags, PacketHeader, REFUSAL_BYTES, form, kind, malformed,
};
use super::{PacketSink, Sizes};
use crate::buffer::{Buffer, Incoming, SMALL_BUFFER_BYTES};
use crate::memory::{DeviceMemory, Segment};
use crate::message::{Kept, Matcher};
use crate::operation::{Action, span_within};
use crate::shared::LockOwner;
use crate::{Error, Result, refuse};

/// A responder that keeps more requests than this answers them, whatever staging that takes.
const MAX_DEFERRED_BYTES: usize = 64 << 10;

/// What requests act on at a rank.
#[derive(Default)]
pub(crate) struct TargetState {
    pub(crate) regions: FxHashMap<u64, Segment>,
    /// Closed to requests, but kept alive: the provider may still be finishing an access.
    pub(crate) retired: Vec<Segment>,
    pub(crate) matcher: Matcher,
}

pub(crate) struct Responder {
    requests: Sequence,
    replies: Replies,
    lists: ListCache,
    /// The rest of a request, whose next reply must wait for earlier ones to leave.
    deferred: Option<(PacketHeader, Vec<u8>)>,
    is_closed: bool,
    /// The device region whose operations may not have taken effect yet.
    unsynchronized: Option<(u64, Arc<dyn DeviceMemory>)>,
}

struct Replies {
    identity: Identity,
    sizes: Sizes,
    open: Option<Buffer>,
    /// The size that the open reply may grow to.
    limit: usize,
    sent: u64,
    applied: u64,
    /// Why one could not be made. Any later one would be taken for it.
    loss: Option<Error>,
}

impl Responder {
    pub(crate) fn new(identity: Identity, sizes: Sizes) -> Self {
        let replies =
            Replies { identity, sizes, open: None, limit: 0, sent: 0, applied: 0, loss: None };
        Self {
            requests: Sequence::default(),
            replies,
            lists: ListCache::default(),
            deferred: None,
            is_closed: false,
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
        if self.requests.admit(packet, self.deferred.is_none(), &self.replies.sizes)? {
            let frames = (packet.frames, packet.incoming);
            self.serve(&packet.header, frames, target_state, lock_owner, sink);
        }
        self.resume(target_state, lock_owner, sink);
        Ok(())
    }

    /// Serves the requests that it keeps, as far as it can. Returns whether any reply left.
    #[inline]
    pub(crate) fn resume(
        &mut self,
        target_state: &mut TargetState,
        lock_owner: &impl LockOwner,
        sink: &mut impl PacketSink,
    ) -> bool {
        let before = self.replies.sent;
        while let Some((header, frames)) =
            self.deferred.take().or_else(|| self.requests.next_early())
        {
            self.serve(&header, (&frames, None), target_state, lock_owner, sink);
            self.requests.recycle(frames);
            if self.is_deferring() {
                break;
            }
        }
        self.replies.sent != before
    }

    /// Whether [`resume`](Self::resume) must be called, with no event to prompt it.
    #[inline]
    pub(crate) fn is_deferring(&self) -> bool {
        self.deferred.is_some()
    }

    /// Whether it has answered the channel's last request.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed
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
            let rest = frames;
            let (frame, parts) = match Frame::take(&mut frames) {
                Ok(taken) => taken,
                Err(error) => {
                    refusal = Some(error);
                    break;
                }
            };
            if frame.fetches()
                && refusal.is_none()
                && rest.len() + self.requests.kept_bytes() <= MAX_DEFERRED_BYTES
                && sink.allowance(self.replies.sizes.packet).is_none()
            {
                self.deferred = Some((*header, rest.to_vec()));
                break;
            }
            if let Some((_, memory)) =
                self.unsynchronized.take_if(|(region, _)| *region != frame.subject)
            {
                refusal = refusal.or(memory.synchronize().err());
            }
            let outcome = match frame.kind {
                kind::LIST => {
                    self.lists.receive(&frame, parts[1], parts[2], self.replies.sizes.lists)
                }
                kind::FRAGMENT => self.take_fragment(header, parts, incoming, target_state),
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
        if !self.is_deferring() {
            self.replies.applied += 1;
            self.is_closed |= header.has(PacketFlags::LAST);
            if header.has(PacketFlags::ACKNOWLEDGE) {
                // An error is kept in `loss`.
                let _ = self.replies.room(0, sink);
            }
        }
        self.replies.ship(sink);
    }

    #[inline]
    fn take_fragment(
        &self,
        header: &PacketHeader,
        [envelope, _, payload]: [&[u8]; 3],
        incoming: Option<&Incoming>,
        target_state: &mut TargetState,
    ) -> Result<()> {
        let envelope =
            bytemuck::try_pod_read_unaligned(envelope).map_err(|_| malformed("a bad envelope"))?;
        // A view keeps the whole receive buffer alive, which is too wasteful for a short fragment.
        let incoming = incoming.filter(|_| payload.len() >= self.replies.sizes.longest / 4);
        let keep = || incoming.map(|incoming| Kept::in_packet(incoming.view(payload)));
        target_state.matcher.arrive(header.sender.rank as usize, &envelope, payload, keep);
        Ok(())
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
            .is_some_and(|open| open.len() + Frame::OVERHEAD + payload > self.limit)
        {
            self.ship(sink);
        }
        Ok(match &mut self.open {
            Some(open) => open,
            none => {
                // Only fetched data are likely to have company.
                let wanted = if payload == 0 { SMALL_BUFFER_BYTES } else { self.sizes.packet };
                let least = PacketHeader::BYTES + Frame::OVERHEAD + payload;
                self.limit = sink.allowance(wanted).unwrap_or(0).max(least).min(self.sizes.packet);
                let reply = self.loss.clone().map_or_else(|| sink.buffer(self.limit), Err);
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
        let error = error.encode(REFUSAL_BYTES);
        if let Ok(reply) = self.room(error.len(), sink) {
            let frame = Frame { kind, ..Frame::default() };
            frame.append_to(reply, &[], 0, error.len()).1.copy_from_slice(&error);
        }
    }
}

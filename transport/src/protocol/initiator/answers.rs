//! What comes back to an initiator: the target's replies, and the provider's completions.

use std::ops::Range;

use sateen_datatype::raw;

use super::Initiator;
use super::native::Data;
use super::packed::Expected;
use super::spans::Until;
use super::work::Work;
use crate::buffer::Buffer;
use crate::protocol::RmaProvider;
use crate::protocol::wire::{Frame, Packet, PacketHeader, kind, malformed};
use crate::{Error, Result};

impl Initiator {
    /// Takes in a reply.
    pub(crate) fn receive(&mut self, packet: &Packet<'_>, sink: &mut impl RmaProvider) {
        if self.failure.is_some() {
            return;
        }
        let mut receive = || {
            if self.replies.admit(packet, true, &self.packer.stream.sizes)? {
                self.take_reply(&packet.header, packet.frames)?;
                while let Some((header, frames)) = self.replies.next_early() {
                    self.take_reply(&header, &frames)?;
                    self.replies.recycle(frames);
                }
            }
            Ok(())
        };
        match receive() {
            Ok(()) => self.advance(false, sink),
            Err(error) => self.fail(error),
        }
    }

    fn take_reply(&mut self, header: &PacketHeader, mut frames: &[u8]) -> Result<()> {
        while !frames.is_empty() {
            let (frame, [_, _, payload]) = Frame::take(&mut frames)?;
            let refusal = (frame.kind != kind::DATA).then(|| {
                Error::decode(payload)
                    .during(format_args!("rank {} refused an operation", self.rank))
            });
            let mut owner = None;
            if frame.kind != kind::REFUSED {
                let Expected { operation_id, range, .. } =
                    self.packer.next_expected().ok_or_else(|| malformed("a reply to nothing"))?;
                let fetched = refusal.is_none().then_some(payload);
                owner = self.deliver(operation_id, range, fetched)?.then_some(operation_id);
            }
            match (refusal, owner) {
                (Some(error), Some(operation_id)) => {
                    _ = self.refused_fetches.entry(operation_id).or_insert(error)
                }
                (Some(error), None) => _ = self.refusal.get_or_insert(error),
                (None, _) => {}
            }
        }
        self.packer.stream.acknowledge(header.applied)?;
        self.spans
            .finish(|until| matches!(until, Until::Applied(packet) if packet <= header.applied));
        Ok(())
    }

    /// Counts one reply or completion of `operation_id`, and unpacks the fetched elements that it
    /// carries. Returns whether someone will ask for the operation's outcome.
    fn deliver(
        &mut self,
        operation_id: u64,
        range: Range<usize>,
        fetched: Option<&[u8]>,
    ) -> Result<bool> {
        let transfer = match self.work_mut(operation_id) {
            Some(Work::Transfer(transfer)) => transfer,
            Some(Work::Tail { is_read }) => {
                *is_read = false;
                return Ok(true);
            }
            _ => return Err(malformed("a reply to nothing")),
        };
        if let Some(fetched) = fetched.filter(|_| transfer.action.fetches()) {
            if fetched.len() != range.len() * transfer.layout.primitive().size() {
                return Err(malformed("a reply of the wrong size"));
            }
            // SAFETY: the work is not finished, so its result is valid; the size was just checked.
            unsafe { raw::unpack(transfer.result.0, &transfer.result.1, fetched.as_ptr(), range) };
        }
        transfer.outstanding -= 1;
        let tracked = transfer.tracked;
        if transfer.outstanding == 0 {
            self.spans.finish(|until| until == Until::Completed(operation_id));
        }
        Ok(tracked)
    }

    /// Takes in the end of the provider operation in `slot`, with its buffer if it had one.
    pub(crate) fn complete(
        &mut self,
        slot: usize,
        buffer: Option<Buffer>,
        sink: &mut impl RmaProvider,
    ) {
        if let Some(posted) = self.in_flight.take(slot).filter(|_| self.failure.is_none()) {
            self.ticks_without_completion = 0;
            let results = buffer.as_ref().map(|buffer| match posted.data {
                Data::Atomic => &buffer[buffer.len() / 3 * 2..],
                _ => &buffer[..],
            });
            match self.deliver(posted.operation_id, posted.elements, results) {
                Ok(_) => self.advance(false, sink),
                Err(error) => self.fail(error),
            }
        }
        if let Some(buffer) = buffer {
            sink.recycle(buffer);
        }
    }
}

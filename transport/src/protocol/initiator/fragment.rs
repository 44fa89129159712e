//! A message's fragment on a channel. It passes the queue, so no operation holds it up.

use super::Initiator;
use super::packed::MIN_FRAGMENT_BYTES;
use super::work::Work;
use crate::Result;
use crate::buffer::SMALL_BUFFER_BYTES;
use crate::message::{Emitted, FRAGMENT_ALIGNMENT, Fragment};
use crate::protocol::RmaProvider;
use crate::protocol::wire::{Frame, PacketFlags, PacketHeader, kind};
use crate::rma::LocalSegment;

impl Initiator {
    /// Sends as much of `fragment` as fits a packet. With `reads_in_place`, a socket takes it from
    /// where it lies, if that is one run.
    ///
    /// # Safety
    /// As for [`Links::emit`](crate::message::Links::emit). It is borrowed if it `reads_in_place`.
    pub(crate) unsafe fn emit(
        &mut self,
        fragment: &Fragment,
        reads_in_place: bool,
        sink: &mut impl RmaProvider,
    ) -> Result<Emitted> {
        self.check()?;
        // SAFETY: as the caller promises.
        unsafe { self.frame_fragment(fragment, reads_in_place, sink) }
            .inspect_err(|error| self.fail(error.clone()))
    }

    /// # Safety
    /// As for [`emit`](Self::emit).
    unsafe fn frame_fragment(
        &mut self,
        fragment: &Fragment,
        reads_in_place: bool,
        sink: &mut impl RmaProvider,
    ) -> Result<Emitted> {
        let (operation_id, stream) = (self.end(), &mut self.packer.stream);
        let (first, left, sizes) = (fragment.bytes.start, fragment.bytes.len(), stream.sizes);
        let whole = PacketHeader::BYTES + Frame::OVERHEAD + left;
        let limit = match whole <= sizes.packet {
            true if whole <= SMALL_BUFFER_BYTES => SMALL_BUFFER_BYTES,
            true => sizes.packet,
            false => sizes.longest,
        };
        // Beyond the credit of operations, which could otherwise take all that comes back.
        let (credit, least) = (sizes.credit + sizes.longest, left.min(MIN_FRAGMENT_BYTES));
        let Some((packet, room)) = stream.room_within(limit, credit, least, sink)? else {
            return Ok(Emitted::Blocked);
        };
        let bytes = if left <= room { left } else { room - room % FRAGMENT_ALIGNMENT };
        let (frame, envelope) = (
            Frame { kind: kind::FRAGMENT, ..Frame::default() },
            bytemuck::bytes_of(&fragment.envelope),
        );

        // A tail has no padding.
        let may_be_tail = reads_in_place && bytes >= sizes.packet / 16 && bytes.is_multiple_of(8);
        // SAFETY: the caller vouches for the data.
        let run = may_be_tail.then(|| unsafe { fragment.data.run() }).flatten();
        let tail = run.and_then(|run| Some((run, self.in_flight.add(operation_id, 0..0)?)));
        if tail.is_some() {
            frame.announce(packet, envelope, 0, bytes);
        } else {
            let payload = frame.append_to(packet, envelope, 0, bytes).1.as_mut_ptr();
            // SAFETY: the caller vouches for the data, and the payload has the range's size.
            unsafe { fragment.data.pack(first..first + bytes, payload) };
        }
        if fragment.is_confirmed {
            stream.await_open();
        }
        if let Some((run, slot)) = tail
            && let Some(packet) = stream.seal(PacketFlags::empty(), bytes)
        {
            let tail = LocalSegment { start: run.wrapping_add(first).cast_mut(), bytes };
            // SAFETY: the tail is part of a borrowed source.
            unsafe { sink.send_with_tail(packet, tail, slot) };
            self.queue.push_back(Work::Tail { is_read: true });
            self.advance(false, sink);
            return Ok(Emitted::Sent(bytes, Some(operation_id)));
        }
        stream.release(true, sink).map(|()| Emitted::Sent(bytes, None))
    }
}

//! An eager message on its way out, and how it is cut into frames.

use sateen_datatype::{Layout, raw};

use super::native::{InFlight, Issue};
use super::packed::MIN_FRAGMENT_BYTES;
use super::stream::Stream;
use crate::Result;
use crate::buffer::{Buffer, Pool};
use crate::protocol::wire::{Frame, kind};
use crate::protocol::{FRAGMENT_ALIGNMENT, MessageHeader, RmaProvider};
use crate::rma::LocalSegment;

pub(crate) struct OutgoingMessage {
    tag: u64,
    header: MessageHeader,
    /// Whether a flush waits for its delivery.
    confirmed: bool,
    /// Whether others like it will follow, so that the memory of its copy is worth keeping.
    recurs: bool,
    /// Whether its reader takes each frame as it comes.
    fragmented: bool,
    /// Whether the source stays valid until the message is finished.
    pub(super) borrowed: bool,
    total_bytes: usize,
    source: (*const u8, Layout),
    /// The first element of `source` not yet sent.
    next: usize,
    /// The rest of the body, once it no longer lies in the caller's memory.
    copy: Option<Buffer>,
    /// The provider's completions still to come.
    pub(super) outstanding: usize,
}

impl OutgoingMessage {
    pub(crate) fn new(
        tag: u64,
        header: MessageHeader,
        source: (*const u8, &Layout),
        confirmed: bool,
    ) -> Self {
        let (total_bytes, source) = (source.1.bytes(), (source.0, source.1.clone()));
        Self {
            tag,
            header,
            confirmed,
            recurs: true,
            fragmented: false,
            borrowed: false,
            total_bytes,
            source,
            next: 0,
            copy: None,
            outstanding: 0,
        }
    }

    pub(crate) fn fragmented(self) -> Self {
        Self { fragmented: true, ..self }
    }

    pub(crate) fn once(self) -> Self {
        Self { recurs: false, ..self }
    }

    /// Packs what is not yet sent, so that the caller's memory is free.
    ///
    /// # Safety
    /// The source is still valid.
    pub(super) unsafe fn detach(&mut self, pool: &mut Pool) -> Result<()> {
        let (start, layout) = &self.source;
        let rest = Layout::contiguous(layout.primitive(), layout.elements() - self.next)?;
        let copy = self.copy.insert(pool.take(rest.bytes())?).append(rest.bytes()).as_mut_ptr();
        // SAFETY: the caller vouches for the source, and `copy` has the rest's size.
        unsafe { raw::pack(copy, *start, layout, self.next..layout.elements()) };
        (self.source, self.next) = ((copy.cast_const(), rest), 0);
        Ok(())
    }

    /// The memory of a message that is sent, if a later one will want it.
    pub(super) fn spent_copy(&mut self) -> Option<Buffer> {
        self.copy.take().filter(|_| self.recurs)
    }

    /// Sends as much as the credit allows. Into a socket, a borrowed message goes one packet at a time,
    /// so that its sender reads in between and both directions stay in the cache.
    ///
    /// # Safety
    /// The source is valid, and if borrowed stays so until every completion has come.
    pub(super) unsafe fn issue(
        &mut self,
        stream: &mut Stream,
        (in_flight, operation_id): (&mut InFlight, u64),
        sink: &mut impl RmaProvider,
    ) -> Result<Issue> {
        let (start, layout) = &self.source;
        let (size, sizes) = (layout.primitive().size(), stream.sizes);
        let is_paced = self.borrowed && sink.is_socket();
        while self.outstanding == 0 {
            let left = (layout.elements() - self.next) * size;
            let is_long = self.fragmented && left > sizes.packet / 2;
            let limit = if is_long { sizes.longest } else { sizes.packet };
            let Some((packet, room)) =
                stream.room_within(limit, left.min(MIN_FRAGMENT_BYTES), sink)?
            else {
                return Ok(Issue::Blocked);
            };
            let bytes =
                if left <= room { left } else { room / FRAGMENT_ALIGNMENT * FRAGMENT_ALIGNMENT };
            let range = self.next..self.next + bytes / size;
            let frame = Frame {
                kind: if self.fragmented { kind::MESSAGE_FRAGMENT } else { kind::MESSAGE },
                subject: self.tag,
                offset: self.total_bytes as u64,
                first: (self.total_bytes - left) as u64,
                ..Frame::default()
            };
            let header = bytemuck::bytes_of(&self.header);
            let tail = self.tail(bytes).filter(|_| is_paced);
            let tail =
                tail.and_then(|tail| Some((tail, in_flight.add(operation_id, range.clone())?)));
            if tail.is_some() {
                frame.announce(packet, header, 0, bytes);
            } else {
                let payload = frame.append_to(packet, header, 0, bytes).1.as_mut_ptr();
                // SAFETY: the caller vouches for the source, and the payload has the range's size.
                unsafe { raw::pack(payload, *start, layout, range.clone()) };
            }
            self.next = range.end;
            if self.confirmed {
                stream.await_open();
            }
            if let Some((tail, slot)) = tail
                && let Some(packet) = stream.seal(false, bytes)
            {
                self.outstanding += 1;
                // SAFETY: the tail is part of a borrowed source.
                unsafe { sink.send_with_tail(packet, tail, slot) };
            } else if bytes != left {
                stream.ship(false, sink);
            }
            if bytes == left {
                return Ok(Issue::Finished);
            }
            if is_paced && self.outstanding == 0 {
                return Ok(Issue::Busy);
            }
        }
        Ok(Issue::Blocked)
    }

    /// The next `bytes`, if they can be sent from where they lie: in one block, with no padding.
    fn tail(&self, bytes: usize) -> Option<LocalSegment> {
        let (start, layout) = &self.source;
        if !bytes.is_multiple_of(8) {
            return None;
        }
        let block = raw::blocks_from(layout, self.next).next().filter(|it| it.bytes >= bytes)?;
        Some(LocalSegment { start: start.wrapping_offset(block.offset as isize).cast_mut(), bytes })
    }
}

//! The packed path at the origin: cuts operations and lists into frames.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::ops::Range;

use sateen_datatype::{Layout, raw};

use super::stream::Stream;
use super::transfer::Transfer;
use crate::Result;
use crate::counters::Counter;
use crate::protocol::RmaProvider;
use crate::protocol::lists::{ListName, ListSlots};
use crate::protocol::wire::{Frame, PacketHeader, REFUSAL_BYTES, form, kind};

/// A list with a longer wire form is cached at the target, not repeated in each frame.
const INLINE_BYTES: usize = 256;
/// A frame is cut no shorter than this to fill up a packet.
pub(super) const MIN_FRAGMENT_BYTES: usize = 1 << 10;
/// The most wire bytes of a list of n blocks are `LIST_HEAD + n * LIST_BLOCK`.
const LIST_HEAD: usize = 64;
const LIST_BLOCK: usize = 16;

/// A reply that has room reserved.
pub(super) struct Expected {
    pub(super) operation_id: u64,
    pub(super) range: Range<usize>,
    charge: usize,
}

/// A list on its way to the target's cache.
struct Upload {
    name: ListName,
    evicted: u64,
    sent: usize,
}

pub(super) struct Packer {
    pub(super) stream: Stream,
    expected: VecDeque<Expected>,
    reserved: usize,
    lists: ListSlots,
    upload: Option<Upload>,
    upload_bytes: Vec<u8>,
}

impl Packer {
    pub(super) fn new(stream: Stream) -> Self {
        let (expected, lists) = Default::default();
        Self { stream, expected, reserved: 0, lists, upload: None, upload_bytes: Vec::new() }
    }

    pub(super) fn next_expected(&mut self) -> Option<Expected> {
        self.expected.pop_front().inspect(|expected| self.reserved -= expected.charge)
    }

    /// Sends as much of `transfer` as the credits allow. Returns whether that was all of it.
    ///
    /// # Safety
    /// Its source is valid.
    pub(super) unsafe fn transfer(
        &mut self,
        transfer: &mut Transfer<impl Borrow<Layout>>,
        sink: &mut impl RmaProvider,
    ) -> Result<bool> {
        let (layout, sizes) = (transfer.layout.borrow(), self.stream.sizes);
        let (size, contiguous) = (layout.primitive().size(), raw::is_contiguous(layout));
        let wire_bytes = if contiguous { 0 } else { raw::wire_len(layout) };
        let long_list = raw::list_id(layout).filter(|_| wire_bytes > INLINE_BYTES);
        // A list over the cache's budget travels in slices, each beside its data.
        let sliced = long_list.is_some() && wire_bytes > sizes.lists;
        if let (Some(list), false, None) = (long_list, sliced, transfer.cached) {
            transfer.cached = self.cache(list, layout, sink)?;
            if transfer.cached.is_none() {
                return Ok(false);
            }
        }
        let (sends, fetches) = (transfer.action.sends(), transfer.action.fetches());
        let fixed = match transfer.cached {
            Some(_) => size_of::<ListName>(),
            None if sliced => LIST_HEAD,
            None => wire_bytes,
        };
        let per_element = if sends { size } else { 0 } + if sliced { LIST_BLOCK } else { 0 };
        let max_in_reply =
            (sizes.packet - PacketHeader::BYTES - Frame::OVERHEAD) >> size.trailing_zeros();

        let chunk = sizes.pipeline.chunk(transfer.end - transfer.next, size);
        let chunk = chunk.filter(|_| !fetches && self.may_pipeline(sink));
        let most = chunk.unwrap_or(usize::MAX).min(max_in_reply);

        while transfer.next < transfer.end {
            let (first, left) = (transfer.next, (transfer.end - transfer.next).min(most));
            let charge = |count: usize| {
                PacketHeader::BYTES + Frame::OVERHEAD + (count * size).max(REFUSAL_BYTES)
            };
            if fetches && self.reserved + charge(left) > sizes.credit {
                return Ok(false);
            }
            let least = fixed + (left * per_element).min(MIN_FRAGMENT_BYTES);
            let Some((packet, room)) = self.stream.room(least, sink)? else { return Ok(false) };
            let fits = fixed + left * per_element <= room;
            let count = if fits { left } else { (room - fixed) / per_element };
            let range = first..first + count;
            let slice = if sliced { Some(raw::slice(layout, range.clone())?) } else { None };

            let (mut frame, constant) = Frame::of(&transfer.action, layout.primitive());
            (frame.subject, frame.count) = (transfer.span.region, count as u32);
            (frame.form, frame.offset, frame.first) = match transfer.cached {
                Some(_) => (form::CACHED, transfer.offset as u64, first as u64),
                None if contiguous => {
                    (form::CONTIGUOUS, (transfer.span.bytes.start + first * size) as u64, 0)
                }
                None => {
                    (form::INLINE, transfer.offset as u64, if sliced { 0 } else { first as u64 })
                }
            };
            let descriptor_bytes = slice.as_ref().map_or(fixed, raw::wire_len);
            let payload_bytes = if sends { count * size } else { 0 };
            let (descriptor, payload) =
                frame.append_to(packet, constant, descriptor_bytes, payload_bytes);
            match &transfer.cached {
                Some(name) => descriptor.copy_from_slice(bytemuck::bytes_of(name)),
                None if contiguous => {}
                None => raw::write_wire(slice.as_ref().unwrap_or(layout), descriptor),
            }
            if sends {
                // SAFETY: the caller vouches for the source, and the payload has the range's size.
                unsafe { transfer.pack(payload, range.clone()) };
            }
            if fetches {
                let (operation_id, charge) = (transfer.operation_id, charge(count));
                self.reserved += charge;
                self.expected.push_back(Expected { operation_id, range, charge });
                transfer.outstanding += 1;
            }
            self.stream.await_open();
            transfer.next += count;
            if chunk.is_some() && transfer.next < transfer.end {
                self.stream.ship(false, sink);
            }
        }
        Ok(true)
    }

    /// Behind other operations both ends are busy anyway, and fewer packets serve better.
    fn may_pipeline(&self, sink: &impl RmaProvider) -> bool {
        self.stream.is_idle() && sink.is_socket()
    }

    /// The target's name for the list of `layout`, once all of the list has been sent.
    fn cache(
        &mut self,
        list: u64,
        layout: &Layout,
        sink: &mut impl RmaProvider,
    ) -> Result<Option<ListName>> {
        let total = raw::wire_len(layout);
        let upload = match &mut self.upload {
            Some(upload) => upload,
            idle => {
                if let Some(name) = self.lists.find(list) {
                    return Ok(Some(name));
                }
                sink.count(Counter::ListsSent);
                self.upload_bytes.resize(total, 0);
                raw::write_wire(layout, &mut self.upload_bytes);
                let (name, evicted) = self.lists.assign(list, total, self.stream.sizes.lists);
                idle.insert(Upload { name, evicted, sent: 0 })
            }
        };
        while upload.sent < total {
            let (name, rest) =
                (bytemuck::bytes_of(&upload.name), &self.upload_bytes[upload.sent..]);
            let least = name.len() + rest.len().min(MIN_FRAGMENT_BYTES);
            let Some((packet, room)) = self.stream.room(least, sink)? else { return Ok(None) };
            let fragment = &rest[..rest.len().min(room - name.len())];
            let (subject, offset, first) = (upload.evicted, total as u64, upload.sent as u64);
            let frame = Frame { kind: kind::LIST, subject, offset, first, ..Frame::default() };
            let (descriptor, payload) = frame.append_to(packet, &[], name.len(), fragment.len());
            descriptor.copy_from_slice(name);
            payload.copy_from_slice(fragment);
            upload.sent += fragment.len();
        }
        // The target reads a long list while the first data are packed.
        if self.stream.sizes.pipeline.repays_a_send(total) && self.may_pipeline(sink) {
            self.stream.ship(false, sink);
        }
        Ok(self.upload.take().map(|upload| upload.name))
    }
}

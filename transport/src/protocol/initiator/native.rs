//! The native path and provider atomics: turns descriptors into the provider's segment lists.

use std::ops::Range;

use sateen_datatype::{Layout, raw};

use super::transfer::Transfer;
use crate::counters::Counter;
use crate::operation::Action;
use crate::planner::Path;
use crate::protocol::RmaProvider;
use crate::rma::{Local, LocalSegment, MAX_SEGMENTS, RemoteSegment};
use crate::{Result, refuse};

/// The most provider operations that a channel has in flight.
pub(crate) const SLOTS: usize = 64;
/// The most operand bytes in one provider atomic.
const ATOMIC_BYTES: usize = 16 << 10;

/// How far an item of work got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Issue {
    Finished,
    /// It goes on after a completion or a reply.
    Blocked,
    /// It goes on at a retry, which no event will prompt: as when the provider was busy.
    Busy,
}

/// One operation of the provider's.
pub(super) struct Posted {
    pub(super) operation_id: u64,
    pub(super) elements: Range<usize>,
    pub(super) data: Data,
}

/// Where a provider operation's data lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Data {
    /// In the caller's memory.
    Callers,
    /// In a pooled buffer.
    Pooled,
    /// In an atomic's buffer, whose last third takes the results.
    Atomic,
}

/// The provider operations in flight, by slot.
#[derive(Default)]
pub(super) struct InFlight(Vec<Option<Posted>>);

impl InFlight {
    pub(super) fn take(&mut self, slot: usize) -> Option<Posted> {
        self.0.get_mut(slot)?.take()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub(super) fn holds_callers_memory(&self) -> bool {
        self.0.iter().flatten().any(|posted| posted.data == Data::Callers)
    }

    /// Takes a slot for some `elements` of `operation_id` in the caller's memory, if one is free.
    pub(super) fn add(&mut self, operation_id: u64, elements: Range<usize>) -> Option<usize> {
        let posted = Posted { operation_id, elements, data: Data::Callers };
        self.free_slot().inspect(|&slot| self.0[slot] = Some(posted))
    }

    fn free_slot(&mut self) -> Option<usize> {
        if self.0.len() < SLOTS && self.0.iter().all(Option::is_some) {
            self.0.push(None);
        }
        self.0.iter().position(Option::is_none)
    }

    /// Hands the provider as much of `transfer` as it takes.
    ///
    /// # Safety
    /// Its source and result stay valid until every completion has come.
    pub(super) unsafe fn issue(
        &mut self,
        transfer: &mut Transfer,
        provider: &mut impl RmaProvider,
    ) -> Result<Issue> {
        // SAFETY: as the caller promises.
        let issue = unsafe { self.post_all(transfer, provider) };
        if matches!(issue, Ok(Issue::Finished) | Err(_))
            && let Some(registration) = transfer.registration.take()
        {
            provider.deregister(registration);
        }
        issue
    }

    /// # Safety
    /// As for [`issue`](Self::issue).
    unsafe fn post_all(
        &mut self,
        transfer: &mut Transfer,
        provider: &mut impl RmaProvider,
    ) -> Result<Issue> {
        let data = match transfer.path {
            Path::ProviderAtomic => Data::Atomic,
            _ if transfer.pooled => Data::Pooled,
            _ => Data::Callers,
        };
        // A provider keeps no order, within a list or between lists.
        let serial = transfer.path == Path::ProviderAtomic
            && (raw::may_repeat(&transfer.layout)
                || transfer.action.fetches() && raw::may_repeat(&transfer.result.1));
        while transfer.next < transfer.end {
            let Some(slot) = self.free_slot().filter(|_| !serial || transfer.outstanding == 0)
            else {
                return Ok(Issue::Blocked);
            };
            // SAFETY: as the caller promises.
            let bytes = unsafe {
                match data {
                    Data::Callers => post_transfer(transfer, slot, provider),
                    Data::Pooled => post_pooled(transfer, slot, provider),
                    Data::Atomic => post_atomic(transfer, serial, slot, provider),
                }
            };
            let Some(bytes) = bytes? else { return Ok(Issue::Busy) };
            let end = transfer.next + bytes / transfer.layout.primitive().size();
            self.0[slot] = Some(Posted {
                operation_id: transfer.operation_id,
                elements: transfer.next..end,
                data,
            });
            transfer.next = end;
            transfer.outstanding += 1;
            provider.count(Counter::ProviderOperations);
        }
        Ok(Issue::Finished)
    }
}

/// Up to `most` blocks of `layout` from element `first`, cut at `bytes` in all.
fn blocks(
    layout: &Layout,
    first: usize,
    most: usize,
    bytes: usize,
) -> impl Iterator<Item = (i64, usize)> {
    raw::blocks_from(layout, first).take(most.min(MAX_SEGMENTS)).scan(bytes, |left, block| {
        let taken = block.bytes.min(*left);
        *left -= taken;
        (taken != 0).then_some((block.offset, taken))
    })
}

/// Fills `segments` with the target's next blocks. Returns those filled and their bytes.
fn remote_segments<'a>(
    transfer: &Transfer,
    most: usize,
    bytes: usize,
    segments: &'a mut [RemoteSegment; MAX_SEGMENTS],
) -> (&'a [RemoteSegment], usize) {
    let base = transfer.key.base.wrapping_add(transfer.offset as u64);
    let bytes = bytes.min((transfer.end - transfer.next) * transfer.layout.primitive().size());
    let (mut count, mut total) = (0, 0);
    for (offset, bytes) in blocks(&transfer.layout, transfer.next, most, bytes) {
        segments[count] = RemoteSegment { address: base.wrapping_add_signed(offset), bytes };
        (count, total) = (count + 1, total + bytes);
    }
    (&segments[..count], total)
}

const NO_SEGMENTS: [RemoteSegment; MAX_SEGMENTS] =
    [RemoteSegment { address: 0, bytes: 0 }; MAX_SEGMENTS];

/// Posts one write or read of the caller's memory. Returns its bytes, or `None` if the provider is busy.
///
/// # Safety
/// As for [`InFlight::issue`].
unsafe fn post_transfer(
    transfer: &mut Transfer,
    slot: usize,
    provider: &mut impl RmaProvider,
) -> Result<Option<usize>> {
    let write = transfer.action.sends();
    let (start, layout) = if write {
        (transfer.source.0.cast_mut(), &transfer.source.1)
    } else {
        (transfer.result.0, &transfer.result.1)
    };
    let registration = match transfer.registration {
        Some(registration) => registration,
        None => {
            let range = transfer.next..transfer.end;
            let whole = range.len() == layout.elements();
            let bounds = if whole { layout.bounds() } else { raw::bounds_of(layout, range) };
            let (start, bytes) =
                (start.wrapping_offset(bounds.start as isize), bounds.end - bounds.start);
            // SAFETY: it is used for the blocks of this span, which the caller vouches for.
            let made =
                unsafe { provider.register(LocalSegment { start, bytes: bytes as usize }, write) };
            *transfer.registration.insert(made?)
        }
    };
    let (max_local, max_remote, max_bytes) = provider.limits();
    let whole_elements = max_bytes - max_bytes % layout.primitive().size();
    let mut remote = NO_SEGMENTS;
    let first = remote_segments(transfer, 1, whole_elements, &mut remote).0.first();
    let spare = usize::from(!write && first.is_some_and(|&first| provider.splits_read(first)));
    let [max_local, max_remote] = [max_local, max_remote].map(|most| (most - spare).max(1));
    let offered =
        blocks(layout, transfer.next, max_local, whole_elements).map(|(_, bytes)| bytes).sum();
    let (remote, bytes) = remote_segments(transfer, max_remote, offered, &mut remote);

    let (mut local, mut count) = ([LocalSegment { start, bytes: 0 }; MAX_SEGMENTS], 0);
    for (offset, bytes) in blocks(layout, transfer.next, max_local, bytes) {
        local[count] = LocalSegment { start: start.wrapping_offset(offset as isize), bytes };
        count += 1;
    }
    let local = Local::Segments(&local[..count], registration);
    // SAFETY: the segments are blocks of the side that the caller vouches for.
    let posted = unsafe { provider.transfer(write, local, remote, transfer.key.key, slot) }?;
    Ok(posted.then_some(bytes))
}

/// Posts one write or read of a pooled buffer. Returns its bytes, or `None` if the provider is busy.
///
/// # Safety
/// As for [`InFlight::issue`].
unsafe fn post_pooled(
    transfer: &Transfer,
    slot: usize,
    provider: &mut impl RmaProvider,
) -> Result<Option<usize>> {
    let (write, size) = (transfer.action.sends(), transfer.layout.primitive().size());
    let (_, max_segments, max_bytes) = provider.limits();
    let mut remote = NO_SEGMENTS;
    let (remote, bytes) =
        remote_segments(transfer, max_segments, max_bytes / size * size, &mut remote);
    let mut buffer = provider.buffer(bytes)?;
    let packed = buffer.append(bytes);
    if write {
        // SAFETY: the caller vouches for the source, and the buffer holds the range's bytes.
        unsafe { transfer.pack(packed, transfer.next..transfer.next + bytes / size) };
    }
    // SAFETY: the operation owns its local memory.
    let posted =
        unsafe { provider.transfer(write, Local::Pooled(buffer), remote, transfer.key.key, slot) }?;
    Ok(posted.then_some(bytes))
}

/// Posts one atomic on packed operands. Returns its bytes, or `None` if the provider is busy.
///
/// # Safety
/// As for [`InFlight::issue`].
unsafe fn post_atomic(
    transfer: &Transfer,
    serial: bool,
    slot: usize,
    provider: &mut impl RmaProvider,
) -> Result<Option<usize>> {
    let size = transfer.layout.primitive().size();
    let atomic = transfer.action.provider_atomic(transfer.layout.primitive());
    let Some(max_elements) = provider.atomic_limit(atomic) else {
        refuse!(Unsupported, "the provider has no such atomic");
    };
    let max_segments = if serial { 1 } else { provider.limits().1 };
    let mut remote = NO_SEGMENTS;
    let max_bytes = max_elements.min(ATOMIC_BYTES / size) * size;
    let (remote, bytes) = remote_segments(transfer, max_segments, max_bytes, &mut remote);

    let mut buffer = provider.buffer(3 * bytes)?;
    let staging = buffer.append(3 * bytes);
    if transfer.action.sends() {
        let range = transfer.next..transfer.next + bytes / size;
        // SAFETY: the caller vouches for the source, and the staging holds the range's bytes.
        unsafe { transfer.pack(&mut staging[..bytes], range) };
    }
    if let Action::CompareSwap(expected) = &transfer.action {
        staging[bytes..2 * bytes].copy_from_slice(&expected[..size]);
    }
    Ok(provider.atomic(atomic, buffer, remote, transfer.key.key, slot)?.then_some(bytes))
}

//! The native path and provider atomics: turns descriptors into the provider's segment lists.

use std::ops::Range;

use sateen_datatype::{Layout, raw};

use super::work::Transfer;
use crate::counters::Tally;
use crate::fabric::{LocalSegment, MAX_SEGMENTS, RemoteSegment};
use crate::operation::Action;
use crate::planner::Path;
use crate::protocol::Offload;
use crate::{Result, refuse};

/// The most provider operations that a channel has in flight.
pub(crate) const SLOTS: usize = 64;
/// The most operand bytes in one provider atomic.
const ATOMIC_BYTES: usize = 16 << 10;

/// How far a piece of work got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Issue {
    Finished,
    /// It goes on after a completion or a reply.
    Blocked,
    /// It goes on at a retry, which no event will prompt: as when the provider was busy.
    Busy,
}

/// The ticket and elements of each provider operation in flight.
#[derive(Default)]
pub(super) struct InFlight(Vec<Option<(u64, Range<usize>)>>);

impl InFlight {
    pub(super) fn take(&mut self, slot: usize) -> Option<(u64, Range<usize>)> {
        self.0.get_mut(slot)?.take()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// Takes a slot for some `elements` of `ticket`, if one is free.
    pub(super) fn add(&mut self, ticket: u64, elements: Range<usize>) -> Option<usize> {
        self.free_slot().inspect(|&slot| self.0[slot] = Some((ticket, elements)))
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
        provider: &mut impl Offload,
    ) -> Result<Issue> {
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
                match transfer.path {
                    Path::ProviderAtomic => post_atomic(transfer, serial, slot, provider),
                    _ => post_transfer(transfer, slot, provider),
                }
            };
            let Some(bytes) = bytes? else { return Ok(Issue::Busy) };
            let end = transfer.next + bytes / transfer.layout.primitive().size();
            self.0[slot] = Some((transfer.ticket, transfer.next..end));
            transfer.next = end;
            transfer.outstanding += 1;
            provider.count(Tally::ProviderOperations);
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

/// Posts one write or read. Returns its bytes, or `None` if the provider is busy.
///
/// # Safety
/// As for [`InFlight::issue`].
unsafe fn post_transfer(
    transfer: &Transfer,
    slot: usize,
    provider: &mut impl Offload,
) -> Result<Option<usize>> {
    let write = transfer.action.sends();
    let (start, layout) = if write {
        (transfer.source.0.cast_mut(), &transfer.source.1)
    } else {
        (transfer.result.0, &transfer.result.1)
    };
    let (most_local, most_remote, most_bytes) = provider.limits();
    let whole_elements = most_bytes - most_bytes % layout.primitive().size();
    let mut remote = NO_SEGMENTS;
    let first = remote_segments(transfer, 1, whole_elements, &mut remote).0.first();
    let spare = usize::from(!write && first.is_some_and(|&first| provider.splits_read(first)));
    let [most_local, most_remote] = [most_local, most_remote].map(|most| (most - spare).max(1));
    let offered =
        blocks(layout, transfer.next, most_local, whole_elements).map(|(_, bytes)| bytes).sum();
    let (remote, bytes) = remote_segments(transfer, most_remote, offered, &mut remote);

    let (mut local, mut count) = ([LocalSegment { start, bytes: 0 }; MAX_SEGMENTS], 0);
    for (offset, bytes) in blocks(layout, transfer.next, most_local, bytes) {
        local[count] = LocalSegment { start: start.wrapping_offset(offset as isize), bytes };
        count += 1;
    }
    // SAFETY: the segments are blocks of the side that the caller vouches for.
    let posted =
        unsafe { provider.transfer(write, &local[..count], remote, transfer.key.key, slot) }?;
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
    provider: &mut impl Offload,
) -> Result<Option<usize>> {
    let size = transfer.layout.primitive().size();
    let atomic = transfer.action.provider_atomic(transfer.layout.primitive());
    let Some(most_elements) = provider.atomic_limit(atomic) else {
        refuse!(Unsupported, "the provider has no such atomic");
    };
    let most_segments = if serial { 1 } else { provider.limits().1 };
    let mut remote = NO_SEGMENTS;
    let most_bytes = most_elements.min(ATOMIC_BYTES / size) * size;
    let (remote, bytes) = remote_segments(transfer, most_segments, most_bytes, &mut remote);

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

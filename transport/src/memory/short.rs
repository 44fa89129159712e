//! The short way of the direct path: a brief operation on packed data, done at once or not at all.

use sateen_datatype::{Combine, Layout, raw};

use super::element::{apply_to_element, move_element};
use super::word::apply_to_word;
use super::{Atomicity, Segment};
use crate::operation::{Action, Footprint};
use crate::shared::LockOwner;

/// Past this size the checks of the general way cost little, and the kernels may beat the C library.
const SHORT_BYTES: usize = 1 << 10;

impl Segment {
    /// Does `action` to `footprint` at `offset`. It changes nothing and gives `None` if that is empty, long or
    /// out of bounds, would wait for a lock, or is more than the mechanism does in one step.
    ///
    /// # Safety
    /// The segment is on the host. The footprint has the action's type, and is a row of one element if the
    /// action is atomic and fetches. The buffers that the action uses are valid for its packed bytes.
    #[inline(always)]
    pub(crate) unsafe fn try_short(
        &self,
        action: &Action,
        (offset, footprint): (usize, Footprint<'_>),
        (operands, previous): (*const u8, *mut u8),
        lock_owner: &impl LockOwner,
    ) -> Option<()> {
        if !(1..=SHORT_BYTES).contains(&footprint.bytes()) {
            return None;
        }
        let span = footprint.span_within(offset, self.bytes())?;
        let (base, buffers) = (self.start.wrapping_add(offset), (operands, previous));
        let is_locked = self.atomicity == Atomicity::Locks;
        // SAFETY: the footprint is in bounds, and the caller vouches for the rest.
        unsafe {
            match (action, footprint) {
                (Action::Put, Footprint::Row(bytes)) => move_row(base, operands, bytes),
                (Action::Get, Footprint::Row(bytes)) => move_row(previous, base, bytes),
                (Action::Put, Footprint::Layout(layout)) => {
                    raw::unpack(base, layout, operands, 0..layout.elements())
                }
                (Action::Get, Footprint::Layout(layout)) => {
                    raw::pack(previous, base, layout, 0..layout.elements())
                }
                // Only a flush promises that it is applied, so it needs no fence of its own.
                (Action::Accumulate(combine), _) if is_locked => {
                    let _guard = self.stripes().try_lock_briefly(span, lock_owner)?;
                    match is_one(footprint, combine) {
                        true => apply_to_element(action, (base, footprint.bytes()), buffers),
                        false => combine_packed((base, footprint), operands, &{ *combine }),
                    }
                }
                (Action::Accumulate(combine), _) if !is_one(footprint, combine) => return None,
                (_, Footprint::Row(size)) if is_locked => {
                    let guard = self.stripes().try_lock(span, lock_owner)?;
                    apply_to_element(action, (base, size), buffers);
                    guard.release();
                }
                (_, Footprint::Row(size)) if self.atomicity.takes_on_cpu(offset, size) => {
                    apply_to_word(action, (base, size), buffers)
                }
                _ => return None,
            }
        }
        Some(())
    }
}

#[inline(always)]
fn is_one(footprint: Footprint<'_>, combine: &Combine) -> bool {
    matches!(footprint, Footprint::Row(bytes) if bytes == combine.primitive().size())
}

/// # Safety
/// Both pointers are valid for `bytes`.
#[inline(always)]
unsafe fn move_row(to: *mut u8, from: *const u8, bytes: usize) {
    /// Apart, so that the usual sizes cost a comparison each and no jump table.
    #[inline(never)]
    unsafe fn move_rarer(to: *mut u8, from: *const u8, bytes: usize) {
        // SAFETY: as the caller promises.
        unsafe {
            match bytes {
                1 | 2 | 16 => move_element(to, from, bytes),
                _ => to.copy_from(from, bytes),
            }
        }
    }
    // SAFETY: as the caller promises.
    unsafe {
        match bytes {
            8 => move_element(to, from, 8),
            4 => move_element(to, from, 4),
            _ => move_rarer(to, from, bytes),
        }
    }
}

/// # Safety
/// The footprint at `base` and the packed `operands` are valid, and have the type of `combine`.
#[inline(always)]
unsafe fn combine_packed(
    (base, footprint): (*mut u8, Footprint<'_>),
    operands: *const u8,
    combine: &Combine,
) {
    #[inline(never)]
    unsafe fn combine_row(row: *mut u8, operands: *const u8, bytes: usize, combine: &Combine) {
        let elements = bytes >> combine.primitive().size().trailing_zeros();
        if let Ok(layout) = &Layout::contiguous(combine.primitive(), elements) {
            // SAFETY: as the caller promises.
            unsafe { raw::accumulate(row, layout, operands, layout, 0..elements, combine) }
        }
    }
    // SAFETY: as the caller promises.
    unsafe {
        match footprint {
            Footprint::Row(bytes) => combine_row(base, operands, bytes, combine),
            Footprint::Layout(layout) => {
                raw::accumulate_packed(base, layout, operands, 0..layout.elements(), combine)
            }
        }
    }
}

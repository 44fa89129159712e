//! The direct path: a whole operation on a mapped segment, with no system call.

use std::mem::MaybeUninit;
use std::ops::Range;

use sateen_datatype::{Combine, Layout, raw};

use super::element::{apply_to_element, move_element};
use super::word::apply_to_word;
use super::{Atomicity, Segment};
use crate::Result;
use crate::operation::{Action, Operation};
use crate::shared::LockOwner;

/// An accumulate lets go of its locks after this many bytes, so that others get a turn.
const LOCKED_BYTES: usize = 64 << 10;
/// A list up to this size goes in one turn, since only a whole one runs in its fastest order.
const LOCKED_LIST_BYTES: usize = 512 << 10;
/// Stack room for the operands, and again for the results, of a fetching or lock-free operation.
const STAGED_BYTES: usize = 2 << 10;

impl Segment {
    /// Does the atomic `action` to the element of `size` bytes at `offset`.
    ///
    /// # Safety
    /// The segment is on the host, the element lies within it, and its mechanism
    /// [takes](Atomicity::takes_on_cpu) it. The rest is as for [`apply_to_element`].
    #[inline(always)]
    pub(super) unsafe fn apply_one(
        &self,
        action: &Action,
        (offset, size): (usize, usize),
        buffers: (*const u8, *mut u8),
        lock_owner: &impl LockOwner,
    ) -> Result<()> {
        let element = (self.start.wrapping_add(offset), size);
        if self.atomicity == Atomicity::Locks {
            let guard = self.stripes().lock(offset..offset + size, lock_owner)?;
            // SAFETY: the caller vouches for the element and the buffers.
            unsafe { apply_to_element(action, element, buffers) };
            guard.release();
        } else {
            // SAFETY: as above, and the mechanism takes only aligned words.
            unsafe { apply_to_word(action, element, buffers) };
        }
        Ok(())
    }

    /// Carries out a non-empty operation.
    ///
    /// # Safety
    /// The operation lies within the segment and passes [`Atomicity::check`], and its source and
    /// result are valid for their layouts.
    #[inline(always)]
    pub(crate) unsafe fn apply(
        &self,
        operation: &Operation<'_>,
        lock_owner: &impl LockOwner,
    ) -> Result<()> {
        let &Operation { offset, layout, source, result, .. } = operation;
        let base = self.start.wrapping_add(offset);
        let start = |layout: &Layout| layout.bounds().start as isize;
        let (is_one, size) = (layout.bytes() == layout.primitive().size(), layout.bytes());
        let element = offset.wrapping_add_signed(start(layout));
        let operand = source.0.wrapping_offset(start(source.1));
        let previous = result.0.wrapping_offset(start(result.1));
        // SAFETY: the caller vouches for all three sides.
        unsafe {
            match &{ operation.action } {
                Action::Put if is_one => move_element(self.start.add(element), operand, size),
                Action::Get if is_one => move_element(previous, self.start.add(element), size),
                Action::Put => raw::copy(base, layout, source.0, source.1, 0..layout.elements()),
                Action::Get => raw::copy(result.0, result.1, base, layout, 0..layout.elements()),
                action if is_one && self.atomicity != Atomicity::Provider => {
                    self.apply_one(action, (element, size), (operand, previous), lock_owner)?;
                }
                Action::Accumulate(combine) if self.atomicity == Atomicity::Locks => {
                    let turn = if raw::is_list(layout) { LOCKED_LIST_BYTES } else { LOCKED_BYTES };
                    if layout.bytes() > turn {
                        return self.accumulate_in_turns(
                            (offset, layout),
                            source,
                            *combine,
                            lock_owner,
                        );
                    }
                    let all = 0..layout.elements();
                    self.locked(
                        (offset, layout),
                        &all,
                        lock_owner,
                        #[inline(always)]
                        || {
                            raw::accumulate(base, layout, source.0, source.1, all.clone(), combine);
                        },
                    )?;
                }
                _ => self.apply_staged(&{ *operation }, lock_owner)?,
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`apply`](Self::apply).
    #[inline(never)]
    unsafe fn accumulate_in_turns(
        &self,
        (offset, layout): (usize, &Layout),
        source: (*const u8, &Layout),
        combine: Combine,
        lock_owner: &impl LockOwner,
    ) -> Result<()> {
        let base = self.start.wrapping_add(offset);
        chunks(layout, LOCKED_BYTES).try_for_each(|range| {
            // SAFETY: the caller vouches for both sides.
            self.locked((offset, layout), &range, lock_owner, || unsafe {
                raw::accumulate(base, layout, source.0, source.1, range.clone(), &combine);
            })
        })
    }

    /// # Safety
    /// As for [`apply`](Self::apply).
    unsafe fn apply_staged(
        &self,
        operation: &Operation<'_>,
        lock_owner: &impl LockOwner,
    ) -> Result<()> {
        let &Operation { ref action, offset, layout, source, result, .. } = operation;
        let mut staging = MaybeUninit::<[u8; 2 * STAGED_BYTES]>::uninit();
        let operands = staging.as_mut_ptr().cast::<u8>();
        let previous = operands.wrapping_add(STAGED_BYTES);
        for range in chunks(layout, STAGED_BYTES) {
            // SAFETY: the caller vouches for the three sides, and a chunk fits each half of the staging.
            unsafe {
                if action.sends() {
                    raw::pack(operands, source.0, source.1, range.clone());
                }
                self.apply_packed(
                    action,
                    (offset, layout),
                    range.clone(),
                    (operands, previous),
                    lock_owner,
                )?;
                if action.fetches() {
                    raw::unpack(result.0, result.1, previous, range);
                }
            }
        }
        Ok(())
    }
}

#[inline]
fn chunks(layout: &Layout, bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let (elements, step) = (layout.elements(), bytes >> layout.primitive().size().trailing_zeros());
    let chunk = move |first: usize| (first < elements).then(|| first..elements.min(first + step));
    std::iter::successors(chunk(0), move |last| chunk(last.end))
}

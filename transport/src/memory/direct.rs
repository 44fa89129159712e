//! The direct path: a whole operation on a mapped segment, with no allocation and no system call.

use std::mem::MaybeUninit;
use std::ops::Range;

use sateen_datatype::{Layout, raw};

use super::{Atomicity, Segment};
use crate::Result;
use crate::operation::{Action, Operation};
use crate::shared::Holder;

/// An accumulate lets go of its locks after this many bytes, so that others get a turn.
const LOCKED_BYTES: usize = 64 << 10;
/// Stack room for the operands, and again for the results, of a fetching or lock-free operation.
const STAGED_BYTES: usize = 2 << 10;

impl Segment {
    /// Carries out a non-empty operation.
    ///
    /// # Safety
    /// The operation lies within the segment and passes [`Atomicity::check`], and its source and
    /// result are valid for their layouts.
    #[inline(always)]
    pub(crate) unsafe fn apply(
        &self,
        operation: &Operation<'_>,
        holder: &impl Holder,
    ) -> Result<()> {
        let &Operation { offset, layout, source, result, .. } = operation;
        let base = self.start.wrapping_add(offset);
        // SAFETY: the caller vouches for all three sides.
        unsafe {
            match &{ operation.action } {
                Action::Put => raw::copy(base, layout, source.0, source.1, 0..layout.elements()),
                Action::Get => raw::copy(result.0, result.1, base, layout, 0..layout.elements()),
                Action::Accumulate(combine) | Action::Fetch(combine)
                    if self.atomicity == Atomicity::Locks && layout.elements() == 1 =>
                {
                    let start = |layout: &Layout| layout.bounds().start as isize;
                    let element = base.wrapping_offset(start(layout));
                    self.locked((offset, layout), &(0..1), holder, || {
                        // A C caller may pass one variable as both operand and result.
                        let seen =
                            operation.action.fetches().then(|| load(element, layout.bytes()));
                        raw::combine_one(
                            element,
                            source.0.wrapping_offset(start(source.1)),
                            combine,
                        );
                        if let Some(seen) = seen {
                            move_element(
                                result.0.wrapping_offset(start(result.1)),
                                seen.as_ptr(),
                                layout.bytes(),
                            );
                        }
                    })?;
                }
                Action::Accumulate(combine) if self.atomicity == Atomicity::Locks => {
                    for range in chunks(layout, LOCKED_BYTES) {
                        self.locked((offset, layout), &range, holder, || {
                            raw::accumulate(
                                base,
                                layout,
                                source.0,
                                source.1,
                                range.clone(),
                                combine,
                            );
                        })?;
                    }
                }
                _ => self.apply_staged(&{ *operation }, holder)?,
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`apply`](Self::apply).
    unsafe fn apply_staged(&self, operation: &Operation<'_>, holder: &impl Holder) -> Result<()> {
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
                    holder,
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

/// # Safety
/// `element` is valid for `size` bytes, at most 16.
#[inline(always)]
unsafe fn load(element: *const u8, size: usize) -> [u8; 16] {
    let mut value = [0; 16];
    // SAFETY: both sides hold `size` bytes.
    unsafe { move_element(value.as_mut_ptr(), element, size) };
    value
}

/// # Safety
/// Both pointers are valid for `size` bytes.
#[inline(always)]
unsafe fn move_element(to: *mut u8, from: *const u8, size: usize) {
    // SAFETY: as the caller promises. The usual sizes become single moves.
    unsafe {
        match size {
            8 => to.copy_from(from, 8),
            4 => to.copy_from(from, 4),
            _ => to.copy_from(from, size),
        }
    }
}

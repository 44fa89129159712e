//! Accumulates by lock-free CPU atomics, one element at a time.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::ends::Placed;
use super::functions::Kernel;
use crate::{Combine, Op};

/// # Safety
/// The contract of [`crate::raw::atomic_accumulate`], with the range in bytes.
pub(crate) unsafe fn accumulate_atomically(
    target: Placed<'_>,
    operands: *const u8,
    previous: *mut u8,
    bytes: Range<usize>,
    combine: &Combine,
) {
    let size = combine.primitive().size();
    let update = match size {
        1 => update_8,
        2 => update_16,
        4 => update_32,
        8 => update_64,
        _ => unreachable!("the caller refuses atomics wider than a word"),
    };
    let mut done = 0;
    for block in target.layout.descriptor_blocks(bytes) {
        for within in (0..block.bytes).step_by(size) {
            let operand = (!operands.is_null()).then(|| operands.wrapping_add(done));
            let fetched = (!previous.is_null()).then(|| previous.wrapping_add(done));
            // SAFETY: all three are one element of the range, and the target's is aligned.
            unsafe { update(target.at(block.offset + within as i64), operand, fetched, combine) };
            done += size;
        }
    }
}

macro_rules! updates {
    ($($name:ident: $atomic:ty, $word:ty;)+) => {$(
        /// # Safety
        /// Each pointer is valid for one element, which is this wide, and `target` is aligned.
        unsafe fn $name(target: *mut u8, operand: Option<*const u8>, previous: Option<*mut u8>, combine: &Combine) {
            // SAFETY: the caller's contract.
            let (word, operand) = unsafe {
                (<$atomic>::from_ptr(target.cast()), operand.map(|at| at.cast::<$word>().read_unaligned()))
            };
            let plain_integer = combine.primitive().is_integer() && combine.scale().is_none();
            let before = match (operand, combine.op()) {
                (None, _) => word.load(Acquire),
                (Some(operand), Op::Replace) => word.swap(operand, AcqRel),
                (Some(operand), Op::Sum) if plain_integer => word.fetch_add(operand, AcqRel),
                (Some(operand), _) => {
                    let (Ok(before) | Err(before)) = word.fetch_update(AcqRel, Acquire, |mut value| {
                        // SAFETY: both are locals of the element's width.
                        unsafe { Kernel::combine(combine).one((&raw mut value).cast(), (&raw const operand).cast(), std::ptr::null_mut()) };
                        Some(value)
                    });
                    before
                }
            };
            if let Some(previous) = previous {
                // SAFETY: the caller's contract.
                unsafe { previous.cast::<$word>().write_unaligned(before) };
            }
        }
    )+};
}
updates! {
    update_8: AtomicU8, u8;
    update_16: AtomicU16, u16;
    update_32: AtomicU32, u32;
    update_64: AtomicU64, u64;
}

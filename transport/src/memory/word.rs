//! Lock-free atomics on one word of any width, which need no layout.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use sateen_datatype::{Op, raw};

use crate::operation::Action;

/// Does the atomic `action` to `word`. Reads the operand before it stores the old value.
///
/// # Safety
/// `action` is for elements of `size` bytes, which is 1, 2, 4 or 8, and `word` is aligned to it. It is
/// valid for one element, as are `operand` and `previous` if the action sends and fetches.
#[inline(always)]
pub(super) unsafe fn apply_to_word(
    action: &Action,
    (word, size): (*mut u8, usize),
    (operand, previous): (*const u8, *mut u8),
) {
    macro_rules! apply {
        ($atomic:ty, $integer:ty) => {
            // SAFETY: the caller vouches for the pointers that the action uses, at this size.
            unsafe {
                let word = <$atomic>::from_ptr(word.cast());
                let read = |from: *const u8| from.cast::<$integer>().read_unaligned();
                let (Ok(seen) | Err(seen)) = match action {
                    Action::Accumulate(combine) | Action::Fetch(combine) => match combine.op() {
                        Op::Replace => Ok(word.swap(read(operand), AcqRel)),
                        Op::Sum
                            if combine.primitive().is_integer() && combine.scale().is_none() =>
                        {
                            Ok(word.fetch_add(read(operand), AcqRel))
                        }
                        _ => loop {
                            let seen = word.load(Acquire);
                            let mut value = seen;
                            raw::combine_one((&raw mut value).cast(), operand, &{ *combine });
                            if word.compare_exchange_weak(seen, value, AcqRel, Acquire).is_ok() {
                                break Ok(seen);
                            }
                        },
                    },
                    Action::CompareSwap(expected) => word.compare_exchange(
                        read(expected.as_ptr()),
                        read(operand),
                        AcqRel,
                        Acquire,
                    ),
                    Action::Read | Action::Get | Action::Put => Ok(word.load(Acquire)),
                };
                if action.fetches() {
                    previous.cast::<$integer>().write_unaligned(seen);
                }
            }
        };
    }
    match size {
        8 => apply!(AtomicU64, u64),
        4 => apply!(AtomicU32, u32),
        2 => apply!(AtomicU16, u16),
        _ => apply!(AtomicU8, u8),
    }
}

//! Lock-free compare-and-swap on a word of any width.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// Replaces the `size` bytes at `word` with `desired` if they equal `expected`, and stores what they
/// were at `previous`.
///
/// # Safety
/// `size` is 1, 2, 4 or 8; `word` is aligned to it; all four pointers are valid for `size` bytes.
pub(super) unsafe fn compare_swap(
    word: *mut u8,
    size: usize,
    expected: *const u8,
    desired: *const u8,
    previous: *mut u8,
) {
    macro_rules! exchange {
        ($atomic:ty, $integer:ty) => {
            // SAFETY: the caller vouches for the four pointers at this size.
            unsafe {
                let [expected, desired] =
                    [expected, desired].map(|p| p.cast::<$integer>().read_unaligned());
                let (Ok(seen) | Err(seen)) = <$atomic>::from_ptr(word.cast())
                    .compare_exchange(expected, desired, AcqRel, Acquire);
                previous.cast::<$integer>().write_unaligned(seen);
            }
        };
    }
    match size {
        1 => exchange!(AtomicU8, u8),
        2 => exchange!(AtomicU16, u16),
        4 => exchange!(AtomicU32, u32),
        _ => exchange!(AtomicU64, u64),
    }
}

//! One block, as a few chunks that may overlap. No chunk reaches outside the block.
//!
//! In every function here, both pointers are valid for the block, whose length is a whole number
//! of the action's elements, as is each chunk's. The `# Safety` sections add to that.

use super::chunk::{Action, Bytes16, Chunk, Pair, Registers};
use super::instructions::{LINE, keep_loop, move_string};
use crate::CpuProfile;

/// The longest block that takes no loop.
pub(super) const SHORT: usize = 128;
/// The longest block that is never left to the C library.
pub(super) const LOOPED: usize = 4096;

/// Whether to copy `count` blocks by `rep movsb`.
#[inline(always)]
pub(super) fn uses_rep_movsb(count: usize, block: usize) -> bool {
    block > 2048 && count.saturating_mul(block) >= CpuProfile::active().min_rep_movsb_bytes
}

/// Whether the C library copies this much faster than a loop.
#[inline(always)]
fn leaves_to_libc(bytes: usize) -> bool {
    bytes > LOOPED && bytes > CpuProfile::active().max_looped_bytes
}

/// Whether to hold a block in 64-byte registers, given AVX-512. It must be `aligned`, or long enough
/// to align its stores. Where such moves are split in two, they only straddle more lines.
#[inline(always)]
pub(super) fn widens(block: usize, aligned: bool) -> bool {
    (block > 2 * LINE || aligned && block >= LINE) && CpuProfile::active().has_wide_moves
}

/// # Safety
/// The block is one chunk long.
#[inline(always)]
pub(super) unsafe fn exact<P: Chunk>(action: impl Action, target: *mut u8, source: *const u8) {
    // SAFETY: the caller's contract.
    unsafe { P::compute(action, target, source).store(target) }
}

/// Covers a block without a branch, by `N` chunks of which the last ends where the block does.
///
/// # Safety
/// The block is from one to `N` chunks long, and `N` is 2, 3 or 4.
#[inline(always)]
pub(super) unsafe fn covered<P: Chunk, const N: usize>(
    action: impl Action,
    target: *mut u8,
    source: *const u8,
    bytes: usize,
) {
    let last = bytes - P::BYTES;
    let second = if P::BYTES < last { P::BYTES } else { last };
    let third = if 2 * P::BYTES < last { 2 * P::BYTES } else { last };
    // SAFETY: no chunk starts after `last`.
    unsafe {
        let first_chunk = P::compute(action, target, source);
        let last_chunk = P::compute(action, target.wrapping_add(last), source.wrapping_add(last));
        if N > 2 {
            let second_chunk =
                P::compute(action, target.wrapping_add(second), source.wrapping_add(second));
            if N > 3 {
                exact::<P>(action, target.wrapping_add(third), source.wrapping_add(third));
            }
            first_chunk.store(target);
            second_chunk.store(target.wrapping_add(second));
        } else {
            first_chunk.store(target);
        }
        last_chunk.store(target.wrapping_add(last));
    }
}

/// A loop whose stores are aligned, between a first and a last chunk that need not be.
///
/// # Safety
/// The block is longer than a `Step`, which is at least the widest register.
#[inline(always)]
pub(super) unsafe fn long<A: Action, R: Registers, Step: Chunk>(
    action: A,
    target: *mut u8,
    source: *const u8,
    bytes: usize,
) {
    let (last, widest) = (bytes - Step::BYTES, R::Widest::BYTES);
    // SAFETY: no chunk starts after `last`, and none is longer than a step.
    unsafe {
        let first_chunk = R::Widest::compute(action, target, source);
        let (last_target, last_source) = (target.wrapping_add(last), source.wrapping_add(last));
        // A sum reads the elements that the loop shares with these, but a copy's moves can ascend.
        let last_sum = if A::COPIES {
            first_chunk.store(target);
            None
        } else {
            Some(Step::compute(action, last_target, last_source))
        };
        let mut at = (widest - target.addr() % widest) / A::WIDTH * A::WIDTH;
        while at < last {
            keep_loop();
            exact::<Step>(action, target.wrapping_add(at), source.wrapping_add(at));
            at += Step::BYTES;
        }
        match last_sum {
            Some(last_chunk) => {
                last_chunk.store(last_target);
                first_chunk.store(target);
            }
            None => exact::<Step>(action, last_target, last_source),
        }
    }
}

/// # Safety
/// The block is not empty.
#[inline(always)]
pub(super) unsafe fn any<A: Action, R: Registers>(
    action: A,
    target: *mut u8,
    source: *const u8,
    bytes: usize,
) {
    // SAFETY: each arm's lengths are those that its function takes.
    unsafe {
        if bytes <= 16 {
            match bytes {
                // A word is one store. It may be a flag, which its reader must never see torn, nor
                // see come back after resetting it.
                8 => exact::<u64>(action, target, source),
                4 if A::WIDTH <= 4 => exact::<u32>(action, target, source),
                2 if A::WIDTH == 1 => exact::<u16>(action, target, source),
                1 if A::WIDTH == 1 => exact::<u8>(action, target, source),
                ..4 if A::WIDTH == 1 => covered::<u8, 3>(action, target, source, bytes),
                ..8 if A::WIDTH <= 4 => covered::<u32, 2>(action, target, source, bytes),
                _ => covered::<u64, 2>(action, target, source, bytes),
            }
        } else if A::COPIES && uses_rep_movsb(1, bytes) {
            move_string(target, source, bytes);
        } else if A::COPIES && leaves_to_libc(bytes) {
            std::ptr::copy(source, target, bytes);
        } else if bytes > LOOPED {
            long::<A, R, Pair<R::Bytes64>>(action, target, source, bytes);
        } else if bytes > SHORT {
            long::<A, R, R::Bytes64>(action, target, source, bytes);
        } else if bytes > 64 {
            covered::<R::Bytes64, 2>(action, target, source, bytes);
        } else if bytes > 32 {
            covered::<R::Bytes32, 2>(action, target, source, bytes);
        } else {
            covered::<Bytes16, 2>(action, target, source, bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::kernel::chunk::{Portable, Register};

    /// Copies, and records the size of each chunk.
    impl Action for &RefCell<Vec<usize>> {
        const WIDTH: usize = 1;
        const COPIES: bool = false;

        unsafe fn new(_: *const u8) -> Self {
            unreachable!("the test makes its own")
        }

        fn combine<R: Register>(self, _: R, source: R) -> R {
            self.borrow_mut().push(size_of::<R>());
            source
        }
    }

    #[test]
    fn a_word_is_one_store() {
        for bytes in [1, 2, 4, 8] {
            let (chunks, mut target) = (RefCell::new(Vec::new()), vec![0; bytes]);
            // SAFETY: both sides hold at least `bytes`.
            unsafe { any::<_, Portable>(&chunks, target.as_mut_ptr(), [7; 8].as_ptr(), bytes) };
            assert_eq!((chunks.take(), target), (vec![bytes], vec![7; bytes]));
        }
    }
}

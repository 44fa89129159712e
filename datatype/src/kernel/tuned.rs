//! Batches of copies and sums, with a loop for each class of block length and kind of side.
//!
//! These functions are inlined into one that enables the instructions of their `Registers`. Their
//! actions have elements of 1, 4 or 8 bytes.

use super::Kernel;
use super::batch::{Equal, Places, Ragged, Side, each_equal, each_ragged};
use super::block::{self, SHORT};
use super::general;
use super::piece::{Action, Bytes16, Pair, Piece, Registers};

/// # Safety
/// As [`Kernel::run`].
#[inline(always)]
pub(super) unsafe fn run<A: Action, R: Registers>(
    target: *mut u8,
    source: *const u8,
    bytes: usize,
    scale: *const u8,
) {
    // SAFETY: the caller's contract.
    unsafe { block::any::<A, R>(A::new(scale), target, source, bytes) }
}

/// # Safety
/// The batch is valid, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn equal<A: Action, R: Registers>(batch: &Equal, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract.
    unsafe {
        match (batch.target, batch.source) {
            (Side::Strided(target), Side::Strided(source)) => {
                by_length::<A, R>(batch, (target, source), kernel)
            }
            (Side::Strided(target), Side::Narrow(source)) => {
                by_length::<A, R>(batch, (target, source), kernel)
            }
            (Side::Narrow(target), Side::Strided(source)) => {
                by_length::<A, R>(batch, (target, source), kernel)
            }
            (Side::Narrow(target), Side::Narrow(source)) => {
                by_length::<A, R>(batch, (target, source), kernel)
            }
            // A list that spans gigabytes waits for memory, not for a call.
            _ => general::equal_by_runs(batch, kernel),
        }
    }
}

/// # Safety
/// As [`equal`], and `sides` are the batch's.
#[inline(always)]
unsafe fn by_length<A: Action, R: Registers>(
    batch: &Equal,
    sides: (impl Places, impl Places),
    kernel: Kernel<'_>,
) {
    // SAFETY: the caller's contract, and each arm's lengths are those that its function takes.
    unsafe {
        let (action, bytes) = (A::new(kernel.scale), batch.block);
        match bytes {
            1 if A::WIDTH == 1 => exact::<u8>(batch, sides, action),
            2 if A::WIDTH == 1 => exact::<u16>(batch, sides, action),
            4 if A::WIDTH <= 4 => exact::<u32>(batch, sides, action),
            8 => exact::<u64>(batch, sides, action),
            12 if A::WIDTH <= 4 => exact::<Pair<u64, u32>>(batch, sides, action),
            16 => exact::<Bytes16>(batch, sides, action),
            24 => exact::<Pair<Bytes16, u64>>(batch, sides, action),
            32 => exact::<R::Bytes32>(batch, sides, action),
            3 if A::WIDTH == 1 => two::<u16>(batch, sides, action),
            5..8 if A::WIDTH == 1 => two::<u32>(batch, sides, action),
            9..16 if A::WIDTH == 1 => two::<u64>(batch, sides, action),
            17..32 if A::WIDTH <= 4 => two::<Bytes16>(batch, sides, action),
            33..=64 => two::<R::Bytes32>(batch, sides, action),
            65..=SHORT => two::<R::Bytes64>(batch, sides, action),
            _ => general::equal_by_runs(batch, kernel),
        }
    }
}

/// # Safety
/// As [`by_length`], and a block is one piece long.
#[inline(always)]
unsafe fn exact<P: Piece>(batch: &Equal, sides: (impl Places, impl Places), action: impl Action) {
    // SAFETY: the caller's contract.
    unsafe {
        each_equal::<4>(
            batch,
            sides,
            #[inline(always)]
            |target, source| block::exact::<P>(action, target, source),
        );
    }
}

/// # Safety
/// As [`by_length`], and a block is from one to two pieces long.
#[inline(always)]
unsafe fn two<P: Piece>(batch: &Equal, sides: (impl Places, impl Places), action: impl Action) {
    let bytes = batch.block;
    // SAFETY: the caller's contract.
    unsafe {
        each_equal::<1>(
            batch,
            sides,
            #[inline(always)]
            |target, source| block::covered::<P, 2>(action, target, source, bytes),
        );
    }
}

/// # Safety
/// The batch is valid, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn ragged<A: Action, R: Registers>(batch: &Ragged, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract, and each arm's first piece divides the grain.
    unsafe {
        let (Side::Narrow(target), Side::Narrow(source), Side::Narrow(starts)) =
            (batch.target, batch.source, batch.starts)
        else {
            return general::ragged_by_runs(batch, kernel);
        };
        let sides = [target, source, starts];
        match batch.grain {
            1 if A::WIDTH == 1 => in_two_classes::<A, u8, u32>(batch.count, sides, kernel),
            2 if A::WIDTH == 1 => in_two_classes::<A, u16, u64>(batch.count, sides, kernel),
            4 if A::WIDTH <= 4 => in_two_classes::<A, u32, Bytes16>(batch.count, sides, kernel),
            _ => in_two_classes::<A, u64, R::Bytes32>(batch.count, sides, kernel),
        }
    }
}

/// Branches on random lengths are mispredicted, which costs more than a few needless moves. So
/// blocks of 1 to 3 elements share one sequence of moves, and those of 4 to 16 another.
///
/// # Safety
/// As [`ragged`]. `One` divides every length, and `Four` is four times as long.
#[inline(always)]
unsafe fn in_two_classes<A: Action, One: Piece, Four: Piece>(
    count: usize,
    sides: [impl Places; 3],
    kernel: Kernel<'_>,
) {
    // SAFETY: the caller's contract, and each arm's lengths are those that its function takes.
    unsafe {
        let action = A::new(kernel.scale);
        each_ragged(
            count,
            sides,
            #[inline(always)]
            |target, source, bytes| {
                if bytes < Four::BYTES {
                    block::covered::<One, 3>(action, target, source, bytes);
                } else if bytes <= 4 * Four::BYTES {
                    block::covered::<Four, 4>(action, target, source, bytes);
                } else {
                    kernel.run(target, source, bytes);
                }
            },
        );
    }
}

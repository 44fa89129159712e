//! Batches of copies and sums, with a loop for each class of block length and kind of side.
//!
//! These functions are inlined into one that enables the instructions of their `Registers`. Their
//! actions have elements of 1, 4 or 8 bytes.

use super::Kernel;
use super::batch::{Equal, Places, Ragged, Side, Strided, each_equal, each_ragged};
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
/// This is a row of a valid plane, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn row<A: Action, R: Registers>(
    target: Strided,
    source: Strided,
    count: usize,
    block: usize,
    kernel: &Kernel<'_>,
) {
    // SAFETY: the caller's contract.
    unsafe { by_length::<A, R>(count, block, (target, source), kernel) }
}

/// # Safety
/// The batch is valid, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn equal<A: Action, R: Registers>(batch: &Equal, kernel: Kernel<'_>) {
    let Equal { count, block, .. } = *batch;
    // SAFETY: the caller's contract.
    unsafe {
        match (batch.target, batch.source) {
            (Side::Strided(target), Side::Narrow(source)) => {
                by_length::<A, R>(count, block, (target, source), &kernel)
            }
            (Side::Narrow(target), Side::Strided(source)) => {
                by_length::<A, R>(count, block, (target, source), &kernel)
            }
            (Side::Narrow(target), Side::Narrow(source)) => {
                by_length::<A, R>(count, block, (target, source), &kernel)
            }
            // A list that spans gigabytes waits for memory, not for a call.
            _ => general::equal_by_runs(batch, kernel),
        }
    }
}

/// # Safety
/// The arguments are those of a valid batch or row, and `kernel` is of the action `A`.
#[inline(always)]
unsafe fn by_length<A: Action, R: Registers>(
    count: usize,
    bytes: usize,
    sides: (impl Places, impl Places),
    kernel: &Kernel<'_>,
) {
    // SAFETY: the caller's contract, and each arm's lengths are those that its function takes.
    unsafe {
        let action = A::new(kernel.scale);
        match bytes {
            1 if A::WIDTH == 1 => exact::<u8>(count, sides, action),
            2 if A::WIDTH == 1 => exact::<u16>(count, sides, action),
            4 if A::WIDTH <= 4 => exact::<u32>(count, sides, action),
            8 => exact::<u64>(count, sides, action),
            12 if A::WIDTH <= 4 => exact::<Pair<u64, u32>>(count, sides, action),
            16 => exact::<Bytes16>(count, sides, action),
            24 => exact::<Pair<Bytes16, u64>>(count, sides, action),
            32 => exact::<R::Bytes32>(count, sides, action),
            64 => exact::<R::Bytes64>(count, sides, action),
            3 if A::WIDTH == 1 => two::<u16>(count, bytes, sides, action),
            5..8 if A::WIDTH == 1 => two::<u32>(count, bytes, sides, action),
            9..16 if A::WIDTH == 1 => two::<u64>(count, bytes, sides, action),
            17..32 if A::WIDTH <= 4 => two::<Bytes16>(count, bytes, sides, action),
            33..64 => two::<R::Bytes32>(count, bytes, sides, action),
            65..=SHORT => two::<R::Bytes64>(count, bytes, sides, action),
            _ if SHORT < bytes && bytes <= block::LOOPED => each_equal::<1>(
                count,
                sides,
                #[inline(always)]
                |target, source| block::long::<A, R>(action, target, source, bytes),
            ),
            _ => general::by_runs(count, bytes, sides.0, sides.1, kernel),
        }
    }
}

/// # Safety
/// As [`by_length`], and a block is one piece long.
#[inline(always)]
unsafe fn exact<P: Piece>(count: usize, sides: (impl Places, impl Places), action: impl Action) {
    // SAFETY: the caller's contract.
    unsafe {
        each_equal::<4>(
            count,
            sides,
            #[inline(always)]
            |target, source| block::exact::<P>(action, target, source),
        );
    }
}

/// # Safety
/// As [`by_length`], and a block is from one to two pieces long.
#[inline(always)]
unsafe fn two<P: Piece>(
    count: usize,
    bytes: usize,
    sides: (impl Places, impl Places),
    action: impl Action,
) {
    // SAFETY: the caller's contract.
    unsafe {
        each_equal::<1>(
            count,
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
        let Some(sides) = batch.narrow_sides() else {
            return general::ragged_by_runs(batch, kernel);
        };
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

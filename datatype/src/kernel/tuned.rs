//! Batches of copies and sums, with a loop for each class of block length and kind of side.
//!
//! These functions are inlined into one that enables the instructions of their `Registers`. Their
//! actions have elements of 1, 4 or 8 bytes.

use super::batch::{Equal, Plane, Ragged, each_ragged};
use super::block::{self, LOOPED};
use super::chunk::{Action, Bytes16, Chunk, Registers};
use super::functions::Kernel;
use super::general;
use super::length::{ForLength, Length, RepMovsb, by_class};
use super::pace::{in_bursts, prefetched, prefetched_rows};
use super::places::{AnyPlaces, Places};
use super::tactic::{Moves, Pace, Tactic};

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
/// The plane is valid, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn rows<A: Action, R: Registers>(plane: &Plane, kernel: Kernel<'_>) {
    /// Needs a valid plane.
    struct Rows<'a, A>(A, &'a Plane);

    impl<A: Action> ForLength for Rows<'_, A> {
        type Output = ();

        #[inline(always)]
        unsafe fn with<R: Registers, L: Length>(self) {
            let Self(action, plane) = self;
            // SAFETY: the caller's contract.
            unsafe {
                match plane.tactic.pace {
                    Pace::Unrolled => {
                        let blocks = (plane.count, L::known(plane.block));
                        for sides in plane.rows() {
                            L::each(action, blocks, sides);
                        }
                    }
                    pace if pace.prefetches() => R::apart(
                        #[inline(always)]
                        move || prefetched_rows::<A, L>(action, *plane),
                    ),
                    _ => R::apart(
                        #[inline(always)]
                        move || in_bursts::<A, L>(action, *plane),
                    ),
                }
            }
        }
    }
    // SAFETY: the caller's contract.
    unsafe {
        let rows = Rows(A::new(kernel.scale), plane);
        if by_moves::<A, R, _>(plane.tactic.moves, plane.block, rows).is_none() {
            general::plane_by_runs(plane, kernel);
        }
    }
}

/// Does `work` with the class that `moves` give blocks of `bytes`, unless each is to have a call.
///
/// # Safety
/// As [`by_class`].
#[inline(always)]
unsafe fn by_moves<A: Action, R: Registers, W: ForLength>(
    moves: Moves,
    bytes: usize,
    work: W,
) -> Option<W::Output> {
    // SAFETY: the caller's contract.
    unsafe {
        match moves {
            Moves::String if A::COPIES => Some(work.with::<R, RepMovsb>()),
            Moves::Lone if bytes > LOOPED => None,
            _ => by_class::<A, R, _>(bytes, work),
        }
    }
}

/// # Safety
/// The batch is valid, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn equal<A: Action, R: Registers>(batch: &Equal, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract.
    unsafe {
        match (batch.target, batch.source) {
            (AnyPlaces::Strided(target), AnyPlaces::Narrow(source)) => {
                by_length::<A, R>(batch, (target, source), &kernel)
            }
            (AnyPlaces::Narrow(target), AnyPlaces::Strided(source)) => {
                by_length::<A, R>(batch, (target, source), &kernel)
            }
            (AnyPlaces::Narrow(target), AnyPlaces::Narrow(source)) => {
                by_length::<A, R>(batch, (target, source), &kernel)
            }
            // A list that spans gigabytes waits for memory, not for a call.
            _ => general::equal_by_runs(batch, kernel),
        }
    }
}

/// # Safety
/// The batch is valid and has these sides, and `kernel` is of the action `A`.
#[inline(always)]
unsafe fn by_length<A: Action, R: Registers>(
    batch: &Equal,
    sides: (impl Places, impl Places),
    kernel: &Kernel<'_>,
) {
    /// Needs a valid batch and its sides.
    struct Blocks<'a, A, Target, Source>(A, &'a Equal, (Target, Source));

    impl<A: Action, Target: Places, Source: Places> ForLength for Blocks<'_, A, Target, Source> {
        type Output = ();

        #[inline(always)]
        unsafe fn with<R: Registers, L: Length>(self) {
            let Self(action, batch, sides) = self;
            let Equal { count, block, tactic: Tactic { pace, .. }, .. } = *batch;
            // SAFETY: the caller's contract.
            unsafe {
                match pace.prefetches() {
                    true => R::apart(
                        #[inline(always)]
                        move || prefetched::<A, L, _, _>(action, (count, block), [sides; 2], pace),
                    ),
                    false => L::each(action, (count, L::known(block)), sides),
                }
            }
        }
    }
    // SAFETY: the caller's contract.
    unsafe {
        let blocks = Blocks(A::new(kernel.scale), batch, sides);
        if by_moves::<A, R, _>(batch.tactic.moves, batch.block, blocks).is_none() {
            general::by_runs(batch.count, batch.block, sides.0, sides.1, kernel);
        }
    }
}

/// # Safety
/// The batch is valid, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn ragged<A: Action, R: Registers>(batch: &Ragged, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract.
    unsafe {
        match batch.narrow_sides() {
            Some(sides) => {
                by_grain::<A, R>((batch.count, batch.grain, batch.tactic), sides, kernel)
            }
            None => general::ragged_by_runs(batch, kernel),
        }
    }
}

/// # Safety
/// The arguments are those of a valid batch, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn by_grain<A: Action, R: Registers>(
    (count, grain, tactic): (usize, usize, Tactic),
    sides: [impl Places; 3],
    kernel: Kernel<'_>,
) {
    let blocks = (count, tactic.pace);
    // SAFETY: the caller's contract, and each arm's first chunk divides the grain.
    unsafe {
        let action = A::new(kernel.scale);
        match grain {
            _ if R::ONLY_WIDE || tactic.moves == Moves::Lone => each_ragged(
                blocks,
                sides,
                #[inline(always)]
                |target, source, bytes| block::any::<A, R>(action, target, source, bytes),
            ),
            1 if A::WIDTH == 1 => in_classes::<A, R, u8, u32>(blocks, sides, kernel),
            2 if A::WIDTH == 1 => in_classes::<A, R, u16, u64>(blocks, sides, kernel),
            4 if A::WIDTH <= 4 => in_classes::<A, R, u32, Bytes16>(blocks, sides, kernel),
            _ => in_classes::<A, R, u64, R::Bytes32>(blocks, sides, kernel),
        }
    }
}

/// Branches on random lengths are mispredicted, which costs more than a few needless moves. So
/// blocks of 1 to 3 elements share one sequence of moves, and those of 4 to 16 another.
///
/// # Safety
/// As [`ragged`]. `One` divides every length, and `Four` is four times as long.
#[inline(always)]
unsafe fn in_classes<A: Action, R: Registers, One: Chunk, Four: Chunk>(
    blocks: (usize, Pace),
    sides: [impl Places; 3],
    kernel: Kernel<'_>,
) {
    // SAFETY: the caller's contract, and each arm's lengths are those that its function takes.
    unsafe {
        let action = A::new(kernel.scale);
        each_ragged(
            blocks,
            sides,
            #[inline(always)]
            |target, source, bytes| {
                if bytes < Four::BYTES {
                    block::covered::<One, 3>(action, target, source, bytes);
                } else if bytes <= 4 * Four::BYTES {
                    block::covered::<Four, 4>(action, target, source, bytes);
                } else if 64 < bytes && bytes <= LOOPED {
                    block::long::<A, R, R::Bytes64>(action, target, source, bytes);
                } else {
                    kernel.run(target, source, bytes);
                }
            },
        );
    }
}

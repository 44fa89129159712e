//! Batches of copies and sums, with a loop for each class of block length and kind of side.
//!
//! These functions are inlined into one that enables the instructions of their `Registers`. Their
//! actions have elements of 1, 4 or 8 bytes.

use super::batch::{Equal, Plane, Ragged, each_equal, each_ragged};
use super::chunk::{Action, Bytes16, Chunk, Registers};
use super::functions::Kernel;
use super::instructions::{await_loads, await_stores, keep_loop, prefetch};
use super::length::{ForLength, Length, RepMovsb, by_class};
use super::places::{AnyPlaces, Places, Strided};
use super::policy::{self, LOOPED};
use super::{block, general, pacing};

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
        unsafe fn with<L: Length>(self) {
            let Self(action, &plane) = self;
            let block = L::known(plane.block);
            let outruns = |side: Strided| policy::outruns_tlb(plane.count, block, side.stride);
            // SAFETY: the caller's contract.
            unsafe {
                if pacing::collides(plane.target.stride, block, true) {
                    in_bursts::<A, L>(action, plane);
                } else if pacing::collides(plane.source.stride, block, false) {
                    // One by one, since an unrolled loop has too many under way at once.
                    for sides in plane.rows() {
                        each_equal::<1>(
                            plane.count,
                            sides,
                            #[inline(always)]
                            |target, source| L::one(action, target, source, plane.block),
                        );
                    }
                } else if outruns(plane.source) || !A::COPIES && outruns(plane.target) {
                    prefetched::<A, L>(action, plane);
                } else {
                    for sides in plane.rows() {
                        L::each(action, (plane.count, plane.block), sides);
                    }
                }
            }
        }
    }
    // SAFETY: the caller's contract.
    unsafe {
        let action = A::new(kernel.scale);
        if A::COPIES && policy::uses_rep_movsb(plane.count * plane.rows, plane.block) {
            for sides in plane.rows() {
                RepMovsb::each(action, (plane.count, plane.block), sides);
            }
        } else if by_class::<A, R, _>(plane.block, Rows(action, plane)).is_none() {
            general::plane_by_runs(plane, kernel);
        }
    }
}

/// Runs blocks that collide in the target one by one, in bursts. Even two to an iteration lose a
/// sixth.
///
/// # Safety
/// The plane is valid, and its blocks are of the class `L`.
#[inline(always)]
unsafe fn in_bursts<A: Action, L: Length>(action: A, plane: Plane) {
    let (burst, drains) = (pacing::burst(&plane, A::COPIES), pacing::drains(&plane, A::COPIES));
    let mut left = burst;
    for (mut target, mut source) in plane.rows() {
        for _ in 0..plane.count {
            keep_loop();
            // SAFETY: the caller's contract.
            unsafe { L::one(action, target.start, source.start, plane.block) };
            (target, source, left) = (target.skip(1), source.skip(1), left - 1);
            if left == 0 {
                if drains {
                    await_stores()
                } else {
                    await_loads()
                }
                left = burst;
            }
        }
    }
}

/// Runs blocks that lie pages apart, and starts to fetch both ends of each well before its turn.
///
/// # Safety
/// The plane is valid, and its blocks are of the class `L`.
#[inline(always)]
unsafe fn prefetched<A: Action, L: Length>(action: A, plane: Plane) {
    const AHEAD: usize = 16;
    let fetch = |side: Strided| {
        let start = side.skip(AHEAD).start;
        prefetch(start);
        prefetch(start.wrapping_add(plane.block - 1));
    };
    for (mut target, mut source) in plane.rows() {
        for _ in 0..plane.count {
            fetch(source);
            if !A::COPIES {
                fetch(target);
            }
            // SAFETY: the caller's contract.
            unsafe { L::one(action, target.start, source.start, plane.block) };
            (target, source) = (target.skip(1), source.skip(1));
        }
    }
}

/// # Safety
/// The batch is valid, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn equal<A: Action, R: Registers>(batch: &Equal, kernel: Kernel<'_>) {
    let Equal { count, block, .. } = *batch;
    // SAFETY: the caller's contract.
    unsafe {
        match (batch.target, batch.source) {
            (AnyPlaces::Strided(target), AnyPlaces::Narrow(source)) => {
                by_length::<A, R>(count, block, (target, source), &kernel)
            }
            (AnyPlaces::Narrow(target), AnyPlaces::Strided(source)) => {
                by_length::<A, R>(count, block, (target, source), &kernel)
            }
            (AnyPlaces::Narrow(target), AnyPlaces::Narrow(source)) => {
                by_length::<A, R>(count, block, (target, source), &kernel)
            }
            // A list that spans gigabytes waits for memory, not for a call.
            _ => general::equal_by_runs(batch, kernel),
        }
    }
}

/// # Safety
/// The arguments are those of a valid batch, and `kernel` is of the action `A`.
#[inline(always)]
unsafe fn by_length<A: Action, R: Registers>(
    count: usize,
    bytes: usize,
    sides: (impl Places, impl Places),
    kernel: &Kernel<'_>,
) {
    /// Needs the count, block length and sides of a valid batch.
    struct Blocks<A, Target, Source>(A, (usize, usize), (Target, Source));

    impl<A: Action, Target: Places, Source: Places> ForLength for Blocks<A, Target, Source> {
        type Output = ();

        #[inline(always)]
        unsafe fn with<L: Length>(self) {
            // SAFETY: the caller's contract.
            unsafe { L::each(self.0, self.1, self.2) }
        }
    }
    // SAFETY: the caller's contract.
    unsafe {
        let blocks = Blocks(A::new(kernel.scale), (count, bytes), sides);
        if A::COPIES && policy::uses_rep_movsb(count, bytes) {
            blocks.with::<RepMovsb>();
        } else if by_class::<A, R, _>(bytes, blocks).is_none() {
            general::by_runs(count, bytes, sides.0, sides.1, kernel);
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
            Some(sides) => by_grain::<A, R>((batch.count, batch.grain), sides, kernel),
            None => general::ragged_by_runs(batch, kernel),
        }
    }
}

/// # Safety
/// The arguments are those of a valid batch, and `kernel` is of the action `A`.
#[inline(always)]
pub(super) unsafe fn by_grain<A: Action, R: Registers>(
    (count, grain): (usize, usize),
    sides: [impl Places; 3],
    kernel: Kernel<'_>,
) {
    // SAFETY: the caller's contract, and each arm's first chunk divides the grain.
    unsafe {
        match grain {
            1 if A::WIDTH == 1 => in_classes::<A, R, u8, u32>(count, sides, kernel),
            2 if A::WIDTH == 1 => in_classes::<A, R, u16, u64>(count, sides, kernel),
            4 if A::WIDTH <= 4 => in_classes::<A, R, u32, Bytes16>(count, sides, kernel),
            _ => in_classes::<A, R, u64, R::Bytes32>(count, sides, kernel),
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
                } else if 64 < bytes && bytes <= LOOPED {
                    block::long::<A, R, R::Bytes64>(action, target, source, bytes);
                } else {
                    kernel.run(target, source, bytes);
                }
            },
        );
    }
}

//! The classes of block length that have moves of their own, for copies and sums.

use std::marker::PhantomData;
use std::mem::transmute_copy;

use super::batch::each_equal;
use super::block::{self, SHORT};
use super::chunk::{Action, Bytes16, Chunk, Pair, Registers};
use super::instructions::{halves, keep_loop, move_string};
use super::places::{Dense, Places, UNROLLED};

/// A class of block lengths.
///
/// # Safety
/// Each method needs valid blocks of `bytes`, which is in the class.
pub(super) trait Length {
    /// Whether a block is so few moves that a loop should take two at a time.
    const PAIRED: bool = false;
    /// No block of the class is longer.
    const LONGEST: usize = usize::MAX;

    /// `bytes`, as a constant if the class has no other length.
    #[inline(always)]
    fn known(bytes: usize) -> usize {
        bytes
    }

    unsafe fn one(action: impl Action, target: *mut u8, source: *const u8, bytes: usize);

    /// Runs `count` blocks in order, several to an iteration if that helps.
    #[inline(always)]
    unsafe fn each<A: Action>(
        action: A,
        (count, bytes): (usize, usize),
        sides: (impl Places, impl Places),
    ) {
        // SAFETY: the trait's contract.
        unsafe {
            match Self::PAIRED {
                true => each_equal::<2>(
                    count,
                    sides,
                    #[inline(always)]
                    |target, source| Self::one(action, target, source, bytes),
                ),
                false => each_equal::<1>(
                    count,
                    sides,
                    #[inline(always)]
                    |target, source| Self::one(action, target, source, bytes),
                ),
            }
        }
    }
}

/// Just the length of `P`.
struct Exact<P>(PhantomData<P>);

impl<P: Chunk> Length for Exact<P> {
    const LONGEST: usize = P::BYTES;

    #[inline(always)]
    fn known(_: usize) -> usize {
        P::BYTES
    }

    #[inline(always)]
    unsafe fn one(action: impl Action, target: *mut u8, source: *const u8, _: usize) {
        // SAFETY: the trait's contract.
        unsafe { block::exact::<P>(action, target, source) }
    }

    #[inline(always)]
    unsafe fn each<A: Action>(
        action: A,
        (count, _): (usize, usize),
        (target, source): (impl Places, impl Places),
    ) {
        let is_word = matches!(P::BYTES, 4 | 8);
        // SAFETY: the trait's contract, and each way's conditions are checked.
        unsafe {
            if is_word && A::COPIES && target.is_dense(P::BYTES) {
                let sides = (Dense(target.at(0), P::BYTES), source.unrolled());
                Self::groups::<A, PACKING>(action, count, sides)
            } else if is_word && source.is_dense(P::BYTES) {
                let sides = (target.unrolled(), Dense(source.at(0), P::BYTES));
                Self::groups::<A, UNPACKING>(action, count, sides)
            } else {
                Self::groups::<A, PLAIN>(action, count, (target.unrolled(), source.unrolled()))
            }
        }
    }
}

/// Each block has its own loads and stores.
const PLAIN: u8 = 0;
/// A copy of blocks of 4 or 8 bytes to a dense target, where they share their stores.
const PACKING: u8 = 1;
/// Blocks of 4 or 8 bytes from a dense source. In a copy, the shorter share their loads.
const UNPACKING: u8 = 2;

impl<P: Chunk> Exact<P> {
    /// # Safety
    /// `count` blocks are valid, and suit `WAY`.
    #[inline(always)]
    unsafe fn groups<A: Action, const WAY: u8>(
        action: A,
        count: usize,
        mut sides: (impl Places, impl Places),
    ) {
        let mut groups = count / UNROLLED;
        // SAFETY: the caller's contract, and the loops visit `count` blocks.
        unsafe {
            // So short a group would spend a fifth of its time in the loop around it.
            while WAY != PLAIN && groups > 1 {
                keep_loop();
                sides = Self::group::<A, WAY, _, _>(action, sides);
                (sides, groups) = (Self::group::<A, WAY, _, _>(action, sides), groups - 2);
            }
            for _ in 0..groups {
                keep_loop();
                sides = Self::group::<A, WAY, _, _>(action, sides);
            }
            for _ in 0..count % UNROLLED {
                keep_loop();
                block::exact::<P>(action, sides.0.at(0), sides.1.at(0));
                sides = (sides.0.skip(1), sides.1.skip(1));
            }
        }
    }

    /// Runs [`UNROLLED`] blocks, and returns the places after them.
    ///
    /// # Safety
    /// The blocks are valid, and suit `WAY`.
    #[inline(always)]
    unsafe fn group<A: Action, const WAY: u8, Target: Places, Source: Places>(
        action: A,
        (target, source): (Target, Source),
    ) -> (Target, Source) {
        // SAFETY: the caller's contract. Chunks of 4 and 8 bytes are integers, which fill a vector.
        unsafe {
            let (to, from) = (target.group(), source.group());
            if WAY == UNPACKING && A::COPIES && P::BYTES == 4 {
                let words = [halves(from[0]), halves(from[0].wrapping_add(8))];
                for index in 0..UNROLLED {
                    words[index / 2][index % 2].store(to[index]);
                }
            } else if WAY == PACKING {
                let chunk = |index: usize| P::compute(action, to[index], from[index]);
                let chunks = [chunk(0), chunk(1), chunk(2), chunk(3)];
                if P::BYTES == 4 {
                    transmute_copy::<_, Bytes16>(&chunks).store(to[0]);
                } else if P::BYTES == 8 {
                    transmute_copy::<_, Bytes16>(&[chunks[0], chunks[1]]).store(to[0]);
                    transmute_copy::<_, Bytes16>(&[chunks[2], chunks[3]])
                        .store(to[0].wrapping_add(16));
                }
            } else {
                for index in 0..UNROLLED {
                    block::exact::<P>(action, to[index], from[index]);
                }
            }
        }
        (target.next_group(), source.next_group())
    }
}

/// From one to two times the length of `P`.
struct Two<P>(PhantomData<P>);

impl<P: Chunk> Length for Two<P> {
    const PAIRED: bool = P::BYTES <= 16;
    const LONGEST: usize = 2 * P::BYTES;

    #[inline(always)]
    unsafe fn one(action: impl Action, target: *mut u8, source: *const u8, bytes: usize) {
        // SAFETY: the trait's contract.
        unsafe { block::covered::<P, 2>(action, target, source, bytes) }
    }
}

/// Less than `ROOM`, for a copy by one masked move.
struct Masked<R, const ROOM: usize>(PhantomData<R>);

impl<R: Registers, const ROOM: usize> Length for Masked<R, ROOM> {
    const LONGEST: usize = ROOM;

    #[inline(always)]
    unsafe fn one(_: impl Action, target: *mut u8, source: *const u8, bytes: usize) {
        // SAFETY: the trait's contract.
        unsafe { R::copy_masked::<ROOM>(target, source, bytes, 0) }
    }

    /// Even the masked-off part of a move fetches its cache line. So the moves are aligned on the
    /// spread side if its first block allows that, as all then do at many strides.
    #[inline(always)]
    unsafe fn each<A: Action>(
        _: A,
        (count, bytes): (usize, usize),
        (target, source): (impl Places, impl Places),
    ) {
        // SAFETY: the trait's contract. There is a first block, and it fits after the lead.
        unsafe {
            let lead = match count {
                ..256 => 0,
                _ if target.is_dense(bytes) => source.at(0).addr() % ROOM,
                _ => target.at(0).addr() % ROOM,
            };
            let lead = if lead + bytes <= ROOM { lead } else { 0 };
            each_equal::<2>(
                count,
                (target, source),
                #[inline(always)]
                |target, source| R::copy_masked::<ROOM>(target, source, bytes, lead),
            )
        }
    }
}

/// Longer than [`SHORT`].
struct Long<R>(PhantomData<R>);

impl<R: Registers> Length for Long<R> {
    #[inline(always)]
    unsafe fn one(action: impl Action, target: *mut u8, source: *const u8, bytes: usize) {
        // SAFETY: the trait's contract.
        unsafe { block::long::<_, R, R::Bytes64>(action, target, source, bytes) }
    }
}

/// Any length, for a copy by the CPU's string instruction.
pub(super) struct RepMovsb;

impl Length for RepMovsb {
    #[inline(always)]
    unsafe fn one(_: impl Action, target: *mut u8, source: *const u8, bytes: usize) {
        // SAFETY: the trait's contract.
        unsafe { move_string(target, source, bytes) }
    }
}

/// The class `L`, in a loop that is not unrolled.
pub(super) struct OneByOne<L>(PhantomData<L>);

impl<L: Length> Length for OneByOne<L> {
    #[inline(always)]
    fn known(bytes: usize) -> usize {
        L::known(bytes)
    }

    #[inline(always)]
    unsafe fn one(action: impl Action, target: *mut u8, source: *const u8, bytes: usize) {
        // SAFETY: the trait's contract.
        unsafe { L::one(action, target, source, bytes) }
    }
}

/// Whether wide registers or their masks serve blocks of this length, for an action that `copies` or not.
#[inline(always)]
pub(super) fn has_wide_class(bytes: usize, copies: bool) -> bool {
    bytes >= 64 || copies && (9..32).contains(&bytes) && bytes != 16
}

/// Work that is compiled once for each class.
pub(super) trait ForLength {
    type Output;

    /// # Safety
    /// The CPU has `R`, `L` is the class of the length in question, and the implementer's own conditions hold.
    unsafe fn with<R: Registers, L: Length>(self) -> Self::Output;
}

/// Does `work` with the class of `bytes`, if it has one.
///
/// # Safety
/// `bytes` is a whole, non-zero number of the elements of `A`, and the conditions of `work` hold.
#[inline(always)]
pub(super) unsafe fn by_class<A: Action, R: Registers, W: ForLength>(
    bytes: usize,
    work: W,
) -> Option<W::Output> {
    // SAFETY: the caller's contract, and each arm's lengths are in its class.
    unsafe {
        Some(match bytes {
            64 => work.with::<R, Exact<R::Bytes64>>(),
            65..=SHORT => work.with::<R, Two<R::Bytes64>>(),
            // Eight registers hold these with no move to spare, and loading them all first gains a third.
            449..=512 if R::ONLY_WIDE => work.with::<R, Two<Pair<Pair<R::Bytes64>>>>(),
            _ if bytes > SHORT => work.with::<R, Long<R>>(),
            ..16 if R::ONLY_WIDE && A::COPIES => work.with::<R, Masked<R, 16>>(),
            ..32 if R::ONLY_WIDE && A::COPIES => work.with::<R, Masked<R, 32>>(),
            _ if R::ONLY_WIDE => return None,
            1 if A::WIDTH == 1 => work.with::<R, Exact<u8>>(),
            2 if A::WIDTH == 1 => work.with::<R, Exact<u16>>(),
            4 if A::WIDTH <= 4 => work.with::<R, Exact<u32>>(),
            8 => work.with::<R, Exact<u64>>(),
            12 if A::WIDTH <= 4 => work.with::<R, Exact<Pair<u64, u32>>>(),
            16 => work.with::<R, Exact<Bytes16>>(),
            24 => work.with::<R, Exact<Pair<Bytes16, u64>>>(),
            32 => work.with::<R, Exact<R::Bytes32>>(),
            3 if A::WIDTH == 1 => work.with::<R, Two<u16>>(),
            5..8 if A::WIDTH == 1 => work.with::<R, Two<u32>>(),
            9..16 if A::WIDTH == 1 => work.with::<R, Two<u64>>(),
            17..32 if A::WIDTH <= 4 => work.with::<R, Two<Bytes16>>(),
            33..64 => work.with::<R, Two<R::Bytes32>>(),
            _ => return None,
        })
    }
}

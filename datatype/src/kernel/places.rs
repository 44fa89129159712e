//! The rules that give the addresses of a batch's blocks on one side.

use super::instructions::{halves, opaque};
use crate::layout::Numbers;

/// The addresses of a batch's blocks on one side.
pub(super) trait Places: Copy {
    /// # Safety
    /// A list has an entry number `index`.
    unsafe fn at(self, index: usize) -> *mut u8;

    /// Number `index` and the one after it.
    ///
    /// # Safety
    /// A list has both entries.
    #[inline(always)]
    unsafe fn pair(self, index: usize) -> [*mut u8; 2] {
        // SAFETY: the caller's contract.
        unsafe { [self.at(index), self.at(index + 1)] }
    }

    /// The first [`UNROLLED`].
    ///
    /// # Safety
    /// A list has so many entries.
    #[inline(always)]
    unsafe fn group(self) -> [*mut u8; UNROLLED] {
        // SAFETY: the caller's contract.
        let ([first, second], [third, fourth]) = unsafe { (self.pair(0), self.pair(2)) };
        [first, second, third, fourth]
    }

    /// Whether each block of `bytes` is known to follow right after the one before.
    #[inline(always)]
    fn is_dense(self, _bytes: usize) -> bool {
        false
    }

    /// The places from number `blocks` on.
    fn skip(self, blocks: usize) -> Self;

    /// The places after a [`group`](Self::group).
    #[inline(always)]
    fn next_group(self) -> Self {
        self.skip(UNROLLED)
    }

    /// The same places for an unrolled loop, which reaches and skips at most [`UNROLLED`] blocks.
    #[inline(always)]
    fn unrolled(self) -> impl Places {
        self
    }
}

/// The most blocks in one iteration of a loop.
pub(super) const UNROLLED: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Strided {
    pub start: *mut u8,
    pub stride: isize,
}

impl Places for Strided {
    #[inline(always)]
    unsafe fn at(self, index: usize) -> *mut u8 {
        self.skip(index).start
    }

    #[inline(always)]
    fn skip(self, blocks: usize) -> Self {
        Self {
            start: self.start.wrapping_offset(self.stride.wrapping_mul(blocks as isize)),
            ..self
        }
    }

    #[inline(always)]
    fn is_dense(self, bytes: usize) -> bool {
        self.stride == bytes as isize
    }

    #[inline(always)]
    fn unrolled(self) -> impl Places {
        let times = |factor| self.stride.wrapping_mul(factor);
        let reaches = [0, self.stride, times(2), opaque(times(3)), opaque(times(4))];
        Unrolled { start: self.start, reaches }
    }
}

/// Strided places that are each one addressing mode from the first. Left to itself, the compiler
/// chains an addition for each block.
#[derive(Clone, Copy)]
struct Unrolled {
    start: *mut u8,
    reaches: [isize; UNROLLED + 1],
}

impl Places for Unrolled {
    #[inline(always)]
    unsafe fn at(self, index: usize) -> *mut u8 {
        self.skip(index).start
    }

    #[inline(always)]
    fn skip(self, blocks: usize) -> Self {
        Self { start: self.start.wrapping_offset(self.reaches[blocks]), ..self }
    }

    /// Reaching two groups from one address would take more registers than there are.
    #[inline(always)]
    fn next_group(self) -> Self {
        let start = self.skip(UNROLLED).start;
        Self { start: start.with_addr(opaque(start.addr() as isize) as usize), ..self }
    }
}

/// Packed data, by its start and the length of a block.
#[derive(Clone, Copy)]
pub(super) struct Dense(pub *mut u8, pub usize);

impl Places for Dense {
    #[inline(always)]
    fn is_dense(self, _: usize) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn at(self, index: usize) -> *mut u8 {
        self.skip(index).0
    }

    #[inline(always)]
    fn skip(self, blocks: usize) -> Self {
        Self(self.0.wrapping_add(self.1.wrapping_mul(blocks)), self.1)
    }
}

/// Places at listed offsets.
#[derive(Clone, Copy)]
pub(super) struct Listed<N> {
    origin: *mut u8,
    offsets: *const N,
}

impl<N> Listed<N> {
    #[inline(always)]
    pub fn new(origin: *mut u8, offsets: &[N]) -> Self {
        Self { origin, offsets: offsets.as_ptr() }
    }
}

impl<N: Copy + Into<i64>> Places for Listed<N> {
    #[inline(always)]
    unsafe fn at(self, index: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        self.origin.wrapping_offset(unsafe { *self.offsets.wrapping_add(index) }.into() as isize)
    }

    /// One load gets both offsets. Loads that wait behind a cache miss fill the core's queue, so
    /// with fewer of them more misses overlap.
    #[inline(always)]
    unsafe fn pair(self, index: usize) -> [*mut u8; 2] {
        // SAFETY: the caller's contract, and the only `N` of 4 bytes is `i32`.
        unsafe {
            if size_of::<N>() != 4 {
                return [self.at(index), self.at(index + 1)];
            }
            let [first, second] = halves(self.offsets.wrapping_add(index).cast());
            let place = |offset: u32| self.origin.wrapping_offset(offset as i32 as isize);
            [place(first), place(second)]
        }
    }

    #[inline(always)]
    fn skip(self, blocks: usize) -> Self {
        Self { offsets: self.offsets.wrapping_add(blocks), ..self }
    }
}

/// Any kind of places. Tuned loops are compiled for each kind; the others decide at each block.
#[derive(Clone, Copy)]
pub(super) enum AnyPlaces {
    Strided(Strided),
    Narrow(Listed<i32>),
    Wide(Listed<i64>),
}

impl AnyPlaces {
    #[inline(always)]
    pub fn listed(origin: *mut u8, offsets: Numbers<'_>) -> Self {
        match offsets {
            Numbers::Narrow(offsets) => Self::Narrow(Listed::new(origin, offsets)),
            Numbers::Wide(offsets) => Self::Wide(Listed::new(origin, offsets)),
        }
    }
}

impl Places for AnyPlaces {
    #[inline(always)]
    unsafe fn at(self, index: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        unsafe {
            match self {
                Self::Strided(places) => places.at(index),
                Self::Narrow(places) => places.at(index),
                Self::Wide(places) => places.at(index),
            }
        }
    }

    #[inline(always)]
    fn skip(self, blocks: usize) -> Self {
        match self {
            Self::Strided(places) => Self::Strided(places.skip(blocks)),
            Self::Narrow(places) => Self::Narrow(places.skip(blocks)),
            Self::Wide(places) => Self::Wide(places.skip(blocks)),
        }
    }
}

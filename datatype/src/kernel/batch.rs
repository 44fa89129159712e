//! The units of work that kernels take: many blocks, with a rule for their addresses on each side.
//!
//! A batch is *valid* if it has at least one block, each block is a whole, non-zero number of
//! elements and is accessible on both sides, and each list has an entry for each block.

use crate::layout::Numbers;

/// `count` blocks of `block` bytes, at least one of whose sides is a list.
#[derive(Clone, Copy)]
pub(super) struct Equal {
    pub target: Side,
    pub source: Side,
    pub block: usize,
    pub count: usize,
}

/// `rows` rows of `count` blocks of `block` bytes, strided on both sides.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub target: Strided,
    pub source: Strided,
    pub block: usize,
    pub count: usize,
    pub rows: usize,
    pub target_pitch: isize,
    pub source_pitch: isize,
}

impl Plane {
    /// The target and source of each row.
    #[inline(always)]
    pub fn rows(self) -> impl Iterator<Item = (Strided, Strided)> {
        let shift =
            |side: Strided, bytes| Strided { start: side.start.wrapping_offset(bytes), ..side };
        (0..self.rows as isize).map(move |row| {
            (
                shift(self.target, row * self.target_pitch),
                shift(self.source, row * self.source_pitch),
            )
        })
    }
}

/// `count` blocks of differing lengths.
#[derive(Clone, Copy)]
pub(super) struct Ragged {
    pub target: Side,
    pub source: Side,
    /// `count + 1` places, whose differences are the lengths.
    pub starts: Side,
    pub count: usize,
    /// The element size, which divides every length.
    pub grain: usize,
}

impl Ragged {
    /// The target, source and starts, if all are 32-bit lists.
    #[inline(always)]
    pub fn narrow_sides(&self) -> Option<[Listed<i32>; 3]> {
        match (self.target, self.source, self.starts) {
            (Side::Narrow(target), Side::Narrow(source), Side::Narrow(starts)) => {
                Some([target, source, starts])
            }
            _ => None,
        }
    }
}

/// The addresses of a batch's blocks on one side.
pub(super) trait Places: Copy {
    /// # Safety
    /// A list has an entry number `index`.
    unsafe fn at(self, index: usize) -> *mut u8;

    /// The places from number `blocks` on.
    fn skip(self, blocks: usize) -> Self;

    /// Starts to fetch `blocks` blocks that will be needed soon, if that is worth it.
    ///
    /// # Safety
    /// The places are those of a valid batch, and `blocks` is at most [`PREFETCH_BLOCKS`].
    #[inline(always)]
    unsafe fn prefetch(self, _blocks: usize) {}
}

/// The most blocks that one call prefetches.
const PREFETCH_BLOCKS: usize = 4;
/// How many blocks ahead to prefetch: about as many misses as a core keeps in flight.
const PREFETCH_DISTANCE: usize = 32;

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
}

#[derive(Clone, Copy)]
pub(super) struct Listed<N> {
    origin: *mut u8,
    offsets: *const N,
    /// Entries before this one prefetch, and have enough entries after them to do so.
    prefetch_until: *const N,
}

impl<N> Listed<N> {
    #[inline(always)]
    fn new(origin: *mut u8, offsets: &[N], prefetch: bool) -> Self {
        let early = if prefetch {
            offsets.len().saturating_sub(PREFETCH_DISTANCE + PREFETCH_BLOCKS)
        } else {
            0
        };
        Self {
            origin,
            offsets: offsets.as_ptr(),
            prefetch_until: offsets.as_ptr().wrapping_add(early),
        }
    }
}

impl<N: Copy + Into<i64>> Places for Listed<N> {
    #[inline(always)]
    unsafe fn at(self, index: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        self.origin.wrapping_offset(unsafe { *self.offsets.wrapping_add(index) }.into() as isize)
    }

    #[inline(always)]
    fn skip(self, blocks: usize) -> Self {
        Self { offsets: self.offsets.wrapping_add(blocks), ..self }
    }

    #[inline(always)]
    unsafe fn prefetch(self, blocks: usize) {
        if cfg!(target_arch = "x86_64") && self.offsets < self.prefetch_until {
            for index in 0..blocks {
                // SAFETY: `prefetch_until` leaves this many entries.
                let _address = unsafe { self.at(PREFETCH_DISTANCE + index) };
                #[cfg(target_arch = "x86_64")]
                super::x86::prefetch(_address);
            }
        }
    }
}

/// Any kind of places. Tuned loops are compiled for each kind; the others decide at each block.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Strided(Strided),
    Narrow(Listed<i32>),
    Wide(Listed<i64>),
}

impl Side {
    #[inline(always)]
    pub fn listed(origin: *mut u8, offsets: Numbers<'_>, prefetch: bool) -> Self {
        match offsets {
            Numbers::Narrow(offsets) => Self::Narrow(Listed::new(origin, offsets, prefetch)),
            Numbers::Wide(offsets) => Self::Wide(Listed::new(origin, offsets, prefetch)),
        }
    }
}

impl Places for Side {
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

/// Calls `apply` with the target and source of each block, in order, `UNROLL` to an iteration.
///
/// # Safety
/// The arguments are those of a valid batch, or of one of its rows.
#[inline(always)]
pub(super) unsafe fn each_equal<const UNROLL: usize>(
    count: usize,
    (mut target, mut source): (impl Places, impl Places),
    apply: impl Fn(*mut u8, *const u8),
) {
    const { assert!(UNROLL <= PREFETCH_BLOCKS) };
    // SAFETY: the two loops visit `count` entries.
    unsafe {
        for _ in 0..count / UNROLL {
            keep_loop();
            target.prefetch(UNROLL);
            source.prefetch(UNROLL);
            for index in 0..UNROLL {
                apply(target.at(index), source.at(index));
            }
            (target, source) = (target.skip(UNROLL), source.skip(UNROLL));
        }
        for index in 0..count % UNROLL {
            keep_loop();
            apply(target.at(index), source.at(index));
        }
    }
}

/// Calls `apply` with the target, source and length of each block, in order.
///
/// # Safety
/// The arguments are those of a valid batch.
#[inline(always)]
pub(super) unsafe fn each_ragged<P: Places>(
    count: usize,
    [target, source, starts]: [P; 3],
    apply: impl Fn(*mut u8, *const u8, usize),
) {
    // SAFETY: the caller's contract.
    unsafe {
        let mut start = starts.at(0).addr();
        for index in 0..count {
            let end = starts.at(index + 1).addr();
            apply(target.at(index), source.at(index), end - start);
            start = end;
        }
    }
}

/// Keeps the compiler from vectorizing a loop across its iterations. These loops are vectors
/// already, and its attempts add overlap checks, shuffles and build time.
#[inline(always)]
pub(super) fn keep_loop() {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    // SAFETY: there are no instructions.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

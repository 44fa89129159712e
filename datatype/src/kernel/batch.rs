//! The units of work that kernels take: many blocks, with a rule for their addresses on each side.
//!
//! A batch is *valid* if it has at least one block, each block is a whole, non-zero number of
//! elements and is accessible on both sides, and each list has an entry for each block.

use super::instructions::{keep_loop, prefetch};
use super::places::{AnyPlaces, Listed, Places, Strided};
use super::tactic::{Pace, Tactic};

/// `count` blocks of `block` bytes, at least one of whose sides is a list.
#[derive(Clone, Copy)]
pub(super) struct Equal {
    pub target: AnyPlaces,
    pub source: AnyPlaces,
    pub block: usize,
    pub count: usize,
    pub tactic: Tactic,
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
    pub tactic: Tactic,
}

impl Plane {
    /// The target and source of each row.
    #[inline(always)]
    pub fn rows(self) -> impl Iterator<Item = (Strided, Strided)> {
        let mut row = (self.target, self.source);
        (0..self.rows).map(move |_| {
            let next = self.next_row(row);
            std::mem::replace(&mut row, next)
        })
    }

    /// Where the row after this one is, or would be.
    #[inline(always)]
    pub fn next_row(self, (target, source): (Strided, Strided)) -> (Strided, Strided) {
        (
            Strided { start: target.start.wrapping_offset(self.target_pitch), ..target },
            Strided { start: source.start.wrapping_offset(self.source_pitch), ..source },
        )
    }
}

/// `count` blocks of differing lengths.
#[derive(Clone, Copy)]
pub(super) struct Ragged {
    pub target: AnyPlaces,
    pub source: AnyPlaces,
    /// `count + 1` places, whose differences are the lengths.
    pub starts: AnyPlaces,
    pub count: usize,
    /// The element size, which divides every length.
    pub grain: usize,
    pub tactic: Tactic,
}

impl Ragged {
    /// The length of all blocks together.
    ///
    /// # Safety
    /// The batch is valid.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub unsafe fn bytes(&self) -> usize {
        // SAFETY: there is one start more than there are blocks.
        unsafe { self.starts.at(self.count).addr() - self.starts.at(0).addr() }
    }

    /// The target, source and starts, if all are 32-bit lists.
    #[inline(always)]
    pub fn narrow_sides(&self) -> Option<[Listed<i32>; 3]> {
        match (self.target, self.source, self.starts) {
            (AnyPlaces::Narrow(target), AnyPlaces::Narrow(source), AnyPlaces::Narrow(starts)) => {
                Some([target, source, starts])
            }
            _ => None,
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
    const { assert!(UNROLL == 1 || UNROLL == 2) };
    // SAFETY: the two loops visit `count` entries.
    unsafe {
        for _ in 0..count / UNROLL {
            keep_loop();
            if UNROLL == 2 {
                let (to, from) = (target.pair(0), source.pair(0));
                apply(to[0], from[0]);
                apply(to[1], from[1]);
            } else {
                apply(target.at(0), source.at(0));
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
    (count, pace): (usize, Pace),
    [target, source, starts]: [P; 3],
    apply: impl Fn(*mut u8, *const u8, usize),
) {
    const AHEAD: usize = 16;
    let prefetched = if pace.prefetches() { count } else { 0 };
    // SAFETY: the caller's contract.
    unsafe {
        let mut start = starts.at(0).addr();
        for index in 0..count {
            if index + AHEAD < prefetched {
                // Three lines of each block, since a loop over all would mispredict.
                let ahead = index + AHEAD;
                let last = starts.at(ahead + 1).addr() - starts.at(ahead).addr() - 1;
                for block in [target.at(ahead), source.at(ahead)] {
                    prefetch(block);
                    prefetch(block.wrapping_add(last / 2));
                    prefetch(block.wrapping_add(last));
                }
            }
            let end = starts.at(index + 1).addr();
            apply(target.at(index), source.at(index), end - start);
            start = end;
        }
    }
}

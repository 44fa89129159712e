//! The loops that hurry the core or hold it back, for any class of length and kind of places.

use super::batch::Plane;
use super::chunk::Action;
use super::instructions::{LINE, await_loads, await_stores, keep_loop, prefetch};
use super::length::{Length, OneByOne};
use super::places::{Places, UNROLLED};
use super::tactic::Pace;

/// How many cache lines ahead to prefetch: about as many misses as a core keeps in flight.
const LINES_AHEAD: usize = 32;
/// The core's own prefetcher has caught up by the end of so many bytes of a block.
const REACH: usize = 16 * LINE;

/// Runs blocks one by one, and waits after each burst if the plane's pace has them. Even two blocks
/// to an iteration lose a sixth.
///
/// # Safety
/// The plane is valid, and its blocks are of the class `L`.
#[inline(always)]
pub(super) unsafe fn in_bursts<A: Action, L: Length>(action: A, plane: Plane) {
    let (burst, drains) = (plane.tactic.pace.burst(), plane.tactic.pace == Pace::Drained);
    let mut until_wait = burst;
    for (mut target, mut source) in plane.rows() {
        let mut left = plane.count;
        while left > 0 {
            let count = left.min(until_wait);
            // SAFETY: the caller's contract, and these blocks are within the row.
            unsafe { OneByOne::<L>::each(action, (count, plane.block), (target, source)) };
            (target, source) = (target.skip(count), source.skip(count));
            (left, until_wait) = (left - count, until_wait - count);
            if until_wait == 0 {
                if drains {
                    await_stores()
                } else {
                    await_loads()
                }
                until_wait = burst;
            }
        }
    }
}

/// [`prefetched`] for each row, whose last blocks fetch the first of the next row.
///
/// # Safety
/// The plane is valid, and its blocks are of the class `L`.
#[inline(always)]
pub(super) unsafe fn prefetched_rows<A: Action, L: Length>(action: A, plane: Plane) {
    let (blocks, pace) = ((plane.count, plane.block), plane.tactic.pace);
    for row in plane.rows() {
        // SAFETY: the caller's contract.
        unsafe { prefetched::<A, L, _, _>(action, blocks, [row, plane.next_row(row)], pace) };
    }
}

/// Runs `count` blocks, and starts to fetch both ends of each well before its turn.
/// The last blocks fetch the first at `next`.
///
/// # Safety
/// The arguments are those of a valid batch or row, whose blocks are of the class `L`. A list in
/// `next` has `count` entries.
#[inline(always)]
pub(super) unsafe fn prefetched<A: Action, L: Length, Target: Places, Source: Places>(
    action: A,
    (count, bytes): (usize, usize),
    [mut sides, next]: [(Target, Source); 2],
    pace: Pace,
) {
    let skip = |(target, source): (Target, Source), by| (target.skip(by), source.skip(by));
    let (bytes, is_short) = (L::known(bytes), L::LONGEST <= LINE);
    let step = if is_short { UNROLLED } else { 1 };
    let reach = if is_short || pace != Pace::Primed { bytes.min(REACH) } else { 1 };
    let distance =
        count.min(if is_short { LINES_AHEAD } else { LINES_AHEAD / reach.div_ceil(LINE) });
    let (mut ahead, mut left) = (skip(sides, distance), count - distance);
    // SAFETY: the caller's contract. `ahead` has as many entries as are `left`.
    unsafe {
        for _ in 0..2 {
            keep_loop();
            for _ in 0..left / step {
                keep_loop();
                fetch::<L>(ahead.0, bytes, reach);
                fetch::<L>(ahead.1, bytes, reach);
                if is_short {
                    let (targets, sources) = (sides.0.group(), sides.1.group());
                    for index in 0..UNROLLED {
                        L::one(action, targets[index], sources[index], bytes);
                    }
                } else {
                    L::one(action, sides.0.at(0), sides.1.at(0), bytes);
                }
                (sides, ahead) = (skip(sides, step), skip(ahead, step));
            }
            OneByOne::<L>::each(action, (left % step, bytes), sides);
            (sides, ahead, left) = (skip(sides, left % step), next, distance);
        }
    }
}

/// Starts to fetch the first `reach` bytes of each block that one step of [`prefetched`] takes.
///
/// # Safety
/// A list has entries for those blocks.
#[inline(always)]
unsafe fn fetch<L: Length>(side: impl Places, bytes: usize, reach: usize) {
    // SAFETY: the caller's contract.
    unsafe {
        if LINE < L::LONGEST && L::LONGEST <= 2 * LINE {
            let start = side.at(0);
            prefetch(start);
            prefetch(start.wrapping_add(reach.min(LINE + 1) - 1));
            prefetch(start.wrapping_add(reach - 1));
        } else if L::LONGEST > LINE {
            let (start, mut at) = (side.at(0), 0);
            while at < reach {
                keep_loop();
                prefetch(start.wrapping_add(at));
                at += LINE;
            }
            prefetch(start.wrapping_add(reach - 1));
        } else if side.is_dense(bytes) {
            // So many short blocks are only a few lines ahead here.
            let start = side.at(0).wrapping_add(LINES_AHEAD * LINE);
            for line in 0..(UNROLLED * L::LONGEST).div_ceil(LINE) {
                prefetch(start.wrapping_add(line * LINE));
            }
        } else {
            for start in side.group() {
                prefetch(start);
                // An aligned word lies within one line.
                if L::LONGEST > 8 {
                    prefetch(start.wrapping_add(bytes - 1));
                }
            }
        }
    }
}

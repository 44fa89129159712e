//! A simulated rank: one window of 64-bit words for each atomicity mechanism.
//!
//! A window holds a clock, counters that all channels add to, and an area for each channel.

use std::ops::Range;

use crate::memory::{Atomicity, Segment};
use crate::planner::Reach;
use crate::protocol::TargetState;
use crate::rma::RemoteKey;
use crate::target::{Link, Target};

pub(super) const WORD: usize = size_of::<u64>();
/// The provider's address of every window's first byte.
pub(super) const BASE: u64 = 0x7000;
/// By region number.
pub(super) const WINDOWS: [Atomicity; 3] =
    [Atomicity::Locks, Atomicity::Words, Atomicity::Provider];
/// The owner keeps the time here, so a get of this word tells when it took effect.
pub(super) const CLOCK: usize = 0;
pub(super) const COUNTERS: Range<usize> = 1..4;

pub(super) struct Rank {
    pub(super) target_state: TargetState,
    pub(super) alive: bool,
    windows: [Segment; WINDOWS.len()],
}

impl Rank {
    pub(super) fn new(words: usize) -> Self {
        let windows = WINDOWS.map(|atomicity| {
            let mut memory = vec![0u64; words];
            // SAFETY: the segment owns the aligned vector.
            unsafe { Segment::private(memory.as_mut_ptr().cast(), words * WORD, atomicity, memory) }
        });
        let mut target_state = TargetState::default();
        target_state.regions.extend((0..).zip(windows.iter().cloned()));
        Self { target_state, alive: true, windows }
    }

    pub(super) fn words(&self, window: usize) -> &[u64] {
        let segment = &self.windows[window];
        // SAFETY: the segment holds aligned words, and every write needs this rank borrowed mutably.
        unsafe { std::slice::from_raw_parts(segment.start().cast(), segment.bytes() / WORD) }
    }

    pub(super) fn words_mut(&mut self, window: usize) -> &mut [u64] {
        let segment = &self.windows[window];
        // SAFETY: as in `words`.
        unsafe { std::slice::from_raw_parts_mut(segment.start().cast(), segment.bytes() / WORD) }
    }

    pub(super) fn set_clock(&mut self, time: u64) {
        (0..WINDOWS.len()).for_each(|window| self.words_mut(window)[CLOCK] = time);
    }
}

/// A window of `rank` as an origin that believes it endless knows it. A `stale` one is not there.
pub(super) fn far_target(rank: usize, window: usize, stale: bool) -> Target {
    Target {
        rank,
        bytes: usize::MAX,
        atomicity: WINDOWS[window],
        region: if stale { u64::MAX } else { window as u64 },
        key: RemoteKey { key: window as u64, base: BASE },
        link: Link::Fabric,
        reach: Reach::Owner,
        direct: None,
    }
}

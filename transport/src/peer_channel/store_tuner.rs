//! How a sender writes a long message into a slot buffer: with temporal stores, through its cache, or
//! with non-temporal ones, straight to memory.
//!
//! Between cores that share no cache, as on two chiplets or sockets, a temporal store must first take
//! the line back from the reader, and non-temporal stores are twice as fast. Between cores that share
//! one they are half as fast. A virtual machine hides which is the case, and changes it, so both are
//! timed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::{Duration, Instant};

use sateen_datatype::raw;

/// Shorter messages are always written through the cache.
pub(super) const MIN_NON_TEMPORAL_BYTES: usize = 32 << 10;
/// One long message in so many times both ways.
pub(super) const TRIAL_PERIOD: u8 = 32;

/// One slot buffer's choice. Only its sender uses it.
#[derive(Default)]
pub(super) struct StoreTuner {
    is_non_temporal: AtomicBool,
    /// Whether the last trial spoke against the choice.
    in_doubt: AtomicBool,
    until_trial: AtomicU8,
}

/// How a fragment is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StoreMode {
    Temporal,
    NonTemporal,
}

impl StoreTuner {
    #[inline]
    pub(super) fn mode(&self) -> StoreMode {
        if self.is_non_temporal.load(Relaxed) {
            StoreMode::NonTemporal
        } else {
            StoreMode::Temporal
        }
    }

    /// Counts a long message, and returns whether it should hold a trial.
    pub(super) fn is_trial_due(&self) -> bool {
        let left = self.until_trial.load(Relaxed);
        self.until_trial.store(left.saturating_sub(1), Relaxed);
        left == 0 && cfg!(target_arch = "x86_64")
    }

    /// Takes the times of equal writes. It takes two trials in a row to change the choice, since an
    /// interrupt or a page fault can spoil one.
    pub(super) fn judge(&self, temporal: Duration, non_temporal: Duration) {
        // The reader gains from the cache too, so non-temporal stores must win clearly.
        let verdict = temporal > non_temporal * 3 / 2;
        let doubts = verdict != self.is_non_temporal.load(Relaxed) && !self.in_doubt.load(Relaxed);
        self.in_doubt.store(doubts, Relaxed);
        if !doubts {
            self.is_non_temporal.store(verdict, Relaxed);
            self.until_trial.store(TRIAL_PERIOD, Relaxed);
        }
    }
}

impl StoreMode {
    /// Copies `bytes`. Before anything else touches them, [`finish`](Self::finish) must follow.
    ///
    /// # Safety
    /// Both sides are valid and apart, and `to` begins a cache line.
    #[inline]
    pub(super) unsafe fn copy(self, to: *mut u8, from: *const u8, bytes: usize) {
        // SAFETY: both copies ask no more than this function does.
        unsafe {
            match self {
                Self::NonTemporal => raw::copy_non_temporal(to, from, bytes),
                Self::Temporal => to.copy_from_nonoverlapping(from, bytes),
            }
        }
    }

    /// Orders the copies before later stores.
    #[inline]
    pub(super) fn finish(self) {
        if self == Self::NonTemporal {
            raw::finish_non_temporal();
        }
    }

    /// How long a finished copy takes.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub(super) unsafe fn time(self, to: *mut u8, from: *const u8, bytes: usize) -> Duration {
        let began = Instant::now();
        // SAFETY: as the caller promises.
        unsafe { self.copy(to, from, bytes) };
        self.finish();
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        began.elapsed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_odd_trial_changes_nothing_and_two_in_a_row_do() {
        let store_tuner = StoreTuner::default();
        let trial = |temporal| {
            store_tuner.judge(Duration::from_micros(temporal), Duration::from_micros(4));
            store_tuner.mode() == StoreMode::NonTemporal
        };
        let is_non_temporal = [9, 2, 9, 9, 2, 9, 5, 5].map(trial);
        assert_eq!(is_non_temporal, [false, false, false, true, true, true, true, false]);
    }
}

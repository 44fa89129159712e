//! How a sender writes a long message into a tray: through its cache, or straight to memory.
//!
//! Between cores that share no cache, as on two chiplets or sockets, a cached store must first take
//! the line back from the reader, and streaming is twice as fast. Between cores that share one it
//! is half as fast. A virtual machine hides which is the case, and changes it, so both are timed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::{Duration, Instant};

/// Shorter messages are always written through the cache.
pub(super) const LEAST_STREAMED: usize = 32 << 10;
/// One long message in so many times both ways.
pub(super) const TRIAL_PERIOD: u8 = 32;
const LINE: usize = 64;

/// One tray's choice. Only its sender uses it.
#[derive(Default)]
pub(super) struct Stores {
    streams: AtomicBool,
    /// Whether the last trial spoke against the choice.
    in_doubt: AtomicBool,
    until_trial: AtomicU8,
}

/// How a piece is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manner {
    Cached,
    Streamed,
}

impl Stores {
    #[inline]
    pub(super) fn manner(&self) -> Manner {
        if self.streams.load(Relaxed) { Manner::Streamed } else { Manner::Cached }
    }

    /// Counts a long message, and returns whether it should hold a trial.
    pub(super) fn is_trial_due(&self) -> bool {
        let left = self.until_trial.load(Relaxed);
        self.until_trial.store(left.saturating_sub(1), Relaxed);
        left == 0 && cfg!(target_arch = "x86_64")
    }

    /// Takes the times of equal writes. It takes two trials in a row to change the choice, since an
    /// interrupt or a page fault can spoil one.
    pub(super) fn judge(&self, cached: Duration, streamed: Duration) {
        // The reader gains from the cache too, so streaming must win clearly.
        let verdict = cached > streamed * 3 / 2;
        let doubts = verdict != self.streams.load(Relaxed) && !self.in_doubt.load(Relaxed);
        self.in_doubt.store(doubts, Relaxed);
        if !doubts {
            self.streams.store(verdict, Relaxed);
            self.until_trial.store(TRIAL_PERIOD, Relaxed);
        }
    }
}

impl Manner {
    /// Copies `bytes`. Before anything else touches them, [`finish`](Self::finish) must follow.
    ///
    /// # Safety
    /// Both sides are valid and apart, and `to` begins a cache line.
    #[inline]
    pub(super) unsafe fn copy(self, to: *mut u8, from: *const u8, bytes: usize) {
        let streamed = if self == Self::Streamed && cfg!(target_arch = "x86_64") {
            bytes / LINE * LINE
        } else {
            0
        };
        // SAFETY: as the caller promises; every x86-64 has these instructions.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            for line in (0..streamed).step_by(LINE) {
                use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
                let quarters =
                    [0, 16, 32, 48].map(|at| (at, _mm_loadu_si128(from.add(line + at).cast())));
                for (at, quarter) in quarters {
                    _mm_stream_si128(to.add(line + at).cast(), quarter);
                }
            }
            to.add(streamed).copy_from_nonoverlapping(from.add(streamed), bytes - streamed);
        }
    }

    /// Orders the copies before later stores.
    #[inline]
    pub(super) fn finish(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streamed {
            // SAFETY: every x86-64 has this instruction.
            unsafe { std::arch::x86_64::_mm_sfence() }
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
        let stores = Stores::default();
        let trial = |cached| {
            stores.judge(Duration::from_micros(cached), Duration::from_micros(4));
            stores.manner() == Manner::Streamed
        };
        let streams = [9, 2, 9, 9, 2, 9, 5, 5].map(trial);
        assert_eq!(streams, [false, false, false, true, true, true, true, false]);
    }
}

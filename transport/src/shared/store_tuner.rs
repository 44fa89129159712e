//! How a sender writes a long fragment into a slot: with temporal stores, through its cache, or
//! with non-temporal ones, straight to memory.
//!
//! Between cores that share no cache, as on two chiplets or sockets, a temporal store must first take
//! the line back from the reader, and non-temporal stores are twice as fast. Between cores that share
//! one they are half as fast. A virtual machine hides which is the case, and changes it, so both are
//! timed.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::time::{Duration, Instant};

use sateen_datatype::raw;

/// Scattered data are packed in steps of this many bytes before their non-temporal copy.
const STAGE: usize = 8 << 10;
/// Shorter fragments are always written through the cache.
const MIN_BYTES: usize = 2 * STAGE;
/// One long fragment in so many times both ways.
const TRIAL_PERIOD: u8 = 128;

/// The choice for one peer.
#[derive(Default)]
pub(crate) struct StoreTuner {
    is_non_temporal: bool,
    /// Whether the last trial spoke against the choice.
    in_doubt: bool,
    until_trial: u8,
}

impl StoreTuner {
    /// Fills `place` with `bytes` of a message, which `pack` packs to an address. `run` is the
    /// message's first byte, if all lie in one run.
    ///
    /// # Safety
    /// `place` begins a cache line and has room, `run` is valid, and `pack` writes what it is asked to.
    #[inline]
    pub(crate) unsafe fn write(
        &mut self,
        mut place: *mut u8,
        mut bytes: Range<usize>,
        run: Option<*const u8>,
        pack: impl Fn(Range<usize>, *mut u8),
    ) {
        if bytes.len() < MIN_BYTES || cfg!(not(target_arch = "x86_64")) {
            return pack(bytes, place);
        }
        let mut stage = MaybeUninit::<[u128; STAGE / 16]>::uninit();
        let stage = stage.as_mut_ptr().cast::<u8>();
        // SAFETY: as the caller promises. Stages keep to cache lines, and so to elements.
        unsafe {
            self.until_trial = self.until_trial.saturating_sub(1);
            if self.until_trial == 0 {
                let [temporal, non_temporal] = [false, true].map(|is_non_temporal| {
                    pack(bytes.start..bytes.start + STAGE, stage);
                    let took = time_copy(is_non_temporal, place, stage);
                    (place, bytes.start) = (place.add(STAGE), bytes.start + STAGE);
                    took
                });
                self.judge(temporal, non_temporal);
            }
            match run {
                _ if !self.is_non_temporal => return pack(bytes, place),
                Some(run) => {
                    raw::copy_non_temporal(place, run.wrapping_add(bytes.start), bytes.len())
                }
                None => {
                    for first in bytes.clone().step_by(STAGE) {
                        let end = bytes.end.min(first + STAGE);
                        pack(first..end, stage);
                        raw::copy_non_temporal(place.add(first - bytes.start), stage, end - first);
                    }
                }
            }
        }
        raw::finish_non_temporal();
    }

    /// Whether the reader may as well take a message from the sender's own memory. Between cores that
    /// share no cache that is half as fast. Now and then one is kept for a trial.
    pub(crate) fn may_be_read_in_place(&mut self) -> bool {
        self.until_trial = self.until_trial.saturating_sub(1);
        !self.is_non_temporal && (self.until_trial != 0 || cfg!(not(target_arch = "x86_64")))
    }

    /// Takes the times of equal writes. It takes two trials in a row to change the choice, since an
    /// interrupt or a page fault can spoil one.
    fn judge(&mut self, temporal: Duration, non_temporal: Duration) {
        // The reader gains from the cache too, so non-temporal stores must win clearly.
        let verdict = temporal > non_temporal * 3 / 2;
        self.in_doubt = verdict != self.is_non_temporal && !self.in_doubt;
        if !self.in_doubt {
            (self.is_non_temporal, self.until_trial) = (verdict, TRIAL_PERIOD);
        }
    }
}

/// How long a finished copy of one stage takes.
///
/// # Safety
/// Both sides are valid and apart, and `to` begins a cache line.
unsafe fn time_copy(is_non_temporal: bool, to: *mut u8, from: *const u8) -> Duration {
    let began = Instant::now();
    // SAFETY: as the caller promises.
    unsafe {
        match is_non_temporal {
            true => raw::copy_non_temporal(to, from, STAGE),
            false => to.copy_from_nonoverlapping(from, STAGE),
        }
    }
    raw::finish_non_temporal();
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    began.elapsed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_odd_trial_changes_nothing_and_two_in_a_row_do() {
        let mut store_tuner = StoreTuner::default();
        let trial = |temporal| {
            store_tuner.judge(Duration::from_micros(temporal), Duration::from_micros(4));
            store_tuner.is_non_temporal
        };
        let is_non_temporal = [9, 2, 9, 9, 2, 9, 5, 5].map(trial);
        assert_eq!(is_non_temporal, [false, false, false, true, true, true, true, false]);
    }

    #[test]
    fn every_way_writes_the_same_bytes_and_no_more() {
        #[repr(align(64))]
        struct Place([u8; 5 * STAGE]);
        let source: Vec<u8> = (0..1 << 16).map(|at: u32| (at * 7 + at / 251) as u8).collect();
        for (way, length) in
            (0..8).flat_map(|way| [9, MIN_BYTES, 4 * STAGE + 63].map(|it| (way, it)))
        {
            let mut store_tuner =
                StoreTuner { is_non_temporal: way & 1 != 0, in_doubt: false, until_trial: way & 2 };
            let (mut place, run) =
                (Place([0; 5 * STAGE]), (way & 4 != 0).then_some(source.as_ptr()));
            // SAFETY: the source and the place hold the bytes.
            unsafe {
                store_tuner.write(place.0.as_mut_ptr(), 64..64 + length, run, |bytes, to| {
                    to.copy_from(source[bytes.clone()].as_ptr(), bytes.len())
                });
            }
            assert!(place.0[..length] == source[64..][..length], "way {way}");
            assert!(place.0[length..].iter().all(|&byte| byte == 0), "way {way}");
        }
    }
}

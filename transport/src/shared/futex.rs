//! Sleeping on a word that other processes map too.

use std::time::Duration;

use rustix::thread::futex::{self, Flags, Timespec};

use super::atomic::AtomicU32;

/// Sleeps while `word` holds `expected`, for at most `timeout`. It may return early.
pub(super) fn sleep(word: &AtomicU32, expected: u32, timeout: Duration) {
    #[cfg(test)]
    let Some(word) = word.sleep_in_model(expected) else { return };
    wait(word, expected, timeout);
}

/// As [`sleep`], where nobody is due to wake the sleeper.
pub(super) fn nap(word: &AtomicU32, expected: u32, time: Duration) {
    #[cfg(test)]
    let Some(word) = word.nap_in_model() else { return };
    wait(word, expected, time);
}

fn wait(word: &std::sync::atomic::AtomicU32, expected: u32, timeout: Duration) {
    let timeout = Timespec::try_from(timeout).ok();
    // Callers check their condition again, whatever the outcome.
    let _ = futex::wait(word, Flags::empty(), expected, timeout.as_ref());
}

#[cold]
#[cfg_attr(test, track_caller)]
pub(super) fn wake_all(word: &AtomicU32) {
    #[cfg(test)]
    let Some(word) = word.wake_in_model() else { return };
    // If this fails, sleepers time out.
    let _ = futex::wake(word, Flags::empty(), i32::MAX as u32);
}

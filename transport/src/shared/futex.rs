//! Sleeping on a word that other processes map too.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::thread::futex::{self, Flags, Timespec};

/// Sleeps while `word` holds `expected`, for at most `timeout`. It may return early.
pub(super) fn sleep(word: &AtomicU32, expected: u32, timeout: Duration) {
    let timeout = Timespec::try_from(timeout).ok();
    let _callers_look_again = futex::wait(word, Flags::empty(), expected, timeout.as_ref());
}

pub(super) fn wake_all(word: &AtomicU32) {
    let _sleepers_time_out = futex::wake(word, Flags::empty(), i32::MAX as u32);
}

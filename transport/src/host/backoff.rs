//! The one back-off: a thread with nothing to do spins, then yields, then sleeps ever longer.

use std::time::{Duration, Instant};

const MIN_SLEEP: Duration = Duration::from_micros(50);
const MAX_SLEEP: Duration = Duration::from_millis(5);

/// Until how long after the last event a thread spins, and until how long it stays awake.
#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    pub(crate) spin: Duration,
    pub(crate) awake: Duration,
}

impl Backoff {
    /// For a thread with a core of its own.
    pub(crate) const ALONE: Self =
        Self { spin: Duration::from_micros(30), awake: Duration::from_millis(2) };
    /// Where staying awake keeps another from running.
    pub(crate) const OVERSUBSCRIBED: Self =
        Self { spin: Duration::ZERO, awake: Duration::from_micros(300) };

    /// Pauses between two looks, after being `idle` for so long.
    #[inline]
    pub(crate) fn pause(self, idle: Duration) {
        if idle < self.spin {
            std::hint::spin_loop();
        } else if idle < self.awake {
            std::thread::yield_now();
        } else {
            std::thread::sleep(Self::sleep_after(idle));
        }
    }

    /// A sleep that is short beside the time spent `idle`.
    pub(crate) fn sleep_after(idle: Duration) -> Duration {
        (idle / 8).clamp(MIN_SLEEP, MAX_SLEEP)
    }

    /// Waits until `holds`, for at most `timeout`, and says whether it does. It serves no one, so it
    /// is only for what needs nothing of this rank.
    pub(crate) fn until(self, timeout: Duration, mut holds: impl FnMut() -> bool) -> bool {
        let began = Instant::now();
        while !holds() {
            let idle = began.elapsed();
            if idle >= timeout {
                return false;
            }
            self.pause(idle);
        }
        true
    }
}

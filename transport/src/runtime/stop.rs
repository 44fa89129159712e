//! When a thread gives up a wait: at a deadline, or when a front end interrupts it.

use std::cell::Cell;
use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

/// A front end may have to take an interpreter's lock to answer, so it is seldom asked.
const INTERRUPT_PERIOD: Duration = Duration::from_millis(10);

thread_local!(static STOP: Cell<Stop> = const { Cell::new(Stop::NEVER) });

/// When this thread's waits give up, with [`ErrorKind::TimedOut`]. Only those heed it that can end
/// with no harm to memory, and only once they have lasted 30 µs.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// The time to give up at.
    pub deadline: Option<Instant>,
    /// Asked every 10 ms, in the waiting thread, whether to give up. Waits inside it heed no `Stop`.
    pub interrupt: Option<fn() -> bool>,
}

impl Stop {
    /// What a thread starts with.
    pub const NEVER: Self = Self { deadline: None, interrupt: None };

    /// This thread's.
    #[inline]
    pub fn current() -> Self {
        STOP.get()
    }

    /// Makes it this thread's from now on.
    #[inline]
    pub fn set(self) {
        STOP.set(self);
    }

    /// Makes it this thread's while `act` runs.
    #[inline]
    pub fn during<T>(self, act: impl FnOnce() -> T) -> T {
        struct Restore(Stop);
        impl Drop for Restore {
            fn drop(&mut self) {
                self.0.set();
            }
        }
        let _outer = Restore(STOP.replace(self));
        act()
    }

    #[inline]
    pub(super) fn is_never(self) -> bool {
        self.deadline.is_none() && self.interrupt.is_none()
    }

    /// The longest that a wait may sleep from `now` on.
    pub(super) fn longest_sleep(self, now: Instant) -> Duration {
        let left = self.deadline.map_or(Duration::MAX, |it| it.saturating_duration_since(now));
        if self.interrupt.is_some() { left.min(INTERRUPT_PERIOD) } else { left }
    }

    /// Fails if the wait is to end `now`. `asked` is when it began, or last asked for an interrupt.
    pub(super) fn check(self, now: Instant, asked: &mut Instant) -> Result<()> {
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            return Err(Error::new(ErrorKind::TimedOut, "the deadline passed"));
        }
        if let Some(interrupt) = self.interrupt.filter(|_| now - *asked >= INTERRUPT_PERIOD) {
            // An unwind would free buffers that transfers still use. The panic has been reported.
            if Self::NEVER.during(|| catch_unwind(interrupt)).map_err(std::mem::forget) != Ok(false)
            {
                return Err(Error::new(ErrorKind::TimedOut, "the wait was interrupted"));
            }
            *asked = Instant::now();
        }
        Ok(())
    }
}

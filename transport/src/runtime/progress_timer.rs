//! The timer that the progress thread sleeps on while callers poll a worker.
//!
//! Waking the thread only to find the callers still polling costs them up to a twentieth of their core.
//! So a caller that waits postpones the timer.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::{Duration, Instant};

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use crate::worker::Worker;
use crate::{Error, Result};

/// How long callers must leave a worker alone before the progress thread takes it over.
pub(super) const TAKEOVER_DELAY: Duration = Duration::from_millis(1);

/// A race between its users moves one expiry, and never cancels it.
pub(crate) struct ProgressTimer {
    timer: OwnedFd,
    epoch: Instant,
    /// When the timer runs out, in microseconds from the epoch.
    end: AtomicU64,
    /// The worker whose callers may postpone the timer, if it is the only one that the timer is for.
    sole: AtomicPtr<Worker>,
}

impl ProgressTimer {
    pub(super) fn new() -> Result<Self> {
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)
            .map_err(|e| Error::system("create a timer", e))?;
        Ok(Self { timer, epoch: Instant::now(), end: 0.into(), sole: AtomicPtr::default() })
    }

    /// Starts the timer for one worker. The descriptor becomes readable when it expires.
    pub(super) fn begin(&self, worker: &Worker) -> RawFd {
        self.set(Instant::now(), TAKEOVER_DELAY);
        self.sole.store(from_ref(worker).cast_mut(), Relaxed);
        self.timer.as_raw_fd()
    }

    /// Spares callers the work of postponing a timer that the thread no longer sleeps on.
    pub(super) fn finish(&self) {
        self.sole.store(null_mut(), Relaxed);
    }

    /// For a caller that is about to drive `worker`.
    #[inline]
    pub(super) fn postpone(&self, worker: &Worker, now: Instant) {
        if std::ptr::eq(self.sole.load(Relaxed), worker)
            && self.micros(now + TAKEOVER_DELAY / 4) >= self.end.load(Relaxed)
        {
            self.set(now, 2 * TAKEOVER_DELAY);
        }
    }

    fn set(&self, now: Instant, length: Duration) {
        self.end.store(self.micros(now + length), Relaxed);
        let span = |tv_nsec: u32| Timespec { tv_sec: 0, tv_nsec: tv_nsec.into() };
        let once = Itimerspec { it_interval: span(0), it_value: span(length.subsec_nanos()) };
        // It fails only on invalid arguments.
        let _ = rustix::time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once);
    }

    fn micros(&self, time: Instant) -> u64 {
        (time - self.epoch).as_micros() as u64
    }
}

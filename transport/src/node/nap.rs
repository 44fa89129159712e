//! The progress thread's nap while callers attend to an endpoint.
//!
//! Waking the thread only to find the callers still there costs them up to a twentieth of their
//! core. So a caller that waits puts the end of the nap off.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::{Duration, Instant};

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use crate::endpoint::Endpoint;
use crate::{Error, Result};

/// How long callers must leave an endpoint alone.
pub(super) const NAP: Duration = Duration::from_millis(1);

/// A race between its users moves the end of one nap, and never cancels it.
pub(super) struct Nap {
    timer: OwnedFd,
    epoch: Instant,
    /// When the timer runs out, in microseconds from the epoch.
    end: AtomicU64,
    /// The endpoint whose callers may put the end off, if it is the only one that the nap is for.
    sole: AtomicPtr<Endpoint>,
}

impl Nap {
    pub(super) fn new() -> Result<Self> {
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)
            .map_err(|e| Error::system("create a timer", e))?;
        Ok(Self { timer, epoch: Instant::now(), end: 0.into(), sole: AtomicPtr::default() })
    }

    /// Begins a nap for one endpoint. The descriptor becomes readable at its end.
    pub(super) fn begin(&self, endpoint: &Endpoint) -> RawFd {
        self.set(Instant::now(), NAP);
        self.sole.store(from_ref(endpoint).cast_mut(), Relaxed);
        self.timer.as_raw_fd()
    }

    /// Spares callers the work of putting off a nap that is over.
    pub(super) fn finish(&self) {
        self.sole.store(null_mut(), Relaxed);
    }

    /// For a caller that is about to drive `endpoint`.
    #[inline]
    pub(super) fn put_off(&self, endpoint: &Endpoint, now: Instant) {
        if std::ptr::eq(self.sole.load(Relaxed), endpoint)
            && self.micros(now + NAP / 4) >= self.end.load(Relaxed)
        {
            self.set(now, 2 * NAP);
        }
    }

    fn set(&self, now: Instant, length: Duration) {
        self.end.store(self.micros(now + length), Relaxed);
        let span = |tv_nsec: u32| Timespec { tv_sec: 0, tv_nsec: tv_nsec.into() };
        let once = Itimerspec { it_interval: span(0), it_value: span(length.subsec_nanos()) };
        let _the_arguments_are_valid =
            rustix::time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once);
    }

    fn micros(&self, time: Instant) -> u64 {
        (time - self.epoch).as_micros() as u64
    }
}

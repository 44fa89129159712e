//! The timer that the progress thread sleeps on while callers poll a worker.
//!
//! Waking the thread only to find the callers still polling costs them up to a twentieth of their core.
//! So a caller that waits postpones the timer. But until it expires, nobody serves other ranks once the
//! callers have gone back to computing. So the delay is a fraction of the time that they have been
//! polling: short after one round trip, and long in a stream of them.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::{Duration, Instant};

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use crate::worker::Worker;
use crate::{Error, Result};

/// How long callers must leave a worker alone before the progress thread takes it over: at least, if
/// other ranks depend on it; at least otherwise; and at most.
pub(super) const PROMPT_DELAY: Duration = Duration::from_micros(50);
pub(super) const TAKEOVER_DELAY: Duration = Duration::from_millis(1);
const MAX_DELAY: Duration = Duration::from_millis(2);
/// After a longer gap between two turns, callers have begun to poll afresh.
const GAP: Duration = Duration::from_micros(100);

/// The delay for callers that have been polling for the time `busy`.
pub(super) fn delay_after(busy: Duration, least: Duration) -> Duration {
    (busy / 4).clamp(least, MAX_DELAY)
}

/// A race between its users moves one expiry, and never cancels it.
pub(crate) struct ProgressTimer {
    timer: OwnedFd,
    epoch: Instant,
    /// When the timer runs out. This and the next two are nanoseconds from the epoch.
    end: AtomicU64,
    last_turn: AtomicU64,
    /// The first turn after the last gap.
    first_turn: AtomicU64,
    /// The worker whose callers may postpone the timer, if it is the only one that the timer is for.
    sole: AtomicPtr<Worker>,
}

impl ProgressTimer {
    pub(super) fn new() -> Result<Self> {
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)
            .map_err(|e| Error::system("create a timer", e))?;
        let [end, last_turn, first_turn] = Default::default();
        Ok(Self {
            timer,
            epoch: Instant::now(),
            end,
            last_turn,
            first_turn,
            sole: AtomicPtr::default(),
        })
    }

    /// Starts the timer for one worker. The descriptor becomes readable when it expires.
    pub(super) fn begin(&self, worker: &Worker, delay: Duration) -> RawFd {
        self.set(self.since_epoch(Instant::now()), delay);
        self.sole.store(from_ref(worker).cast_mut(), Relaxed);
        self.timer.as_raw_fd()
    }

    /// Spares callers the work of postponing a timer that the thread no longer sleeps on.
    pub(super) fn finish(&self) {
        self.sole.store(null_mut(), Relaxed);
    }

    /// For a caller that is about to drive `worker`, whose delay is at `least` this.
    #[inline]
    pub(super) fn postpone(&self, worker: &Worker, now: Instant, least: Duration) {
        if !std::ptr::eq(self.sole.load(Relaxed), worker) {
            return;
        }
        let now = self.since_epoch(now);
        let since = |time: &AtomicU64| Duration::from_nanos(now.saturating_sub(time.load(Relaxed)));
        if since(&self.last_turn) > GAP {
            self.first_turn.store(now, Relaxed);
        }
        self.last_turn.store(now, Relaxed);
        let delay = delay_after(since(&self.first_turn), least);
        if now + delay.as_nanos() as u64 / 4 >= self.end.load(Relaxed) {
            self.set(now, delay);
        }
    }

    fn set(&self, now: u64, length: Duration) {
        self.end.store(now + length.as_nanos() as u64, Relaxed);
        let span = |tv_nsec: u32| Timespec { tv_sec: 0, tv_nsec: tv_nsec.into() };
        let once = Itimerspec { it_interval: span(0), it_value: span(length.subsec_nanos()) };
        // It fails only on invalid arguments.
        let _ = rustix::time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once);
    }

    fn since_epoch(&self, time: Instant) -> u64 {
        (time - self.epoch).as_nanos() as u64
    }
}

//! The one way to wait: drive progress while spinning, then while yielding, then sleep and leave
//! progress to the thread. Every so often, ask the kernel whether the awaited peer still lives.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Runtime;
use super::progress::{readable, sleep_on};
use crate::shared::LIVENESS_PERIOD;
use crate::worker::{Worker, WorkerState};
use crate::{Result, locked};

const SPIN: Duration = Duration::from_micros(30);
const YIELD: Duration = Duration::from_millis(2);
/// From then on, a waiter also looks for native traffic, which costs system calls.
const LISTEN: Duration = Duration::from_millis(1);
const YIELD_WHEN_OVERSUBSCRIBED: Duration = Duration::from_micros(300);
const MIN_SLEEP: Duration = Duration::from_micros(50);
const MAX_POLLED_SLEEP: Duration = Duration::from_millis(5);

/// How a sleeping waiter learns that its condition may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// A packet arrives, or whoever makes the condition true calls [`Runtime::wake`].
    Notified,
    /// It may come to hold in silence, so sleeps stay short beside the time waited so far.
    Polled,
}

/// How a waiter backs off between two polls: it spins, then yields, then sleeps.
struct Backoff {
    spin: Duration,
    awake: Duration,
}

impl Backoff {
    /// Pauses without sleeping, unless it has been `idle` long enough to sleep.
    #[inline]
    fn stays_awake(&self, idle: Duration) -> bool {
        if idle < self.spin {
            std::hint::spin_loop();
        } else if idle < self.awake {
            std::thread::yield_now();
        }
        idle < self.awake
    }
}

fn polled_sleep(waited: Duration) -> Duration {
    (waited / 8).clamp(MIN_SLEEP, MAX_POLLED_SLEEP)
}

/// Native traffic raises no event, and shows only on the provider's descriptor.
fn has_native_traffic(worker: &Worker) -> bool {
    let mut state = worker.lock();
    state.has_descriptor()
        && state.sleep_descriptor().is_none_or(|descriptor| {
            let mut descriptors = [readable(descriptor)];
            sleep_on(&mut descriptors, Duration::ZERO);
            descriptors[0].revents != 0
        })
}

impl Runtime {
    /// Waits until `ready` gives a value, serving other ranks meanwhile. `watch` runs every 50 ms
    /// to look for dead peers; its error ends the wait, unless `ready` holds after all.
    ///
    /// `ready` runs under the primary worker's lock, so it may not send or receive.
    pub fn wait_until<T>(
        &self,
        wake: Wake,
        mut ready: impl FnMut() -> Option<T>,
        watch: impl FnMut() -> Result<()>,
    ) -> Result<T> {
        // Shared memory often answers sooner than one turn of progress would take.
        for _ in 0..if self.peer_table.oversubscribed { 1 } else { 32 } {
            if let Some(value) = ready() {
                return Ok(value);
            }
            std::hint::spin_loop();
        }
        self.wait(&self.primary, wake, |_| ready(), watch)
    }

    /// Spins until `holds` does, for at most `timeout`, unless other ranks need this core.
    pub(crate) fn spin_until(&self, timeout: Duration, mut holds: impl FnMut() -> bool) -> bool {
        let began = Instant::now();
        while !holds() {
            if self.peer_table.oversubscribed || began.elapsed() >= timeout {
                return false;
            }
            std::hint::spin_loop();
        }
        true
    }

    /// Repeats `holds`, which may communicate, until it does. Pauses grow with the time waited, and
    /// `watch` runs as in [`wait_until`](Self::wait_until).
    pub fn retry_until(
        &self,
        mut holds: impl FnMut() -> Result<bool>,
        mut watch: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let (mut began, mut last_watch) = (None, Duration::ZERO);
        // Each try may be a round trip that others have to serve, so it backs off early.
        let backoff = Backoff { awake: YIELD_WHEN_OVERSUBSCRIBED, ..self.backoff() };
        while !holds()? {
            let waited = began.get_or_insert_with(Instant::now).elapsed();
            if waited - last_watch >= LIVENESS_PERIOD {
                last_watch = waited;
                self.check_open().and_then(|()| watch())?;
            }
            if !self.has_thread() {
                self.progress();
            }
            if !backoff.stays_awake(waited) {
                std::thread::sleep(polled_sleep(waited));
            }
        }
        Ok(())
    }

    /// Whether no rank needs this one's core: each reaches its allocated windows directly, and has
    /// a core of its own.
    pub fn may_busy_wait(&self) -> bool {
        !self.peer_table.oversubscribed
            && matches!(self.settings().path, None | Some(crate::Path::Direct))
            && (0..self.size()).all(|rank| self.shares_memory_with(rank))
    }

    /// Wakes the threads that wait at `rank`, which shares memory with this one, after a store
    /// that they may be waiting for. It makes a system call only if one sleeps.
    #[inline]
    pub fn wake(&self, rank: usize) -> Result<()> {
        self.peer_table.wake(rank)
    }

    /// One turn of progress on every worker that no other thread is using.
    pub fn progress(&self) {
        self.drive_idle_workers();
        self.maintain();
    }

    /// One turn of progress by a caller, which tells the progress thread to keep away.
    pub(super) fn drive(worker: &Worker, state: &mut WorkerState) -> bool {
        worker.claimed.store(true, Relaxed);
        state.unwatch();
        state.progress()
    }

    fn drive_idle_workers(&self) -> bool {
        let mut moved = false;
        for worker in locked(&self.workers).iter() {
            moved |= worker.try_lock().is_some_and(|mut state| Self::drive(worker, &mut state));
        }
        moved
    }

    fn backoff(&self) -> Backoff {
        match self.peer_table.oversubscribed {
            true => Backoff { spin: Duration::ZERO, awake: YIELD_WHEN_OVERSUBSCRIBED },
            false => Backoff { spin: SPIN, awake: YIELD },
        }
    }

    fn hand_over(&self, worker: &Worker) {
        worker.claimed.store(false, Relaxed);
        if !worker.lock().is_watched() {
            self.peer_table.doorbell.ring();
        }
    }

    pub(super) fn wait<T>(
        &self,
        worker: &Worker,
        wake: Wake,
        mut ready: impl FnMut(&mut WorkerState) -> Option<T>,
        mut watch: impl FnMut() -> Result<()>,
    ) -> Result<T> {
        if !self.has_thread() {
            // Otherwise a rank that only ever waits briefly would never run its maintenance.
            self.maintain();
        }
        let backoff = self.backoff();
        // The times of the last event and the last watch, read only if the first look fails.
        let mut clocks: Option<(Instant, Instant)> = None;
        let (mut asleep, mut woken) = (false, false);
        loop {
            let (mut moved, mut now) = (std::mem::take(&mut woken), None);
            if !(asleep && self.has_thread()) || moved {
                let mut state = worker.lock();
                if let Some(value) = ready(&mut state) {
                    return Ok(value);
                }
                self.progress_timer.postpone(worker, *now.insert(Instant::now()));
                moved |= Self::drive(worker, &mut state);
                if moved && let Some(value) = ready(&mut state) {
                    return Ok(value);
                }
            }
            if !self.has_thread() && (asleep || !std::ptr::eq(worker, &*self.primary)) {
                moved |= self.drive_idle_workers();
            }

            let now = now.filter(|_| !moved).unwrap_or_else(Instant::now);
            let (last_event, last_watch) = clocks.get_or_insert((now, now));
            if now - *last_watch >= LIVENESS_PERIOD {
                *last_watch = now;
                self.maintain();
                if let Err(error) = self.peer_table.check_open().and_then(|()| watch()) {
                    // What a peer sent before it ended still counts.
                    let mut state = worker.lock();
                    while Self::drive(worker, &mut state) && now.elapsed() < LIVENESS_PERIOD {}
                    return ready(&mut state).ok_or(error);
                }
            }
            if moved {
                (*last_event, asleep) = (now, false);
                continue;
            }
            let idle = now - *last_event;
            // Handing a stream to the progress thread would stall it.
            if (LISTEN..backoff.awake).contains(&idle) && has_native_traffic(worker) {
                *last_event = now;
            } else if !backoff.stays_awake(idle) {
                if self.has_thread() && !asleep {
                    self.hand_over(worker);
                }
                asleep = true;
                let timeout = match wake {
                    Wake::Notified if self.has_thread() => LIVENESS_PERIOD,
                    _ => polled_sleep(idle),
                };
                // Native traffic raises no event, so with no thread only the descriptor tells of it.
                let descriptor =
                    (!self.has_thread()).then(|| self.primary.lock().sleep_descriptor());
                if let Some(Some(descriptor)) = descriptor {
                    let mut descriptors = [readable(descriptor)];
                    sleep_on(&mut descriptors, timeout);
                    woken = descriptors[0].revents != 0;
                    continue;
                }
                let mut found = None;
                woken = self.peer_table.control_block.sleep_unless(timeout, || {
                    found = ready(&mut worker.lock());
                    found.is_some()
                });
                if let Some(value) = found {
                    return Ok(value);
                }
            }
        }
    }
}

//! The one way to wait: drive progress while spinning, then while yielding, then sleep and leave
//! progress to the thread. Every so often, ask the kernel whether the awaited peer still lives.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::progress::{readable, sleep_on};
use super::{Node, locked};
use crate::Result;
use crate::endpoint::{Endpoint, State};

const SPIN: Duration = Duration::from_micros(30);
const YIELD: Duration = Duration::from_millis(2);
/// From then on, a waiter also looks for native traffic, which costs system calls.
const LISTEN: Duration = Duration::from_millis(1);
const YIELD_WHEN_CROWDED: Duration = Duration::from_micros(300);
const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
const LONGEST_POLLED_SLEEP: Duration = Duration::from_millis(5);
pub(crate) const LIVENESS_PERIOD: Duration = Duration::from_millis(50);

/// How a sleeping waiter learns that its condition may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// A message arrives, or whoever makes it hold calls [`Node::wake`].
    Notified,
    /// It may come to hold in silence, so sleeps stay short beside the time waited so far.
    Polled,
}

/// How a waiter passes the time between two looks: it spins, then yields, then sleeps.
struct Ladder {
    spin: Duration,
    awake: Duration,
}

impl Ladder {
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
    (waited / 8).clamp(SHORTEST_SLEEP, LONGEST_POLLED_SLEEP)
}

/// Native traffic raises no event, and shows only on the provider's descriptor.
fn has_native_traffic(endpoint: &Endpoint) -> bool {
    let mut state = endpoint.lock();
    state.has_descriptor()
        && state.sleep_descriptor().is_none_or(|descriptor| {
            let mut descriptors = [readable(descriptor)];
            sleep_on(&mut descriptors, Duration::ZERO);
            descriptors[0].revents != 0
        })
}

impl Node {
    /// Waits until `ready` gives a value, serving other ranks meanwhile. `watch` runs every 50 ms
    /// to look for dead peers; its error ends the wait, unless `ready` holds after all.
    ///
    /// `ready` runs under the home endpoint's lock, so it may not send or receive.
    pub fn wait_until<T>(
        &self,
        wake: Wake,
        mut ready: impl FnMut() -> Option<T>,
        watch: impl FnMut() -> Result<()>,
    ) -> Result<T> {
        // Shared memory often answers sooner than one turn of progress would take.
        for _ in 0..if self.directory.crowded { 1 } else { 32 } {
            if let Some(value) = ready() {
                return Ok(value);
            }
            std::hint::spin_loop();
        }
        self.wait(&self.home, wake, |_| ready(), watch)
    }

    /// Spins until `holds` does, for at most `patience`, unless other ranks need this core.
    pub(crate) fn linger(&self, patience: Duration, mut holds: impl FnMut() -> bool) -> bool {
        let began = Instant::now();
        while !holds() {
            if self.directory.crowded || began.elapsed() >= patience {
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
        let ladder = Ladder { awake: YIELD_WHEN_CROWDED, ..self.ladder() };
        while !holds()? {
            let waited = began.get_or_insert_with(Instant::now).elapsed();
            if waited - last_watch >= LIVENESS_PERIOD {
                last_watch = waited;
                self.check_open().and_then(|()| watch())?;
            }
            if !self.has_thread() {
                self.progress();
            }
            if !ladder.stays_awake(waited) {
                std::thread::sleep(polled_sleep(waited));
            }
        }
        Ok(())
    }

    /// Whether no rank needs this one's core: each reaches its allocated windows directly, and has
    /// a core of its own.
    pub fn may_busy_wait(&self) -> bool {
        !self.directory.crowded
            && matches!(self.settings().path, None | Some(crate::Path::Direct))
            && (0..self.size()).all(|rank| self.shares_memory_with(rank))
    }

    /// Wakes the threads that wait at `rank`, which shares memory with this one, after a store
    /// that they may be waiting for. It makes a system call only if one sleeps.
    #[inline]
    pub fn wake(&self, rank: usize) -> Result<()> {
        self.directory.wake(rank)
    }

    /// One turn of progress on every endpoint that no other thread is using.
    pub fn progress(&self) {
        self.drive_idle_endpoints();
        self.look_after();
    }

    /// One turn of progress by a caller, which tells the progress thread to keep away.
    pub(super) fn drive(endpoint: &Endpoint, state: &mut State) -> bool {
        endpoint.claimed.store(true, Relaxed);
        state.unwatch();
        state.progress()
    }

    fn drive_idle_endpoints(&self) -> bool {
        let mut moved = false;
        for endpoint in locked(&self.endpoints).iter() {
            moved |= endpoint.try_lock().is_some_and(|mut state| Self::drive(endpoint, &mut state));
        }
        moved
    }

    fn ladder(&self) -> Ladder {
        match self.directory.crowded {
            true => Ladder { spin: Duration::ZERO, awake: YIELD_WHEN_CROWDED },
            false => Ladder { spin: SPIN, awake: YIELD },
        }
    }

    fn hand_over(&self, endpoint: &Endpoint) {
        endpoint.claimed.store(false, Relaxed);
        if !endpoint.lock().is_watched() {
            self.directory.doorbell.ring();
        }
    }

    pub(super) fn wait<T>(
        &self,
        endpoint: &Endpoint,
        wake: Wake,
        mut ready: impl FnMut(&mut State) -> Option<T>,
        mut watch: impl FnMut() -> Result<()>,
    ) -> Result<T> {
        if !self.has_thread() {
            // Or a rank that only ever waits briefly would never do its upkeep.
            self.look_after();
        }
        let ladder = self.ladder();
        // The times of the last event and the last watch, read only if the first look fails.
        let mut clocks: Option<(Instant, Instant)> = None;
        let (mut asleep, mut woken) = (false, false);
        loop {
            let (mut moved, mut now) = (std::mem::take(&mut woken), None);
            if !(asleep && self.has_thread()) || moved {
                let mut state = endpoint.lock();
                if let Some(value) = ready(&mut state) {
                    return Ok(value);
                }
                self.directory.nap.put_off(endpoint, *now.insert(Instant::now()));
                moved |= Self::drive(endpoint, &mut state);
                if moved && let Some(value) = ready(&mut state) {
                    return Ok(value);
                }
            }
            if !self.has_thread() && (asleep || !std::ptr::eq(endpoint, &*self.home)) {
                moved |= self.drive_idle_endpoints();
            }

            let now = now.filter(|_| !moved).unwrap_or_else(Instant::now);
            let (last_event, last_watch) = clocks.get_or_insert((now, now));
            if now - *last_watch >= LIVENESS_PERIOD {
                *last_watch = now;
                self.look_after();
                if let Err(error) = self.directory.check_open().and_then(|()| watch()) {
                    // What a peer sent before it ended still counts.
                    let mut state = endpoint.lock();
                    while Self::drive(endpoint, &mut state) && now.elapsed() < LIVENESS_PERIOD {}
                    return ready(&mut state).ok_or(error);
                }
            }
            if moved {
                (*last_event, asleep) = (now, false);
                continue;
            }
            let idle = now - *last_event;
            // Handing a stream to the progress thread would stall it.
            if (LISTEN..ladder.awake).contains(&idle) && has_native_traffic(endpoint) {
                *last_event = now;
            } else if !ladder.stays_awake(idle) {
                if self.has_thread() && !asleep {
                    self.hand_over(endpoint);
                }
                asleep = true;
                let timeout = match wake {
                    Wake::Notified if self.has_thread() => LIVENESS_PERIOD,
                    _ => polled_sleep(idle),
                };
                // Native traffic raises no event, so with no thread only the descriptor tells of it.
                let descriptor = (!self.has_thread()).then(|| self.home.lock().sleep_descriptor());
                if let Some(Some(descriptor)) = descriptor {
                    let mut descriptors = [readable(descriptor)];
                    sleep_on(&mut descriptors, timeout);
                    woken = descriptors[0].revents != 0;
                    continue;
                }
                let mut found = None;
                woken = self.directory.board.sleep_unless(timeout, || {
                    found = ready(&mut endpoint.lock());
                    found.is_some()
                });
                if let Some(value) = found {
                    return Ok(value);
                }
            }
        }
    }
}

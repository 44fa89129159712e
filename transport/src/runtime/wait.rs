//! The one way to wait: drive progress while spinning, then while yielding, then sleep and leave
//! progress to the thread. Meanwhile call the host runtime's idle hook, and every so often ask the
//! kernel whether the awaited peer still lives. A wait that is marked so also heeds its [`Stop`].

use std::cell::Cell;
use std::os::fd::{AsFd, AsRawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;
use std::time::{Duration, Instant};

use super::stuck::Stuck;
use super::{Awaited, Runtime, Stop};
use crate::host::Backoff;
use crate::host::poll::{readable, sleep_on};
use crate::shared::LIVENESS_PERIOD;
use crate::worker::{IdleMode, Worker};
use crate::{Result, Segment, locked};

/// From then on, an idle waiter also looks for native traffic, which costs system calls.
const LISTEN: Duration = Duration::from_millis(1);
/// A shorter wait does not call the idle hook, nor heed a [`Stop`].
const HOOK_DELAY: Duration = Backoff::ALONE.spin;
const MAX_SLEEP_WITH_HOOK: Duration = Duration::from_millis(1);
/// The longest sleep while something that wakes no one may end the wait at any moment.
const SHORT_SLEEP: Duration = Duration::from_micros(100);

thread_local!(static HOOK_IS_BARRED: Cell<bool> = const { Cell::new(false) });

/// Keeps a host runtime, such as MPI, moving while a caller waits in Sateen.
pub type IdleHook = Arc<dyn Fn() + Send + Sync>;

/// How a sleeping waiter learns that its condition may hold.
#[derive(Clone, Copy)]
pub enum Wake<'a> {
    /// A packet arrives, or whoever makes the condition true calls `Runtime::wake`.
    Notified,
    /// It may come to hold in silence, so sleeps stay short beside the time waited so far.
    Polled,
    /// As `Polled`, for a change to this rank's segment. An operation that writes to it also wakes
    /// the waiter.
    Written(&'a Segment),
    /// As `Polled`, but each look may be a round trip that others have to serve. So the waiter sleeps
    /// early, and no event restarts its back-off.
    Retried,
}

impl Runtime {
    /// Has every later turn of a wait call `hook`, in the waiting thread and under none of the
    /// transport's locks. Waits inside the hook do not call it again.
    pub fn set_idle_hook(&self, hook: Option<IdleHook>) {
        if self.is_forked() {
            return;
        }
        self.has_idle_hook.store(hook.is_some(), Relaxed);
        // The old one is dropped outside the lock.
        let _old = std::mem::replace(&mut *locked(&self.idle_hook), hook);
    }

    /// Runs `act`, in which this thread calls no idle hook.
    pub fn without_idle_hook<T>(act: impl FnOnce() -> T) -> T {
        let was_barred = HOOK_IS_BARRED.replace(true);
        let value = act();
        HOOK_IS_BARRED.set(was_barred);
        value
    }

    /// Waits until `ready` gives a value, serving other ranks meanwhile. `watch` runs every 50 ms
    /// to look for dead peers; its error ends the wait, unless `ready` holds after all.
    pub fn wait_until<T>(
        &self,
        awaited: Awaited<'_>,
        wake: Wake<'_>,
        mut ready: impl FnMut() -> Option<T>,
        watch: impl FnMut() -> Result<()>,
    ) -> Result<T> {
        // Shared memory often answers sooner than one turn of progress would take.
        for _ in
            0..if self.peer_table.oversubscribed || matches!(wake, Wake::Retried) { 1 } else { 32 }
        {
            if let Some(value) = ready() {
                return Ok(value);
            }
            std::hint::spin_loop();
        }
        self.wait(&self.primary, awaited, wake, ready, watch)
    }

    /// Waits until `holds`, which may communicate, does or fails.
    pub fn retry_until(
        &self,
        awaited: Awaited<'_>,
        mut holds: impl FnMut() -> Result<bool>,
        watch: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        self.wait_until(
            awaited,
            Wake::Retried,
            || holds().map(|it| it.then_some(())).transpose(),
            watch,
        )?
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
    pub(crate) fn wake(&self, rank: usize) -> Result<()> {
        self.peer_table.wake(rank)
    }

    /// One turn of progress on every worker that no other thread is using, and of the idle hook.
    pub fn progress(&self) {
        if self.is_forked() {
            return;
        }
        self.drive_idle_workers();
        self.advance_tasks(false);
        self.maintain();
        self.call_idle_hook();
    }

    /// As [`wait_until`](Self::wait_until), for what comes through `worker`.
    pub(super) fn wait<T>(
        &self,
        worker: &Worker,
        awaited: Awaited<'_>,
        wake: Wake<'_>,
        mut ready: impl FnMut() -> Option<T>,
        mut watch: impl FnMut() -> Result<()>,
    ) -> Result<T> {
        self.check_unforked()?;
        if !self.has_thread() {
            // Otherwise a rank that only ever waits briefly would never run its maintenance.
            self.maintain();
        }
        if let Some(value) = ready() {
            return Ok(value);
        }
        let (backoff, began) = (self.backoff(wake), Instant::now());
        let (mut now, mut last_event, mut last_watch) = (began, began, began);
        let (mut stuck, mut last_asked) = (Stuck::default(), began);
        let outcome = loop {
            let is_long = now - began >= HOOK_DELAY;
            let has_hook = is_long && self.call_idle_hook();
            let stop = if is_long && awaited.is_stoppable { Stop::current() } else { Stop::NEVER };
            let (idle, mut found) = (now - last_event, None);
            let had_event = if idle < backoff.awake {
                let moved = self.poll(worker, now, idle);
                if !moved {
                    backoff.pause(idle);
                }
                moved
            } else {
                let timeout = self.sleep_time(wake, idle, has_hook).min(stop.longest_sleep(now));
                let was_woken = self.sleep(worker, wake, timeout, || {
                    found = (!matches!(wake, Wake::Retried)).then(&mut ready).flatten();
                    found.is_some()
                });
                now = Instant::now();
                was_woken
            };
            if let Some(value) = found.or_else(&mut ready) {
                break Ok(value);
            }
            now = Instant::now();
            if had_event && !matches!(wake, Wake::Retried) {
                last_event = now;
            }
            // A wait that gives up looks too, or a series of short ones would never find a death.
            let goes_on = stop.check(now, &mut last_asked);
            if now - last_watch >= LIVENESS_PERIOD || goes_on.is_err() {
                last_watch = now;
                self.maintain();
                if let Err(error) = self.check_open().and_then(|()| watch()).and(goes_on) {
                    worker.drain(&mut worker.lock());
                    break ready().ok_or(error);
                }
                stuck.review(&self.peer_table, worker, awaited, now - began);
            }
        };
        // Less the last turn awake, which spares a short wait a look at the clock.
        if now > began {
            worker.counters().count_wait(now - began);
        }
        outcome
    }

    fn backoff(&self, wake: Wake<'_>) -> Backoff {
        match (self.peer_table.oversubscribed, wake) {
            (true, _) => Backoff::OVERSUBSCRIBED,
            (_, Wake::Retried) => Backoff { spin: Backoff::ALONE.spin, ..Backoff::OVERSUBSCRIBED },
            _ => Backoff::ALONE,
        }
    }

    fn sleep_time(&self, wake: Wake<'_>, idle: Duration, has_hook: bool) -> Duration {
        let time = match (wake, self.peer_table.provider.get().map(|it| it.limits())) {
            (Wake::Notified, _) if self.has_thread() => LIVENESS_PERIOD,
            // An adapter's writes raise no event, and some providers have no descriptor.
            (Wake::Written(_), Some(limits)) if limits.rdma || !limits.can_sleep => SHORT_SLEEP,
            _ => Backoff::sleep_after(idle),
        };
        if has_hook { time.min(MAX_SLEEP_WITH_HOOK) } else { time }
    }

    /// Returns whether there is a hook for this wait to call.
    fn call_idle_hook(&self) -> bool {
        let hook =
            self.has_idle_hook.load(Relaxed).then(|| locked(&self.idle_hook).clone()).flatten();
        let Some(hook) = hook.filter(|_| !HOOK_IS_BARRED.replace(true)) else { return false };
        // An unwind would free buffers that transfers still use. The panic has been reported.
        Stop::NEVER
            .during(|| catch_unwind(AssertUnwindSafe(move || hook())))
            .unwrap_or_else(std::mem::forget);
        HOOK_IS_BARRED.set(false);
        true
    }

    /// A turn of a waiter that is awake. Returns whether anything happened.
    #[inline]
    fn poll(&self, worker: &Worker, now: Instant, idle: Duration) -> bool {
        self.progress_timer.postpone(worker, now, self.least_delay(worker));
        let mut moved = worker.drive(&mut worker.lock());
        if !self.has_thread() && !std::ptr::eq(worker, &*self.primary) {
            moved |= self.drive_idle_workers();
        }
        moved |= self.advance_tasks(false);
        // Handing a stream of native traffic to the progress thread would stall it.
        moved || idle >= LISTEN && worker.lock().has_unseen_traffic()
    }

    /// A turn of a waiter that sleeps, unless it is `ready`. Returns whether anything happened.
    fn sleep(
        &self,
        worker: &Worker,
        wake: Wake<'_>,
        timeout: Duration,
        ready: impl FnOnce() -> bool,
    ) -> bool {
        let control_block = &self.peer_table.control_block;
        // It asks only once it counts as a sleeper, or a writer could take the request and wake no one.
        let ready = || {
            if let Wake::Written(segment) = wake {
                segment.stripes().set_awaited(true);
                fence(SeqCst);
            }
            ready()
        };
        if self.has_thread() {
            worker.hand_over();
            // The thread polls a provider that has no descriptor only now and then.
            let polls = matches!(wake, Wake::Written(_))
                && self.peer_table.provider.get().is_some_and(|it| !it.limits().can_sleep);
            return polls && worker.lock().progress() || control_block.sleep_unless(timeout, ready);
        }
        if self.drive_idle_workers() | self.advance_tasks(false) {
            return true;
        }
        // It counts as a sleeper meanwhile, so that a wake rings the doorbell.
        let mut woken = false;
        self.peer_table.doorbell.silence();
        control_block.sleep_unless(timeout, || {
            woken = ready() || self.sleep_on_primary(timeout);
            true
        });
        woken
    }

    /// Sleeps on the primary worker's events, as the progress thread would. Returns whether one came.
    fn sleep_on_primary(&self, timeout: Duration) -> bool {
        let mut state = self.primary.lock();
        let (provider, timeout) = match state.watch() {
            IdleMode::Until(provider) => (provider, timeout),
            IdleMode::Brief => (state.sleep_descriptor(), timeout),
            IdleMode::None => (None, timeout.min(SHORT_SLEEP)),
        };
        drop(state);
        // A negative descriptor is passed over.
        let doorbell = self.peer_table.doorbell.as_fd().as_raw_fd();
        let mut descriptors = [doorbell, provider.unwrap_or(-1)].map(readable);
        sleep_on(&mut descriptors, timeout);
        descriptors.iter().any(|descriptor| descriptor.revents != 0)
    }

    pub(super) fn drive_idle_workers(&self) -> bool {
        let mut moved = false;
        for worker in locked(&self.workers).iter() {
            moved |= worker.try_lock().is_some_and(|mut state| worker.drive(&mut state));
        }
        moved
    }
}

//! The progress thread. It takes a worker over once callers have left it alone for a while, and then
//! sleeps on its descriptor: polling beside a caller would slow every round trip.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::Runtime;
use super::progress_timer::{PROMPT_DELAY, TAKEOVER_DELAY, delay_after};
use crate::host::poll::{readable, sleep_on};
use crate::host::spawn_thread;
use crate::worker::{IdleMode, Worker};
use crate::{Error, Result, locked};

const MIN_SLEEP: Duration = Duration::from_micros(20);
const MAX_SLEEP: Duration = crate::liveness::MAINTENANCE_PERIOD;

pub(super) fn spawn(runtime: Arc<Runtime>) -> Result<JoinHandle<()>> {
    spawn_thread("sateen-progress", move || run(&runtime))
        .map_err(|e| Error::system("start the progress thread", e))
}

fn run(runtime: &Runtime) {
    prefer_short_turns();
    let (mut workers, mut descriptors) = (Vec::<Arc<Worker>>::new(), Vec::new());
    let (mut last_work, mut claims) = (Instant::now(), None::<Claims>);
    let mut is_called = false;
    while runtime.has_thread() {
        runtime.forget_retired_workers();
        workers.clone_from(&locked(&runtime.workers));
        descriptors.clear();
        descriptors.push(readable(runtime.peer_table.doorbell.as_fd().as_raw_fd()));
        let (mut timeout, mut claimed_worker) = (MAX_SLEEP, None);
        for worker in &workers {
            // One turn of a long transfer can outlast the delay, and leaves no new claim meanwhile.
            let is_in_use = claims.is_some() && !is_called && worker.try_lock().is_none();
            let is_claimed = worker.take_claim() || is_in_use;
            let idle_mode = if is_claimed { None } else { serve(worker, &mut last_work) };
            timeout = timeout.min(match idle_mode {
                None if claimed_worker.is_none() => {
                    claimed_worker = Some((worker, is_in_use));
                    MAX_SLEEP
                }
                None => TAKEOVER_DELAY,
                Some(IdleMode::None) => Duration::ZERO,
                Some(IdleMode::Brief) => (last_work.elapsed() / 8).clamp(MIN_SLEEP, TAKEOVER_DELAY),
                Some(IdleMode::Until(descriptor)) => {
                    descriptors.extend(descriptor.map(readable));
                    MAX_SLEEP
                }
            });
        }
        let is_serving =
            claimed_worker.is_none_or(|(worker, _)| !Arc::ptr_eq(worker, &runtime.primary));
        if is_serving && runtime.advance_tasks(false) {
            // The claim is this thread's own.
            runtime.primary.take_claim();
            timeout = Duration::ZERO;
        }
        runtime.maintain();
        let providers = 1..descriptors.len();
        if let Some((worker, is_in_use)) = claimed_worker {
            let claims = claims.get_or_insert_with(Claims::new);
            let delay = claims.next_delay(runtime.least_delay(worker), worker.turns(), is_in_use);
            if timeout > delay {
                descriptors.push(readable(runtime.progress_timer.begin(worker, delay)));
            }
        } else {
            claims = None;
        }
        sleep_on(&mut descriptors, timeout);
        runtime.progress_timer.finish();
        is_called = descriptors[0].revents != 0;
        if is_called {
            runtime.peer_table.doorbell.silence();
        }
        if descriptors[providers].iter().any(|descriptor| descriptor.revents != 0) {
            // Native writes cause no event here, yet a sleeping caller may wait for one, and a
            // caller that polls serves the next one sooner.
            runtime.peer_table.control_block.wake();
        }
    }
}

impl Runtime {
    /// The shortest delay before the thread takes `worker` over. A prompt one costs callers more wakes
    /// of the thread, so it is kept for when other ranks may be waiting.
    #[inline]
    pub(super) fn least_delay(&self, worker: &Worker) -> Duration {
        let serves =
            std::ptr::eq(worker, &*self.primary) && self.served_segments.load(Relaxed) != 0;
        if serves { PROMPT_DELAY } else { TAKEOVER_DELAY }
    }
}

/// An unbroken run of looks at which the thread has found a worker claimed.
struct Claims {
    first_look: Instant,
    last_look: Instant,
    /// The worker's count of turns at the last look.
    turns: u32,
}

impl Claims {
    fn new() -> Self {
        let now = Instant::now();
        Self { first_look: now, last_look: now, turns: 0 }
    }

    /// How long to leave the worker to its callers, after one more such look.
    fn next_delay(&mut self, least: Duration, turns: u32, is_in_use: bool) -> Duration {
        let now = Instant::now();
        let slept = now - std::mem::replace(&mut self.last_look, now);
        // A caller that only starts an operation now and then polls once for each look.
        let new_turns = turns.wrapping_sub(std::mem::replace(&mut self.turns, turns));
        if is_in_use {
            return delay_after(now - self.first_look, least);
        }
        if slept > 2 * least * new_turns.max(1) {
            self.first_look = now;
        }
        // One call in a long sleep leaves a claim too, so a short one follows to see if calls go on.
        if slept > 3 * least { least } else { delay_after(now - self.first_look, least) }
    }
}

/// Does a worker's work, and says how the thread may then sleep; `None` if a caller has claimed it.
fn serve(worker: &Worker, last_work: &mut Instant) -> Option<IdleMode> {
    let mut state = worker.lock();
    // Callers claim under the lock, so a claim after this one finds the worker watched.
    if worker.is_claimed() {
        return None;
    }
    if state.progress() {
        *last_work = Instant::now();
    }
    Some(state.watch())
}

/// Asks for short time slices, which from Linux 6.12 let this thread interrupt a computing rank on
/// the same core as soon as it wakes. Older kernels ignore the request.
fn prefer_short_turns() {
    const SLICE_NANOSECONDS: u64 = 100_000;
    let size = size_of::<libc::sched_attr>();
    // SAFETY: the structure is plain data of the size given, and thread 0 is this one.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0
            && attributes.sched_policy == libc::SCHED_OTHER as u32
        {
            attributes.sched_runtime = SLICE_NANOSECONDS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

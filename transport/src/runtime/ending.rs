//! Ends a rank's part so that no packet is on its way to an endpoint that closes, on which an adapter's
//! provider may crash. No packet can prove that it is the last, so leaving the job is the signal: a
//! rank leaves once all its own packets are answered, and closes once its peers have left too.

use std::time::{Duration, Instant};

use super::{Awaited, Runtime, Wake};
use crate::worker::{Worker, WorkerState};
use crate::{Result, locked};

/// How long a rank waits for peers that have passed the last barrier, at each of its two steps.
const TIMEOUT: Duration = Duration::from_secs(5);
/// The same after a barrier that failed, when they may not be ending at all.
const SHORT_TIMEOUT: Duration = Duration::from_millis(250);
/// The peers that are looked at in one turn. A look at one on another host takes a descriptor.
const WATCHED_AT_ONCE: usize = 64;

impl Runtime {
    /// Before the last barrier: waits for every context's operations, and asks for all messages
    /// to be confirmed. A peer is then sure to know of this rank.
    pub fn flush_for_the_end(&self) -> Result<()> {
        let flushed = self.flush_contexts(|_| true);
        self.primary.lock().confirm_all();
        self.deliver_last_messages(Duration::MAX);
        // Again, for the messages that had not left the first time.
        self.primary.lock().confirm_all();
        self.deliver_last_messages(Duration::MAX);
        flushed
    }

    /// Ends this rank's part, after a barrier whose messages were confirmed. If `barrier_passed`, the
    /// peers are ending too. Their windows that are mapped here stay mapped.
    pub fn leave(&self, barrier_passed: bool) -> Result<()> {
        // A peer that is stopped in its own finalize is awaited like any other.
        self.deliver_last_messages(Duration::MAX);
        if self.peer_table.provider.get().is_some_and(|provider| provider.limits().pins) {
            self.await_quiet(if barrier_passed { TIMEOUT } else { SHORT_TIMEOUT });
        }
        self.stop();
        locked(&self.bootstrap).take().map_or(Ok(()), |mut bootstrap| bootstrap.finish())
    }

    /// Waits until peers have the confirmed messages, which they cannot fetch once this rank is gone.
    pub(super) fn deliver_last_messages(&self, timeout: Duration) {
        // A peer that has left can no longer confirm anything, and has all it needs.
        let began = Instant::now();
        self.serve_until(&self.primary, timeout, |state| {
            // What is left are answers, and a provider may never say that one has gone.
            state.is_confirmed() && (state.is_drained() || began.elapsed() > TIMEOUT)
        });
    }

    fn await_quiet(&self, timeout: Duration) {
        let workers = locked(&self.workers).clone();
        let mut peers = Vec::new();
        for worker in &workers {
            worker.lock().confirm_all();
            self.serve_until(worker, timeout, |state| state.is_fabric_quiet());
            peers.extend(worker.lock().fabric_peers().filter(|&rank| rank != self.rank()));
        }
        peers.sort_unstable();
        peers.dedup();
        self.peer_table.liveness.withdraw();
        self.serve_until(&self.primary, timeout, |_| {
            let last = peers.len().saturating_sub(WATCHED_AT_ONCE)..;
            peers.extract_if(last, |&mut rank| self.check_alive(rank).is_err()).for_each(drop);
            peers.is_empty()
        });
    }

    pub(super) fn serve_until(
        &self,
        worker: &Worker,
        timeout: Duration,
        mut holds: impl FnMut(&mut WorkerState) -> bool,
    ) {
        let began = Instant::now();
        let ready = || (holds(&mut worker.lock()) || began.elapsed() > timeout).then_some(());
        let watch = || {
            worker.lock().abandon_dead_peers();
            Ok(())
        };
        // It fails only if the job is being stopped already.
        let _ = self.wait(
            worker,
            Awaited::new(&"the end of the job", None),
            Wake::Polled,
            ready,
            watch,
        );
    }
}

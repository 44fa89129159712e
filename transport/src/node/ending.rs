//! Ending a rank's part so that no message is on its way to an endpoint that closes, on which an
//! adapter's provider may crash. No message can say that it is the last, so leaving the job says it: a rank
//! leaves once all its own are answered, and closes once its peers have left too.

use std::time::{Duration, Instant};

use super::{Node, Wake, locked};
use crate::Result;
use crate::endpoint::{Endpoint, State};

/// How long a rank waits for peers that have passed the last barrier, at each of its two steps.
const PATIENCE: Duration = Duration::from_secs(5);
/// The same after a barrier that failed, when they may not be ending at all.
const SHORT_PATIENCE: Duration = Duration::from_millis(250);
/// The peers that are looked at in one turn. A look at one on another host takes a descriptor.
const WATCHED_AT_ONCE: usize = 64;

impl Node {
    /// Before the last barrier: waits for every context's operations, and asks for all letters
    /// to be confirmed. A peer is then sure to know of this rank.
    pub fn flush_for_the_end(&self) -> Result<()> {
        let flushed = self.flush_contexts(|_| true);
        self.home.lock().confirm_all();
        self.deliver_last_letters(Duration::MAX);
        flushed
    }

    /// Ends this rank's part, after a barrier whose letters were confirmed. If that `was_met`, the
    /// peers are ending too. Their windows that are mapped here stay mapped.
    pub fn leave(&self, was_met: bool) -> Result<()> {
        // A peer that is stopped in its own finalize is awaited like any other.
        self.deliver_last_letters(Duration::MAX);
        if self.directory.provider.get().is_some_and(|provider| provider.limits().pins) {
            self.await_quiet(if was_met { PATIENCE } else { SHORT_PATIENCE });
        }
        self.stop();
        locked(&self.bootstrap).take().map_or(Ok(()), |mut bootstrap| bootstrap.finish())
    }

    /// Waits until peers have the confirmed letters, which they cannot fetch once this rank is gone.
    pub(super) fn deliver_last_letters(&self, patience: Duration) {
        // A peer that has left can no longer confirm anything, and has all it needs.
        let began = Instant::now();
        self.serve_until(&self.home, patience, |state| {
            let confirmed = state.channels.iter().all(|c| {
                c.origin.is_flushed()
                    || c.origin.check().and_then(|()| self.check_alive(c.rank)).is_err()
            });
            // What is left are answers, and a provider may never say that one has gone.
            confirmed && (state.is_drained() || began.elapsed() > PATIENCE)
        });
    }

    fn await_quiet(&self, patience: Duration) {
        let endpoints = locked(&self.endpoints).clone();
        let mut peers = Vec::new();
        for endpoint in &endpoints {
            endpoint.lock().confirm_all();
            self.serve_until(endpoint, patience, |state| state.is_fabric_quiet());
            peers.extend(endpoint.lock().fabric_peers().filter(|&rank| rank != self.rank()));
        }
        peers.sort_unstable();
        peers.dedup();
        self.directory.liveness.withdraw();
        self.serve_until(&self.home, patience, |_| {
            let last = peers.len().saturating_sub(WATCHED_AT_ONCE)..;
            peers.extract_if(last, |&mut rank| self.check_alive(rank).is_err()).for_each(drop);
            peers.is_empty()
        });
    }

    fn serve_until(
        &self,
        endpoint: &Endpoint,
        patience: Duration,
        mut holds: impl FnMut(&mut State) -> bool,
    ) {
        let began = Instant::now();
        let ready = |state: &mut State| (holds(state) || began.elapsed() > patience).then_some(());
        let watch = || {
            endpoint.lock().abandon_the_dead();
            Ok(())
        };
        // It fails only if the job is being stopped already.
        let _ = self.wait(endpoint, Wake::Polled, ready, watch);
    }
}

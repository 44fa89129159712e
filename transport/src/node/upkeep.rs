//! What a rank sees to once a second, in the progress thread or in whichever call is waiting.

use std::time::{Duration, Instant};

use super::{Node, locked};
use crate::host::pulse::Pulse;

pub(crate) const UPKEEP_PERIOD: Duration = Duration::from_secs(1);
/// The most turns of progress that the upkeep gives an endpoint.
const MAX_TURNS: usize = 64;

impl Node {
    /// Does the upkeep if it is due. The caller holds no endpoint's lock.
    pub(super) fn look_after(&self) {
        let Ok(mut last) = self.last_upkeep.try_lock() else { return };
        if last.elapsed() < UPKEEP_PERIOD || self.check_open().is_err() {
            return;
        }
        *last = Instant::now();
        self.directory.liveness.tend();
        for index in 0.. {
            let Some(endpoint) = locked(&self.endpoints).get(index).cloned() else { break };
            // A busy context has its own caller, but the home endpoint answers for the whole rank.
            let state = if index == 0 { Some(endpoint.lock()) } else { endpoint.try_lock() };
            if let Some(mut state) = state {
                // Only a rank with nothing left to do shows that what a peer waits for was lost.
                let is_idle = (0..MAX_TURNS).any(|_| !state.progress());
                if index == 0 && is_idle && locked(&self.directory.pulse).iter().any(Pulse::answer)
                {
                    state.make_room_for_messages();
                }
                state.abandon_the_dead();
                state.review_links();
            }
        }
    }
}

//! Maintenance, which runs once a second, in the progress thread or in whichever call is waiting.

use std::time::Instant;

use super::Runtime;
use crate::liveness::MAINTENANCE_PERIOD;
use crate::locked;

impl Runtime {
    /// Runs a round of maintenance if one is due. The caller holds no worker's lock.
    pub(super) fn maintain(&self) {
        self.heed_abort();
        let Ok(mut last) = self.last_maintenance.try_lock() else { return };
        if last.elapsed() < MAINTENANCE_PERIOD || self.check_open().is_err() {
            return;
        }
        *last = Instant::now();
        self.peer_table.liveness.maintain();
        self.peer_table.reclaim_slots();
        self.maintain_contexts();
        for index in 0.. {
            let Some(worker) = locked(&self.workers).get(index).cloned() else { break };
            // A busy context has its own caller, but the primary worker answers for the whole rank.
            let state = if index == 0 { Some(worker.lock()) } else { worker.try_lock() };
            if let Some(mut state) = state {
                state.maintain();
            }
        }
        self.advance_tasks(true);
    }
}

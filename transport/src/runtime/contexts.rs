//! The workers of contexts. A dropped context's worker retires, except that the last one waits a
//! little for the next context: programs that make one for each task then pay for no connections.

use std::sync::Arc;

use super::Runtime;
use crate::counters::Counters;
use crate::worker::Worker;
use crate::{Result, locked};

#[derive(Default)]
pub(super) struct Contexts {
    /// No number is used twice, since a target may not have forgotten it yet.
    last_number: u32,
    /// With whether a round of maintenance has seen it.
    spare: Option<(Arc<Worker>, bool)>,
    retiring: Vec<Arc<Worker>>,
    /// What the workers that are gone have counted.
    pub(super) retired: Counters,
}

impl Contexts {
    fn retire(&mut self, worker: Arc<Worker>) {
        let mut state = worker.lock();
        state.retire();
        worker.claim(&mut state);
        drop(state);
        worker.hand_over();
        self.retiring.push(worker);
    }
}

impl Runtime {
    pub(super) fn take_worker(&self) -> Result<Arc<Worker>> {
        self.forget_retired_workers();
        let mut contexts = locked(&self.contexts);
        if let Some((spare, _)) = contexts.spare.take() {
            if spare.lock().renew() {
                return Ok(spare);
            }
            contexts.retire(spare);
        }
        let mut workers = locked(&self.workers);
        self.peer_table.check_open()?;
        contexts.last_number = contexts.last_number.wrapping_add(1).max(1);
        let worker =
            Arc::new(Worker::new(Arc::clone(&self.peer_table), contexts.last_number, None));
        workers.push(Arc::clone(&worker));
        Ok(worker)
    }

    pub(super) fn give_back_worker(&self, worker: Arc<Worker>) {
        let mut contexts = locked(&self.contexts);
        if let Some((older, _)) = contexts.spare.replace((worker, false)) {
            contexts.retire(older);
        }
    }

    /// For each round of maintenance.
    pub(super) fn maintain_contexts(&self) {
        let mut contexts = locked(&self.contexts);
        if let Some((old, _)) =
            contexts.spare.take_if(|(_, is_seen)| std::mem::replace(is_seen, true))
        {
            contexts.retire(old);
        }
        drop(contexts);
        self.forget_retired_workers();
    }

    pub(super) fn forget_retired_workers(&self) {
        let Contexts { retiring, retired, .. } = &mut *locked(&self.contexts);
        for gone in retiring.extract_if(.., |it| it.try_lock().is_some_and(|it| it.is_retired())) {
            gone.counters().add_to(retired);
            locked(&self.workers).retain(|worker| !Arc::ptr_eq(worker, &gone));
        }
    }
}

//! Work that goes on between its caller's calls, as a nonblocking collective does. Every wait gives
//! it turns, and so does the progress thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Runtime, Stop};
use crate::locked;

/// A schedule on the rank's messages.
pub trait Task: Send + Sync {
    /// Goes as far as it can without waiting, and returns whether it moved. If it `watches`, it first
    /// looks whether the peer that it awaits is dead.
    fn advance(&self, watches: bool) -> bool;

    /// Whether it needs no more turns.
    fn is_done(&self) -> bool;
}

impl Runtime {
    /// Gives `task` turns until it is done.
    pub fn adopt(&self, task: Arc<dyn Task>) {
        let mut tasks = locked(&self.tasks);
        if !tasks.iter().any(|known| Arc::ptr_eq(known, &task)) {
            tasks.push(task);
        }
        self.peer_table.has_tasks.store(true, Relaxed);
        drop(tasks);
        // So that the thread next sleeps with an ear for every message.
        self.primary.claim(&mut self.primary.lock());
    }

    /// Returns whether any moved. The caller holds no worker's lock.
    #[inline]
    pub(super) fn advance_tasks(&self, watches: bool) -> bool {
        self.peer_table.has_tasks.load(Relaxed) && self.advance_each_task(watches)
    }

    fn advance_each_task(&self, watches: bool) -> bool {
        let mut moved = false;
        for index in 0.. {
            let Some(task) = locked(&self.tasks).get(index).cloned() else { break };
            moved |= Stop::NEVER.during(|| Self::without_idle_hook(|| task.advance(watches)));
        }
        let mut tasks = locked(&self.tasks);
        // They are dropped outside the lock.
        let _done: Vec<_> = tasks.extract_if(.., |task| task.is_done()).collect();
        self.peer_table.has_tasks.store(!tasks.is_empty(), Relaxed);
        drop(tasks);
        if moved {
            self.peer_table.wake_callers();
        }
        moved
    }
}

//! C has no guards, so each handle to a window records the locks that it holds.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use sateen::raw::refuse;
use sateen::{LockMode, Result, Window};

/// The mode of the lock held on each rank; `None` while a thread waits for it.
#[derive(Default)]
pub(crate) struct HeldLocks(Mutex<BTreeMap<usize, Option<LockMode>>>);

impl HeldLocks {
    fn held(&self) -> MutexGuard<'_, BTreeMap<usize, Option<LockMode>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records the lock if `take` gets it, and returns whether it did.
    pub(crate) fn acquire(
        &self,
        rank: usize,
        mode: LockMode,
        take: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        let mut held = self.held();
        if held.contains_key(&rank) {
            refuse!(Argument, "this handle has locked rank {rank} already; locks do not nest");
        }
        held.insert(rank, None);
        drop(held);
        let outcome = take();
        match outcome {
            Ok(true) => self.held().insert(rank, Some(mode)),
            _ => self.held().remove(&rank),
        };
        outcome
    }

    pub(crate) fn release(&self, window: &Window, rank: usize) -> Result<()> {
        window.bytes(rank)?;
        let mut held = self.held();
        let Some(&Some(mode)) = held.get(&rank) else {
            refuse!(Argument, "this handle holds no lock on rank {rank}");
        };
        held.remove(&rank);
        drop(held);
        window.release(rank, mode)
    }

    pub(crate) fn release_all(self, window: &Window) -> Result<()> {
        let held = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let release = |(rank, mode): (_, Option<_>)| Some(window.release(rank, mode?));
        held.into_iter().filter_map(release).fold(Ok(()), Result::and)
    }
}

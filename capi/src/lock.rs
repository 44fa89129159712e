//! Shared and exclusive locks. C has no guards, so each handle records what it holds.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};

use sateen::raw::refuse;
use sateen::{LockMode, Result, Window};

use crate::arguments::{handle, rank_from};
use crate::status::boundary;
use crate::window::sateen_window;

/// Whom a lock admits: a SATEEN_LOCK_* constant.
pub type sateen_lock_mode = u32;

/// Any number of sharers.
pub const SATEEN_LOCK_SHARED: sateen_lock_mode = 1;
/// One holder alone.
pub const SATEEN_LOCK_EXCLUSIVE: sateen_lock_mode = 2;

/// The mode of the lock held on each rank; `None` while a thread waits for it.
#[derive(Default)]
pub(crate) struct HeldLocks(Mutex<BTreeMap<usize, Option<LockMode>>>);

impl HeldLocks {
    fn held(&self) -> MutexGuard<'_, BTreeMap<usize, Option<LockMode>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn acquire(&self, window: &Window, rank: usize, mode: LockMode) -> Result<()> {
        let mut held = self.held();
        if held.contains_key(&rank) {
            refuse!(Argument, "this handle has locked rank {rank} already; locks do not nest");
        }
        held.insert(rank, None);
        drop(held);
        let outcome = window.acquire(rank, mode);
        match outcome {
            Ok(()) => self.held().insert(rank, Some(mode)),
            Err(_) => self.held().remove(&rank),
        };
        outcome
    }

    fn release(&self, window: &Window, rank: usize) -> Result<()> {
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
        let held = std::mem::take(&mut *self.held());
        let release = |(rank, mode): (_, Option<_>)| Some(window.release(rank, mode?));
        held.into_iter().filter_map(release).fold(Ok(()), Result::and)
    }
}

/// Waits for a lock on the piece of `rank`. Locks exclude only other locks, not operations. A
/// handle holds at most one on each rank, so threads that compete each use their own. The wait
/// fails if a rank of the team dies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_lock(
    window: *mut sateen_window,
    rank: c_int,
    mode: sateen_lock_mode,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_lock", || unsafe {
        let mode = match mode {
            SATEEN_LOCK_SHARED => LockMode::Shared,
            SATEEN_LOCK_EXCLUSIVE => LockMode::Exclusive,
            _ => refuse!(Argument, "{mode} is not a lock mode; use SATEEN_LOCK_*"),
        };
        let window = handle(window, "window")?;
        window.locks.acquire(&window.window, rank_from(rank)?, mode)
    })
}

/// Flushes the handle's operations on the piece of `rank`, then releases its lock there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_unlock(window: *mut sateen_window, rank: c_int) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_unlock", || unsafe {
        let window = handle(window, "window")?;
        window.locks.release(&window.window, rank_from(rank)?)
    })
}

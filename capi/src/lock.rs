//! Shared and exclusive locks.

use std::ffi::c_int;

use sateen::{LockMode, Result};

use crate::arguments::{Output, handle, rank_from};
use crate::constants::LOCK_MODE;
use crate::window::sateen_window;

/// Whom a lock admits: a SATEEN_LOCK_* constant.
pub type sateen_lock_mode = u32;

/// Any number of sharers.
pub const SATEEN_LOCK_SHARED: sateen_lock_mode = 0x14_5a01;
/// One holder alone.
pub const SATEEN_LOCK_EXCLUSIVE: sateen_lock_mode = 0x14_5a02;

fn mode_from(mode: sateen_lock_mode) -> Result<LockMode> {
    match mode {
        SATEEN_LOCK_SHARED => Ok(LockMode::Shared),
        SATEEN_LOCK_EXCLUSIVE => Ok(LockMode::Exclusive),
        _ => Err(LOCK_MODE.refusal(mode)),
    }
}

calls!(
    /// Waits for a lock on the piece of `rank`. Locks exclude only other locks, not operations. A
    /// handle holds at most one on each rank, so threads that compete each use their own. The wait
    /// fails if a rank of the team dies.
    fn sateen_lock(window: *mut sateen_window, rank: c_int, mode: sateen_lock_mode) {
        let (mode, window, rank) = (mode_from(mode)?, handle(window, "window")?, rank_from(rank)?);
        let take = || window.window.acquire(rank, mode).map(|()| true);
        window.locks.acquire(rank, mode, take).map(drop)
    }

    /// As sateen_lock, but sets `locked` to 1 or 0 instead of waiting. It may also give 0 while
    /// another caller is trying for the lock.
    fn sateen_try_lock(
        window: *mut sateen_window,
        rank: c_int,
        mode: sateen_lock_mode,
        locked: *mut c_int,
    ) {
        let (mode, window, rank) = (mode_from(mode)?, handle(window, "window")?, rank_from(rank)?);
        let locked = Output::new(locked, "locked")?;
        let take = || window.window.try_acquire(rank, mode);
        window.locks.acquire(rank, mode, take).map(|taken| locked.set(taken.into()))
    }

    /// Flushes the handle's operations on the piece of `rank`, then releases its lock there.
    fn sateen_unlock(window: *mut sateen_window, rank: c_int) {
        let window = handle(window, "window")?;
        window.locks.release(&window.window, rank_from(rank)?)
    }
);

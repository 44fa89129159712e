//! Shared and exclusive locks.

use std::ffi::c_int;

use sateen::LockMode;

use crate::arguments::{handle, rank_from};
use crate::constants::LOCK_MODE;
use crate::window::sateen_window;

/// Whom a lock admits: a SATEEN_LOCK_* constant.
pub type sateen_lock_mode = u32;

/// Any number of sharers.
pub const SATEEN_LOCK_SHARED: sateen_lock_mode = 0x14_5a01;
/// One holder alone.
pub const SATEEN_LOCK_EXCLUSIVE: sateen_lock_mode = 0x14_5a02;

calls!(
    /// Waits for a lock on the piece of `rank`. Locks exclude only other locks, not operations. A
    /// handle holds at most one on each rank, so threads that compete each use their own. The wait
    /// fails if a rank of the team dies.
    fn sateen_lock(window: *mut sateen_window, rank: c_int, mode: sateen_lock_mode) {
        let mode = match mode {
            SATEEN_LOCK_SHARED => LockMode::Shared,
            SATEEN_LOCK_EXCLUSIVE => LockMode::Exclusive,
            _ => return Err(LOCK_MODE.refusal(mode)),
        };
        let window = handle(window, "window")?;
        window.locks.acquire(&window.window, rank_from(rank)?, mode)
    }

    /// Flushes the handle's operations on the piece of `rank`, then releases its lock there.
    fn sateen_unlock(window: *mut sateen_window, rank: c_int) {
        let window = handle(window, "window")?;
        window.locks.release(&window.window, rank_from(rank)?)
    }
);

//! Flushes.

use std::ffi::c_int;

use super::arguments::{handle, rank_from};
use super::status::boundary;
use super::window::sateen_window;

/// Waits until the context's earlier operations on the piece of `rank` are applied there. After
/// that and a barrier, the owner sees them with plain loads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_flush(window: *mut sateen_window, rank: c_int) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_flush", || unsafe { handle(window, "window")?.window.flush(rank_from(rank)?) })
}

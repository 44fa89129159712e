//! Flushes and the fence.

use std::ffi::c_int;

use crate::arguments::{handle, rank_from};
use crate::window::sateen_window;

calls!(
    /// Waits until the context's earlier operations on the piece of `rank` are applied there. After
    /// that and a barrier, the owner sees them with plain loads.
    fn sateen_flush(window: *mut sateen_window, rank: c_int) {
        short_way!(window.as_ref()?.window.try_flush(rank as usize));
        handle(window, "window")?.window.flush(rank_from(rank)?)
    }

    /// Waits until the context's earlier operations on the piece of `rank` no longer need their origin
    /// buffers.
    fn sateen_flush_local(window: *mut sateen_window, rank: c_int) {
        handle(window, "window")?.window.flush_local(rank_from(rank)?)
    }

    /// sateen_context_flush on the handle's context.
    fn sateen_flush_all(window: *mut sateen_window) {
        short_way!(window.as_ref()?.window.try_flush_all());
        handle(window, "window")?.window.flush_all()
    }

    /// sateen_context_flush_local on the handle's context.
    fn sateen_flush_local_all(window: *mut sateen_window) {
        handle(window, "window")?.window.flush_local_all()
    }

    /// sateen_context_fence on the handle's context.
    fn sateen_fence(window: *mut sateen_window) {
        short_way!(window.as_ref()?.window.try_flush_all());
        handle(window, "window")?.window.fence()
    }
);

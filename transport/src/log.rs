//! Tracing that cannot unwind into the library.

/// `log!(warn, ..)` is `tracing::warn!(..)`, except that a subscriber's panic ends there. Events
/// come from the middle of transfers, which would go on reading the buffers that an unwind frees.
macro_rules! log {
    ($level:ident, $($event:tt)+) => {{
        let event = std::panic::AssertUnwindSafe(|| tracing::$level!($($event)+));
        let _the_panic_hook_has_told = std::panic::catch_unwind(event);
    }};
}

pub(crate) use log;

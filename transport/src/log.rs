//! Tracing that cannot unwind into the library, and the warnings that need no subscriber.

use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static PRINTS_WARNINGS: AtomicBool = AtomicBool::new(true);

/// `log!(info, ..)` is `tracing::info!(..)`, except that a subscriber's panic ends there. Events
/// come from the middle of transfers, which would go on reading the buffers that an unwind frees.
macro_rules! log {
    ($level:ident, $($event:tt)+) => {{
        let event = std::panic::AssertUnwindSafe(|| tracing::$level!($($event)+));
        // The panic hook has already reported a panic.
        let _ = std::panic::catch_unwind(event);
    }};
}

/// Tells the user of something that no error will, the first time that this process gets here.
macro_rules! warn_once {
    ($($message:tt)+) => {{
        static TOLD: std::sync::Once = std::sync::Once::new();
        TOLD.call_once(|| $crate::log::warn(format_args!($($message)+)));
    }};
}

pub(crate) use {log, warn_once};

/// Sets whether a warning that no subscriber takes goes to standard error.
pub fn print_warnings(on: bool) {
    PRINTS_WARNINGS.store(on, Relaxed);
}

#[cold]
pub(crate) fn warn(message: fmt::Arguments<'_>) {
    if std::panic::catch_unwind(|| tracing::enabled!(tracing::Level::WARN)).unwrap_or(false) {
        log!(warn, "{message}");
    } else if PRINTS_WARNINGS.load(Relaxed) {
        // One write, so that ranks' lines do not mix. Nothing can be done if it fails.
        let _ = std::io::stderr().write_all(format!("sateen: warning: {message}\n").as_bytes());
    }
}

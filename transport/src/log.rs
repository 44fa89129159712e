//! The log. Events go to the program's `tracing` subscriber, and to standard error as far as
//! `SATEEN_LOG` asks. The library installs no subscriber, since a process can have only one.

use std::fmt::{Arguments, Display};
use std::io::Write;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

/// How much goes to standard error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Level {
    #[default]
    Off,
    Warn,
    Info,
    Debug,
    Trace,
}

static LEVEL: AtomicU8 = AtomicU8::new(Level::Warn as u8);

/// `log!(info, ..)` takes what `tracing::info!` does: fields, then a message. A subscriber's panic
/// ends here, since an unwind would free the buffers that a transfer goes on reading.
macro_rules! log {
    (info, $($event:tt)+) => { log!(@ Info info $($event)+) };
    (debug, $($event:tt)+) => { log!(@ Debug debug $($event)+) };
    (trace, $($event:tt)+) => { log!(@ Trace trace $($event)+) };
    (@ $level:ident $name:ident $($event:tt)+) => {{
        if $crate::log::prints($crate::log::Level::$level) {
            log!($name [] $($event)+);
        }
        let event = std::panic::AssertUnwindSafe(|| tracing::$name!($($event)+));
        // The panic hook has already reported a panic.
        let _ = std::panic::catch_unwind(event);
    }};
    // The rest gather the fields in the brackets.
    ($name:ident [$($done:tt)*] $message:literal $($arguments:tt)*) => {
        $crate::log::print(stringify!($name), format_args!($message $($arguments)*), &[$($done)*])
    };
    ($name:ident [$($done:tt)*] $key:ident = %$value:expr, $($rest:tt)+) => {
        log!($name [$($done)* (stringify!($key), &$value),] $($rest)+)
    };
    ($name:ident [$($done:tt)*] $key:ident = $(?)? $value:expr, $($rest:tt)+) => {
        log!($name [$($done)*] $key = %format_args!("{:?}", $value), $($rest)+)
    };
    ($name:ident [$($done:tt)*] %$key:ident, $($rest:tt)+) => {
        log!($name [$($done)*] $key = %$key, $($rest)+)
    };
    ($name:ident [$($done:tt)*] $(?)? $key:ident, $($rest:tt)+) => {
        log!($name [$($done)*] $key = ?$key, $($rest)+)
    };
}

/// Tells the user of something that no error will, the first time that this process gets here.
macro_rules! warn_once {
    ($($message:tt)+) => {{
        static TOLD: std::sync::Once = std::sync::Once::new();
        TOLD.call_once(|| $crate::log::warn(format_args!($($message)+)));
    }};
}

pub(crate) use {log, warn_once};

/// Sets the level of the whole process.
pub fn set_level(level: Level) {
    LEVEL.store(level as u8, Relaxed);
}

#[inline]
pub(crate) fn prints(level: Level) -> bool {
    level as u8 <= LEVEL.load(Relaxed)
}

#[cold]
pub(crate) fn print(level: &str, message: Arguments<'_>, fields: &[(&str, &dyn Display)]) {
    let (now, pid) = (UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(), std::process::id());
    let fields: String = fields.iter().map(|(key, value)| format!(" {key}={value}")).collect();
    print_line(format_args!("{level}: {now:.6} process {pid}: {message}{fields}"));
}

/// A warning goes to standard error only if no subscriber takes it.
#[cold]
pub fn warn(message: Arguments<'_>) {
    if std::panic::catch_unwind(|| tracing::enabled!(tracing::Level::WARN)).unwrap_or(false) {
        // The panic hook has already reported a panic.
        let _ =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| tracing::warn!("{message}")));
    } else if prints(Level::Warn) {
        print_line(format_args!("warning: {message}"));
    }
}

/// One write, so that ranks' lines do not mix. Nothing can be done if it fails.
pub(crate) fn print_line(line: Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("sateen: {line}\n").as_bytes());
}

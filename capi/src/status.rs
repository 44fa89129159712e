//! The boundary at which errors and panics become a status and this thread's last error.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use sateen::{Error, Result};

/// The status of a call that succeeded. Later versions may add to the errors below.
pub const SATEEN_SUCCESS: c_int = 0;
/// An argument is invalid in itself: a null pointer, an unknown constant, an overflowing type.
pub const SATEEN_ERROR_ARGUMENT: c_int = 1;
/// The rank is not in the team.
pub const SATEEN_ERROR_RANK: c_int = 2;
/// An access lies outside its window or buffer.
pub const SATEEN_ERROR_BOUNDS: c_int = 3;
/// Two sides disagree: in primitive, in element count, or in a collective call.
pub const SATEEN_ERROR_MISMATCH: c_int = 4;
/// The provider, the atomicity mechanism or the device cannot do this exactly, or there is no such
/// device.
pub const SATEEN_ERROR_UNSUPPORTED: c_int = 5;
/// A SATEEN_* environment variable is misspelt or has a bad value.
pub const SATEEN_ERROR_SETTING: c_int = 6;
/// The launcher cannot be joined.
pub const SATEEN_ERROR_LAUNCHER: c_int = 7;
/// libfabric is missing or reported a failure.
pub const SATEEN_ERROR_FABRIC: c_int = 8;
/// A peer is dead or unreachable; sateen_last_error_peer names it.
pub const SATEEN_ERROR_PEER_FAILED: c_int = 9;
/// An earlier failure left the window, team or forest unusable.
pub const SATEEN_ERROR_POISONED: c_int = 10;
/// The system refused memory, a descriptor or a thread.
pub const SATEEN_ERROR_SYSTEM: c_int = 11;
/// A peer sent something that breaks the protocol.
pub const SATEEN_ERROR_PROTOCOL: c_int = 12;
/// The job, window or region is gone.
pub const SATEEN_ERROR_CLOSED: c_int = 13;
/// A kernel does not compile, or a device's driver reported a failure.
pub const SATEEN_ERROR_DEVICE: c_int = 14;
/// A wait was given up at the deadline of sateen_set_deadline.
pub const SATEEN_ERROR_TIMED_OUT: c_int = 15;
/// A bug in Sateen. The call may have done a part of its work.
pub const SATEEN_ERROR_INTERNAL: c_int = 255;

#[derive(Default)]
struct Failure {
    message: CString,
    peer: Option<usize>,
}

thread_local! {
    static LAST: RefCell<Failure> = RefCell::default();
}

/// Exports C functions that return a status. Each body gives a [`Result`], and may do what the C
/// contract makes safe. `tests/header.rs` reads these blocks too.
///
/// A body may begin with `short_way!(OPTION);`, which does the whole call or, giving `None`, nothing.
/// The rest of the body is then a function of its own, so that only it pays for its registers and stack.
/// It may begin with another short way.
macro_rules! calls {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:tt)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> std::ffi::c_int {
            calls!(@body $name($($argument: $type),*) $body)
        }
    )*};
    (@body $name:ident($($argument:ident: $type:ty),*) { short_way!($short:expr); $($rest:tt)* }) => {{
        #[inline(never)]
        unsafe extern "C" fn in_general($($argument: $type),*) -> std::ffi::c_int {
            calls!(@body $name($($argument: $type),*) { $($rest)* })
        }
        // SAFETY: the C contract.
        match $crate::status::short_boundary(stringify!($name), #[inline(always)] || unsafe { $short }) {
            Some(status) => status,
            // SAFETY: the C contract.
            None => unsafe { in_general($($argument),*) },
        }
    }};
    (@body $name:ident($($unused:tt)*) $body:block) => {
        // SAFETY: the C contract.
        $crate::status::boundary(stringify!($name), #[inline(always)] || unsafe { $body })
    };
}

/// Runs the short way of the C function `call`, and returns its status if that has done the call.
#[inline(always)]
pub(crate) fn short_boundary(
    call: &'static str,
    short: impl FnOnce() -> Option<()>,
) -> Option<c_int> {
    match catch_unwind(AssertUnwindSafe(short)) {
        Ok(done) => done.map(|()| SATEEN_SUCCESS),
        Err(panic) => Some(report_panic(call, panic)),
    }
}

/// Runs the body of the C function `call`, and returns its status. Success costs nothing.
#[inline(always)]
pub(crate) fn boundary(call: &'static str, body: impl FnOnce() -> Result<()>) -> c_int {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => SATEEN_SUCCESS,
        Ok(Err(error)) => report_error(call, error),
        Err(panic) => report_panic(call, panic),
    }
}

/// As [`boundary`], for a function that returns a value, or `failed`, in place of a status.
#[inline(always)]
pub(crate) fn query<T>(call: &'static str, failed: T, body: impl FnOnce() -> Result<T>) -> T {
    let mut answer = failed;
    boundary(call, || body().map(|value| answer = value));
    answer
}

#[cold]
#[inline(never)]
fn report_error(call: &str, error: Error) -> c_int {
    let cause = error.to_string();
    // "put at rank 1: …" already names its call, and becomes "sateen_put at rank 1: …".
    let message = match cause.strip_prefix(call.trim_start_matches("sateen_")) {
        Some(rest) if rest.starts_with(':') || rest.starts_with(" at ") => format!("{call}{rest}"),
        _ => format!("{call}: {cause}"),
    };
    remember(&message, error.peer());
    error.kind().code().into()
}

#[cold]
#[inline(never)]
fn report_panic(call: &str, panic: Box<dyn Any + Send>) -> c_int {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    remember(&format!("{call}: a bug in Sateen, please report it: {text}"), None);
    SATEEN_ERROR_INTERNAL
}

fn remember(message: &str, peer: Option<usize>) {
    let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // It fails only while the thread is ending.
    let _ = LAST.try_with(|last| last.replace(Failure { message, peer }));
}

/// Why this thread's last failed call failed; empty if none has. The text stays valid until the
/// thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn sateen_last_error() -> *const c_char {
    let ending = c"the thread is ending, so the cause was not kept";
    LAST.try_with(|last| last.borrow().message.as_ptr()).unwrap_or(ending.as_ptr())
}

/// The rank, in the whole job, whose death caused this thread's last failure; otherwise -1.
#[unsafe(no_mangle)]
pub extern "C" fn sateen_last_error_peer() -> c_int {
    LAST.try_with(|last| last.borrow().peer).ok().flatten().map_or(-1, |peer| peer as c_int)
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use sateen::ErrorKind::*;

    use super::*;

    fn last_error() -> String {
        // SAFETY: the text is valid until the next failure.
        unsafe { CStr::from_ptr(sateen_last_error()) }.to_string_lossy().into_owned()
    }

    #[test]
    fn each_kind_has_its_named_status() {
        for (kind, status) in [
            (Argument, SATEEN_ERROR_ARGUMENT),
            (Rank, SATEEN_ERROR_RANK),
            (Bounds, SATEEN_ERROR_BOUNDS),
            (Mismatch, SATEEN_ERROR_MISMATCH),
            (Unsupported, SATEEN_ERROR_UNSUPPORTED),
            (Setting, SATEEN_ERROR_SETTING),
            (Launcher, SATEEN_ERROR_LAUNCHER),
            (Fabric, SATEEN_ERROR_FABRIC),
            (PeerFailed, SATEEN_ERROR_PEER_FAILED),
            (Poisoned, SATEEN_ERROR_POISONED),
            (System, SATEEN_ERROR_SYSTEM),
            (Protocol, SATEEN_ERROR_PROTOCOL),
            (Closed, SATEEN_ERROR_CLOSED),
            (Device, SATEEN_ERROR_DEVICE),
            (TimedOut, SATEEN_ERROR_TIMED_OUT),
        ] {
            assert_eq!(boundary("sateen_put", || Err(Error::new(kind, "put: a\0b"))), status);
            assert_eq!(last_error(), "sateen_put: a\\0b");
        }
    }

    #[test]
    fn a_panic_stops_at_the_boundary() {
        assert_eq!(boundary("sateen_get", || panic!("lost {}", 7)), SATEEN_ERROR_INTERNAL);
        assert_eq!(last_error(), "sateen_get: a bug in Sateen, please report it: lost 7");
    }
}

//! Undoing the signal handlers that a library installs unasked.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

/// Runs `call`, then puts back the handlers of `signals` that it replaced. Name no others than it
/// takes, since restoring one also undoes what another thread installed meanwhile.
pub(crate) fn keeping_handlers<T, const N: usize>(
    signals: [c_int; N],
    call: impl FnOnce() -> T,
) -> T {
    let saved = signals.map(|signal| (signal, action(signal)));
    let result = call();
    for (signal, saved) in saved {
        if action(signal).sa_sigaction != saved.sa_sigaction {
            // SAFETY: this action was in force a moment ago.
            unsafe { libc::sigaction(signal, &saved, null_mut()) };
        }
    }
    result
}

fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and a null new action only queries.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    }
}

//! Undoing the signal handlers that libfabric and device drivers install unasked.
//!
//! It is a crate so that the transport and the device crate, which know nothing of each other, share
//! its lock.

use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

/// Runs `call`, then puts back this thread's signal stack and the handlers of `signals` that it
/// replaced. Name no others than it takes, since restoring one also undoes what another thread
/// installed meanwhile. Not reentrant.
pub fn keeping_handlers<T>(signals: &[c_int], call: impl FnOnce() -> T) -> T {
    // Without the lock, one thread could save the handlers that another is about to undo.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let saved = signals.iter().map(|&signal| (signal, action(signal))).collect::<Vec<_>>();
    let stack = signal_stack();
    let result = call();
    // LLVM installs its own, and the owner of the old one would later unmap that in its place.
    if signal_stack().ss_sp != stack.ss_sp {
        // SAFETY: this thread had this stack a moment ago, and its owner has not run since.
        unsafe { libc::sigaltstack(&stack, null_mut()) };
    }
    for (signal, saved) in saved {
        if action(signal).sa_sigaction != saved.sa_sigaction {
            // SAFETY: this action was in force a moment ago.
            unsafe { libc::sigaction(signal, &saved, null_mut()) };
        }
    }
    result
}

fn signal_stack() -> libc::stack_t {
    // SAFETY: zeros are a valid `stack_t`, and a null new stack only queries.
    unsafe {
        let mut stack = std::mem::zeroed();
        libc::sigaltstack(null(), &mut stack);
        stack
    }
}

fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and a null new action only queries.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    }
}

//! Undoing the signal handlers that libfabric and its dependencies install unasked.

use libc::{SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM, c_int};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

/// PSM takes all of these when it loads, and `shm` four of them in `fi_endpoint`. Other signals
/// are left alone, since restoring one would also undo what another thread installed meanwhile.
const TAKEN: [c_int; 6] = [SIGINT, SIGILL, SIGABRT, SIGBUS, SIGSEGV, SIGTERM];

/// Runs `call`, then puts back the handlers that it replaced. Not reentrant.
pub(super) fn keeping_handlers<T>(call: impl FnOnce() -> T) -> T {
    // Without the lock, one thread could save the handlers that another is about to undo.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = crate::locked(&ONE_AT_A_TIME);
    let saved = TAKEN.map(action);
    let result = call();
    for (signal, saved) in TAKEN.into_iter().zip(saved) {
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

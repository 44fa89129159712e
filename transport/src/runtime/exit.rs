//! What happens when the process exits or forks with a job still open.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use super::Runtime;
use crate::host::hold_forks;
use crate::locked;

/// How long an exit without a finalize waits for peers to take the last messages.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

/// Runtimes that have not been stopped, each with the process that made it: a forked child inherits
/// this list but none of the threads.
static OPEN: Mutex<Vec<(u32, Weak<Runtime>)>> = Mutex::new(Vec::new());

pub(super) fn register(runtime: &Arc<Runtime>) {
    static HOOK: Once = Once::new();
    // SAFETY: the handlers take no argument and do not unwind.
    HOOK.call_once(|| unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(None, None, Some(in_child));
    });
    change_open(|open| {
        open.retain(|(_, runtime)| runtime.strong_count() != 0);
        open.push((std::process::id(), Arc::downgrade(runtime)));
    });
}

/// A child must find the list unlocked.
fn change_open<T>(change: impl FnOnce(&mut Vec<(u32, Weak<Runtime>)>) -> T) -> T {
    let _no_forks = hold_forks();
    change(&mut locked(&OPEN))
}

/// Prints the counters if `SATEEN_STATS` asks, the first time that it is called for `runtime`.
pub(super) fn report(runtime: &Runtime) {
    let registered = change_open(|open| {
        open.extract_if(.., |(_, it)| std::ptr::eq(it.as_ptr(), runtime)).count() != 0
    });
    if registered && runtime.settings().stats {
        let line = format!("sateen: rank {}: {}\n", runtime.rank(), runtime.counters());
        // A failure to write has nowhere to be reported.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

/// Runs before libfabric's destructors, which would pull the library from under a progress thread.
extern "C" fn at_exit() {
    let Ok(open) = OPEN.try_lock().map(|open| open.clone()) else { return };
    let mine = open.iter().filter(|(process, _)| *process == std::process::id());
    for runtime in mine.filter_map(|(_, runtime)| runtime.upgrade()) {
        runtime.stop_thread();
        // `exit` may come from a signal handler, in the middle of a call.
        if let Some(mut state) = runtime.primary.try_lock() {
            state.confirm_all();
            drop(state);
            // The host runtime may be half-way through its own exit.
            runtime.has_idle_hook.store(false, std::sync::atomic::Ordering::Relaxed);
            runtime.deliver_last_messages(EXIT_TIMEOUT);
        }
        report(&runtime);
    }
}

/// A child shares its parent's rings and connections, so it must neither use nor close them.
extern "C" fn in_child() {
    let Ok(open) = OPEN.try_lock() else { return };
    for runtime in open.iter().filter_map(|(_, runtime)| runtime.upgrade()) {
        let table = &runtime.peer_table;
        [&table.forked, &table.closed, &table.guards_direct_path]
            .iter()
            .for_each(|it| it.store(true, Relaxed));
        std::mem::forget(runtime);
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.peer_table.stop_kernel_copies();
        report(self);
    }
}

//! What happens when the process exits with a job still open.

use std::io::Write;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use super::{Node, locked};

/// How long an exit without a finalize waits for peers to take the last messages.
const FAREWELL_AT_EXIT: Duration = Duration::from_millis(500);

/// Nodes that have not been stopped, each with the process that made it: a forked child inherits
/// this list but none of the threads.
static OPEN: Mutex<Vec<(u32, Weak<Node>)>> = Mutex::new(Vec::new());

pub(super) fn register(node: &Arc<Node>) {
    static HOOK: Once = Once::new();
    // SAFETY: `at_exit` takes no argument and does not unwind.
    HOOK.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    let mut open = locked(&OPEN);
    open.retain(|(_, node)| node.strong_count() != 0);
    open.push((std::process::id(), Arc::downgrade(node)));
}

/// Prints the counters if `SATEEN_STATS` asks, the first time that it is called for `node`.
pub(super) fn report(node: &Node) {
    let registered =
        locked(&OPEN).extract_if(.., |(_, open)| std::ptr::eq(open.as_ptr(), node)).count() != 0;
    if registered && node.settings().stats {
        let line = format!("sateen: rank {}: {}\n", node.rank(), node.counters());
        let _nowhere_to_complain = std::io::stderr().write_all(line.as_bytes());
    }
}

/// Runs before libfabric's destructors, which would pull the library from under a progress thread.
extern "C" fn at_exit() {
    let Ok(open) = OPEN.try_lock().map(|open| open.clone()) else { return };
    let mine = open.iter().filter(|(process, _)| *process == std::process::id());
    for node in mine.filter_map(|(_, node)| node.upgrade()) {
        node.stop_thread();
        // `exit` may come from a signal handler, in the middle of a call.
        if let Some(mut state) = node.home.try_lock() {
            state.confirm_all();
            drop(state);
            node.deliver_last_letters(FAREWELL_AT_EXIT);
        }
        report(&node);
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.directory.stop_kernel_copies();
        report(self);
    }
}

//! Gives a forked child its own copy of symmetric memory, which it would otherwise share with its PE.
//!
//! The copy is made before the fork, since the parent goes on writing at once. These handlers are
//! registered before the program's, so they are the last to run before a fork and the first after it.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use super::pages::{self, Pages};
use crate::call::locked;

/// The running job, which a child has no part in.
pub static RUNNING: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static IS_CHILD: AtomicBool = AtomicBool::new(false);
/// The shared pages in use, and whether a child needs to write them.
static SHARED: Mutex<Vec<(Pages, bool)>> = Mutex::new(Vec::new());

thread_local! {
    /// Each of those, with its copy, across a fork.
    static COPIES: Cell<Vec<(Pages, Option<Pages>)>> = const { Cell::new(Vec::new()) };
}

/// Whether this process is a fork of a PE's.
pub fn is_child() -> bool {
    IS_CHILD.load(Relaxed)
}

/// Notes shared pages, or their new size.
pub fn note(pages: Pages, is_needed: bool) {
    let mut shared = locked(&SHARED);
    shared.retain(|(other, _)| other.start != pages.start);
    shared.push((pages, is_needed));
}

#[unsafe(no_mangle)]
extern "C" fn watch_forks() {
    // SAFETY: the handlers take no argument and do not unwind.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

extern "C" fn before() {
    let shared = if is_child() { Vec::new() } else { locked(&SHARED).clone() };
    let copy = |(pages, is_needed): (Pages, bool)| {
        // A child that only runs another program must not exhaust the host.
        let fits = || pages.touched(0).count() * pages::size() <= pages::host_memory().free / 4;
        let copy = (is_needed || fits()).then(|| Pages::private(pages.bytes)).flatten();
        // SAFETY: noted pages stay mapped, and the copy is new.
        (pages, copy.inspect(|&copy| unsafe { pages.copy_to(copy, 0) }))
    };
    COPIES.set(shared.into_iter().map(copy).collect());
}

extern "C" fn in_parent() {
    // SAFETY: only the child uses the copies.
    COPIES.take().into_iter().filter_map(|(_, copy)| copy).for_each(|copy| unsafe { copy.unmap() });
}

extern "C" fn in_child() {
    let copies = COPIES.take();
    if !copies.is_empty() {
        IS_CHILD.store(true, Relaxed);
        RUNNING.store(std::ptr::null_mut(), Relaxed);
    }
    for (pages, copy) in copies {
        // SAFETY: the child has one thread, and must not write its parent's memory.
        unsafe {
            if !copy.is_some_and(|copy| copy.replace(pages)) {
                pages.make_read_only();
            }
        }
    }
}

//! Keeps forked children from holding the sockets whose closing tells others that this process has
//! ended. `CLOEXEC` does that only for a child that runs another program.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::{Mutex, MutexGuard, Once};

use super::thread::locked;

/// A file's device and inode. A descriptor that has been closed and reused has others.
type FileId = (libc::dev_t, libc::ino_t);
type Sockets = Vec<(RawFd, FileId)>;

/// Sorted. An entry outlives its socket, until its number comes again.
static SOCKETS: Mutex<Sockets> = Mutex::new(Vec::new());

thread_local! {
    /// The lock, across a fork.
    static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, Sockets>>>> = const { Cell::new(None) };
}

/// Opens a socket that no forked child keeps. `open` must not wait, since it holds forks up.
pub(crate) fn for_this_process<S: AsFd, E>(open: impl FnOnce() -> Result<S, E>) -> Result<S, E> {
    let mut sockets = hold_forks();
    let socket = open()?;
    let number = socket.as_fd().as_raw_fd();
    if let Some(file) = file_id(number) {
        match sockets.binary_search_by_key(&number, |entry| entry.0) {
            Ok(at) => sockets[at].1 = file,
            Err(at) => sockets.insert(at, (number, file)),
        }
    }
    Ok(socket)
}

/// No thread forks while the guard lives.
pub(crate) fn hold_forks() -> MutexGuard<'static, Sockets> {
    static HOOKS: Once = Once::new();
    // SAFETY: the handlers take no argument and do not unwind.
    HOOKS.call_once(|| unsafe {
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child));
    });
    locked(&SOCKETS)
}

fn file_id(number: RawFd) -> Option<FileId> {
    // SAFETY: zeros are a valid `stat`, and a number that is not open only fails the call.
    unsafe {
        let mut status = std::mem::zeroed();
        (libc::fstat(number, &mut status) == 0).then_some((status.st_dev, status.st_ino))
    }
}

extern "C" fn before() {
    HELD.set(Some(ManuallyDrop::new(locked(&SOCKETS))));
}

extern "C" fn in_parent() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}

/// Leaves a placeholder at each number, for its owner in the child to close.
extern "C" fn in_child() {
    let Some(mut sockets) = HELD.take().map(ManuallyDrop::into_inner) else { return };
    for (number, _) in sockets.drain(..).filter(|&(number, file)| file_id(number) == Some(file)) {
        // SAFETY: the child has one thread, so nothing sees the number while it is free.
        unsafe {
            libc::close(number);
            let placeholder = libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK);
            if placeholder != number {
                libc::dup3(placeholder, number, libc::O_CLOEXEC);
                libc::close(placeholder);
            }
        }
    }
}

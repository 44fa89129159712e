//! Starts the library's own threads.

use std::sync::mpsc;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// Runs `body` in a thread that takes no signal from the program, and returns once it runs.
pub fn spawn_thread(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> std::io::Result<JoinHandle<()>> {
    let builder = std::thread::Builder::new().name(name.into());
    let (started, start) = mpsc::sync_channel(1);
    let body = move || {
        let _ = started.send(());
        body();
    };
    let thread = without_signals(|| builder.spawn(body))?;
    // A new thread maps its signal stack, and aborts if the program has used up its memory by then.
    // Either way, the thread has started.
    let _ = start.recv();
    Ok(thread)
}

fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are plain data that the calls fill, and the mask is put back as it was.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned
    }
}

/// Locks `mutex`. No critical section here leaves its data half-changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

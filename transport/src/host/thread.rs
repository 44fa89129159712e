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
        show_stack_to_leak_sanitizer();
        let _ = started.send(());
        body();
    };
    let thread = without_signals(|| builder.spawn(body))?;
    // A new thread maps its signal stack, and aborts if the program has used up its memory by then.
    // Either way, the thread has started.
    let _ = start.recv();
    Ok(thread)
}

/// In a forked child this thread is gone, and LeakSanitizer would fail the child for what it held.
fn show_stack_to_leak_sanitizer() {
    type Register = Option<unsafe extern "C" fn(*mut libc::c_void, usize)>;
    // SAFETY: the function has that type, and the attributes are filled before they are read.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"__lsan_register_root_region".as_ptr());
        let (mut attributes, mut start, mut bytes) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
        if let Some(register) = std::mem::transmute::<*mut libc::c_void, Register>(symbol)
            && libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0
        {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut bytes);
            libc::pthread_attr_destroy(&mut attributes);
            register(start, bytes);
        }
    }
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

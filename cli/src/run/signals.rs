//! Turns the launcher's signals into reads from a descriptor.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::process::{Pid, Signal};

const CAPTURED: [Signal; 10] = [
    Signal::CHILD,
    Signal::CONT,
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::TSTP,
    Signal::TTIN,
    Signal::USR1,
    Signal::USR2,
];

/// While it lives, the captured signals only arrive here. Threads started meanwhile block them too.
pub struct Signals(OwnedFd);

impl Signals {
    pub fn capture() -> io::Result<Self> {
        let set = set_of(CAPTURED.map(Signal::as_raw));
        mask(libc::SIG_BLOCK, &set);
        // SAFETY: the default action needs no handler, and `set` is initialised.
        let fd = unsafe {
            // Were it inherited as ignored, the ranks' statuses would be thrown away.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK)
        };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and has no other owner.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    /// A pending signal, and the process that sent or caused it.
    pub fn next(&self) -> Option<(Signal, Option<Pid>)> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut record).ok()?;
        // SAFETY: the record has the struct's size, and the struct holds only integers.
        let record: libc::signalfd_siginfo = unsafe { std::mem::transmute(record) };
        let signal = Signal::from_named_raw(record.ssi_signo as c_int)?;
        Some((signal, Pid::from_raw(record.ssi_pid as c_int)))
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // Those that are pending were meant for ranks that have gone.
        while self.next().is_some() {}
        unblock_all();
    }
}

/// Async-signal-safe.
pub fn block_all() {
    mask(libc::SIG_SETMASK, &set_of(1..=libc::SIGRTMAX()));
}

/// Async-signal-safe.
pub fn unblock_all() {
    mask(libc::SIG_SETMASK, &set_of([]));
}

/// The system's words for a signal, such as "Segmentation fault".
pub fn describe(signal: c_int) -> String {
    // SAFETY: it returns a C string for any number, and only the main thread calls it.
    unsafe { std::ffi::CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: a set is plain integers, and both calls write only the set.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn mask(how: c_int, set: &libc::sigset_t) {
    // SAFETY: `set` is initialised, and the old mask is not asked for.
    unsafe { libc::pthread_sigmask(how, set, std::ptr::null_mut()) };
}

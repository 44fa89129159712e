//! The process group of the ranks and of whatever they start, which never outlives the launcher.
//!
//! Its leader is a guardian that waits for the launcher's end of a pipe to close, and then kills the
//! group. That also works when the launcher is killed, and for ranks behind a wrapper script.

use std::io::{self, PipeWriter};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, setpgid, waitpid};

use super::signals;

pub struct Group {
    guardian: Pid,
    _tether: PipeWriter,
}

impl Group {
    pub fn create() -> io::Result<Self> {
        let (watched, tether) = io::pipe()?;
        // SAFETY: the child makes only async-signal-safe calls, and never returns.
        let forked = unsafe { libc::fork() };
        if forked < 0 {
            return Err(io::Error::last_os_error());
        }
        let Some(guardian) = Pid::from_raw(forked) else {
            drop(tether);
            signals::block_all();
            while rustix::io::read(&watched, &mut [0; 1]) == Err(Errno::INTR) {}
            let _ = kill_process_group(getpid(), Signal::KILL);
            // SAFETY: it ends this process and runs nothing else.
            unsafe { libc::_exit(0) }
        };
        setpgid(Some(guardian), Some(guardian))?;
        Ok(Self { guardian, _tether: tether })
    }

    pub fn id(&self) -> Pid {
        self.guardian
    }

    pub fn signal(&self, signal: Signal) {
        // The guardian is reaped only on drop, so its id cannot have passed to another group.
        let _ = kill_process_group(self.guardian, signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = waitpid(Some(self.guardian), WaitOptions::empty());
    }
}

//! The process group of the ranks and of whatever they start, which never outlives the launcher.
//!
//! Its leader is a guardian that waits for the launcher's end of a pipe to close, and then ends the
//! job. That also works when the launcher is killed, and for ranks behind a wrapper script.

use std::collections::HashSet;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions, kill_process_group};
use sateen_transport::fabric::sweep_shm_files;
use sateen_transport::host::running_groups;

use super::signals;

/// How long killed processes have to go before their files are left to the next launcher.
const DYING: Duration = Duration::from_secs(10);

pub struct Group {
    guardian: Pid,
    /// Carries each rank's id when it starts, and again when it has been waited for.
    tether: PipeWriter,
}

impl Group {
    /// The process must have only one thread yet.
    pub fn create() -> io::Result<Self> {
        let (watched, tether) = io::pipe()?;
        let Some(guardian) = fork()? else {
            drop(tether);
            guard(watched)
        };
        process::setpgid(Some(guardian), Some(guardian))?;
        Ok(Self { guardian, tether })
    }

    pub fn id(&self) -> Pid {
        self.guardian
    }

    pub fn signal(&self, signal: Signal) {
        // The guardian is reaped only on drop, so its id cannot have passed to another group.
        let _ = kill_process_group(self.guardian, signal);
    }

    /// Covers the group that `rank` may make for itself, as `timeout` and `setsid` do.
    pub fn adopt(&self, rank: Pid) {
        // It fails if the guardian has been killed.
        let _ = (&self.tether).write(&rank.as_raw_pid().to_ne_bytes());
    }

    /// Ends any such group of a `rank` that has just been waited for, before its id is reused.
    pub fn release(&self, rank: Pid) {
        self.adopt(rank);
        end(&[rank].into());
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = process::waitpid(Some(self.guardian), WaitOptions::empty());
        await_end(&[self.guardian].into());
        sweep_shm_files();
    }
}

/// The child's id, or `None` in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the process has one thread, so its copy may do anything.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        child => Ok(Pid::from_raw(child)),
    }
}

fn guard(mut tether: PipeReader) -> ! {
    signals::block_all();
    let (mut groups, mut word) = (HashSet::from([process::getpid()]), [0; 4]);
    while tether.read_exact(&mut word).is_ok() {
        if let Some(rank) = Pid::from_raw(i32::from_ne_bytes(word))
            && !groups.remove(&rank)
        {
            groups.insert(rank);
        }
    }
    // A leader cannot leave its group, so a child does, in order to clean up after the others.
    if !matches!(fork(), Ok(Some(_))) {
        let _ = process::setsid();
        end(&groups);
        sweep_shm_files();
    }
    // SAFETY: it ends this process and runs nothing else.
    unsafe { libc::_exit(0) }
}

fn end(groups: &HashSet<Pid>) {
    groups.iter().for_each(|&group| _ = kill_process_group(group, Signal::KILL));
    await_end(groups);
}

fn await_end(groups: &HashSet<Pid>) {
    let began = Instant::now();
    // The first test is cheap, but counts processes that have ended and that nobody waits for.
    while groups.iter().any(|&group| process::test_kill_process_group(group).is_ok())
        && running_groups().any(|group| groups.contains(&group))
        && began.elapsed() < DYING
    {
        std::thread::sleep(Duration::from_millis(5));
    }
}

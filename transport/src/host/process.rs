//! Watches a process on this host.

use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, test_kill_process};

/// What `/proc/PID/stat` says.
pub(crate) struct Status {
    /// In clock ticks since boot. With the pid, it names one process for good.
    pub start_time: u64,
    group: i32,
    exited: bool,
}

impl Status {
    pub(crate) fn of(pid: u32) -> Option<Self> {
        // qemu-user fakes a process's own `stat` by its plain path, with a start time that no other
        // process sees.
        let stat = std::fs::read(format!("/proc/{pid}/./stat")).ok()?;
        // The command's name comes first, in brackets, and may hold any byte.
        let rest = std::str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<_> = rest.split_ascii_whitespace().collect();
        let (state, threads, start_time) = (*fields.first()?, *fields.get(17)?, fields.get(19)?);
        // A main thread that left before the others is a zombie too.
        let exited = matches!(state, "Z" | "X") && threads == "1";
        Some(Self { start_time: start_time.parse().ok()?, group: fields[2].parse().ok()?, exited })
    }
}

/// Whether `process` is known to have ended, waited for or not.
pub(crate) fn has_exited(process: Pid) -> bool {
    match Status::of(process.as_raw_pid() as u32) {
        Some(status) => status.exited,
        None => test_kill_process(process) == Err(Errno::SRCH),
    }
}

/// The group of each process that has not ended.
pub fn running_groups() -> impl Iterator<Item = Pid> {
    std::fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| {
        let status = Status::of(entry.ok()?.file_name().to_str()?.parse().ok()?)?;
        Pid::from_raw(status.group.max(0)).filter(|_| !status.exited)
    })
}

pub(crate) struct ProcessWatch {
    pid: u32,
    start_time: u64,
    pidfd: Option<OwnedFd>,
}

impl ProcessWatch {
    pub(crate) fn new(pid: u32, start_time: u64) -> Self {
        Self { pid, start_time, pidfd: None }
    }

    /// The evidence of the process's end, if there is any.
    pub(crate) fn check(&mut self) -> Result<(), String> {
        if self.has_exited() { Err(format!("its process {} has exited", self.pid)) } else { Ok(()) }
    }

    fn has_exited(&mut self) -> bool {
        if let Some(pidfd) = &self.pidfd {
            return poll(&mut [PollFd::new(pidfd, PollFlags::IN)], Some(&Timespec::default()))
                == Ok(1);
        }
        let Some(pid) = i32::try_from(self.pid).ok().and_then(Pid::from_raw) else { return true };
        // Opened first, so that a matching start time proves it to be the right process's. Without
        // one (an old kernel, or no descriptor to spare) each check comes back here.
        let pidfd = pidfd_open(pid, PidfdFlags::empty()).ok();
        match Status::of(self.pid) {
            Some(status) => {
                self.pidfd = pidfd;
                status.exited || status.start_time != self.start_time
            }
            None => test_kill_process(pid) == Err(Errno::SRCH),
        }
    }
}

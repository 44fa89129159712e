//! Starts one rank.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::group::Group;
use super::{open_mpi, signals};

/// libfabric sizes its queues for 1,024 peers unless its environment says otherwise, which the
/// library may not change. Soft-RoCE and some adapters hold the queues of no more peers than this.
const SMALL_UNIVERSE: usize = 127;

/// What all ranks have in common.
pub struct Plan<'a> {
    command: &'a [OsString],
    size: usize,
    group: Pid,
    inherited_file_limit: Rlimit,
    open_mpi: Option<&'a open_mpi::Report>,
}

/// The launcher's ends of a rank.
pub struct Started {
    pub pid: Pid,
    pub pmi: UnixStream,
    pub stdout: io::PipeReader,
    pub stderr: io::PipeReader,
}

impl<'a> Plan<'a> {
    /// Also raises the launcher's own limit on descriptors, of which it holds three for each rank.
    pub fn new(
        command: &'a [OsString],
        size: usize,
        group: &Group,
        open_mpi: Option<&'a open_mpi::Report>,
    ) -> io::Result<Self> {
        let limit = process::getrlimit(Resource::Nofile);
        if let Some(most) = limit.maximum.filter(|&most| most < 3 * size as u64) {
            return Err(io::Error::other(format!(
                "{size} ranks need three descriptors each, and the limit is {most}; raise `ulimit -n`"
            )));
        }
        let _ = process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        Ok(Self { command, size, group: group.id(), inherited_file_limit: limit, open_mpi })
    }

    pub fn start(&self, rank: usize, stdin: Stdio, cpus: Option<CpuSet>) -> io::Result<Started> {
        let (pmi, ranks_pmi) = UnixStream::pair()?;
        let ((stdout, ranks_stdout), (stderr, ranks_stderr)) = (io::pipe()?, io::pipe()?);
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .env("PMI_FD", ranks_pmi.as_raw_fd().to_string())
            .env("PMI_RANK", rank.to_string())
            .env("PMI_SIZE", self.size.to_string())
            .env("MPI_LOCALRANKID", rank.to_string())
            .env("MPI_LOCALNRANKS", self.size.to_string())
            .envs(self.open_mpi.iter().flat_map(|report| report.variables()))
            // A launcher around this one is not the ranks' to join.
            .env_remove("PMIX_NAMESPACE")
            .stdin(stdin)
            .stdout(ranks_stdout)
            .stderr(ranks_stderr)
            .process_group(self.group.as_raw_pid());

        if self.size <= SMALL_UNIVERSE / 2 && std::env::var_os("FI_UNIVERSE_SIZE").is_none() {
            command.env("FI_UNIVERSE_SIZE", SMALL_UNIVERSE.to_string());
        }

        let (launcher, file_limit) = (process::getpid(), self.inherited_file_limit);
        let prepare = move || {
            // Covers a rank that leaves the group, and a guardian killed along with the launcher.
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if process::getppid() != Some(launcher) {
                return Err(Errno::SRCH.into());
            }
            if let Some(cpus) = &cpus {
                // An unbound rank is only slower.
                let _ = sched_setaffinity(None, cpus);
            }
            fcntl_setfd(&ranks_pmi, FdFlags::empty())?;
            process::setrlimit(Resource::Nofile, file_limit)?;
            signals::unblock_all();
            Ok(())
        };
        // SAFETY: `prepare` makes system calls only: it neither allocates nor locks.
        let child = unsafe { command.pre_exec(prepare) }.spawn()?;
        Ok(Started { pid: Pid::from_child(&child), pmi, stdout, stderr })
    }
}

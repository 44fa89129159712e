//! Waits for the ranks, passes signals on, and ends the job at its first failure.

use std::io::{self, PipeWriter, Write};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpgid, getpid, kill_process, waitpid};

use super::group::Group;
use super::open_mpi;
use super::pmi_server::Server;
use super::signals::{self, Signals};

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

pub struct Supervisor<'a> {
    /// By rank; `None` once reaped.
    running: Vec<Option<Pid>>,
    group: &'a Group,
    notices: PipeWriter,
    keep_going: bool,
    first_failure: Option<u8>,
    /// The launcher is ending the ranks itself, so their deaths are no news.
    ending: bool,
    kill_at: Option<Instant>,
    interrupted: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        running: Vec<Option<Pid>>,
        group: &'a Group,
        notices: PipeWriter,
        keep_going: bool,
    ) -> Self {
        // A reader that has stalled costs notices, and never the launcher's attention.
        let _ = rustix::io::ioctl_fionbio(&notices, true);
        Self {
            running,
            group,
            notices,
            keep_going,
            first_failure: None,
            ending: false,
            kill_at: None,
            interrupted: false,
        }
    }

    /// Returns the job's exit status, once no rank is left.
    pub fn run(
        mut self,
        mut server: Server,
        signals: &Signals,
        mut open_mpi: Option<&open_mpi::Report>,
    ) -> io::Result<u8> {
        while self.running.iter().any(Option::is_some) {
            for rank in self.wait(&server, signals, open_mpi.map(|_| open_mpi::PERIOD))? {
                server.serve(rank);
            }
            for (rank, status) in server.take_aborts() {
                // It outweighs a failure that the job has outlived.
                self.first_failure.take_if(|_| !self.ending);
                self.fail(rank, status, &format!("aborted with status {status}"));
                self.end_job();
            }
            while let Some((signal, sender)) = signals.next() {
                if signal == Signal::CHILD {
                    // Of exits that came together, the signal names the earliest.
                    let earliest =
                        self.running.iter().position(|&pid| pid.is_some() && pid == sender);
                    for rank in earliest.into_iter().chain(0..self.running.len()) {
                        self.reap(rank, &mut server)?;
                    }
                } else {
                    self.pass_on(signal);
                }
            }
            if self.kill_at.take_if(|at| *at <= Instant::now()).is_some() {
                self.signal_ranks(Signal::KILL);
            }
            if open_mpi.take_if(|report| report.shows_a_job_of_one()).is_some() {
                self.notify(open_mpi::NOTICE);
            }
        }
        Ok(self.first_failure.unwrap_or(0))
    }

    /// Sleeps until there is something to do, and returns the ranks whose sockets are ready.
    fn wait(
        &self,
        server: &Server,
        signals: &Signals,
        longest: Option<Duration>,
    ) -> io::Result<Vec<usize>> {
        let (ranks, mut polled): (Vec<_>, Vec<_>) = server.interests().unzip();
        polled.push(PollFd::new(signals, PollFlags::IN));
        let left = self.kill_at.map(|at| at.saturating_duration_since(Instant::now()));
        let left = left.into_iter().chain(longest).min();
        match poll(&mut polled, left.and_then(|left| Timespec::try_from(left).ok()).as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        let ready = ranks.into_iter().zip(&polled).filter(|(_, fd)| !fd.revents().is_empty());
        Ok(ready.map(|(rank, _)| rank).collect())
    }

    fn reap(&mut self, rank: usize, server: &mut Server) -> io::Result<()> {
        let Some(pid) = self.running[rank] else { return Ok(()) };
        let Some((_, status)) = waitpid(Some(pid), WaitOptions::NOHANG)? else { return Ok(()) };
        self.running[rank] = None;
        self.group.release(pid);
        if let Some(signal) = status.terminating_signal() {
            let how = format!("was killed by signal {signal} ({})", signals::describe(signal));
            self.fail(rank, 128 + signal as u8, &how);
        } else if let Some(code @ 1..) = status.exit_status() {
            self.fail(rank, code as u8, &format!("exited with status {code}"));
        }
        server.rank_exited(rank);
        Ok(())
    }

    fn fail(&mut self, rank: usize, status: u8, how: &str) {
        if self.ending {
            return;
        }
        self.first_failure.get_or_insert(status);
        self.notify(&format!("rank {rank} {how}"));
        if !self.keep_going {
            self.end_job();
        }
    }

    fn notify(&mut self, notice: &str) {
        let _ = self.notices.write_all(format!("sateen run: {notice}\n").as_bytes());
    }

    fn end_job(&mut self) {
        if !std::mem::replace(&mut self.ending, true) {
            self.signal_ranks(Signal::TERM);
            self.signal_ranks(Signal::CONT);
            self.kill_at = Some(Instant::now() + GRACE);
        }
    }

    fn pass_on(&mut self, signal: Signal) {
        match signal {
            // For ranks that ignore the first.
            Signal::INT if self.interrupted => self.signal_ranks(Signal::KILL),
            Signal::TSTP => {
                self.signal_ranks(signal);
                let _ = kill_process(getpid(), Signal::STOP);
            }
            Signal::TTIN => {}
            // A stopped rank would not act on these.
            Signal::INT | Signal::TERM | Signal::HUP | Signal::QUIT => {
                self.signal_ranks(signal);
                self.signal_ranks(Signal::CONT);
            }
            _ => self.signal_ranks(signal),
        }
        self.interrupted |= signal == Signal::INT;
    }

    fn signal_ranks(&self, signal: Signal) {
        self.group.signal(signal);
        // Wrappers such as `timeout` and `setsid` leave the group.
        for &pid in self.running.iter().flatten() {
            if getpgid(Some(pid)) != Ok(self.group.id()) {
                let _ = kill_process(pid, signal);
            }
        }
    }
}

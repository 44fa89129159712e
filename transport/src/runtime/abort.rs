//! Ends the whole job with a status.
//!
//! Most launchers do that on request. Slurm does not keep the status, and a job from an all-gather
//! may have no launcher, or several. There the rank tells all others, and they exit with the status
//! once it has.

use std::io::Write;
use std::os::fd::AsFd;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::Runtime;
use crate::bootstrap::abort as launcher;
use crate::host::spawn_thread;
use crate::log::{self, Level};
use crate::message::{Envelope, Kind, emit_whole};

/// The most that each step takes.
const STEP: Duration = Duration::from_secs(3);
/// And what it may take more for each rank that has to be told, over a new connection.
const PER_RANK: Duration = Duration::from_millis(2);
/// A rank that has been told still has to be scheduled, before the launcher ends it.
const TIME_TO_FLUSH: Duration = Duration::from_millis(100);
const POLL_PERIOD: Duration = Duration::from_millis(2);

impl Runtime {
    /// Ends every rank with `status`. It waits for nothing without a deadline. If it `is_planned`, it is
    /// silent, and has the other ranks write their buffered output.
    pub fn abort(self: &Arc<Self>, status: u8, is_planned: bool) -> ! {
        if self.is_forked() {
            // SAFETY: it ends the process. The job, and the buffered output, are the parent's.
            unsafe { libc::_exit(status.into()) }
        }
        let rank = self.rank();
        if self.peer_table.aborted.set((rank, status)).is_err() {
            self.heed_abort();
        }
        flush_output();
        if !is_planned && log::prints(Level::Warn) {
            log::print_line(format_args!("rank {rank} aborts the job with status {status}"));
        }
        let has_joined = self.bootstrap.try_lock().is_ok_and(|bootstrap| bootstrap.is_some());
        if has_joined && !is_planned && !launcher::loses_status() {
            ask_launcher(status);
        }
        let runtime = Arc::clone(self);
        let all_know = within(self.time_to_tell(), move || runtime.tell_all(status));
        if is_planned {
            std::thread::sleep(TIME_TO_FLUSH);
        }
        exit(status, all_know == Some(true) && !launcher::has_other_tasks(self.size()))
    }

    /// Does not return if another rank has aborted the job.
    #[inline]
    pub(super) fn heed_abort(&self) {
        if let Some(&(rank, status)) = self.peer_table.aborted.get()
            && rank != self.rank()
        {
            self.follow(rank, status);
        }
    }

    /// Stays until all ranks know, since any other would take this exit for a failure.
    #[cold]
    fn follow(&self, rank: usize, status: u8) -> ! {
        flush_output();
        let began = Instant::now();
        while self.check_alive(rank).is_ok() && began.elapsed() < self.time_to_tell() + STEP {
            self.drive_idle_workers();
            std::thread::sleep(POLL_PERIOD);
        }
        exit(status, true)
    }

    fn time_to_tell(&self) -> Duration {
        STEP + PER_RANK * self.size() as u32
    }

    /// Returns whether each other rank has the message or is gone.
    fn tell_all(&self, status: u8) -> bool {
        let (envelope, mut all_know) =
            (Envelope::new(0.into(), Kind::Abort, [status.into(), 0, 0], 0), true);
        let mut note = |error: crate::Error| all_know &= error.peer().is_some();
        let others = (0..self.size()).filter(|&rank| rank != self.rank());
        let routes = others.filter_map(|rank| self.route_to(rank).map_err(&mut note).ok());
        let mut untold: Vec<_> = routes.map(|route| (route, false)).collect();
        self.serve_until(&self.primary, Duration::MAX, |state| {
            untold.retain_mut(|(route, is_sent)| {
                if !*is_sent {
                    match emit_whole(&mut state.messages().1, *route, envelope, &[]) {
                        Ok(has_room) => *is_sent = has_room,
                        Err(error) => {
                            return {
                                note(error);
                                false
                            };
                        }
                    }
                }
                !(*is_sent && state.has_delivered(*route) || state.is_lost(*route))
            });
            untold.is_empty()
        });
        all_know && self.peer_table.check_serving().is_ok()
    }
}

fn exit(status: u8, all_know: bool) -> ! {
    // Open MPI takes an exit without MPI_Finalize for a failure, whatever its status.
    if !all_know || !launcher::loses_status() {
        ask_launcher(status);
    }
    within(STEP, launcher::take_leave);
    // SAFETY: it ends the process. Exit handlers must not run, since other threads still do.
    unsafe { libc::_exit(status.into()) }
}

/// Returns only if the launcher does not end this process.
fn ask_launcher(status: u8) {
    if within(STEP, move || launcher::request(status)) == Some(true) {
        std::thread::sleep(STEP);
    }
}

fn flush_output() {
    within(STEP, || {
        let _ = std::io::stdout().flush();
        // SAFETY: a null stream stands for all.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        // Hydra drops what it has not yet read when it is asked to abort.
        let (began, streams) = (Instant::now(), (std::io::stdout(), std::io::stderr()));
        let is_unread = |pipe| rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes != 0);
        while [streams.0.as_fd(), streams.1.as_fd()].into_iter().any(is_unread)
            && began.elapsed() < STEP / 3
        {
            std::thread::sleep(POLL_PERIOD);
        }
    });
}

/// `None` if `work` is late: it may need a lock that the caller holds, or a rank that is stopped.
fn within<T: Send + 'static>(
    timeout: Duration,
    work: impl FnOnce() -> T + Clone + Send + 'static,
) -> Option<T> {
    let ((done, outcome), in_place) = (mpsc::channel(), work.clone());
    match spawn_thread("sateen-abort", move || _ = done.send(work())) {
        Ok(_) => outcome.recv_timeout(timeout).ok(),
        // A lack of memory is a likely reason to abort.
        Err(_) => Some(in_place()),
    }
}

//! Asks the launcher of this process to end its job, whether Sateen or an MPI library joined it.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use super::deadline::Deadline;
use super::{has_pmix, pmi, pmix, variable};

/// How long the launcher's socket may stay full.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The innermost launcher. Variables alone do not tell it, since those of outer ones are passed on.
enum Launcher {
    Pmi(BorrowedFd<'static>),
    Pmix,
}

fn launcher() -> Option<Launcher> {
    let socket = variable("PMI_FD").and_then(|number| pmi::inherited_socket(&number).ok());
    let socket = socket.filter(|&socket| pmi::is_handed_down(socket));
    socket.map(Launcher::Pmi).or(has_pmix().then_some(Launcher::Pmix))
}

/// Whether the launcher is Slurm's, which kills the ranks on request and then exits with 137.
pub(crate) fn loses_status() -> bool {
    launcher().is_some_and(|launcher| match launcher {
        // A launcher inside a step passes on Slurm's PMI_JOBID.
        Launcher::Pmi(_) => {
            variable("PMI_JOBID").is_some() && variable("MPI_LOCALNRANKS").is_none()
        }
        Launcher::Pmix => variable("PMIX_NAMESPACE").is_some_and(|name| name.starts_with("slurm.")),
    })
}

/// Whether Slurm's step has tasks beyond a job of `size` ranks, which only Slurm can end.
pub(crate) fn has_other_tasks(size: usize) -> bool {
    let tasks = variable("SLURM_STEP_NUM_TASKS").or_else(|| variable("PMI_SIZE"));
    tasks.and_then(|tasks| tasks.parse().ok()).is_some_and(|tasks| size < tasks)
}

/// Returns whether there was a launcher to ask.
pub(crate) fn request(status: u8) -> bool {
    launcher().is_some_and(|launcher| match launcher {
        Launcher::Pmi(socket) => {
            let line = format!("cmd=abort exitcode={status}\n");
            Deadline::after(TIMEOUT).send_all(socket, line.as_bytes()).is_ok()
        }
        Launcher::Pmix => pmix::abort(status).is_ok(),
    })
}

/// Tells the launcher that this process's exit is no failure for which to kill the others.
pub(crate) fn take_leave() {
    if let Some(Launcher::Pmix) = launcher() {
        pmix::disconnect();
    }
}

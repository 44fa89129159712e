//! Asks the launcher of this process to end its job, whether Sateen or an MPI library joined it.

use std::time::Duration;

use super::deadline::Deadline;
use super::{has_pmix, pmi, pmix, variable};

/// How long the launcher's socket may stay full.
const TIMEOUT: Duration = Duration::from_secs(1);

/// Whether the launcher is Slurm's, which kills the ranks on request and then exits with 137.
pub(crate) fn loses_status() -> bool {
    // A launcher inside a step passes on Slurm's PMI_JOBID.
    let has_slurm_pmi = variable("PMI_JOBID").is_some() && variable("MPI_LOCALNRANKS").is_none();
    variable("PMIX_NAMESPACE").map_or(has_slurm_pmi, |name| name.starts_with("slurm."))
}

/// Returns whether there was a launcher to ask.
pub(crate) fn request(status: u8) -> bool {
    match variable("PMI_FD").map(|number| pmi::inherited_socket(&number)) {
        Some(Ok(socket)) => {
            let line = format!("cmd=abort exitcode={status}\n");
            Deadline::after(TIMEOUT).send_all(socket, line.as_bytes()).is_ok()
        }
        _ => has_pmix() && pmix::abort(status).is_ok(),
    }
}

/// Tells the launcher that this process's exit is no failure for which to kill the others.
pub(crate) fn take_leave() {
    if has_pmix() {
        pmix::disconnect();
    }
}

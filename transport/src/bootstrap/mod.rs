//! Joins the job that a launcher started, and carries the few exchanges that start-up needs.

pub(crate) mod abort;
mod deadline;
mod foreign;
pub(crate) mod pmi;
pub mod pmi_line;
mod pmix;
mod store;
mod tree;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use self::tree::Tree;
use crate::{Error, ErrorKind, Result, refuse};

/// A rank's link to the others before Sateen's own transport exists.
pub trait Bootstrap: Send {
    /// This process's rank.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// The protocol's name, for logs.
    fn name(&self) -> &'static str;

    /// Gives the value of `SATEEN_INTERFACE` to any sockets of its own, before the first all-gather.
    fn use_interface(&mut self, _name: Option<&str>) {}

    /// Returns every rank's contribution, in rank order. Collective, with one length on all ranks.
    /// Fails if a rank has exited.
    fn all_gather(&mut self, mine: &[u8]) -> Result<Vec<u8>>;

    /// Tells the launcher that this rank ends in good order.
    fn finish(&mut self) -> Result<()>;
}

/// Joins the launcher's job; without a launcher, this process is a job of one rank.
///
/// `timeout` limits each wait for the other ranks. Most launchers do not say that a rank left before
/// it joined, so only a deadline can end that wait; `sateen run` does, and gets none.
pub fn from_environment(timeout: Duration) -> Result<Box<dyn Bootstrap>> {
    let pmi = variable("PMI_FD").map(|number| pmi::inherited_socket(&number));
    match pmi {
        Some(Ok(socket)) if !has_pmix() || pmi::is_handed_down(socket) => {
            claim_launcher()?;
            let client = pmi::Client::join(socket, pmi::rank_and_size()?, timeout)?;
            Ok(if client.launcher_gathers() {
                Box::new(client)
            } else {
                Box::new(Tree::new(client, timeout))
            })
        }
        // `mpirun` inside a Slurm step passes on the step's PMI_FD, but not the socket.
        _ if has_pmix() => {
            claim_launcher()?;
            Ok(Box::new(Tree::new(pmix::Client::join(timeout)?, timeout)))
        }
        Some(Err(unusable)) => Err(unusable),
        _ => {
            foreign::refuse_other_launchers(variable)?;
            Ok(Box::new(Alone))
        }
    }
}

fn has_pmix() -> bool {
    variable("PMIX_NAMESPACE").is_some() && variable("PMIX_RANK").is_some()
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

fn claim_launcher() -> Result<()> {
    static JOINED: AtomicBool = AtomicBool::new(false);
    if JOINED.swap(true, Ordering::Relaxed) {
        refuse!(
            Launcher,
            "this process has already joined its launcher's job, which it can do only once: keep \
             the first job, and split its team where several are needed"
        );
    }
    Ok(())
}

fn absent_ranks(timeout: Duration) -> Error {
    Error::new(
        ErrorKind::Launcher,
        format_args!(
            "the other ranks did not join within {} s: one may have exited before it started Sateen. If \
             they are only slow, raise SATEEN_JOIN_SECONDS",
            timeout.as_secs()
        ),
    )
}

fn different_lengths(rank: usize, theirs: usize, expected: usize) -> Error {
    Error::new(
        ErrorKind::Mismatch,
        format_args!(
            "rank {rank} sent {theirs} bytes at start-up where another sent {expected}: all ranks \
             must use one version of Sateen"
        ),
    )
}

/// The job of a process that no launcher started.
struct Alone;

impl Bootstrap for Alone {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn name(&self) -> &'static str {
        "none"
    }

    fn all_gather(&mut self, mine: &[u8]) -> Result<Vec<u8>> {
        Ok(mine.to_vec())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

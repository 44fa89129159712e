//! The PMIx client, for Open MPI's `mpirun` and `srun --mpi=pmix`.

mod library;
mod prefix;
mod search;

use std::ffi::CString;
use std::time::Duration;

use super::store::{Store, fetch_all};
use super::{Bootstrap, absent_ranks};
use crate::{Result, refuse};
use library::Session;

pub(super) struct Client {
    session: Session,
    size: usize,
    timeout: Duration,
    rounds: usize,
    finished: bool,
}

impl Client {
    pub(super) fn join(timeout: Duration) -> Result<Self> {
        let session = Session::open()?;
        let size = session.job_size()?;
        if session.rank() >= size {
            refuse!(Launcher, "PMIx gave rank {} in a job of {size}", session.rank());
        }
        Ok(Self { session, size, timeout, rounds: 0, finished: false })
    }

    fn key(&self) -> CString {
        CString::new(format!("sateen.{}", self.rounds)).unwrap_or_default()
    }
}

/// Asks the server to end the job. The library counts its users, so it may have others already.
pub(super) fn abort(status: u8) -> Result<()> {
    Session::open()?.abort(status)
}

/// Ends the connection for all the library's users, an MPI library among them.
pub(super) fn disconnect() {
    if let Ok(session) = Session::open() {
        while session.is_open() && session.finalize().is_ok() {}
    }
}

impl Bootstrap for Client {
    fn rank(&self) -> usize {
        self.session.rank()
    }

    fn size(&self) -> usize {
        self.size
    }

    fn name(&self) -> &'static str {
        "PMIx"
    }

    fn all_gather(&mut self, mine: &[u8]) -> Result<Vec<u8>> {
        fetch_all(self, mine)
    }

    fn finish(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.finished, true) { Ok(()) } else { self.session.finalize() }
    }
}

impl Store for Client {
    fn publish(&mut self, mine: &[u8]) -> Result<()> {
        self.rounds += 1;
        self.session.publish(&self.key(), mine)?;
        self.barrier()
    }

    fn barrier(&mut self) -> Result<()> {
        if self.session.fence(self.timeout)? { Ok(()) } else { Err(absent_ranks(self.timeout)) }
    }

    fn fetch(&mut self, rank: usize) -> Result<Vec<u8>> {
        self.session.bytes_of(rank, &self.key())
    }
}

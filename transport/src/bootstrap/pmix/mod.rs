//! The PMIx client, for Open MPI's `mpirun` and `srun --mpi=pmix`.

mod library;

use std::ffi::CString;
use std::time::Duration;

use super::{Bootstrap, absent_ranks, require_length};
use crate::{Result, refuse};
use library::Session;

pub(super) struct Client {
    session: Session,
    size: usize,
    patience: Duration,
    rounds: usize,
    finished: bool,
}

impl Client {
    pub(super) fn join(patience: Duration) -> Result<Self> {
        let session = Session::open()?;
        let size = session.job_size()?;
        if session.rank() >= size {
            refuse!(Launcher, "PMIx gave rank {} in a job of {size}", session.rank());
        }
        Ok(Self { session, size, patience, rounds: 0, finished: false })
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
        if mine.is_empty() {
            return Ok(Vec::new());
        }
        self.rounds += 1;
        let key = CString::new(format!("sateen.{}", self.rounds)).unwrap_or_default();
        self.session.publish(&key, mine)?;
        if !self.session.fence(self.patience)? {
            return Err(absent_ranks(self.patience));
        }
        let mut all = Vec::new();
        for rank in 0..self.size {
            let theirs = self.session.bytes_of(rank, &key)?;
            require_length(rank, theirs.len(), mine.len())?;
            all.extend(theirs);
        }
        Ok(all)
    }

    fn finish(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.finished, true) { Ok(()) } else { self.session.finalize() }
    }
}

//! Joining a job, and ending it.

#[cfg(feature = "mpi")]
mod mpi_progress;
mod options;

use std::ops::Deref;
use std::sync::Arc;

pub use options::JobOptions;
use sateen_transport::{Result, Runtime};

use crate::Team;

/// This process's membership of a job. It dereferences to the [`Team`] of all ranks.
///
/// End it with [`finalize`](Self::finalize). A job that is only dropped goes on serving other ranks
/// until the process exits. The exit waits up to half a second for them to take its last messages,
/// and they then count it as a death.
#[derive(Debug)]
pub struct Job {
    world: Team,
}

impl Job {
    /// Joins the job that `sateen run`, `mpiexec`, `mpirun` or `srun` started. Without a launcher,
    /// this process is a job of one rank. Collective, and possible once per process under a launcher.
    pub fn init() -> Result<Self> {
        JobOptions::from_environment().init()
    }

    /// Makes a job of `size` processes that can already talk. Collective.
    ///
    /// `all_gather(mine, all)` fills `all` with every rank's `mine`, in rank order; all ranks pass
    /// the same length. It is called a few times, and only before this returns.
    pub fn from_all_gather<E: std::fmt::Display>(
        rank: usize,
        size: usize,
        all_gather: impl FnMut(&[u8], &mut [u8]) -> Result<(), E>,
    ) -> Result<Self> {
        JobOptions::from_environment().from_all_gather(rank, size, all_gather)
    }

    /// Opens the links of the job's collectives, so that a rank that later runs out of descriptors
    /// can still tell the others.
    fn connect(runtime: &Arc<Runtime>) -> Result<Self> {
        let job = Self { world: Team::world(runtime) };
        match job.barrier() {
            // A peer may have ended after its own start. The first call that needs it will say so.
            Err(error) if error.peer().is_none() => {
                // The barrier's error is the one to report.
                let _ = runtime.leave(false);
                Err(error.during("start-up"))
            }
            _ => Ok(job),
        }
    }

    /// Makes a job of the ranks of an MPI communicator, in its order. Collective over it. Until
    /// `MPI_Finalize`, a long wait in Sateen keeps MPI's messages moving.
    #[cfg(feature = "mpi")]
    pub fn from_mpi(communicator: &impl mpi::traits::Communicator) -> Result<Self> {
        JobOptions::from_environment().from_mpi(communicator)
    }

    /// The team of all ranks.
    pub fn world(&self) -> &Team {
        &self.world
    }

    /// The adapter or interface that this rank uses under its provider, for people to read.
    pub fn adapter(&self) -> Option<String> {
        self.world.runtime().adapter()
    }

    /// For `sateen tune`, and not a stable interface: forces a path on later windows.
    #[doc(hidden)]
    pub fn force_path(&self, path: crate::Path) {
        self.world.runtime().force_path(path);
    }

    /// Whether this rank can sit in another library's busy wait, such as a blocking MPI call, and slow
    /// no other: every rank reaches its allocated windows directly, and has a core of its own. If not,
    /// a wait that calls [`progress`](Team::progress) and yields serves the others sooner.
    pub fn may_busy_wait(&self) -> bool {
        self.world.runtime().may_busy_wait()
    }

    /// Whether an adapter pins the memory of this rank's windows. A sparse one is then not registered,
    /// so other hosts reach it only through its owner.
    pub fn pins_windows(&self) -> bool {
        let runtime = self.world.runtime();
        runtime.registers_windows(false) && !runtime.registers_windows(true)
    }

    /// Fails if `rank` is dead or unreachable. It never waits, so a loop that polls can call it now
    /// and then. About a rank on another host it may learn only after several calls.
    pub fn check_alive(&self, rank: usize) -> Result<()> {
        self.world.runtime().check_alive(self.world_rank(rank)?)
    }

    /// Ends the whole job with this exit status: see [`Team::abort`].
    pub fn abort(&self, status: i32) -> ! {
        self.world.abort(status)
    }

    /// Completes every operation, waits for all ranks, and leaves the job. Collective.
    ///
    /// The job is over for this rank even on an error. Windows that were not freed keep their memory
    /// while their handles live.
    pub fn finalize(self) -> Result<()> {
        let runtime = self.world.runtime();
        // A forked child may get here through the program's exit handlers.
        runtime.check_open().map_err(|error| error.during("finalize"))?;
        let flushed =
            crate::check::flush_contexts(runtime, |_| true).and(runtime.flush_for_the_end());
        let barrier = self.world.last_barrier();
        let left = runtime.leave(barrier.is_ok());
        flushed.and(barrier).and(left).map_err(|error| error.during("finalize"))
    }
}

impl Deref for Job {
    type Target = Team;

    fn deref(&self) -> &Team {
        &self.world
    }
}

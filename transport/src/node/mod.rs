//! A node is this process's part of a job: its directory, endpoints and progress thread.

mod agreement;
mod context;
mod directory;
mod ending;
mod exit;
mod exposure;
mod flush;
pub(crate) mod join;
mod kernel_copy;
mod mail;
mod nap;
mod network;
mod progress;
mod upkeep;
mod wait;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Instant;

pub use context::{Context, Ticket};
pub use directory::Place;
pub(crate) use directory::{Approach, Directory};
pub use exposure::{Exposure, Location};
pub use flush::Depth;
pub(crate) use kernel_copy::KERNEL_COPY_BYTES;
pub use network::{FabricName, interfaces};
pub(crate) use upkeep::UPKEEP_PERIOD;
pub(crate) use wait::LIVENESS_PERIOD;
pub use wait::Wake;

use self::agreement::AllGather;
use crate::bootstrap::Bootstrap;
use crate::counters::Counters;
use crate::endpoint::Endpoint;
use crate::log::{log, warn_once};
use crate::operation::Link;
use crate::planner::Path;
use crate::settings::Settings;
use crate::shared::Lease;
use crate::{Result, refuse};

/// A rank fits the top bits of [`Node::unique_id`].
const MOST_RANKS: usize = 1 << 24;

/// This process's part of a job. Ranks here are world ranks, which callers have checked.
pub struct Node {
    directory: Arc<Directory>,
    home: Arc<Endpoint>,
    /// Every endpoint, home first. A dropped context's endpoint is kept for the next context, so
    /// that peers never have to forget a channel.
    endpoints: Mutex<Vec<Arc<Endpoint>>>,
    spare: Mutex<Vec<Arc<Endpoint>>>,
    bootstrap: Mutex<Option<Box<dyn Bootstrap>>>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// Cleared to stop the progress thread, after which callers do its work.
    threaded: AtomicBool,
    last_id: AtomicU64,
    /// In place of `SATEEN_PATH`, for targets behind the provider that are learnt from now on.
    forced: Mutex<Option<Path>>,
    last_upkeep: Mutex<Instant>,
}

impl Node {
    /// Joins the job that `bootstrap` describes. Collective.
    pub fn join(
        mut bootstrap: Box<dyn Bootstrap>,
        settings: Result<Settings>,
    ) -> Result<Arc<Self>> {
        log!(info, launcher = bootstrap.name(), "joining");
        let node = Self::join_through(bootstrap.rank(), bootstrap.size(), settings, &mut |mine| {
            bootstrap.all_gather(mine)
        })?;
        *locked(&node.bootstrap) = Some(bootstrap);
        Ok(node)
    }

    /// Joins the job of the `size` processes that `all_gather` connects. Collective.
    /// An error in place of the settings fails the call on every rank.
    pub fn join_through(
        rank: usize,
        size: usize,
        settings: Result<Settings>,
        all_gather: AllGather<'_>,
    ) -> Result<Arc<Self>> {
        if rank >= size || size > MOST_RANKS {
            refuse!(
                Rank,
                "there is no rank {rank} in a job of {size}, and a job has at most {MOST_RANKS}"
            );
        }
        let (directory, home) = join::join(rank, size, settings, all_gather)?;
        log!(info, rank, size, "joined");
        let home = Arc::new(home);
        let node = Arc::new(Self {
            endpoints: Mutex::new(vec![Arc::clone(&home)]),
            home,
            spare: Mutex::default(),
            bootstrap: Mutex::default(),
            threaded: AtomicBool::new(directory.settings.progress_thread && directory.size() > 1),
            thread: Mutex::default(),
            last_id: AtomicU64::new(0),
            forced: Mutex::new(directory.settings.path),
            last_upkeep: Mutex::new(Instant::now()),
            directory,
        });
        if node.has_thread() {
            *locked(&node.thread) = Some(progress::spawn(Arc::clone(&node))?);
        }
        exit::register(&node);
        Ok(node)
    }

    /// This process's world rank.
    #[inline]
    pub fn rank(&self) -> usize {
        self.directory.rank
    }

    /// The number of ranks in the job.
    pub fn size(&self) -> usize {
        self.directory.size()
    }

    /// Where `rank` runs.
    pub fn place(&self, rank: usize) -> Place {
        self.directory.peers[rank].place
    }

    /// Whether this rank and `rank` may map each other's memory. It holds for a rank and itself.
    pub fn shares_memory_with(&self, rank: usize) -> bool {
        self.directory.shares_memory_with(rank)
    }

    /// The settings that the job started with.
    pub fn settings(&self) -> &Settings {
        &self.directory.settings
    }

    /// The name of the libfabric provider, if one has been needed.
    pub fn provider_name(&self) -> Option<&str> {
        self.directory.provider.get().map(|provider| provider.name())
    }

    /// The adapter or interface under that provider, for people to read.
    pub fn adapter(&self) -> Option<String> {
        self.directory.provider.get().map(|provider| provider.adapter().to_string())
    }

    /// A number that tells this job from others, and reveals nothing that guards it.
    pub fn job_id(&self) -> u64 {
        self.directory.job_id
    }

    /// A number that no other call gives, on any rank of the job, and never 0.
    pub fn unique_id(&self) -> u64 {
        (self.rank() as u64) << 40 | (self.last_id.fetch_add(1, Relaxed) + 1)
    }

    /// Fails once the job has been finalised.
    pub fn check_open(&self) -> Result<()> {
        self.directory.check_open()
    }

    /// Fails, naming `rank`, if the kernel says that it is dead or unreachable. Never waits.
    pub fn check_alive(&self, rank: usize) -> Result<()> {
        self.directory.check_alive(rank)
    }

    /// Replaces an error in opening the memory of `rank` with that rank's death, if it has died.
    pub fn blame(&self, rank: usize, error: crate::Error) -> crate::Error {
        self.directory.blame(rank, error)
    }

    /// What this rank has started so far.
    pub fn counters(&self) -> Counters {
        let mut total = Counters::default();
        locked(&self.endpoints).iter().for_each(|endpoint| endpoint.counters.add_to(&mut total));
        total
    }

    /// Does the waiting that a first channel to `rank` needs, before an endpoint is locked.
    #[inline]
    fn reach(&self, rank: usize, link: Link) -> Result<()> {
        let approach = (link == Link::Ring).then(|| self.directory.approach(rank)).flatten();
        approach.map_or(Ok(()), |approach| self.await_approach(rank, approach))
    }

    #[cold]
    fn await_approach(&self, rank: usize, mut approach: Approach) -> Result<()> {
        self.check_open()?;
        self.retry_until(|| Ok(approach.is_ready()), || self.check_alive(rank))?;
        let opened = self.directory.finish_approach(rank, approach);
        opened.map(drop).map_err(|error| self.blame(rank, error))
    }

    /// Stops the progress thread and closes every endpoint, telling no one.
    fn stop(&self) {
        self.directory.closed.store(true, SeqCst);
        self.stop_thread();
        self.directory.stop_kernel_copies();
        locked(&self.endpoints).iter().for_each(|endpoint| endpoint.lock().close());
        self.directory.liveness.withdraw();
        *locked(&self.directory.pulse) = None;
        self.directory.file_server.iter().for_each(Lease::end);
        self.directory.board.wake();
        exit::report(self);
    }

    fn has_thread(&self) -> bool {
        self.threaded.load(SeqCst)
    }

    fn stop_thread(&self) {
        self.threaded.store(false, SeqCst);
        self.directory.doorbell.ring();
        let thread = locked(&self.thread).take();
        if thread.is_some_and(|thread| thread.join().is_err()) {
            warn_once!("the progress thread of rank {} panicked", self.rank());
        }
    }
}

/// Locks `mutex`. No critical section here leaves its data half-changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

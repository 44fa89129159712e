//! A runtime is this process's part of a job: its peer table, workers and progress thread.

mod abort;
mod agreement;
mod context;
mod contexts;
mod costs;
mod ending;
mod exit;
mod flush;
pub(crate) mod join;
mod maintenance;
mod messages;
mod network;
mod progress;
mod progress_timer;
mod registration;
mod stop;
mod stuck;
mod tasks;
mod wait;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

pub use context::{Context, OperationId};
pub use flush::CompletionLevel;
pub use network::interfaces;
pub use registration::{RemoteDescriptor, SegmentRegistration};
pub use stop::Stop;
pub use stuck::{Awaited, OfTeam};
pub use tasks::Task;
pub use wait::{IdleHook, Wake};

use self::agreement::AllGather;
use self::contexts::Contexts;
use self::progress_timer::ProgressTimer;
use crate::bootstrap::Bootstrap;
use crate::counters::{Counter, Counters};
use crate::log::{log, warn_once};
use crate::peers::{PeerOpening, PeerTable, RankLocation};
use crate::planner::Path;
use crate::settings::Settings;
use crate::target::Link;
use crate::worker::Worker;
use crate::{Result, locked, refuse};

/// A rank fits the top bits of [`Runtime::unique_id`].
const MAX_RANKS: usize = 1 << 24;

/// This process's part of a job. Ranks here are world ranks, which callers have checked.
pub struct Runtime {
    peer_table: Arc<PeerTable>,
    primary: Arc<Worker>,
    /// Every worker that has not retired, the primary first.
    workers: Mutex<Vec<Arc<Worker>>>,
    contexts: Mutex<Contexts>,
    tasks: Mutex<Vec<Arc<dyn Task>>>,
    bootstrap: Mutex<Option<Box<dyn Bootstrap>>>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// Cleared to stop the progress thread, after which callers do its work.
    threaded: AtomicBool,
    progress_timer: ProgressTimer,
    /// How many registered segments other ranks may need this one's help to reach.
    served_segments: AtomicUsize,
    idle_hook: Mutex<Option<IdleHook>>,
    /// An exit clears it, since a signal handler may not take the lock.
    has_idle_hook: AtomicBool,
    /// In place of `SATEEN_PATH`, for targets behind the provider that are learnt from now on.
    forced: Mutex<Option<Path>>,
    last_maintenance: Mutex<Instant>,
}

impl Runtime {
    /// Joins the job that `bootstrap` describes. Collective.
    pub fn join(
        mut bootstrap: Box<dyn Bootstrap>,
        settings: Result<Settings>,
    ) -> Result<Arc<Self>> {
        log!(info, launcher = bootstrap.name(), "joining");
        let runtime =
            Self::join_through(bootstrap.rank(), bootstrap.size(), settings, &mut |mine| {
                bootstrap.all_gather(mine)
            })?;
        *locked(&runtime.bootstrap) = Some(bootstrap);
        Ok(runtime)
    }

    /// Joins the job of the `size` processes that `all_gather` connects. Collective.
    /// An error in place of the settings fails the call on every rank.
    pub fn join_through(
        rank: usize,
        size: usize,
        settings: Result<Settings>,
        all_gather: AllGather<'_>,
    ) -> Result<Arc<Self>> {
        if rank >= size || size > MAX_RANKS {
            refuse!(
                Rank,
                "there is no rank {rank} in a job of {size}, and a job has at most {MAX_RANKS}"
            );
        }
        let (peer_table, primary, progress_timer) = join::join(rank, size, settings, all_gather)?;
        log!(info, rank, size, "joined");
        let primary = Arc::new(primary);
        let runtime = Arc::new(Self {
            workers: Mutex::new(vec![Arc::clone(&primary)]),
            primary,
            contexts: Mutex::default(),
            tasks: Mutex::default(),
            bootstrap: Mutex::default(),
            threaded: AtomicBool::new(peer_table.wants_thread()),
            thread: Mutex::default(),
            progress_timer,
            served_segments: AtomicUsize::new(0),
            idle_hook: Mutex::default(),
            has_idle_hook: false.into(),
            forced: Mutex::new(peer_table.settings.path),
            last_maintenance: Mutex::new(Instant::now()),
            peer_table,
        });
        if runtime.has_thread() {
            *locked(&runtime.thread) = Some(progress::spawn(Arc::clone(&runtime))?);
        }
        exit::register(&runtime);
        Ok(runtime)
    }

    /// This process's world rank.
    #[inline]
    pub fn rank(&self) -> usize {
        self.peer_table.rank
    }

    /// The number of ranks in the job.
    pub fn size(&self) -> usize {
        self.peer_table.size()
    }

    /// Where `rank` runs.
    pub fn place(&self, rank: usize) -> RankLocation {
        self.peer_table.peers[rank].place
    }

    /// Whether this rank and `rank` may map each other's memory. It holds for a rank and itself.
    pub fn shares_memory_with(&self, rank: usize) -> bool {
        self.peer_table.shares_memory_with(rank)
    }

    /// The settings that the job started with.
    pub fn settings(&self) -> &Settings {
        &self.peer_table.settings
    }

    /// The name of the libfabric provider, if one has been needed.
    pub fn provider_name(&self) -> Option<&str> {
        self.peer_table.provider.get().map(|provider| provider.name())
    }

    /// The adapter or interface under that provider, for people to read.
    pub fn adapter(&self) -> Option<String> {
        self.peer_table.provider.get().map(|provider| provider.adapter().to_string())
    }

    /// A number that tells this job from others, and reveals nothing that guards it.
    pub fn job_id(&self) -> u64 {
        self.peer_table.job_id
    }

    /// A number that no other call gives, on any rank of the job, and never 0.
    pub fn unique_id(&self) -> u64 {
        self.peer_table.unique_id()
    }

    /// Fails once the job has been finalised.
    #[inline]
    pub fn check_open(&self) -> Result<()> {
        self.peer_table.check_open()
    }

    /// Whether this process is a fork of the rank's. It shares the rank's rings and connections, and
    /// may have caught any lock held, so every call and drop asks before it touches one.
    #[inline]
    pub fn is_forked(&self) -> bool {
        self.peer_table.forked.load(Relaxed)
    }

    /// Fails if [`is_forked`](Self::is_forked).
    #[inline]
    pub fn check_unforked(&self) -> Result<()> {
        self.peer_table.check_unforked()
    }

    /// Fails, naming `rank`, if the kernel says that it is dead or unreachable. Never waits.
    pub fn check_alive(&self, rank: usize) -> Result<()> {
        self.peer_table.check_alive(rank)
    }

    /// Whether some call has found `rank` dead already. It asks the kernel nothing.
    pub fn is_known_dead(&self, rank: usize) -> bool {
        self.peer_table.peers.get(rank).is_some_and(|peer| peer.death.get().is_some())
    }

    /// For an `error` that a peer has passed on: if it names a rank of this host, looks whether
    /// that is dead, so that direct operations on it fail from now on.
    pub fn confirm_death(&self, error: &crate::Error) {
        if let Some(rank) =
            error.peer().filter(|&it| it < self.size() && self.shares_memory_with(it))
        {
            // The peer table keeps the answer.
            let _ = self.check_alive(rank);
        }
    }

    /// Replaces an error in opening the memory of `rank` with that rank's death, if it has died.
    pub fn attribute_error(&self, rank: usize, error: crate::Error) -> crate::Error {
        self.peer_table.attribute_error(rank, error)
    }

    /// What this rank has started so far.
    pub fn counters(&self) -> Counters {
        if self.is_forked() {
            return Counters::default();
        }
        let contexts = locked(&self.contexts);
        let mut total = contexts.retired;
        locked(&self.workers).iter().for_each(|worker| worker.counters().add_to(&mut total));
        total
    }

    /// Counts a collective on `bytes` of data.
    #[inline]
    pub fn count_collective(&self, bytes: usize) {
        self.primary.counters().count_many(Counter::Collectives, 1);
        self.primary.counters().count_many(Counter::CollectiveBytes, bytes);
    }

    /// Counts a forest's exchange that sends `bytes`.
    #[inline]
    pub fn count_exchange(&self, bytes: usize) {
        self.primary.counters().count_many(Counter::Exchanges, 1);
        self.primary.counters().count_many(Counter::ExchangeBytes, bytes);
    }

    /// Does the waiting that a first channel to `rank` needs, before a worker is locked.
    #[inline]
    fn reach(&self, rank: usize, link: Link) -> Result<()> {
        self.check_unforked()?;
        let opening = (link == Link::Ring).then(|| self.peer_table.opening(rank)).flatten();
        opening.map_or(Ok(()), |opening| self.await_opening(rank, opening))
    }

    #[cold]
    fn await_opening(&self, rank: usize, mut opening: PeerOpening) -> Result<()> {
        self.check_open()?;
        let awaited = Awaited::new(&"the opening of shared memory", Some(rank));
        self.retry_until(awaited, || Ok(opening.is_ready()), || self.check_alive(rank))?;
        let opened = self.peer_table.finish_opening(rank, opening);
        opened.map(drop).map_err(|error| self.attribute_error(rank, error))
    }

    /// Stops the progress thread and closes every worker, telling no one.
    fn stop(&self) {
        self.peer_table.closed.store(true, SeqCst);
        self.stop_thread();
        self.peer_table.stop_kernel_copies();
        locked(&self.workers).iter().for_each(|worker| worker.lock().close());
        // Their streams have failed, so they end.
        self.advance_tasks(false);
        self.peer_table.liveness.withdraw();
        *locked(&self.peer_table.ping_listener) = None;
        if let Some(lease) = &self.peer_table.file_server {
            lease.end();
        }
        self.peer_table.wake_callers();
        self.set_idle_hook(None);
        exit::report(self);
    }

    /// Whether a progress thread works while callers are away.
    #[inline]
    pub fn has_thread(&self) -> bool {
        self.threaded.load(SeqCst)
    }

    fn stop_thread(&self) {
        self.threaded.store(false, SeqCst);
        self.peer_table.doorbell.ring();
        let thread = locked(&self.thread).take();
        if thread.is_some_and(|thread| thread.join().is_err()) {
            warn_once!("the progress thread of rank {} panicked", self.rank());
        }
    }
}

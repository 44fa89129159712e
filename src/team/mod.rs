//! Teams: ordered sets of ranks, over which collectives run and windows and forests are made.

mod agreement;
mod call;
mod collective;
mod combiner;
mod copies;
mod delivery;
mod long;
mod queue;
mod rank_group;
mod records;
mod reductions;
mod run;
mod schedule;
mod set_up;
#[cfg(test)]
pub(crate) mod simulation;
mod split;
mod started;
mod state;
mod transfers;
mod typed;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

pub use collective::{Collective, Parts};
pub use combiner::{CombineFn, Combiner};
pub(crate) use rank_group::RankGroup;
pub(crate) use sateen_transport::message::Messenger;
use sateen_transport::{self as transport, Counters, Result, Runtime};
pub use split::Level;
pub use typed::Operator;
pub(crate) use typed::bytes_of;

use crate::context::Context;

/// An ordered set of ranks. Clones name the same team, and dropping one is never collective.
///
/// All members call a team's collectives in the same order. If they disagree on a call, or one of
/// them refuses its arguments, all get an error and the team stays usable. If one dies or gives
/// up at a [deadline](crate::with_timeout), the team is *poisoned*, and all later collectives fail.
#[derive(Clone)]
pub struct Team(Arc<Members>);

struct Members {
    /// The rank's default context.
    context: Context,
    rank_group: RankGroup,
    /// The members' ranks, in the order of their world ranks.
    by_world_rank: OnceLock<Box<[usize]>>,
    /// How many forests have been made over it.
    forests: AtomicU64,
    sorting: Mutex<records::Sorting>,
}

impl Team {
    /// The number of the forest that is being made, from 1. It is the same at every member.
    pub(crate) fn next_forest_number(&self) -> u64 {
        self.0.forests.fetch_add(1, Relaxed) + 1
    }

    pub(crate) fn world(runtime: &Arc<Runtime>) -> Self {
        let context = Context::over(transport::Context::primary(runtime));
        Self::new(context, 0, (0..runtime.size()).collect(), runtime.rank())
    }

    fn new(context: Context, tag: u64, world_ranks: Arc<[usize]>, rank: usize) -> Self {
        let rank_group = RankGroup::of_runtime(context.0.runtime(), tag, world_ranks, rank);
        Self(Arc::new(Members {
            context,
            rank_group,
            by_world_rank: OnceLock::new(),
            forests: AtomicU64::new(0),
            sorting: Mutex::default(),
        }))
    }

    /// This process's rank in the team, from 0.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank_group.rank
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.rank_group.size()
    }

    /// The rank in the whole job of the member `rank`.
    pub fn world_rank(&self, rank: usize) -> Result<usize> {
        self.0.rank_group.world_rank(rank)
    }

    /// The rank in this team of a rank of the whole job, if that is a member.
    pub fn rank_of(&self, world_rank: usize) -> Option<usize> {
        let ranks = self.world_ranks();
        if ranks.get(world_rank) == Some(&world_rank) {
            return Some(world_rank);
        }
        let order = self.0.by_world_rank.get_or_init(|| {
            let mut order: Box<[usize]> = (0..ranks.len()).collect();
            order.sort_unstable_by_key(|&rank| ranks[rank]);
            order
        });
        order.binary_search_by_key(&world_rank, |&rank| ranks[rank]).ok().map(|at| order[at])
    }

    /// What this rank has sent by which path so far, in the whole job.
    pub fn counters(&self) -> Counters {
        self.runtime().counters()
    }

    /// The libfabric provider in use, unless the job has not needed one.
    pub fn provider(&self) -> Option<&str> {
        self.runtime().provider_name()
    }

    /// Serves other ranks and advances this one's operations, once, without waiting. Only
    /// `SATEEN_PROGRESS=manual` needs it.
    pub fn progress(&self) {
        self.runtime().progress();
    }

    /// Ends every rank of the job, and the launcher, with this exit status, which may be 0. Any one
    /// rank may call it, from any thread. Buffered output is written, but no destructor runs.
    ///
    /// A process keeps 8 bits of a status. One such as 256, which would pass for success, becomes 1.
    pub fn abort(&self, status: i32) -> ! {
        self.runtime().abort(exit_status(status), false)
    }

    /// As [`abort`](Self::abort), for an end that is no failure: it prints nothing, and first has every
    /// rank write its buffered output. That takes a message to each.
    pub fn exit(&self, status: i32) -> ! {
        self.runtime().abort(exit_status(status), true)
    }

    /// This rank's default context, which every window starts on.
    pub fn default_context(&self) -> &Context {
        &self.0.context
    }

    #[inline]
    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        self.0.context.0.runtime()
    }

    pub(crate) fn rank_group(&self) -> &RankGroup {
        &self.0.rank_group
    }

    pub(crate) fn world_ranks(&self) -> &[usize] {
        &self.0.rank_group.world_ranks
    }

    /// For a wait on no member in particular: each call checks that the next few still live.
    pub(crate) fn watch_members(&self) -> impl FnMut() -> Result<()> {
        const PER_CALL: usize = 16;
        let mut members = self.world_ranks().iter().cycle();
        move || {
            members
                .by_ref()
                .take(PER_CALL.min(self.size()))
                .try_for_each(|&rank| self.runtime().check_alive(rank))
        }
    }
}

fn exit_status(status: i32) -> u8 {
    (status as u8).max((status != 0).into())
}

impl Context {
    /// A new context, for any window of the job that `team` is in. Not collective.
    pub fn new(team: &Team) -> Result<Self> {
        transport::Context::new(team.runtime()).map(Self::over)
    }
}

impl std::fmt::Debug for Team {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Team").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}

/// The manual's examples compile, and its first runs.
#[cfg(doctest)]
#[doc = include_str!("../../docs/collectives.md")]
struct Manual;

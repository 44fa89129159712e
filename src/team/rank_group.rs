//! A team's members and the streams between them: all that collectives and set-up need, so that the
//! same code runs over a runtime and over thousands of simulated ranks.

use std::sync::{Arc, Mutex};

use sateen_transport::message::Messenger;
use sateen_transport::{Error, ErrorKind, Result, Runtime, refuse};

use super::queue::Queue;
use super::schedule::{Placement, Step};

/// Set in the tags by which ranks meet that have no team yet, and in no unique id.
pub(super) const FOUNDING: u64 = 1 << 63;

pub(crate) struct RankGroup<M: Messenger = Arc<Runtime>> {
    pub(crate) runtime: M,
    /// The tag of its collectives' streams.
    pub(crate) tag: u64,
    /// By team rank.
    pub(crate) world_ranks: Arc<[usize]>,
    pub(crate) rank: usize,
    pub(super) placement: Arc<Placement>,
    /// How this rank begins every collective.
    pub(super) steps: Vec<Step>,
    /// Locked for the length of a collective.
    pub(super) queue: Mutex<Queue>,
}

impl RankGroup {
    pub(super) fn of_runtime(
        runtime: &Arc<Runtime>,
        tag: u64,
        world_ranks: Arc<[usize]>,
        rank: usize,
    ) -> Self {
        let placement = Placement::new(world_ranks.iter().map(|&rank| runtime.place(rank).host));
        Self::new(Arc::clone(runtime), tag, (world_ranks, Arc::new(placement)), rank)
    }
}

impl<M: Messenger> RankGroup<M> {
    pub(super) fn new(
        runtime: M,
        tag: u64,
        (world_ranks, placement): (Arc<[usize]>, Arc<Placement>),
        rank: usize,
    ) -> Self {
        let steps = placement.steps(rank);
        Self { runtime, tag, world_ranks, rank, placement, steps, queue: Mutex::default() }
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.world_ranks.len()
    }

    #[inline]
    pub(crate) fn world_rank(&self, rank: usize) -> Result<usize> {
        match self.world_ranks.get(rank) {
            Some(&world_rank) => Ok(world_rank),
            None => refuse!(Rank, "there is no rank {rank} in a team of {}", self.size()),
        }
    }

    /// The members on this rank's host, ascending.
    pub(crate) fn on_host(&self) -> &[usize] {
        self.placement.on_host(self.rank)
    }

    /// Whether its streams pass to the next ranks that found a team, and so must never be closed.
    #[inline]
    pub(super) fn is_founding(&self) -> bool {
        self.tag & FOUNDING != 0
    }
}

impl<M: Messenger> Drop for RankGroup<M> {
    fn drop(&mut self) {
        // The whole job's team goes only with its rank, whose death the others will see.
        let closes = !self.is_founding() && self.tag != 0;
        let state = self.queue.get_mut().ok().and_then(|queue| queue.state.as_mut());
        let Some(state) = state.filter(|_| self.runtime.check_open().is_ok()) else { return };
        let reason =
            Error::new(ErrorKind::Closed, format_args!("rank {} has freed the team", self.rank));
        self.runtime.with(|matcher, _| {
            for &mut stream in state.streams.values_mut() {
                if closes {
                    matcher.close(stream, &reason);
                }
                matcher.release(stream);
            }
        });
    }
}

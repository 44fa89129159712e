//! What a window knows of its members: a short offer from each, so that bounds are checked with no
//! round trip, and the way to each that has been used.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use sateen_transport::planner::Costs;
use sateen_transport::{Atomicity, RemoteDescriptor, Segment, Target};

use super::lock_nodes::AREA_BYTES;
use crate::Team;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Offer {
    pub(super) memory: RemoteDescriptor,
    /// The region of its lock area.
    pub(super) lock: u64,
}

pub(super) struct Member {
    pub(super) memory: Target,
    /// The words of its piece's lock, and its nodes.
    pub(super) lock: Option<Target>,
    /// Its memory, where this process maps it.
    pub(super) mapped: Option<Segment>,
}

pub(super) struct Members {
    /// The rank of the first. A window has all of its team, or only the owner of a region.
    pub(super) first: usize,
    known: Box<[OnceLock<Box<Member>>]>,
    /// None for a region.
    pub(super) offers: Vec<Offer>,
    atomicity: Atomicity,
    /// As they stood when the window was made.
    pub(super) costs: Option<Costs>,
}

impl Members {
    pub(super) fn new(offers: Vec<Offer>, atomicity: Atomicity) -> Self {
        let known = offers.iter().map(|_| OnceLock::new()).collect();
        Self { first: 0, known, offers, atomicity, costs: None }
    }

    pub(super) fn of_region(owner: usize, memory: Target) -> Self {
        let member = Box::new(Member { memory, lock: None, mapped: None });
        let known = Box::new([member.into()]);
        Self { first: owner, known, ..Self::new(Vec::new(), Atomicity::Locks) }
    }

    pub(super) fn len(&self) -> usize {
        self.known.len()
    }

    /// The member, if the way to it has been worked out.
    #[inline(always)]
    pub(super) fn known(&self, rank: usize) -> Option<&Member> {
        Some(self.known.get(rank.wrapping_sub(self.first))?.get()?)
    }

    pub(super) fn get(&self, rank: usize, team: &Team) -> Option<&Member> {
        let exists = rank.wrapping_sub(self.first) < self.len();
        self.known(rank).or_else(|| exists.then(|| self.resolve(rank, team, [None, None])))
    }

    /// Works out the way to a member, given its memory and its lock area if they are mapped here.
    #[cold]
    pub(super) fn resolve(
        &self,
        rank: usize,
        team: &Team,
        [mapped, lock_area]: [Option<Segment>; 2],
    ) -> &Member {
        self.known[rank].get_or_init(|| {
            let (runtime, owner) = (team.runtime(), team.world_ranks()[rank]);
            let Offer { memory, lock } = self.offers[rank];
            let lock = RemoteDescriptor::unregistered(lock, AREA_BYTES as u64);
            Box::new(Member {
                memory: runtime.target(owner, &memory, self.atomicity, mapped.clone(), self.costs),
                lock: Some(runtime.target(owner, &lock, Atomicity::Words, lock_area, None)),
                mapped,
            })
        })
    }
}

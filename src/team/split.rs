//! Making teams from teams: by colour and key, by the machine's hierarchy, or from a list.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use sateen_transport::{Result, refuse};

use super::Team;
use super::rank_group::{FOUNDING, RankGroup};

/// A level of the machine's hierarchy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Level {
    /// Ranks on one host.
    Host,
    /// Ranks on one NUMA node of one host.
    NumaNode,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Choice {
    joins: u64,
    colour: u64,
    key: i64,
    /// The new team's tag, if this rank comes first in it.
    tag: u64,
}

impl Team {
    /// Splits the team into one for each colour, ordered by key and then by present rank. A member
    /// with no colour joins none. Collective.
    ///
    /// ```
    /// # fn main() -> sateen::Result<()> {
    /// let job = sateen::Job::init()?;
    /// let parity = job.split(Some(job.rank() as u64 % 2), 0)?.expect("it has a colour");
    /// assert_eq!(parity.rank(), job.rank() / 2);
    /// # job.finalize() }
    /// ```
    pub fn split(&self, colour: Option<u64>, key: i64) -> Result<Option<Team>> {
        let (joins, tag) = (colour.is_some().into(), self.runtime().unique_id());
        let mine = Choice { joins, colour: colour.unwrap_or(0), key, tag };
        let choices =
            self.rank_group().all_gather_value(Ok(mine)).map_err(|error| error.during("split"))?;
        let alike =
            |&rank: &usize| choices[rank].joins == 1 && Some(choices[rank].colour) == colour;
        let mut members: Vec<usize> = (0..self.size()).filter(alike).collect();
        members.sort_by_key(|&rank| choices[rank].key);
        let Some(rank) = members.iter().position(|&member| member == self.rank()) else {
            return Ok(None);
        };
        let world_ranks = members.iter().map(|&member| self.world_ranks()[member]).collect();
        Ok(Some(Self::new(
            self.default_context().clone(),
            choices[members[0]].tag,
            world_ranks,
            rank,
        )))
    }

    /// The team of these `ranks` of this one, in that order, as `MPI_Comm_create_group` makes a
    /// communicator. Collective over them alone, with the same list and `tag`; the others do not call.
    ///
    /// Calls that threads make at the same time need different tags, in the whole job. Other calls
    /// should share one, since each tag keeps a little memory.
    pub fn from_ranks(&self, ranks: &[usize], tag: u32) -> Result<Team> {
        self.found(ranks, tag).map_err(|error| error.during("team from ranks"))
    }

    fn found(&self, ranks: &[usize], tag: u32) -> Result<Team> {
        let world_ranks = ranks.iter().map(|&rank| self.world_rank(rank));
        let world_ranks: Arc<[usize]> = world_ranks.collect::<Result<_>>()?;
        let Some(rank) = ranks.iter().position(|&rank| rank == self.rank()) else {
            refuse!(Argument, "rank {} is not in the list; only its members call", self.rank());
        };
        // They meet in ascending order, so that lists in different orders give an error and no hang.
        let mut meeting = world_ranks.to_vec();
        meeting.sort_unstable();
        if let Some(pair) = meeting.windows(2).find(|pair| pair[0] == pair[1]) {
            refuse!(Argument, "the list names rank {} of the job twice", pair[0]);
        }
        let place = meeting.partition_point(|&other| other < world_ranks[rank]);
        let meeting =
            RankGroup::of_runtime(self.runtime(), FOUNDING | u64::from(tag), meeting.into(), place);
        let mut list = DefaultHasher::new();
        world_ranks.hash(&mut list);
        let mine = [self.runtime().unique_id(), list.finish(), !list.finish()];
        let least = |a: [u64; 3], b: [u64; 3]| [0, 1, 2].map(|i| a[i].min(b[i]));
        let [tag, lowest, highest] = meeting.reduce(Ok(mine), least)?;
        if lowest != !highest {
            refuse!(Mismatch, "the members gave different lists");
        }
        Ok(Self::new(self.default_context().clone(), tag, world_ranks, rank))
    }

    /// The members that share this rank's host or NUMA node, in their present order. Collective.
    pub fn split_by(&self, level: Level) -> Result<Team> {
        match self.split(Some(self.colour(level, self.rank())), 0)? {
            Some(team) => Ok(team),
            None => refuse!(Protocol, "split: this rank is missing from its own team"),
        }
    }

    /// The team of the first member on each host or NUMA node; `None` for the others. Collective.
    pub fn leaders(&self, level: Level) -> Result<Option<Team>> {
        let leads = (0..self.rank())
            .all(|earlier| self.colour(level, earlier) != self.colour(level, self.rank()));
        self.split(leads.then_some(0), 0)
    }

    fn colour(&self, level: Level, rank: usize) -> u64 {
        let place = self.runtime().place(self.world_ranks()[rank]);
        (place.host as u64) << 32
            | if level == Level::NumaNode { place.numa_node.into() } else { 0 }
    }
}

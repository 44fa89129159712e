//! Making teams from teams: by colour and key, or by the machine's hierarchy.

use bytemuck::{Pod, Zeroable};
use sateen_transport::{Result, refuse};

use super::Team;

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

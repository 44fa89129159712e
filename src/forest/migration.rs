//! From a partition to a distribution: who gets each point, and the ghosts that follow from it.
//!
//! A *migration* is a forest whose roots are the points where they are, and whose leaves are the
//! same points at their new owners. Only ranks that hand each other points exchange messages.

use std::ops::Range;

use sateen_datatype::Op;
use sateen_transport::{Result, refuse};

use super::algebra::WirePoint;
use super::derive::{Draft, filled};
use super::owners::distinct;
use super::{Forest, Root};
use crate::Team;

impl Forest {
    /// The migration that hands this rank's point `i` to the rank `new_owners[i]`. Collective.
    ///
    /// Its roots are the old points. Its leaves are the new ones, numbered from 0 in order of old
    /// rank and index. [`broadcast`](Self::broadcast) and [`migrate`](Self::migrate) move their data.
    pub fn from_partition(team: &Team, new_owners: &[usize]) -> Result<Forest> {
        hand_over(team, new_owners).map_err(|error| error.during("forest from a partition"))
    }

    /// The migration that hands each point to the lowest rank that refers to it, so that a mesh's
    /// vertices follow its cells. A point that no rank refers to stays. Collective.
    ///
    /// This rank now holds the global indices `owned`, and refers to `references`, which may repeat.
    pub fn from_references(
        team: &Team,
        owned: Range<usize>,
        references: &[usize],
    ) -> Result<Forest> {
        const NOBODY: u64 = u64::MAX;
        let elect = || {
            let uses =
                Forest::from_global(team, owned, None, &distinct(references.iter().copied()))?;
            let mut users = team.together(|| filled(uses.root_count(), NOBODY))?;
            let ours = vec![team.rank() as u64; uses.leaf_count()];
            team.all_succeed(uses.reduce(1, &ours, &mut users, Op::Min))?;
            let owner = |user| if user == NOBODY { team.rank() } else { user as usize };
            hand_over(team, &users.into_iter().map(owner).collect::<Vec<_>>())
        };
        elect().map_err(|error| error.during("forest from references"))
    }

    /// The ghost forest that this migration leads to. Collective.
    ///
    /// `references` are the global indices, from before the migration, of the points that this rank
    /// needs; it held `owned` then. On success they have become indices into one local array: first
    /// the points that this rank now owns, which are the result's roots, and then its ghosts, which
    /// are the leaves, in order of owner and index.
    pub fn ghosts(&self, owned: Range<usize>, references: &mut [usize]) -> Result<Forest> {
        self.find_ghosts(owned, references).map_err(|error| error.during("ghosts"))
    }

    fn find_ghosts(&self, owned: Range<usize>, references: &mut [usize]) -> Result<Forest> {
        let (team, needed) = (self.team(), distinct(references.iter().copied()));
        let homes = self.new_homes(owned, &needed)?;

        let mut foreign: Vec<usize> =
            (0..needed.len()).filter(|&point| homes[point].rank != team.rank()).collect();
        foreign.sort_unstable_by_key(|&point| (homes[point].rank, homes[point].index));
        let slots = || (self.leaf_extent()..).zip(foreign.iter().copied());
        let edges = slots().map(|(slot, point)| (slot, homes[point])).collect();
        let forest = Draft::build(team, self.leaf_extent(), Ok(edges))?;

        let mut local: Vec<usize> = homes.iter().map(|home| home.index).collect();
        slots().for_each(|(slot, point)| local[point] = slot);
        for reference in references {
            *reference = local[needed.partition_point(|global| global < reference)];
        }
        Ok(forest)
    }

    /// Asks the old owners of the global indices `needed` where those points went. Collective.
    fn new_homes(&self, owned: Range<usize>, needed: &[usize]) -> Result<Vec<Root>> {
        let addresses = self.leaf_places();
        let addresses = self.team().together(|| {
            if owned.len() != self.root_count() {
                let roots = self.root_count();
                refuse!(Mismatch, "this rank held {owned:?}, but the migration has {roots} roots");
            }
            addresses
        })?;
        let enquiry = Forest::from_global(self.team(), owned, None, needed)?;
        let mut answers = vec![WirePoint::NOWHERE; needed.len()];
        let answered = enquiry.copy_to_leaves(&addresses, &mut answers);
        self.team().together(|| {
            answered?;
            let home = |(answer, global): (&WirePoint, &usize)| match answer.root() {
                Some(home) => Ok(home),
                None => refuse!(Argument, "point {global} is needed, but has no new owner"),
            };
            answers.iter().zip(needed).map(home).collect()
        })
    }
}

/// Each point becomes a leaf on the single root of its new owner, which gathers their places.
fn hand_over(team: &Team, new_owners: &[usize]) -> Result<Forest> {
    let doors = team.together(|| {
        let door = |(point, &rank): (usize, &usize)| {
            if rank >= team.size() {
                refuse!(Rank, "point {point} goes to rank {rank}, in a team of {}", team.size());
            }
            Ok(Root { rank, index: 0 })
        };
        new_owners.iter().enumerate().map(door).collect::<Result<Vec<_>>>()
    })?;
    let arrivals = Forest::new(team, 1, None, &doors)?;
    let ours: Vec<[u64; 2]> = (0..doors.len() as u64).map(|i| [team.rank() as u64, i]).collect();
    let mut arrived = vec![[0; 2]; arrivals.degrees()?[0]];
    team.all_succeed(arrivals.gather(2, ours.as_flattened(), arrived.as_flattened_mut()))?;
    arrived.sort_unstable();
    let root = |[rank, index]: [u64; 2]| Root { rank: rank as usize, index: index as usize };
    Forest::new(team, new_owners.len(), None, &arrived.into_iter().map(root).collect::<Vec<_>>())
}

//! Star forests: a communication pattern described once, and exchanges that follow it.

mod algebra;
mod arrays;
mod call;
mod colouring;
mod derive;
mod device;
mod engine;
mod exchange;
mod fields;
mod graph;
mod grid;
mod halo;
mod listed;
mod located;
mod merge;
mod migration;
mod neighbourhood;
mod neighbours;
mod owners;
mod parts;
mod push_forward;
#[cfg(test)]
mod scale;
mod section;
mod setup;

use std::sync::Mutex;

pub use arrays::{SourceArray, TargetArray, Value};
pub use call::{ExchangeKind, Side, Values};
pub use colouring::Colouring;
pub use engine::Arrays;
pub use exchange::{Exchange, Fetch};
pub use fields::Field;
pub use grid::{Grid, Patch, Stencil};
pub use listed::EdgeLists;
pub use located::Located;
pub use neighbourhood::Neighbourhood;
use sateen_transport::message::Tag;
use sateen_transport::{Result, locked, refuse};
pub use section::Section;

use crate::Team;
use engine::Engine;
use graph::{Graph, Points};
use neighbours::Neighbours;

/// What a leaf points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(C)]
pub struct Root {
    /// The owner's rank in the team.
    pub rank: usize,
    /// The point in the owner's array of roots.
    pub index: usize,
}

/// For each of this rank's *leaves*, the *root* that it copies, on this rank or another.
///
/// Roots and leaves are points of ordinary arrays, each of `width` values in a row.
///
/// ```
/// use sateen::{Forest, Job, Op, Root};
///
/// let job = Job::init()?;
/// // Each rank owns three points, and has two copies of the next rank's last.
/// let last = Root { rank: (job.rank() + 1) % job.size(), index: 2 };
/// let forest = Forest::new(&job, 3, None, &[last, last])?;
///
/// let (mut owned, mut copies) = ([1.0, 2.0, 3.0], [0.0; 2]);
/// forest.broadcast(1, &owned, &mut copies, Op::Replace)?;
/// assert_eq!(copies, [3.0, 3.0]);
/// forest.reduce(1, &copies, &mut owned, Op::Sum)?;
/// assert_eq!(owned, [1.0, 2.0, 9.0]);
/// forest.free()?;
/// job.finalize()?;
/// # Ok::<(), sateen::Error>(())
/// ```
///
/// # Who takes part
/// Two ranks are *neighbours* if a leaf of either points at the other. Neighbours make the same
/// exchanges in the same order, with the same type, width and operation, and wait for nobody else.
/// Once it has run a few times, an exchange on the host allocates nothing. Calls from several threads
/// take turns.
///
/// # Order
/// A root meets the leaves of its own rank first, then those of the others by ascending rank; those
/// of one rank come by ascending index, or in a halo in an order that the grid fixes. Float results
/// therefore have the same bits on every run and transport.
///
/// # On devices
/// Each array of an exchange may be a [device's buffer](crate::device::Buffer), whatever the
/// neighbours do, and the result has the same bits. A buffer is read after the work already in its
/// queue; a begin waits for that work if it has values to send. Writing is queued too and may go on
/// after the call, so later work in the buffer's queue sees the result.
///
/// # Errors
/// A rank that refuses its arguments changes nothing. Its neighbours fail too, with their targets
/// partly combined, and the forest stays usable. The forest is poisoned if neighbours disagree, if
/// one dies or drops the forest, or if a [`Fetch`] is refused at its begin or dropped: all later
/// exchanges fail, and the failure spreads to every rank that would otherwise wait.
pub struct Forest {
    team: Team,
    graph: Graph,
    engine: Mutex<Engine>,
}

impl Forest {
    fn assemble(team: &Team, tag: Tag, graph: Graph) -> Self {
        let ranks = graph.groups[1..].iter().map(|group| group.rank);
        let engine = Mutex::new(Engine::new(Neighbours::new(team, tag, ranks), tag));
        Self { team: team.clone(), graph, engine }
    }

    /// The team that the forest was made over.
    pub fn team(&self) -> &Team {
        &self.team
    }

    /// The number of roots that this rank owns.
    pub fn root_count(&self) -> usize {
        self.graph.root_count
    }

    /// The number of this rank's leaves.
    pub fn leaf_count(&self) -> usize {
        self.graph.groups.iter().flat_map(|group| &group.leaves).map(Points::len).sum()
    }

    /// The points that an array of leaves must hold: the highest leaf index plus one.
    pub fn leaf_extent(&self) -> usize {
        self.graph.leaf_extent
    }

    /// Each leaf's index and root, grouped by the root's rank.
    pub fn edges(&self) -> impl Iterator<Item = (usize, Root)> {
        self.graph.groups.iter().flat_map(|group| {
            let roots = group.their_roots.iter().flat_map(Points::indices);
            let roots = roots.map(|index| Root { rank: group.rank, index });
            group.leaves.iter().flat_map(Points::indices).zip(roots)
        })
    }

    /// How many leaves, on all ranks, point at each of this rank's roots. It does not communicate.
    /// It fails if there is no memory for so many roots.
    pub fn degrees(&self) -> Result<Vec<usize>> {
        let mut degrees = derive::filled(self.root_count(), 0)?;
        self.graph.root_of_each_edge().for_each(|root| degrees[root] += 1);
        Ok(degrees)
    }

    /// Drops the forest, and reports exchanges that began and never ended. It does not wait: a
    /// neighbour may still end what this rank has begun, and gets an error from any later exchange.
    pub fn free(self) -> Result<()> {
        self.team.runtime().check_unforked()?;
        match locked(&self.engine).unfinished() {
            0 => Ok(()),
            count => refuse!(Argument, "the forest was freed with {count} exchanges not ended"),
        }
    }
}

impl std::fmt::Debug for Forest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Forest")
            .field("roots", &self.root_count())
            .field("leaves", &self.leaf_count())
            .field("neighbours", &(self.graph.groups.len() - 1))
            .finish()
    }
}

/// The manual's examples compile, and its first runs.
#[cfg(doctest)]
#[doc = include_str!("../../docs/forests.md")]
struct Manual;

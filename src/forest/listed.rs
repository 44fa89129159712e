//! Forests whose edges both ends know already, so that making one sends nothing.

use std::collections::BTreeMap;

use sateen_transport::message::Tag;
use sateen_transport::{Result, locked, refuse};

use super::graph::{Graph, Group, Points};
use super::owners::distinct;
use super::setup::in_set_up;
use super::{Forest, Root};
use crate::Team;

/// Every edge that has an end on this rank. Two ranks list the edges between them in the same order,
/// and values combine in that order. A leaf may be listed more than once, as a root may.
#[derive(Clone, Copy, Debug)]
pub struct EdgeLists<'a> {
    /// The number of roots that this rank owns.
    pub root_count: usize,
    /// The leaf of each of `roots`; without them, its position there.
    pub leaves: Option<&'a [usize]>,
    /// What this rank's leaves point at. Exchanges go by the index that a root's owner lists, so the
    /// index of another rank's root matters only to [`Forest::edges`] and to derived forests.
    pub roots: &'a [Root],
    /// For each leaf of another rank that points here: that rank, and the index of this rank's root.
    pub incoming: &'a [Root],
}

impl Forest {
    /// Makes a forest without communication, for a caller that knows both ends of its edges. Each
    /// rank that has an edge calls it, at any time before its first exchange.
    ///
    /// Neighbours give the same `name`, which the two have given to no other forest of the team, even
    /// a freed one. Only this rank's lists are checked here. If neighbours list different numbers of
    /// edges, their first exchange fails; a rank waits in vain for one that does not list it at all.
    ///
    /// As with MPI's eager sends, an exchange on it does not wait for a neighbour that has no values for
    /// this rank, unless that is thousands of exchanges or megabytes behind. Nor does it hear of that
    /// neighbour's errors.
    ///
    /// ```
    /// # use sateen::{EdgeLists, Forest, Job, Op, Root};
    /// # let job = Job::init()?;
    /// // Rank 0 has two roots, and every rank has a copy of the second.
    /// let others = (1..job.size()).map(|rank| Root { rank, index: 1 });
    /// let incoming: Vec<Root> = others.filter(|_| job.rank() == 0).collect();
    /// let roots = &[Root { rank: 0, index: 1 }];
    /// let lists = EdgeLists { root_count: 2, leaves: None, roots, incoming: &incoming };
    /// let forest = Forest::from_lists(&job, 7, lists)?;
    ///
    /// let mut copy = [0];
    /// forest.broadcast(1, &[10, 20], &mut copy, Op::Replace)?;
    /// assert_eq!(copy, [20]);
    /// # job.finalize()?;
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn from_lists(team: &Team, name: u32, lists: EdgeLists<'_>) -> Result<Self> {
        let graph = lists.graph(team).map_err(in_set_up)?;
        // The team's own streams have the name 0.
        let tag = Tag { group: team.rank_group().tag, name: u64::from(name) + 1 };
        let forest = Self::assemble(team, tag, graph);
        locked(&forest.engine).neighbours.runs_ahead = true;
        Ok(forest)
    }

    /// Moves this rank's ends of the edges to other points, without communication. There must be as
    /// many edges to and from each other rank as before, and no exchange in flight.
    pub fn relist(&mut self, lists: EdgeLists<'_>) -> Result<()> {
        self.replace_graph(lists).map_err(|error| error.during("relist"))
    }

    fn replace_graph(&mut self, lists: EdgeLists<'_>) -> Result<()> {
        let graph = lists.graph(&self.team)?;
        let (old, new) = (edge_counts(&self.graph), edge_counts(&graph));
        if let Some(rank) = old.keys().chain(new.keys()).find(|at| old.get(at) != new.get(at)) {
            let [old, new] = [&old, &new].map(|of| of.get(rank).copied().unwrap_or_default());
            refuse!(
                Mismatch,
                "the lists have {} edges to rank {rank} and {} from it, but the forest has {} and {}; \
                 make a new forest instead",
                new.0,
                new.1,
                old.0,
                old.1
            );
        }
        let mut engine = locked(&self.engine);
        if let count @ 1.. = engine.unfinished() {
            refuse!(Argument, "{count} exchanges have not ended; end them first");
        }
        engine.forget_layouts();
        self.graph = graph;
        Ok(())
    }
}

/// For each neighbour, the edges to it and from it.
fn edge_counts(graph: &Graph) -> BTreeMap<usize, (usize, usize)> {
    let count = |parts: &[Points]| parts.iter().map(Points::len).sum();
    let counts = |group: &Group| (group.rank, (count(&group.leaves), count(&group.roots)));
    graph.groups[1..].iter().map(counts).collect()
}

impl EdgeLists<'_> {
    /// Indices and counts fit a layout's signed displacements.
    const MAX_POINTS: usize = i64::MAX as usize;

    fn graph(&self, team: &Team) -> Result<Graph> {
        let leaf_extent = self.check(team.rank(), team.size())?;
        let mut lists: BTreeMap<usize, [Vec<i64>; 3]> = BTreeMap::new();
        let same_rank = |a: &Root, b: &Root| a.rank == b.rank;
        let mut positions = 0..;
        for run in self.roots.chunk_by(same_rank) {
            let [leaves, their_roots, _] = lists.entry(run[0].rank).or_default();
            leaves.extend(positions.by_ref().take(run.len()).map(|at| self.leaf(at) as i64));
            their_roots.extend(run.iter().map(|root| root.index as i64));
        }
        for run in self.incoming.chunk_by(same_rank) {
            let [_, _, roots] = lists.entry(run[0].rank).or_default();
            roots.extend(run.iter().map(|root| root.index as i64));
        }
        let parts =
            |list: Vec<i64>| Vec::from_iter((!list.is_empty()).then_some(Points::List(list)));
        let groups = lists.into_iter().map(|(rank, lists)| {
            let [leaves, their_roots, roots] = lists.map(parts);
            (rank, Group { rank, leaves, their_roots, roots })
        });
        let mut graph = Graph::new(team.rank(), (self.root_count, leaf_extent), groups.collect());
        graph.may_repeat_leaves = self.leaves.is_some_and(|leaves| {
            !leaves.is_sorted_by(|a, b| a < b)
                && distinct(leaves.iter().copied()).len() != leaves.len()
        });
        Ok(graph)
    }

    fn leaf(&self, position: usize) -> usize {
        self.leaves.map_or(position, |leaves| leaves[position])
    }

    /// Gives the highest leaf index plus one.
    fn check(&self, own: usize, size: usize) -> Result<usize> {
        let (root_count, count) = (self.root_count, self.roots.len());
        if root_count > Self::MAX_POINTS {
            refuse!(Argument, "{root_count} roots would overflow 63 bits");
        }
        if let Some(given) = self.leaves.map(<[_]>::len).filter(|&given| given != count) {
            refuse!(Argument, "{given} leaves but {count} roots; give one root for each leaf");
        }
        let mut leaf_extent = 0;
        for (position, &Root { rank, index }) in self.roots.iter().enumerate() {
            let leaf = self.leaf(position);
            let edge = || format!("leaf {leaf} points at root {index} of rank {rank}");
            if rank >= size {
                refuse!(Rank, "{}, but the team has {size} ranks", edge());
            }
            if leaf.max(index) >= Self::MAX_POINTS {
                refuse!(Bounds, "{}, but indices must fit 63 bits", edge());
            }
            if rank == own && index >= root_count {
                refuse!(Bounds, "{}, which has {root_count} roots", edge());
            }
            leaf_extent = leaf_extent.max(leaf + 1);
        }
        for (position, &Root { rank, index }) in self.incoming.iter().enumerate() {
            let edge = || format!("incoming edge {position} comes from rank {rank}");
            if rank >= size {
                refuse!(Rank, "{}, but the team has {size} ranks", edge());
            }
            if rank == own {
                refuse!(Rank, "{}, which is this one; list such an edge by its leaf alone", edge());
            }
            if index >= root_count {
                refuse!(Bounds, "{} to root {index}, but there are {root_count} roots", edge());
            }
        }
        Ok(leaf_extent)
    }
}

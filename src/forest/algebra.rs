//! Forests from forests: compose, invert and restrict.
//!
//! Each sends the names of points over the forests it is given, and makes a new forest of them.

use bytemuck::{Pod, Zeroable};
use sateen_datatype::Op;
use sateen_transport::{Result, refuse};

use super::derive::{Draft, filled};
use super::{Forest, Root};

/// A point's place, in a form that travels. All zeros is no point.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct WirePoint {
    rank_plus_one: usize,
    index: usize,
}

impl WirePoint {
    pub(super) const NOWHERE: Self = Self { rank_plus_one: 0, index: 0 };

    pub(super) fn new(rank: usize, index: usize) -> Self {
        Self { rank_plus_one: rank + 1, index }
    }

    pub(super) fn root(self) -> Option<Root> {
        self.rank_plus_one.checked_sub(1).map(|rank| Root { rank, index: self.index })
    }
}

impl Forest {
    /// The forest from this one's roots to the leaves of `next`, whose roots are this one's leaves.
    /// One broadcast on it does the work of two. Collective.
    ///
    /// A leaf of `next` is left out if its root is not a leaf of this forest.
    pub fn compose(&self, next: &Forest) -> Result<Forest> {
        self.composed(next).map_err(|error| error.during("compose"))
    }

    fn composed(&self, next: &Forest) -> Result<Forest> {
        let (mut middle, mut last) = self.team().together(|| {
            let (ours, theirs) = (self.team().world_ranks(), next.team().world_ranks());
            if ours != theirs {
                refuse!(Mismatch, "the forests' teams differ: world ranks {ours:?} and {theirs:?}");
            }
            let middle = filled(next.root_count(), WirePoint::NOWHERE)?;
            Ok((middle, filled(next.leaf_extent(), WirePoint::NOWHERE)?))
        })?;
        for (leaf, root) in self.edges() {
            if let Some(place) = middle.get_mut(leaf) {
                *place = WirePoint::new(root.rank, root.index);
            }
        }
        let sent = next.copy_to_leaves(&middle, &mut last);
        let edges = next.edges().filter_map(|(leaf, _)| Some((leaf, last[leaf].root()?)));
        Draft::build(self.team(), self.root_count(), sent.map(|()| edges.collect()))
    }

    /// The forest with roots and leaves exchanged; its root count is this one's leaf extent.
    /// Collective. No root may have more than one leaf.
    pub fn invert(&self) -> Result<Forest> {
        let edges = self.leaf_places().map(|places| {
            let edge = |(root, place): (usize, WirePoint)| Some((root, place.root()?));
            places.into_iter().enumerate().filter_map(edge).collect()
        });
        Draft::build(self.team(), self.leaf_extent(), edges).map_err(|error| error.during("invert"))
    }

    /// Where each root's only leaf is. Collective.
    pub(super) fn leaf_places(&self) -> Result<Vec<WirePoint>> {
        let rank = self.team().rank();
        let (mut leaves, mut roots) = self.team().together(|| {
            let roots = filled(self.root_count(), WirePoint::NOWHERE)?;
            if let Some((root, degree)) = self.degrees()?.iter().enumerate().find(|(_, d)| **d > 1)
            {
                refuse!(
                    Argument,
                    "root {root} of rank {rank} has {degree} leaves, but may have one at most"
                );
            }
            Ok((filled(self.leaf_extent(), WirePoint::NOWHERE)?, roots))
        })?;
        self.edges().for_each(|(leaf, _)| leaves[leaf] = WirePoint::new(rank, leaf));
        let (from, to) = (bytemuck::cast_slice(&leaves), bytemuck::cast_slice_mut(&mut roots));
        self.reduce::<u8>(size_of::<WirePoint>(), from, to, Op::Replace)?;
        Ok(roots)
    }

    /// The forest of the edges that end at the `chosen` roots, which each rank picks from its own.
    /// Every point keeps its index. Collective.
    pub fn restrict_to_roots(&self, chosen: &[usize]) -> Result<Forest> {
        let edges = self.edges_to(chosen);
        Draft::build(self.team(), self.root_count(), edges)
            .map_err(|error| error.during("restrict to roots"))
    }

    fn edges_to(&self, chosen: &[usize]) -> Result<Draft> {
        let (roots, mut leaves) = self.team().together(|| {
            let mut roots = filled(self.root_count(), 0_u8)?;
            for &root in chosen {
                let Some(mark) = roots.get_mut(root) else {
                    refuse!(Bounds, "there is no root {root} among {}", self.root_count());
                };
                *mark = 1;
            }
            Ok((roots, filled(self.leaf_extent(), 0)?))
        })?;
        self.copy_to_leaves(&roots, &mut leaves)?;
        Ok(self.edges().filter(|&(leaf, _)| leaves[leaf] != 0).collect())
    }

    /// The forest of the edges that start at the `chosen` leaves. Every point keeps its index, and
    /// an index with no edge chooses nothing. Collective.
    pub fn restrict_to_leaves(&self, chosen: &[usize]) -> Result<Forest> {
        let mut chosen = chosen.to_vec();
        chosen.sort_unstable();
        let edges = self.edges().filter(|(leaf, _)| chosen.binary_search(leaf).is_ok()).collect();
        Draft::build(self.team(), self.root_count(), Ok(edges))
            .map_err(|error| error.during("restrict to leaves"))
    }
}

//! The steps shared by the calls that derive one forest from others.
//!
//! Such a call alternates local work with exchanges. The ranks agree after any local work that can
//! fail, since one that returned early would leave its neighbours waiting.

use bytemuck::Pod;
use sateen_datatype::Op;
use sateen_transport::{Result, refuse};

use super::{Forest, Root};
use crate::Team;

/// The edges of a forest that is yet to be made.
pub(super) struct Draft {
    pub(super) leaves: Vec<usize>,
    pub(super) roots: Vec<Root>,
}

impl Draft {
    pub(super) fn with_capacity(count: usize) -> Result<Self> {
        Ok(Self { leaves: reserved(count)?, roots: reserved(count)? })
    }

    /// Makes the forest, or fails on every rank if one has no edges to give. Collective.
    pub(super) fn build(team: &Team, root_count: usize, edges: Result<Self>) -> Result<Forest> {
        let edges = edges.as_ref().map_err(Clone::clone).map(|Self { leaves, roots }| {
            (Some(&leaves[..]), roots.len(), |edge: usize| Ok(roots[edge]))
        });
        Forest::from_edges(team, root_count, edges)
    }
}

impl FromIterator<(usize, Root)> for Draft {
    fn from_iter<I: IntoIterator<Item = (usize, Root)>>(edges: I) -> Self {
        let (leaves, roots) = edges.into_iter().unzip();
        Self { leaves, roots }
    }
}

impl Forest {
    /// Broadcasts one record per point.
    pub(super) fn copy_to_leaves<T: Pod>(&self, roots: &[T], leaves: &mut [T]) -> Result<()> {
        let (roots, leaves) = (bytemuck::cast_slice(roots), bytemuck::cast_slice_mut(leaves));
        self.broadcast::<u8>(size_of::<T>(), roots, leaves, Op::Replace)
    }
}

/// As `vec![value; count]`, for a count that comes from the caller and may be absurd.
pub(super) fn filled<T: Clone>(count: usize, value: T) -> Result<Vec<T>> {
    let mut list = reserved(count)?;
    list.resize(count, value);
    Ok(list)
}

fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    if list.try_reserve_exact(count).is_err() {
        refuse!(System, "there is no memory for a table of {count} entries");
    }
    Ok(list)
}

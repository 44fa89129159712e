//! One rank's part of a grid.

use std::ops::Range;
use std::sync::Arc;

use sateen_transport::{Result, refuse};

use super::cut::Cut;
use crate::forest::Root;

/// One rank's part of a [`Grid`](super::Grid): its own box, in an array with ghosts around it.
/// Ghosts beyond the end of an axis that is not periodic are the caller's to fill.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    owned: Vec<Range<usize>>,
    sizes: Vec<usize>,
    cut: Arc<Cut>,
}

impl Patch {
    pub(in crate::forest) fn new(cut: Arc<Cut>, rank: usize) -> Result<Self> {
        let team_size: usize = cut.axes.iter().map(|axis| axis.ranks).product();
        if rank >= team_size {
            refuse!(Rank, "there is no rank {rank} in a team of {team_size}");
        }
        let axes = cut.axes.iter().zip(cut.places(rank));
        let (owned, sizes) = axes.map(|(axis, at)| (axis.owned(at), axis.padded(at))).unzip();
        Ok(Self { owned, sizes, cut })
    }

    /// The rank's own points along each axis, by their coordinates in the whole grid.
    pub fn owned(&self) -> &[Range<usize>] {
        &self.owned
    }

    /// The array's extent along each axis, ghosts included.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// The points in the array.
    pub fn points(&self) -> usize {
        self.sizes.iter().product()
    }

    /// The ranks along each axis of the grid.
    pub fn ranks(&self) -> Vec<usize> {
        self.cut.axes.iter().map(|axis| axis.ranks).collect()
    }

    /// The patch of another rank of the same team.
    pub fn of_rank(&self, rank: usize) -> Result<Self> {
        Self::new(self.cut.clone(), rank)
    }

    /// Where the array holds the point with these coordinates in the whole grid, if it does.
    /// Coordinates do not wrap: the ghost before point 0 is -1.
    pub fn index(&self, coordinates: &[i64]) -> Option<usize> {
        if coordinates.len() != self.sizes.len() {
            return None;
        }
        self.cut.slowest_first.iter().try_fold(0, |index, &axis| {
            let first = self.owned[axis].start as i64 - self.cut.axes[axis].overlap[0] as i64;
            let local = usize::try_from(coordinates[axis].checked_sub(first)?).ok()?;
            (local < self.sizes[axis]).then(|| index * self.sizes[axis] + local)
        })
    }

    /// The rank that owns any point of the grid, and the point's index in that rank's array.
    /// Coordinates wrap on periodic axes. `None` if the point lies outside the grid.
    pub fn owner(&self, coordinates: &[i64]) -> Option<Root> {
        let axes = &self.cut.axes;
        let is_inside = |i: usize| (0..axes[i].size as i64).contains(&coordinates[i]);
        if coordinates.len() != axes.len()
            || !(0..axes.len()).all(|i| axes[i].periodic || is_inside(i))
        {
            return None;
        }
        let point = |i: usize| coordinates[i].rem_euclid(axes[i].size as i64) as usize;
        let rank = self.cut.rank_at((0..axes.len()).map(|i| axes[i].owner(point(i))));
        let index = self.cut.index(|i| {
            let (axis, point) = (&axes[i], point(i));
            let place = axis.owner(point);
            (axis.padded(place), axis.overlap[0] + point - axis.owned(place).start)
        });
        Some(Root { rank, index })
    }
}

//! A structured grid cut into boxes, one for each rank.

mod cut;
mod patch;

use std::collections::BTreeMap;
use std::sync::Arc;

use sateen_datatype::Order;
use sateen_transport::{Result, refuse};

pub(super) use cut::{Axis, Cut};
pub use patch::Patch;

/// Which ghosts a halo fills.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stencil {
    /// Those across a face.
    #[default]
    Star,
    /// Those across edges and corners too.
    Box,
}

/// A grid of any number of dimensions, for [`Forest::halo`](super::Forest::halo).
///
/// Ranks are numbered as in `MPI_Cart_create`: the last axis varies fastest. Along an axis with no
/// [`cuts`](Self::cuts), extents differ by at most one, and the longer come first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Grid {
    sizes: Vec<usize>,
    ranks: Vec<usize>,
    cuts: BTreeMap<usize, Vec<usize>>,
    periodic: Vec<bool>,
    overlaps: Vec<[usize; 2]>,
    stencil: Stencil,
    order: Order,
}

impl Grid {
    /// A grid of `sizes` points in C order, with an overlap of one, a star stencil and no periodic
    /// axis.
    pub fn new(sizes: &[usize]) -> Self {
        Self {
            sizes: sizes.to_vec(),
            ranks: vec![0; sizes.len()],
            cuts: BTreeMap::new(),
            periodic: vec![false; sizes.len()],
            overlaps: vec![[1; 2]; sizes.len()],
            stencil: Stencil::Star,
            order: Order::C,
        }
    }

    /// The ranks along each axis. A 0, which is the default, becomes the number that makes the cuts
    /// smallest.
    pub fn ranks(self, ranks: &[usize]) -> Self {
        Self { ranks: ranks.to_vec(), ..self }
    }

    /// Cuts `axis` into one stretch for each of `extents`, which add up to its size and may be 0.
    pub fn cuts(mut self, axis: usize, extents: &[usize]) -> Self {
        self.cuts.insert(axis, extents.to_vec());
        self
    }

    /// Which axes wrap around.
    pub fn periodic(self, periodic: &[bool]) -> Self {
        Self { periodic: periodic.to_vec(), ..self }
    }

    /// The layers of ghosts on every side. They may reach past the nearest rank.
    pub fn overlap(self, overlap: usize) -> Self {
        Self { overlaps: vec![[overlap; 2]; self.sizes.len()], ..self }
    }

    /// For each axis, the layers of ghosts before a rank's own points and after them.
    pub fn overlaps(self, overlaps: &[[usize; 2]]) -> Self {
        Self { overlaps: overlaps.to_vec(), ..self }
    }

    /// Which ghosts are filled.
    pub fn stencil(self, stencil: Stencil) -> Self {
        Self { stencil, ..self }
    }

    /// The order of the points in each rank's array.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// The part that `rank` of `team_size` ranks holds. It does not communicate.
    pub fn patch(&self, rank: usize, team_size: usize) -> Result<Patch> {
        Patch::new(Arc::new(self.cut(team_size)?), rank)
    }

    pub(super) fn cut(&self, team_size: usize) -> Result<Cut> {
        self.check()?;
        let mut slowest_first: Vec<usize> = (0..self.sizes.len()).collect();
        if self.order == Order::Fortran {
            slowest_first.reverse();
        }
        let given = |axis: usize| self.cuts.get(&axis).map_or(self.ranks[axis], Vec::len);
        let mut ranks: Vec<usize> = (0..self.sizes.len()).map(given).collect();
        if !cut::choose_ranks(&self.sizes, &slowest_first, team_size, &mut ranks) {
            refuse!(
                Argument,
                "a rank grid of {ranks:?} does not make the team's {team_size} ranks"
            );
        }
        let ends = |extents: &[usize]| {
            let add = |end: &mut usize, extent: &usize| {
                *end += extent;
                Some(*end)
            };
            extents.iter().scan(0, add).collect()
        };
        let axes = (0..self.sizes.len()).map(|axis| Axis {
            size: self.sizes[axis],
            ranks: ranks[axis],
            ends: self.cuts.get(&axis).map_or(Vec::new(), |extents| ends(extents)),
            overlap: self.overlaps[axis],
            periodic: self.periodic[axis],
        });
        Ok(Cut { axes: axes.collect(), slowest_first, stencil: self.stencil })
    }

    fn check(&self) -> Result<()> {
        let Self { sizes, ranks, periodic, overlaps, .. } = self;
        let dimensions = sizes.len();
        if dimensions == 0 {
            refuse!(Argument, "a grid has at least one dimension");
        }
        let lists = [("ranks", ranks.len()), ("periodicity", periodic.len())];
        for (what, given) in lists.into_iter().chain([("overlaps", overlaps.len())]) {
            if given != dimensions {
                refuse!(Argument, "give {what} for each of {dimensions} dimensions, not {given}");
            }
        }
        if sizes.contains(&0) {
            refuse!(Argument, "a grid of {sizes:?} has no points");
        }
        let points = sizes.iter().zip(overlaps).try_fold(1, |points: usize, (size, overlap)| {
            points.checked_mul(size.checked_add(overlap[0])?.checked_add(overlap[1])?)
        });
        if points.is_none_or(|points| points > isize::MAX as usize / 2) {
            refuse!(Argument, "a grid of {sizes:?} with overlaps of {overlaps:?} would overflow");
        }
        for (axis, overlap) in overlaps.iter().map(|sides| sides[0].max(sides[1])).enumerate() {
            if periodic[axis] && overlap > sizes[axis] {
                refuse!(
                    Argument,
                    "an overlap of {overlap} exceeds periodic axis {axis} of {sizes:?}"
                );
            }
        }
        for (&axis, extents) in &self.cuts {
            if axis >= dimensions {
                refuse!(Argument, "a grid of {dimensions} dimensions has no axis {axis} to cut");
            }
            let (size, sum) = (sizes[axis], extents.iter().map(|&it| it as u128).sum::<u128>());
            if sum != size as u128 {
                refuse!(
                    Argument,
                    "the cuts of axis {axis} add up to {sum}, but its size is {size}"
                );
            }
            let (stretches, ranks) = (extents.len(), ranks[axis]);
            if ranks != 0 && ranks != stretches {
                refuse!(Argument, "axis {axis} has {ranks} ranks, but is cut in {stretches}");
            }
        }
        Ok(())
    }
}

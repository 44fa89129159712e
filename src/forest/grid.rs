//! A structured grid cut into boxes, one for each rank.

use std::ops::Range;

use sateen_transport::{Result, refuse};

/// Grids with fewer dimensions get leading ones of a single point.
pub(super) const AXES: usize = 3;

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

/// A grid of one to three dimensions, for [`Forest::halo`](super::Forest::halo).
///
/// Points and ranks are both in C order: the last index varies fastest. Along each axis, extents
/// differ by at most one, and the longer come first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Grid {
    sizes: Vec<usize>,
    ranks: Option<Vec<usize>>,
    periodic: Option<Vec<bool>>,
    overlap: usize,
    stencil: Stencil,
}

impl Grid {
    /// A grid of `sizes` points, with an overlap of one, a star stencil and no periodic axis.
    pub fn new(sizes: &[usize]) -> Self {
        let (ranks, periodic, stencil) = Default::default();
        Self { sizes: sizes.to_vec(), ranks, periodic, overlap: 1, stencil }
    }

    /// The ranks along each axis. By default, those that make the cuts smallest.
    pub fn ranks(self, ranks: &[usize]) -> Self {
        Self { ranks: Some(ranks.to_vec()), ..self }
    }

    /// Which axes wrap around.
    pub fn periodic(self, periodic: &[bool]) -> Self {
        Self { periodic: Some(periodic.to_vec()), ..self }
    }

    /// The layers of ghosts on each side. They may reach past the nearest rank.
    pub fn overlap(self, overlap: usize) -> Self {
        Self { overlap, ..self }
    }

    /// Which ghosts are filled.
    pub fn stencil(self, stencil: Stencil) -> Self {
        Self { stencil, ..self }
    }

    /// The part that `rank` of `team_size` ranks holds. It does not communicate.
    pub fn patch(&self, rank: usize, team_size: usize) -> Result<Patch> {
        if rank >= team_size {
            refuse!(Rank, "there is no rank {rank} in a team of {team_size}");
        }
        Ok(self.cut(team_size)?.patch(rank))
    }

    pub(super) fn cut(&self, team_size: usize) -> Result<Cut> {
        let Self { sizes, overlap, stencil, .. } = self;
        let dimensions = sizes.len();
        if !(1..=AXES).contains(&dimensions) {
            refuse!(Argument, "a grid has 1 to {AXES} dimensions, not {dimensions}");
        }
        let ranks = self.ranks.clone().unwrap_or_else(|| smallest_cuts(sizes, team_size).1);
        let periodic = self.periodic.clone().unwrap_or(vec![false; dimensions]);
        if ranks.len() != dimensions || periodic.len() != dimensions {
            refuse!(Argument, "give ranks and periodicity for each of {dimensions} dimensions");
        }
        if product(ranks.iter().copied()) != Some(team_size) {
            refuse!(
                Argument,
                "a rank grid of {ranks:?} does not make the team's {team_size} ranks"
            );
        }
        if sizes.contains(&0) {
            refuse!(Argument, "a grid of {sizes:?} has no points");
        }
        let padded = sizes.iter().map(|size| size.saturating_add(overlap.saturating_mul(2)));
        if product(padded).is_none_or(|points| points > isize::MAX as usize / 2) {
            refuse!(Argument, "a grid of {sizes:?} with an overlap of {overlap} would overflow");
        }
        let mut axes = [Axis { size: 1, ranks: 1, overlap: 0, periodic: false }; AXES];
        for (i, axis) in axes[AXES - dimensions..].iter_mut().enumerate() {
            if periodic[i] && *overlap > sizes[i] {
                refuse!(Argument, "an overlap of {overlap} exceeds periodic axis {i} of {sizes:?}");
            }
            *axis =
                Axis { size: sizes[i], ranks: ranks[i], overlap: *overlap, periodic: periodic[i] };
        }
        Ok(Cut { dimensions, axes, stencil: *stencil })
    }
}

fn product(mut factors: impl Iterator<Item = usize>) -> Option<usize> {
    factors.try_fold(1, usize::checked_mul)
}

/// The way to spread `ranks` over the axes whose cuts cross the fewest points, and that share of
/// the grid. Of equals, the one that cuts the slower axes, whose faces are contiguous.
fn smallest_cuts(sizes: &[usize], ranks: usize) -> (f64, Vec<usize>) {
    let Some((&size, rest)) = sizes.split_first() else { return (0.0, Vec::new()) };
    let divisors = (1..=ranks.isqrt()).filter(|&here| ranks.is_multiple_of(here));
    let options = divisors.flat_map(|here| [here, ranks / here]);
    let options = options.filter(|&here| !rest.is_empty() || here == ranks).map(|here| {
        let (share, mut split) = smallest_cuts(rest, ranks / here);
        split.insert(0, here);
        (share + (here - 1) as f64 / size as f64, split)
    });
    options.min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))).unwrap_or_default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub(super) size: usize,
    pub(super) ranks: usize,
    pub(super) overlap: usize,
    pub(super) periodic: bool,
}

impl Axis {
    /// The points of the rank at `place` along the axis.
    pub(super) fn owned(&self, place: usize) -> Range<usize> {
        let start =
            |place: usize| place * (self.size / self.ranks) + place.min(self.size % self.ranks);
        start(place)..start(place + 1)
    }

    pub(super) fn owner(&self, point: usize) -> usize {
        let (short, longer) = (self.size / self.ranks, self.size % self.ranks);
        match point.checked_sub(longer * (short + 1)) {
            Some(beyond) => longer + beyond / short,
            None => point / (short + 1),
        }
    }

    /// The length of that rank's array, ghosts included.
    pub(super) fn padded(&self, place: usize) -> usize {
        self.owned(place).len() + 2 * self.overlap
    }
}

/// A grid that has been checked against a team.
pub(super) struct Cut {
    pub(super) dimensions: usize,
    pub(super) axes: [Axis; AXES],
    pub(super) stencil: Stencil,
}

impl Cut {
    pub(super) fn places(&self, rank: usize) -> [usize; AXES] {
        let [_, rows, columns] = self.axes.map(|axis| axis.ranks);
        [rank / columns / rows, rank / columns % rows, rank % columns]
    }

    pub(super) fn rank_at(&self, places: [usize; AXES]) -> usize {
        self.axes.iter().zip(places).fold(0, |rank, (axis, place)| rank * axis.ranks + place)
    }

    pub(super) fn patch(&self, rank: usize) -> Patch {
        let axes = self.axes.iter().zip(self.places(rank)).skip(AXES - self.dimensions);
        let (owned, sizes) = axes.map(|(axis, at)| (axis.owned(at), axis.padded(at))).unzip();
        Patch { owned, sizes, overlap: self.axes[AXES - 1].overlap }
    }
}

/// One rank's part of a [`Grid`]: its own box, in an array in C order with ghosts on every side.
/// Ghosts beyond the end of an axis that is not periodic are the caller's to fill.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    owned: Vec<Range<usize>>,
    sizes: Vec<usize>,
    overlap: usize,
}

impl Patch {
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

    /// Where the array holds the point with these coordinates in the whole grid, if it does.
    /// Coordinates do not wrap: the ghost before point 0 is -1.
    pub fn index(&self, coordinates: &[i64]) -> Option<usize> {
        let mut axes = self.owned.iter().zip(&self.sizes).zip(coordinates);
        let index = axes.try_fold(0, |index, ((owned, &size), &coordinate)| {
            let local = coordinate.checked_add(self.overlap as i64 - owned.start as i64)?;
            usize::try_from(local)
                .ok()
                .filter(|&local| local < size)
                .map(|local| index * size + local)
        });
        index.filter(|_| coordinates.len() == self.sizes.len())
    }
}

//! A grid that has been checked against a team: which rank owns which points.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Stencil;

#[derive(Debug, PartialEq, Eq)]
pub(in crate::forest) struct Axis {
    pub size: usize,
    pub ranks: usize,
    /// Where each rank's points end; empty if the axis is cut evenly.
    pub ends: Vec<usize>,
    /// The ghosts before a rank's points, and after them.
    pub overlap: [usize; 2],
    pub periodic: bool,
}

impl Axis {
    /// The points of the rank at `place` along the axis.
    pub fn owned(&self, place: usize) -> Range<usize> {
        let start = |place: usize| match self.ends.get(place.wrapping_sub(1)) {
            Some(&end) => end,
            None => place * (self.size / self.ranks) + place.min(self.size % self.ranks),
        };
        start(place)..start(place + 1)
    }

    /// The place of the rank that owns `point`.
    pub fn owner(&self, point: usize) -> usize {
        if !self.ends.is_empty() {
            return self.ends.partition_point(|&end| end <= point);
        }
        let (short, longer) = (self.size / self.ranks, self.size % self.ranks);
        match point.checked_sub(longer * (short + 1)) {
            Some(beyond) => longer + beyond / short,
            None => point / (short + 1),
        }
    }

    /// The length of the array of the rank at `place`, ghosts included.
    pub fn padded(&self, place: usize) -> usize {
        self.overlap[0] + self.owned(place).len() + self.overlap[1]
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(in crate::forest) struct Cut {
    pub axes: Vec<Axis>,
    /// The axes' numbers, from the one whose index varies slowest in an array.
    pub slowest_first: Vec<usize>,
    pub stencil: Stencil,
}

impl Cut {
    /// Where `rank` lies along each axis.
    pub fn places(&self, mut rank: usize) -> Vec<usize> {
        let mut places = vec![0; self.axes.len()];
        for (place, axis) in places.iter_mut().zip(&self.axes).rev() {
            (*place, rank) = (rank % axis.ranks, rank / axis.ranks);
        }
        places
    }

    pub fn rank_at(&self, places: impl Iterator<Item = usize>) -> usize {
        self.axes.iter().zip(places).fold(0, |rank, (axis, place)| rank * axis.ranks + place)
    }

    /// The index of a point in an array, given the array's length and the point's coordinate there
    /// for each axis.
    pub fn index(&self, along: impl Fn(usize) -> (usize, usize)) -> usize {
        let axes = self.slowest_first.iter().map(|&axis| along(axis));
        axes.fold(0, |index, (length, coordinate)| index * length + coordinate)
    }
}

/// Replaces the zeroes of `ranks` so that its product is `team_size`, and the cuts cross the fewest
/// points. Of equals it cuts the slower axes, whose faces are contiguous. False if there is no way.
pub(super) fn choose_ranks(
    sizes: &[usize],
    slowest_first: &[usize],
    team_size: usize,
    ranks: &mut [usize],
) -> bool {
    let small = (1..=team_size.isqrt()).filter(|&divisor| team_size.is_multiple_of(divisor));
    let divisors: Vec<usize> = small.flat_map(|divisor| [divisor, team_size / divisor]).collect();
    // By the ranks on the axes so far: the least share of the grid that their cuts cross, and how.
    let mut best = BTreeMap::from([(1, (0.0, ranks.to_vec()))]);
    for &axis in slowest_first.iter().rev() {
        let is_allowed = |&&here: &&usize| ranks[axis] == 0 || ranks[axis] == here;
        let spread = |&total: &usize| {
            let counts = divisors.iter().filter(is_allowed).filter(|&&it| total.is_multiple_of(it));
            let options = counts.filter_map(|&here| {
                let (share, split) = best.get(&(total / here))?;
                Some((share + (here - 1) as f64 / sizes[axis] as f64, here, split))
            });
            let (share, here, split) =
                options.min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)))?;
            let mut split = split.clone();
            split[axis] = here;
            Some((total, (share, split)))
        };
        best = divisors.iter().filter_map(spread).collect();
    }
    best.get(&team_size).map(|(_, split)| ranks.copy_from_slice(split)).is_some()
}

//! Splits a rank's elements into sets that can be assembled without atomics.

use sateen_transport::{Result, refuse};

use super::derive::filled;
use super::{Forest, Section};

/// A rank's elements, in sets. No two elements of a set have a target in common, so threads or
/// vector lanes may add a set's contributions at the same time.
///
/// *Interior* sets touch no ghost and can run while an exchange is under way; *boundary* sets wait
/// for it. Each element is in one set, and the result depends only on the arguments.
///
/// ```
/// use sateen::{Colouring, Section};
///
/// // Three segments in a row, on four vertices.
/// let segments = Section::from_counts([2, 2, 2])?;
/// let colouring = Colouring::new(&segments, &[0, 1, 1, 2, 2, 3], 4, None)?;
/// assert_eq!(colouring.interior(), [vec![0, 2], vec![1]]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Colouring {
    sets: Vec<Vec<usize>>,
    /// How many of the sets, from the first, are interior.
    interior: usize,
}

impl Colouring {
    /// Colours the elements whose lists of targets `elements` finds in `targets`. Not collective.
    ///
    /// Targets are indices below `target_count`. Those that are leaves of `ghosts` are the ghosts;
    /// without it, every element is interior.
    pub fn new(
        elements: &Section,
        targets: &[usize],
        target_count: usize,
        ghosts: Option<&Forest>,
    ) -> Result<Self> {
        Self::colour(elements, targets, target_count, ghosts)
            .map_err(|error| error.during("colour"))
    }

    fn colour(
        elements: &Section,
        targets: &[usize],
        target_count: usize,
        ghosts: Option<&Forest>,
    ) -> Result<Self> {
        elements.require_within(targets.len())?;
        let targets_of = |element: usize| &targets[elements.ranges()[element].clone()];
        let all = 0..elements.ranges().len();
        for element in all.clone() {
            if let Some(target) = targets_of(element).iter().find(|&&t| t >= target_count) {
                // A wrapped index reads better as the negative number that it was.
                let target = target.cast_signed();
                refuse!(Bounds, "element {element} has target {target}, outside 0..{target_count}");
            }
        }
        let mut taken = filled(target_count, 0)?;
        let mut is_ghost = filled(target_count, false)?;
        let leaves = ghosts.into_iter().flat_map(|forest| forest.edges().map(|(leaf, _)| leaf));
        leaves.filter(|&leaf| leaf < target_count).for_each(|leaf| is_ghost[leaf] = true);
        let (boundary, interior) =
            all.partition(|&element| targets_of(element).iter().any(|&target| is_ghost[target]));

        let mut sets = first_fit(interior, targets_of, &mut taken);
        let interior = sets.len();
        sets.extend(first_fit(boundary, targets_of, &mut taken));
        Ok(Self { sets, interior })
    }

    /// Every set, the interior ones first. None is empty, and each lists its elements in order.
    pub fn sets(&self) -> &[Vec<usize>] {
        &self.sets
    }

    /// The sets of the elements that touch no ghost.
    pub fn interior(&self) -> &[Vec<usize>] {
        &self.sets[..self.interior]
    }

    /// The sets of the elements that touch a ghost.
    pub fn boundary(&self) -> &[Vec<usize>] {
        &self.sets[self.interior..]
    }
}

/// Puts each element in the first set that it fits. `taken` has a zero word per target, before and
/// after; its bits stand for 64 sets, and elements that fit none of those wait for the next round.
fn first_fit<'a>(
    mut waiting: Vec<usize>,
    targets_of: impl Fn(usize) -> &'a [usize],
    taken: &mut [u64],
) -> Vec<Vec<usize>> {
    let mut sets = Vec::new();
    while !waiting.is_empty() {
        let mut round = vec![Vec::new(); u64::BITS as usize];
        waiting.retain(|&element| {
            let targets = targets_of(element);
            let colour =
                targets.iter().fold(0, |used, &target| used | taken[target]).trailing_ones();
            let Some(set) = round.get_mut(colour as usize) else { return true };
            set.push(element);
            targets.iter().for_each(|&target| taken[target] |= 1 << colour);
            false
        });
        let coloured = round.iter().flatten();
        coloured.flat_map(|&element| targets_of(element)).for_each(|&target| taken[target] = 0);
        sets.extend(round.into_iter().filter(|set| !set.is_empty()));
    }
    sets
}

//! Sections: where each point's values lie in an array.

use std::ops::Range;

use sateen_transport::{Result, refuse};

/// For each point, the range of an array that holds its values: the unknowns of a mesh point, the
/// vertices of a cell, the entries of a row. A point may have none.
///
/// ```
/// let rows = sateen::Section::from_counts([2, 0, 3])?;
/// assert_eq!(rows.ranges(), [0..2, 2..2, 2..5]);
/// assert_eq!(rows.extent(), 5);
/// # Ok::<(), sateen::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Section {
    ranges: Vec<Range<usize>>,
    extent: usize,
}

impl Section {
    /// Point `i` has `counts[i]` values from `offsets[i]` on. The ranges may come in any order and
    /// leave gaps, and the offset of a point with no values does not matter.
    pub fn new(counts: &[usize], offsets: &[usize]) -> Result<Self> {
        if counts.len() != offsets.len() {
            refuse!(Mismatch, "section: {} counts, but {} offsets", counts.len(), offsets.len());
        }
        let mut section = Self::default();
        for (&count, &offset) in counts.iter().zip(offsets) {
            section.push(if count == 0 { section.extent } else { offset }, count)?;
        }
        Ok(section)
    }

    /// Each point's values follow those of the point before.
    pub fn from_counts(counts: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut section = Self::default();
        counts.into_iter().try_for_each(|count| section.push(section.extent, count))?;
        Ok(section)
    }

    fn push(&mut self, offset: usize, count: usize) -> Result<()> {
        let Some(end) = offset.checked_add(count).filter(|&end| isize::try_from(end).is_ok())
        else {
            let point = self.ranges.len();
            refuse!(Argument, "section: point {point}'s {count} values from {offset} on overflow");
        };
        self.ranges.push(offset..end);
        self.extent = self.extent.max(end);
        Ok(())
    }

    /// The range of each point.
    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    /// The length of the shortest array that holds every value.
    pub fn extent(&self) -> usize {
        self.extent
    }

    /// Checks that an array of `length` values holds the section.
    pub(super) fn require_within(&self, length: usize) -> Result<()> {
        if self.extent > length {
            refuse!(Bounds, "the section spans {} values, but the array has {length}", self.extent);
        }
        Ok(())
    }
}

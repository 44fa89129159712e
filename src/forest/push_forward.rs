//! From a forest on points to the forest on their values.

use bytemuck::Pod;
use sateen_datatype::Op;
use sateen_transport::{Result, refuse};

use super::derive::{Draft, filled};
use super::{Forest, Root, Section};

/// The offset and count of a root's values.
type Span = [usize; 2];

impl Forest {
    /// The forest on the points' values: value `k` of each leaf points at value `k` of its root.
    /// Collective.
    ///
    /// The sections cover at least the roots and the leaves, and give a leaf as many values as its
    /// root. Where roots and leaves share one array, pass the same section twice.
    pub fn push_forward(&self, roots: &Section, leaves: &Section) -> Result<Forest> {
        let edges = self.root_spans(roots).and_then(|spans| self.value_edges(&spans, leaves));
        Draft::build(self.team(), root_values(self, roots), edges)
            .map_err(|error| error.during("push forward"))
    }

    /// The section that gives each leaf as many values as its root has in `roots`, with no gaps.
    /// An index with no edge gets none. Collective.
    pub fn leaf_section(&self, roots: &Section) -> Result<Section> {
        let spans = self.root_spans(roots);
        self.team().together(|| packed(&spans?)).map_err(|error| error.during("leaf section"))
    }

    /// Copies each root's list of values to its leaves, and returns the lists that came, with their
    /// [`leaf_section`](Self::leaf_section). Collective.
    ///
    /// To move several arrays of one shape, [`push_forward`](Self::push_forward) once and broadcast.
    pub fn migrate<T: Pod>(&self, section: &Section, values: &[T]) -> Result<(Section, Vec<T>)> {
        self.migrate_wide(1, section, values)
    }

    /// As [`migrate`](Self::migrate), with `width` entries of the array to each value.
    pub fn migrate_wide<T: Pod>(
        &self,
        width: usize,
        section: &Section,
        values: &[T],
    ) -> Result<(Section, Vec<T>)> {
        let migrate = || {
            let (team, spans) = (self.team(), self.root_spans(section));
            let (leaves, edges, mut arrived) = team.together(|| {
                if width == 0 || size_of::<T>() == 0 {
                    refuse!(Argument, "values of no size cannot migrate");
                }
                section.require_within(values.len() / width)?;
                let (spans, leaves) = spans.and_then(|spans| packed(&spans).map(|s| (spans, s)))?;
                let edges = self.value_edges(&spans, &leaves)?;
                let arrived = filled(leaves.extent().saturating_mul(width), T::zeroed())?;
                Ok((leaves, edges, arrived))
            })?;
            let forest = Draft::build(team, root_values(self, section), Ok(edges))?;
            let (from, to) = (bytemuck::cast_slice(values), bytemuck::cast_slice_mut(&mut arrived));
            // Only neighbours notice that they disagree on the values' size.
            let value_bytes = width * size_of::<T>();
            team.all_succeed(forest.broadcast::<u8>(value_bytes, from, to, Op::Replace))?;
            Ok((leaves, arrived))
        };
        migrate().map_err(|error: crate::Error| error.during("migrate"))
    }

    /// By leaf index, where the root's values lie on the root's rank. Collective.
    fn root_spans(&self, roots: &Section) -> Result<Vec<Span>> {
        let mut spans = self.team().together(|| {
            require_points("root", roots, self.root_count())?;
            filled(self.leaf_extent(), [0, 0])
        })?;
        let ours: Vec<Span> =
            roots.ranges().iter().map(|range| [range.start, range.len()]).collect();
        self.copy_to_leaves(&ours, &mut spans).map(|()| spans)
    }

    fn value_edges(&self, spans: &[Span], leaves: &Section) -> Result<Draft> {
        require_points("leaf", leaves, self.leaf_extent())?;
        let total = spans.iter().fold(0_usize, |total, [_, count]| total.saturating_add(*count));
        let mut edges = Draft::with_capacity(total)?;
        for (leaf, Root { rank, index }) in self.edges() {
            let ([offset, count], range) = (spans[leaf], leaves.ranges()[leaf].clone());
            if range.len() != count {
                refuse!(
                    Mismatch,
                    "leaf {leaf} has {} values, but its root {index} on rank {rank} has {count}",
                    range.len()
                );
            }
            edges.leaves.extend(range);
            edges.roots.extend((offset..offset + count).map(|index| Root { rank, index }));
        }
        Ok(edges)
    }
}

fn packed(spans: &[Span]) -> Result<Section> {
    Section::from_counts(spans.iter().map(|&[_, count]| count))
}

/// The extent of the roots' values alone, without those of any later points in the section.
fn root_values(forest: &Forest, section: &Section) -> usize {
    let ranges = section.ranges().iter().take(forest.root_count());
    ranges.map(|range| range.end).max().unwrap_or(0)
}

fn require_points(side: &str, section: &Section, needed: usize) -> Result<()> {
    let points = section.ranges().len();
    if points < needed {
        refuse!(Bounds, "the {side} section has {points} points, but the forest needs {needed}");
    }
    Ok(())
}

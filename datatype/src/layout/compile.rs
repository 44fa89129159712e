//! Turns a filled table into the cheapest descriptor. Every list passes through here, whether it
//! came from a caller, a slice or the wire, so this is also where tables are validated.

use std::sync::Arc;

use super::levels::LevelStack;
use super::list::{List, Number, Table, reserve};
use super::nest::Nest;
use super::scan::{self, Summary};
use super::{DescriptorKind, Layout, MAX_BYTES, checked_bounds, overflow};
use crate::{Primitive, Result};

/// What a table's numbers leave unsaid.
#[derive(Clone, Copy)]
pub(super) struct Heading {
    pub primitive: Primitive,
    /// What the offsets are added to.
    pub origin: i64,
    /// The bytes in each block, a whole number of elements; unused if the table has `starts`.
    pub block: usize,
}

impl Layout {
    /// Builds a layout on a new list: `build` fills it and calls [`List::compile`].
    pub(super) fn with_new_list(
        primitive: Primitive,
        build: impl FnOnce(&mut List, &mut Layout) -> Result<()>,
    ) -> Result<Layout> {
        let (mut list, mut layout) = (List::default(), Layout::empty(primitive));
        build(&mut list, &mut layout)?;
        if matches!(layout.kind, DescriptorKind::Offsets | DescriptorKind::Ragged) {
            if list.wide.offsets.is_empty() {
                list.wide = Table::default();
            }
            layout.list = Some(Arc::new(list));
        }
        Ok(layout)
    }
}

impl List {
    /// Compiles the table, which has at least one block, `into` an empty layout of its primitive:
    /// moving a layout would cost more than compiling a short list. One that becomes a list still
    /// needs this `List` attached. `None` if the table is invalid or overflows its own width. Only
    /// success changes the layout.
    pub(super) fn compile(&mut self, heading: Heading, into: &mut Layout) -> Result<Option<()>> {
        let compiled = match self.narrow.offsets.is_empty() {
            false => self.narrow.compile(heading, self.least_merged, into),
            true => self.wide.compile(heading, self.least_merged, into),
        };
        Ok(compiled?.map(|ascending| self.ascending = ascending))
    }
}

impl<N: Number> Table<N> {
    /// Tells whether the blocks ascend.
    fn compile(
        &mut self,
        heading: Heading,
        least_merged: usize,
        into: &mut Layout,
    ) -> Result<Option<bool>> {
        let Heading { primitive, origin, block } = heading;
        let Some(mut summary) = self.summarize(primitive, block) else { return Ok(None) };
        let bounds = checked_bounds(origin, summary.low..summary.high)?;
        loop {
            if let Some(block) = summary.block {
                self.starts.clear();
                if self.as_strides(Heading { block, ..heading }, into)? {
                    return Ok(Some(summary.ascending));
                }
            }
            if !self.merging_pays(&summary, least_merged) {
                break;
            }
            self.merge(summary.block)?;
            summary = self.summarize(primitive, 0).ok_or_else(|| overflow("size"))?;
        }
        let (kind, bytes) = match summary.block {
            Some(block) => (DescriptorKind::Offsets, (block * self.offsets.len()) as i64),
            None => (DescriptorKind::Ragged, self.starts[self.offsets.len()].into()),
        };
        if bytes > MAX_BYTES as i64 {
            return Err(overflow("size"));
        }
        let first = origin + self.offsets[0].into();
        (into.kind, into.bytes, into.block) = (kind, bytes as usize, summary.block.unwrap_or(0));
        (into.origin, into.low, into.high) = (origin, bounds.start, bounds.end);
        into.aligned = (first | summary.offset_bits) & (primitive.size() as i64 - 1) == 0;
        into.block_count = self.offsets.len() - summary.touching;
        Ok(Some(summary.ascending))
    }

    fn summarize(&self, primitive: Primitive, block: usize) -> Option<Summary> {
        match self.starts.is_empty() {
            true => scan::equal_blocks(&self.offsets, block),
            false => scan::ragged_blocks(&self.offsets, &self.starts, primitive.size()),
        }
    }

    /// Recognizes nested strides, such as a box cut from a grid, from the innermost level out.
    fn as_strides(&self, heading: Heading, into: &mut Layout) -> Result<bool> {
        let offsets = &self.offsets[..];
        let mut stack = LevelStack::new();
        let mut nest = Nest::new(heading.primitive, heading.block, &mut stack);
        let mut period = 1;
        while period < offsets.len() {
            // The span was checked, so no difference overflows.
            let stride = offsets[period].into() - offsets[0].into();
            let steps = |from: N, to: N| to.into().wrapping_sub(from.into()) == stride;
            let count = 1 + scan::leading_pairs(offsets, &offsets[period..], steps) / period;
            if count == 1 || !(offsets.len() / period).is_multiple_of(count) {
                return Ok(false);
            }
            nest.repeat(count, stride)?;
            period *= count;
        }
        *into = nest.finish(heading.origin + offsets[0].into())?;
        Ok(true)
    }

    /// Equal blocks have the faster kernels, so a few that touch are left apart. The bound also
    /// keeps a table within 16 bytes for each merged block.
    fn merging_pays(&self, summary: &Summary, least_merged: usize) -> bool {
        let merged = self.offsets.len() - summary.touching;
        match summary.block {
            Some(block) if (self.offsets.len() / merged).saturating_mul(block) < least_merged => {
                false
            }
            Some(_) => 16 * merged <= size_of_val(&self.offsets[..]),
            None => summary.touching > 0,
        }
    }

    /// Joins the blocks that touch, in place.
    fn merge(&mut self, equal: Option<usize>) -> Result<()> {
        let Self { offsets, starts } = self;
        if let Some(block) = equal {
            reserve(starts, offsets.len() + 1)?;
            starts.extend((0..offsets.len() + 1).map(|index| N::truncate((index * block) as i64)));
        }
        let (mut kept, mut end) = (0, None);
        for index in 0..offsets.len() {
            let (offset, start) = (offsets[index], starts[index]);
            (offsets[kept], starts[kept]) = (offset, start);
            kept += usize::from(end != Some(offset));
            end = Some(offset.wrapping_add(starts[index + 1].wrapping_sub(start)));
        }
        starts[kept] = starts[offsets.len()];
        offsets.truncate(kept);
        starts.truncate(kept + 1);
        Ok(())
    }
}

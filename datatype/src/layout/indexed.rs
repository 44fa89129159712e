//! Layouts from lists of blocks.

use std::{ops::Range, sync::Arc};

use super::compile::Heading;
use super::list::{List, Numbers, reserve};
use super::{Block, DescriptorKind, Layout, Levels, checked_bytes, overflow, scan};
use crate::{Primitive, Result, error::error};

impl Layout {
    /// Block `i` has `blocks[i]` elements and starts `displacements[i]` elements from the base.
    ///
    /// ```
    /// # use sateen_datatype::{Layout, Primitive};
    /// let layout = Layout::indexed(Primitive::U8, &[3, 1], &[4, 0])?;
    /// let mut packed = [0; 4];
    /// layout.pack(b"abcdefg", &mut packed)?;
    /// assert_eq!(&packed, b"efga");
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn indexed(
        primitive: Primitive,
        blocks: &[usize],
        displacements: &[i64],
    ) -> Result<Layout> {
        check_lengths(blocks, displacements)?;
        listed(primitive, blocks, displacements, primitive.shift())
    }

    /// [`indexed`](Self::indexed) with the displacements in bytes. Blocks are still in elements.
    pub fn indexed_bytes(
        primitive: Primitive,
        blocks: &[usize],
        displacements: &[i64],
    ) -> Result<Layout> {
        check_lengths(blocks, displacements)?;
        listed(primitive, blocks, displacements, 0)
    }

    /// A block of `block` elements at each of `displacements`, in elements from the base.
    ///
    /// ```
    /// # use sateen_datatype::{Layout, Primitive};
    /// let points = Layout::indexed_block(Primitive::F32, 1, &[3, 0, 1])?;
    /// let mut mesh = [0f32; 4];
    /// points.unpack(&[1., 2., 3.], &mut mesh)?;
    /// assert_eq!(mesh, [2., 3., 0., 1.]);
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn indexed_block(
        primitive: Primitive,
        block: usize,
        displacements: &[i64],
    ) -> Result<Layout> {
        listed(primitive, &[block], displacements, primitive.shift())
    }

    /// [`indexed_block`](Self::indexed_block) with the displacements in bytes. The block is still
    /// in elements.
    pub fn indexed_block_bytes(
        primitive: Primitive,
        block: usize,
        displacements: &[i64],
    ) -> Result<Layout> {
        listed(primitive, &[block], displacements, 0)
    }
}

/// See [`List::fill`].
#[inline(always)]
fn listed(primitive: Primitive, blocks: &[usize], places: &[i64], shift: u32) -> Result<Layout> {
    Layout::with_new_list(primitive, |list, layout| list.fill(layout, blocks, places, shift))
}

/// [`Layout::indexed_block`] for one side of a copy or an accumulate between two lists. Short runs
/// of blocks stay unmerged, so that both sides go block by block with no staging. The bound of
/// [`wire_len`](super::wire_len) does not hold for it.
pub fn paired_list(primitive: Primitive, block: usize, displacements: &[i64]) -> Result<Layout> {
    const MIN_MERGED: usize = 512;
    Layout::with_new_list(primitive, |list, layout| {
        list.least_merged = MIN_MERGED;
        list.fill(layout, &[block], displacements, primitive.shift())
    })
}

/// Makes `layout` what [`Layout::indexed_bytes`] would build, in the allocation of its last list
/// if no clone shares that. A single length stands for all blocks. Failure leaves it empty.
pub fn refill(
    layout: &mut Layout,
    primitive: Primitive,
    blocks: &[usize],
    displacements: &[i64],
) -> Result<()> {
    let mut shared = layout.list.take().unwrap_or_default();
    *layout = Layout::empty(primitive);
    if Arc::get_mut(&mut shared).is_none() {
        shared = Arc::default();
    }
    let list = Arc::get_mut(&mut shared).expect("a new Arc has one owner");
    let checked = if blocks.len() == 1 { Ok(()) } else { check_lengths(blocks, displacements) };
    let outcome = checked.and_then(|()| list.fill(layout, blocks, displacements, 0));
    if usize::from(layout.depth) > Levels::INLINE {
        list.deep_levels = layout.levels().to_vec();
    }
    layout.list = Some(shared);
    outcome
}

/// The layout of just the elements in `range`, from the same base. It costs O(blocks in `range`).
pub fn slice(whole: &Layout, range: Range<usize>) -> Result<Layout> {
    let (primitive, elements) = (whole.primitive, whole.elements());
    if range.start > range.end || range.end > elements {
        return Err(error!(Bounds, "elements {range:?} exceed a layout of {elements}"));
    }
    if range.is_empty() {
        return Ok(Layout::empty(primitive));
    }
    if range.len() == elements {
        return Ok(whole.clone());
    }
    let bytes = whole.byte_range(range);
    let ((first, head), (last, tail)) = (whole.locate(bytes.start), whole.locate(bytes.end - 1));
    let count = last + 1 - first;
    Layout::with_new_list(primitive, |list, layout| {
        // A narrow table's part fits a narrow table, and only its two ends need work.
        let Some((Numbers::Narrow(offsets), Numbers::Narrow(starts))) =
            whole.list().map(|list| (list.offsets(), list.starts()))
        else {
            return list.fill_checked(layout, count, whole.descriptor_blocks(bytes).map(Ok));
        };
        let part = &mut list.narrow;
        reserve(&mut part.offsets, count)?;
        part.offsets.extend_from_slice(&offsets[first..=last]);
        part.offsets[0] += head as i32;
        if head != 0 || tail + 1 != whole.block {
            reserve(&mut part.starts, count + 1)?;
            part.starts.push(0);
            let (inner, skipped) = (first + 1..last + 1, bytes.start as i32);
            if whole.kind == DescriptorKind::Ragged {
                part.starts.extend(starts[inner].iter().map(|start| start - skipped));
            } else {
                part.starts.extend(inner.map(|index| (index * whole.block) as i32 - skipped));
            }
            part.starts.push(bytes.len() as i32);
        }
        let heading = Heading { primitive, origin: whole.origin, block: whole.block };
        list.compile(heading, layout)?.ok_or_else(|| overflow("span"))
    })
}

fn check_lengths(blocks: &[usize], displacements: &[i64]) -> Result<()> {
    let (blocks, displacements) = (blocks.len(), displacements.len());
    if blocks != displacements {
        return Err(error!(
            Argument,
            "indexed: {blocks} block lengths but {displacements} displacements; give one of each per block"
        ));
    }
    Ok(())
}

impl List {
    /// Fills the table, and compiles it `into` an empty layout.
    /// `blocks` has one length for each displacement or one for all,
    /// and a displacement is in units of `1 << shift` bytes.
    fn fill(
        &mut self,
        into: &mut Layout,
        blocks: &[usize],
        displacements: &[i64],
        shift: u32,
    ) -> Result<()> {
        if displacements.is_empty() {
            return Ok(());
        }
        let primitive = into.primitive;
        let equal = scan::leading_pairs(blocks, &blocks[1..], |a, b| a == b) == blocks.len() - 1;
        let blocks = if equal { &blocks[..1] } else { blocks };
        if self.fill_narrow(into, blocks, displacements, shift)?.is_some() {
            return Ok(());
        }
        let pairs = blocks.iter().cycle().zip(displacements).filter(|&(&block, _)| block != 0);
        let checked = pairs.map(|(&block, displacement)| {
            let offset =
                displacement.checked_mul(1 << shift).ok_or_else(|| overflow("displacement"))?;
            Ok(Block { offset, bytes: checked_bytes(primitive, block)? })
        });
        self.fill_checked(into, displacements.len(), checked)
    }

    /// The vectorized way, for the usual list: no block is empty, and the numbers fit 32 bits.
    fn fill_narrow(
        &mut self,
        into: &mut Layout,
        blocks: &[usize],
        displacements: &[i64],
        shift: u32,
    ) -> Result<Option<()>> {
        self.clear();
        let primitive = into.primitive;
        let origin = displacements[0].checked_mul(1 << shift);
        let (Some(origin), Some(block @ 1..)) = (origin, blocks[0].checked_mul(primitive.size()))
        else {
            return Ok(None);
        };
        let table = &mut self.narrow;
        if blocks.len() > 1 {
            reserve(&mut table.starts, blocks.len() + 1)?;
            if !scan::narrow_starts(&mut table.starts, blocks, primitive.shift()) {
                return Ok(None);
            }
        }
        reserve(&mut table.offsets, displacements.len())?;
        if !scan::narrow_offsets(&mut table.offsets, displacements, shift) {
            return Ok(None);
        }
        self.compile(Heading { primitive, origin, block }, into)
    }

    /// The general way, for at most `count` non-empty blocks.
    pub(super) fn fill_checked(
        &mut self,
        into: &mut Layout,
        count: usize,
        blocks: impl Iterator<Item = Result<Block>>,
    ) -> Result<()> {
        self.clear();
        let Self { narrow, wide, .. } = self;
        reserve(&mut wide.offsets, count)?;
        reserve(&mut wide.starts, count + 1)?;
        wide.starts.push(0);
        let (mut origin, mut total, mut low, mut high) = (None, 0i64, 0, 0);
        for block in blocks {
            let Block { offset, bytes } = block?;
            let offset = offset
                .checked_sub(*origin.get_or_insert(offset))
                .ok_or_else(|| overflow("span"))?;
            let end = offset.checked_add(bytes as i64).ok_or_else(|| overflow("span"))?;
            total = total.checked_add(bytes as i64).ok_or_else(|| overflow("size"))?;
            (low, high) = (low.min(offset), high.max(end));
            wide.offsets.push(offset);
            wide.starts.push(total);
        }
        let Some(origin) = origin else { return Ok(()) };
        if [total, low, high].iter().all(|&number| i32::try_from(number).is_ok()) {
            for (to, from) in
                [(&mut narrow.offsets, &wide.offsets), (&mut narrow.starts, &wide.starts)]
            {
                reserve(to, from.len())?;
                to.extend(from.iter().map(|&number| number as i32));
            }
            wide.clear();
        }
        self.compile(Heading { primitive: into.primitive, origin, block: 0 }, into)?
            .ok_or_else(|| overflow("span"))
    }
}

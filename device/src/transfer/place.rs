//! A layout as the kernel reads it. The structures mirror those in `simt/place.h`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use sateen_datatype::{Layout, descriptor, raw};

use crate::tables::{Entries, Identity, Key, Table};
use crate::variant::AddressingKind;
use crate::{Device, Result};

/// The levels that travel as arguments, besides the outermost. Deeper ones go in a table.
const INLINE_LEVELS: usize = 3;

/// Division as a multiplication and a shift, after Granlund and Montgomery.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Divisor {
    value: u64,
    multiplier: u64,
    shift: u64,
}

impl Divisor {
    /// `value` is from 1 to 2^63.
    fn new(value: usize) -> Self {
        let (power, wide) = (value.next_power_of_two(), value as u128);
        let multiplier = (((power as u128 - wide) << 64) / wide + 1) as u64;
        Self { value: value as u64, multiplier, shift: power.ilog2().into() }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct StrideLevel {
    count: Divisor,
    stride: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Addressing {
    kind: u64,
    /// From the start of the allocation to what the strides or the table's offsets are added to.
    pub origin: i64,
    block: Divisor,
    levels: [StrideLevel; INLINE_LEVELS],
    inline_levels: u64,
    listed_levels: u64,
    outer_stride: i64,
    wide: u64,
    blocks: u64,
    cell_shift: u64,
}

/// A place, and what the host needs to launch with it.
pub(super) struct Described {
    pub place: Addressing,
    pub kind: AddressingKind,
    pub table: Option<Arc<Table>>,
    /// The bitwise or of every block's length and its distance from the origin.
    pub grain: u64,
}

impl Described {
    /// One block, whose first byte would be at `origin`.
    pub fn contiguous(origin: i64) -> Self {
        let place = Addressing { origin, ..Addressing::zeroed() };
        Self { place, kind: AddressingKind::Contiguous, table: None, grain: 0 }
    }

    /// A layout that is not empty, whose base is at `base`.
    pub fn new(device: &Device, layout: &Layout, base: i64) -> Result<Self> {
        let mut described = match raw::list_id(layout) {
            Some(_) => Self::listed(device, layout),
            None => Self::strided(device, layout),
        }?;
        described.place.kind = described.kind as u64;
        described.place.origin = described.place.origin.wrapping_add(base);
        Ok(described)
    }

    fn strided(device: &Device, layout: &Layout) -> Result<Self> {
        let mut described = Self::contiguous(descriptor::origin(layout));
        let (levels, block) = (descriptor::levels(layout), descriptor::block(layout));
        let Some((_, outer_stride)) = levels.clone().last() else { return Ok(described) };
        described.kind = AddressingKind::Strided;
        described.grain = levels.clone().fold(block as u64, |bits, level| bits | level.1 as u64);

        let (place, depth) = (&mut described.place, levels.len() - 1);
        let mut inner = levels
            .take(depth)
            .map(|(count, stride)| StrideLevel { count: Divisor::new(count), stride });
        place.levels.iter_mut().zip(&mut inner).for_each(|(slot, level)| *slot = level);
        place.block = Divisor::new(block);
        place.outer_stride = outer_stride;
        place.inline_levels = depth.min(INLINE_LEVELS) as u64;
        place.listed_levels = depth.saturating_sub(INLINE_LEVELS) as u64;
        if place.listed_levels > 0 {
            described.table = Some(device.table(Key::Blocks(Identity::of(layout)), || {
                let listed: Vec<StrideLevel> = inner.clone().collect();
                Table::upload(device, &Entries::Wide(bytemuck::cast_slice(&listed).to_vec()))
            })?);
        }
        Ok(described)
    }

    fn listed(device: &Device, layout: &Layout) -> Result<Self> {
        let table =
            device.table(Key::Blocks(Identity::of(layout)), || list_table(device, layout))?;
        let block = descriptor::block(layout);
        let place = Addressing {
            origin: layout.bounds().start,
            block: Divisor::new(block.max(1)),
            wide: table.wide.into(),
            blocks: table.blocks as u64,
            cell_shift: cell_shift(layout, table.blocks).into(),
            ..Addressing::zeroed()
        };
        let kind = if block == 0 { AddressingKind::Ragged } else { AddressingKind::Offsets };
        Ok(Self { place, kind, grain: table.grain, table: Some(table) })
    }
}

/// Cells of the packed data are about as long as the average block.
fn cell_shift(layout: &Layout, blocks: usize) -> u32 {
    (layout.bytes() / blocks).ilog2()
}

/// Each block's offset from the lowest. If their lengths differ, then each block's start in the
/// packed data, and then the block that holds the first byte of each cell, and the last block.
fn list_table(device: &Device, layout: &Layout) -> Result<Table> {
    let (bounds, blocks) = (layout.bounds(), descriptor::blocks(layout).count());
    let (ragged, shift) = (descriptor::block(layout) == 0, cell_shift(layout, blocks));
    let cells = layout.bytes().div_ceil(1 << shift);
    let largest = layout.bytes().max((bounds.end - bounds.start) as usize);
    let mut entries =
        Entries::zeroed(if ragged { 2 * blocks + cells + 1 } else { blocks }, largest)?;
    let (mut grain, mut start) = (0, 0);
    for (index, block) in descriptor::blocks(layout).enumerate() {
        let (offset, end) = ((block.offset - bounds.start) as usize, start + block.bytes);
        grain |= (offset | block.bytes) as u64;
        entries.set(index, offset);
        if ragged {
            entries.set(blocks + index, start);
            for cell in start.div_ceil(1 << shift)..end.div_ceil(1 << shift) {
                entries.set(2 * blocks + cell, index);
            }
        }
        start = end;
    }
    if ragged {
        entries.set(2 * blocks + cells, blocks - 1);
    }
    Ok(Table { grain, blocks, ..Table::upload(device, &entries)? })
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn division_by_multiplication_is_exact_up_to_63_bits() {
        let near_powers = (1..63).flat_map(|bit| [-1, 0, 1].map(|step| (1i64 << bit) + step));
        let numbers: Vec<_> = near_powers.chain([7, 24, 1_000_003, i64::MAX]).collect();
        for &value in &numbers {
            let Divisor { multiplier, shift, .. } = Divisor::new(value as usize);
            for dividend in
                numbers.iter().flat_map(|&n| [n, n - n % value, (n - n % value - 1).max(0)])
            {
                let high = ((dividend as u128 * u128::from(multiplier)) >> 64) as u64;
                assert_eq!((high + dividend as u64) >> shift, (dividend / value) as u64);
            }
        }
    }
}

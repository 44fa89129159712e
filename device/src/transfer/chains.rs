//! Groups the elements of a target that repeats, so that one item applies each group in order.

use std::sync::Arc;

use sateen_datatype::{Layout, raw};

use crate::tables::{Entries, Identity, Key, Table};
use crate::{Device, Result, error::with_room};

/// Two links for each element: one more than the previous element of its chain, or 0; and the next
/// one, or the number of elements. They serve any range. `None` if no byte is touched twice.
pub(super) fn chains(device: &Device, layout: &Layout) -> Result<Option<Arc<Table>>> {
    if !raw::may_repeat(layout) {
        return Ok(None);
    }
    let table = device.table(Key::Chains(Identity::of(layout)), || link(device, layout))?;
    Ok(table.allocation.is_some().then_some(table))
}

fn link(device: &Device, layout: &Layout) -> Result<Table> {
    let (count, size) = (layout.elements(), layout.primitive().size());
    let mut elements: Vec<(i64, usize)> = with_room(count)?;
    let offsets = (layout.blocks())
        .flat_map(|block| (block.offset..block.offset + block.bytes as i64).step_by(size));
    elements.extend(offsets.zip(0..));
    elements.sort_unstable();

    let mut links = Entries::zeroed(2 * count, count)?;
    let (mut repeats, mut overlaps_partly) = (false, false);
    for chain in elements.chunk_by_mut(|lower, higher| higher.0 - lower.0 < size as i64) {
        if chain[0].0 != chain[chain.len() - 1].0 {
            overlaps_partly = true;
            chain.sort_unstable_by_key(|&(_, index)| index);
        }
        for pair in chain.windows(2) {
            links.set(2 * pair[0].1 + 1, pair[1].1);
            links.set(2 * pair[1].1, pair[0].1 + 1);
            repeats = true;
        }
        links.set(2 * chain[chain.len() - 1].1 + 1, count);
    }
    if !repeats {
        return Ok(Table::default());
    }
    Ok(Table { overlaps_partly, ..Table::upload(device, &links)? })
}

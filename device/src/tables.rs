//! Tables that kernels read, uploaded once for each layout and kept within a budget.

use std::collections::HashMap;
use std::sync::Arc;

use sateen_datatype::{Block, Layout, descriptor, raw};

use crate::driver::Allocation;
use crate::{Result, error::zeros};

/// What a table counts as at least, which bounds their number too.
const MIN_CHARGE: usize = 64 << 10;
const SHORT_BLOCKS: usize = 64;

/// A table's numbers, in 32 bits if they fit, which halves what a kernel reads.
pub(crate) enum Entries {
    Narrow(Vec<u32>),
    Wide(Vec<u64>),
}

impl Entries {
    /// `count` entries that can hold up to `largest`.
    pub fn zeroed(count: usize, largest: usize) -> Result<Self> {
        match u32::try_from(largest) {
            Ok(_) => zeros(count).map(Self::Narrow),
            Err(_) => zeros(count).map(Self::Wide),
        }
    }

    pub fn set(&mut self, index: usize, value: usize) {
        match self {
            Self::Narrow(entries) => entries[index] = value as u32,
            Self::Wide(entries) => entries[index] = value as u64,
        }
    }
}

/// Entries on a device, and what was learned while making them.
#[derive(Default)]
pub(crate) struct Table {
    /// None for the chains of a layout that turned out not to repeat.
    pub allocation: Option<Allocation>,
    pub wide: bool,
    /// For a list: the number of blocks, and the bitwise or of their offsets and lengths.
    pub blocks: usize,
    pub grain: u64,
    /// For chains: whether some elements share only part of their bytes.
    pub overlaps_partly: bool,
}

impl Table {
    fn charge(&self) -> usize {
        self.allocation.as_ref().map_or(0, |allocation| allocation.bytes).max(MIN_CHARGE)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Blocks(Identity),
    Chains(Identity),
}

/// A layout, wherever its base is. A short list goes by its blocks, since one that arrives in
/// messages is built anew for each.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    List(u64),
    Short { element: usize, block: usize, blocks: Vec<Block> },
    Strided { element: usize, block: usize, levels: Vec<(usize, i64)> },
}

impl Identity {
    pub fn of(layout: &Layout) -> Self {
        let (element, block) = (layout.primitive().size(), descriptor::block(layout));
        match raw::list_id(layout) {
            None => Self::Strided { element, block, levels: descriptor::levels(layout).collect() },
            Some(id) if descriptor::blocks(layout).nth(SHORT_BLOCKS).is_some() => Self::List(id),
            Some(_) => Self::Short { element, block, blocks: descriptor::blocks(layout).collect() },
        }
    }
}

#[derive(Default)]
pub(crate) struct Tables {
    /// Each with the time of its last use.
    kept: HashMap<Key, (Arc<Table>, u64)>,
    clock: u64,
}

impl Tables {
    pub fn find(&mut self, key: &Key) -> Option<Arc<Table>> {
        self.clock += 1;
        let (table, used) = self.kept.get_mut(key)?;
        *used = self.clock;
        Some(table.clone())
    }

    /// Keeps `table`, and gives back the least recently used ones if the budget is exceeded. They
    /// go in a batch, since freeing may wait for the device. The newest stay whatever their size:
    /// the next chunk of the same transfer needs them.
    pub fn keep(&mut self, key: Key, table: Arc<Table>, budget: usize) -> Vec<Arc<Table>> {
        const TABLES_OF_A_TRANSFER: usize = 3;
        self.clock += 1;
        self.kept.insert(key, (table, self.clock));
        let mut total: usize = self.kept.values().map(|(table, _)| table.charge()).sum();
        if total <= budget {
            return Vec::new();
        }
        let mut by_age: Vec<_> = self.kept.drain().collect();
        by_age.sort_unstable_by_key(|(_, (_, used))| std::cmp::Reverse(*used));
        let mut evicted = Vec::new();
        while total > budget / 4 * 3
            && by_age.len() > TABLES_OF_A_TRANSFER
            && let Some((_, (oldest, _))) = by_age.pop()
        {
            total -= oldest.charge();
            evicted.push(oldest);
        }
        self.kept.extend(by_age);
        evicted
    }
}

#[cfg(test)]
mod tests {
    use sateen_datatype::Primitive;

    use super::*;

    #[test]
    fn short_lists_with_the_same_blocks_share_a_table() {
        let list = |places: &[i64]| {
            Identity::of(&Layout::indexed_block(Primitive::I32, 1, places).unwrap())
        };
        assert!(list(&[7, 0, 3]) == list(&[7, 0, 3]) && list(&[7, 0, 3]) != list(&[7, 3, 0]));
    }

    #[test]
    fn the_least_recently_used_tables_go_when_the_budget_is_exceeded() {
        let (mut tables, key) = (Tables::default(), |id| Key::Blocks(Identity::List(id)));
        for id in 0..100 {
            tables.keep(key(id), Arc::default(), 8 * MIN_CHARGE);
            assert!(tables.kept.len() <= 8);
            assert!(tables.find(&key(0)).is_some(), "a table in use stays");
        }
        assert!(tables.find(&key(99)).is_some() && tables.find(&key(1)).is_none());
        tables.keep(key(100), Arc::default(), 0);
        assert!(tables.find(&key(100)).is_some(), "a table over the budget serves its transfer");
    }
}

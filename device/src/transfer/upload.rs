//! Puts a layout's tables on a device, unless it has kept them.

use std::sync::Arc;

use crate::tables::{Entries, Key, Table};
use crate::{Device, ErrorKind, Result, lock};

/// A device keeps tables in a sixteenth of its memory, and in no more than this.
const MAX_BYTES: u64 = 256 << 20;

impl Table {
    pub fn upload(device: &Device, entries: &Entries) -> Result<Self> {
        let (bytes, wide): (&[u8], _) = match entries {
            Entries::Narrow(entries) => (bytemuck::cast_slice(entries), false),
            Entries::Wide(entries) => (bytemuck::cast_slice(entries), true),
        };
        Ok(Self { allocation: Some(device.allocate(bytes.len(), bytes)?), wide, ..Self::default() })
    }
}

impl Device {
    /// The table with this key, which `make` makes if it is not kept.
    pub(super) fn table(&self, key: Key, make: impl Fn() -> Result<Table>) -> Result<Arc<Table>> {
        let tables = &self.0.tables;
        if let Some(table) = lock(tables).find(&key) {
            return Ok(table);
        }
        let table = Arc::new(match make() {
            Err(why) if why.kind() == ErrorKind::Memory => {
                let all = std::mem::take(&mut *lock(tables));
                drop(all);
                make()
            }
            made => made,
        }?);
        let budget = MAX_BYTES.min(self.info().memory / 16) as usize;
        // Dropped after the lock is released.
        let _evicted = lock(tables).keep(key, table.clone(), budget);
        Ok(table)
    }
}

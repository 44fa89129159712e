//! The cache of long lists at a target. The origin assigns the slots and keeps the byte budget, so
//! the target never has to say that it lacks a list.

use bytemuck::{Pod, Zeroable};
use sateen_datatype::Layout;

use super::wire::{Frame, malformed};
use crate::Result;

/// One bit each in a frame's mask of slots to empty.
const SLOTS: usize = u64::BITS as usize;

/// Names a cached list. The generation tells it from earlier lists in the same slot.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ListName {
    slot: u32,
    generation: u32,
}

struct CacheEntry {
    list: u64,
    name: ListName,
    bytes: usize,
}

/// The origin's record of what the target holds.
#[derive(Default)]
pub(super) struct ListSlots {
    /// The least recently used first.
    entries: Vec<CacheEntry>,
    generation: u32,
}

impl ListSlots {
    pub(super) fn find(&mut self, list: u64) -> Option<ListName> {
        let index = self.entries.iter().rposition(|entry| entry.list == list)?;
        self.entries[index..].rotate_left(1);
        self.entries.last().map(|entry| entry.name)
    }

    /// A slot for a list of `bytes` within `budget`, and the mask of slots to empty for it.
    pub(super) fn assign(&mut self, list: u64, bytes: usize, budget: usize) -> (ListName, u64) {
        let mut held: usize = self.entries.iter().map(|entry| entry.bytes).sum();
        let mut evicted = 0;
        while self.entries.len() == SLOTS || held + bytes > budget {
            let oldest = self.entries.remove(0);
            held -= oldest.bytes;
            evicted |= 1 << oldest.name.slot;
        }
        let taken = self.entries.iter().fold(0u64, |mask, entry| mask | 1 << entry.name.slot);
        self.generation = self.generation.wrapping_add(1);
        let name = ListName { slot: taken.trailing_ones(), generation: self.generation };
        self.entries.push(CacheEntry { list, name, bytes });
        (name, evicted)
    }
}

/// The lists that a target holds for one channel.
#[derive(Default)]
pub(super) struct ListCache {
    /// Each list with its generation and wire bytes.
    slots: Vec<Option<(Layout, u32, usize)>>,
    /// The fragments so far of a list longer than one packet.
    partial: Vec<u8>,
}

impl ListCache {
    /// Takes in a `LIST` frame.
    pub(super) fn receive(
        &mut self,
        frame: &Frame,
        name: &[u8],
        fragment: &[u8],
        budget: usize,
    ) -> Result<()> {
        let (name, total) = (read_name(name)?, frame.offset as usize);
        if frame.first == 0 {
            self.partial.clear();
            self.slots.resize(self.slots.len().max(name.slot as usize + 1), None);
            for (slot, entry) in self.slots.iter_mut().enumerate() {
                if frame.subject >> slot & 1 == 1 {
                    *entry = None;
                }
            }
        }
        let held: usize = self.slots.iter().flatten().map(|entry| entry.2).sum();
        let received = self.partial.len() + fragment.len();
        if frame.first as usize != self.partial.len() || received > total || total > budget - held {
            return Err(malformed("a list out of order or over its budget"));
        }
        if fragment.len() < total {
            self.partial.extend_from_slice(fragment);
        }
        if received == total {
            let layout =
                Layout::from_bytes(if fragment.len() == total { fragment } else { &self.partial })?;
            let slot =
                self.slots.get_mut(name.slot as usize).ok_or_else(|| malformed("a stray list"))?;
            *slot = Some((layout, name.generation, total));
        }
        Ok(())
    }

    pub(super) fn get(&self, name: &[u8]) -> Result<&Layout> {
        let name = read_name(name)?;
        match self.slots.get(name.slot as usize) {
            Some(Some((layout, generation, _))) if *generation == name.generation => Ok(layout),
            _ => Err(malformed("the name of a list that is not cached")),
        }
    }
}

fn read_name(bytes: &[u8]) -> Result<ListName> {
    let name = bytemuck::try_pod_read_unaligned::<ListName>(bytes).ok();
    name.filter(|name| (name.slot as usize) < SLOTS).ok_or_else(|| malformed("a bad list name"))
}

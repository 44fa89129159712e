//! The long waits of a host's ranks, so that the first to be stuck can speak for them all.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use bytemuck::{Pod, Zeroable};

use crate::text::ShortText;

const SLOTS: usize = 1 << 10;
const WORDS: usize = size_of::<LongWait>() / size_of::<u64>();

const FREE: u32 = 0;
const TAKEN: u32 = 1;
const POSTED: u32 = 2;
const REPORTED: u32 = 3;

/// Who waits for what.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LongWait {
    pub(crate) rank: u32,
    /// The awaited rank plus one, or 0 if any may end the wait.
    pub(crate) peer: u32,
    pub(crate) what: ShortText<120>,
}

#[repr(C)]
struct Slot {
    state: AtomicU32,
    words: [AtomicU64; WORDS],
}

/// All zeroes is an empty table.
#[repr(C)]
pub(crate) struct LongWaits {
    /// Held by the one rank that is collecting a report.
    collecting: AtomicBool,
    slots: [Slot; SLOTS],
}

/// A wait's place in the table, until it is dropped.
pub(crate) struct Posted<'a>(&'a LongWaits, &'a Slot);

impl LongWaits {
    /// `None` if the table is full.
    pub(crate) fn post(&self, wait: LongWait) -> Option<Posted<'_>> {
        let take =
            |slot: &&Slot| slot.state.compare_exchange(FREE, TAKEN, Acquire, Relaxed).is_ok();
        let slot = self.slots.iter().find(take)?;
        for (word, value) in slot.words.iter().zip(bytemuck::cast::<_, [u64; WORDS]>(wait)) {
            word.store(value, Relaxed);
        }
        slot.state.store(POSTED, Release);
        Some(Posted(self, slot))
    }
}

impl Posted<'_> {
    /// Every wait in the table, for the caller to report. There are none if a report has had this
    /// wait already, or while another rank is collecting one.
    pub(crate) fn collect(&self) -> Vec<LongWait> {
        let Self(table, own) = self;
        if own.state.load(Relaxed) == REPORTED || table.collecting.swap(true, Acquire) {
            return Vec::new();
        }
        let is_due = own.state.load(Relaxed) == POSTED;
        let mark = |slot: &&Slot| {
            let marked = slot.state.compare_exchange(POSTED, REPORTED, Acquire, Acquire);
            matches!(marked, Ok(_) | Err(REPORTED))
        };
        let read = |slot: &Slot| bytemuck::cast(slot.words.each_ref().map(|it| it.load(Relaxed)));
        let waits = table.slots.iter().filter(|_| is_due).filter(mark).map(read).collect();
        table.collecting.store(false, Release);
        waits
    }
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.1.state.store(FREE, Release);
    }
}

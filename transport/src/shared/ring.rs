//! Two single-writer rings of records in shared memory, one each way between two endpoints.
//!
//! A record is a word and some bytes, padded to whole cache lines. The word has their length and
//! the writer's label. The reader polls the word of the next record, which the writer has zeroed
//! before publishing the one before it, so a small record costs the reader one cache miss.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::atomic::{AtomicU32, AtomicU64, fence};
use super::{FileHandle, Opening, Pages, SharedMemory};
use crate::Result;

const LINE: usize = 64;
const WORD: usize = size_of::<u64>();
/// In place of a word: the next record is at the ring's start.
const WRAP: u64 = u64::MAX;
/// About as many bytes as a core can have on their way at once.
const PREFETCHED: usize = 12 * LINE;

#[repr(C, align(128))]
struct Padded<T>(T);

#[repr(C)]
struct Control {
    /// Bytes that the reader has consumed.
    consumed: Padded<AtomicU64>,
    /// How the reader's progress thread sleeps, as an [`Alertness`], or 0.
    parked: Padded<AtomicU32>,
    /// Set once the reader has the memory open.
    opened: Padded<AtomicU32>,
}

/// Which records a sleeping reader wants the doorbell for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alertness {
    /// Those that the writer calls urgent.
    Urgent = 1,
    All = 2,
}

/// Who must be woken after a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sleeper {
    /// The reader polls.
    Nobody,
    /// Its thread may sleep on. Only a caller that waits for the record needs waking.
    Caller,
    Thread,
}

/// A record where it lies.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(crate) label: u32,
    pub(crate) bytes: *const [u8],
}

/// Room for a record, which [`RingPair::commit`] publishes.
pub(crate) struct Reserved {
    pub(crate) start: *mut u8,
    position: u64,
    bytes: usize,
}

/// Fetches a record's further lines from the writer's cache, while the reader finds out what it is.
#[inline]
fn prefetch(bytes: *const [u8]) {
    for _offset in (LINE - WORD..bytes.len().min(PREFETCHED)).step_by(LINE) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it is a hint, which every x86-64 CPU takes or ignores.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(bytes.cast::<i8>().wrapping_add(_offset));
        }
    }
}

/// One end of a pair of rings.
pub(crate) struct RingPair {
    memory: SharedMemory,
    /// The ring that this end writes: 0 for the creator, 1 for the other.
    side: usize,
    /// Bytes in each ring, a power of two.
    capacity: usize,
    written: u64,
    /// The peer's `consumed` when last seen.
    freed: u64,
    consumed: u64,
    is_opened: bool,
}

impl RingPair {
    pub(crate) fn create(capacity: usize) -> Result<Self> {
        SharedMemory::create(Self::bytes(capacity), Pages::Small)
            .map(|it| Self::new(it, 0, capacity))
    }

    pub(crate) fn open(file: impl Into<Opening>, capacity: usize) -> Result<Self> {
        let memory =
            SharedMemory::finish_opening(file.into(), Self::bytes(capacity), Pages::Small)?;
        let pair = Self::new(memory, 1, capacity);
        pair.control(0).opened.0.store(1, Relaxed);
        Ok(pair)
    }

    fn bytes(capacity: usize) -> usize {
        2 * (size_of::<Control>() + capacity)
    }

    fn new(memory: SharedMemory, side: usize, capacity: usize) -> Self {
        Self { memory, side, capacity, written: 0, freed: 0, consumed: 0, is_opened: side == 1 }
    }

    pub(crate) fn handle(&self) -> FileHandle {
        self.memory.handle()
    }

    /// The most bytes in a record.
    #[inline]
    pub(crate) fn max_bytes(&self) -> usize {
        self.capacity / 4 - WORD
    }

    /// Whether both ends have the memory, so that what is written outlasts the writer.
    #[inline]
    pub(crate) fn is_opened(&mut self) -> bool {
        if !self.is_opened && self.control(0).opened.0.load(Relaxed) != 0 {
            self.is_opened = true;
            self.memory.close_file();
        }
        self.is_opened
    }

    #[inline]
    fn control(&self, side: usize) -> &Control {
        // SAFETY: the page-aligned mapping starts with two `Control`s, which hold only atomics.
        unsafe { &*self.memory.start().cast::<Control>().add(side) }
    }

    /// The record at `position`, a multiple of `LINE`: its word and its first byte.
    #[inline]
    fn record(&self, side: usize, position: u64) -> (&AtomicU64, *mut u8) {
        let offset = 2 * size_of::<Control>() + side * self.capacity + self.index(position);
        // SAFETY: the offset is a multiple of `LINE` inside ring `side` of the mapping.
        unsafe {
            let record = self.memory.start().add(offset);
            (&*record.cast(), record.add(WORD))
        }
    }

    #[inline]
    fn index(&self, position: u64) -> usize {
        position as usize & (self.capacity - 1)
    }

    /// Room for `bytes`, which are at most half the capacity, unless the ring is full.
    #[inline]
    pub(crate) fn reserve(&mut self, bytes: usize) -> Option<Reserved> {
        let length = (WORD + bytes).next_multiple_of(LINE);
        let tail = self.capacity - self.index(self.written);
        let position = self.written + if length > tail { tail as u64 } else { 0 };
        let end = position + (length + LINE) as u64;
        if end > self.freed + self.capacity as u64 && end > self.refresh() + self.capacity as u64 {
            return None;
        }
        // Before the record, whose line the reader would otherwise take away between two stores.
        self.record(self.side, position + length as u64).0.store(0, Relaxed);
        Some(Reserved { start: self.record(self.side, position).1, position, bytes })
    }

    fn refresh(&mut self) -> u64 {
        self.freed = self.control(self.side).consumed.0.load(Acquire);
        self.freed
    }

    /// Publishes the last room that was reserved, which need not be used. The label is neither 0 nor all ones.
    #[inline]
    pub(crate) fn commit(&mut self, Reserved { position, bytes, .. }: Reserved, label: u32) {
        let end = position + (WORD + bytes).next_multiple_of(LINE) as u64;
        self.record(self.side, position).0.store(u64::from(label) << 32 | bytes as u64, Release);
        if position != self.written {
            self.record(self.side, self.written).0.store(WRAP, Release);
        }
        self.written = end;
    }

    /// Takes the lines of a next record of about `bytes` back from the reader's cache, while there is
    /// time. The reader polls the first.
    #[inline]
    pub(crate) fn prepare_for(&self, bytes: usize) {
        for offset in (LINE..bytes + 2 * LINE).step_by(LINE) {
            let _line = self.record(self.side, self.written + offset as u64).1;
            #[cfg(target_arch = "x86_64")]
            // SAFETY: it is a hint, which every x86-64 CPU takes or ignores.
            unsafe {
                std::arch::asm!("prefetchw [{}]", in(reg) _line, options(nostack, readonly, preserves_flags));
            }
        }
    }

    /// Appends a record, unless the ring is full.
    pub(crate) fn push(&mut self, label: u32, bytes: &[u8]) -> bool {
        let Some(room) = self.reserve(bytes.len()) else { return false };
        // SAFETY: the room lies inside the ring, in bytes that the reader has consumed.
        unsafe { room.start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.commit(room, label);
        true
    }

    /// The end of what has been written.
    #[inline]
    pub(crate) fn position(&self) -> u64 {
        self.written
    }

    /// Whether the reader has dealt with the records before `position`.
    pub(crate) fn has_consumed(&mut self, position: u64) -> bool {
        self.freed >= position || self.refresh() >= position
    }

    /// After a commit: who must be woken. The thread is named once per sleep.
    #[inline]
    pub(crate) fn sleeper(&self, is_urgent: bool) -> Sleeper {
        // Pairs with the fence in `park`.
        fence(SeqCst);
        let parked = &self.control(self.side).parked.0;
        match parked.load(Relaxed) {
            0 => Sleeper::Nobody,
            alertness if alertness == Alertness::Urgent as u32 && !is_urgent => Sleeper::Caller,
            _ if parked.swap(0, Relaxed) == 0 => Sleeper::Nobody,
            _ => Sleeper::Thread,
        }
    }

    /// The next record. It stays in place, untouched by the writer, until [`pop`](Self::pop).
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<Record> {
        let mut word = self.record(1 - self.side, self.consumed).0.load(Acquire);
        if word == 0 {
            return None;
        }
        if word == WRAP {
            self.consumed += (self.capacity - self.index(self.consumed)) as u64;
            word = self.record(1 - self.side, self.consumed).0.load(Acquire);
        }
        let room = self.capacity - self.index(self.consumed) - WORD;
        let start = self.record(1 - self.side, self.consumed).1;
        let bytes = std::ptr::slice_from_raw_parts(start, (word as u32 as usize).min(room));
        prefetch(bytes);
        Some(Record { label: (word >> 32) as u32, bytes })
    }

    /// Frees the record that [`peek`](Self::peek) returned.
    #[inline]
    pub(crate) fn pop(&mut self, record: Record) {
        self.consumed += (WORD + record.bytes.len()).next_multiple_of(LINE) as u64;
        self.control(1 - self.side).consumed.0.store(self.consumed, Release);
    }

    /// Asks for the doorbell. Returns false if a record is waiting already.
    pub(crate) fn park(&mut self, alertness: Alertness) -> bool {
        self.control(1 - self.side).parked.0.store(alertness as u32, Relaxed);
        fence(SeqCst);
        self.peek().is_none()
    }

    pub(crate) fn unpark(&self) {
        self.control(1 - self.side).parked.0.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_any_size_arrive_whole_and_in_order_across_wraps() {
        let bytes_of = |n: usize| vec![n as u8; n * 37 % 1017];
        let mut writer = RingPair::create(4096).unwrap();
        assert!(!writer.is_opened());
        let mut reader = RingPair::open(&writer.handle(), 4096).unwrap();
        assert!(writer.is_opened());
        let (mut sent, mut received) = (0, 0);
        while received < 5000 {
            while writer.push(1 + sent as u32, &bytes_of(sent)) {
                sent += 1;
            }
            assert!(sent > received, "an empty ring refused a record");
            for _ in 0..(1 + received % 5).min(sent - received) {
                let record = reader.peek().unwrap();
                // SAFETY: the record stays in place until `pop`.
                assert_eq!(unsafe { &*record.bytes }, bytes_of(received));
                assert_eq!(record.label, 1 + received as u32);
                reader.pop(record);
                received += 1;
            }
            assert_eq!(reader.peek().is_some(), sent > received);
            assert_eq!(writer.has_consumed(writer.position()), sent == received);
        }
    }

    #[test]
    fn a_parked_reader_is_woken_once_and_only_for_what_it_asked() {
        let mut writer = RingPair::create(4096).unwrap();
        let mut reader = RingPair::open(&writer.handle(), 4096).unwrap();
        assert!(reader.park(Alertness::Urgent) && writer.push(1, b"a"));
        let woken = [false, true, true].map(|is_urgent| writer.sleeper(is_urgent));
        assert_eq!(woken, [Sleeper::Caller, Sleeper::Thread, Sleeper::Nobody]);
        assert!(!reader.park(Alertness::All));
        assert_eq!(writer.sleeper(false), Sleeper::Thread);
    }
}

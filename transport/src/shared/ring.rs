//! Two single-writer rings of messages in shared memory, one each way between two endpoints.
//!
//! A record is a length word and the message, padded to whole cache lines. The reader polls the
//! length word of the next record, which the writer has zeroed before publishing the one before
//! it, so a small message costs the reader one cache miss.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::atomic::{AtomicU32, AtomicU64, fence};
use super::{FileHandle, Opening, Pages, SharedMemory};
use crate::Result;

const LINE: usize = 64;
const WORD: usize = size_of::<u64>();
/// In place of a length: the next record is at the ring's start.
const WRAP: u64 = u64::MAX;

#[repr(C, align(128))]
struct Padded<T>(T);

#[repr(C)]
struct Control {
    /// Bytes that the reader has consumed.
    consumed: Padded<AtomicU64>,
    /// Set while the reader's progress thread sleeps and wants the doorbell.
    parked: Padded<AtomicU32>,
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
}

impl RingPair {
    pub(crate) fn create(message_bytes: usize) -> Result<Self> {
        Self::new(0, message_bytes, |bytes| SharedMemory::create(bytes, Pages::Small))
    }

    pub(crate) fn open(file: impl Into<Opening>, message_bytes: usize) -> Result<Self> {
        Self::new(1, message_bytes, |bytes| {
            SharedMemory::finish_opening(file.into(), bytes, Pages::Small)
        })
    }

    fn new(
        side: usize,
        message_bytes: usize,
        map: impl FnOnce(usize) -> Result<SharedMemory>,
    ) -> Result<Self> {
        let capacity = 4 * message_bytes.next_power_of_two();
        let memory = map(2 * (size_of::<Control>() + capacity))?;
        Ok(Self { memory, side, capacity, written: 0, freed: 0, consumed: 0 })
    }

    pub(crate) fn handle(&self) -> FileHandle {
        self.memory.handle()
    }

    fn control(&self, side: usize) -> &Control {
        // SAFETY: the page-aligned mapping starts with two `Control`s, which hold only atomics.
        unsafe { &*self.memory.start().cast::<Control>().add(side) }
    }

    /// The record at `position`, a multiple of `LINE`: its length word and its first byte.
    fn record(&self, side: usize, position: u64) -> (&AtomicU64, *mut u8) {
        let offset = 2 * size_of::<Control>() + side * self.capacity + self.index(position);
        // SAFETY: the offset is a multiple of `LINE` inside ring `side` of the mapping.
        unsafe {
            let record = self.memory.start().add(offset);
            (&*record.cast(), record.add(WORD))
        }
    }

    fn index(&self, position: u64) -> usize {
        position as usize & (self.capacity - 1)
    }

    /// Appends a non-empty message of at most the ring's message size, unless the ring is full.
    pub(crate) fn push(&mut self, message: &[u8]) -> bool {
        let length = (WORD + message.len()).next_multiple_of(LINE);
        let tail = self.capacity - self.index(self.written);
        let start = self.written + if length > tail { tail as u64 } else { 0 };
        let end = start + length as u64;
        let fits = |freed: u64| end + LINE as u64 <= freed + self.capacity as u64;
        if !fits(self.freed) {
            self.freed = self.control(self.side).consumed.0.load(Acquire);
            if !fits(self.freed) {
                return false;
            }
        }
        let (word, bytes) = self.record(self.side, start);
        // SAFETY: the record ends inside the ring, in bytes that the reader has consumed.
        unsafe { bytes.copy_from_nonoverlapping(message.as_ptr(), message.len()) };
        self.record(self.side, end).0.store(0, Relaxed);
        word.store(message.len() as u64, Release);
        if start != self.written {
            self.record(self.side, self.written).0.store(WRAP, Release);
        }
        self.written = end;
        true
    }

    /// After a push: whether the reader must be woken. It is asked for once per sleep.
    pub(crate) fn reader_needs_waking(&self) -> bool {
        // Pairs with the fence in `park`.
        fence(SeqCst);
        let parked = &self.control(self.side).parked.0;
        parked.load(Relaxed) != 0 && parked.swap(0, Relaxed) != 0
    }

    /// The next message. It stays in place, untouched by the writer, until [`pop`](Self::pop).
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<*const [u8]> {
        let mut length = self.record(1 - self.side, self.consumed).0.load(Acquire);
        if length == WRAP {
            self.consumed += (self.capacity - self.index(self.consumed)) as u64;
            length = self.record(1 - self.side, self.consumed).0.load(Acquire);
        }
        let room = self.capacity - self.index(self.consumed) - WORD;
        let bytes = self.record(1 - self.side, self.consumed).1;
        (length != 0).then(|| std::ptr::slice_from_raw_parts(bytes, (length as usize).min(room)))
    }

    /// Frees the message of `length` bytes that [`peek`](Self::peek) returned.
    pub(crate) fn pop(&mut self, length: usize) {
        if self.consumed == 0 {
            // The peer has written, so it has the memory open.
            self.memory.close_file();
        }
        self.consumed += (WORD + length).next_multiple_of(LINE) as u64;
        self.control(1 - self.side).consumed.0.store(self.consumed, Release);
    }

    /// Asks for the doorbell at the next message. Returns false if one is waiting already.
    pub(crate) fn park(&mut self) -> bool {
        self.control(1 - self.side).parked.0.store(1, Relaxed);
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
    fn messages_of_any_size_arrive_whole_and_in_order_across_wraps() {
        let message = |n: usize| vec![n as u8; 1 + n * 37 % 1024];
        let mut writer = RingPair::create(1024).unwrap();
        let mut reader = RingPair::open(&writer.handle(), 1024).unwrap();
        let (mut sent, mut received) = (0, 0);
        while received < 5000 {
            while writer.push(&message(sent)) {
                sent += 1;
            }
            assert!(sent > received, "an empty ring refused a message");
            for _ in 0..(1 + received % 5).min(sent - received) {
                // SAFETY: the message stays in place until `pop`.
                let bytes = unsafe { &*reader.peek().unwrap() };
                assert_eq!(bytes, message(received));
                reader.pop(bytes.len());
                received += 1;
            }
            assert_eq!(reader.peek().is_some(), sent > received);
        }
    }

    #[test]
    fn a_parked_reader_is_woken_once() {
        let mut writer = RingPair::create(1024).unwrap();
        let mut reader = RingPair::open(&writer.handle(), 1024).unwrap();
        assert!(reader.park());
        assert!(writer.push(b"a") && writer.reader_needs_waking());
        assert!(writer.push(b"b") && !writer.reader_needs_waking());
        assert!(!reader.park());
    }
}

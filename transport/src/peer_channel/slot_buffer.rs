//! A slot buffer: slots of shared memory that one rank fills with messages and another reads.
//!
//! Message `n` goes in slot `n % slots`. The sender creates the slot buffer and offers it, but uses it only
//! once the receiver has mapped it. A failure on either side therefore costs speed and nothing else.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, Weak};

use super::store_tuner::StoreTuner;
use crate::locked;
use crate::shared::atomic::{AtomicU32, AtomicU64};
use crate::shared::{FileHandle, Pages, SharedMemory};

/// A long body is published in fragments, so that reading overlaps packing.
pub(crate) const FRAGMENT_BYTES: usize = 64 << 10;
/// While the receiver keeps up, the fragments of a body share so many places, which stay in the cache.
/// With fewer, the sender finds them still in the receiver's own cache. The model checker needs few.
pub(crate) const RING: usize = if cfg!(test) { 2 } else { 16 };
/// Neighbouring cache lines are fetched in pairs, so slots keep this far apart.
const ALIGNMENT: usize = 128;
/// Messages beyond this many unread ones go as protocol messages.
const MAX_SLOTS: usize = 64;
/// Only a slot buffer of two slots is larger.
const MAX_BYTES: usize = 128 << 20;
/// Each offer holds a descriptor until it is taken up.
const MAX_OFFERS: usize = 128;

/// The slot buffers of this process whose files are still open.
static OFFERS: Mutex<Vec<Weak<Mutex<SharedMemory>>>> = Mutex::new(Vec::new());

#[repr(C)]
struct Control {
    /// Set by the receiver. It orders nothing, and is read under locks that the model checker cannot see.
    mapped: std::sync::atomic::AtomicU64,
    /// One more than the number of the last message that went as a protocol message instead.
    bypassed: AtomicU64,
}

/// The cache line ahead of a slot's body.
#[repr(C, align(64))]
pub(super) struct SlotHeader {
    /// One more than the message's number. It publishes the other fields.
    pub(super) stamp: AtomicU64,
    pub(super) header: [AtomicU64; 4],
    pub(super) bytes: AtomicU64,
    /// How much of the body has been written.
    pub(super) ready: AtomicU64,
    /// How many of its first fragments wrapped around the [`RING`]. The others lie at their own offsets.
    pub(super) wrapped: AtomicU32,
    /// How many fragments the receiver is done with, if there are more than the ring holds.
    pub(super) consumed: AtomicU32,
}

/// Where in a slot's body the byte `at` of a message lies.
#[inline]
pub(super) fn place_of(at: usize, wraps: bool) -> usize {
    if wraps { at % (RING * FRAGMENT_BYTES) } else { at }
}

/// The size of a slot buffer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Capacity {
    /// A power of two.
    pub(super) slots: usize,
    /// The longest body.
    pub(super) bytes: usize,
}

impl Capacity {
    /// The room to offer after a message that `needed` more. Longer slots start again from the
    /// number in use, since a burst of short messages says nothing about long ones.
    pub(super) fn grown_for(self, needed: Self) -> Self {
        let bytes = needed.bytes.max(self.bytes);
        let wanted = if bytes > self.bytes { needed.slots } else { needed.slots.max(self.slots) };
        let most = 1 << (MAX_BYTES / bytes.max(1)).clamp(2, MAX_SLOTS).ilog2();
        Self { slots: wanted.clamp(2, most).next_power_of_two(), bytes }
    }

    /// The distance between slots, and the size of the whole.
    fn measure(self) -> Option<(usize, usize)> {
        let pitch =
            self.bytes.checked_add(size_of::<SlotHeader>())?.checked_next_multiple_of(ALIGNMENT)?;
        let total = pitch.checked_mul(self.slots)?.checked_add(ALIGNMENT)?;
        self.slots.is_power_of_two().then_some((pitch, total))
    }
}

#[derive(Clone)]
pub(super) struct SlotBuffer {
    memory: Arc<Mutex<SharedMemory>>,
    start: *mut u8,
    pitch: usize,
    pub(super) capacity: Capacity,
    pub(super) store_tuner: Arc<StoreTuner>,
}

// SAFETY: `start` points into `memory`, which belongs to the process.
unsafe impl Send for SlotBuffer {}

impl SlotBuffer {
    /// A new slot buffer and the handle to offer it by, if the system can spare them.
    pub(super) fn create(capacity: Capacity) -> Option<(Self, FileHandle)> {
        let (pitch, total) = capacity.measure()?;
        let mut offers = locked(&OFFERS);
        offers.retain(|offer| offer.upgrade().is_some_and(|memory| !close_if_mapped(&memory)));
        if offers.len() >= MAX_OFFERS {
            return None;
        }
        let memory = SharedMemory::create(total, Pages::Small).ok()?;
        let handle = memory.handle();
        let slot_buffer = Self::over(memory, pitch, capacity);
        offers.push(Arc::downgrade(&slot_buffer.memory));
        Some((slot_buffer, handle))
    }

    /// Takes up an offer, unless it has lapsed.
    pub(super) fn open(handle: &FileHandle, capacity: Capacity) -> Option<Self> {
        let (pitch, total) = capacity.measure()?;
        let slot_buffer =
            Self::over(SharedMemory::open(handle, total, Pages::Small).ok()?, pitch, capacity);
        slot_buffer.control().mapped.store(1, Relaxed);
        Some(slot_buffer)
    }

    fn over(memory: SharedMemory, pitch: usize, capacity: Capacity) -> Self {
        let (start, store_tuner) = (memory.start(), Arc::default());
        Self { start, memory: Arc::new(Mutex::new(memory)), pitch, capacity, store_tuner }
    }

    /// Whether the receiver has mapped the slot buffer. If so, its descriptor is given back.
    pub(super) fn was_taken_up(&self) -> bool {
        close_if_mapped(&self.memory)
    }

    #[inline]
    fn control(&self) -> &Control {
        // SAFETY: the mapping is page-aligned and begins with these atomics.
        unsafe { &*self.start.cast() }
    }

    /// Tells the receiver that every message before `end` that is not in its slot is a protocol message.
    pub(super) fn bypass(&self, end: u64) {
        self.control().bypassed.store(end, Release);
    }

    /// Whether message `number` is in its slot or a protocol message; `None` until it has been sent.
    #[inline]
    pub(super) fn holds(&self, number: u64) -> Option<bool> {
        // Read first: a later message's bypass must not hide this one's stamp.
        let bypassed = self.control().bypassed.load(Acquire) > number;
        let stamped = self.slot(number).0.stamp.load(Acquire) == number + 1;
        (stamped || bypassed).then_some(stamped)
    }

    /// The header of message `number`, and room for `capacity.bytes` of body.
    #[inline]
    pub(super) fn slot(&self, number: u64) -> (&SlotHeader, *mut u8) {
        let offset = ALIGNMENT + (number as usize & (self.capacity.slots - 1)) * self.pitch;
        // SAFETY: the mapping has the size that `measure` gave, and a header holds only atomics.
        unsafe {
            (&*self.start.add(offset).cast(), self.start.add(offset + size_of::<SlotHeader>()))
        }
    }
}

fn close_if_mapped(memory: &Mutex<SharedMemory>) -> bool {
    let mut memory = locked(memory);
    // SAFETY: a slot buffer's memory begins with these atomics.
    let mapped = unsafe { &*memory.start().cast::<Control>() }.mapped.load(Relaxed) != 0;
    if mapped {
        memory.close_file();
    }
    mapped
}

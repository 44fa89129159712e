//! Staging buffers for messages, and the pool that keeps them between uses.

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::host::{Need, check_memory};
use crate::{Result, refuse};

/// Enough for every built-in type, and no more than `calloc` gives without touching the pages.
const ALIGNMENT: usize = 16;
/// Where buffers get registered, those of up to half this size share an allocation of this size.
const SLAB_BYTES: usize = 128 << 10;
const MIN_PART_BYTES: usize = 512;
/// A rank's packets that have not left take this much at most, and each pool keeps as much idle.
const STAGING_BYTES: usize = 16 << 20;
/// Buffers up to this size count towards neither. Their number is bounded by other means.
pub(crate) const SMALL_BUFFER_BYTES: usize = 4 << 10;
/// A pool that has lent nothing long for so many rounds of maintenance frees what it keeps.
const IDLE_ROUNDS: u32 = 3;

/// The room of this process's buffers that are [staged](Buffer::staged).
static STAGED: AtomicUsize = AtomicUsize::new(0);

/// How long a packet the rank's budget allows, of the `wanted` bytes. Half of the budget is kept for
/// links with nothing queued, and those may always have a small one: so no peer holds up another.
#[inline]
pub(crate) fn allowance(wanted: usize, is_queued: impl FnOnce() -> bool) -> Option<usize> {
    match STAGED.load(Relaxed) + wanted {
        staged if staged <= STAGING_BYTES / 2 => Some(wanted),
        _ if is_queued() => None,
        staged if staged <= STAGING_BYTES => Some(wanted),
        _ => Some(wanted.min(SMALL_BUFFER_BYTES)),
    }
}

/// Some bytes of [`STAGED`].
#[derive(Default)]
struct Charge(usize);

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        if self.0 != 0 {
            STAGED.fetch_sub(self.0, Relaxed);
        }
    }
}

/// A buffer's memory. Only the buffer and its views touch it; other holders just keep it allocated.
pub(crate) struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
    views: AtomicUsize,
    /// The allocation that it is a part of, if it is not one of its own.
    slab: Option<Arc<Allocation>>,
}

// SAFETY: it owns plain bytes and gives no access to them.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn zeroed(bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok()?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self { start, layout, views: AtomicUsize::new(0), slab: None })
    }

    /// Cuts it into parts of `bytes`, a multiple of the alignment.
    fn into_parts(self, bytes: usize) -> impl Iterator<Item = Self> {
        let (slab, layout) = (Arc::new(self), Layout::from_size_align(bytes, ALIGNMENT));
        (0..slab.bytes() / bytes).filter_map(move |index| {
            // SAFETY: the part lies within the slab, which it keeps allocated.
            let start = unsafe { slab.start.add(index * bytes) };
            let (views, slab) = (AtomicUsize::new(0), Some(Arc::clone(&slab)));
            Some(Self { start, layout: layout.clone().ok()?, views, slab })
        })
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.slab.is_none() {
            // SAFETY: allocated in `zeroed` with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
        }
    }
}

/// A message under construction or in flight. Its memory is aligned to 16 bytes, and never moves
/// or grows.
pub struct Buffer {
    allocation: Arc<Allocation>,
    len: usize,
    charge: Charge,
}

impl Buffer {
    /// Counts it towards the rank's budget, until it is dropped or given to a pool.
    #[inline]
    pub(crate) fn staged(mut self) -> Self {
        if self.capacity() > SMALL_BUFFER_BYTES {
            STAGED.fetch_add(self.capacity(), Relaxed);
            self.charge = Charge(self.capacity());
        }
        self
    }

    /// The most bytes it can hold.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.allocation.layout.size()
    }

    /// Appends `bytes` bytes of unspecified value and returns them. The caller checks the room.
    #[inline]
    pub fn append(&mut self, bytes: usize) -> &mut [u8] {
        let start = self.len;
        assert!(bytes <= self.capacity() - start, "no room in the buffer");
        self.len += bytes;
        &mut self[start..]
    }

    /// Keeps the first `len` bytes.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The first byte, for a provider that works on the whole capacity while the buffer moves.
    pub(crate) fn start(&self) -> *mut u8 {
        self.allocation.start.as_ptr()
    }

    /// Keeps `range` readable after the buffer has gone back to its pool.
    ///
    /// # Safety
    /// Nothing writes to the buffer before it is dropped or given to a pool.
    pub(crate) unsafe fn view(&self, range: Range<usize>) -> View {
        assert!(self.get(range.clone()).is_some(), "a view beyond the buffer");
        self.allocation.views.fetch_add(1, Relaxed);
        View { allocation: Arc::clone(&self.allocation), range }
    }

    /// The whole allocation that it lies in. A clone keeps that allocated, as a registration must.
    pub(crate) fn allocation(&self) -> &Arc<Allocation> {
        self.allocation.slab.as_ref().unwrap_or(&self.allocation)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: `len` is within the allocation, which is initialised and this buffer's alone.
        unsafe { std::slice::from_raw_parts(self.start(), self.len) }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

/// Part of a buffer, read where it lies. No pool hands that buffer out again while this lives.
pub struct View {
    allocation: Arc<Allocation>,
    range: Range<usize>,
}

impl Deref for View {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let start = self.allocation.start.as_ptr();
        // SAFETY: `view` checked the range, and nothing writes to the buffer while it has views.
        unsafe { std::slice::from_raw_parts(start.add(self.range.start), self.range.len()) }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // Pairs with the load in `take`, so that these reads end before the next writes.
        self.allocation.views.fetch_sub(1, Release);
    }
}

/// A received message. Nothing writes to it any more.
pub struct Incoming(pub(crate) Buffer);

impl Incoming {
    /// Keeps `part` of this message, with no copy, beyond its release.
    pub(crate) fn view(&self, part: &[u8]) -> View {
        let start = part.as_ptr().addr() - self.as_ptr().addr();
        // SAFETY: the provider has returned the buffer, and this type gives no way to write to it.
        unsafe { self.0.view(start..start + part.len()) }
    }
}

impl Deref for Incoming {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// Free buffers by capacity, so that steady traffic allocates nothing.
#[derive(Default)]
pub(crate) struct Pool {
    /// Entry `k` holds buffers of `2^k` bytes, the most recently used last.
    free: Vec<Vec<Buffer>>,
    uses_slabs: bool,
    /// The room of the free buffers that are not small.
    idle_bytes: usize,
    /// The rounds of maintenance since one of those was taken.
    idle_rounds: u32,
}

impl Pool {
    /// A pool whose small buffers share allocations, so that they take few registrations.
    pub(crate) fn of_slabs() -> Self {
        Self { uses_slabs: true, ..Self::default() }
    }

    /// An empty buffer of at least `capacity` bytes, if there is memory for one.
    #[inline]
    pub(crate) fn take(&mut self, capacity: usize) -> Result<Buffer> {
        let least = if self.uses_slabs { MIN_PART_BYTES } else { 0 };
        let rounded = capacity.max(least).checked_next_power_of_two().unwrap_or(usize::MAX);
        let class = self.class(rounded);
        match class.iter().rposition(|buffer| buffer.allocation.views.load(Acquire) == 0) {
            Some(place) if rounded <= SMALL_BUFFER_BYTES => Ok(class.swap_remove(place)),
            Some(place) => {
                let buffer = class.swap_remove(place);
                (self.idle_bytes, self.idle_rounds) = (self.idle_bytes - rounded, 0);
                Ok(buffer)
            }
            None => self.allocate(capacity, rounded),
        }
    }

    #[cold]
    fn allocate(&mut self, needed: usize, capacity: usize) -> Result<Buffer> {
        if let Err(limit) = check_memory(Need::Heap(needed as u128)) {
            refuse!(System, "a message of {needed} bytes exceeds {limit}");
        }
        let shared = self.uses_slabs && capacity <= SLAB_BYTES / 2;
        let Some(allocation) = Allocation::zeroed(if shared { SLAB_BYTES } else { capacity })
        else {
            refuse!(System, "there is no memory for a message of {needed} bytes");
        };
        let buffer =
            |allocation| Buffer { allocation: Arc::new(allocation), len: 0, charge: Charge(0) };
        if !shared {
            return Ok(buffer(allocation));
        }
        self.class(capacity).extend(allocation.into_parts(capacity).map(buffer));
        self.idle_bytes += if capacity > SMALL_BUFFER_BYTES { SLAB_BYTES } else { 0 };
        self.take(capacity)
    }

    /// Keeps `buffer` for a later [`take`](Self::take), unless the pool is full.
    #[inline]
    pub(crate) fn give(&mut self, mut buffer: Buffer) {
        (buffer.len, buffer.charge) = (0, Charge(0));
        if buffer.capacity() > SMALL_BUFFER_BYTES {
            if self.idle_bytes >= STAGING_BYTES {
                return;
            }
            self.idle_bytes += buffer.capacity();
        }
        self.class(buffer.capacity()).push(buffer);
    }

    /// For each round of maintenance.
    pub(crate) fn maintain(&mut self) {
        self.idle_rounds = self.idle_rounds.saturating_add(1);
        if self.idle_rounds > IDLE_ROUNDS {
            self.free.truncate(SMALL_BUFFER_BYTES.ilog2() as usize + 1);
            self.idle_bytes = 0;
        }
    }

    #[inline]
    fn class(&mut self, capacity: usize) -> &mut Vec<Buffer> {
        let class = capacity.ilog2() as usize;
        if self.free.len() <= class {
            self.free.resize_with(class + 1, Vec::new);
        }
        &mut self.free[class]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_comes_back_empty_to_requests_of_its_size() {
        let mut pool = Pool::default();
        let mut buffer = pool.take(100).unwrap();
        buffer.append(2).copy_from_slice(b"ab");
        buffer.append(2).copy_from_slice(b"cd");
        buffer.truncate(3);
        buffer.truncate(50);
        assert_eq!((&*buffer, buffer.capacity()), (&b"abc"[..], 128));
        let start = buffer.as_ptr();
        assert_eq!(start.addr() % ALIGNMENT, 0);

        pool.give(buffer);
        assert_ne!(pool.take(129).unwrap().as_ptr(), start);
        let again = pool.take(65).unwrap();
        assert_eq!((again.as_ptr(), again.len()), (start, 0));
    }

    #[test]
    fn a_buffer_is_not_handed_out_while_it_is_viewed() {
        let mut pool = Pool::default();
        let mut buffer = pool.take(8).unwrap();
        buffer.append(4).copy_from_slice(b"abcd");
        // SAFETY: the buffer goes straight to the pool.
        let (start, view) = (buffer.as_ptr(), unsafe { buffer.view(1..3) });
        pool.give(buffer);
        pool.take(8).unwrap().append(8).fill(0);
        assert_eq!(&*view, b"bc");
        drop(view);
        assert_eq!(pool.take(8).unwrap().as_ptr(), start);
    }

    #[test]
    fn small_buffers_of_a_slab_lie_apart_and_outlive_their_pool() {
        let mut pool = Pool::of_slabs();
        let mut buffers: Vec<_> = (0..300).map(|_| pool.take(8).unwrap()).collect();
        drop(pool);
        for (index, buffer) in buffers.iter_mut().enumerate() {
            buffer.append(MIN_PART_BYTES).fill(index as u8);
        }
        let mut slabs: Vec<_> = buffers.iter().map(|it| it.allocation().start()).collect();
        slabs.dedup();
        assert_eq!(slabs.len(), 2);
        assert!(buffers.iter().zip(0..).all(|(it, index)| **it == [index as u8; MIN_PART_BYTES]));
    }

    #[test]
    #[should_panic = "no room"]
    fn appending_past_the_capacity_is_caught() {
        Pool::default().take(8).unwrap().append(9);
    }
}

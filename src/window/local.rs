//! A rank's own piece of a window or region. Others write it at any time, so it is never a slice.

use std::fmt::Display;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use sateen_datatype::{Element, Layout, Primitive};
use sateen_transport::{Action, Awaited, DeviceMemory, Result, Segment, Wake, refuse};

use crate::Team;

/// What [`LocalMemory::wait_until`] waits for: the word compared with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Comparison {
    /// `word == value`
    Equal,
    /// `word != value`
    NotEqual,
    /// `word > value`
    Greater,
    /// `word >= value`
    AtLeast,
    /// `word < value`
    Less,
    /// `word <= value`
    AtMost,
}

impl Comparison {
    fn holds<T: PartialOrd>(self, word: T, value: T) -> bool {
        match self {
            Self::Equal => word == value,
            Self::NotEqual => word != value,
            Self::Greater => word > value,
            Self::AtLeast => word >= value,
            Self::Less => word < value,
            Self::AtMost => word <= value,
        }
    }
}

/// This rank's own memory in a window or a region. Offsets are in bytes.
///
/// These are relaxed loads and stores, so threads may race on the same bytes. They are neither atomic
/// against accumulates nor ordered with unflushed operations, this rank's own included. On a device they are copies, ordered on the buffer's queue.
pub struct LocalMemory {
    pub(super) segment: Segment,
    /// The ranks that may write it.
    pub(super) team: Team,
}

impl LocalMemory {
    /// The first byte, or null on a device. Make no reference to bytes that another rank may be writing.
    pub fn as_ptr(&self) -> *mut u8 {
        self.segment.start()
    }

    /// The size.
    pub fn bytes(&self) -> usize {
        self.segment.bytes()
    }

    /// Fills `data` from byte `offset` on.
    pub fn read<T: Element>(&self, offset: usize, data: &mut [T]) -> Result<()> {
        let bytes = size_of_val(data);
        let from = self.locate("read", offset, bytes)?;
        if let Some(memory) = self.segment.as_device_memory() {
            return copy(&**memory, Action::Get, offset, (&[], bytemuck::cast_slice_mut(data)));
        }
        // SAFETY: the bytes lie in the segment.
        let (head, words, tail) = unsafe { as_atomics(from, bytes) };
        let (first, rest) = bytemuck::cast_slice_mut::<T, u8>(data).split_at_mut(head.len());
        let (middle, last) = rest.as_chunks_mut();
        middle.iter_mut().zip(words).for_each(|(to, word)| *to = word.load(Relaxed).to_ne_bytes());
        let edges = first.iter_mut().chain(last).zip(head.iter().chain(tail));
        edges.for_each(|(to, byte)| *to = byte.load(Relaxed));
        Ok(())
    }

    /// Stores `data` from byte `offset` on.
    pub fn write<T: Element>(&self, offset: usize, data: &[T]) -> Result<()> {
        let bytes = size_of_val(data);
        let to = self.locate("write", offset, bytes)?;
        if let Some(memory) = self.segment.as_device_memory() {
            return copy(&**memory, Action::Put, offset, (bytemuck::cast_slice(data), &mut []));
        }
        // SAFETY: the bytes lie in the segment.
        let (head, words, tail) = unsafe { as_atomics(to, bytes) };
        let (first, rest) = bytemuck::cast_slice::<T, u8>(data).split_at(head.len());
        let (middle, last) = rest.as_chunks();
        middle
            .iter()
            .zip(words)
            .for_each(|(from, word)| word.store(u64::from_ne_bytes(*from), Relaxed));
        let edges = first.iter().chain(last).zip(head.iter().chain(tail));
        edges.for_each(|(from, byte)| byte.store(*from, Relaxed));
        Ok(())
    }

    /// Waits until the aligned word at `offset` compares with `value` as asked, and returns the word.
    /// It fails if a rank of the team dies first. Any operation on the piece wakes it at once. A
    /// plain store is seen within an eighth of the time waited so far, and 5 ms at most.
    pub fn wait_until<T: Element + PartialOrd>(
        &self,
        offset: usize,
        comparison: Comparison,
        value: T,
    ) -> Result<T> {
        let look = self.looker("wait", offset, comparison, value)?;
        let call = format_args!("a wait for the word at byte {offset}");
        self.wait_for(&call, look).flatten().map_err(|error| error.during("wait"))
    }

    /// As [`wait_until`](Self::wait_until), for any condition on this memory: waits until `look`
    /// gives a value. `what` names the wait in the report of a stuck one.
    pub fn wait_for<T>(&self, what: &dyn Display, look: impl FnMut() -> Option<T>) -> Result<T> {
        self.show_own_stores();
        let (awaited, wake) = (Awaited::new(what, None).stoppable(), Wake::Written(&self.segment));
        self.team.runtime().wait_until(awaited, wake, look, self.team.watch_members())
    }

    /// This rank's earlier stores must be visible before it waits for an answer to them.
    fn show_own_stores(&self) {
        fence(SeqCst);
        crate::check::hurry(self.team.runtime());
    }

    /// As [`wait_until`](Self::wait_until), but returns `None` instead of waiting.
    pub fn test<T: Element + PartialOrd>(
        &self,
        offset: usize,
        comparison: Comparison,
        value: T,
    ) -> Result<Option<T>> {
        let look = self.looker("test", offset, comparison, value)?;
        self.show_own_stores();
        let again = || {
            self.team.runtime().progress();
            look()
        };
        look().or_else(again).transpose()
    }

    /// A function that gives the word if it compares as asked.
    fn looker<T: Element + PartialOrd>(
        &self,
        call: &str,
        offset: usize,
        comparison: Comparison,
        value: T,
    ) -> Result<impl Fn() -> Option<Result<T>>> {
        let (size, word) = (size_of::<T>(), self.locate(call, offset, size_of::<T>())?);
        if !word.addr().is_multiple_of(size) {
            refuse!(Argument, "{call}: the {} at byte {offset} is not aligned", T::PRIMITIVE);
        }
        Ok(move || {
            if self.segment.as_device_memory().is_some() {
                let mut seen = [value];
                let read = self.read(offset, &mut seen).map(|()| seen[0]);
                return read.map(|seen| comparison.holds(seen, value).then_some(seen)).transpose();
            }
            // SAFETY: the word is aligned and lies in the segment, which outlives the closure. The
            // ordered elements have these four sizes.
            let seen: T = unsafe {
                match size {
                    1 => bytemuck::cast(AtomicU8::from_ptr(word).load(Acquire)),
                    2 => bytemuck::cast(AtomicU16::from_ptr(word.cast()).load(Acquire)),
                    4 => bytemuck::cast(AtomicU32::from_ptr(word.cast()).load(Acquire)),
                    _ => bytemuck::cast(AtomicU64::from_ptr(word.cast()).load(Acquire)),
                }
            };
            comparison.holds(seen, value).then_some(Ok(seen))
        })
    }

    fn locate(&self, call: &str, offset: usize, bytes: usize) -> Result<*mut u8> {
        let (end, size) = (offset as u128 + bytes as u128, self.bytes());
        if bytes != 0 && end > size as u128 {
            refuse!(Bounds, "{call}: bytes {offset}..{end} lie outside this rank's {size} bytes");
        }
        Ok(self.as_ptr().wrapping_add(offset))
    }
}

/// Memory that others may write at any time, as aligned words and the bytes around them.
///
/// # Safety
/// `bytes` at `start` are valid for `'a`, and no plain reference covers them.
unsafe fn as_atomics<'a>(
    start: *mut u8,
    bytes: usize,
) -> (&'a [AtomicU8], &'a [AtomicU64], &'a [AtomicU8]) {
    if bytes == 0 {
        return (&[], &[], &[]);
    }
    // SAFETY: the caller vouches for the memory, and eight atomic bytes are an atomic word.
    unsafe { std::slice::from_raw_parts(start.cast::<AtomicU8>(), bytes).align_to() }
}

/// A put or a get of whichever side of `packed` is not empty.
fn copy(
    memory: &dyn DeviceMemory,
    action: Action,
    offset: usize,
    packed: (&[u8], &mut [u8]),
) -> Result<()> {
    let bytes = packed.0.len() + packed.1.len();
    if bytes != 0 {
        let layout = Layout::contiguous(Primitive::U8, bytes)?;
        memory.apply(&action, (offset, &layout), 0..bytes, packed)?;
    }
    memory.synchronize()
}

impl std::fmt::Debug for LocalMemory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LocalMemory")
            .field("start", &self.as_ptr())
            .field("bytes", &self.bytes())
            .finish()
    }
}

//! Packing one message into its slot, a fragment at a time.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use sateen_datatype::{Layout, raw};

use super::slot_buffer::{FRAGMENT_BYTES, RING, SlotBuffer, SlotHeader, place_of};
use super::store_tuner::{MIN_NON_TEMPORAL_BYTES, StoreMode, StoreTuner};
use crate::MessageHeader;

/// Scattered data are packed in steps of this many bytes before their non-temporal copy.
const STAGE: usize = MIN_NON_TEMPORAL_BYTES / 2;

/// A message that is not all in its slot yet.
pub(super) struct SlotWriter {
    slot_header: *const SlotHeader,
    body: *mut u8,
    store_tuner: *const StoreTuner,
    number: u64,
    header: MessageHeader,
    source: (*const u8, *const [Layout]),
    bytes: usize,
    written: usize,
    /// Whether fragments wrap around the ring. Once they have stopped, they never do again.
    pub(super) wraps: bool,
}

// SAFETY: whoever makes one keeps all that it points to, whichever thread packs.
unsafe impl Send for SlotWriter {}

impl SlotWriter {
    /// Message `number`, whose body is the `parts` at `source`, of one type and `bytes` in all.
    ///
    /// # Safety
    /// Its slot is free and holds `bytes`. The slot buffer or a clone, the parts and the source stay valid
    /// while this is used.
    #[inline]
    pub(super) unsafe fn new(
        slot_buffer: &SlotBuffer,
        (number, header): (u64, MessageHeader),
        (source, parts): (*const u8, &[Layout]),
        bytes: usize,
    ) -> Self {
        let source = (source, std::ptr::from_ref(parts));
        let ((slot_header, body), store_tuner) =
            (slot_buffer.slot(number), Arc::as_ptr(&slot_buffer.store_tuner));
        Self {
            slot_header,
            body,
            store_tuner,
            number,
            header,
            source,
            bytes,
            written: 0,
            wraps: false,
        }
    }

    /// The bytes still to pack.
    #[inline]
    pub(super) fn left(&self) -> usize {
        self.bytes - self.written
    }

    #[inline]
    fn slot_header(&self) -> &SlotHeader {
        // SAFETY: the promise of `new`.
        unsafe { &*self.slot_header }
    }

    /// Whether the next fragment's place is free.
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        let fragment = self.written / FRAGMENT_BYTES;
        !self.wraps
            || fragment < RING
            || fragment < self.slot_header().consumed.load(Acquire) as usize + RING
    }

    /// Packs and publishes the next fragment if there is room. Returns whether there was.
    #[inline]
    pub(super) fn step(&mut self) -> bool {
        if !self.has_room() {
            return false;
        }
        let (first, end) = (self.written, self.bytes.min(self.written + FRAGMENT_BYTES));
        // SAFETY: the promise of `new`. No place is beyond the byte's own, and this one is free.
        unsafe {
            let place = self.body.add(place_of(first, self.wraps));
            match end - first {
                ..MIN_NON_TEMPORAL_BYTES => self.pack(place, first..end),
                _ => self.write_long(place, first..end),
            }
        }
        self.written = end;

        let slot_header = self.slot_header();
        if self.wraps || first == 0 {
            let wrapped = if self.wraps { (first / FRAGMENT_BYTES + 1) as u32 } else { 0 };
            slot_header.wrapped.store(wrapped, Relaxed);
        }
        slot_header.ready.store(end as u64, Release);
        if first == 0 {
            for (to, word) in slot_header.header.iter().zip(self.header) {
                to.store(word, Relaxed);
            }
            slot_header.bytes.store(self.bytes as u64, Relaxed);
            slot_header.consumed.store(0, Relaxed);
            slot_header.stamp.store(self.number + 1, Release);
        }
        true
    }

    /// Packs some `bytes` of the body.
    ///
    /// # Safety
    /// `packed` has room, and the range splits no element.
    #[inline]
    unsafe fn pack(&self, packed: *mut u8, bytes: Range<usize>) {
        let (source, parts) = self.source;
        // SAFETY: as the caller and that of `new` promise.
        unsafe {
            for (part, elements, at) in parts_within(&*parts, bytes.clone()) {
                raw::pack(packed.add(at - bytes.start), source, part, elements);
            }
        }
    }

    /// As [`pack`](Self::pack), in the slot buffer's store mode.
    ///
    /// # Safety
    /// As there. `place` begins a cache line, and there are at least two stages of bytes.
    unsafe fn write_long(&self, mut place: *mut u8, mut bytes: Range<usize>) {
        let mut stage = MaybeUninit::<[u128; STAGE / 16]>::uninit();
        let stage = stage.as_mut_ptr().cast::<u8>();
        // SAFETY: as the caller and that of `new` promise; stages keep to cache lines and elements.
        unsafe {
            let store_tuner = &*self.store_tuner;
            // On the last long fragment, which like most in a ring follows the reader closely.
            if self.bytes - bytes.end < MIN_NON_TEMPORAL_BYTES && store_tuner.is_trial_due() {
                let [temporal, non_temporal] =
                    [StoreMode::Temporal, StoreMode::NonTemporal].map(|mode| {
                        self.pack(stage, bytes.start..bytes.start + STAGE);
                        let took = mode.time(place, stage, STAGE);
                        (place, bytes.start) = (place.add(STAGE), bytes.start + STAGE);
                        took
                    });
                store_tuner.judge(temporal, non_temporal);
            }
            match (store_tuner.mode(), &*self.source.1) {
                (StoreMode::Temporal, _) => return self.pack(place, bytes),
                (mode, [whole]) if raw::is_contiguous(whole) => {
                    let start = self.source.0.wrapping_offset(whole.bounds().start as isize);
                    mode.copy(place, start.wrapping_add(bytes.start), bytes.len());
                }
                (mode, _) => {
                    for first in bytes.clone().step_by(STAGE) {
                        let end = bytes.end.min(first + STAGE);
                        self.pack(stage, first..end);
                        mode.copy(place.add(first - bytes.start), stage, end - first);
                    }
                }
            }
            StoreMode::NonTemporal.finish();
        }
    }
}

/// The parts that some `bytes` of a packed body touch: each with the elements among those bytes,
/// and the byte of the body at which they begin.
#[inline]
pub fn parts_within(
    parts: &[Layout],
    bytes: Range<usize>,
) -> impl Iterator<Item = (&Layout, Range<usize>, usize)> {
    let mut end = 0;
    parts.iter().filter_map(move |part| {
        let start = end;
        end += part.bytes();
        let (from, to) = (bytes.start.max(start), bytes.end.min(end));
        let shift = part.primitive().size().trailing_zeros();
        (from < to).then(|| (part, (from - start) >> shift..(to - start) >> shift, from))
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use sateen_datatype::Primitive::U8;

    use super::super::slot_buffer::Capacity;
    use super::super::store_tuner::TRIAL_PERIOD;
    use super::*;

    #[test]
    fn every_store_mode_writes_the_same_bytes_and_no_more() {
        let source: Vec<u8> = (0..1 << 20).map(|at: u32| (at * 7 + at / 251) as u8).collect();
        let run = |first: i64, bytes| Layout::indexed(U8, &[bytes], &[first]).unwrap();
        let spaced = |count| Layout::vector(U8, count, 3, 5).unwrap();
        let messages = [
            vec![run(9, MIN_NON_TEMPORAL_BYTES)],
            vec![run(1, 3 * FRAGMENT_BYTES + MIN_NON_TEMPORAL_BYTES + 63)],
            vec![spaced(FRAGMENT_BYTES / 3 + 5)],
            vec![spaced(7), run(3, FRAGMENT_BYTES + STAGE + 1), spaced(30_001)],
        ];
        for (parts, mode) in
            messages.iter().flat_map(|it| [(it, StoreMode::Temporal), (it, StoreMode::NonTemporal)])
        {
            let mut expected = Vec::new();
            // SAFETY: every part lies within the source.
            unsafe { super::super::pack_parts(&mut expected, source.as_ptr(), parts) }.unwrap();
            let bytes = expected.len();
            expected.extend([0; 64]);
            let (slot_buffer, _) =
                SlotBuffer::create(Capacity { slots: 2, bytes: expected.len() }).unwrap();
            let temporal = Duration::from_micros(if mode == StoreMode::Temporal { 1 } else { 9 });
            (0..2).for_each(|_| slot_buffer.store_tuner.judge(temporal, Duration::from_micros(2)));
            // Enough for a trial, and too few for trials to change the choice.
            for number in 0..=u64::from(TRIAL_PERIOD) {
                assert_eq!(slot_buffer.store_tuner.mode(), mode);
                let body = slot_buffer.slot(number).1;
                // SAFETY: nothing else uses the slot buffer, whose slots hold the expected bytes.
                unsafe {
                    body.write_bytes(0, bytes);
                    let from = (source.as_ptr(), &parts[..]);
                    let mut writer = SlotWriter::new(&slot_buffer, (number, [0; 4]), from, bytes);
                    while writer.left() != 0 {
                        assert!(writer.step());
                    }
                    let written = std::slice::from_raw_parts(body, expected.len());
                    assert!(written == expected, "{mode:?}");
                }
            }
        }
    }
}

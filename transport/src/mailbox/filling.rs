//! Packing one message into its slot, a piece at a time.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use sateen_datatype::{Layout, raw};

use super::stores::{LEAST_STREAMED, Manner, Stores};
use super::tray::{Header, PIECE, RING, Tray, place_of};
use crate::Envelope;

/// Scattered data are packed in steps of this many bytes before they are streamed.
const STAGE: usize = LEAST_STREAMED / 2;

/// A message that is not all in its slot yet.
pub(super) struct Filling {
    header: *const Header,
    body: *mut u8,
    stores: *const Stores,
    number: u64,
    envelope: Envelope,
    source: (*const u8, *const [Layout]),
    bytes: usize,
    written: usize,
    /// Whether pieces go round the ring. Once they have stopped, they never do again.
    pub(super) circles: bool,
}

// SAFETY: whoever makes one keeps all that it points to, whichever thread packs.
unsafe impl Send for Filling {}

impl Filling {
    /// Message `number`, whose body is the `parts` at `source`, of one type and `bytes` in all.
    ///
    /// # Safety
    /// Its slot is free and holds `bytes`. The tray or a clone, the parts and the source stay valid
    /// while this is used.
    #[inline]
    pub(super) unsafe fn new(
        tray: &Tray,
        (number, envelope): (u64, Envelope),
        (source, parts): (*const u8, &[Layout]),
        bytes: usize,
    ) -> Self {
        let source = (source, std::ptr::from_ref(parts));
        let ((header, body), stores) = (tray.slot(number), Arc::as_ptr(&tray.stores));
        Self { header, body, stores, number, envelope, source, bytes, written: 0, circles: false }
    }

    /// The bytes still to pack.
    #[inline]
    pub(super) fn left(&self) -> usize {
        self.bytes - self.written
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the promise of `new`.
        unsafe { &*self.header }
    }

    /// Whether the next piece's place is free.
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        let piece = self.written / PIECE;
        !self.circles
            || piece < RING
            || piece < self.header().consumed.load(Acquire) as usize + RING
    }

    /// Packs and publishes the next piece if there is room. Returns whether there was.
    #[inline]
    pub(super) fn step(&mut self) -> bool {
        if !self.has_room() {
            return false;
        }
        let (first, end) = (self.written, self.bytes.min(self.written + PIECE));
        // SAFETY: the promise of `new`. No place is beyond the byte's own, and this one is free.
        unsafe {
            let place = self.body.add(place_of(first, self.circles));
            match end - first {
                ..LEAST_STREAMED => self.pack(place, first..end),
                _ => self.write_long(place, first..end),
            }
        }
        self.written = end;

        let header = self.header();
        if self.circles || first == 0 {
            header
                .circled
                .store(if self.circles { (first / PIECE + 1) as u32 } else { 0 }, Relaxed);
        }
        header.ready.store(end as u64, Release);
        if first == 0 {
            header
                .envelope
                .iter()
                .zip(self.envelope)
                .for_each(|(to, word)| to.store(word, Relaxed));
            header.bytes.store(self.bytes as u64, Relaxed);
            header.consumed.store(0, Relaxed);
            header.stamp.store(self.number + 1, Release);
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

    /// As [`pack`](Self::pack), in the tray's manner.
    ///
    /// # Safety
    /// As there. `place` begins a cache line, and there are at least two stages of bytes.
    unsafe fn write_long(&self, mut place: *mut u8, mut bytes: Range<usize>) {
        let mut stage = MaybeUninit::<[u128; STAGE / 16]>::uninit();
        let stage = stage.as_mut_ptr().cast::<u8>();
        // SAFETY: as the caller and that of `new` promise; stages keep to cache lines and elements.
        unsafe {
            let stores = &*self.stores;
            // On the last long piece, which like most in a ring follows the reader closely.
            if self.bytes - bytes.end < LEAST_STREAMED && stores.is_trial_due() {
                let [cached, streamed] = [Manner::Cached, Manner::Streamed].map(|manner| {
                    self.pack(stage, bytes.start..bytes.start + STAGE);
                    let took = manner.time(place, stage, STAGE);
                    (place, bytes.start) = (place.add(STAGE), bytes.start + STAGE);
                    took
                });
                stores.judge(cached, streamed);
            }
            match (stores.manner(), &*self.source.1) {
                (Manner::Cached, _) => return self.pack(place, bytes),
                (manner, [whole]) if raw::is_contiguous(whole) => {
                    let start = self.source.0.wrapping_offset(whole.bounds().start as isize);
                    manner.copy(place, start.wrapping_add(bytes.start), bytes.len());
                }
                (manner, _) => {
                    for first in bytes.clone().step_by(STAGE) {
                        let end = bytes.end.min(first + STAGE);
                        self.pack(stage, first..end);
                        manner.copy(place.add(first - bytes.start), stage, end - first);
                    }
                }
            }
            Manner::Streamed.finish();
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

    use super::super::stores::TRIAL_PERIOD;
    use super::super::tray::Room;
    use super::*;

    #[test]
    fn every_manner_writes_the_same_bytes_and_no_more() {
        let source: Vec<u8> = (0..1 << 20).map(|at: u32| (at * 7 + at / 251) as u8).collect();
        let run = |first: i64, bytes| Layout::indexed(U8, &[bytes], &[first]).unwrap();
        let spaced = |count| Layout::vector(U8, count, 3, 5).unwrap();
        let messages = [
            vec![run(9, LEAST_STREAMED)],
            vec![run(1, 3 * PIECE + LEAST_STREAMED + 63)],
            vec![spaced(PIECE / 3 + 5)],
            vec![spaced(7), run(3, PIECE + STAGE + 1), spaced(30_001)],
        ];
        for (parts, manner) in
            messages.iter().flat_map(|it| [(it, Manner::Cached), (it, Manner::Streamed)])
        {
            let mut expected = Vec::new();
            // SAFETY: every part lies within the source.
            unsafe { super::super::pack_parts(&mut expected, source.as_ptr(), parts) }.unwrap();
            let bytes = expected.len();
            expected.extend([0; 64]);
            let (tray, _) = Tray::create(Room { slots: 2, bytes: expected.len() }).unwrap();
            let cached = Duration::from_micros(if manner == Manner::Cached { 1 } else { 9 });
            (0..2).for_each(|_| tray.stores.judge(cached, Duration::from_micros(2)));
            // Enough for a trial, and too few for trials to change the choice.
            for number in 0..=u64::from(TRIAL_PERIOD) {
                assert_eq!(tray.stores.manner(), manner);
                let body = tray.slot(number).1;
                // SAFETY: nothing else uses the tray, whose slots hold the expected bytes.
                unsafe {
                    body.write_bytes(0, bytes);
                    let mut filling =
                        Filling::new(&tray, (number, [0; 4]), (source.as_ptr(), parts), bytes);
                    while filling.left() != 0 {
                        assert!(filling.step());
                    }
                    assert!(
                        std::slice::from_raw_parts(body, expected.len()) == expected,
                        "{manner:?}"
                    );
                }
            }
        }
    }
}

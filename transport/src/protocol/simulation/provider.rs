//! A provider's own operation, whose words move late and in any order.

use sateen_datatype::Op;
use testkit::Noise;

use super::rank::{BASE, Rank, WORD};
use crate::buffer::Buffer;
use crate::rma::{AtomicKind, Local, LocalSegment, RemoteSegment};

#[derive(Clone, Copy)]
pub(super) enum Verb {
    Write,
    Read,
    Atomic(AtomicKind),
}

/// Words in a row on both sides.
struct Run {
    local: *mut u64,
    remote: usize,
    words: usize,
}

pub(super) struct Native {
    pub(super) slot: usize,
    /// A pooled transfer's data, or an atomic's operands, compare values and results.
    pub(super) buffer: Option<Buffer>,
    verb: Verb,
    window: usize,
    unmoved: Vec<Run>,
}

impl Native {
    pub(super) fn new(
        verb: Verb,
        local: Local<'_>,
        remote: &[RemoteSegment],
        key: u64,
        slot: usize,
    ) -> Self {
        let (unmoved, buffer) = match local {
            Local::Segments(local, _) => (runs(local, remote), None),
            Local::Pooled(buffer) => {
                let bytes = buffer.len() / if matches!(verb, Verb::Atomic(_)) { 3 } else { 1 };
                (runs(&[LocalSegment { start: buffer.start(), bytes }], remote), Some(buffer))
            }
        };
        Self { slot, buffer, verb, window: key as usize, unmoved }
    }

    pub(super) fn has_moved_all(&self) -> bool {
        self.unmoved.is_empty()
    }

    /// Moves some of the words that are left, perhaps the end of a run before its start.
    pub(super) fn move_some(&mut self, target: &mut Rank, rng: &mut Noise) {
        for _ in 0..rng.pick(&[usize::MAX, usize::MAX, 1, 2]).min(self.unmoved.len()) {
            let run = self.unmoved.swap_remove(rng.below(self.unmoved.len()));
            let kept = if rng.one_in(8) { rng.below(run.words) } else { 0 };
            let words = &mut target.words_mut(self.window)[run.remote..][..run.words];
            for (index, word) in words.iter_mut().enumerate().skip(kept) {
                // SAFETY: a schedule keeps all its buffers to its end, and an atomic owns its own.
                unsafe { self.move_word(run.local.add(index), word) }
            }
            self.unmoved.extend((kept != 0).then_some(Run { words: kept, ..run }));
        }
    }

    /// # Safety
    /// `local` is a word of one of the operation's local segments.
    unsafe fn move_word(&self, local: *mut u64, remote: &mut u64) {
        let atomic = self.buffer.as_ref().filter(|_| matches!(self.verb, Verb::Atomic(_)));
        let third = atomic.map_or(0, |buffer| buffer.len() / 3);
        // SAFETY: as the caller promises; an atomic's buffer has three equal parts.
        unsafe {
            let before = *remote;
            *remote = match self.verb {
                Verb::Write => *local,
                Verb::Read | Verb::Atomic(AtomicKind::Read) => before,
                Verb::Atomic(AtomicKind::Update(op) | AtomicKind::Fetch(op)) => match op {
                    Op::Sum => before.wrapping_add(*local),
                    _ => *local,
                },
                Verb::Atomic(AtomicKind::CompareSwap) if *local.byte_add(third) == before => *local,
                Verb::Atomic(AtomicKind::CompareSwap) => before,
            };
            if !matches!(self.verb, Verb::Write | Verb::Atomic(AtomicKind::Update(_))) {
                *local.byte_add(2 * third) = before;
            }
        }
    }
}

/// Cuts both lists wherever either has a gap.
fn runs(local: &[LocalSegment], remote: &[RemoteSegment]) -> Vec<Run> {
    let (mut runs, mut local) = (Vec::with_capacity(local.len() + remote.len()), local.iter());
    let (mut start, mut left) = (std::ptr::null_mut::<u8>(), 0);
    for segment in remote {
        let mut done = 0;
        while done < segment.bytes {
            if left == 0 {
                let next = local.next().expect("the local segments are shorter than the remote");
                (start, left) = (next.start, next.bytes);
            }
            let bytes = left.min(segment.bytes - done);
            assert!(bytes != 0 && bytes % WORD == 0, "a segment of {bytes} bytes splits a word");
            let remote = ((segment.address - BASE) as usize + done) / WORD;
            runs.push(Run { local: start.cast(), remote, words: bytes / WORD });
            (start, left, done) = (start.wrapping_add(bytes), left - bytes, done + bytes);
        }
    }
    assert!(left == 0 && local.next().is_none(), "the local segments are longer than the remote");
    runs
}

//! Every code path of an atomic takes the lock over its bytes. A race would show that only by luck; a
//! dead owner of that lock shows it every time.

use sateen_datatype::{Combine, Layout, Op, Primitive, Primitive::U64};

use super::{Atomicity, Segment};
use crate::ErrorKind;
use crate::fuzzing::StandIn;
use crate::operation::{Action, Completion, Footprint, Operation, OrderedAfter};
use crate::shared::GRANULE;

/// The byte whose lock is held. Each operation ends with the word that begins there.
const HELD: usize = 2 * GRANULE;

fn meets_the_lock_owner(action: Action, words: usize, by_the_owner: bool) {
    let mut memory = vec![0_u64; HELD / 8 + 1];
    let (start, bytes) = (memory.as_mut_ptr().cast(), HELD + 8);
    // SAFETY: the memory outlives the segment, and is not touched before the operation is over.
    let segment = unsafe { Segment::private(start, bytes, Atomicity::Locks, ()) };
    std::mem::forget(segment.stripes().lock(HELD..HELD + 1, &StandIn(7)).unwrap());

    let (offset, layout) = (bytes - 8 * words, &Layout::contiguous(U64, words).unwrap());
    let (operands, mut previous) = (vec![1_u64; words], vec![0_u64; words]);
    let (from, to) = (operands.as_ptr().cast(), previous.as_mut_ptr().cast());
    let (source, result) = ((from, layout), (to, layout));
    let (after, completion) = (OrderedAfter::Overlapping, Completion::Blocking);
    let operation = Operation { action, offset, layout, source, result, after, completion };
    if words == 1 || !action.fetches() {
        for footprint in [Footprint::of(layout), Footprint::Layout(layout)] {
            // SAFETY: all three sides hold the layout.
            let done =
                unsafe { segment.try_short(&action, (offset, footprint), (from, to), &StandIn(0)) };
            assert_eq!(done, None, "{action:?} of {words} words");
        }
    }
    // SAFETY: all three sides hold the layout.
    let outcome = unsafe {
        match by_the_owner {
            true => {
                segment.apply_packed(&action, (offset, layout), 0..words, (from, to), &StandIn(0))
            }
            false => segment.apply(&operation, &StandIn(0)),
        }
    };
    assert_eq!(
        (outcome.map_err(|error| error.kind()), memory[HELD / 8]),
        (Err(ErrorKind::Poisoned), 0),
        "{action:?} of {words} words; by the owner: {by_the_owner}"
    );
}

#[test]
fn every_atomic_takes_the_lock_over_its_last_word() {
    let sum = Combine::new(U64, Op::Sum).unwrap();
    for by_the_owner in [false, true] {
        meets_the_lock_owner(Action::CompareSwap([0; 16]), 1, by_the_owner);
        for action in [Action::Accumulate(sum), Action::Fetch(sum), Action::Read] {
            // One element, one turn under the locks, and several.
            for words in [1, 16, GRANULE / 8] {
                meets_the_lock_owner(action, words, by_the_owner);
            }
        }
    }
}

#[test]
fn a_lock_free_word_takes_the_short_way_to_the_same_bits_as_a_locked_one() {
    let mut noise = testkit::Noise(1);
    for primitive in (0..=u8::MAX).filter_map(Primitive::from_code).filter(|it| it.size() <= 8) {
        let (size, start) = (primitive.size(), noise.bits());
        assert!(Atomicity::Words.takes_on_cpu(size, size));
        assert_eq!(Atomicity::Words.takes_on_cpu(1, size), size == 1);
        let ops = (0..=u8::MAX).filter_map(Op::from_code);
        let combines = ops.map(|op| Combine::new(primitive, op));
        let scaled = Combine::scaled_sum_bytes(primitive, &[3; 8][..size]);
        let combines = combines.chain([scaled]).flatten();
        let swaps = [start, !start].map(|it| Action::CompareSwap(u128::from(it).to_le_bytes()));
        let actions = combines.flat_map(|it| [Action::Accumulate(it), Action::Fetch(it)]);
        for action in actions.chain(swaps).chain([Action::Read]) {
            let operand = noise.bits();
            let [locked, lock_free] = [Atomicity::Locks, Atomicity::Words].map(|atomicity| {
                let (mut word, mut previous) = (start, 0_u64);
                let buffers = ((&raw const operand).cast(), (&raw mut previous).cast());
                // SAFETY: all three are aligned words, which outlive the segment.
                unsafe {
                    let segment = Segment::private((&raw mut word).cast(), 8, atomicity, ());
                    segment.apply_one(&action, (0, size), buffers, &StandIn(0)).unwrap();
                }
                (word, previous)
            });
            assert_eq!(lock_free, locked, "{action:?} on {primitive}");
        }
    }
}

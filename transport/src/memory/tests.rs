//! Every code path of an atomic takes the lock over its bytes. A race would show that only by luck; a
//! dead owner of that lock shows it every time.

use sateen_datatype::{Combine, Layout, Op, Primitive::U64};

use super::{Atomicity, Segment};
use crate::ErrorKind;
use crate::fuzzing::StandIn;
use crate::operation::{Action, Completion, Operation, OrderedAfter};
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

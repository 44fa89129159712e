//! A thread's trials. Each thread has its own, since its caches are its own and counting needs no
//! atomics then.

use std::cell::RefCell;

use super::trial::Trial;

/// A program that cycles through more kinds of work than fit learns nothing from their trials.
const SETS: usize = 32;
const WAYS: usize = 4;

/// Kinds of work with their trials, from the most recently used.
type Set = [(u64, Option<Trial>); WAYS];

thread_local! {
    static RECORDS: RefCell<[Set; SETS]> = const { RefCell::new([[(0, None); WAYS]; SETS]) };
}

/// Calls `visit` with the place for the trial of this [kind](super::work::Work::kind) of work.
#[inline(always)]
pub(super) fn with<R>(kind: u64, visit: impl FnOnce(&mut Option<Trial>) -> R) -> R {
    RECORDS.with_borrow_mut(|sets| {
        let set = &mut sets[(kind >> (u64::BITS - SETS.ilog2())) as usize];
        if set[0].0 != kind {
            bring_to_front(set, kind);
        }
        visit(&mut set[0].1)
    })
}

#[cold]
fn bring_to_front(set: &mut Set, kind: u64) {
    let way = set.iter().position(|record| record.0 == kind).unwrap_or_else(|| {
        set[WAYS - 1] = (kind, None);
        WAYS - 1
    });
    set[..=way].rotate_right(1);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::tactic::Tactic;

    #[test]
    fn a_full_set_forgets_the_kind_that_was_used_longest_ago() {
        let is_known =
            |kind| with(kind, |record| record.replace(Trial::new(Tactic::PLAIN)).is_some());
        let known = [1, 2, 3, 4, 1, 5, 1, 3, 4, 2].map(is_known);
        assert_eq!(known, [false, false, false, false, true, false, true, true, true, false]);
    }
}

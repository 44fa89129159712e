//! The stripe locks of accumulates, and a window's shared and exclusive lock.

use std::ops::Range;
use std::sync::Arc;

use loom::sync::{Condvar, Mutex};
use sateen_datatype::Op;

use super::{Plain, Subject, is_sabotaged, race};
use crate::Result;
use crate::fuzzing::StandIn;
use crate::shared::{GRANULE, LockWord, Stripes};

pub(super) const STRIPES: Subject = Subject {
    files: "stripes.rs",
    models: &[
        || accumulate([0..1, 0..1, 0..1]),
        // The second span runs from the last stripe round to the first.
        || accumulate([0..2, 7..10, 1..2]),
    ],
    preemptions: [2, 3],
    sites: 4,
    redundant: 0,
};

pub(super) const LOCK_WORD: Subject = Subject {
    files: "lock_word.rs",
    models: &[|| lock([true, false, false]), || lock([true, true, false])],
    preemptions: [2, 3],
    sites: 6,
    redundant: 0,
};

fn three_ranks(rank: impl Fn(usize) + Send + Sync + 'static) {
    let rank = Arc::new(rank);
    let (second, third) = (Arc::clone(&rank), Arc::clone(&rank));
    race(|| race(|| rank(0), move || second(1)), move || third(2));
}

/// Each rank writes its granules under their locks.
fn accumulate(granules: [Range<usize>; 3]) {
    let (stripes, data) = (Stripes::default(), <[Plain; 8]>::default());
    three_ranks(move |rank| {
        let Range { start, end } = granules[rank];
        let _guard = stripes.lock(start * GRANULE..end * GRANULE, &StandIn(rank)).unwrap();
        (start..end).for_each(|granule| data[granule % data.len()].write());
    });
}

/// One rank's view of a word whose updates are atomic, wherever it lies.
struct Remote<'a> {
    word: &'a (Mutex<u64>, Condvar),
    /// What its last update left.
    left: std::cell::Cell<u64>,
}

impl LockWord for Remote<'_> {
    #[track_caller]
    fn update(&self, op: Op, operand: u64) -> Result<u64> {
        if is_sabotaged() {
            return Ok(0);
        }
        let mut word = self.word.0.lock().unwrap();
        let before = *word;
        *word = match op {
            Op::Sum => before.wrapping_add(operand),
            Op::BitOr => before | operand,
            _ => before & operand,
        };
        self.left.set(*word);
        if *word != before {
            self.word.1.notify_all();
        }
        Ok(before)
    }

    /// Skips the polls that would see nothing new.
    fn until(&self, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
        while !holds()? {
            let mut word = self.word.0.lock().unwrap();
            while *word == self.left.get() {
                word = self.word.1.wait(word).unwrap();
            }
        }
        Ok(())
    }
}

fn lock(exclusive: [bool; 3]) {
    let (word, data) = ((Mutex::new(0), Condvar::new()), Plain::default());
    three_ranks(move |rank| {
        let lock = Remote { word: &word, left: Default::default() };
        if exclusive[rank] {
            lock.lock_exclusive().unwrap();
            data.write();
            lock.unlock_exclusive().unwrap();
        } else {
            lock.lock_shared().unwrap();
            data.read();
            lock.unlock_shared().unwrap();
        }
    });
}

#[test]
fn stripe_locks_exclude_and_wake_every_sleeper() {
    STRIPES.check();
}

#[test]
fn a_window_lock_excludes_and_lets_everyone_in() {
    LOCK_WORD.check();
}

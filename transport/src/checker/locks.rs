//! The stripe locks of accumulates, and a window's shared and exclusive lock.

use std::ops::Range;
use std::sync::Arc;

use loom::sync::{Condvar, Mutex};
use sateen_datatype::Op;

use super::{Plain, Subject, is_sabotaged, race};
use crate::Result;
use crate::fuzzing::StandIn;
use crate::shared::{GRANULE, LockWords, Stripes, Word};

pub(super) const STRIPES: Subject = Subject {
    files: "stripes.rs",
    models: &[
        || accumulate([0..1, 0..1, 0..1]),
        // The second span runs from the last stripe round to the first.
        || accumulate([0..2, 7..10, 1..2]),
        accumulate_briefly,
    ],
    preemptions: [2, 3],
    sites: 5,
    redundant: 0,
};

pub(super) const LOCK_WORD: Subject = Subject {
    files: "lock_word.rs",
    models: &[|| lock(["x", "s", "s"]), || lock(["x", "x", "s"]), || lock(["sx", "xs", "sx"])],
    preemptions: [2, 3],
    sites: 15,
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

/// One rank writes twice, briefly where it can, so the other meets both kinds of holder.
fn accumulate_briefly() {
    let shared = Arc::new((Stripes::default(), Plain::default()));
    let write = |(stripes, data): &(Stripes, Plain), rank| {
        let _guard = stripes.lock(0..1, &StandIn(rank)).unwrap();
        data.write();
    };
    let other = Arc::clone(&shared);
    let briefly = || match shared.0.try_lock_briefly(0..1, &StandIn(0)) {
        Some(_guard) => shared.1.write(),
        None => write(&shared, 0),
    };
    race(|| (0..2).for_each(|_| briefly()), move || write(&other, 1));
}

/// The sharers' word, the tail and a node for each rank. Each atomic on them is one step.
struct Words(Mutex<[u64; 5]>, Condvar);

impl Words {
    #[track_caller]
    fn change(&self, word: Word, new: impl FnOnce(u64) -> u64) -> Result<u64> {
        let index = match word {
            Word::Sharers => 0,
            Word::Tail => 1,
            Word::Node(node) => node as usize,
        };
        let mut words = self.0.lock().unwrap();
        let before = words[index];
        if !is_sabotaged() {
            words[index] = new(before);
        }
        if let Word::Node(_) = word {
            self.1.notify_all();
        }
        Ok(before)
    }
}

impl LockWords for Words {
    #[track_caller]
    fn update(&self, word: Word, op: Op, operand: u64) -> Result<u64> {
        self.change(word, |old| if op == Op::Sum { old.wrapping_add(operand) } else { operand })
    }

    #[track_caller]
    fn compare_swap(&self, word: Word, expected: u64, desired: u64) -> Result<u64> {
        self.change(word, |old| if old == expected { desired } else { old })
    }

    #[track_caller]
    fn add_and_read_tail(&self, operand: u64) -> Result<u64> {
        self.update(Word::Sharers, Op::Sum, operand)?;
        Ok(self.0.lock().unwrap()[1])
    }

    fn read(&self, node: u64) -> u64 {
        self.0.lock().unwrap()[node as usize]
    }

    #[track_caller]
    fn wait(&self, node: u64, bits: u64) -> Result<u64> {
        let mut words = self.0.lock().unwrap();
        while words[node as usize] & bits == 0 && !is_sabotaged() {
            words = self.1.wait(words).unwrap();
        }
        Ok(words[node as usize])
    }
}

/// Each rank takes its locks in turn: `x` is an exclusive one, and `s` a shared one.
fn lock(turns: [&'static str; 3]) {
    let (words, data) = (Words(Mutex::default(), Condvar::new()), Plain::default());
    three_ranks(move |rank| {
        let node = 2 + rank as u64;
        for turn in turns[rank].chars() {
            words.0.lock().unwrap()[node as usize] = 0;
            if turn == 'x' {
                words.lock_exclusive(node).unwrap();
                data.write();
                words.unlock_exclusive(node).unwrap();
            } else {
                if !words.try_lock_shared().unwrap() {
                    words.lock_shared(node).unwrap();
                }
                data.read();
                words.unlock_shared().unwrap();
            }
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

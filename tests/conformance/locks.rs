//! Shared and exclusive locks on a rank's piece.

use sateen::LockMode;
use testkit::rank::{Rank, dense, fetched};

const ROUNDS: u64 = 15;

/// A get and a put, which only the lock makes atomic, and only the unlock flushes.
pub fn exclusive_lock_guards_a_counter(me: &Rank) {
    for window in me.window_per_path(1) {
        for round in 0..ROUNDS {
            let lock = window.lock(0, LockMode::Exclusive).unwrap();
            let count = fetched::<u64>(&window, 0, 0, 1)[0];
            window.put(&[count + 1], 0, 0, &dense::<u64>(1)).unwrap();
            if round % 2 == 0 {
                lock.unlock().unwrap();
            }
        }
        me.barrier().unwrap();
        assert_eq!(fetched::<u64>(&window, 0, 0, 1), [ROUNDS * me.size() as u64]);
        window.free().unwrap();
    }
}

pub fn sharers_overlap_and_exclude_writers(me: &Rank) {
    let (window, owner) = (me.allocate(16), me.size() - 1);
    let held_by_all = window.lock(owner, LockMode::Shared).unwrap();
    me.barrier().unwrap();
    held_by_all.unlock().unwrap();

    for round in 0..ROUNDS {
        let writes = (round + me.rank() as u64).is_multiple_of(3);
        let _lock = window
            .lock(owner, if writes { LockMode::Exclusive } else { LockMode::Shared })
            .unwrap();
        let pair = [0, 8].map(|offset| fetched::<u64>(&window, owner, offset, 1)[0]);
        assert_eq!(pair[0], pair[1], "a writer was half way");
        for offset in [8, 0].into_iter().filter(|_| writes) {
            window.put(&[pair[0] + 1], owner, offset, &dense::<u64>(1)).unwrap();
            window.flush(owner).unwrap();
        }
    }
    me.barrier().unwrap();
    assert_eq!(fetched::<u64>(&window, owner, 0, 2), [ROUNDS / 3 * me.size() as u64; 2]);
    window.free().unwrap();
}

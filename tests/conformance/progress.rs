//! Operations finish while ranks compute. Under manual progress, they call `progress` and no more.

use sateen::Op;
use testkit::rank::{Rank, dense, fetched};

pub fn target_makes_no_call(me: &Rank) {
    const WORDS: usize = 32 << 10;
    for window in me.window_per_path(WORDS) {
        if me.rank() == 0 {
            for rank in 1..me.size() {
                window.put(&vec![3_u64; WORDS], rank, 0, &dense::<u64>(WORDS)).unwrap();
                assert_eq!(window.fetch_op(1_u64, rank, 8, Op::Sum).unwrap(), 3);
                assert_eq!(fetched::<u64>(&window, rank, 0, WORDS)[..3], [3, 4, 3]);
                window.accumulate(&[96_u64], rank, 0, &dense::<u64>(1), Op::Sum).unwrap();
                window.flush(rank).unwrap();
            }
        } else {
            me.watch(&window, 0, 99);
        }
        window.free().unwrap();
    }
}

/// Small operations that wait for company still leave, though their origin never flushes or waits.
pub fn nothing_waits_for_a_flush(me: &Rank) {
    let (window, one) = (me.allocate(16), dense::<u64>(1));
    let add = |_| window.start_accumulate(vec![1_u64], me.next(), 0, &one, Op::Sum);
    let mut requests: Vec<_> = (0..50).map(add).collect();
    me.watch(&window, 0, 50);
    requests.push(window.start_put(vec![1_u64], me.previous(), 8, &one));
    me.watch(&window, 8, 1);
    drop(requests);
    window.free().unwrap();
}

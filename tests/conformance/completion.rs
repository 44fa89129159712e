//! What completes or orders operations really waits for them, even where that takes long.

use std::time::Duration;

use sateen::{Context, LockMode, Op, Window, WindowOptions};
use testkit::rank::{Rank, assert_same, contents, dense};
use testkit::{eventually, settings::MANUAL};

use crate::order::WORDS;

type Call = (&'static str, fn(&Window, &Context, usize) -> sateen::Result<()>);

const FLUSHES: [Call; 4] = [
    ("flush", |window, _, rank| window.flush(rank)),
    ("flush_all", |window, _, _| window.flush_all()),
    ("flush_rank", |_, context, rank| context.flush_rank(rank)),
    ("unlock", |window, _, rank| window.lock(rank, LockMode::Shared)?.unlock()),
];

/// Nobody waits for the requests, and their context is not the one whose stream the barrier follows.
pub fn flushes_and_free_finish_requests(me: &Rank) {
    let (window, context) = (me.allocate(8 * WORDS), Context::new(me).unwrap());
    let (handle, all) = (window.on(&context).unwrap(), dense::<u64>(WORDS));
    for ((name, flush), round) in FLUSHES.into_iter().zip(1_u64..) {
        let _put = handle.start_put(vec![round; WORDS], me.next(), 0, &all);
        flush(&handle, &context, me.next()).unwrap();
        me.barrier().unwrap();
        assert_same(&contents(&window), &vec![round; WORDS], name);
        me.barrier().unwrap();
    }
    // More than the credit, so some have not left yet.
    let add = |_| handle.start_accumulate(vec![1_u64; WORDS], me.next(), 0, &all, Op::Sum);
    let _sums: Vec<_> = (0..40).map(add).collect();
    window.free().unwrap();
    assert_same(&contents(&handle), &vec![FLUSHES.len() as u64 + 40; WORDS], "free");
}

/// The news that the call has returned goes by the direct path, past the ring that holds the data.
#[test]
fn nothing_completes_while_the_owner_is_away() {
    testkit::job(2).with(&[MANUAL]).run_as_rank(|me| {
        let (context, one) = (Context::new(me).unwrap(), dense::<u64>(1));
        let data = WindowOptions::new().adopt(me, vec![0_u64]).unwrap().on(&context).unwrap();
        let news = Window::allocate(me, 16).unwrap();
        let fence: Call = ("fence", |window, _, _| window.fence());
        for ((name, call), round) in FLUSHES.into_iter().chain([fence]).zip(1_u64..) {
            let heard = |place: usize| contents::<u64>(&news)[place] == round;
            if me.rank() == 0 {
                eventually(|| heard(0));
                // The context now knows that nothing is outstanding, and must forget that.
                data.flush_all().unwrap();
                data.accumulate(&[1_u64], 1, 0, &one, Op::Sum).unwrap();
                news.put(&[round], 1, 0, &one).unwrap();
                call(&data, &context, 1).unwrap();
                news.put(&[round], 1, 8, &one).unwrap();
            } else {
                news.put(&[round], 0, 0, &one).unwrap();
                eventually(|| heard(0));
                // Time for a call that does not wait to return. A sound one passes at any length.
                std::thread::sleep(Duration::from_millis(100));
                eventually(|| heard(1) || (me.progress(), false).1);
                assert_eq!(contents::<u64>(&data), [round], "{name}");
            }
        }
    });
}

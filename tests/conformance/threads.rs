//! Eight threads on each rank lose no update, on one context or on their own.

use sateen::{Context, Layout, Op, Primitive, Window};

use crate::rank::{Rank, assert_same, dense, setting};

const THREADS: usize = 8;

pub fn one_shared_context(me: &Rank) {
    contend(me, &[me.default_context().clone()]);
}

pub fn a_context_each(me: &Rank) {
    // An endpoint of this provider takes about 100 MiB.
    let count = if setting("SATEEN_PROVIDER") == "tcp;ofi_rxm" { 2 } else { THREADS };
    let contexts = || (0..count).map(|_| Context::new(me).unwrap()).collect::<Vec<_>>();
    contend(me, &contexts());
    // These take over from the dropped ones.
    let window = Window::allocate(me, 8).unwrap();
    for context in contexts() {
        window.on(&context).unwrap().accumulate(&[1_u64], 0, 0, &dense::<u64>(1), Op::Sum).unwrap();
    }
    let total = window.on(me.default_context()).unwrap();
    window.free().unwrap();
    let expected = if me.rank() == 0 { count * me.size() } else { 0 };
    assert_eq!(
        crate::rank::contents::<u64>(&total),
        [expected as u64],
        "a free flushes all contexts"
    );
}

/// Each thread draws tickets from a counter at rank 0, and adds to its own stride of an array there.
fn contend(me: &Rank, contexts: &[Context]) {
    const WORDS: usize = 100 * THREADS;
    let rounds = if me.all_are_direct() { 200 } else { 24 / me.size() };
    let window = Window::allocate(me, 8 * WORDS).unwrap();
    let work = |thread: usize| {
        let window = window.on(&contexts[thread % contexts.len()]).unwrap();
        let layout = Layout::vector(Primitive::U64, 99, 1, thread as i64 + 1).unwrap();
        let round = |_| {
            window.accumulate(&[1_u64; 99], 0, 8, &layout, Op::Sum).unwrap();
            window.fetch_op(1_u64, 0, 0, Op::Sum).unwrap()
        };
        let tickets: Vec<u64> = (0..rounds).map(round).collect();
        window.flush(0).unwrap();
        tickets
    };
    let tickets: Vec<u64> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..THREADS).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let mut tickets = me.all_gather(&tickets).unwrap();
    tickets.sort_unstable();
    assert!(tickets.iter().copied().eq(0..tickets.len() as u64), "a ticket was drawn twice");

    if me.rank() == 0 {
        let mut expected = vec![0; WORDS];
        expected[0] = tickets.len() as u64;
        for stride in 1..=THREADS {
            (0..99).for_each(|index| expected[1 + index * stride] += (rounds * me.size()) as u64);
        }
        assert_same(&crate::rank::contents(&window), &expected, "the sums");
    }
    window.free().unwrap();
}

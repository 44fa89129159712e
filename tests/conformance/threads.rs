//! Eight threads on each rank lose no update, on one context or on their own.

use sateen::{Atomicity, Context, Layout, Op, Primitive, Window};
use testkit::rank::{Rank, assert_same, contents, dense, fetched};

const THREADS: usize = 8;
const WORDS: usize = 100 * THREADS;

pub fn one_shared_context(me: &Rank) {
    contend(me, &[me.default_context().clone()]);
    long_transfers(me, &vec![me.default_context().clone(); 2]);
}

pub fn a_context_each(me: &Rank) {
    // An endpoint of this layer takes 40 to 100 MiB.
    let count =
        if me.provider().is_some_and(|name| name.ends_with("ofi_rxm")) { 2 } else { THREADS };
    let contexts = || (0..count).map(|_| Context::new(me).unwrap()).collect::<Vec<_>>();
    contend(me, &contexts());
    long_transfers(me, &contexts()[..2]);
    // These take over from the dropped ones.
    let window = me.allocate(8);
    for context in contexts() {
        window.on(&context).unwrap().accumulate(&[1_u64], 0, 0, &dense::<u64>(1), Op::Sum).unwrap();
    }
    let total = window.on(me.default_context()).unwrap();
    window.free().unwrap();
    let expected = if me.rank() == 0 { count * me.size() } else { 0 };
    assert_eq!(contents::<u64>(&total), [expected as u64], "a free flushes all contexts");
}

/// Each thread draws tickets from a counter at rank 0, and adds to its own stride of an array there.
fn contend(me: &Rank, contexts: &[Context]) {
    for (atomicity, window) in me.window_per_mechanism(8 * WORDS) {
        let rounds = match atomicity {
            Atomicity::Provider => 1,
            _ if me.all_are_direct() => 200,
            _ => 16 / me.size(),
        };
        contend_on(me, contexts, window, rounds);
    }
}

fn contend_on(me: &Rank, contexts: &[Context], window: Window, rounds: usize) {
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
        assert_same(&contents(&window), &expected, "the sums");
    }
    window.free().unwrap();
}

/// Each thread also runs collectives, on a team of its own.
fn long_transfers(me: &Rank, contexts: &[Context]) {
    const BYTES: usize = 256 << 10;
    let window = me.allocate(BYTES * contexts.len());
    std::thread::scope(|threads| {
        for (index, context) in contexts.iter().enumerate() {
            let (window, team) =
                (window.on(context).unwrap(), me.split(Some(0), 0).unwrap().unwrap());
            threads.spawn(move || {
                for value in [1 + index as u8, 101 + index as u8] {
                    let data = vec![value; BYTES];
                    window.put(&data, me.next(), index * BYTES, &dense::<u8>(BYTES)).unwrap();
                    context.flush().unwrap();
                    assert_eq!(team.all_gather(&[value]).unwrap(), vec![value; me.size()]);
                    let theirs = fetched(&window, me.previous(), index * BYTES, BYTES);
                    assert_same(&theirs, &data, index);
                    team.barrier().unwrap();
                }
            });
        }
    });
    window.free().unwrap();
}

//! Making and freeing things again and again leaves no heap, mapping or descriptor behind.

use sateen::{
    Context, ErrorKind, Forest, Layout, Op, Primitive, Region, Root, Window, WindowOptions,
};
use testkit::gauges::{descriptors, heap, mappings};
use testkit::rank::{Rank, refused};
use testkit::settings::{Settings, TCP};
use testkit::{job, side_by_side};

use crate::harm::measure;

/// Enough to fill the target's cache of lists, at two a cycle.
const WARM_UP: usize = 36;

fn cycle(me: &Rank, turn: usize) {
    let team = me.split(Some(0), 0).unwrap().unwrap();
    let places: Vec<i64> = (0..100).map(|at| 3 * at + (at * at + turn as i64) % 7 % 3).collect();
    let context = Context::new(&team).unwrap();
    let adopt = || WindowOptions::new().adopt(&team, vec![0_u64; 300]).unwrap();
    for window in [Window::allocate(&team, 2400).unwrap(), adopt(), adopt()] {
        let list = Layout::indexed_block(Primitive::U64, 1, &places).unwrap();
        let (handle, mut back) = (window.on(&context).unwrap(), [0_u64; 100]);
        handle.accumulate(&[1_u64; 100], me.next(), 0, &list, Op::Sum).unwrap();
        handle.get(&mut back, me.next(), 0, &list).unwrap();
        assert_eq!(back, [1; 100]);
        window.free().unwrap();
    }
    drop(Region::attach(&team, vec![0_u8; 100]).unwrap());
    refused(Window::allocate(&team, usize::MAX * me.rank()), ErrorKind::Argument, &[]);

    let forest = Forest::new(&team, 1, None, &[Root { rank: me.next(), index: 0 }]).unwrap();
    let mut leaf = [0];
    // The later ones go through shared memory of their own, where there is any.
    (0..3).for_each(|_| forest.broadcast(1, &[turn as u64], &mut leaf, Op::Replace).unwrap());
    assert_eq!(leaf, [turn as u64]);
    forest.free().unwrap();
}

/// Pools grow when more happens to be in flight than ever before, but a leak shows in every
/// stretch. So the heap is judged by the stretch in which it grew least.
fn leaks_nothing(name: &str, settings: Settings, cycles: usize) {
    const STRETCHES: usize = 5;
    // The allocator would count the chunks that it keeps for each thread as in use.
    measure(job(2).with(settings).env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0"), |me| {
        let after = |turns: usize| {
            (0..turns).for_each(|turn| cycle(me, turn));
            (0..2).for_each(|_| me.barrier().unwrap());
            // A wait opens a pidfd for its peer once, at a time of its own.
            let open = descriptors().iter().filter(|(_, name)| !name.contains("pidfd")).count();
            [heap(), mappings(), open].map(|held| held as isize)
        };
        let held = [WARM_UP].into_iter().chain([cycles / STRETCHES; STRETCHES]).map(after);
        let held: Vec<_> = held.collect();
        let [heap, mappings, open] = [0, 1, 2].map(|kind| held[STRETCHES][kind] - held[0][kind]);
        let least = held.windows(2).map(|pair| pair[1][0] - pair[0][0]).min().unwrap();
        println!(
            "measured: {cycles} cycles, {name}, rank {}: {heap:+} bytes of heap ({least:+} in the \
             best fifth), {mappings:+} mappings, {open:+} descriptors",
            me.rank()
        );
        // The smallest allocation takes 32 bytes.
        assert!(least < 16 * (cycles / STRETCHES) as isize, "{held:?}");
        assert!(mappings < 20 && open <= 0, "{held:?}");
    });
}

const TRANSPORTS: [(&str, Settings); 2] = [("shared memory", &[]), ("TCP", TCP)];

#[test]
fn cycles_of_windows_layouts_and_forests_leak_nothing() {
    side_by_side(TRANSPORTS, |(name, settings)| leaks_nothing(name, settings, 50));
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_ten_thousand_cycles_leak_nothing() {
    TRANSPORTS.into_iter().for_each(|(name, settings)| leaks_nothing(name, settings, 10_000));
}

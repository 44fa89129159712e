//! Below the limits, memory grows in step with the work. The times are printed, and not judged.

use std::time::Instant;

use sateen::{Context, Forest, Layout, Op, Primitive, Region, Root, Window, WindowOptions};
use testkit::gauges::{MIB, peak_growth};
use testkit::job;
use testkit::rank::Rank;

use crate::harm::SOAK_DEADLINE;

/// A kind of work, its usual size, and a way to do that much. Collective.
type Work = (&'static str, usize, fn(&Rank, usize));

const WORKS: [Work; 5] = [
    ("blocks in a list", 1_000_000, list),
    ("forest edges", 1_000_000, forest),
    ("windows", 1000, windows),
    ("regions", 100_000, regions),
    ("contexts", 64, contexts),
];

/// Builds it, reads its descriptor back, and accumulates and gets through it by the packed path.
fn list(me: &Rank, blocks: usize) {
    let places: Vec<i64> = (0..blocks as i64).map(|at| 3 * at + at * at % 7 % 3).collect();
    let layout = Layout::indexed_block(Primitive::U32, 1, &places).unwrap();
    let layout = Layout::from_bytes(&layout.to_bytes()).unwrap();
    let window = WindowOptions::new().adopt(me, vec![1_u32; 3 * blocks]).unwrap();
    let mut data = vec![1_u32; blocks];
    window.accumulate(&data, me.next(), 0, &layout, Op::Sum).unwrap();
    window.get(&mut data, me.next(), 0, &layout).unwrap();
    assert!(data == vec![2; blocks]);
    window.free().unwrap();
}

fn forest(me: &Rank, edges: usize) {
    let root = |leaf: usize| Root { rank: leaf % 2, index: (leaf + leaf * leaf % 7) % edges };
    let forest = Forest::new(me, edges, None, &(0..edges).map(root).collect::<Vec<_>>()).unwrap();
    let mut sums = vec![0_u32; edges];
    forest.reduce(1, &vec![1; edges], &mut sums, Op::Sum).unwrap();
    assert_eq!(sums.iter().sum::<u32>() as usize, edges);
}

fn windows(me: &Rank, count: usize) {
    let all: Vec<_> = (0..count).map(|_| Window::allocate(me, 4096).unwrap()).collect();
    all.iter().for_each(|window| assert_eq!(window.swap(1_u64, me.next(), 0).unwrap(), 0));
    all.into_iter().for_each(|window| window.free().unwrap());
}

fn regions(me: &Rank, count: usize) {
    let all: Vec<_> = (0..count).map(|_| Region::attach(me, vec![0_u64]).unwrap()).collect();
    assert_ne!(all[0].handle(), all[count - 1].handle());
}

fn contexts(me: &Rank, count: usize) {
    let window = WindowOptions::new().adopt(me, vec![0_u64]).unwrap();
    let all: Vec<_> = (0..count).map(|_| window.on(&Context::new(me).unwrap()).unwrap()).collect();
    for (turn, handle) in (0..).zip(&all) {
        assert_eq!(handle.fetch_op(1_u64, me.next(), 0, Op::Sum).unwrap(), turn);
    }
    window.free().unwrap();
}

/// Prints the figures of rank 0, which `work` is given in a job of its own. Returns its bytes.
fn cost(ranks: usize, what: std::fmt::Arguments<'_>, work: impl FnOnce(&Rank)) -> Option<usize> {
    let outcome = job(ranks).deadline(SOAK_DEADLINE).run(|| {
        let (began, mut me) = (Instant::now(), None);
        let bytes = peak_growth(|| work(me.insert(Rank::join())));
        let me = me.unwrap();
        if me.rank() == 0 {
            println!("cost {bytes} {:.1?}", began.elapsed());
        }
        me.job.finalize().unwrap();
    });
    let stdout = outcome?.stdout;
    let (bytes, time) =
        stdout.lines().find_map(|line| line.strip_prefix("cost ")?.split_once(' '))?;
    let bytes: usize = bytes.parse().unwrap();
    println!("measured: {what}: {time}, {} KiB", bytes >> 10);
    Some(bytes)
}

fn in_step(name: &str, costs: [Option<usize>; 2]) {
    // Tables that double can be twice as large as their contents.
    if let [Some(usual), Some(tenfold)] = costs {
        assert!(tenfold < 20 * usual.max(MIB), "{name}: {usual} bytes became {tenfold}");
    }
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_ten_times_the_work_takes_ten_times_the_memory() {
    for (name, usual, work) in WORKS {
        let cost = |size| cost(2, format_args!("{size} {name}"), |me| work(me, size));
        in_step(name, [usual, 10 * usual].map(cost));
    }
    let cost = |ranks| cost(ranks, format_args!("{ranks} ranks"), |me| windows(me, 1));
    in_step("ranks", [16, 160].map(cost));
}

//! How a forest's set-up grows with its edges, and what a halo exchange costs.
//!
//! `cargo bench --bench forest` starts two ranks itself, bound to cores as `sateen run` binds them.

mod support;

use std::time::{Duration, Instant};

use sateen::{Forest, Grid, Job, Op, Result, Root, Stencil};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    support::on_each_transport(|job| {
        [1_000_000, 10_000_000].into_iter().try_for_each(|edges| set_up(job, edges))?;
        [16, 128].into_iter().try_for_each(|side| halo(job, side))
    })
}

/// The time until every rank has done `work`.
fn timed<T>(job: &Job, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    job.barrier()?;
    let start = Instant::now();
    let result = work()?;
    job.barrier().map(|()| (result, start.elapsed()))
}

/// Each rank's leaves point at random roots of random ranks. The first exchange compiles the layouts.
fn set_up(job: &Job, edges: usize) -> Result<()> {
    let mut state = 1 + job.rank() as u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let roots: Vec<Root> =
        (0..edges).map(|_| Root { rank: below(job.size()), index: below(edges) }).collect();
    let (owned, mut copies): (Vec<u64>, _) = ((0..edges as u64).collect(), vec![u64::MAX; edges]);
    let (mut creation, mut first) = (Duration::MAX, Duration::MAX);
    for _ in 0..3 {
        let (forest, time) = timed(job, || Forest::new(job, edges, None, &roots))?;
        creation = creation.min(time);
        first = first.min(timed(job, || forest.broadcast(1, &owned, &mut copies, Op::Replace))?.1);
        assert!(copies.iter().zip(&roots).all(|(&copy, root)| copy == root.index as u64));
    }
    if job.rank() == 0 {
        println!("  {edges} edges a rank: set-up {creation:.1?}, first broadcast {first:.1?}");
    }
    Ok(())
}

fn halo(job: &Job, side: usize) -> Result<()> {
    const TIMES: u32 = 500;
    let grid = Grid::new(&[side; 3]).periodic(&[true; 3]).stencil(Stencil::Box);
    let (halo, patch) = Forest::halo(job, &grid)?;
    let mut field = vec![job.rank() as f64; patch.points()];
    let mut exchanges =
        || (0..TIMES).try_for_each(|_| halo.broadcast_in_place(1, &mut field, Op::Replace));
    exchanges()?;
    let ((), time) = timed(job, exchanges)?;
    assert_eq!(field[0], 1.0 - job.rank() as f64);
    if job.rank() == 0 {
        println!("  periodic box halo of {side}^3 f64: {:.1?}", time / TIMES);
    }
    Ok(())
}

//! Runs many schedules. `SIMULATION_SEEDS=first..end` replaces a test's own seeds.

use std::ops::Range;

use testkit::Noise;

use super::coverage::{Coverage, SCENARIOS};
use super::world::World;

/// Names the seed if its schedule panics.
struct Running(u64);

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (seed, end) = (self.0, self.0 + 1);
            eprintln!("seed {seed} failed; replay it with");
            eprintln!(
                "SIMULATION_SEEDS={seed}..{end} cargo test -p sateen-transport --lib every_schedule"
            );
        }
    }
}

fn run(seed: u64) -> Coverage {
    let _running = Running(seed);
    World::new(Noise(seed)).run()
}

fn run_all(own_seeds: Range<u64>) {
    let chosen = std::env::var("SIMULATION_SEEDS").ok().map(|text| {
        let range = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
        range.expect("SIMULATION_SEEDS is a range, such as 7..8")
    });
    let mut totals = [0; SCENARIOS.len()];
    for seed in chosen.clone().unwrap_or(own_seeds) {
        totals.iter_mut().zip(run(seed).0).for_each(|(total, count)| *total += count);
    }
    for (scenario, total) in SCENARIOS.iter().zip(totals) {
        println!("{total:>12} {scenario:?}");
        assert!(chosen.is_some() || total >= 5, "{scenario:?} came up only {total} times");
    }
}

#[test]
fn every_schedule_keeps_the_promises() {
    run_all(0..4000);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_a_million_schedules_keep_the_promises() {
    if cfg!(debug_assertions) {
        testkit::skip(testkit::Lack::Software, "all but 50,000 schedules, which need --release");
    }
    run_all(0..if cfg!(debug_assertions) { 50_000 } else { 1_000_000 });
}

#[test]
fn a_seed_replays_exactly() {
    (0..30).for_each(|seed| assert_eq!(run(seed).0, run(seed).0, "seed {seed}"));
}

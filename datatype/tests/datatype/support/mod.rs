//! Random layouts, a naive model of them, and memory that catches stray accesses.

pub mod arena;
pub mod arithmetic;
mod noise;
pub mod recipe;

use std::{io::Write, process::Command};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sateen_datatype::SimdLevel;

pub use noise::Noise;

/// Goes straight to stderr, which the test harness does not capture.
pub fn skipped(reason: &str) {
    std::io::stderr().write_all(format!("SKIPPED: {reason}\n").as_bytes()).unwrap();
}

/// Checks `property` on `cases` seeded values. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override.
pub fn for_all<S: Strategy>(cases: u32, values: S, property: impl Fn(S::Value)) {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let outcome = TestRunner::new(config).run(&values, |value| {
        property(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// Runs the test called `name` in a process of its own with this `SATEEN_SIMD`.
pub fn rerun_with(setting: &str, name: &str) {
    // The kernel may not know how to start a program of an emulated machine.
    let emulator = std::env::var_os("TEST_EMULATOR");
    let mut words = emulator.into_iter().chain([std::env::current_exe().unwrap().into()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    let output = command
        .args(["--exact", name])
        .env("SATEEN_SIMD", setting)
        .env(RERUN, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains("1 passed"),
        "at {setting}: {}\n{report}",
        output.status
    );
}

const RERUN: &str = "DATATYPE_TEST_RERUN";

pub fn is_rerun() -> bool {
    std::env::var_os(RERUN).is_some()
}

/// Runs `body`, which is all of the test called `name`, once at each level that this CPU has.
pub fn on_every_level(name: &str, body: impl FnOnce()) {
    if is_rerun() {
        assert_eq!(
            SimdLevel::current().unwrap().to_string(),
            std::env::var("SATEEN_SIMD").unwrap()
        );
        return body();
    }
    let (present, absent): (Vec<_>, Vec<_>) =
        SimdLevel::ALL.iter().partition(|level| SimdLevel::available().contains(level));
    let names =
        |levels: Vec<&SimdLevel>| levels.iter().map(ToString::to_string).collect::<Vec<_>>();
    names(present).iter().for_each(|level| rerun_with(level, name));
    if !absent.is_empty() {
        skipped(&format!("{name} at {}, which this CPU lacks", names(absent).join(" and ")));
    }
}

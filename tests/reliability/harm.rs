//! Limits that tests set on their own ranks, and what they expect to hear of a failure.

use std::fmt::Debug;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sateen::{ErrorKind, Result};
use testkit::rank::{Rank, refused};
use testkit::{Launch, Outcome};

/// For the long versions, in a build that may not be optimised.
pub const SOAK_DEADLINE: Duration = Duration::from_secs(1800);

/// Runs `work` under a lower limit.
pub fn limited<T>(resource: Resource, most: usize, work: impl FnOnce() -> T) -> T {
    let usual = getrlimit(resource);
    setrlimit(resource, Rlimit { current: Some(most as u64), ..usual }).unwrap();
    let result = work();
    setrlimit(resource, usual).unwrap();
    result
}

#[track_caller]
pub fn names<T: Debug>(rank: usize, outcome: Result<T>) {
    let error = refused(outcome, ErrorKind::PeerFailed, &[&format!("rank {rank} is dead")]);
    assert_eq!(error.peer(), Some(rank), "{error}");
}

/// Repeats `call` until it fails.
pub fn until_failure(mut call: impl FnMut() -> Result<()>) -> Result<()> {
    loop {
        call()?;
    }
}

/// Runs `body` as the ranks of a job, and shows its figures.
#[track_caller]
pub fn measure(job: Launch, body: impl FnOnce(&Rank)) {
    show_figures(job.deadline(SOAK_DEADLINE).run_as_rank(body));
}

/// Shows the lines that a job printed with `measured:`.
pub fn show_figures(outcome: Option<Outcome>) {
    let lines = outcome.iter().flat_map(|outcome| outcome.stdout.lines());
    lines.filter(|line| line.starts_with("measured:")).for_each(|line| println!("{line}"));
}

//! The ways in which tests hurt their own ranks, and what they expect to hear of it.

use std::fmt::Debug;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, getpid, getrlimit, kill_process, setrlimit};
use sateen::{ErrorKind, Result, Team};
use testkit::rank::{Rank, refused};
use testkit::{Launch, Outcome, eventually, gauges};

/// For the long versions, in a build that may not be optimised.
pub const SOAK_DEADLINE: Duration = Duration::from_secs(1800);

pub fn die() -> ! {
    kill_process(getpid(), Signal::KILL).unwrap();
    unreachable!()
}

/// Collective.
pub fn process_of(team: &Team, rank: usize) -> Pid {
    Pid::from_raw(team.all_gather(&[getpid().as_raw_pid()]).unwrap()[rank]).unwrap()
}

pub fn stop(process: Pid) {
    kill_process(process, Signal::STOP).unwrap();
    eventually(|| gauges::state_of(process) == Some('T'));
}

pub fn resume(process: Pid) {
    kill_process(process, Signal::CONT).unwrap();
}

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

/// Runs `body` in a job that keeps going, of whose ranks `survivors` must reach its end.
#[track_caller]
pub fn survive(job: Launch, survivors: usize, body: impl FnOnce()) -> Option<Outcome> {
    let outcome = job.keep_going().outcome(|| {
        body();
        println!("survived");
    })?;
    assert_eq!(outcome.stdout.matches("survived").count(), survivors, "{outcome}");
    Some(outcome)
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

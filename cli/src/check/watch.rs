//! What this rank is doing, so that a call that fails or never ends is reported with its path and
//! its hosts.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use sateen::Job;
use sateen_transport::locked;

use super::hosts::Hosts;
use crate::report::Fallible;

/// Added to `SATEEN_TIMEOUT_SECONDS`, so that the library's own error comes first.
const GRACE: Duration = Duration::from_secs(5);

/// Describes a step. It is called only if the step goes wrong.
pub type Description = Box<dyn Fn(&Job) -> String + Send>;

struct Step {
    description: Description,
    began: Instant,
    timeout: Duration,
}

pub struct Watch<'a> {
    pub job: &'a Job,
    timeout: Duration,
    step: Mutex<Option<Step>>,
    hosts: OnceLock<Hosts>,
    /// Wrong data that this rank has found.
    faults: Mutex<Vec<String>>,
}

impl<'a> Watch<'a> {
    pub fn new(job: &'a Job, timeout: Duration) -> Self {
        let (step, hosts, faults) = Default::default();
        Self { job, timeout, step, hosts, faults }
    }

    pub fn learn_hosts(&self, hosts: Hosts) -> &Hosts {
        self.hosts.get_or_init(|| hosts)
    }

    /// A rank and its host.
    pub fn who(&self, rank: usize) -> String {
        match self.hosts.get() {
            Some(hosts) => format!("{} (rank {rank})", hosts.name(rank)),
            None if rank == self.job.rank() => format!("{} (rank {rank})", super::names::own()),
            None => format!("rank {rank}"),
        }
    }

    pub fn note_fault(&self, fault: String) {
        locked(&self.faults).push(fault);
    }

    pub fn faults(&self) -> Vec<String> {
        locked(&self.faults).clone()
    }

    /// Runs `work`, and ends the process if one of its steps takes too long.
    pub fn over<T>(&self, work: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
        let (working, ended) = mpsc::channel::<()>();
        std::thread::scope(|threads| {
            threads.spawn(move || {
                while ended.recv_timeout(GRACE / 10) == Err(RecvTimeoutError::Timeout) {
                    self.give_up_if_late();
                }
            });
            let outcome = work().inspect_err(|_| self.print_first_fault());
            drop(working);
            outcome
        })
    }

    /// A step of this rank's own.
    pub fn alone<T>(
        &self,
        description: Description,
        work: impl FnOnce() -> Fallible<T>,
    ) -> Fallible<T> {
        self.step(description, self.timeout + GRACE, work)
    }

    /// A step that waits for other ranks. It waits longer, so that a rank that is stuck speaks first.
    pub fn together<T>(&self, what: &str, work: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
        let text = format!("{what} on {}", self.who(self.job.rank()));
        self.step(Box::new(move |_| text.clone()), self.timeout + 2 * GRACE, work)
    }

    fn step<T>(
        &self,
        description: Description,
        timeout: Duration,
        work: impl FnOnce() -> Fallible<T>,
    ) -> Fallible<T> {
        *locked(&self.step) = Some(Step { description, began: Instant::now(), timeout });
        let outcome = work();
        let step = locked(&self.step).take();
        outcome.map_err(|error| {
            let what = step.map(|step| (step.description)(self.job)).unwrap_or_default();
            let peer = error.downcast_ref().and_then(sateen::Error::peer);
            let peer = peer.map(|rank| format!("; the peer is {}", self.who(rank)));
            format!("failed call: {what}: {error}{}", peer.unwrap_or_default()).into()
        })
    }

    fn give_up_if_late(&self) {
        if let Some(step) = &*locked(&self.step)
            && step.began.elapsed() > step.timeout
        {
            self.print_first_fault();
            eprintln!(
                "sateen: no end after {} s: {}; if the hosts are only slow, raise \
                 SATEEN_TIMEOUT_SECONDS",
                step.timeout.as_secs(),
                (step.description)(self.job)
            );
            std::process::exit(1);
        }
    }

    /// For a rank that will not get as far as the report.
    fn print_first_fault(&self) {
        locked(&self.faults).iter().take(1).for_each(|fault| eprintln!("sateen: {fault}"));
    }
}

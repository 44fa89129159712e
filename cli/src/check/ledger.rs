//! One rank's record of the checks: it counts operations by path, and compares their data.

use std::cell::{Cell, RefCell};

use sateen::{Counters, Job, Op, Path};
use serde_json::Value;

use super::gather::Teams;
use super::hosts::{Hosts, Pair, Scope};
use super::tally::{Tally, path_name};
use super::watch::Watch;
use crate::report::Fallible;

/// The checks that are reported in a way of their own.
pub const COLLECTIVES: &str = "collectives";
pub const PROVIDER_ATOMICS: &str = "provider atomics";

/// The most faults that are spelt out, for a host and for the job.
const FAULTS_OF_A_HOST: usize = 15;
const FAULTS_OF_A_JOB: usize = 40;

/// A set of paths, a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Paths(pub u64);

impl Paths {
    fn between(before: &Counters, after: &Counters) -> Self {
        let used = Path::ALL.iter().filter(|&&it| after.operations(it) != before.operations(it));
        Self(used.map(|&path| 1 << path as u32).sum())
    }

    /// Such as ` by the native path`.
    fn phrase(self, shared: bool) -> String {
        let used = Path::ALL.iter().filter(|&&path| self.0 >> path as u32 & 1 == 1);
        let names: Vec<_> = used.map(|&path| path_name(path, shared)).collect();
        if names.is_empty() {
            String::new()
        } else {
            format!(" by the {} path", names.join(" and "))
        }
    }
}

/// An operation of one check, from an origin to a target.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub check: &'static str,
    pub what: &'a str,
    pub pair: Pair,
}

pub struct Ledger<'a> {
    pub watch: &'a Watch<'a>,
    pub hosts: &'a Hosts,
    pub shares_memory: bool,
    tally: RefCell<Tally>,
    round: Cell<u64>,
}

impl<'a> Ledger<'a> {
    pub fn new(watch: &'a Watch<'a>, hosts: &'a Hosts, shares_memory: bool) -> Self {
        Self { watch, hosts, shares_memory, tally: RefCell::default(), round: Cell::new(0) }
    }

    pub fn job(&self) -> &'a Job {
        self.watch.job
    }

    /// Gives `check` a row of the report, before its first use. Every rank calls it alike.
    pub fn list(&self, check: &'static str) {
        self.tally.borrow_mut().list(check);
    }

    /// New data, which differ for every rank and from all earlier ones. Every rank calls it alike.
    pub fn fresh_data(&self) -> Data {
        self.round.set(self.round.get() + 1);
        Data(self.round.get())
    }

    fn is_shared(&self, subject: Subject) -> bool {
        self.shares_memory
            && self.hosts.scope(subject.pair) != Scope::BetweenHosts
            && subject.check != PROVIDER_ATOMICS
    }

    /// What stands before and after the paths in a line about `subject`.
    fn wording(&self, Subject { check, what, pair }: Subject) -> (String, String) {
        let [origin, target] = [pair.0, pair.1].map(|rank| self.watch.who(rank));
        let route = match check {
            // Their data pass through many ranks.
            COLLECTIVES => format!("{}, as seen on {target}", self.hosts.scope(pair).name()),
            _ => format!("from {origin} to {target}"),
        };
        (format!("{check}: {what}"), route)
    }

    /// Runs this rank's operations on a target, and counts them.
    pub fn act<T>(
        &self,
        subject: Subject,
        work: impl FnOnce() -> Fallible<T>,
    ) -> Fallible<(T, Paths)> {
        let (before, shared) = (self.job().counters(), self.is_shared(subject));
        let (what, route) = self.wording(subject);
        let description = move |job: &Job| {
            format!("{what}{}, {route}", Paths::between(&before, &job.counters()).phrase(shared))
        };
        let value = self.watch.alone(Box::new(description), work)?;
        let (after, scope) = (self.job().counters(), self.hosts.scope(subject.pair));
        let mut tally = self.tally.borrow_mut();
        for &path in Path::ALL {
            tally.counts(subject.check, scope).operations[path as usize][usize::from(shared)] +=
                after.operations(path) - before.operations(path);
        }
        Ok((value, Paths::between(&before, &after)))
    }

    /// Counts a fault unless `found` is as `expected`, and spells out the first of each check.
    pub fn compare(&self, subject: Subject, paths: Paths, found: &[u64], expected: &[u64]) {
        let (mut tally, scope) = (self.tally.borrow_mut(), self.hosts.scope(subject.pair));
        let counts = tally.counts(subject.check, scope);
        counts.comparisons += 1;
        counts.wrong += u64::from(found != expected);
        if found == expected || counts.wrong > 1 {
            return;
        }
        let mut wrong = (0..found.len()).filter(|&index| found[index] != expected[index]);
        let (first, (what, route)) = (wrong.next().unwrap_or(0), self.wording(subject));
        self.watch.note_fault(format!(
            "wrong data: {what}{}, {route}: {} of {} words differ; word {first} is {:#018x}, not {:#018x}",
            paths.phrase(self.is_shared(subject)),
            1 + wrong.count(),
            found.len(),
            found[first],
            expected[first],
        ));
    }

    /// The whole job's tally, of which rank 0 has the faults. Collective.
    pub fn close(&self, teams: &Teams) -> Fallible<Tally> {
        self.watch.together("gathering the results", || {
            let mut tally = self.tally.take();
            self.job().all_reduce::<u64>(bytemuck::cast_slice_mut(&mut tally.rows), Op::Sum)?;
            let mine = self.watch.faults().into_iter().take(FAULTS_OF_A_HOST).map(Value::from);
            let all = teams.gather(mine.collect(), |ours| ours.truncate(FAULTS_OF_A_HOST))?;
            tally.faults = serde_json::from_value(all.into_iter().take(FAULTS_OF_A_JOB).collect())?;
            Ok(tally)
        })
    }
}

/// One round's data.
#[derive(Clone, Copy)]
pub struct Data(u64);

impl Data {
    /// The words of `rank`, in fresh memory. Every byte of them varies.
    pub fn of(self, rank: usize, words: usize) -> Vec<u64> {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let seed = (self.0 << 32 | rank as u64).wrapping_mul(ODD);
        let mut data = vec![seed ^ seed >> 32; words];
        for index in 1..words {
            data[index] = data[index - 1].wrapping_add(ODD);
        }
        data
    }
}

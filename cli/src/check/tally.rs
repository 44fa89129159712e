//! What ran on which path, and what came out wrong.

use std::collections::BTreeMap;

use sateen::Path;
use serde_json::{Value, json};

use super::hosts::Scope;
use super::suite::Check;
use crate::report::Table;

/// A path, and whether the two ranks share memory.
#[derive(Clone, Copy)]
pub struct Route {
    pub path: Path,
    pub shared: bool,
}

impl Route {
    pub fn name(self) -> String {
        match (self.path, self.shared) {
            (Path::Packed, true) => "rings".into(),
            (Path::Native, true) => "kernel-copy".into(),
            (path, _) => path.to_string(),
        }
    }

    fn all() -> impl Iterator<Item = Self> {
        Path::ALL.iter().flat_map(|&path| [false, true].map(|shared| Self { path, shared }))
    }
}

/// What is counted for each check in each scope.
#[derive(Clone, Copy)]
pub enum Count {
    Comparisons,
    Wrong,
    Operations(Route),
}

const COUNTS: usize = 2 + 2 * Path::ALL.len();

/// One rank's counts, or their sums over the job.
pub struct Tally {
    pub counts: Vec<u64>,
    /// The first few.
    pub faults: Vec<String>,
}

impl Tally {
    pub fn new() -> Self {
        Self { counts: vec![0; Check::ALL.len() * Scope::ALL.len() * COUNTS], faults: Vec::new() }
    }

    fn index(check: Check, scope: Scope, count: Count) -> usize {
        let place = match count {
            Count::Comparisons => 0,
            Count::Wrong => 1,
            Count::Operations(route) => 2 + 2 * route.path as usize + usize::from(route.shared),
        };
        (check as usize * Scope::ALL.len() + scope as usize) * COUNTS + place
    }

    pub fn add(&mut self, check: Check, scope: Scope, count: Count, amount: u64) {
        self.counts[Self::index(check, scope, count)] += amount;
    }

    pub fn get(&self, check: Check, scope: Scope, count: Count) -> u64 {
        self.counts[Self::index(check, scope, count)]
    }

    /// The checks that ran, with their scopes.
    fn ran(&self) -> impl Iterator<Item = (Check, Scope)> {
        let all = Check::ALL.into_iter().flat_map(|check| Scope::ALL.map(|scope| (check, scope)));
        all.filter(|&(check, scope)| self.get(check, scope, Count::Comparisons) != 0)
    }

    fn total(&self, count: Count) -> u64 {
        self.ran().map(|(check, scope)| self.get(check, scope, count)).sum()
    }

    fn operations(&self, check: Check, scope: Scope) -> BTreeMap<String, u64> {
        let counted =
            Route::all().map(|it| (it.name(), self.get(check, scope, Count::Operations(it))));
        counted.filter(|&(_, operations)| operations != 0).fold(
            BTreeMap::new(),
            |mut all, (name, n)| {
                *all.entry(name).or_default() += n;
                all
            },
        )
    }

    pub fn passed(&self) -> bool {
        self.total(Count::Wrong) == 0 && self.faults.is_empty()
    }

    pub fn faults(&self) -> &[String] {
        &self.faults
    }

    pub fn text(&self, no_atomics: Option<&str>) -> String {
        let mut scopes = Scope::ALL.to_vec();
        scopes.retain(|&scope| self.ran().any(|ran| ran.1 == scope));
        let mut table = Table::new();
        table.row([""].into_iter().chain(scopes.iter().map(|scope| scope.name())));
        for check in Check::ALL {
            let cells = scopes.iter().map(|&scope| self.cell(check, scope));
            table.row([check.name().to_owned()].into_iter().chain(cells));
        }
        let why = no_atomics.map(|why| format!("  No provider atomics: {why}\n"));
        format!(
            "Data, and the operations on each path\n{}{}",
            table.render(),
            why.unwrap_or_default()
        )
    }

    fn cell(&self, check: Check, scope: Scope) -> String {
        let verdict = match [Count::Comparisons, Count::Wrong].map(|it| self.get(check, scope, it))
        {
            [0, _] => "-",
            [_, 0] => "ok",
            _ => "WRONG",
        };
        let operations = self.operations(check, scope);
        let paths: Vec<_> =
            operations.iter().map(|(path, count)| format!(" {path} {count}")).collect();
        format!("{verdict}{}", paths.join(","))
    }

    pub fn verdict(&self) -> String {
        let (all, wrong) = (self.total(Count::Comparisons), self.total(Count::Wrong));
        match self.passed() {
            true => format!("Passed: all {all} comparisons were right.\n"),
            false => format!("FAILED: {wrong} of {all} comparisons found wrong data.\n"),
        }
    }

    pub fn json(&self) -> Value {
        let describe = |(check, scope): (Check, Scope)| {
            json!({
                "check": check.name(),
                "scope": scope.name(),
                "comparisons": self.get(check, scope, Count::Comparisons),
                "wrong": self.get(check, scope, Count::Wrong),
                "operations": self.operations(check, scope),
            })
        };
        self.ran().map(describe).collect()
    }
}

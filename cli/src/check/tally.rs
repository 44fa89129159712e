//! What ran on which path, and what came out wrong.

use std::collections::BTreeMap;

use sateen::Path;
use serde_json::{Value, json};

use super::hosts::Scope;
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
#[derive(Default)]
pub struct Tally {
    checks: Vec<&'static str>,
    pub counts: Vec<u64>,
    /// The first few.
    pub faults: Vec<String>,
}

impl Tally {
    pub fn list(&mut self, check: &'static str) {
        if !self.checks.contains(&check) {
            self.checks.push(check);
            self.counts.extend([0; Scope::ALL.len() * COUNTS]);
        }
    }

    fn index(&self, check: &str, scope: Scope, count: Count) -> usize {
        let row = self.checks.iter().position(|&it| it == check).expect("the check is listed");
        let place = match count {
            Count::Comparisons => 0,
            Count::Wrong => 1,
            Count::Operations(route) => 2 + 2 * route.path as usize + usize::from(route.shared),
        };
        (row * Scope::ALL.len() + scope as usize) * COUNTS + place
    }

    pub fn add(&mut self, check: &str, scope: Scope, count: Count, amount: u64) {
        let index = self.index(check, scope, count);
        self.counts[index] += amount;
    }

    pub fn get(&self, check: &str, scope: Scope, count: Count) -> u64 {
        self.counts[self.index(check, scope, count)]
    }

    /// The checks that ran, with their scopes.
    fn ran(&self) -> impl Iterator<Item = (&str, Scope)> {
        let all = self.checks.iter().flat_map(|&check| Scope::ALL.map(|scope| (check, scope)));
        all.filter(|&(check, scope)| self.get(check, scope, Count::Comparisons) != 0)
    }

    fn total(&self, count: Count) -> u64 {
        self.ran().map(|(check, scope)| self.get(check, scope, count)).sum()
    }

    fn operations(&self, check: &str, scope: Scope) -> BTreeMap<String, u64> {
        let mut all = BTreeMap::new();
        for route in Route::all() {
            *all.entry(route.name()).or_default() +=
                self.get(check, scope, Count::Operations(route));
        }
        all.retain(|_, operations| *operations != 0);
        all
    }

    pub fn passed(&self) -> bool {
        self.total(Count::Wrong) == 0 && self.faults.is_empty()
    }

    pub fn text(&self, no_atomics: Option<&str>) -> String {
        let mut scopes = Scope::ALL.to_vec();
        scopes.retain(|&scope| self.ran().any(|ran| ran.1 == scope));
        let mut table = Table::new();
        table.row([""].into_iter().chain(scopes.iter().map(|scope| scope.name())));
        for &check in &self.checks {
            let cells = scopes.iter().map(|&scope| self.cell(check, scope));
            table.row([check.to_owned()].into_iter().chain(cells));
        }
        let why = no_atomics.map(|why| format!("  No provider atomics: {why}\n"));
        format!(
            "Data, and the operations on each path\n{}{}",
            table.render(),
            why.unwrap_or_default()
        )
    }

    fn cell(&self, check: &str, scope: Scope) -> String {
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
        let describe = |(check, scope): (&str, Scope)| {
            json!({
                "check": check,
                "scope": scope.name(),
                "comparisons": self.get(check, scope, Count::Comparisons),
                "wrong": self.get(check, scope, Count::Wrong),
                "operations": self.operations(check, scope),
            })
        };
        self.ran().map(describe).collect()
    }
}

//! What ran on which path, and what came out wrong.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use sateen::Path;
use serde_json::{Value, json};

use super::hosts::Scope;
use crate::report::Table;

/// What the report calls a path, between two ranks that have `shared` memory or not.
pub fn path_name(path: Path, shared: bool) -> String {
    match (path, shared) {
        (Path::Packed, true) => "rings".into(),
        (Path::Native, true) => "kernel-copy".into(),
        _ => path.to_string(),
    }
}

/// What is counted for each check in each scope.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Counts {
    pub comparisons: u64,
    pub wrong: u64,
    /// By path, and then by whether the two ranks share memory.
    pub operations: [[u64; 2]; Path::ALL.len()],
}

impl Counts {
    fn by_path(&self) -> BTreeMap<String, u64> {
        let mut all = BTreeMap::new();
        for (&path, shared) in Path::ALL.iter().flat_map(|path| [(path, false), (path, true)]) {
            let operations = self.operations[path as usize][usize::from(shared)];
            *all.entry(path_name(path, shared)).or_default() += operations;
        }
        all.retain(|_, operations| *operations != 0);
        all
    }

    fn cell(&self) -> String {
        let verdict = match (self.comparisons, self.wrong) {
            (0, _) => "-",
            (_, 0) => "ok",
            _ => "WRONG",
        };
        let paths = self.by_path().into_iter().map(|(path, count)| format!(" {path} {count}"));
        format!("{verdict}{}", Vec::from_iter(paths).join(","))
    }
}

/// One rank's counts, or their sums over the job.
#[derive(Default)]
pub struct Tally {
    checks: Vec<&'static str>,
    /// For each of the checks.
    pub rows: Vec<[Counts; Scope::ALL.len()]>,
    /// The first few.
    pub faults: Vec<String>,
}

impl Tally {
    pub fn list(&mut self, check: &'static str) {
        if !self.checks.contains(&check) {
            self.checks.push(check);
            self.rows.push(Zeroable::zeroed());
        }
    }

    pub fn counts(&mut self, check: &str, scope: Scope) -> &mut Counts {
        let row = self.checks.iter().position(|&it| it == check).expect("the check is listed");
        &mut self.rows[row][scope as usize]
    }

    /// The checks that ran, with their scopes.
    fn ran(&self) -> impl Iterator<Item = (&str, Scope, Counts)> {
        let rows = self.checks.iter().zip(&self.rows);
        let all = rows.flat_map(|(&check, row)| Scope::ALL.map(|it| (check, it, row[it as usize])));
        all.filter(|(.., counts)| counts.comparisons != 0)
    }

    pub fn passed(&self) -> bool {
        self.ran().all(|(.., counts)| counts.wrong == 0) && self.faults.is_empty()
    }

    pub fn text(&self, no_atomics: Option<&str>) -> String {
        let mut scopes = Scope::ALL.to_vec();
        scopes.retain(|&scope| self.ran().any(|ran| ran.1 == scope));
        let mut table = Table::new();
        table.row([""].into_iter().chain(scopes.iter().map(|scope| scope.name())));
        for (&check, row) in self.checks.iter().zip(&self.rows) {
            let cells = scopes.iter().map(|&scope| row[scope as usize].cell());
            table.row([check.to_owned()].into_iter().chain(cells));
        }
        let why = no_atomics.map_or(String::new(), |why| format!("  No provider atomics: {why}\n"));
        format!("Data, and the operations on each path\n{}{why}", table.render())
    }

    pub fn verdict(&self) -> String {
        let all: u64 = self.ran().map(|(.., counts)| counts.comparisons).sum();
        let wrong: u64 = self.ran().map(|(.., counts)| counts.wrong).sum();
        match self.passed() {
            true => format!("Passed: all {all} comparisons were right.\n"),
            false => format!("FAILED: {wrong} of {all} comparisons found wrong data.\n"),
        }
    }

    pub fn json(&self) -> Value {
        let describe = |(check, scope, counts): (&str, Scope, Counts)| {
            json!({
                "check": check,
                "scope": scope.name(),
                "comparisons": counts.comparisons,
                "wrong": counts.wrong,
                "operations": counts.by_path(),
            })
        };
        self.ran().map(describe).collect()
    }
}

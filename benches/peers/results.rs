//! The raw results, which outlast a run so that suites can be measured one at a time.
//!
//! The file's first line is its version, and the second describes the machine. Each further line has
//! a suite, a case, a column, and the outcome of each round, with tabs between them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::contenders::Contender;
use crate::driver::Outcome;
use crate::suites::{Case, Suite, Workload};

const VERSION: &str = "sateen figures 1";

pub struct Results {
    path: PathBuf,
    pub machine: String,
    rounds: BTreeMap<String, Vec<Outcome>>,
}

fn key(suite: &Suite, case: &Case, column: Contender) -> String {
    format!("{}\t{}\t{}", suite.name, case.line(), column.name())
}

impl Results {
    pub fn load(path: &Path) -> io::Result<Self> {
        let mut results =
            Self { path: path.into(), machine: String::new(), rounds: BTreeMap::new() };
        let text = match fs::read_to_string(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(results),
            text => text?,
        };
        let damaged =
            || io::Error::other(format!("{} is not a file of results; remove it", path.display()));
        let mut lines = text.lines();
        lines.next().filter(|&line| line == VERSION).ok_or_else(damaged)?;
        results.machine = lines.next().ok_or_else(damaged)?.into();
        for line in lines {
            let (key, rounds) = line.rsplit_once('\t').ok_or_else(damaged)?;
            let rounds: Option<_> = rounds.split_whitespace().map(Outcome::parse).collect();
            results.rounds.insert(key.into(), rounds.ok_or_else(damaged)?);
        }
        Ok(results)
    }

    pub fn save(&self) -> io::Result<()> {
        let mut text = format!("{VERSION}\n{}\n", self.machine);
        for (key, rounds) in &self.rounds {
            let rounds: Vec<String> = rounds.iter().map(Outcome::to_string).collect();
            text += &format!("{key}\t{}\n", rounds.join(" "));
        }
        let unfinished = self.path.with_extension("new");
        fs::write(&unfinished, text)?;
        fs::rename(unfinished, &self.path)
    }

    pub fn forget(&mut self, suite: &Suite, case: &Case, column: Contender) {
        self.rounds.remove(&key(suite, case, column));
    }

    pub fn record(&mut self, suite: &Suite, case: &Case, column: Contender, outcome: Outcome) {
        self.rounds.entry(key(suite, case, column)).or_default().push(outcome);
    }

    /// What counts of a cell's rounds: a wrong result if there was one, or else the best time. An
    /// overlap is a difference of times, which noise moves both ways, so there it is the median.
    pub fn outcome(&self, suite: &Suite, case: &Case, column: Contender) -> Option<Outcome> {
        let rounds = self.rounds.get(&key(suite, case, column))?;
        let mut values: Vec<f64> = rounds.iter().filter_map(|round| round.value()).collect();
        // A peer keeps its time if another round failed; Sateen does not.
        let fault = rounds.iter().find(|round| match column {
            Contender::Sateen => round.value().is_none(),
            _ => **round == Outcome::Wrong,
        });
        values.sort_by(f64::total_cmp);
        let chosen =
            values.get(if suite.workload == Workload::Overlap { values.len() / 2 } else { 0 });
        fault.copied().or(chosen.copied().map(Outcome::Value)).or(rounds.last().copied())
    }

    pub fn value(&self, suite: &Suite, case: &Case, column: Contender) -> Option<f64> {
        self.outcome(suite, case, column)?.value()
    }

    /// The least time among the columns that `counts`.
    pub fn fastest(
        &self,
        suite: &Suite,
        case: &Case,
        counts: impl Fn(Contender) -> bool,
    ) -> Option<f64> {
        let columns = suite.columns().into_iter().filter(|&column| counts(column));
        columns.filter_map(|column| self.value(suite, case, column)).min_by(f64::total_cmp)
    }
}

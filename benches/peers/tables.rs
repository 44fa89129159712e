//! The results as Markdown.

use crate::contenders::Contender;
use crate::driver::Outcome;
use crate::results::Results;
use crate::suites::{Case, Suite, Workload};

/// A suite's chosen cases, with their results.
pub struct Table<'a> {
    pub suite: &'a Suite,
    pub cases: &'a [Case],
    pub results: &'a Results,
}

pub fn markdown(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let head = format!("| {} |\n|---|{}\n", header.join(" | "), "--:|".repeat(header.len() - 1));
    rows.fold(head, |table, cells| table + &format!("| {} |\n", cells.join(" | ")))
}

/// With three significant digits.
fn rounded(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize)
}

pub fn times(ratio: f64) -> String {
    format!("{ratio:.*}×", if ratio < 10.0 { 2 } else { 1 })
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn geometric_mean(values: &[f64]) -> Option<f64> {
    let logarithms: f64 = values.iter().map(|value| value.ln()).sum();
    (!values.is_empty()).then(|| (logarithms / values.len() as f64).exp())
}

/// One row for each suite that has ratios. Contention is left out: with fewer cores than ranks, its
/// ratios measure the scheduler.
pub fn summary(tables: &[Table]) -> String {
    let tables = tables.iter().filter(|table| table.suite.workload != Workload::Contention);
    markdown(&["Suite", "Mean", "Worst row", "Of the limit"], tables.filter_map(Table::summary_row))
}

impl Table<'_> {
    fn ours(&self, case: &Case) -> Option<f64> {
        self.results.value(self.suite, case, Contender::Sateen)
    }

    /// The fastest peer's time over Sateen's.
    pub fn ratio(&self, case: &Case) -> Option<f64> {
        let is_time = self.suite.workload != Workload::Overlap;
        let fastest =
            self.results.fastest(self.suite, case, Contender::is_peer).filter(|_| is_time)?;
        Some(fastest / self.ours(case)?)
    }

    fn limits(&self) -> Vec<Contender> {
        self.suite.columns().into_iter().filter(|column| column.is_limit()).collect()
    }

    /// Sateen's speed as a share of the limit's.
    pub fn share(&self, case: &Case) -> Option<f64> {
        Some(self.results.value(self.suite, case, *self.limits().first()?)? / self.ours(case)?)
    }

    /// Layouts of one block say nothing of scattered data, so the layouts' suites leave them out.
    fn mean(&self, of: impl Fn(&Case) -> Option<f64>) -> Option<f64> {
        let scattered =
            self.suite.is_generated() && self.cases.iter().any(|case| !case.is_one_block());
        let cases = self.cases.iter().filter(|case| !(scattered && case.is_one_block()));
        geometric_mean(&cases.filter_map(of).collect::<Vec<_>>())
    }

    fn worst(&self, of: impl Fn(&Case) -> Option<f64>) -> Option<String> {
        let ratios = self.cases.iter().filter_map(|case| Some((of(case)?, case)));
        let (ratio, case) = ratios.min_by(|left, right| left.0.total_cmp(&right.0))?;
        Some(format!("{}, {}", times(ratio), case.label()))
    }

    fn summary_row(&self) -> Option<Vec<String>> {
        let mean = self.mean(|case| self.ratio(case))?;
        Some(vec![
            self.suite.title(),
            format!("**{}**", times(mean)),
            self.worst(|case| self.ratio(case)).unwrap_or_default(),
            self.mean(|case| self.share(case)).map(percent).unwrap_or_default(),
        ])
    }

    pub fn cell(&self, case: &Case, column: Contender) -> String {
        match self.results.outcome(self.suite, case, column) {
            None => String::new(),
            Some(Outcome::Value(value)) => match self.suite.workload {
                Workload::Overlap => percent(value / 100.0),
                Workload::Rate | Workload::Threads => rounded(1.0 / value),
                _ => rounded(value),
            },
            Some(verdict) => verdict.to_string(),
        }
    }

    /// The heading, the unit and the table. The long suites are condensed unless `detailed`.
    pub fn section(&self, detailed: bool) -> String {
        let workload = self.suite.workload;
        let condensed = !detailed
            && matches!(
                workload,
                Workload::Pack | Workload::Transfer | Workload::Forest | Workload::Collective
            );
        let unit = match workload {
            Workload::Forest | Workload::Collective if condensed => {
                "Sateen's microseconds a call, and the ratio"
            }
            _ if condensed => {
                "Sateen's microseconds a call, the ratio, and its share of the limit's speed"
            }
            Workload::Rate | Workload::Threads => "Millions of operations a second",
            Workload::Contention => {
                "Microseconds for each call of all ranks. With fewer than four cores, a library that\n\
                 spins while it waits loses whole time slices"
            }
            Workload::Overlap => "The share of a put's time that computing hides",
            _ => "Microseconds a call",
        };
        let table = if condensed { self.by_operation() } else { self.by_column() };
        format!("### {}\n\n{unit}.\n\n{table}", self.suite.title())
    }

    /// A row for each case, and a column for each contender.
    fn by_column(&self) -> String {
        let columns = self.suite.columns();
        let (has_ratio, has_limit) =
            (self.suite.workload != Workload::Overlap, !self.limits().is_empty());
        let mut header = vec!["Case"];
        header.extend(columns.iter().map(|column| column.name()));
        header.extend(has_ratio.then_some("Ratio"));
        header.extend(has_limit.then_some("Of the limit"));
        let row = |case: &Case| {
            let mut cells = vec![case.label()];
            cells.extend(columns.iter().map(|&column| self.cell(case, column)));
            cells.extend(has_ratio.then(|| self.ratio(case).map(times).unwrap_or_default()));
            cells.extend(has_limit.then(|| self.share(case).map(percent).unwrap_or_default()));
            cells
        };
        markdown(&header, self.cases.iter().map(row))
    }

    /// A row for each layout or forest, and a column for each operation.
    fn by_operation(&self) -> String {
        let mut operations = self.suite.operations().to_vec();
        operations.retain(|&operation| self.cases.iter().any(|case| case.operation == operation));
        // The limits that no cell is held against are shown for the row's first operation.
        let other_limits: Vec<_> = self.limits().into_iter().skip(1).collect();
        let mut header = [&["Case"], &operations[..]].concat();
        header.extend(other_limits.iter().map(|limit| limit.name()));
        let condensed = |case: &Case| {
            let parts = [
                Some(self.cell(case, Contender::Sateen)),
                self.ratio(case).map(times),
                self.share(case).map(percent),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
        };
        let row = |cases: &[Case]| {
            let find = |&operation| cases.iter().find(|case| case.operation == operation);
            let mut cells = vec![cases[0].name.clone()];
            cells.extend(operations.iter().map(|it| find(it).map(condensed).unwrap_or_default()));
            cells.extend(other_limits.iter().map(|&limit| self.cell(&cases[0], limit)));
            cells
        };
        let rows = self.cases.chunk_by(|left, right| left.name == right.name).map(row);
        markdown(&header, rows)
    }
}

//! The ratios of a suite of generated layouts, which are too many to list.

use crate::contenders::Contender;
use crate::generator::KINDS;
use crate::suites::Case;
use crate::tables::{Table, geometric_mean, markdown, percent, times};

const PERCENTILES: [(&str, f64); 7] = [
    ("Worst", 0.),
    ("5%", 0.05),
    ("25%", 0.25),
    ("Median", 0.5),
    ("75%", 0.75),
    ("95%", 0.95),
    ("Best", 1.),
];
/// How many of the worst rows are shown.
const WORST: usize = 5;

pub fn section(table: &Table) -> String {
    format!(
        "### {}\n\n{}\nThe mean ratio of each kind, and Sateen's mean share of the limit's speed:\n\n{}\n\
         The worst rows, and those of one block:\n\n{}",
        table.suite.title(),
        percentiles(table),
        by_kind(table),
        single_rows(table)
    )
}

/// The scattered cases that have a ratio, from the worst.
fn ranked<'a>(table: &Table<'a>) -> Vec<(f64, &'a Case)> {
    let scattered = table.cases.iter().filter(|case| !case.is_one_block());
    let mut ranked: Vec<_> =
        scattered.filter_map(|case| Some((table.ratio(case)?, case))).collect();
    ranked.sort_by(|left, right| left.0.total_cmp(&right.0));
    ranked
}

fn percentiles(table: &Table) -> String {
    let ranked = ranked(table);
    let at = |share: f64| ranked.get((share * (ranked.len() as f64 - 1.)).round() as usize);
    let mut row = vec![ranked.len().to_string()];
    row.extend(PERCENTILES.map(|(_, share)| at(share).map(|it| times(it.0)).unwrap_or_default()));
    markdown(&[&["Rows"][..], &PERCENTILES.map(|(name, _)| name)].concat(), [row].into_iter())
}

fn by_kind(table: &Table) -> String {
    let ranked = ranked(table);
    let mut operations = table.suite.operations().to_vec();
    operations.retain(|&operation| ranked.iter().any(|(_, case)| case.operation == operation));
    let cell = |kind: &str, operation: &str| {
        let cases = ranked
            .iter()
            .filter(|(_, case)| case.name.starts_with(kind) && case.operation == operation);
        let ratios: Vec<_> = cases.clone().map(|&(ratio, _)| ratio).collect();
        let shares: Vec<_> = cases.filter_map(|(_, case)| table.share(case)).collect();
        let means = [geometric_mean(&ratios).map(times), geometric_mean(&shares).map(percent)];
        means.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    };
    let row = |(kind, _): (&str, _)| {
        [kind.to_owned()].into_iter().chain(operations.iter().map(|it| cell(kind, it))).collect()
    };
    markdown(&[&["Kind"], &operations[..]].concat(), KINDS.into_iter().map(row))
}

fn single_rows(table: &Table) -> String {
    let worst = ranked(table).into_iter().take(WORST).map(|(_, case)| case);
    let row = |case: &Case| {
        vec![
            format!("`{}`", case.line()),
            table.cell(case, Contender::Sateen),
            table.ratio(case).map(times).unwrap_or_default(),
            table.share(case).map(percent).unwrap_or_default(),
        ]
    };
    let rows = worst.chain(table.cases.iter().filter(|case| case.is_one_block())).map(row);
    markdown(&["Case", "Microseconds", "Ratio", "Of the limit"], rows)
}

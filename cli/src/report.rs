//! What the subcommands print: tables for people, and JSON for programs.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use serde_json::{Value, json};

/// A value, or the failure that `main` reports.
pub type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// How a subcommand ends.
pub type Outcome = Fallible<ExitCode>;

/// The same facts for people and for programs.
#[derive(Default)]
pub struct Report {
    pub text: String,
    pub json: Value,
}

impl Report {
    pub fn print(&self, as_json: bool) -> Outcome {
        if as_json { print_json(&self.json) } else { print(&self.text) }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Rows of cells, shown in aligned columns.
pub struct Table {
    rows: Vec<Vec<String>>,
    /// The columns from this one on are aligned to the right.
    first_number: usize,
}

impl Table {
    pub fn new() -> Self {
        Self::with_numbers_from(usize::MAX)
    }

    pub fn with_numbers_from(first_number: usize) -> Self {
        Self { rows: Vec::new(), first_number }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub fn render(&self) -> String {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let pad = |(column, cell): (usize, &String)| match width(column) {
            width if column < self.first_number => format!("  {cell:<width$}"),
            width => format!("  {cell:>width$}"),
        };
        let line = |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<String>();
        self.rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
    }
}

/// A size in the largest binary unit that it fills, such as `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let step = bytes.max(1).ilog2() / 10;
    let unit = 1 << (10 * step);
    let decimals = usize::from(!bytes.is_multiple_of(unit));
    format!("{:.decimals$} {}", bytes as f64 / unit as f64, UNITS[step as usize])
}

/// Three significant digits, but no more than three decimals.
pub fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}

/// A device's launch shape, under the names that the tuning file uses.
pub fn shape(shape: sateen_device::raw::Shape) -> Value {
    json!({ "group_size": shape.group_size(), "work_per_item": shape.work(), "access_bytes": shape.width() })
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

pub fn print_json(value: &Value) -> io::Result<()> {
    print(&format!("{value:#}\n"))
}

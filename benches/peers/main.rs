//! Times Sateen beside its peers and the machine's limits, through one C driver that checks every
//! result, and prints the tables of `docs/performance.md`.

mod contenders;
mod distribution;
mod driver;
mod generator;
mod machine;
mod plot;
mod results;
mod suites;
mod tables;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use std::{fs, io};

use clap::Parser;
use clap::builder::PossibleValuesParser;

use contenders::Contender;
use driver::{Launch, Outcome};
use machine::Machine;
use results::Results;
use suites::{Case, SUITES, Suite, Workload};
use tables::Table;

/// A peer this many times slower than another gets no further rounds: no noise makes it the fastest.
const HOPELESS: f64 = 20.0;
/// The columns take turns after so many cases, since a machine's speed drifts.
const BATCH: usize = 32;

/// Times Sateen beside Open MPI, MPICH, PetscSF and a hand-written loop, and prints Markdown.
///
/// The peers come from conda-forge on first use, through micromamba. FIGURES_PEERS names their
/// folder, which is `peers` in the output folder by default.
#[derive(Parser)]
#[command(name = "cargo bench --bench peers --")]
struct Options {
    /// The suites [default: all]
    #[arg(value_parser = PossibleValuesParser::new(SUITES.map(|suite| suite.name)))]
    suites: Vec<String>,
    /// Only cases whose "NAME OPERATION" holds one of these texts
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    only: Vec<String>,
    /// Measure only columns whose name holds one of these texts
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    columns: Vec<String>,
    /// Cases in place of the suites' own, written as in benches/peers/layouts.txt, forests.txt or collectives.txt
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// Draws the layouts of the suites pack, node and tcp. Tune on another than the published one
    #[arg(long, default_value_t = 2)]
    seed: u64,
    /// Print the chosen cases, in the form of --cases, and measure nothing
    #[arg(long)]
    list: bool,
    /// Runs of each column, in turn; 0 prints the saved results
    #[arg(long, default_value_t = 3)]
    rounds: u32,
    /// Add to the saved rounds of these cases, rather than replace them
    #[arg(long)]
    more: bool,
    /// The time after which a peer's case is cut off
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=3600))]
    seconds: u32,
    /// Show every column's time in every table
    #[arg(long)]
    detail: bool,
    /// For the programs, their logs, the raw results and the plot [default: target/figures]
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn matches(filters: &[String], text: &str) -> bool {
    filters.is_empty()
        || filters.iter().any(|filter| text.to_lowercase().contains(&filter.to_lowercase()))
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("error: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> io::Result<()> {
    let chosen = choose_cases(options)?;
    if options.list {
        let cases =
            chosen.iter().flat_map(|(_, cases)| cases.chunk_by(|one, next| one.name == next.name));
        cases.for_each(|cases| println!("{}", cases[0].as_listed()));
        return Ok(());
    }
    let default_folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("figures");
    let folder = std::path::absolute(options.output.as_ref().unwrap_or(&default_folder))?;
    fs::create_dir_all(&folder)?;
    let mut results = Results::load(&folder.join("results.tsv"))?;
    if options.rounds > 0 {
        let peers = std::env::var_os("FIGURES_PEERS").filter(|peers| !peers.is_empty());
        let machine = Machine::new(peers.map_or(Ok(folder.join("peers")), std::path::absolute)?);
        let mut session = Session { options, machine, folder: &folder, results: &mut results };
        session.build(&chosen)?;
        chosen.iter().try_for_each(|(suite, cases)| session.measure(suite, cases))?;
    } else if results.machine.is_empty() {
        return Err(io::Error::other(format!("{} holds no results yet", folder.display())));
    }
    let tables: Vec<_> =
        chosen.iter().map(|(suite, cases)| Table { suite, cases, results: &results }).collect();
    println!("{}\n\n{}", results.machine, tables::summary(&tables));
    report(options, &tables, &folder)
}

fn choose_cases(options: &Options) -> io::Result<Vec<(Suite, Vec<Case>)>> {
    let read = |path: &PathBuf| {
        fs::read_to_string(path)
            .map_err(|cause| io::Error::other(format!("cannot read {}: {cause}", path.display())))
    };
    let file = options.cases.as_ref().map(read).transpose()?;
    let mut chosen = Vec::new();
    for suite in SUITES {
        let mut cases = suite.cases(file.as_deref(), options.seed);
        cases.retain(|case| matches(&options.only, &case.label()));
        let is_named = options.suites.iter().any(|name| name == suite.name);
        // The other suites would make little sense of arbitrary layouts.
        let takes_files = matches!(
            suite.workload,
            Workload::Pack
                | Workload::Transfer
                | Workload::Forest
                | Workload::Collective
                | Workload::Sparse
        );
        if !cases.is_empty()
            && (is_named || options.suites.is_empty() && (file.is_none() || takes_files))
        {
            chosen.push((suite, cases));
        }
    }
    if chosen.is_empty() {
        return Err(io::Error::other("these suites have no such case; check --only and --cases"));
    }
    Ok(chosen)
}

/// Prints the tables and draws the plot. It fails if Sateen gave no right result for a case.
fn report(options: &Options, tables: &[Table], folder: &Path) -> io::Result<()> {
    let is_plotted =
        |table: &&Table| table.suite.workload == Workload::Blocks && options.cases.is_none();
    for table in tables.iter().filter(|table| options.detail || !is_plotted(table)) {
        if table.suite.is_generated() && options.cases.is_none() && !options.detail {
            println!("{}", distribution::section(table));
        } else {
            println!("{}", table.section(options.detail));
        }
    }
    let sweeps: Vec<_> = tables.iter().filter(is_plotted).collect();
    if !sweeps.is_empty() {
        let path = folder.join("bandwidth.svg");
        fs::write(&path, plot::bandwidth(&sweeps))?;
        eprintln!("The plot is {}", path.display());
    }
    let mut faults = String::new();
    for Table { suite, cases, results } in tables {
        for case in *cases {
            if let Some(fault) = results.outcome(suite, case, Contender::Sateen)
                && fault.value().is_none()
            {
                faults += &format!("\n  {} {}: {fault}", suite.name, case.label());
            }
        }
    }
    if faults.is_empty() {
        return Ok(());
    }
    let log = folder.join("sateen.log").display().to_string();
    Err(io::Error::other(format!("Sateen gave no figure for these cases; see {log}{faults}")))
}

struct Session<'a> {
    options: &'a Options,
    machine: Machine,
    folder: &'a Path,
    results: &'a mut Results,
}

impl Session<'_> {
    fn columns(&self, suite: &Suite) -> Vec<Contender> {
        let is_chosen = |column: &Contender| matches(&self.options.columns, column.name());
        suite.columns().into_iter().filter(is_chosen).collect()
    }

    /// Before any timing, so that a missing peer costs none.
    fn build(&mut self, chosen: &[(Suite, Vec<Case>)]) -> io::Result<()> {
        let mut built = std::collections::HashSet::new();
        for column in chosen.iter().flat_map(|(suite, _)| self.columns(suite)) {
            let program = column.program(self.folder);
            if built.insert(program.clone()) {
                column.build(&self.machine, self.folder)?;
                fs::write(program.with_extension("log"), "")?;
            }
        }
        if built.is_empty() {
            return Err(io::Error::other("these suites have no such column; check --columns"));
        }
        self.results.machine = self.machine.describe();
        Ok(())
    }

    fn measure(&mut self, suite: &Suite, cases: &[Case]) -> io::Result<()> {
        let columns = self.columns(suite);
        for case in cases.iter().filter(|_| !self.options.more) {
            columns.iter().for_each(|&column| self.results.forget(suite, case, column));
        }
        for round in 1..=self.options.rounds {
            let began = Instant::now();
            for batch in cases.chunks(BATCH) {
                columns.iter().try_for_each(|&column| self.run_column(suite, batch, column))?;
            }
            eprintln!("{}, round {round}: {:.0} s", suite.name, began.elapsed().as_secs_f64());
        }
        Ok(())
    }

    fn run_column(&mut self, suite: &Suite, cases: &[Case], column: Contender) -> io::Result<()> {
        let cases: Vec<_> =
            cases.iter().filter(|case| self.deserves_round(suite, case, column)).collect();
        let launch = Launch {
            launcher: column.launcher(&self.machine, suite),
            program: column.program(self.folder),
            over_tcp: suite.over_tcp,
            seconds: self.options.seconds * if column.is_peer() { 1 } else { 10 },
        };
        let lines: Vec<_> = cases.iter().map(|case| case.line()).collect();
        for (case, outcome) in cases.into_iter().zip(launch.run(&lines)?) {
            self.results.record(suite, case, column, outcome);
        }
        self.results.save()
    }

    fn deserves_round(&self, suite: &Suite, case: &Case, column: Contender) -> bool {
        match self.results.outcome(suite, case, column) {
            None => true,
            Some(Outcome::Value(time))
                if column.is_peer() && suite.workload != Workload::Overlap =>
            {
                let fastest = self.results.fastest(suite, case, Contender::is_peer);
                time < HOPELESS * fastest.unwrap_or(time)
            }
            Some(outcome) => outcome.value().is_some(),
        }
    }
}

//! The `sateen` command. It is a library only so that the fuzz targets reach its parsers.

mod bench;
mod check;
mod explain;
mod info;
mod report;
mod run;
mod tune;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use explain::notation::parse as parse_layout;
pub use run::pmi_server::Server as PmiServer;

/// One-sided communication for scattered data
#[derive(Parser)]
#[command(name = "sateen", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a program as several ranks on this host
    Run(run::Options),
    /// Show the providers and their limits, the devices, the CPU level and every setting
    Info(info::Options),
    /// Verify data on every path between the hosts of a job, and time their links
    Check(check::Options),
    /// Draw a layout, and show its descriptor, the paths that it would take, and why
    Explain(explain::Options),
    /// Measure latency and bandwidth by layout and path
    Bench(bench::Options),
    /// Measure the planner's constants and the devices' launch shapes, and save them
    Tune(tune::Options),
}

/// Does what the process's arguments say.
pub fn main() -> ExitCode {
    let outcome = match Arguments::parse_from(run::accept_np(std::env::args_os().collect())).command
    {
        Command::Run(options) => run::main(&options),
        Command::Info(options) => info::main(&options),
        Command::Check(options) => check::main(&options),
        Command::Explain(options) => explain::main(&options),
        Command::Bench(options) => bench::main(&options),
        Command::Tune(options) => tune::main(&options),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("sateen: {error}");
        ExitCode::FAILURE
    })
}

//! The `sateen` command.

mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
}

/// A subcommand's exit status, or the failure that `main` reports.
type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(options) => run::main(&options),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("sateen: {error}");
        ExitCode::FAILURE
    })
}

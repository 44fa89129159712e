//! `sateen run`: starts ranks on this host and sees them to their end.
//!
//! The main thread serves PMI and handles signals and exits. Output has a thread of its own, so that
//! a slow reader delays none of those.

mod binding;
mod group;
mod input;
mod open_mpi;
mod output;
pub mod pmi_server;
mod rank;
mod signals;
mod supervisor;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::{Command, ExitCode, Stdio};

use sateen_transport::fabric::sweep_shm_files;

use group::Group;
use output::{Forwarder, Source};
use signals::Signals;
use supervisor::Supervisor;

#[derive(clap::Args)]
#[command(
    after_help = "The exit status is that of the first rank to fail, or 128 plus its signal."
)]
pub struct Options {
    /// The number of ranks; -np means the same
    #[arg(short = 'n', long, alias = "np", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    ranks: u16,

    /// Begin each line of output with its rank, as in [3]
    #[arg(short = 'l', long, aliases = ["label", "prepend-rank"])]
    tag_output: bool,

    /// Let the other ranks run on after one has failed
    #[arg(long)]
    keep_going: bool,

    /// Do not give each rank its own share of the cores
    #[arg(long)]
    no_bind: bool,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// The command's arguments with `mpirun`'s `-np` as a long option. The program's own stay as they are.
pub fn accept_np(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut words = arguments.iter_mut().skip(1);
    if words.next().is_some_and(|subcommand| subcommand == "run") {
        while let Some(word) = words.next() {
            let Some(option) = word.to_str().filter(|it| it.starts_with('-') && *it != "--") else {
                break;
            };
            if ["-n", "-ln", "-np", "--np", "--ranks"].contains(&option) {
                words.next();
            }
            if option == "-np" || option.starts_with("-np=") {
                *word = format!("-{option}").into();
            }
        }
    }
    arguments
}

/// A launcher of two ranks of this program, to which the caller adds their arguments.
pub fn two_ranks() -> io::Result<Command> {
    let sateen = std::env::current_exe()?;
    let mut launcher = Command::new(&sateen);
    launcher.args(["run", "-n", "2"]).arg(&sateen);
    Ok(launcher)
}

pub fn main(options: &Options) -> crate::report::Outcome {
    let size = usize::from(options.ranks);
    // libfabric's shm provider leaves a large file behind each process that is killed.
    sweep_shm_files();
    let signals = Signals::capture()?;
    let group = Group::create()?;
    let open_mpi = (size > 1).then(open_mpi::Report::ask).flatten();
    let plan = rank::Plan::new(&options.command, size, &group, open_mpi.as_ref())?;
    let cores = if options.no_bind { None } else { binding::shares(size) };
    let (notices_out, notices) = io::pipe()?;
    let (stdin, relay) = input::for_first_rank()?;

    let mut stdin = Some(stdin);
    let (mut pids, mut sockets, mut sources) = (Vec::new(), Vec::new(), Vec::new());
    for rank in 0..size {
        let stdin = stdin.take().unwrap_or_else(Stdio::null);
        match plan.start(rank, stdin, cores.as_ref().map(|shares| shares[rank])) {
            Ok(started) => {
                group.adopt(started.pid);
                pids.push(Some(started.pid));
                sockets.push(started.pmi);
                let tag = if options.tag_output { format!("[{rank}] ") } else { String::new() };
                sources.push(Source::stdout(started.stdout, &tag));
                sources.push(Source::stderr(started.stderr, &tag));
            }
            Err(cause) => {
                let program = options.command[0].display();
                eprintln!("sateen run: cannot start {program} as rank {rank}: {cause}");
                // As a shell does. Dropping the group ends the ranks that did start.
                return Ok(ExitCode::from(if cause.kind() == ErrorKind::NotFound {
                    127
                } else {
                    126
                }));
            }
        }
    }
    // Last, so that the notice of a rank's failure follows that rank's own last words.
    sources.push(Source::stderr(notices_out, ""));
    let forwarder = Forwarder::start(sources)?;
    if let Some(relay) = relay {
        relay.start()?;
    }

    let server = pmi_server::Server::new(sockets)?;
    let supervisor = Supervisor::new(pids, &group, notices, options.keep_going);
    let status = supervisor.run(server, &signals, open_mpi.as_ref())?;
    drop(signals);
    forwarder.linger();
    drop(group);
    forwarder.finish();
    Ok(ExitCode::from(status))
}

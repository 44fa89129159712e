//! `sateen check`: verifies data on every path of a real cluster, times its links, and describes its
//! hosts.

mod alone;
mod atomics;
mod collectives;
mod facts;
mod gather;
mod hosts;
mod ledger;
mod links;
mod names;
mod ring;
mod speed;
mod suite;
mod tally;
mod transfers;
mod watch;

use std::process::ExitCode;
use std::time::Duration;

use sateen::JobOptions;
use sateen_transport::settings::Settings;
use serde_json::json;

use crate::report::{self, Fallible};
use facts::Facts;
use hosts::Hosts;
use ledger::Ledger;
use speed::Timer;
use watch::Watch;

#[derive(clap::Args)]
#[command(after_help = "Start it under a launcher, as in `srun sateen check`, on any number of \
    hosts and ranks. Alone, it\nchecks two ranks on this host, through shared memory and then \
    through the provider. The exit\nstatus is 1 if data arrive wrong, or a call fails or does not \
    end.")]
pub struct Options {
    /// The time to spend on each figure
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=2000))]
    milliseconds: u16,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(options: &Options) -> crate::report::Outcome {
    let job_options = JobOptions::from_environment();
    let (job, settings) = (job_options.init()?, job_options.apply()?);
    let passed = if job.size() == 1 {
        job.finalize()?;
        alone::run(options.json, &settings)?
    } else {
        let watch = Watch::new(&job, settings.timeout);
        let passed = watch.over(|| run(&watch, &settings, options))?;
        job.finalize()?;
        passed
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Collective. Rank 0 prints each part as it is known, so that a failure leaves the earlier ones.
/// Only rank 0 has a verdict, since a launcher would end it at the first rank that fails.
fn run(watch: &Watch, settings: &Settings, options: &Options) -> Fallible<bool> {
    let job = watch.job;
    let show = |text: String| match job.rank() == 0 && !options.json {
        true => report::print(&text),
        false => Ok(()),
    };
    // First, because a job on one host chooses its provider only for these.
    let no_atomics = watch.together("opening the provider", || atomics::why_unavailable(job))?;
    let hosts = watch.learn_hosts(watch.together("finding the hosts", || Hosts::find(job))?);
    let teams = watch.together("splitting the job by host", || gather::Teams::new(job))?;
    let facts =
        watch.together("describing the hosts", || Facts::gather(&teams, hosts, settings))?;
    show(facts.text(hosts))?;

    let ledger = Ledger::new(watch, hosts, settings.shares_memory());
    // Its window is made before the suite forces any path.
    let timer = Timer::new(&ledger)?;
    suite::run(&ledger, &teams, no_atomics.is_none())?;
    let speeds = timer.measure(&teams, Duration::from_millis(options.milliseconds.into()))?;
    let speeds = speeds.report(hosts);
    let tally = ledger.close(&teams)?;
    show(format!("\n{}\n{}\n{}", tally.text(no_atomics.as_deref()), speeds.text, tally.verdict()))?;
    if job.rank() != 0 {
        return Ok(true);
    }
    if options.json {
        let this = json!({
            "ranks": job.size(),
            "hosts": hosts.count(),
            "kinds": facts.json(hosts),
            "checks": tally.json(),
            "no_provider_atomics": no_atomics,
            "speeds": speeds.json,
            "faults": tally.faults,
        });
        report::print_json(&json!({ "passed": tally.passed(), "jobs": [this] }))?;
    }
    tally.faults.iter().for_each(|fault| eprintln!("sateen: {fault}"));
    Ok(tally.passed())
}

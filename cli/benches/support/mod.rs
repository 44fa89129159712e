//! Starts a benchmark's own ranks.

use std::error::Error;
use std::process::Command;

use sateen::Job;

const AS_RANK: &str = "--as-rank";

/// Runs `measure` in two ranks of this program, over shared memory and then over TCP.
pub fn on_each_transport(measure: fn(&Job) -> sateen::Result<()>) -> Result<(), Box<dyn Error>> {
    if std::env::args().any(|argument| argument == AS_RANK) {
        let job = Job::init()?;
        measure(&job)?;
        return Ok(job.finalize()?);
    }
    for (transport, shared_memory) in [("Shared memory", "on"), ("TCP", "off")] {
        println!("{transport}, 2 ranks");
        let mut job = Command::new(env!("CARGO_BIN_EXE_sateen"));
        job.args(["run", "-n", "2"]).arg(std::env::current_exe()?).arg(AS_RANK);
        job.env("SATEEN_PROVIDER", "tcp").env("SATEEN_SHARED_MEMORY", shared_memory);
        if !job.status()?.success() {
            return Err(format!("{transport}: the job failed").into());
        }
    }
    Ok(())
}

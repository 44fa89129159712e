//! Without a launcher: two ranks on this host, through shared memory and then through the provider.

use std::process::Stdio;

use sateen::ErrorKind;
use sateen_transport::fabric::Provider;
use sateen_transport::settings::Settings;
use serde_json::{Value, json};

use crate::report::{self, Fallible};
use crate::run::two_ranks;

/// Whether every job passed.
pub fn run(as_json: bool, settings: &Settings) -> Fallible<bool> {
    let mut shared_memory = Vec::from_iter(settings.shares_memory().then_some("on"));
    match Provider::select(&settings.selection(None)) {
        Ok(_) if settings.path == Some(sateen::Path::Direct) => {}
        Ok(_) => shared_memory.push("off"),
        Err(error)
            if settings.shares_memory()
                && settings.provider.is_none()
                && error.kind() == ErrorKind::Fabric =>
        {
            eprintln!("sateen: checking shared memory alone: {error}");
        }
        Err(error) => return Err(error.into()),
    }

    let (mut passed, mut jobs) = (true, Vec::new());
    for (index, setting) in shared_memory.into_iter().enumerate() {
        let mut launcher = two_ranks()?;
        launcher.args(std::env::args_os().skip(1));
        launcher.env("SATEEN_SHARED_MEMORY", setting).stdin(Stdio::null());
        if as_json {
            let output = launcher.stderr(Stdio::inherit()).output()?;
            passed &= output.status.success();
            // A job that failed in a call has printed nothing.
            let printed: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
            jobs.extend(printed["jobs"].as_array().into_iter().flatten().cloned());
        } else {
            report::print(if index == 0 { "" } else { "\n" })?;
            passed &= launcher.status()?.success();
        }
    }
    if as_json {
        report::print_json(&json!({ "passed": passed, "jobs": jobs }))?;
    }
    Ok(passed)
}

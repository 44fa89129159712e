//! `sateen tune`: times the native and packed paths over a sweep of block sizes, fits the planner's
//! cost model to the times, and saves its constants.

mod devices;
mod fit;
mod results;
mod support;
mod sweep;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use rustix::fs::{Access, access};
use sateen::JobOptions;
use sateen_transport::fabric::Provider;
use sateen_transport::planner::{Costs, Model, Reach};
use sateen_transport::tuning::Tuning;
use serde_json::json;

use self::fit::Point;
use self::sweep::Sample;
use crate::bench::cases::Operation;
use crate::report::{Fallible, Outcome, Report};
use crate::run::two_ranks;

const DEFAULT_FILE: &str = "sateen-tuning.toml";

#[derive(clap::Args)]
#[command(after_help = "Alone, it starts two ranks on this host. To measure a network, start it \
    under a launcher as one\nrank on each of two hosts. It measures the provider that \
    SATEEN_PROVIDER picks and the first\nrank's devices, and keeps what the file holds for others. If its measurements do not support\n\
    any constants for the provider, it saves none, and the exit status is 1.")]
pub struct Options {
    /// The file to write [default: that of SATEEN_TUNING, or sateen-tuning.toml]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Save nothing; compare the planner's present choices with the best forced path
    #[arg(long, conflicts_with = "output")]
    check: bool,

    /// Measure only this device: auto, cuda, opencl, cuda:N or opencl:N
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "auto", conflicts_with = "check")]
    device: Option<String>,

    /// Measure a few block sizes and no device, in about 2 seconds
    #[arg(long)]
    quick: bool,

    /// The time to spend on each figure
    #[arg(long, value_name = "N", default_value_t = 70, value_parser = clap::value_parser!(u16).range(1..))]
    milliseconds: u16,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(options: &Options) -> Outcome {
    let given = JobOptions::from_environment();
    let named = given.apply_valid().0.tuning_file;
    // The file may not exist yet, and other hosts need not see it.
    let job_options = given.set("tuning", "none").set("shared_memory", "off").set("path", "auto");
    let output = (!options.check)
        .then(|| options.output.clone().or(named.clone()).unwrap_or(DEFAULT_FILE.into()));

    if let (Some(name), Some(file)) = (&options.device, &output) {
        prepare_to_save(file)?;
        let mut all = Report { text: String::new(), json: json!({ "devices": [] }) };
        devices::tune(name, file, &mut all)?;
        return with_file(all, file)?.print(options.json);
    }

    let job = job_options.init()?;
    // Whatever would spoil the end is found before the measuring.
    let mut settings = job_options.apply()?;
    settings.tuning = match (&output, &named) {
        _ if job.rank() != 0 => Tuning::default(),
        (Some(output), _) => prepare_to_save(output)?,
        (None, Some(named)) => Tuning::load(named)?,
        (None, None) => Tuning::default(),
    };
    settings.provider = job.provider().map(Into::into).or(settings.provider);
    let provider = Provider::select(&settings.selection(None))?;
    if job.size() == 1 {
        job.finalize()?;
        return Err(two_ranks()?.args(std::env::args_os().skip(1)).exec().into());
    }

    let budget = Duration::from_millis(options.milliseconds.into());
    let (sweeps, reports) = (sweep::measure(&job, options.quick, budget)?, job.rank() == 0);
    job.finalize()?;
    if !reports {
        return Ok(ExitCode::SUCCESS);
    }
    let Some(output) = &output else {
        return results::compare(&provider, &settings, &sweep::merge(sweeps)).print(options.json);
    };
    settings.native_bytes = None;
    let (name, model) =
        (provider.name(), supported_model(&sweeps, Costs::new(&provider, &settings)));
    if let Ok(model) = model {
        Tuning::update(output, |tuning| _ = tuning.providers.insert(name.into(), model))?;
        settings.tuning.providers.insert(name.into(), model);
    }
    let mut all = results::compare(&provider, &settings, &sweep::merge(sweeps));
    all.json["unsupported"] = json!(model.as_ref().err());
    if !options.quick {
        devices::tune_all(output, &mut all);
    }
    let has_saved = model.is_ok() || all.json["devices"] != json!([]);
    if has_saved { with_file(all, output)? } else { all }.print(options.json)?;
    model.map(|_| ExitCode::SUCCESS).map_err(|why| {
        let longer = if options.quick { "leave out --quick" } else { "raise --milliseconds" };
        format!("saved no constants for {name}: {why}; use an idle machine, or {longer}").into()
    })
}

/// The constants that fit both sweeps, or why none should be saved. `costs` are those in force.
fn supported_model(sweeps: &[Vec<Sample>; 2], costs: Costs) -> Result<Model, String> {
    let reach = Reach::Registered { costs, atomics: false };
    let [put, get] = [Operation::Put, Operation::Get].map(|operation| {
        let of = |sweep: usize| sweeps[sweep].iter().filter(|it| it.case.operation == operation);
        let points = [0, 1].map(|sweep| Vec::from_iter(of(sweep).map(|it| Point::of(it, &costs))));
        let present =
            Vec::from_iter(of(0).map(|it| it.case.planned(&reach) == sateen::Path::Native));
        let all = points.concat();
        support::check([&points[0], &points[1]], &present)
            .map(|()| fit::refined(fit::prices(&all), &all))
            .map_err(|why| format!("for {}s, {why}", operation.name()))
    });
    Ok(Model { put: put?, get: get? })
}

fn with_file(mut all: Report, saved: &Path) -> Fallible<Report> {
    let file = std::path::absolute(saved)?;
    all.text += &format!("  Saved. Jobs use it with SATEEN_TUNING={}\n", file.display());
    all.json["file"] = json!(file.to_string_lossy());
    Ok(all)
}

fn prepare_to_save(file: &Path) -> Fallible<Tuning> {
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
    access(folder, Access::WRITE_OK).map_err(|cause| {
        format!("cannot write in {}: {cause}; name another file with --output", folder.display())
    })?;
    Ok(Tuning::load_to_update(file)?)
}

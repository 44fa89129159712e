//! `sateen bench`: latency and bandwidth by layout and path. Settings hold for a whole job, so it
//! starts itself as two ranks once for each route.

pub mod cases;
mod device;
mod progress;
mod ranks;
mod results;
mod route;
pub mod trial;

use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sateen::{ErrorKind, Path};
use sateen_transport::fabric::Provider;
use serde_json::json;

use crate::report::{self, Outcome, Report};
use results::Results;
use route::Route;

#[derive(clap::Args)]
#[command(after_help = "It starts its own two ranks on this host, for each path through shared \
    memory and through the\nprovider that SATEEN_PROVIDER picks. It sets SATEEN_SHARED_MEMORY and \
    SATEEN_PATH itself; other\nsettings apply. It fails if any data arrive wrong or take another \
    path.")]
pub struct Options {
    /// Measure a few cases, in about 3 seconds and not 20
    #[arg(long)]
    quick: bool,

    /// The time to spend on each figure [default: 250; 60 if quick; 3000 for progress]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    milliseconds: Option<u16>,

    /// Measure the kernels on a device instead: auto, cuda, opencl, cuda:N or opencl:N
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "auto")]
    device: Option<String>,

    /// Measure the service of a rank that computes, and the CPU time of an idle job, instead
    #[arg(long, conflicts_with_all = ["quick", "device", "json"])]
    progress: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Be one of the two ranks that measure the path in SATEEN_PATH
    #[arg(long, hide = true)]
    as_rank: bool,
}

impl Options {
    fn budget(&self) -> Duration {
        let usual = if self.progress {
            3000
        } else if self.quick {
            60
        } else {
            250
        };
        Duration::from_millis(self.milliseconds.unwrap_or(usual).into())
    }

    /// The launcher of two ranks with these options.
    fn ranks(&self, shared_memory: bool) -> std::io::Result<Command> {
        let mut ranks = crate::run::two_ranks()?;
        let milliseconds = self.budget().as_millis().to_string();
        ranks.args(["bench", "--as-rank", "--milliseconds", &milliseconds]).stdin(Stdio::null());
        ranks.args(self.quick.then_some("--quick")).args(self.progress.then_some("--progress"));
        ranks.env("SATEEN_SHARED_MEMORY", if shared_memory { "on" } else { "off" });
        Ok(ranks)
    }
}

pub fn main(options: &Options) -> Outcome {
    let (settings, cases) =
        (sateen::JobOptions::from_environment().apply()?, cases::list(options.quick)?);
    if let Some(name) = &options.device {
        let results = device::Results::measure(name, options.quick, options.budget())?;
        return Report { text: results.text(), json: results.json() }.print(options.json);
    }
    if options.progress {
        return measure_progress(options).map(|()| ExitCode::SUCCESS);
    }
    if options.as_rank {
        let path = settings.path.ok_or("--as-rank needs SATEEN_PATH")?;
        return ranks::run(&cases, path, options.budget()).map(|()| ExitCode::SUCCESS);
    }

    let mut routes = vec![Route::through_shared_memory(Path::Direct)];
    routes.extend((!options.quick).then(|| Route::through_shared_memory(Path::Packed)));
    match Provider::select(&settings.selection(None)) {
        Ok(provider) => routes.extend(
            [Path::Native, Path::Packed].map(|path| Route::through(&provider, &settings, path)),
        ),
        Err(error) if settings.provider.is_none() && error.kind() == ErrorKind::Fabric => {
            eprintln!("sateen: measuring shared memory alone: {error}");
        }
        Err(error) => return Err(error.into()),
    }

    let figures = |route: &Route| cases.iter().filter(|case| case.can_take(route.path)).count();
    // It draws only if standard error is a terminal.
    let progress = ProgressBar::new(routes.iter().map(figures).sum::<usize>() as u64)
        .with_style(ProgressStyle::with_template("  {bar:40} {pos}/{len}  {msg}")?)
        .with_finish(ProgressFinish::AndClear);
    let measure = |route: Route| route.measure(&cases, options, &progress).map(|all| (route, all));
    let columns = routes.into_iter().map(measure).collect::<Result<_, _>>()?;
    drop(progress);

    let results = Results { cases, columns };
    let json = json!({ "profile": env!("BUILD_PROFILE"), "results": results.json() });
    Report { text: results.text(), json }.print(options.json)
}

fn measure_progress(options: &Options) -> report::Fallible<()> {
    if options.as_rank {
        return progress::measure(options.budget());
    }
    for (transport, shared_memory) in [("Shared memory", true), ("The provider", false)] {
        report::print(&format!("{transport}, 2 ranks\n"))?;
        if !options.ranks(shared_memory)?.status()?.success() {
            return Err("the benchmark of progress failed".into());
        }
    }
    Ok(())
}

//! A transport with one path forced, and the job that measures it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use indicatif::ProgressBar;
use sateen::Path;
use sateen_transport::fabric::Provider;
use sateen_transport::planner::{Costs, Reach};
use sateen_transport::settings::Settings;

use super::Options;
use super::cases::Case;
use crate::report::Fallible;

pub struct Route {
    /// `shared memory`, or the provider's name.
    pub transport: String,
    pub path: Path,
    /// What the planner would know of the target if no path were forced.
    reach: Reach,
}

impl Route {
    pub fn through_shared_memory(path: Path) -> Self {
        Self { transport: "shared memory".into(), path, reach: Reach::Mapped }
    }

    pub fn through(provider: &Provider, settings: &Settings, path: Path) -> Self {
        let costs = Costs::new(provider, settings).forcing(None);
        let reach = Reach::Registered { costs, atomics: false };
        Self { transport: provider.name().into(), path, reach }
    }

    /// Whether the planner picks this route's path for `case` on this transport.
    pub fn is_planned(&self, case: &Case) -> bool {
        case.planned(&self.reach) == self.path
    }

    /// The seconds of each case that can take this route, from a job of two ranks.
    pub fn measure(
        &self,
        cases: &[Case],
        options: &Options,
        progress: &ProgressBar,
    ) -> Fallible<Vec<Option<f64>>> {
        progress.set_message(self.to_string());
        let mut ranks = options.ranks(matches!(self.reach, Reach::Mapped))?;
        let mut launcher =
            ranks.env("SATEEN_PATH", self.path.to_string()).stdout(Stdio::piped()).spawn()?;
        let mut figures = Vec::new();
        for line in launcher.stdout.take().into_iter().flat_map(|out| BufReader::new(out).lines()) {
            // A provider may print lines of its own.
            if let Ok(seconds) = line?.parse::<f64>() {
                figures.push(seconds);
                progress.inc(1);
            }
        }
        if !launcher.wait()?.success() {
            return Err(format!("the benchmark of {self} failed").into());
        }
        let mut figures = figures.into_iter();
        Ok(cases.iter().map(|case| case.can_take(self.path).then(|| figures.next())?).collect())
    }
}

impl std::fmt::Display for Route {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}, {}", self.transport, self.path)
    }
}

//! The two ranks of one route. Rank 0 acts on rank 1, and prints a line for each case once its
//! data and its path are confirmed.

use std::time::Duration;

use sateen::{Job, Path};

use super::cases::Case;
use super::trial::Trial;
use crate::report::{self, Fallible};

/// Prints the seconds that one operation takes, for each of `cases` that can take `path`.
pub fn run(cases: &[Case], path: Path, budget: Duration) -> Fallible<()> {
    let job = Job::init()?;
    for case in cases.iter().filter(|case| case.can_take(path)) {
        let seconds = measure(&job, case, path, budget)
            .map_err(|error| format!("{} of {}: {error}", case.operation.name(), case.name))?;
        if let Some(seconds) = seconds {
            report::print(&format!("{seconds}\n"))?;
        }
    }
    Ok(job.finalize()?)
}

fn measure(job: &Job, case: &Case, path: Path, budget: Duration) -> Fallible<Option<f64>> {
    let mut trial = Trial::new(job, case, path)?;
    let seconds = (job.rank() == 0).then(|| trial.time(budget)).transpose()?;
    trial.finish().map(|()| seconds)
}

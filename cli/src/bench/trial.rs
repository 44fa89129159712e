//! One case on one path, in a window of its own. Rank 0 acts on the last rank; the data and the
//! path are confirmed at the end.

use std::time::{Duration, Instant};

use sateen::{Counters, Job, Op, Path, Window};

use super::cases::{Case, Operation};
use crate::report::Fallible;

/// A budget is spent in about this many batches, of which the median counts.
const BATCHES: u32 = 16;

pub struct Trial<'a> {
    job: &'a Job,
    case: &'a Case,
    path: Path,
    window: Window,
    buffer: Vec<f64>,
    operations: u64,
}

impl<'a> Trial<'a> {
    /// Collective.
    pub fn new(job: &'a Job, case: &'a Case, path: Path) -> Fallible<Self> {
        let (buffer, target) = first_values(case);
        let is_target = job.rank() == job.size() - 1;
        let window = Window::allocate(job, if is_target { size_of_val(&target[..]) } else { 0 })?;
        if is_target {
            window.local().write(0, &target)?;
        }
        job.barrier()?;
        Ok(Self { job, case, path, window, buffer, operations: 0 })
    }

    /// For rank 0: the seconds that one operation takes.
    pub fn time(&mut self, budget: Duration) -> Fallible<f64> {
        let (before, rank) = (self.job.counters(), self.job.size() - 1);
        let (seconds, count) =
            time(budget, || perform(&self.window, rank, self.case, &mut self.buffer))?;
        self.operations += count;
        confirm_path(&before, &self.job.counters(), self.path, count).map(|()| seconds)
    }

    /// Checks both sides. Collective.
    pub fn finish(self) -> Fallible<()> {
        let (mut operations, (mut origin, mut target)) =
            ([self.operations], first_values(self.case));
        self.job.broadcast(0, &mut operations)?;
        predict(self.case, operations[0], &mut origin, &mut target);
        if self.job.rank() == 0 {
            compare("origin", &self.buffer, &origin)?;
        } else if self.job.rank() == self.job.size() - 1 {
            let mut found = vec![0.0; target.len()];
            self.window.local().read(0, &mut found)?;
            compare("target", &found, &target)?;
        }
        Ok(self.window.free()?)
    }
}

/// The origin and the target: small whole numbers, whose sums are exact.
fn first_values(case: &Case) -> (Vec<f64>, Vec<f64>) {
    let span = case.layout.bounds().end as usize / size_of::<f64>();
    let origin = (0..case.layout.elements()).map(|index| 1.0 + index as f64);
    (origin.collect(), (0..span).map(|index| -1.0 - index as f64).collect())
}

/// One operation, complete at the target.
fn perform(window: &Window, rank: usize, case: &Case, buffer: &mut [f64]) -> sateen::Result<()> {
    match case.operation {
        Operation::Put => window.put(&*buffer, rank, 0, &case.layout)?,
        Operation::Accumulate => window.accumulate(&*buffer, rank, 0, &case.layout, Op::Sum)?,
        Operation::Get => return window.get(buffer, rank, 0, &case.layout),
    }
    window.flush(rank)
}

/// The median seconds of one call of `work`, and the number of calls made.
pub fn time(
    budget: Duration,
    mut work: impl FnMut() -> sateen::Result<()>,
) -> Fallible<(f64, u64)> {
    // The first call connects, maps pages and sends lists.
    work()?;
    let (began, mut calls, mut batch, mut times) = (Instant::now(), 1, 1, Vec::new());
    loop {
        let batch_began = Instant::now();
        (0..batch).try_for_each(|_| work())?;
        let (took, is_last) = (batch_began.elapsed(), began.elapsed() >= budget);
        calls += batch;
        if took >= budget / (2 * BATCHES) || is_last {
            times.push(took.as_secs_f64() / batch as f64);
        } else {
            batch *= 2;
        }
        if is_last {
            times.sort_by(f64::total_cmp);
            return Ok((times[(times.len() - 1) / 2], calls));
        }
    }
}

fn confirm_path(before: &Counters, after: &Counters, path: Path, count: u64) -> Fallible<()> {
    match after.operations(path) - before.operations(path) {
        taken if taken == count => Ok(()),
        taken => Err(format!("{taken} of {count} operations took the {path} path").into()),
    }
}

/// What `count` operations leave on both sides, worked out element by element.
fn predict(case: &Case, count: u64, origin: &mut [f64], target: &mut [f64]) {
    let indices = case.layout.blocks().flat_map(|block| {
        let first = block.offset as usize / size_of::<f64>();
        first..first + block.bytes / size_of::<f64>()
    });
    for (value, index) in origin.iter_mut().zip(indices) {
        match case.operation {
            Operation::Put => target[index] = *value,
            Operation::Get => *value = target[index],
            Operation::Accumulate => target[index] += count as f64 * *value,
        }
    }
}

fn compare(side: &str, found: &[f64], expected: &[f64]) -> Fallible<()> {
    match found.iter().zip(expected).enumerate().find(|(_, (found, expected))| found != expected) {
        None => Ok(()),
        Some((index, (found, expected))) => {
            Err(format!("element {index} of the {side} is {found}, not {expected}").into())
        }
    }
}

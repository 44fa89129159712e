//! The two ranks of one route. Rank 0 acts on rank 1, and prints a line for each case once its
//! data and its path are confirmed.

use std::time::{Duration, Instant};

use sateen::{Counters, Job, Op, Path, Window};

use super::cases::{Case, Operation};
use crate::{Fallible, report};

const TARGET: usize = 1;
/// A case's time is spent in about this many batches, of which the median counts.
const BATCHES: u32 = 16;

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
    // Small whole numbers, whose sums are exact.
    let span = case.layout.bounds().end as usize / size_of::<f64>();
    let mut target: Vec<f64> = (0..span).map(|index| -1.0 - index as f64).collect();
    let mut origin: Vec<f64> =
        (0..case.layout.elements()).map(|index| 1.0 + index as f64).collect();
    let is_target = job.rank() == TARGET;
    let window = Window::allocate(job, if is_target { size_of_val(&target[..]) } else { 0 })?;
    if is_target {
        window.local().write(0, &target)?;
    }
    job.barrier()?;

    let (mut seconds, mut operations) = (None, [0]);
    if !is_target {
        let (before, mut buffer) = (job.counters(), origin.clone());
        let (median, count) = time(budget, || perform(&window, case, &mut buffer))?;
        confirm_path(&before, &job.counters(), path, count)?;
        predict(case, count, &mut origin, &mut target);
        compare("origin", &buffer, &origin)?;
        (seconds, operations) = (Some(median), [count]);
    }
    job.broadcast(0, &mut operations)?;
    if is_target {
        let mut found = vec![0.0; span];
        window.local().read(0, &mut found)?;
        predict(case, operations[0], &mut origin, &mut target);
        compare("target", &found, &target)?;
    }
    window.free()?;
    Ok(seconds)
}

/// One operation, complete at the target.
fn perform(window: &Window, case: &Case, buffer: &mut [f64]) -> sateen::Result<()> {
    match case.operation {
        Operation::Put => window.put(&*buffer, TARGET, 0, &case.layout)?,
        Operation::Accumulate => window.accumulate(&*buffer, TARGET, 0, &case.layout, Op::Sum)?,
        Operation::Get => return window.get(buffer, TARGET, 0, &case.layout),
    }
    window.flush(TARGET)
}

/// The median seconds of one call of `work`, and the number of calls made.
fn time(budget: Duration, mut work: impl FnMut() -> sateen::Result<()>) -> Fallible<(f64, u64)> {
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

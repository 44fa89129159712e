//! Counts primes with work stealing. Each rank has a queue of tasks, which is just a counter. A rank
//! that has emptied its own takes tasks from the others, while they compute and without their help.
//!
//! Run it with `sateen run -n RANKS`.

use std::ops::Range;

use sateen::{Job, Op, Result, Window};

const TASKS: u64 = 100;
const NUMBERS_PER_TASK: u64 = 10_000;
const PRIMES_BELOW_A_MILLION: u64 = 78_498;

fn main() -> Result<()> {
    let job = Job::init()?;
    let counters = Window::allocate(&job, size_of::<u64>())?;

    let (mut runs, mut primes, mut stolen) = ([0_u64; TASKS as usize], 0, 0);
    for owner in (job.rank()..job.size()).chain(0..job.rank()) {
        while let Some(task) = take_task(&counters, owner)? {
            let numbers = task * NUMBERS_PER_TASK..(task + 1) * NUMBERS_PER_TASK;
            primes += numbers.filter(|&number| is_prime(number)).count() as u64;
            runs[task as usize] += 1;
            stolen += u64::from(owner != job.rank());
        }
    }

    let mut totals = [primes, stolen];
    job.all_reduce(&mut totals, Op::Sum)?;
    job.all_reduce(&mut runs, Op::Sum)?;
    let [primes, stolen] = totals;
    assert_eq!(runs, [1; TASKS as usize]);
    assert_eq!(primes, PRIMES_BELOW_A_MILLION);
    if job.rank() == 0 {
        println!(
            "{primes} primes below a million; each of {TASKS} tasks ran once, {stolen} of them stolen"
        );
    }
    counters.free()?;
    job.finalize()
}

/// The next task of `owner`. The addition is atomic, so no two ranks get the same one.
fn take_task(counters: &Window, owner: usize) -> Result<Option<u64>> {
    let taken = counters.fetch_op(1_u64, owner, 0, Op::Sum)?;
    Ok(queue_of(owner, counters.team().size()).nth(taken as usize))
}

/// The queues are equally long, but later tasks take longer.
fn queue_of(rank: usize, ranks: usize) -> Range<u64> {
    let first = |rank: usize| rank as u64 * TASKS / ranks as u64;
    first(rank)..first(rank + 1)
}

fn is_prime(number: u64) -> bool {
    let mut divisor = 2;
    while divisor * divisor <= number && !number.is_multiple_of(divisor) {
        divisor += 1 + divisor % 2;
    }
    number >= 2 && divisor * divisor > number
}

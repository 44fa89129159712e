//! `sateen bench --progress`: the time of an accumulate to a rank that computes, and the CPU that an
//! idle job uses.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use sateen::{Job, Layout, Op, Primitive, Window};

use crate::report::{self, Fallible};

/// Runs in both ranks. Each measurement takes `period`.
pub fn measure(period: Duration) -> Fallible<()> {
    let job = Job::init()?;
    // Through shared memory, the target takes no part.
    if job.provider().is_some() {
        accumulate_to_busy_rank(&job, "back to back", Duration::ZERO, period)?;
        accumulate_to_busy_rank(&job, "5 ms apart", Duration::from_millis(5), period)?;
    }
    idle(&job, "both ranks asleep", period)?;
    idle(&job, "one asleep, one in a barrier", period * job.rank() as u32)?;
    Ok(job.finalize()?)
}

/// Rank 0 adds to a word of rank 1, which spins on a second word until rank 0 sets that.
fn accumulate_to_busy_rank(
    job: &Job,
    name: &str,
    pause: Duration,
    period: Duration,
) -> Fallible<()> {
    const SUM: usize = 0;
    const STOP: usize = 64;
    let (window, word) = (Window::allocate(job, 128)?, Layout::contiguous(Primitive::U64, 1)?);
    if job.rank() == 1 {
        let mut stop = [0_u64];
        while stop == [0] {
            window.local().read(STOP, &mut stop)?;
        }
        return Ok(window.free()?);
    }

    let (began, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || began.elapsed() < period {
        sleep(pause);
        let call_began = Instant::now();
        window.accumulate(&[1_u64], 1, SUM, &word, Op::Sum)?;
        window.flush(1)?;
        times.push(call_began.elapsed());
    }
    let (count, sum) = (times.len(), window.fetch::<u64>(1, SUM)?);
    if sum != count as u64 {
        return Err(format!("{count} accumulates of 1 gave {sum}").into());
    }
    window.swap(1_u64, 1, STOP)?;

    times.sort();
    let mean = times.iter().sum::<Duration>() / count as u32;
    let [median, slow, worst] = [count / 2, count * 99 / 100, count - 1].map(|index| times[index]);
    report::print(&format!(
        "  accumulate and flush to a busy rank, {name}: mean {mean:.1?}, median {median:.1?}, \
         99% {slow:.1?}, worst {worst:.1?} of {count}\n"
    ))?;
    Ok(window.free()?)
}

/// This rank sleeps for `rest`, and then waits in a barrier.
fn idle(job: &Job, name: &str, rest: Duration) -> Fallible<()> {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    job.barrier()?;
    let (began, used) = (Instant::now(), cpu_time()?);
    sleep(rest);
    job.barrier()?;
    let mut percent = [100.0 * (cpu_time()? - used).div_duration_f64(began.elapsed())];
    job.all_reduce(&mut percent, Op::Sum)?;
    if job.rank() == 0 {
        report::print(&format!("  {name}: {:.3}% of a core together\n", percent[0]))?;
    }
    Ok(())
}

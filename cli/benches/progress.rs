//! What the progress thread gives and costs: the time of an accumulate to a rank that computes, and
//! the CPU that an idle job uses.
//!
//! `cargo bench --bench progress` starts the ranks itself, bound to cores as `sateen run` binds them.

mod support;

use std::sync::atomic::{AtomicU64, Ordering::Acquire};
use std::thread::sleep;
use std::time::{Duration, Instant};

use sateen::{Job, Layout, Op, Primitive, Result, Window};

/// The length of each measurement.
const PERIOD: Duration = Duration::from_secs(3);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    support::on_each_transport(measure)
}

fn measure(job: &Job) -> Result<()> {
    // Through shared memory, the target takes no part.
    if job.provider().is_some() {
        accumulate_to_busy_rank(job, "back to back", Duration::ZERO)?;
        accumulate_to_busy_rank(job, "5 ms apart", Duration::from_millis(5))?;
    }
    idle(job, "both ranks asleep", || {
        sleep(PERIOD);
        Ok(())
    })?;
    idle(job, "one asleep, one in a barrier", || {
        if job.rank() == 0 {
            sleep(PERIOD);
        }
        job.barrier()
    })
}

/// Rank 0 adds to a word of rank 1, which spins on a second word until rank 0 sets that.
fn accumulate_to_busy_rank(job: &Job, name: &str, pause: Duration) -> Result<()> {
    const SUM: usize = 0;
    const STOP: usize = 64;
    let (window, word) = (Window::allocate(job, 128)?, Layout::contiguous(Primitive::U64, 1)?);
    if job.rank() == 1 {
        // SAFETY: the word is aligned, and lies in the window, which outlives the loop.
        let stop = unsafe { AtomicU64::from_ptr(window.local().as_ptr().add(STOP).cast()) };
        while stop.load(Acquire) == 0 {
            std::hint::spin_loop();
        }
        return window.free();
    }

    let (began, mut times) = (Instant::now(), Vec::new());
    while began.elapsed() < PERIOD {
        sleep(pause);
        let call_began = Instant::now();
        window.accumulate(&[1_u64], 1, SUM, &word, Op::Sum)?;
        window.flush(1)?;
        times.push(call_began.elapsed());
    }
    let count = times.len();
    assert_eq!(window.fetch::<u64>(1, SUM)?, count as u64);
    window.swap(1_u64, 1, STOP)?;

    times.sort();
    let mean = times.iter().sum::<Duration>() / count as u32;
    let [median, slow, worst] = [count / 2, count * 99 / 100, count - 1].map(|index| times[index]);
    println!(
        "  accumulate and flush to a busy rank, {name}: mean {mean:.1?} (wanted: 1 ms or less); \
         median {median:.1?}, 99% {slow:.1?}, worst {worst:.1?} of {count}"
    );
    window.free()
}

fn idle(job: &Job, name: &str, rest: impl FnOnce() -> Result<()>) -> Result<()> {
    job.barrier()?;
    let (began, used) = (Instant::now(), cpu_time());
    rest()?;
    let mut percent = [100.0 * (cpu_time() - used).div_duration_f64(began.elapsed())];
    job.all_reduce(&mut percent, Op::Sum)?;
    if job.rank() == 0 {
        println!("  {name}: {:.3}% of a core together (wanted: under 1%)", percent[0]);
    }
    Ok(())
}

/// What all threads of this process have used.
fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the call.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

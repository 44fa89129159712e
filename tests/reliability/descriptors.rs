//! One rank's want of file descriptors is an error on every rank, at whichever step it strikes.
//! While the hard limit allows, there is no want: the soft limit rises.

use std::fs::File;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sateen::{Context, Forest, Job, Op, Result, Root, Window, WindowOptions};
use sateen_transport::bootstrap;
use testkit::harm::{resume, stop};
use testkit::rank::{dense, job_through};
use testkit::settings::{SHM, TCP};
use testkit::{job, side_by_side};

use crate::harm::limited;

const SHORT: usize = 1;

const LIMIT: u64 = 200;

/// Takes all the descriptors under the soft limit but `spare`.
fn take_all_but(spare: usize) -> Vec<File> {
    let mut files: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
    files.truncate(files.len() - spare);
    files
}

/// Runs `work` with only `spare` descriptors free, and no way to get more, if `short`.
fn with_spare<T>(short: bool, spare: usize, work: impl FnOnce() -> T) -> T {
    if !short {
        return work();
    }
    setrlimit(Resource::Nofile, Rlimit { current: Some(LIMIT), maximum: Some(LIMIT) }).unwrap();
    let _files = take_all_but(spare);
    work()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    StartUp,
    /// Every rank opens a context to the next.
    Contexts,
    /// Only a peer does, to the rank that is short.
    PeersContext,
    /// Ranks 1 and 2 have no link yet, in this and the next.
    Team,
    Forest,
}

fn take(step: Step, job: &Job, window: &Window) -> Result<()> {
    match step {
        Step::StartUp => {}
        Step::PeersContext if job.rank() != 0 => {}
        Step::Contexts | Step::PeersContext => {
            let next = (job.rank() + 1) % job.size();
            window.on(&Context::new(job)?)?.fetch_op(1_u64, next, 0, Op::Sum)?;
        }
        Step::Team => {
            let pair = job.split(Some((job.rank() == 0).into()), 0)?.unwrap();
            pair.barrier()?;
        }
        Step::Forest => {
            let forest = Forest::new(job, 1, None, &[Root { rank: 2, index: 0 }])?;
            (0..3).try_for_each(|_| forest.reduce(1, &[1_u8], &mut [0], Op::Sum))?;
        }
    }
    Ok(())
}

/// The ranks meet again through the launcher, so that no rank's exit ends another's wait.
fn run_short(job: testkit::Launch, step: Step, spare: usize, must_fail: bool) {
    job.run(|| {
        let mut launcher = bootstrap::from_environment(Duration::MAX).unwrap();
        let rank = launcher.rank();
        let job = with_spare(rank == SHORT && step == Step::StartUp, spare, || {
            job_through(&mut *launcher, |_| ())
        });
        let window = job
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|job| Ok((job, WindowOptions::new().adopt(job, vec![0_u64])?)));
        let outcome = window.and_then(|(job, window)| {
            let short = rank == SHORT && step != Step::StartUp;
            with_spare(short, spare, || {
                // Not before the descriptors are gone.
                launcher.all_gather(&[0]).unwrap();
                let taken = take(step, job, &window);
                // A failure that this rank alone has seen is its to pass on.
                let mut failures = [u8::from(taken.is_err())];
                let told = job.all_reduce(&mut failures, Op::Max);
                // With its descriptors back, a rank that has left could still serve a late request.
                launcher.all_gather(&[0]).unwrap();
                taken.and(told).map(|()| failures == [0])
            })
        });
        println!("rank {rank}, {step:?} with {spare} to spare: {outcome:?}");
        let worked = launcher.all_gather(&[u8::from(matches!(outcome, Ok(true)))]).unwrap();
        assert!(worked == [0; 3] || worked == [1; 3] && !must_fail, "{worked:?}");
        if let (SHORT, Err(error)) = (rank, outcome) {
            assert!(error.to_string().contains("ulimit -n"), "{error}");
        }
    });
}

const LATER_STEPS: [Step; 4] = [Step::Contexts, Step::PeersContext, Step::Team, Step::Forest];

#[test]
fn a_want_of_descriptors_at_any_step_fails_every_rank_on_shared_memory() {
    let start_up = (0..10).map(|spare| (Step::StartUp, spare));
    let later = LATER_STEPS.into_iter().flat_map(|step| (0..3).map(move |spare| (step, spare)));
    side_by_side(start_up.chain(later), |(step, spare)| {
        run_short(job(3), step, spare, spare == 0);
    });
}

#[test]
fn a_want_of_descriptors_at_any_step_fails_every_rank_on_tcp() {
    let cases = LATER_STEPS.map(|step| (step, 0)).into_iter().chain([(Step::StartUp, 6)]);
    side_by_side(cases, |(step, spare)| run_short(job(3).over_tcp(), step, spare, true));
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_a_want_of_descriptors_at_any_step_fails_every_rank_on_tcp() {
    for spare in (0..24).step_by(4) {
        let start_up = (spare..spare + 4).map(|spare| (Step::StartUp, spare));
        let contexts = (spare / 2..spare / 2 + 2).map(|spare| (Step::Contexts, spare));
        side_by_side(start_up.chain(contexts), |(step, spare)| {
            run_short(job(3).over_tcp().hosts(1 + spare % 3), step, spare, spare == 0);
        });
    }
}

/// A full queue towards a stopped peer must not pass for a connection that cannot be made.
#[test]
fn a_rank_without_descriptors_awaits_a_stopped_peer() {
    const WORDS: usize = 2 << 20;
    side_by_side([TCP, SHM], |settings| {
        job(2).with(settings).env("SATEEN_CHUNK_BYTES", "4096").run_as_rank(|me| {
            let (window, peer) = (Window::allocate(me, 8 * WORDS).unwrap(), me.process_of(1));
            let (ones, all) = (vec![1_u64; WORDS], dense::<u64>(WORDS));
            if me.rank() == 0 {
                stop(peer);
                std::thread::scope(|threads| {
                    threads.spawn(|| (std::thread::sleep(Duration::from_secs(5)), resume(peer)));
                    with_spare(true, 0, || window.accumulate(&ones, 1, 0, &all, Op::Sum)).unwrap();
                });
            }
            assert!(me.settled::<u64>(&window).iter().all(|&sum| sum == me.rank() as u64));
        });
    });
}

#[test]
fn a_window_without_a_descriptor_fails_on_every_rank_and_the_job_goes_on() {
    side_by_side([job(3), job(2).over_tcp()], |job| {
        job.run_as_rank(|me| {
            // The first rank makes the memory, and the others open it.
            for short in [0, 1] {
                let window = with_spare(me.rank() == short, 0, || Window::allocate(me, 4096));
                let words = ["Too many open files", "ulimit -n"];
                testkit::rank::refused(window, sateen::ErrorKind::System, &words);
            }
            Window::allocate(me, 4096).unwrap().free().unwrap();
        });
    });
}

/// Before each step, one rank's program takes every descriptor that the soft limit allows.
#[test]
fn the_soft_limit_rises_when_it_is_reached_and_only_then() {
    let soft_limit = || getrlimit(Resource::Nofile).current.unwrap();
    side_by_side([job(3), job(3).with(&TCP[..1]).hosts(3)], |launch| {
        launch.run(|| {
            let is_short = std::env::var("PMI_RANK") == Ok(SHORT.to_string());
            let step = |work: &mut dyn FnMut()| {
                limited(Resource::Nofile, LIMIT as usize, || {
                    let _files = is_short.then(|| take_all_but(0));
                    work();
                    assert!(is_short || soft_limit() == LIMIT);
                })
            };
            let (mut job, mut window) = (None, None);
            step(&mut || job = Some(Job::init().unwrap()));
            let job = job.unwrap();
            step(&mut || window = Some(Window::allocate(&job, 8).unwrap()));
            step(&mut || window = Some(WindowOptions::new().adopt(&job, vec![0_u64]).unwrap()));
            for later in LATER_STEPS {
                step(&mut || {
                    let taken = job.barrier().and(take(later, &job, window.as_ref().unwrap()));
                    taken.and(job.barrier()).unwrap();
                });
            }
            job.finalize().unwrap();
        });
    });
}

//! One rank ends the whole job with a status, under every launcher and however the job started.

use std::time::Duration;

use sateen::Job;
use sateen_transport::bootstrap;
use testkit::launchers::{mpich, open_mpi, slurm};
use testkit::{Launch, job, side_by_side};

/// Rank 1 aborts, while rank 0 waits for it and any others compute.
fn abort_beside_others(job: &Job, status: i32) {
    job.barrier().unwrap();
    match job.rank() {
        0 if job.size() > 1 => _ = job.barrier(),
        0 | 1 => {
            print!("last words");
            job.abort(status)
        }
        _ => std::thread::sleep(Duration::from_secs(600)),
    }
    println!("survived");
}

fn ends_with(status: i32, launch: &Option<Launch>, body: impl Fn(i32)) {
    if let Some(outcome) = launch.clone().and_then(|launch| launch.outcome(|| body(status))) {
        assert_eq!(outcome.status.code(), Some(status), "{outcome}");
        assert!(outcome.stdout.contains("last words"), "{outcome}");
        assert!(!outcome.stdout.contains("survived"), "{outcome}");
    }
}

fn ends_with_each_status(launch: Option<Launch>, body: impl Fn(i32) + Sync) {
    side_by_side([0, 7], |status| ends_with(status, &launch, &body));
}

fn joined(status: i32) {
    abort_beside_others(&Job::init().unwrap(), status);
}

fn from_all_gather() -> Job {
    let mut launcher = bootstrap::from_environment(Duration::MAX).unwrap();
    let job = Job::from_all_gather(launcher.rank(), launcher.size(), |mine, all| {
        launcher.all_gather(mine).map(|gathered| all.copy_from_slice(&gathered))
    });
    job.unwrap()
}

#[test]
fn under_sateen_run_hydra_and_mpirun() {
    for launch in [Some(job(3).keep_going()), mpich(3), open_mpi(3)] {
        ends_with_each_status(launch, joined);
    }
}

#[test]
fn from_c() {
    let program = testkit::compile_c("tests/c/abort.c");
    for status in [0, 7] {
        let outcome = job(3).program(&program, &[&status.to_string()]);
        assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(status), "last words"));
    }
    assert_eq!(job(1).env("SATEEN_PATH", "fast").program(&program, &["0"]).status.code(), Some(9));
}

#[test]
fn under_slurm() {
    for plugin in ["pmi2", "pmix"] {
        ends_with_each_status(slurm(3, plugin), joined);
    }
}

/// Slurm cannot keep the status then.
#[test]
fn a_job_of_some_of_slurms_tasks_ends_them_all() {
    side_by_side(["pmi2", "pmix"], |plugin| {
        let outcome = slurm(2, plugin).and_then(|launch| {
            launch.outcome(|| {
                if from_all_gather().rank() == 0 {
                    let alone = |mine: &[u8], all: &mut [u8]| {
                        all.copy_from_slice(mine);
                        Ok::<_, sateen::Error>(())
                    };
                    Job::from_all_gather(0, 1, alone).unwrap().abort(0);
                }
                std::thread::sleep(Duration::from_secs(20));
                println!("survived");
            })
        });
        assert!(outcome.is_none_or(|it| !it.status.success() && !it.stdout.contains("survived")));
    });
}

/// As under `mpirun` in a Slurm step, PMI_FD comes without its socket. The number is then reused.
#[test]
fn a_stale_pmi_descriptor_is_passed_over() {
    use std::os::fd::AsRawFd;
    let launch = open_mpi(2).map(|it| it.env("PMI_FD", "200").env("PMI_JOBID", "1"));
    ends_with(7, &launch, |status| {
        let (ours, mut other) = std::os::unix::net::UnixStream::pair().unwrap();
        // SAFETY: nothing has this number.
        assert_eq!(unsafe { libc::dup2(ours.as_raw_fd(), 200) }, 200);
        std::thread::spawn(move || {
            std::io::Read::read_exact(&mut other, &mut [0]).unwrap();
            std::process::exit(99);
        });
        joined(status);
    });
}

#[test]
fn alone_where_no_failure_becomes_a_success() {
    let alone = job(1).launcher(["sh", "-c", r#"shift 2; exec "$@""#, "sh"]);
    ends_with_each_status(Some(alone.clone()), joined);
    if let Some(outcome) = alone.outcome(|| joined(256)) {
        assert_eq!(outcome.status.code(), Some(1));
    }
}

#[test]
fn with_no_launcher_to_ask_every_rank_exits_with_the_status() {
    for launch in [job(3), job(3).over_tcp()] {
        let launch = launch.shell(r#""$@"; echo "status $?""#);
        let outcome = launch.outcome(|| {
            let job = from_all_gather();
            let socket = std::env::var("PMI_FD").unwrap().parse().unwrap();
            // SAFETY: nothing uses the launcher's socket any more.
            unsafe { libc::close(socket) };
            abort_beside_others(&job, 7);
        });
        if let Some(outcome) = outcome {
            assert_eq!(outcome.stdout.matches("status 7").count(), 3, "{outcome}");
        }
    }
}

#[test]
fn all_ranks_may_abort_at_once() {
    ends_with_each_status(slurm(3, "pmi2"), |status| {
        let job = Job::init().unwrap();
        println!("last words");
        job.barrier().unwrap();
        job.abort(status)
    });
}

#[test]
fn the_launcher_ends_a_rank_that_makes_no_progress() {
    let manual = job(3).env("SATEEN_PROGRESS", "manual");
    ends_with_each_status(Some(manual), |status| abort_beside_others(&from_all_gather(), status));
}

#[cfg(feature = "mpi")]
#[test]
fn a_job_from_a_communicator_ends_the_mpi_job() {
    // In turn, since the clusters number their jobs alike, and Open MPI names its files by that.
    for launch in [open_mpi(3), slurm(3, "pmix")] {
        for status in [0, 7] {
            ends_with(status, &launch, |status| {
                let universe = mpi::initialize().unwrap();
                abort_beside_others(&Job::from_mpi(&universe.world()).unwrap(), status);
            });
        }
    }
}

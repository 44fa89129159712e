//! One unchanged program under every launcher, and a clear refusal under those that cannot be joined.

use std::time::Duration;

use sateen::{ErrorKind, Layout, Op, Primitive, Window};
use sateen_transport::bootstrap;
use testkit::launchers::{mpich, open_mpi, slurm};
use testkit::{Lack, Launch, job, needs_program, skip};

/// Puts to both neighbours and adds into rank 0, checks what arrived, and ends the job.
fn exchange(job: sateen::Job, size: usize) {
    assert_eq!(job.size(), size);
    let (rank, one) = (job.rank(), Layout::contiguous(Primitive::U64, 1).unwrap());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    let window = Window::allocate(&job, 3 * 8).unwrap();
    window.put(&[rank as u64 + 1], right, 0, &one).unwrap();
    window.put(&[rank as u64 + 1], left, 8, &one).unwrap();
    window.accumulate(&[1_u64], 0, 16, &one, Op::Sum).unwrap();
    window.flush_all().unwrap();
    job.barrier().unwrap();
    let mut arrived = [0_u64; 3];
    window.local().read(0, &mut arrived).unwrap();
    assert_eq!(arrived, [left + 1, right + 1, if rank == 0 { size } else { 0 }].map(|n| n as u64));
    window.free().unwrap();
    job.finalize().unwrap();
}

/// `launch` gives a job of so many ranks, which `protocol` joins.
fn starts_jobs(protocol: &str, launch: impl Fn(usize) -> Option<Launch>) {
    let (Some(two), Some(three)) = (launch(2), launch(3)) else { return };
    three.clone().run(|| exchange(sateen::Job::init().unwrap(), 3));
    three.run(|| gathers_in_rank_order_and_is_joined_once(protocol));
    a_rank_that_never_joins_hangs_no_launcher(two);
}

fn gathers_in_rank_order_and_is_joined_once(protocol: &str) {
    let mut launcher = bootstrap::from_environment(Duration::MAX).unwrap();
    assert_eq!((launcher.name(), launcher.size()), (protocol, 3));
    for length in [1, 1500, 0, 320] {
        let part = |rank: usize| (0..length).map(move |at| (at * 7 + rank) as u8);
        let all = launcher.all_gather(&part(launcher.rank()).collect::<Vec<_>>()).unwrap();
        assert_eq!(all, (0..3).flat_map(part).collect::<Vec<_>>());
    }
    let again = sateen::Job::init().unwrap_err();
    assert!(again.to_string().contains("already joined"), "{again}");
    launcher.finish().unwrap();
}

fn a_rank_that_never_joins_hangs_no_launcher(job: Launch) {
    let outcome = job.env("SATEEN_JOIN_SECONDS", "1").outcome(|| {
        let is_second = |name| std::env::var(name).is_ok_and(|rank| rank == "1");
        if !is_second("PMI_RANK") && !is_second("PMIX_RANK") {
            eprintln!("refused: {}", sateen::Job::init().unwrap_err());
            std::process::exit(1);
        }
    });
    let Some(outcome) = outcome else { return };
    // Open MPI may notice first, and end the job in its own words.
    let reason = if outcome.stderr.contains("refused: ") { "exited before" } else { "rank 1" };
    outcome.failure(reason);
}

#[test]
fn one_program_runs_under_every_launcher() {
    starts_jobs("PMI-1", |ranks| Some(job(ranks)));
    starts_jobs("PMI-1", mpich);
    starts_jobs("PMIx", open_mpi);
}

#[test]
fn one_program_runs_under_slurm() {
    starts_jobs("PMI-1", |ranks| slurm(ranks, "pmi2"));
    starts_jobs("PMIx", |ranks| slurm(ranks, "pmix"));
}

#[test]
fn slurm_without_a_protocol_is_refused_with_the_remedy() {
    for job in ["none", "cray_shasta"].into_iter().filter_map(|plugin| slurm(2, plugin)) {
        job.run(|| {
            let error = sateen::Job::init().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Launcher);
            assert!(error.to_string().contains("srun --mpi=pmi2"), "{error}");
        });
    }
}

#[test]
fn one_task_is_a_job_under_any_of_slurm_s_plug_ins() {
    for job in ["cray_shasta", "pmi2", "pmix"].into_iter().filter_map(|plugin| slurm(1, plugin)) {
        job.run(|| exchange(sateen::Job::init().unwrap(), 1));
    }
}

#[test]
fn slurm_s_libpmix_is_found_without_the_loader_or_the_parent() {
    let Some(job) = slurm(2, "pmix") else { return };
    // Debian keeps the library in a folder of its own, and links to it from the loader's.
    let folder = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    if !std::path::Path::new(&folder).join("pmix2/lib/libpmix.so.2").exists() {
        return skip(Lack::Software, "libpmix is not laid out as on Debian");
    }
    let layers = format!("lowerdir={folder},upperdir=/mnt/upper,workdir=/mnt/work");
    // The shell stays as the parent, and has no libpmix.
    let script = format!(
        r#"mount -t tmpfs layers /mnt && mkdir /mnt/upper /mnt/work &&
        mount -t overlay -o "{layers}" hidden {folder} && rm {folder}/libpmix.so* && "$@"; exit"#
    );
    let job = job.wrapper(["unshare", "--mount", "sh", "-c", &script, "sh"]);
    job.run(|| exchange(sateen::Job::init().unwrap(), 2));
}

#[test]
fn variables_of_a_launcher_that_is_not_there_are_refused() {
    let cases: [(&[&str], &str); 5] = [
        (&["PMI_FD=999"], "PMI_FD=999 names no socket"),
        (&["PMI_FD=0"], "PMI_FD=0 names no socket"),
        (&["PMI_RANK=2"], "do not give a rank"),
        (&["-u", "PMI_FD"], "PMI_SIZE=2"),
        (&["-u", "PMI_FD", "PMIX_NAMESPACE=gone", "PMIX_RANK=0"], "PMIx"),
    ];
    for (changes, expected) in cases {
        job(2).wrapper(["env"]).wrapper(changes).run(|| {
            let error = sateen::Job::init().unwrap_err();
            assert!(
                error.kind() == ErrorKind::Launcher && error.to_string().contains(expected),
                "{error}"
            );
        });
    }
}

#[test]
fn without_a_launcher_a_program_is_a_job_of_one_rank() {
    // It drops the `-n 1` that follows a launcher.
    job(1).launcher(["sh", "-c", r#"shift 2; exec "$@""#, "sh"]).run(|| {
        exchange(sateen::Job::init().unwrap(), 1);
        exchange(sateen::Job::init().unwrap(), 1);
    });
}

#[test]
fn sixty_four_ranks_exchange_with_their_neighbours() {
    // Debian's libfabric 1.17 takes several times longer to load.
    let quick_to_load = std::env::var_os("TEST_LIBFABRIC_2").unwrap_or_default();
    for job in [job(64), job(64).over_tcp().env("SATEEN_LIBFABRIC", quick_to_load)] {
        job.run(|| exchange(sateen::Job::init().unwrap(), 64));
    }
}

#[test]
fn a_job_starts_from_a_callback_in_the_callers_own_order() {
    for job in [job(3), job(3).over_tcp()] {
        job.run(|| {
            let mut launcher = bootstrap::from_environment(Duration::MAX).unwrap();
            let reversed = 2 - launcher.rank();
            let job = sateen::Job::from_all_gather(reversed, 3, |mine, all| {
                let gathered = launcher.all_gather(mine)?;
                all.copy_from_slice(&gathered.rchunks(mine.len()).collect::<Vec<_>>().concat());
                Ok::<_, sateen::Error>(())
            });
            assert_eq!(job.as_ref().unwrap().rank(), reversed);
            exchange(job.unwrap(), 3);
        });
    }
}

#[test]
fn a_failing_callback_is_reported() {
    let error = sateen::Job::from_all_gather(0, 2, |_, _| Err("no route")).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Launcher && error.to_string().contains("no route"),
        "{error}"
    );
}

#[test]
fn jobs_start_from_mpi_communicators_and_beside_mpi() {
    #[cfg(not(feature = "mpi"))]
    skip(Lack::Software, "built without the mpi feature");
    #[cfg(feature = "mpi")]
    if let Some(job) = open_mpi(3) {
        use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
        job.run(|| {
            let universe = mpi::initialize().unwrap();
            let world = universe.world();
            let colour = mpi::topology::Color::with_value(world.rank() % 2);
            let half = world.split_by_color_with_key(colour, -world.rank()).unwrap();
            let job = sateen::Job::from_mpi(&half).unwrap();
            assert_eq!(job.rank(), half.rank() as usize);
            // A synchronous send ends only once the receiver's MPI has answered it.
            if half.size() == 2 {
                let (peer, mut word) = (half.process_at_rank(1 - half.rank()), 0_u8);
                if half.rank() == 0 {
                    mpi::request::scope(|scope| {
                        let receive = peer.immediate_receive_into(scope, &mut word);
                        job.barrier().and_then(|()| job.barrier()).unwrap();
                        receive.wait();
                    });
                } else {
                    job.barrier().map(|()| peer.synchronous_send(&word)).unwrap();
                    job.barrier().unwrap();
                }
            }
            exchange(job, half.size() as usize);
            exchange(sateen::Job::init().unwrap(), 3);
            world.barrier();
        });
    }
}

#[test]
fn mpich_and_sateen_share_the_launchers_socket() {
    if !needs_program("mpicc.mpich") {
        return;
    }
    let program = testkit::compile_c_with("mpicc.mpich", "tests/launch/beside_mpi.c", &[]);
    for job in [job(3)].into_iter().chain(mpich(3)) {
        assert_eq!(job.program(&program, &[]).success().stdout, "3\n3\n3\n");
    }
}

//! One unchanged program under every launcher, and a clear refusal under those that cannot be joined.

mod support;

use std::time::Duration;

use sateen_transport::{ErrorKind, bootstrap};
use support::{Job, SATEEN, has_program, job, repository, skip};

/// For each launcher that is here, the protocol that joins it and a job of `ranks` under it.
fn launchers(ranks: usize) -> Vec<(&'static str, Job)> {
    let all = [
        ("PMI-1", Some(job(ranks))),
        ("PMI-1", mpich(ranks)),
        ("PMIx", open_mpi(ranks)),
        ("PMI-1", slurm(ranks, "pmi2")),
        ("PMIx", slurm(ranks, "pmix")),
    ];
    all.into_iter().filter_map(|(protocol, job)| Some((protocol, job?))).collect()
}

fn installed(program: &str) -> Option<()> {
    has_program(program).then_some(()).or_else(|| {
        skip(format_args!("{program} is not installed"));
        None
    })
}

fn mpich(ranks: usize) -> Option<Job> {
    installed("mpiexec.hydra")?;
    Some(job(ranks).launcher(["mpiexec.hydra"]))
}

fn open_mpi(ranks: usize) -> Option<Job> {
    let mpirun = std::env::var("TEST_MPIRUN").unwrap_or("mpirun.openmpi".into());
    installed(&mpirun)?;
    Some(job(ranks).launcher([&mpirun, "--allow-run-as-root", "--oversubscribe"]))
}

fn slurm(ranks: usize, protocol: &str) -> Option<Job> {
    installed("srun")?;
    if !rustix::process::geteuid().is_root() || !support::can_make_hosts() {
        skip("Slurm's daemons need root and a network namespace");
        return None;
    }
    let script = repository().join("tests/support/slurm.sh");
    Some(job(ranks).launcher([script.to_str()?, "--overcommit", &format!("--mpi={protocol}")]))
}

#[test]
fn every_launcher_gathers_in_rank_order_and_is_joined_once() {
    for (protocol, job) in launchers(3) {
        job.run(|| {
            let mut launcher = bootstrap::from_environment().unwrap();
            assert_eq!((launcher.name(), launcher.size()), (protocol, 3));
            for length in [1, 1500, 0, 320] {
                let part = |rank: usize| (0..length).map(move |at| (at * 7 + rank) as u8);
                let all = launcher.all_gather(&part(launcher.rank()).collect::<Vec<_>>()).unwrap();
                assert_eq!(all, (0..3).flat_map(part).collect::<Vec<_>>());
            }
            let again = bootstrap::from_environment().err().unwrap();
            assert!(again.to_string().contains("already joined"), "{again}");
            launcher.finish().unwrap();
        });
    }
}

#[test]
fn a_rank_that_never_joins_hangs_no_launcher() {
    for (_, job) in launchers(2) {
        let outcome = job.outcome(|| {
            if ["PMI_RANK", "PMIX_RANK"]
                .iter()
                .any(|name| std::env::var(name).is_ok_and(|rank| rank == "1"))
            {
                return;
            }
            let mut launcher = bootstrap::from_environment_within(Duration::from_secs(1)).unwrap();
            eprintln!("refused: {}", launcher.all_gather(&[0]).unwrap_err());
            std::process::exit(1);
        });
        let Some(outcome) = outcome else { continue };
        // Open MPI may notice first, and end the job in its own words.
        let reason = if outcome.stderr.contains("refused: ") { "exited before" } else { "rank 1" };
        outcome.failure(reason);
    }
}

#[test]
fn slurm_without_a_protocol_is_refused_with_the_remedy() {
    let Some(job) = slurm(2, "none") else { return };
    job.run(|| {
        let error = bootstrap::from_environment().err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Launcher);
        assert!(error.to_string().contains("srun --mpi=pmi2"), "{error}");
    });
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
        let script =
            format!(r#"n=$2; shift 2; exec "$0" run -n "$n" env {} "$@""#, changes.join(" "));
        job(2).launcher(["sh", "-c", &script, SATEEN]).run(|| {
            let error = bootstrap::from_environment().err().unwrap();
            assert!(
                error.kind() == ErrorKind::Launcher && error.to_string().contains(expected),
                "{error}"
            );
        });
    }
}

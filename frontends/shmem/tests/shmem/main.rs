//! Programs built on our OpenSHMEM, running as real jobs.

mod specification;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use testkit::launchers::{mpich, open_mpi, slurm};
use testkit::settings::{CHECKED, MANUAL};
use testkit::{Launch, built, c_files, command, finish, job, needs_hosts, needs_program};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("shmem");
    std::fs::create_dir_all(&folder).unwrap();
    let mut link = command(Path::new(CRATE).join("link"));
    finish(link.env("OPTIMISE", "-O0").arg(built("libsateen_shmem.a")).arg(&folder)).success();
    folder.join("libsateen_shmem.so")
});
static SUITE: LazyLock<PathBuf> = LazyLock::new(|| build("cc", "suite", &["-std=c11"]));
static HABITS: LazyLock<PathBuf> = LazyLock::new(|| build("cc", "habits.c", &["-std=c99", "-O2"]));

fn build(compiler: &str, source: &str, options: &[&str]) -> PathBuf {
    let (source, folder) =
        (Path::new(CRATE).join("tests/programs").join(source), LIBRARY.parent().unwrap());
    let program = folder.join(format!(
        "{}-{compiler}{}",
        source.file_stem().unwrap().display(),
        options.concat()
    ));
    let mut compile = command(compiler);
    compile.args([
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pedantic",
        "-pthread",
        "-I",
        &format!("{CRATE}/include"),
    ]);
    finish(compile.args(options).args(c_files(&source)).arg(&*LIBRARY).arg("-o").arg(&program))
        .success();
    program
}

#[track_caller]
fn passes(launch: Launch, program: &Path, arguments: &[&str]) {
    let outcome = launch.program(program, arguments).success();
    assert!(outcome.stdout == "passed\n" && !outcome.stderr.contains("sateen: "), "{outcome}");
}

#[test]
fn every_family_over_shared_memory() {
    (1..=4).for_each(|pes| passes(job(pes), &SUITE, &[]));
    passes(job(2).with(&[CHECKED]), &SUITE, &[]);
}

#[test]
fn every_family_over_tcp() {
    (1..=4).for_each(|pes| passes(job(pes).over_tcp(), &SUITE, &[]));
    passes(job(2).over_tcp().with(&[MANUAL]), &SUITE, &[]);
}

#[test]
fn every_family_on_two_hosts() {
    if needs_hosts() {
        passes(job(4).hosts(2), &SUITE, &[]);
    }
}

#[test]
fn forks_threads_and_huge_static_data_need_no_setting() {
    for habit in ["mapped", "forks", "threads", "stopped"] {
        passes(job(2), &HABITS, &[habit]);
    }
    passes(job(2).over_tcp(), &HABITS, &["forks"]);
    for options in [&["-fsanitize=address"][..], &["-no-pie", "-Wl,-z,norelro"]] {
        passes(job(2), &build("cc", "habits.c", options), &["forks"]);
    }
}

#[test]
fn operations_finish_while_the_target_computes() {
    passes(job(2), &HABITS, &["computes"]);
    passes(job(2).over_tcp(), &HABITS, &["computes"]);
}

#[test]
fn the_heap_has_the_size_asked_for_or_fits_the_limits() {
    passes(job(2).env("SMA_SYMMETRIC_SIZE", "3.1M"), &HABITS, &["small"]);
    passes(job(2).shell("ulimit -v 4000000; exec \"$@\""), &HABITS, &["computes"]);
    job(2)
        .env("SHMEM_SYMMETRIC_SIZE", "1,5G")
        .program(&*HABITS, &[])
        .failure("SHMEM_SYMMETRIC_SIZE is \"1,5G\"");
    let told =
        job(2).env("SHMEM_INFO", "").env("SHMEM_DEBUG", "1").program(&*HABITS, &[]).success();
    assert!(
        told.stdout.matches("OpenSHMEM 1.5").count() == 1
            && told.stderr.contains("by loads and stores"),
        "{told}"
    );
}

fn ends_in_every_way(launch: impl Fn() -> Launch) {
    for habit in ["start_pes", "unfinalised"] {
        passes(launch().over_tcp(), &HABITS, &[habit]);
    }
    for status in [0, 7] {
        let outcome = launch().program(&*HABITS, &["exit", &status.to_string()]);
        assert!(
            outcome.status.code() == Some(status)
                && outcome.stdout.matches("was here").count() == 3,
            "{outcome}"
        );
    }
}

#[test]
fn programs_end_in_every_way_under_each_launcher() {
    ends_in_every_way(|| job(3));
    for launch in [mpich, open_mpi].into_iter().filter(|launch| launch(3).is_some()) {
        ends_in_every_way(|| launch(3).unwrap());
    }
}

#[test]
fn a_program_starts_under_srun() {
    if let Some(launch) = slurm(2, "pmix") {
        passes(launch, &HABITS, &["computes"]);
    }
}

#[test]
fn mpi_may_start_and_end_in_any_order() {
    for (compiler, launch) in [("mpicc.openmpi", open_mpi as fn(_) -> _), ("mpicc.mpich", mpich)] {
        let program = needs_program(compiler).then(|| build(compiler, "with_mpi.c", &[]));
        for (program, order) in
            program.iter().flat_map(|it| ["mm", "ms", "sm", "ss"].map(|order| (it, order)))
        {
            passes(launch(2).unwrap(), program, &[order]);
        }
    }
}

#[test]
fn cpp_has_overloads_and_a_profiler_replaces_calls() {
    if needs_program("c++") {
        passes(job(2), &build("c++", "profiler.cpp", &["-std=c++11"]), &[]);
    }
}

#[test]
fn a_mistake_ends_the_job_and_names_the_call_and_the_cause() {
    let program = build("cc", "mistakes.c", &[]);
    for (mistake, call, cause) in [
        ("early", "shmem_quiet:", "is not running"),
        ("stack", "shmem_long_p on PE 1", "is not symmetric"),
        ("past", "shmem_getmem on PE 1", "past the end of symmetric memory"),
        ("pe", "shmem_long_atomic_inc on PE 1", "there is no PE 2"),
        ("count", "shmem_long_put on PE 1", "-1 elements"),
        ("null", "shmem_long_get on PE 1", "dest is a null pointer"),
        ("askew", "shmem_int_atomic_set on PE 1", "is not aligned"),
        ("cmp", "shmem_long_wait_until on PE 1", "SHMEM_CMP_"),
        ("ctx", "shmem_ctx_long_p on PE 1", "SHMEM_CTX_INVALID"),
        ("free", "shmem_free on PE 1", "is no block"),
        ("sizes", "shmem_realloc on PE", "different sizes"),
        ("set", "shmem_barrier on PE 1", "not in the active set"),
        ("dead", "shmem_long_wait_until on PE 0", "rank 1"),
    ] {
        let launch = if mistake == "dead" { job(2).keep_going() } else { job(2) };
        let outcome = launch.program(&program, &[mistake]).failure(cause);
        assert!(
            outcome.stderr.contains(&format!("sateen-shmem: {call}")) && outcome.stdout.is_empty(),
            "{outcome}"
        );
    }
}

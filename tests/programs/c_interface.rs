//! The C interface, through the programs in `tests/c/`.

use std::path::PathBuf;
use std::sync::LazyLock;

use testkit::{Lack, Launch, command, compile_c, finish, job, skip};

fn run_suite(sizes: &[usize], route: impl Fn(Launch) -> Launch) {
    static SUITE: LazyLock<PathBuf> = LazyLock::new(|| compile_c("tests/c/suite"));
    for &ranks in sizes {
        let outcome = route(job(ranks)).program(&*SUITE, &[]).success();
        assert_eq!(outcome.stdout.matches(&format!("of {ranks} passed")).count(), ranks);
    }
}

#[test]
fn suite_passes_over_shared_memory() {
    run_suite(&[1, 2, 3, 4], |job| job);
}

#[test]
fn suite_passes_on_the_packed_path() {
    run_suite(&[1, 2, 3, 4], |job| job.env("SATEEN_PATH", "packed"));
}

#[test]
fn suite_passes_over_tcp() {
    run_suite(&[1, 2, 4], Launch::over_tcp);
}

#[test]
fn suite_passes_on_a_provider_with_atomics() {
    run_suite(&[2], |job| job.with(testkit::settings::SHM));
}

#[test]
fn suite_passes_with_manual_progress() {
    run_suite(&[3], |job| job.env("SATEEN_PATH", "packed").env("SATEEN_PROGRESS", "manual"));
}

#[test]
fn suite_passes_when_checked() {
    run_suite(&[2], |job| job.with(&[testkit::settings::CHECKED]));
}

#[test]
fn device_types_windows_and_kernels() {
    let (program, queue) = (compile_c("tests/c/devices.c"), testkit::device_queue());
    let device = &queue.device().info().name;
    for job in [job(1), job(2), job(2).over_tcp()] {
        assert!(job.program(&program, &[device]).success().stdout.starts_with("passed\n"));
    }
}

#[test]
fn types_and_kernels_need_no_job() {
    let program = compile_c("tests/c/types.c");
    assert_eq!(finish(&mut command(&program)).success().stdout, "passed\n");
    finish(command(&program).env("SATEEN_SIMD", "mmx")).failure("SATEEN_SIMD");
}

#[test]
fn a_job_starts_from_a_callback_and_names_bad_settings() {
    let program = compile_c("tests/c/start.c");
    finish(&mut command(&program)).success();
    let status = |kind: sateen::ErrorKind| kind.code().to_string();
    let setting = status(sateen::ErrorKind::Setting);
    job(2).env("SATEEN_PROVDER", "tcp").program(&program, &[&setting, "SATEEN_PROVDER"]).success();
    let unknown = job(2).over_tcp().env("SATEEN_PROVIDER", "pigeon");
    unknown.program(&program, &[&setting, "pigeon"]).success();
}

/// It checks every row, and here times none.
#[test]
fn the_benchmark_of_small_calls_gets_right_results() {
    let outcome = job(2).program(compile_c("benches/calls"), &["no row has this name"]).success();
    assert!(outcome.stdout.starts_with("| Call |"), "{outcome}");
}

#[test]
fn a_dead_peer_is_named() {
    let outcome = job(2).keep_going().program(compile_c("tests/c/dead_peer.c"), &[]);
    assert_eq!(outcome.stdout, "survived\n", "{outcome}");
}

#[test]
fn direct_operations_allocate_nothing() {
    if !cfg!(target_env = "gnu") {
        return skip(Lack::Software, "counting allocations needs glibc");
    }
    job(2).program(compile_c("tests/c/allocations.c"), &[]).success();
}

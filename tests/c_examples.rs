//! The C examples, and starting from MPI under both MPI libraries.

mod support;

use support::{compile_c, compile_c_with, has_program, job, skip};

const OPEN_MPI: [&str; 3] = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"];

#[test]
fn halo_fills_the_ghost_columns() {
    let halo = compile_c("examples/c/halo.c");
    for job in [job(3), job(3).over_tcp()] {
        let printed = job.program(&halo, &[]).success().stdout;
        assert_eq!(printed, "3 ranks, 0 wrong values, last columns sum to 1860\n");
    }
}

fn skips_without(compiler: &str, launcher: &[&str]) -> bool {
    let missing = [compiler, launcher[0]].into_iter().find(|name| !has_program(name));
    missing.inspect(|name| skip(format_args!("{name} is not installed"))).is_some()
}

fn prints_on_three_ranks(compiler: &str, launcher: &[&str], source: &str, expected: &str) {
    let example = compile_c_with(compiler, source, &[]);
    for job in [job(3), job(3).over_tcp()] {
        assert_eq!(job.launcher(launcher).program(&example, &[]).success().stdout, expected);
    }
}

fn mix_with_mpi(compiler: &str, launcher: &[&str]) {
    if skips_without(compiler, launcher) {
        return;
    }
    let expected = "3 ranks, 0 wrong bins of 48\n";
    prints_on_three_ranks(compiler, launcher, "examples/c/with_mpi.c", expected);
    let halves = compile_c_with(compiler, "tests/c/communicators.c", &[]);
    job(4).launcher(launcher).program(halves, &[]).success();
}

#[test]
fn mixes_with_open_mpi() {
    mix_with_mpi("mpicc.openmpi", &OPEN_MPI);
}

#[test]
fn mixes_with_mpich() {
    mix_with_mpi("mpicc.mpich", &["mpiexec.hydra"]);
}

fn run_the_tutorial(compiler: &str, launcher: &[&str]) {
    if skips_without(compiler, launcher) {
        return;
    }
    let expected = "3 ranks: 0 wrong values with puts, 0 with a forest\n";
    prints_on_three_ranks(compiler, launcher, "examples/c/tutorial.c", expected);
}

#[test]
fn the_tutorial_fills_its_ghosts_under_open_mpi() {
    run_the_tutorial("mpicc.openmpi", &OPEN_MPI);
}

#[test]
fn the_tutorial_fills_its_ghosts_under_mpich() {
    run_the_tutorial("mpicc.mpich", &["mpiexec.hydra"]);
}

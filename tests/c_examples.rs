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

fn mix_with_mpi(compiler: &str, launcher: &[&str]) {
    if let Some(missing) = [compiler, launcher[0]].iter().find(|name| !has_program(name)) {
        return skip(format_args!("{missing} is not installed"));
    }
    let example = compile_c_with(compiler, "examples/c/with_mpi.c", &[]);
    for job in [job(3), job(3).over_tcp()] {
        let printed = job.launcher(launcher).program(&example, &[]).success().stdout;
        assert_eq!(printed, "3 ranks, 0 wrong bins of 48\n");
    }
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
    if let Some(missing) = [compiler, launcher[0]].iter().find(|name| !has_program(name)) {
        return skip(format_args!("{missing} is not installed"));
    }
    let tutorial = compile_c_with(compiler, "examples/c/tutorial.c", &[]);
    for job in [job(3), job(3).over_tcp()] {
        let printed = job.launcher(launcher).program(&tutorial, &[]).success().stdout;
        assert_eq!(printed, "3 ranks: 0 wrong values with puts, 0 with a forest\n");
    }
}

#[test]
fn the_tutorial_fills_its_ghosts_under_open_mpi() {
    run_the_tutorial("mpicc.openmpi", &OPEN_MPI);
}

#[test]
fn the_tutorial_fills_its_ghosts_under_mpich() {
    run_the_tutorial("mpicc.mpich", &["mpiexec.hydra"]);
}

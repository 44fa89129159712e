//! The C examples, and starting from MPI under both MPI libraries.

mod support;

use support::{compile_c, compile_c_with, has_program, job, skip};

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
    mix_with_mpi("mpicc.openmpi", &["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"]);
}

#[test]
fn mixes_with_mpich() {
    mix_with_mpi("mpicc.mpich", &["mpiexec.hydra"]);
}

//! The C examples, and starting from MPI under both MPI libraries.

use testkit::launchers::{mpich, open_mpi};
use testkit::{Launch, compile_c, compile_c_with, job, needs_program};

#[test]
fn halo_fills_the_ghost_columns() {
    let halo = compile_c("examples/c/halo.c");
    for job in [job(3), job(3).over_tcp()] {
        let printed = job.program(&halo, &[]).success().stdout;
        assert_eq!(printed, "3 ranks, 0 wrong values, last columns sum to 1860\n");
    }
}

fn mixes_with(compiler: &str, launch: fn(usize) -> Option<Launch>) {
    let (Some(three), Some(four), true) = (launch(3), launch(4), needs_program(compiler)) else {
        return;
    };
    let examples = [
        ("examples/c/with_mpi.c", "3 ranks, 0 wrong bins of 48\n"),
        ("examples/c/tutorial.c", "3 ranks: 0 wrong values with puts, 0 with a forest\n"),
    ];
    for (source, expected) in examples {
        let example = compile_c_with(compiler, source, &[]);
        for job in [three.clone(), three.clone().over_tcp()] {
            assert_eq!(job.program(&example, &[]).success().stdout, expected);
        }
    }
    four.program(compile_c_with(compiler, "tests/c/communicators.c", &[]), &[]).success();
    let program = compile_c_with(compiler, "tests/c/mpi_progress.c", &[]);
    for level in ["0", "1", "2", "3"] {
        launch(2).unwrap().program(&program, &[level]).success();
    }
}

#[test]
fn the_tutorial_and_other_programs_mix_with_open_mpi() {
    mixes_with("mpicc.openmpi", open_mpi);
}

#[test]
fn the_tutorial_and_other_programs_mix_with_mpich() {
    mixes_with("mpicc.mpich", mpich);
}

#[test]
fn every_collective_agrees_with_mpi_on_1_to_7_ranks() {
    let (Some(seven), true) = (open_mpi(7), needs_program("mpicc.openmpi")) else { return };
    let program = compile_c_with("mpicc.openmpi", "tests/c/collectives.c", &[]);
    for job in [seven.clone(), seven.over_tcp()] {
        assert_eq!(job.program(&program, &[]).success().stdout, "passed\n");
    }
}

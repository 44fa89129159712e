//! Programs built against the system's ARMCI and Global Arrays headers, running on our library.

mod interface;
mod mpi;

use testkit::settings::{CHECKED, TCP};

use mpi::Linking::{Shared, Static};
use mpi::{MPICH, Mpi, OPEN_MPI, SHARED_MEMORY};

const ALONE: [&[&str]; 2] = [&[], &[]];
const GLOBAL_ARRAYS: [&[&str]; 2] =
    [&["-lga-openmpi"], &["-lscalapack-openmpi", "-llapack", "-lblas", "-lgfortran", "-lm"]];

fn has_global_arrays() -> bool {
    OPEN_MPI.has(&["ga-openmpi.a", "scalapack-openmpi.so", "lapack.so", "blas.so", "gfortran.so"])
}

/// A case of `mistakes.c`, how its message starts, and a part of the cause.
const MISTAKES: &[(&str, &str, &str)] = &[
    ("bounds", "ARMCI_NbPutS on rank 1", "bytes 0..36 lie outside the window of 32 bytes"),
    ("error", "ARMCI_Error on rank 1", "out of ideas (code 0)"),
    ("abort", "armci_msg_abort on rank 1", "code 42"),
    ("no-mpi", "ARMCI_Init", "MPI is not running"),
    ("no-init", "ARMCI_Put on rank 1", "ARMCI is not running"),
    ("other-world", "ARMCI_Init_mpi_comm on rank 1", "already running on other ranks"),
    ("freed", "ARMCI_Get on rank 1", "rank 0 has no allocation at 0x"),
    ("rank", "ARMCI_GetValueInt on rank 1", "there is no rank 2 in a job of 2"),
    ("count", "ARMCI_GetS on rank 1", "a count is -3"),
    ("null", "ARMCI_PutV on rank 1", "null pointer"),
    ("length", "ARMCI_Acc on rank 1", "12 bytes is not a whole number of f64"),
    ("too-large", "ARMCI_Malloc on rank", "exceed this host's memory"),
    ("different-frees", "ARMCI_Free on rank", "ranks 0 and 1 are freeing different allocations"),
    ("mutex", "ARMCI_Lock on rank 1", "no mutex 1 at rank 0, which hosts 1"),
    ("not-held", "ARMCI_Unlock on rank 1", "does not hold mutex 0 of rank 0"),
    ("member", "ARMCI_Group_create on rank 1", "names rank 5"),
    ("operation", "armci_msg_igop on rank 1", "\"mean\" is none of + * max"),
    ("long-message", "armci_msg_rcv on rank 1", "has 32 bytes, but the buffer has 4"),
];

fn mistakes_end_the_job(mpi: &Mpi, mistakes: &[(&str, &str, &str)]) -> std::path::PathBuf {
    let program = mpi.build("tests/programs/mistakes.c", Shared, ALONE);
    for (mistake, start, cause) in mistakes {
        let start = format!("sateen-armci: {start}");
        let outcome = mpi.run(2, &program, &[mistake], SHARED_MEMORY).failure(&start);
        let tells = |line: &str| line.starts_with(&start) && line.contains(cause);
        assert!(
            outcome.stderr.lines().any(tells) && !outcome.stdout.contains("survived"),
            "{outcome}"
        );
    }
    program
}

#[test]
fn every_call_with_open_mpi() {
    if OPEN_MPI.has(&[]) {
        let program = OPEN_MPI.build("tests/programs/direct", Shared, ALONE);
        for ranks in [1, 2, 4] {
            OPEN_MPI.passes(ranks, &program, SHARED_MEMORY);
        }
        OPEN_MPI.passes(3, &program, TCP);
        let mistakes = mistakes_end_the_job(&OPEN_MPI, &MISTAKES[..2]);
        interface::assert_all_are_called(&OPEN_MPI, &[&program, &mistakes]);
    }
}

#[test]
fn every_call_with_mpich_linked_statically() {
    if MPICH.has(&[]) {
        let program = MPICH.build("tests/programs/direct", Static, ALONE);
        MPICH.passes(3, &program, SHARED_MEMORY);
        MPICH.passes(2, &program, TCP);
        MPICH.passes(2, &program, &[CHECKED]);
    }
}

#[test]
fn a_failure_names_the_call_the_rank_and_the_cause() {
    if MPICH.has(&[]) {
        let program = mistakes_end_the_job(&MPICH, MISTAKES);
        let outcome = MPICH.run(2, &program, &["none"], &[("SATEEN_PATH", "scenic")]);
        outcome.failure("sateen-armci: ARMCI_Init on rank").failure("SATEEN_PATH");
    }
}

#[test]
fn libarmci_and_libsateen_share_a_process() {
    if MPICH.has(&[]) {
        let (library, headers) = (testkit::c_library(), testkit::repository().join("include"));
        let ours = [library.to_str().unwrap(), "-I", headers.to_str().unwrap()];
        let program = MPICH.build("tests/programs/two_front_ends.c", Shared, [&[], &ours]);
        MPICH.passes(3, &program, SHARED_MEMORY);
        MPICH.passes(2, &program, TCP);
        MPICH.passes(2, &program, &[CHECKED]);
    }
}

#[test]
fn a_profiler_replaces_calls() {
    for linking in [Shared, Static].into_iter().filter(|_| MPICH.has(&[])) {
        MPICH.passes(2, &MPICH.build("tests/programs/profiler.c", linking, ALONE), SHARED_MEMORY);
    }
}

#[test]
fn global_arrays_from_c() {
    if has_global_arrays() {
        let program = OPEN_MPI.build("tests/programs/arrays.c", Shared, GLOBAL_ARRAYS);
        OPEN_MPI.passes(4, &program, SHARED_MEMORY);
        OPEN_MPI.passes(3, &program, TCP);
        OPEN_MPI.passes(2, &program, &[CHECKED]);
        // It is served inside ARMCI's waits, which is all that this program needs.
        OPEN_MPI.passes(2, &program, &[TCP, &[("SATEEN_PROGRESS", "manual")]].concat());
    }
}

#[test]
fn global_arrays_from_fortran_linked_statically() {
    if has_global_arrays() {
        let program = OPEN_MPI.build("tests/programs/arrays.F90", Static, GLOBAL_ARRAYS);
        OPEN_MPI.passes(3, &program, SHARED_MEMORY);
        OPEN_MPI.passes(2, &program, TCP);
    }
}

#[test]
fn the_global_arrays_benchmark_moves_the_right_values() {
    if has_global_arrays() {
        let program = OPEN_MPI.build("benches/timing.c", Shared, GLOBAL_ARRAYS);
        let outcome = OPEN_MPI.run(2, &program, &["0"], SHARED_MEMORY).success();
        assert!(outcome.stdout.contains("get 8x8\t"), "{outcome}");
    }
}

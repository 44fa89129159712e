//! The crate's tests, in one program so that they share one link.

mod composition;
mod construction;
mod field_cases;
mod kernels;
mod levels;
#[cfg(feature = "mpi")]
mod mpi_oracle;
mod queries;
mod repetition;
mod subject;
mod views;
mod wire;

use sateen_datatype::{ErrorKind, Result};

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("no error with {words:?}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[cfg(not(feature = "mpi"))]
#[test]
fn mpi_oracle() {
    testkit::skip(testkit::Lack::Software, "the comparison with MPI_Pack needs `--features mpi`");
}

//! The crate's tests, in one program so that they share one link.

mod construction;
mod field_cases;
mod kernels;
mod levels;
#[cfg(feature = "mpi")]
mod mpi_oracle;
mod queries;
mod repetition;
mod views;
mod wire;

#[cfg(not(feature = "mpi"))]
#[test]
fn mpi_oracle() {
    testkit::skip(testkit::Lack::Software, "the comparison with MPI_Pack needs `--features mpi`");
}

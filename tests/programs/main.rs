//! The programs that come with Sateen, C programs that call it, and the manual that shows them.

#[allow(dead_code, reason = "the benchmark uses the rest")]
#[path = "../../benches/peers/driver.rs"]
mod driver;

mod c_examples;
mod c_interface;
mod examples;
mod figures;
mod fortran;
mod heat;
mod manual;
mod mpi_datatypes;

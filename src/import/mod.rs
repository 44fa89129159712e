//! Turns an MPI datatype into a layout.
//!
//! Only code that the program's own MPI has compiled can ask about a datatype. So
//! `sateen_mpi_describe` in `include/sateen_mpi.h` writes down what `MPI_Type_get_contents` says, for
//! C, Fortran and Rust alike, and this module builds the layout. That header has the format.

#[cfg(feature = "mpi")]
mod from_mpi;
mod node;

use sateen_datatype::Layout;
use sateen_transport::{Result, refuse};

#[cfg(feature = "mpi")]
pub use from_mpi::layout_from_mpi;
use node::Datatype;

/// For the C interface, and not a stable one: the layout of `count` of a described datatype.
#[doc(hidden)]
pub fn import_layout(mut description: &[i64], count: usize) -> Result<Layout> {
    if description.is_empty() {
        refuse!(Argument, "the datatype is MPI_DATATYPE_NULL, or MPI is not running");
    }
    let mut built: Vec<Datatype> = Vec::new();
    while let [combiner, extent, types, numbers, rest @ ..] = description {
        let first_type = built.len().checked_sub(*types as usize).ok_or_else(node::malformed)?;
        let (numbers, rest) =
            rest.split_at_checked(*numbers as usize).ok_or_else(node::malformed)?;
        let layout = node::build(*combiner, numbers, &built[first_type..])?;
        built.truncate(first_type);
        built.push(Datatype { layout, extent: *extent });
        description = rest;
    }
    match (&built[..], description) {
        ([whole], []) => Ok(whole.layout.repeat_bytes(count, whole.extent)?),
        _ => Err(node::malformed()),
    }
}

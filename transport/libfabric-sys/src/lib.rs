//! Raw bindings to libfabric, which is loaded at run time and never linked.
//!
//! Types and constants come from the system's headers. [`Library`] holds the few functions that
//! libfabric exports; the rest of its interface is inline C, restated here under the same names.
//!
//! The headers may be newer than the library that gets loaded, and libfabric grows its structs at
//! the end. So reach a struct that libfabric allocated field by field through its raw pointer,
//! never through a reference or a copy, and use only the fields that version 1.17 has.

mod inline;
mod library;

#[allow(missing_docs, nonstandard_style, unsafe_op_in_unsafe_fn, unnecessary_transmutes)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

pub use generated::*;
pub use inline::*;
pub use library::Library;

/// Any source, for a receive. The header defines it with a cast, which bindgen cannot evaluate.
pub const FI_ADDR_UNSPEC: fi_addr_t = u64::MAX;

/// The key of a region that has none yet.
pub const FI_KEY_NOTAVAIL: u64 = u64::MAX;

//! Raw bindings to libfabric, which is loaded at run time and never linked.
//!
//! Types and constants are bindgen's output for the headers of 1.17, the same on x86-64 and aarch64.
//! `tests/bindings.rs` lists the names and regenerates them. [`Library`] holds the few functions that
//! libfabric exports; the rest of its interface is inline C, restated here under the same names.
//!
//! The library that gets loaded may be older than those headers, and libfabric grows its structs at
//! the end. So reach a struct that libfabric allocated field by field through its raw pointer,
//! never through a reference or a copy.

mod inline;
mod library;

#[allow(missing_docs, nonstandard_style, unsafe_op_in_unsafe_fn, unnecessary_transmutes)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated;

pub use generated::*;
pub use inline::*;
pub use library::Library;

/// Any source, for a receive. The header defines it with a cast, which bindgen cannot evaluate.
pub const FI_ADDR_UNSPEC: fi_addr_t = u64::MAX;

/// The key of a region that has none yet.
pub const FI_KEY_NOTAVAIL: u64 = u64::MAX;

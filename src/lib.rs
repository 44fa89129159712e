//! One-sided communication for scattered data.
//!
//! Describe where the data lie with a [`Layout`]. Put, get and accumulate on a [`Window`] then move
//! or combine them by the cheapest path: shared memory, the fabric's own segment lists, or packed
//! chunks. Start the program with `sateen run -n 4`, `mpirun` or `srun`; alone, it is a job of one rank.
//!
//! ```
//! use sateen::{Job, Layout, Primitive, Source, Window};
//!
//! # fn main() -> sateen::Result<()> {
//! let job = Job::init()?;
//! let window = Window::allocate(&job, 4 * 4 * size_of::<f64>())?;
//! let column = Layout::vector(Primitive::F64, 4, 1, 4)?;
//! let matrix = [1.0 + job.rank() as f64; 16];
//!
//! // Our first column becomes the last column of our neighbour's matrix.
//! let neighbour = (job.rank() + 1) % job.size();
//! window.put(Source::new(&matrix, &column), neighbour, 3 * size_of::<f64>(), &column)?;
//! window.flush(neighbour)?;
//! job.barrier()?;
//!
//! let mut first_row = [0.0; 4];
//! window.local().read(0, &mut first_row)?;
//! assert!(first_row[2] == 0.0 && first_row[3] > 0.0);
//! window.free()?;
//! job.finalize()
//! # }
//! ```
//!
//! Counts and strides of layouts are in elements unless a name says bytes; window offsets are in
//! bytes. A refused call changes nothing, and the job goes on.
//!
//! In a debug build the kernels are tens of times slower, unless your `Cargo.toml` has these lines:
//!
//! ```toml
//! [profile.dev.package]
//! sateen-datatype = { opt-level = 3, debug = false, debug-assertions = false }
//! ```

mod buffer;
mod check;
mod context;
mod deadline;
pub mod device;
mod forest;
mod handle;
mod idle;
mod import;
mod job;
#[cfg(doctest)]
mod misuse;
pub mod raw;
mod reduction;
mod team;
mod window;

pub use buffer::{MemoryKind, Owned, Sink, Source};
pub use context::Context;
pub use deadline::with_timeout;
pub use forest::{
    Colouring, EdgeLists, Exchange, Fetch, Field, Forest, Grid, Located, Neighbourhood, Patch,
    Root, Section, SourceArray, Stencil, TargetArray, Value,
};
#[cfg(feature = "mpi")]
pub use import::layout_from_mpi;
pub use job::{Job, JobOptions};
pub use reduction::Reduction;
pub use sateen_datatype::{self as datatype, Complex, Element, Layout, Op, Order, Primitive};
pub use sateen_transport::{Atomicity, Counters, Error, ErrorKind, Path, Result};
pub use team::{Level, Operator, Team};
pub use window::{
    Comparison, LocalMemory, Lock, LockMode, Place, Region, RegionHandle, Request, Scope, Shape,
    Signal, View, Window, WindowOptions,
};

//! Sateen's transport: path choice, shared memory, the fabric, bootstrap and the protocol.
//!
//! This crate serves the `sateen` crate alone, which pins its exact version. Its items are not a
//! stable interface, except those that `sateen` exports again.

pub mod bootstrap;
pub mod buffer;
#[cfg(test)]
mod checker;
mod counters;
mod error;
pub mod fabric;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
pub mod host;
mod liveness;
pub mod log;
mod memory;
pub mod message;
mod operation;
mod peers;
pub mod planner;
mod protocol;
mod rma;
mod runtime;
pub mod settings;
pub mod shared;
mod target;
mod text;
pub mod tuning;
mod worker;

pub use counters::Counters;
pub use error::{Error, ErrorKind, Result};
pub use host::locked;
pub use memory::{Atomicity, DeviceMemory, Segment};
pub use operation::{Action, Completion, Footprint, Operation, OrderedAfter};
pub use peers::{FabricName, RankLocation};
pub use planner::Path;
pub use runtime::{
    Awaited, CompletionLevel, Context, IdleHook, OfTeam, OperationId, RemoteDescriptor, Runtime,
    SegmentRegistration, Stop, Task, Wake, interfaces,
};
pub use target::Target;

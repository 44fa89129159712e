//! Sateen's transport: path choice, shared memory, the fabric, bootstrap and the protocol.
//!
//! This crate serves the `sateen` crate alone, which pins its exact version. Its items are not a
//! stable interface, except those that `sateen` exports again.

pub mod bootstrap;
pub mod buffer;
#[cfg(test)]
mod checker;
mod counters;
mod endpoint;
mod error;
pub mod fabric;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
pub mod host;
pub mod log;
pub mod mailbox;
mod memory;
mod node;
mod operation;
pub mod planner;
mod protocol;
pub mod settings;
pub mod shared;
mod text;
pub mod tuning;

pub use counters::Counters;
pub use error::{Error, ErrorKind, Result};
pub use memory::{Atomicity, OffHost, Segment};
pub use node::{
    Context, Depth, Exposure, FabricName, Location, Node, Place, Ticket, Wake, interfaces, locked,
};
pub use operation::{Action, After, Completion, Operation, Target};
pub use planner::Path;
pub use protocol::{Envelope, Letter};

//! What the kernel knows about this host and about the job's other processes.

mod addresses;
mod identity;
mod interfaces;
mod lifeline;
mod liveness;
mod process;
mod topology;

pub use identity::HostId;
pub use interfaces::Interfaces;
pub use liveness::{Contact, Liveness};
pub use topology::{Topology, memory_bytes, prefer_local_node};

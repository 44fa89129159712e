//! What the kernel knows about this host and about the job's other processes.

pub(crate) mod addresses;
pub(crate) mod descriptors;
mod identity;
mod interfaces;
mod lifeline;
mod liveness;
mod mapping;
mod memory;
mod process;
mod topology;

pub use identity::HostId;
pub use interfaces::Interfaces;
pub use liveness::{Contact, Liveness};
pub(crate) use mapping::Mapping;
pub use memory::{MemoryLimit, Need, check_memory};
pub(crate) use process::has_exited;
pub use process::running_groups;
pub use topology::{Topology, prefer_local_node};

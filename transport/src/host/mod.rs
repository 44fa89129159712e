//! What the kernel knows about this host and about the job's other processes.

pub(crate) mod addresses;
mod affinity;
mod backoff;
pub(crate) mod connections;
pub(crate) mod descriptors;
mod fork;
mod identity;
mod interfaces;
mod mapping;
mod memory;
mod other_threads;
pub(crate) mod poll;
mod process;
mod random;
mod socket;
mod thread;
mod topology;

pub(crate) use affinity::Affinity;
pub(crate) use backoff::Backoff;
pub(crate) use fork::{for_this_process, hold_forks};
pub(crate) use identity::{Credentials, HostId, Visibility};
pub use interfaces::Interfaces;
pub(crate) use mapping::Mapping;
pub use memory::{MemoryLimit, Need, check_memory};
pub use other_threads::OtherThreads;
pub use process::running_groups;
pub(crate) use process::{ProcessWatch, Status, has_exited};
pub(crate) use random::random;
pub(crate) use socket::{NamedSocket, SocketName, SocketWatch};
pub use thread::{locked, spawn_thread};
pub use topology::{Topology, prefer_local_node};

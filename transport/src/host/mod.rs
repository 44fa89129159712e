//! What the kernel knows about this host and about the job's other processes.

pub(crate) mod addresses;
mod affinity;
pub(crate) mod descriptors;
mod identity;
mod interfaces;
mod keepalive;
mod liveness;
mod mapping;
mod memory;
pub(crate) mod ping_listener;
mod process;
mod random;
mod socket;
mod thread;
mod topology;

pub(crate) use affinity::Affinity;
pub(crate) use identity::Credentials;
pub use identity::{HostId, Visibility};
pub use interfaces::Interfaces;
pub use liveness::{Liveness, LivenessAddress};
pub(crate) use mapping::Mapping;
pub use memory::{MemoryLimit, Need, check_memory};
pub(crate) use process::has_exited;
pub use process::running_groups;
pub(crate) use random::random;
pub(crate) use socket::{NamedSocket, SocketName};
pub(crate) use thread::spawn_thread;
pub use topology::{Topology, prefer_local_node};

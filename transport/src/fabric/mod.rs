//! A safe layer over libfabric: choose a [`Provider`], open a [`FabricEndpoint`], post work, read [`Event`]s.
//!
//! Everything that differs between providers ends here: mode bits, memory registration, busy
//! queues and known faults. Messages are reliable but may arrive in any order, and nothing here
//! limits how many a peer sends or notices that one has died.

mod adapter;
mod completions;
mod endpoint;
mod family;
mod info;
mod library;
mod limits;
mod object;
mod operation;
mod pinning;
mod provider;
mod raw_endpoint;
mod registry;
mod shm;

pub use adapter::{Adapter, Locality};
pub(crate) use endpoint::ConnectivityCheck;
pub use endpoint::{Event, FabricEndpoint};
pub use limits::{Limits, Modes};
pub use operation::Address;
pub use provider::{Provider, Selection};
pub use registry::RemoteRegistrationId;
pub use shm::sweep_shm_files;

pub use crate::buffer::Incoming;
pub use crate::rma::*;

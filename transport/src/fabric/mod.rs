//! A safe layer over libfabric: choose a [`Provider`], open a [`Port`], post work, read [`Event`]s.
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
mod port;
mod provider;
mod registry;
mod shm;

pub use adapter::{Adapter, Locality};
pub use limits::{Limits, MAX_SEGMENTS, Modes};
pub(crate) use port::Trial;
pub use port::{Address, AtomicKind, Event, Incoming, Local, LocalSegment, Port, RemoteSegment};
pub use provider::{Provider, Selection};
pub use registry::{ExposureId, Registration, RemoteKey};
pub use shm::sweep_shm_files;

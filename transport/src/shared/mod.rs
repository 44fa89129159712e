//! Memory shared between the ranks of a host, and what they build in it.

pub(crate) mod atomic;
mod cma_gate;
mod control_block;
mod doorbell;
mod file;
mod file_server;
mod futex;
mod lock_word;
mod long_waits;
mod mapping;
mod ring;
mod slots;
mod store_tuner;
mod stripes;

pub(crate) use control_block::{ControlBlock, SLOT_BYTES};
pub(crate) use doorbell::Doorbell;
pub use file::FileHandle;
pub(crate) use file::Opening;
pub(crate) use file_server::{FileServer, Lease};
pub use lock_word::{LockWords, Word};
pub(crate) use long_waits::{LongWait, Posted};
pub use mapping::{Pages, SharedMemory};
pub(crate) use ring::{Alertness, Record, RingPair, Sleeper};
pub(crate) use slots::{HeldSlot, SlotLender};
pub(crate) use store_tuner::StoreTuner;
#[cfg(test)]
pub(crate) use stripes::GRANULE;
pub(crate) use stripes::{LIVENESS_PERIOD, LockOwner, Stripes};

//! The CPU kernels.
//!
//! | Module | Job |
//! |---|---|
//! | [`walk`], [`step`], [`ends`] | Cuts a range of one or two layouts into [`batch`]es of [`places`], whatever the type or operation |
//! | [`table`] | Finds the [`functions`] that run a batch, by operation and level |
//! | [`general`] | Those functions in compact form, for any operation |
//! | [`tuned`], [`length`], [`block`], [`chunk`] | The same, specialized by block length, for copies and sums |
//! | [`shortcut`] | Whole packs and unpacks that skip the walk |
//! | [`policy`] | The thresholds between all these |
//! | [`pacing`] | Holds the core back where strides crowd into a few cache sets |
//! | [`instructions`], [`non_temporal`] | Prefetches, fences and compiler hints; a copy that bypasses the cache |
//! | `x86` | Both compiled for AVX2 and AVX-512, and the permutes for small strides |
//!
//! Other processes may write the memory at any time, so it is reached by raw pointers only, and no
//! address or branch that safety depends on comes from it.

mod arithmetic;
mod atomic;
mod batch;
mod block;
mod chunk;
mod ends;
mod functions;
mod general;
mod instructions;
mod length;
mod non_temporal;
mod pacing;
mod places;
mod policy;
pub(crate) mod shortcut;
mod step;
mod table;
mod tuned;
mod walk;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use atomic::accumulate_atomically;
pub(crate) use ends::Placed;
pub(crate) use functions::Kernel;
pub use non_temporal::{copy_non_temporal, finish_non_temporal};

//! The CPU kernels.
//!
//! | Module | Job |
//! |---|---|
//! | [`walk`], [`step`], [`ends`] | Cuts a range of one or two layouts into [`batch`]es of [`places`], whatever the type or operation |
//! | [`table`] | Finds the [`functions`] that run a batch, by operation and level |
//! | [`general`] | Those functions in compact form, for any operation |
//! | [`tuned`], [`length`], [`block`], [`chunk`] | The same, specialized by block length, for copies and sums |
//! | [`permute`], [`vector`] | Small strides and ragged lists, by permutes and masks |
//! | [`tactic`], [`pace`] | The ways to run a batch, and the loops that hurry the core or hold it back |
//! | [`choice`] | Guesses a tactic for each call, and times its rivals |
//! | [`shortcut`] | Whole packs and unpacks that skip the walk and the choice |
//! | [`instructions`], [`non_temporal`] | Prefetches, fences and compiler hints; a copy that bypasses the cache |
//! | `x86`, `arm` | The levels: all this compiled for AVX2, AVX-512 and NEON |
//!
//! Other processes may write the memory at any time, so it is reached by raw pointers only, and no
//! address or branch that safety depends on comes from it.

mod arithmetic;
#[cfg(target_arch = "aarch64")]
mod arm;
mod atomic;
mod batch;
mod block;
mod choice;
mod chunk;
mod ends;
mod functions;
mod general;
mod instructions;
mod length;
mod non_temporal;
mod pace;
mod permute;
mod places;
pub(crate) mod shortcut;
mod step;
mod table;
mod tactic;
mod tuned;
mod vector;
mod walk;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use atomic::accumulate_atomically;
pub use choice::{TACTICS, force_tactic};
pub(crate) use ends::Placed;
pub(crate) use functions::Kernel;
pub use non_temporal::{copy_non_temporal, finish_non_temporal};

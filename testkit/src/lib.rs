//! What the tests of all crates share. It does not link `sateen`, so the crates below can use it.

#![allow(missing_docs, reason = "only tests use it")]

pub mod adapters;
mod built;
mod compile;
pub mod gauges;
mod job;
pub mod model;
mod process;
mod random;
mod rerun;
pub mod settings;
mod skip;

pub use built::{c_library, example, repository, sateen_command};
pub use compile::{c_compiler, c_files, compile_c, compile_c_with, compile_preload};
pub use job::{Job, job, needs_hosts, set_link, side_by_side};
pub use process::{Outcome, Scratch, command, execute, finish};
pub use random::{Noise, for_all};
pub use rerun::{is_rerun, rerun, rerun_alone};
pub use skip::{Lack, libfabric_2, needs_program, skip};

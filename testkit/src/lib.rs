//! What the tests of all crates share. Only `rank` links `sateen`, so the crates below can use the rest.

#![allow(missing_docs, reason = "only tests use it")]

pub mod adapters;
mod built;
mod compile;
pub mod gauges;
pub mod harm;
pub mod heap;
mod job;
pub mod launchers;
pub mod model;
mod process;
mod random;
#[cfg(feature = "rank")]
pub mod rank;
mod replay;
mod rerun;
pub mod settings;
mod skip;

pub use built::{built, c_library, example, repository, sateen_command};
pub use compile::{c_compiler, c_files, compile_c, compile_c_with, compile_preload, strict_layer};
pub use job::{Launch, job, needs_hosts, set_link, side_by_side};
pub use process::{Outcome, Scratch, command, eventually, execute, finish};
pub use random::{Noise, for_all};
pub use rerun::{is_rerun, rerun, rerun_alone};
pub use skip::{Lack, libfabric_2, needs_program, skip};

/// A new queue on the device that `TEST_DEVICE` names, by default OpenCL's first.
pub fn device_queue() -> sateen_device::Queue {
    let name = std::env::var("TEST_DEVICE").unwrap_or_else(|_| "opencl".to_owned());
    sateen_device::Device::open(&name).and_then(|device| device.queue()).unwrap()
}

//! The harness for tests with several processes.
//!
//! ```ignore
//! mod support;
//!
//! #[test]
//! fn flush_makes_put_visible() {
//!     for ranks in [2, 4] {
//!         support::job(ranks).env("SATEEN_SHARED_MEMORY", "off").run(|| {
//!             // Runs in every rank.
//!         });
//!     }
//! }
//! ```
//!
//! A launch starts this same test again in each rank. There the test runs from its top, passes over
//! the launches before its own, runs the body and exits. So code outside a body should be cheap, and
//! must reach the same launches in the same order every time. Launch from the test's own thread,
//! or through [`side_by_side`].

// Each test file uses a part of the harness.
#![allow(dead_code, unused_imports)]

pub mod adapters;
mod built_command;
pub mod gauges;
mod job;
mod process;
mod programs;
pub mod settings;

use std::io::Write;

pub use built_command::{SATEEN, sateen_command};
pub use job::{Job, can_make_hosts, job, set_link, side_by_side};
pub use process::{Outcome, Scratch, command, execute};
pub use programs::{compile_c, compile_c_with, example, has_program, repository};

/// A new queue on the device that `TEST_DEVICE` names, by default OpenCL's first.
pub fn device_queue() -> sateen::device::Queue {
    let name = std::env::var("TEST_DEVICE").unwrap_or_else(|_| "opencl".to_owned());
    sateen::device::Device::open(&name).and_then(|device| device.queue()).unwrap()
}

/// Says that a test, or a part of one, cannot run here. The test runner does not capture it.
pub fn skip(reason: impl std::fmt::Display) {
    if !job::is_replaying() {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = std::io::stderr().write_all(format!("SKIPPED: {reason} ({test})\n").as_bytes());
    }
}

/// The path of a libfabric 2.x. Without one, it says that a part of the test is skipped.
pub fn libfabric_2() -> Option<String> {
    let path = std::env::var("TEST_LIBFABRIC_2").ok().filter(|path| !path.is_empty());
    if path.is_none() {
        skip("libfabric 2.x: set TEST_LIBFABRIC_2 to its libfabric.so.1");
    }
    path
}

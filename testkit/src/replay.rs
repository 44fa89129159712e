//! A rank runs its test from the top, and passes over what comes before its own launch.

use std::sync::atomic::{AtomicBool, Ordering};

/// In a rank: which of the test's launches started it.
pub(crate) const LAUNCH: &str = "TEST_LAUNCH";

pub(crate) static IN_BODY: AtomicBool = AtomicBool::new(false);

/// Whether this is a rank on its way through the test to its own launch.
pub(crate) fn is_replaying() -> bool {
    std::env::var_os(LAUNCH).is_some() && !IN_BODY.load(Ordering::Relaxed)
}

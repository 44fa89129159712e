//! How much more memory `ulimit -l` lets an adapter pin for this process.

use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};

use crate::{Result, refuse};

/// The capability that lifts the limit counts only in the first user namespace.
static IS_EXEMPT: LazyLock<bool> = LazyLock::new(|| {
    let users = std::fs::read_to_string("/proc/self/uid_map");
    let is_first = users.map_or(true, |map| map.split_whitespace().eq(["0", "0", "4294967295"]));
    is_first
        && capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK))
});

/// Fails if `bytes` more cannot be pinned, beside what this process and its libraries have pinned.
pub(super) fn check_pinning(bytes: usize) -> Result<()> {
    let Some(limit) = getrlimit(Resource::Memlock).current.filter(|_| !*IS_EXEMPT) else {
        return Ok(());
    };
    let needed = pinned_kibibytes().saturating_add(bytes.div_ceil(1024) as u64);
    if needed > limit / 1024 {
        refuse!(
            System,
            "{needed} KiB must be pinned, and `ulimit -l` is {}; make it unlimited",
            limit / 1024
        );
    }
    Ok(())
}

fn pinned_kibibytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmPin:"));
    line.and_then(|line| line.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

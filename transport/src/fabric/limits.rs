//! What a provider can do, and what it demands in return.

use libfabric_sys as sys;
use std::fmt;

/// A provider's limits.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The longest message that is sent by copy, with no completion to wait for.
    pub inject_bytes: usize,
    /// The most local segments in one write or read.
    pub local_segments: usize,
    /// The most remote segments in one write, read or atomic.
    pub remote_segments: usize,
    /// The most bytes in one message, write or read.
    pub message_bytes: usize,
    /// Whether it really has atomics; some providers only claim them.
    pub atomics: bool,
    /// Whether its endpoints are expected to have a descriptor to sleep on.
    pub can_sleep: bool,
    /// Whether it drives an RDMA adapter.
    pub hardware: bool,
    /// Whether a registration pins memory, and so is dear and can fail.
    pub pins: bool,
    /// Whether reads and writes need no processor at the target.
    pub rdma: bool,
    /// The demands that it makes.
    pub modes: Modes,
}

bitflags::bitflags! {
    /// The `mode` and `mr_mode` bits that an endpoint can obey, under libfabric's names.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Modes: u32 {
        /// Each operation gives the provider four words until it completes.
        const CONTEXT = 1 << 0;
        /// Each operation gives the provider eight words until it completes.
        const CONTEXT2 = 1 << 1;
        /// Segment and descriptor lists stay in place until the operation completes.
        const ASYNC_IOV = 1 << 2;
        /// Local buffers are registered too.
        const MR_LOCAL = 1 << 3;
        /// Remote addresses are the target's pointers, not offsets.
        const MR_VIRT_ADDR = 1 << 4;
        /// Only mapped memory is registered.
        const MR_ALLOCATED = 1 << 5;
        /// The provider chooses the keys.
        const MR_PROV_KEY = 1 << 6;
        /// Regions are bound to the endpoint, then enabled.
        const MR_ENDPOINT = 1 << 7;
    }
}

/// Each of our bits, with its value in `mode` and in `mr_mode`.
const NATIVE: [(Modes, u64, i32); 8] = [
    (Modes::CONTEXT, sys::FI_CONTEXT, 0),
    (Modes::CONTEXT2, sys::FI_CONTEXT2, 0),
    (Modes::ASYNC_IOV, sys::FI_ASYNC_IOV, 0),
    (Modes::MR_LOCAL, 0, sys::FI_MR_LOCAL),
    (Modes::MR_VIRT_ADDR, 0, sys::FI_MR_VIRT_ADDR),
    (Modes::MR_ALLOCATED, 0, sys::FI_MR_ALLOCATED),
    (Modes::MR_PROV_KEY, 0, sys::FI_MR_PROV_KEY),
    (Modes::MR_ENDPOINT, 0, sys::FI_MR_ENDPOINT),
];

impl Modes {
    /// Every bit that we obey, as `mode` and `mr_mode`.
    pub(super) fn offered() -> (u64, i32) {
        NATIVE.iter().fold((0, 0), |(mode, mr_mode), bit| (mode | bit.1, mr_mode | bit.2))
    }

    pub(super) fn from_native(mode: u64, mr_mode: i32) -> Self {
        NATIVE
            .iter()
            .filter(|bit| mode & bit.1 != 0 || mr_mode & bit.2 != 0)
            .map(|bit| bit.0)
            .collect()
    }
}

impl fmt::Display for Modes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.iter_names().map(|(name, _)| format!("FI_{name}")).collect();
        formatter.pad(&if names.is_empty() { "none".into() } else { names.join(" ") })
    }
}

//! What is known about providers by name, because `fi_getinfo` does not say it or says it wrongly.

use libfabric_sys as sys;

/// The first libfabric with native TCP.
pub(super) const OLDEST_LIBRARY: (u32, u32) = (1, 16);

/// Whether a provider's fabric of this name must be passed over. `efa-direct` is listed first, and
/// carries messages of one packet only.
pub(super) fn is_unfit_fabric(name: &str) -> bool {
    name == "efa-direct"
}

/// A kind of provider. The order is the order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Family {
    Cxi,
    Efa,
    Opx,
    Gni,
    /// `verbs;ofi_rxm`.
    Verbs,
    /// TCP with no layer on top: `net` in libfabric 1.17, `tcp` later.
    NativeTcp,
    /// `tcp;ofi_rxm` and `net;ofi_rxm`.
    LayeredTcp,
    /// Never chosen unasked: it aborts the process if a peer is slow to answer a first message.
    Psm2,
    Sockets,
    /// `udp;ofi_rxd`.
    Udp,
    Shm,
    /// Among them `psm3` and `ucx`, which also run over sockets, on interfaces of their choosing.
    Other,
}

impl Family {
    /// The family of the provider that libfabric calls `name`.
    pub fn of(name: &str) -> Self {
        match name.split_once(';').unwrap_or((name, "")) {
            ("cxi", "") => Self::Cxi,
            ("efa", "") => Self::Efa,
            ("opx", "") => Self::Opx,
            ("gni", "") => Self::Gni,
            ("verbs", "ofi_rxm") => Self::Verbs,
            ("tcp" | "net", "") => Self::NativeTcp,
            ("tcp" | "net", "ofi_rxm") => Self::LayeredTcp,
            ("psm2", "") => Self::Psm2,
            ("sockets", "") => Self::Sockets,
            ("udp", _) => Self::Udp,
            ("shm", "") => Self::Shm,
            _ => Self::Other,
        }
    }

    /// Whether it drives an RDMA adapter.
    pub fn is_hardware(self) -> bool {
        self < Self::NativeTcp || self == Self::Psm2
    }

    /// The oldest libfabric that will do. Slingshot systems ship `cxi` in their own 1.15.
    pub fn oldest_library(self) -> (u32, u32) {
        if self == Self::Cxi { (1, 15) } else { OLDEST_LIBRARY }
    }

    /// The capabilities to ask for by where peers are. Asked for local peers, `efa` runs `shm` inside
    /// and has no descriptor to sleep on. Asked for less than both, `opx` mistakes its local ones.
    pub fn peer_capabilities(self) -> u64 {
        match self {
            Self::Efa => sys::FI_REMOTE_COMM,
            Self::Opx => sys::FI_REMOTE_COMM | sys::FI_LOCAL_COMM,
            _ => 0,
        }
    }

    /// Whether offering `FI_MR_LOCAL` turns its registration cache off.
    pub fn loses_cache_to_local_registration(self) -> bool {
        self == Self::Efa
    }

    /// The memory that an endpoint pins for itself, against `ulimit -l`. `ofi_rxm` takes half of it
    /// again for every few peers, and retries for ever if it cannot.
    pub fn pinned_bytes(self) -> usize {
        if self == Self::Verbs { 40 << 20 } else { 0 }
    }

    /// Whether closing with a message unread posts a receive on a connection that is gone.
    pub fn crashes_on_unread_messages(self) -> bool {
        self == Self::Verbs
    }

    /// The endpoint options that say whether reads and writes are done in software after all.
    pub fn emulation_options(self) -> &'static [i32] {
        // `FI_OPT_EFA_EMULATED_READ` and `_WRITE`, which the headers of 1.17 lack.
        const EFA: i32 = -(0xefa << 16);
        if self == Self::Efa { &[EFA + 1, EFA + 2] } else { &[] }
    }

    /// Whether it aborts the process on some failures, unless it has an event queue to tell.
    pub fn needs_event_queue(self) -> bool {
        self == Self::Efa
    }

    /// Whether it sends again after a pause that wakes no descriptor.
    pub fn resends_on_timers(self) -> bool {
        self == Self::Efa
    }

    /// Whether a fetching atomic can complete before the target's processor would see it.
    pub fn confirms_fetches_on_request(self) -> bool {
        self == Self::Cxi
    }

    /// Whether it listens on a socket of the kernel's, and so must be told where.
    pub fn uses_ip(self) -> bool {
        matches!(self, Self::NativeTcp | Self::LayeredTcp | Self::Sockets | Self::Udp)
    }

    pub fn is_chosen_unasked(self) -> bool {
        self <= Self::LayeredTcp
    }

    /// Asked for atomics, native TCP either agrees and fails later, or becomes layered TCP.
    pub fn may_have_atomics(self) -> bool {
        self != Self::NativeTcp
    }

    /// Whether all its work wakes a descriptor. `ofi_rxd` has one, but resends only when polled.
    pub fn can_sleep(self) -> bool {
        use Family::*;
        matches!(self, Cxi | Efa | Verbs | NativeTcp | LayeredTcp | Sockets)
    }

    /// Whether `fi_trywait` may do nothing, so that the descriptor stays readable for ever after
    /// the first completion. Waiting no time on a wait set clears it; libfabric 2 deprecates those.
    pub fn needs_wait_set(self, version: (u32, u32)) -> bool {
        self == Self::NativeTcp && version < (2, 0)
    }

    /// Whether a long read that starts on a page is slow. The answer follows a 16-byte header into
    /// the socket's pages, and AMD's Zen 3 copies several times slower to a place just above the
    /// source's in its page.
    pub fn reads_slowly_from_page_starts(self) -> bool {
        self == Self::NativeTcp
    }

    /// Whether messages to a peer are just written to one socket. Then they keep their order, may lie
    /// in any memory, and wait in the socket while no receive is posted.
    pub fn is_stream(self) -> bool {
        self == Self::NativeTcp
    }

    /// Whether it completes operations in the order of posting, even those to different peers.
    pub fn completes_in_order(self) -> bool {
        self == Self::Shm
    }

    /// Whether it drives the adapter that `verbs` calls `device`, under a name that tells nothing.
    pub fn also_drives(self, device: &str) -> bool {
        self == Self::Opx && device.starts_with("hfi1")
    }

    /// The most operand bytes in an atomic, where that is less than it says. `ofi_rxm` reuses an
    /// atomic's buffer once the answer comes, and an adapter's later word that the request has left
    /// then ends some other operation. No such word comes for a request that is sent inline: 256
    /// bytes by default, of which 160 are headers.
    pub fn max_atomic_bytes(self) -> usize {
        if self == Self::Verbs { 96 } else { usize::MAX }
    }

    /// Whether plain atomics give wrong results when several wait for `FI_DELIVERY_COMPLETE`.
    pub fn corrupts_confirmed_atomics(self, version: (u32, u32)) -> bool {
        self == Self::Shm && version < (2, 6)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hardware_comes_before_native_tcp_and_the_rest_must_be_asked_for() {
        let mut names = [
            "shm",
            "tcp;ofi_rxm",
            "psm3",
            "psm2",
            "net",
            "verbs;ofi_rxd",
            "verbs;ofi_rxm",
            "sockets",
            "cxi",
        ];
        names.sort_by_key(|name| Family::of(name));
        let unasked: Vec<_> =
            names.into_iter().filter(|name| Family::of(name).is_chosen_unasked()).collect();
        assert_eq!(unasked, ["cxi", "verbs;ofi_rxm", "net", "tcp;ofi_rxm"]);
    }
}

//! What is known about providers by name, because `fi_getinfo` does not say it or says it wrongly.

/// Adapters that are chosen unasked, best first. `psm3` and `ucx` are absent because they also
/// run over plain sockets, on interfaces of their own choosing.
const HARDWARE: [&str; 6] = ["cxi", "efa", "opx", "psm2", "gni", "verbs"];

/// A kind of provider. The order is the order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Family {
    /// An RDMA adapter, with its place in [`HARDWARE`].
    Hardware(usize),
    /// TCP with no layer on top: `net` in libfabric 1.17, `tcp` later.
    NativeTcp,
    /// `tcp;ofi_rxm` and `net;ofi_rxm`.
    LayeredTcp,
    Sockets,
    /// `udp;ofi_rxd`.
    Udp,
    Shm,
    Other,
}

impl Family {
    /// The family of the provider that libfabric calls `name`.
    pub fn of(name: &str) -> Self {
        match name.split_once(';').unwrap_or((name, "")) {
            ("tcp" | "net", "") => Self::NativeTcp,
            ("tcp" | "net", "ofi_rxm") => Self::LayeredTcp,
            ("sockets", "") => Self::Sockets,
            ("udp", _) => Self::Udp,
            ("shm", "") => Self::Shm,
            (core, "" | "ofi_rxm") => {
                HARDWARE.iter().position(|&name| name == core).map_or(Self::Other, Self::Hardware)
            }
            _ => Self::Other,
        }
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
        match self {
            Self::Hardware(place) => matches!(HARDWARE[place], "cxi" | "verbs"),
            Self::NativeTcp | Self::LayeredTcp | Self::Sockets => true,
            Self::Udp | Self::Shm | Self::Other => false,
        }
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

//! The names of libfabric's providers, whether or not this host has them.

/// As `sateen info` shows them.
const NAMES: [&str; 21] = [
    "tcp",
    "shm",
    "sockets",
    "efa",
    "cxi",
    "opx",
    "gni",
    "psm",
    "psm2",
    "psm3",
    "sm2",
    "ucx",
    "lnx",
    "usnic",
    "verbs;ofi_rxm",
    "verbs;ofi_rxd",
    "tcp;ofi_rxm",
    "net;ofi_rxm",
    "udp;ofi_rxd",
    "psm3;ofi_rxm",
    "psm3;ofi_rxd",
];

/// Whether it is one of those names, up to any `;`.
pub(crate) fn is_core(name: &str) -> bool {
    NAMES.iter().any(|known| core(known) == name)
}

fn core(name: &str) -> &str {
    name.split(';').next().unwrap_or(name)
}

/// The name that `name` is a near miss of. One that is like no other may be a newer provider's.
pub(super) fn meant_by(name: &str) -> Option<&'static str> {
    let letters = |name: &str| {
        name.to_lowercase().replace("ofi_", "").replace(|it: char| !it.is_alphanumeric(), "")
    };
    // libfabric 1.17 calls its TCP provider `net`.
    let given = letters(if name == "net" { "tcp" } else { name });
    let slips =
        |known: &str| [known, core(known)].map(|it| strsim::osa_distance(&letters(it), &given));
    let near = NAMES.into_iter().filter(|known| slips(known).iter().any(|&slips| slips <= 1));
    let nearest = near.min_by_key(|known| slips(known).into_iter().min());
    nearest.filter(|_| !NAMES.contains(&name))
}

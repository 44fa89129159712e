//! The settings that choose how a job's data travel.

pub type Settings<'a> = &'a [(&'a str, &'a str)];

pub const RINGS: Settings = &[PACKED];
pub const TCP: Settings = &[("SATEEN_PROVIDER", "tcp"), ("SATEEN_SHARED_MEMORY", "off")];
pub const SHM: Settings = &[("SATEEN_PROVIDER", "shm"), ("SATEEN_SHARED_MEMORY", "off")];
/// The default provider, which the suite then requires to be verbs.
pub const VERBS: Settings =
    &[("TEST_DEFAULT_PROVIDER", "verbs;ofi_rxm"), ("SATEEN_SHARED_MEMORY", "off")];
pub const MANUAL: (&str, &str) = ("SATEEN_PROGRESS", "manual");
pub const CHECKED: (&str, &str) = ("SATEEN_CHECK", "on");
pub const NATIVE: (&str, &str) = ("SATEEN_PATH", "native");
pub const PACKED: (&str, &str) = ("SATEEN_PATH", "packed");

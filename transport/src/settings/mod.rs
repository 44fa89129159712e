//! The settings, named as their `SATEEN_*` variables: one table that parses, checks and lists them.

mod spelling;
#[cfg(test)]
mod tests;
mod values;

use std::path::PathBuf;
use std::time::Duration;

pub use values::SettingValues;

use self::spelling::{choice, interface, list, size, switch, time, unless_auto};
use crate::Result;
use crate::log::Level;
use crate::planner::Path;
use crate::tuning::Tuning;

/// One setting.
pub struct Setting {
    /// The variable's name.
    pub name: &'static str,
    /// What applies when it is unset or empty.
    pub default: &'static str,
    /// What it does and which values it takes.
    pub help: &'static str,
    /// Stores a value; `None` refuses it.
    store: fn(&mut Settings, &str) -> Option<()>,
}

/// Every setting, in the order that `sateen info` shows.
pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "SATEEN_PROVIDER",
        default: "auto",
        help: "libfabric provider: auto, tcp, shm, or another name from `sateen info`",
        store: |s, v| set(&mut s.provider, Some(unless_auto(v).map(str::to_lowercase))),
    },
    Setting {
        name: "SATEEN_LIBFABRIC",
        default: "libfabric.so.1",
        help: "path of the libfabric to load",
        store: |s, v| set(&mut s.libfabric, Some(Some(v.into()))),
    },
    Setting {
        name: "SATEEN_INTERFACE",
        default: "auto",
        help: "adapter or interface between hosts: auto, a name such as ib0 or mlx5_1, or an address",
        store: |s, v| set(&mut s.interface, Some(unless_auto(v).map(interface))),
    },
    Setting {
        name: "SATEEN_SHARED_MEMORY",
        default: "on",
        help: "on, or off to send all traffic between ranks through the fabric",
        store: |s, v| set(&mut s.shared_memory, switch(v)),
    },
    Setting {
        name: "SATEEN_PATH",
        default: "auto",
        help: "path for every operation that can take it: auto, direct, native or packed",
        store: |s, v| {
            let paths = [
                ("auto", None),
                ("direct", Some(Path::Direct)),
                ("native", Some(Path::Native)),
                ("packed", Some(Path::Packed)),
            ];
            set(&mut s.path, choice(v, &paths))
        },
    },
    Setting {
        name: "SATEEN_PROGRESS",
        default: "thread",
        help: "thread, or manual to make progress only inside calls",
        store: |s, v| {
            set(
                &mut s.progress_thread,
                choice(v, &[("thread", true), ("manual", false)]).or(switch(v)),
            )
        },
    },
    Setting {
        name: "SATEEN_SIMD",
        default: "auto",
        help: "kernel level: auto, or a level from `sateen info`",
        // The datatype engine reads and checks this one itself.
        store: |_, _| Some(()),
    },
    Setting {
        name: "SATEEN_CHUNK_BYTES",
        default: "256K",
        help: "largest packed message, from 4K to 4M",
        store: |s, v| set(&mut s.chunk_bytes, size(v).filter(|n| (4 << 10..=4 << 20).contains(n))),
    },
    Setting {
        name: "SATEEN_NATIVE_BYTES",
        default: "auto",
        help: "bytes per provider operation from which the native path is chosen: auto, or a size such as 64K",
        store: |s, v| {
            set(&mut s.native_bytes, unless_auto(v).map_or(Some(None), |v| size(v).map(Some)))
        },
    },
    Setting {
        name: "SATEEN_TUNING",
        default: "none",
        help: "file of measured costs that `sateen tune` wrote, or none",
        store: |s, v| set(&mut s.tuning_file, Some((switch(v) != Some(false)).then(|| v.into()))),
    },
    Setting {
        name: "SATEEN_TOPOLOGY",
        default: "auto",
        help: "NUMA node of each rank on a host: auto, or a list such as 0,0,1,1",
        store: |s, v| {
            let nodes = unless_auto(v).map(list);
            set(&mut s.topology, (nodes.as_deref() != Some("")).then_some(nodes))
        },
    },
    Setting {
        name: "SATEEN_JOIN_SECONDS",
        default: "300",
        help: "seconds that start-up waits for the other ranks under mpirun or srun, 1 or more",
        store: |s, v| set(&mut s.join_timeout, time(v).filter(|time| time.as_secs() > 0)),
    },
    Setting {
        name: "SATEEN_TIMEOUT_SECONDS",
        default: "30",
        help: "seconds of silence after which another host counts as unreachable, from 2 to 86400",
        store: |s, v| {
            set(&mut s.timeout, time(v).filter(|time| (2..=86_400).contains(&time.as_secs())))
        },
    },
    Setting {
        name: "SATEEN_STUCK_SECONDS",
        default: "300",
        help: "seconds after which a wait says what it waits for and goes on, or 0 for never",
        store: |s, v| {
            let time = if switch(v) == Some(false) { Some(Duration::ZERO) } else { time(v) };
            set(&mut s.stuck_after, time.map(|time| (!time.is_zero()).then_some(time)))
        },
    },
    Setting {
        name: "SATEEN_CHECK",
        default: "off",
        help: "on delays each operation as long as is allowed, so that a missing flush shows; or off",
        store: |s, v| set(&mut s.check, switch(v)),
    },
    Setting {
        name: "SATEEN_LOG",
        default: "warn",
        help: "what goes to standard error: off, error, warn, info, debug or trace",
        store: |s, v| {
            let levels = [
                // Errors are returned, not logged.
                ("error errors quiet", Level::Off),
                ("warn warning warnings", Level::Warn),
                ("info", Level::Info),
                ("debug verbose", Level::Debug),
                ("trace", Level::Trace),
            ];
            let switched = switch(v).map(|on| if on { Level::Debug } else { Level::Off });
            set(&mut s.log, switched.or(choice(v, &levels)))
        },
    },
    Setting {
        name: "SATEEN_STATS",
        default: "0",
        help: "1 prints at exit what went by which path, and the time spent waiting; 0 does not",
        store: |s, v| set(&mut s.stats, switch(v)),
    },
];

/// The checked values of all settings. [`SETTINGS`] describes each.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Settings {
    pub provider: Option<String>,
    pub libfabric: Option<PathBuf>,
    pub interface: Option<String>,
    pub shared_memory: bool,
    pub path: Option<Path>,
    pub progress_thread: bool,
    pub chunk_bytes: usize,
    pub native_bytes: Option<usize>,
    pub tuning_file: Option<PathBuf>,
    /// What that file holds.
    pub tuning: Tuning,
    pub topology: Option<String>,
    pub join_timeout: Duration,
    pub timeout: Duration,
    pub stuck_after: Option<Duration>,
    pub check: bool,
    pub log: Level,
    pub stats: bool,
}

impl Settings {
    /// Reads the environment. It does not check `SATEEN_SIMD`.
    pub fn from_environment() -> Result<Self> {
        SettingValues::from_environment().settings()
    }

    /// Reads these variables in its place.
    pub fn parse(variables: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        SettingValues::from_variables(variables).settings()
    }

    /// Whether ranks of one host talk through shared memory.
    pub fn shares_memory(&self) -> bool {
        self.shared_memory && self.path != Some(Path::Native)
    }

    /// Which libfabric and provider to open, listening on `address`.
    pub fn selection(&self, address: Option<std::net::IpAddr>) -> crate::fabric::Selection {
        crate::fabric::Selection {
            library: self.libfabric.clone(),
            provider: self.provider.clone(),
            address,
            interface: self.interface.clone(),
            locality: crate::fabric::Locality::default(),
        }
    }
}

fn set<T>(field: &mut T, value: Option<T>) -> Option<()> {
    value.map(|value| *field = value)
}

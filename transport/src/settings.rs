//! The `SATEEN_*` environment variables: one table that parses, checks and lists them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::planner::Path;
use crate::tuning::Tuning;
use crate::{Result, refuse};

/// One environment variable.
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
        store: |s, v| set(&mut s.provider, Some(unless_auto(v))),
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
        store: |s, v| set(&mut s.interface, Some(unless_auto(v))),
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
            set(&mut s.progress_thread, choice(v, &[("thread", true), ("manual", false)]))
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
            set(&mut s.native_bytes, unless_auto(v).map_or(Some(None), |v| size(&v).map(Some)))
        },
    },
    Setting {
        name: "SATEEN_TUNING",
        default: "none",
        help: "file of measured costs that `sateen tune` wrote, or none",
        store: |s, v| set(&mut s.tuning_file, Some((v != "none").then(|| v.into()))),
    },
    Setting {
        name: "SATEEN_TOPOLOGY",
        default: "auto",
        help: "NUMA node of each rank on a host: auto, or a list such as 0,0,1,1",
        store: |s, v| set(&mut s.topology, Some(unless_auto(v))),
    },
    Setting {
        name: "SATEEN_JOIN_SECONDS",
        default: "300",
        help: "seconds that start-up waits for the other ranks under mpirun or srun, 1 or more",
        store: |s, v| {
            set(&mut s.join_timeout, v.parse().ok().filter(|&n| n > 0).map(Duration::from_secs))
        },
    },
    Setting {
        name: "SATEEN_TIMEOUT_SECONDS",
        default: "30",
        help: "seconds of silence after which another host counts as unreachable, from 2 to 86400",
        store: |s, v| {
            let seconds = v.parse().ok().filter(|n| (2..=86_400).contains(n));
            set(&mut s.timeout, seconds.map(Duration::from_secs))
        },
    },
    Setting {
        name: "SATEEN_LOG",
        default: "warn",
        help: "what goes to standard error: off, error, warn, info, debug or trace",
        store: |s, v| {
            let level = switch(v).map(|on| on.then_some(tracing::Level::DEBUG));
            set(&mut s.log, level.or_else(|| v.parse().ok().map(Some)))
        },
    },
    Setting {
        name: "SATEEN_STATS",
        default: "0",
        help: "1 prints at exit what went by which path, 0 does not",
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
    pub log: Option<tracing::Level>,
    pub stats: bool,
}

impl Settings {
    /// Reads the environment, refusing unknown `SATEEN_*` names and bad values.
    pub fn from_environment() -> Result<Self> {
        sateen_datatype::SimdLevel::current()?;
        Self::parse(std::env::vars_os())
    }

    /// Reads these variables in place of the environment. It does not check `SATEEN_SIMD`.
    pub fn parse(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self> {
        let mut settings = Self::default();
        for setting in SETTINGS {
            (setting.store)(&mut settings, setting.default);
        }
        for (name, value) in variables {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if !name.starts_with("SATEEN_") {
                continue;
            }
            let nearest = SETTINGS.iter().min_by_key(|s| strsim::levenshtein(s.name, &name));
            let Some(setting) = nearest else { continue };
            if setting.name != name {
                refuse!(
                    Setting,
                    "{name} is not a setting; did you mean {}? `sateen info` lists them all",
                    setting.name
                );
            }
            let value = value.trim();
            if !value.is_empty() && (setting.store)(&mut settings, value).is_none() {
                refuse!(Setting, "{name}={value} is not understood ({})", setting.help);
            }
        }
        if settings.path == Some(Path::Direct) && !settings.shared_memory {
            refuse!(
                Setting,
                "SATEEN_PATH=direct needs shared memory; unset it or SATEEN_SHARED_MEMORY"
            );
        }
        if let Some(file) = &settings.tuning_file {
            settings.tuning = Tuning::load(file).map_err(|error| error.during("SATEEN_TUNING"))?;
        }
        Ok(settings)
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

fn choice<T: Copy>(value: &str, choices: &[(&str, T)]) -> Option<T> {
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value)).map(|&(_, chosen)| chosen)
}

fn switch(value: &str) -> Option<bool> {
    let any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(value));
    let on = any(["on", "1", "true", "yes"]);
    (on || any(["off", "0", "false", "no"])).then_some(on)
}

fn unless_auto(value: &str) -> Option<String> {
    (!value.eq_ignore_ascii_case("auto")).then(|| value.to_owned())
}

fn size(value: &str) -> Option<usize> {
    let (digits, unit) =
        value.split_at(value.find(|c: char| !c.is_ascii_digit()).unwrap_or(value.len()));
    let units = [("", 1), ("K", 1 << 10), ("KiB", 1 << 10), ("M", 1 << 20), ("MiB", 1 << 20)];
    digits.parse::<usize>().ok()?.checked_mul(choice(unit.trim(), &units)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(pairs: &[(&str, &str)]) -> Result<Settings> {
        Settings::parse(pairs.iter().map(|&(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn every_default_parses() {
        for setting in SETTINGS {
            assert!(parse(&[(setting.name, setting.default)]).is_ok(), "{}", setting.name);
        }
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        let settings = parse(&[
            ("SATEEN_CHUNK_BYTES", " 16 KiB"),
            ("SATEEN_SHARED_MEMORY", "OFF"),
            ("SATEEN_PATH", ""),
        ]);
        let settings = settings.unwrap();
        assert_eq!(
            (settings.chunk_bytes, settings.shared_memory, settings.path),
            (16384, false, None)
        );
    }

    #[test]
    fn a_misspelt_name_gets_the_nearest_one() {
        let error = parse(&[("SATEEN_PROVDER", "tcp")]).unwrap_err();
        assert!(error.to_string().contains("did you mean SATEEN_PROVIDER"), "{error}");
    }

    #[test]
    fn a_bad_value_gets_the_choices() {
        let error = parse(&[("SATEEN_PATH", "fast")]).unwrap_err();
        assert!(error.to_string().contains("direct, native or packed"), "{error}");
        assert!(parse(&[("SATEEN_CHUNK_BYTES", "12")]).is_err());
    }
}

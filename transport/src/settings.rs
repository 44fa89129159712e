//! The settings, named as their `SATEEN_*` variables: one table that parses, checks and lists them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::log::Level;
use crate::planner::Path;
use crate::tuning::Tuning;
use crate::{Error, ErrorKind, Result};

const PREFIX: &str = "SATEEN_";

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
        name: "SATEEN_STUCK_SECONDS",
        default: "300",
        help: "seconds after which a wait says what it waits for and goes on, or 0 for never",
        store: |s, v| {
            set(&mut s.stuck_after, v.parse().ok().map(|n| (n > 0).then(|| Duration::from_secs(n))))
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
                ("error", Level::Off),
                ("warn", Level::Warn),
                ("info", Level::Info),
                ("debug", Level::Debug),
                ("trace", Level::Trace),
            ];
            let switched = switch(v).map(|on| if on { Level::Debug } else { Level::Off });
            set(&mut s.log, switched.or(choice(v, &levels)))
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
    pub stuck_after: Option<Duration>,
    pub check: bool,
    pub log: Level,
    pub stats: bool,
}

/// The settings that were given, as text that is not yet checked.
#[derive(Clone, Debug, Default)]
pub struct SettingValues(BTreeMap<String, String>);

impl SettingValues {
    /// Those of the environment.
    pub fn from_environment() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self::from_variables(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut values = Self::default();
        for (name, value) in variables.into_iter().filter(|(name, _)| name.starts_with(PREFIX)) {
            values.set(&name, &value);
        }
        values
    }

    /// Replaces the value of `name`, which may be in any case and lack its prefix.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(full_name(name), value.trim().into());
    }

    /// The value of `name`, unless it is absent or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&full_name(name)).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The settings, with the default in place of each bad value, and all that is wrong.
    pub fn check(&self) -> (Settings, Vec<Error>) {
        let (mut settings, mut problems) = (Settings::default(), Vec::new());
        for setting in SETTINGS {
            (setting.store)(&mut settings, setting.default);
        }
        for (name, value) in &self.0 {
            let nearest = SETTINGS.iter().min_by_key(|s| strsim::levenshtein(s.name, name));
            let Some(setting) = nearest else { continue };
            if setting.name != name {
                problems.push(format!(
                    "{name} is not a setting; did you mean {}? `sateen info` lists them all",
                    setting.name
                ));
            } else if !value.is_empty() && (setting.store)(&mut settings, value).is_none() {
                problems.push(format!("{name}={value} is not understood ({})", setting.help));
            }
        }
        if settings.path == Some(Path::Direct) && !settings.shared_memory {
            let conflict =
                "SATEEN_PATH=direct needs shared memory; unset it or SATEEN_SHARED_MEMORY";
            problems.push(conflict.into());
        }
        match settings.tuning_file.as_deref().map(Tuning::load) {
            Some(Ok(tuning)) => settings.tuning = tuning,
            Some(Err(error)) => problems.push(format!("SATEEN_TUNING: {error}")),
            None => {}
        }
        (settings, problems.iter().map(|it| Error::new(ErrorKind::Setting, it)).collect())
    }

    fn settings(&self) -> Result<Settings> {
        let (settings, problems) = self.check();
        problems.into_iter().next().map_or(Ok(settings), Err)
    }
}

fn full_name(name: &str) -> String {
    let name = name.to_ascii_uppercase();
    format!("{PREFIX}{}", name.strip_prefix(PREFIX).unwrap_or(&name))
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

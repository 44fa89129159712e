//! The settings as text, and which of the environment's variables are meant as settings.

use std::collections::BTreeMap;

use super::spelling::bare;
use super::{SETTINGS, Setting, Settings};
use crate::planner::Path;
use crate::tuning::Tuning;
use crate::{Error, ErrorKind, Result};

const PREFIX: &str = "SATEEN_";

/// Last words that people add to a setting's name, leave out, or take for each other.
const ENDINGS: [&str; 8] = ["BYTES", "SIZE", "SECONDS", "SECS", "LEVEL", "FILE", "MODE", "NAME"];
/// But nobody takes a size for a time.
const SIZES: [&str; 2] = ["BYTES", "SIZE"];
const TIMES: [&str; 2] = ["SECONDS", "SECS"];
/// One slip turns a stem this short into another word, such as SATEEN_PATCH or SATEEN_LOC.
const SHORT_STEM: usize = 5;
/// Two do for one of this length, such as SATEEN_TIMING or SATEEN_PROFILER.
const MEDIUM_STEM: usize = 8;

/// The settings that were given, as text that is not yet checked.
#[derive(Clone, Debug, Default)]
pub struct SettingValues(BTreeMap<String, String>);

impl SettingValues {
    /// Those of the environment. Module files and front ends have `SATEEN_*` variables too, so an
    /// unknown name counts only if it is a near miss of a setting's.
    pub fn from_environment() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self::from_variables(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    pub(super) fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let ours = variables.into_iter().filter(|(name, value)| is_meant_for_us(name, bare(value)));
        let mut values = Self::default();
        // Upper case comes last, and so wins.
        for (name, value) in BTreeMap::from_iter(ours).iter().rev() {
            values.set(name, value);
        }
        values
    }

    /// Replaces the value of `name`, which may be in any case and lack its prefix.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(full_name(name), bare(value).into());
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
            let setting = nearest(name);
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

    pub(super) fn settings(&self) -> Result<Settings> {
        let (settings, problems) = self.check();
        problems.into_iter().next().map_or(Ok(settings), Err)
    }
}

fn full_name(name: &str) -> String {
    let name = name.to_ascii_uppercase();
    format!("{PREFIX}{}", name.strip_prefix(PREFIX).unwrap_or(&name))
}

/// The letters of a full name, without the prefix and without one of the [`ENDINGS`].
fn stem(name: &str) -> String {
    let name = &name[PREFIX.len()..];
    let stem = name.rsplit_once('_').filter(|(_, last)| ENDINGS.contains(last));
    stem.map_or(name, |(stem, _)| stem).replace('_', "")
}

/// The slips of typing that would turn the setting's name into this full name.
fn slips(setting: &Setting, name: &str) -> usize {
    let in_whole = strsim::osa_distance(setting.name, name);
    let in_stem = strsim::osa_distance(&stem(setting.name), &stem(name));
    let has = |endings: [&str; 2]| {
        [setting.name, name].iter().any(|name| endings.iter().any(|it| name.ends_with(it)))
    };
    // A short stem with a slip and another ending too is another name, such as SATEEN_STACK.
    match has(SIZES) && has(TIMES) || in_stem != 0 && stem(setting.name).len() <= SHORT_STEM {
        true => in_whole,
        false => in_stem.min(in_whole),
    }
}

fn nearest(name: &str) -> &'static Setting {
    SETTINGS.iter().min_by_key(|setting| slips(setting, name)).unwrap_or(&SETTINGS[0])
}

fn is_meant_for_us(name: &str, value: &str) -> bool {
    let full_name = name.to_ascii_uppercase();
    if !full_name.starts_with(PREFIX) || value.is_empty() {
        return false;
    }
    let setting = nearest(&full_name);
    let letters = stem(setting.name).len();
    let fits = || (setting.store)(&mut Settings::default(), value).is_some();
    let is_folder = || std::path::Path::new(value).is_dir();
    match name {
        // This host need not have the folder.
        "SATEEN_PATH" => fits() || !(value.contains('/') || is_folder()),
        _ if name == setting.name => true,
        _ if slips(setting, &full_name) > if letters <= MEDIUM_STEM { 1 } else { 2 } => false,
        _ if letters <= SHORT_STEM => fits(),
        _ => (fits() || !value.contains('/')) && !is_folder(),
    }
}

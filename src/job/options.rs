//! The settings of a job that has yet to start, and the ways to start it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use sateen_datatype::SimdLevel;
use sateen_device::raw::{Shape, use_tuned_shapes};
use sateen_transport::settings::{SettingValues, Settings};
use sateen_transport::{Error, ErrorKind, Result, Runtime, bootstrap, log, refuse};

use super::Job;

/// How long a rank with a bad setting waits for the others before it fails alone.
const BAD_SETTING_TIMEOUT: Duration = Duration::from_secs(30);

/// How to start a job: for a library that has options of its own, or a program that needs a setting.
///
/// ```
/// # fn main() -> sateen::Result<()> {
/// let job = sateen::JobOptions::new().set("provider", "tcp").set("timeout_seconds", 60).init()?;
/// # job.finalize() }
/// ```
///
/// `SATEEN_SIMD`, `SATEEN_LOG` and a tuning file's launch shapes apply to the whole process.
#[derive(Clone, Debug, Default)]
pub struct JobOptions {
    values: SettingValues,
}

impl JobOptions {
    /// The defaults, whatever the `SATEEN_*` variables say.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the `SATEEN_*` variables say now.
    pub fn from_environment() -> Self {
        Self { values: SettingValues::from_environment() }
    }

    /// Gives a setting the value that its variable would have; an empty one is the default. `name`
    /// may be in any case, and lack the `SATEEN_`. A bad name or value fails the start on every rank.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl Display) -> Self {
        self.values.set(name, &value.to_string());
        self
    }

    /// The value that a setting was given, if any.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name)
    }

    /// [`Job::init`] with these options.
    pub fn init(&self) -> Result<Job> {
        // A rank with a bad setting still joins, to tell the others.
        let settings = self.apply();
        let timeout =
            settings.as_ref().map_or(BAD_SETTING_TIMEOUT, |settings| settings.join_timeout);
        let mut launcher = bootstrap::from_environment(timeout)
            .map_err(|error| settings.clone().err().unwrap_or(error))?;
        launcher.use_interface(settings.as_ref().ok().and_then(|it| it.interface.as_deref()));
        Job::connect(&Runtime::join(launcher, settings)?)
    }

    /// [`Job::from_all_gather`] with these options.
    pub fn from_all_gather<E: Display>(
        &self,
        rank: usize,
        size: usize,
        mut all_gather: impl FnMut(&[u8], &mut [u8]) -> Result<(), E>,
    ) -> Result<Job> {
        let runtime = Runtime::join_through(rank, size, self.apply(), &mut |mine| {
            let mut all = vec![0; size * mine.len()];
            let failed = |cause| {
                Error::new(ErrorKind::Launcher, format_args!("the all-gather failed: {cause}"))
            };
            all_gather(mine, &mut all).map_err(failed).map(|()| all)
        })?;
        Job::connect(&runtime)
    }

    /// [`Job::from_mpi`] with these options.
    #[cfg(feature = "mpi")]
    pub fn from_mpi(&self, communicator: &impl mpi::traits::Communicator) -> Result<Job> {
        use mpi::traits::CommunicatorCollectives;
        let (rank, size) = (communicator.rank() as usize, communicator.size() as usize);
        self.from_all_gather(rank, size, |mine, all| {
            communicator.all_gather_into(mine, all);
            Ok::<(), std::convert::Infallible>(())
        })
        .inspect(|job| super::mpi_progress::keep_moving(job))
    }

    /// Checks the settings, and puts in force those that apply to the whole process.
    #[doc(hidden)]
    pub fn apply(&self) -> Result<Settings> {
        let (settings, problems) = self.apply_valid();
        problems.into_iter().next().map_or(Ok(settings), Err)
    }

    /// The same with the default in place of each bad value, and all that is wrong.
    #[doc(hidden)]
    pub fn apply_valid(&self) -> (Settings, Vec<Error>) {
        let (settings, mut problems) = self.values.check();
        let level = self.get("SATEEN_SIMD").unwrap_or("auto");
        problems.extend(SimdLevel::select(level).err().map(Error::from));
        problems.extend(use_launch_shapes(&settings).err());
        // What a job leaves at its default stays as an earlier job of the process set it.
        if self.get("SATEEN_LOG").is_some() {
            log::set_level(settings.log);
        }
        (settings, problems)
    }
}

fn use_launch_shapes(settings: &Settings) -> Result<()> {
    let Some(file) = &settings.tuning_file else { return Ok(()) };
    let mut shapes = BTreeMap::new();
    for (model, &[group_size, work, width]) in &settings.tuning.devices {
        match Shape::new(group_size, work, width) {
            Ok(shape) => shapes.insert(model.clone(), shape),
            Err(fault) => refuse!(
                Setting,
                "SATEEN_TUNING: the tuning file {} is damaged under [device.{model:?}]: {fault}",
                file.display()
            ),
        };
    }
    use_tuned_shapes(&shapes);
    Ok(())
}

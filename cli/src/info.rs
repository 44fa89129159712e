//! `sateen info`: what this build, this host and the environment offer. People run it when
//! something is wrong, so no fault keeps it from showing the rest.

use std::process::ExitCode;

use sateen::datatype::SimdLevel;
use sateen::device::{self, Backend, DeviceInfo};
use sateen::{Error, ErrorKind, JobOptions};
use sateen_transport::fabric::Provider;
use sateen_transport::host::Topology;
use sateen_transport::settings::{SETTINGS, Setting};
use serde_json::{Value, json};

use crate::report::{self, Table};

#[derive(clap::Args)]
#[command(after_help = "The report is printed whatever is wrong. The exit status is 1 if a \
    setting is misspelt or refused.\nA missing libfabric is only reported, since a job on one \
    host needs none.")]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(options: &Options) -> crate::Outcome {
    let facts = Facts::gather();
    if options.json {
        report::print_json(&facts.json())?;
    } else {
        report::print(&facts.text())?;
    }
    for problem in &facts.problems {
        eprintln!("sateen: {problem}");
    }
    Ok(if facts.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Facts {
    given: JobOptions,
    simd: Option<SimdLevel>,
    providers: Vec<Provider>,
    /// The RDMA adapters that the settings allow, best first.
    adapters: Vec<Provider>,
    /// The provider that a job would use, or why there is none.
    chosen: Result<Provider, Error>,
    /// Each interface's devices, or why it has none.
    devices: [(Backend, Result<Vec<DeviceInfo>, device::Error>); 2],
    /// What is wrong with the settings.
    problems: Vec<Error>,
}

impl Facts {
    fn gather() -> Self {
        let given = JobOptions::from_environment();
        let (settings, mut problems) = given.apply_valid();
        let selection = settings.selection(None);
        let chosen = Provider::select(&selection);
        let refusals = [
            Topology::numa_node(settings.topology.as_deref(), 0).err(),
            sateen_transport::interfaces(&settings).err(),
            chosen.clone().err().filter(|error| error.kind() == ErrorKind::Setting),
        ];
        problems.extend(refusals.into_iter().flatten());
        let providers = Provider::list(&selection).unwrap_or_default();
        let adapters = Provider::on_adapters(&selection).unwrap_or_default();
        let devices = [Backend::Cuda, Backend::OpenCl].map(|backend| (backend, backend.devices()));
        Self {
            given,
            simd: SimdLevel::current().ok(),
            providers,
            adapters,
            chosen,
            devices,
            problems,
        }
    }

    fn is_chosen(&self, provider: &Provider) -> bool {
        self.chosen.as_ref().is_ok_and(|chosen| chosen.name() == provider.name())
    }

    fn library_version(&self) -> Option<String> {
        let (major, minor) = self.providers.first()?.library_version();
        Some(format!("{major}.{minor}"))
    }

    fn text(&self) -> String {
        let mut build = Table::new();
        build.row(["built for", env!("BUILD_TARGET")]);
        build.row(["built by", env!("BUILD_RUSTC")]);
        build.row(["profile", env!("BUILD_PROFILE")]);
        build.row(["features", if cfg!(feature = "mpi") { "mpi" } else { "none" }]);
        let level = self.simd.map_or("refused".into(), |level| level.to_string());
        build.row(["CPU level", &format!("{level} (available: {})", simd_levels().join(", "))]);

        let mut settings = Table::new();
        settings.row(["name", "value", "default", "meaning"]);
        for setting in SETTINGS {
            let value = self.given.get(setting.name).unwrap_or(setting.default);
            settings.row([setting.name, value, setting.default, setting.help]);
        }
        format!(
            "Sateen {}\n{}\n{}\nDevices\n{}\nSettings\n{}",
            env!("CARGO_PKG_VERSION"),
            build.render(),
            self.providers_text(),
            self.devices_text(),
            settings.render()
        )
    }

    fn devices_text(&self) -> String {
        let mut table = Table::new();
        let mut absent = String::new();
        for (backend, found) in &self.devices {
            for device in found.iter().flatten() {
                table.row([
                    &*device.name,
                    &device.model,
                    if device.is_gpu { "GPU" } else { "not a GPU" },
                    &report::size(device.memory),
                    if device.has_doubles { "f64" } else { "no f64" },
                ]);
            }
            absent.extend(found.as_ref().err().map(|why| format!("  None for {backend}: {why}\n")));
        }
        table.render() + &absent
    }

    fn providers_text(&self) -> String {
        let mut table = Table::new();
        table.row([
            "name", "hardware", "atomics", "sleeps", "segments", "inject", "message", "demands",
        ]);
        for provider in &self.providers {
            let limits = provider.limits();
            let answer = |holds| if holds { "yes" } else { "no" };
            table.row([
                provider.name(),
                answer(limits.hardware),
                answer(limits.atomics),
                answer(limits.can_sleep),
                &format!("{} to {}", limits.local_segments, limits.remote_segments),
                &report::size(limits.inject_bytes as u64),
                &match limits.message_bytes {
                    bytes if bytes >= isize::MAX as usize => "any".into(),
                    bytes => report::size(bytes as u64),
                },
                &limits.modes.to_string(),
            ]);
        }
        let listed = match self.library_version() {
            Some(version) => format!("Providers of libfabric {version}\n{}", table.render()),
            None => "Providers\n".into(),
        };
        let adapter = |it: &Provider| format!("  Adapter {} under {}\n", it.adapter(), it.name());
        let listed = listed + &self.adapters.iter().map(adapter).collect::<String>();
        match &self.chosen {
            Ok(provider) => {
                format!("{listed}  Traffic through the fabric uses {}.\n", provider.name())
            }
            Err(error) => format!("{listed}  None can be used: {error}\n"),
        }
    }

    fn json(&self) -> Value {
        let provider = |provider: &Provider| {
            let limits = provider.limits();
            let adapters = self.adapters.iter().filter(|it| it.name() == provider.name());
            let modes: Vec<_> = limits.modes.iter().map(|mode| mode.to_string()).collect();
            json!({
                "name": provider.name(),
                "chosen": self.is_chosen(provider),
                "hardware": limits.hardware,
                "adapters": Vec::from_iter(adapters.map(|it| it.adapter().to_string())),
                "atomics": limits.atomics,
                "can_sleep": limits.can_sleep,
                "local_segments": limits.local_segments,
                "remote_segments": limits.remote_segments,
                "inject_bytes": limits.inject_bytes,
                "message_bytes": limits.message_bytes,
                "modes": modes,
            })
        };
        let setting = |setting: &Setting| {
            let value = self.given.get(setting.name);
            json!({
                "name": setting.name,
                "value": value.unwrap_or(setting.default),
                "set": value.is_some(),
                "default": setting.default,
                "help": setting.help,
            })
        };
        let device = |device: &DeviceInfo| {
            json!({
                "name": device.name,
                "model": device.model,
                "gpu": device.is_gpu,
                "memory_bytes": device.memory,
                "doubles": device.has_doubles,
            })
        };
        let devices = self.devices.iter().flat_map(|(_, found)| found.iter().flatten());
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "build": {
                "target": env!("BUILD_TARGET"),
                "rustc": env!("BUILD_RUSTC"),
                "profile": env!("BUILD_PROFILE"),
                "features": Vec::from_iter(cfg!(feature = "mpi").then_some("mpi")),
            },
            "cpu": { "level": self.simd.map(|level| level.to_string()), "available": simd_levels() },
            "libfabric": {
                "version": self.library_version(),
                "error": self.chosen.as_ref().err().map(Error::to_string),
            },
            "providers": Vec::from_iter(self.providers.iter().map(provider)),
            "devices": Vec::from_iter(devices.map(device)),
            "settings": Vec::from_iter(SETTINGS.iter().map(setting)),
            "problems": Vec::from_iter(self.problems.iter().map(Error::to_string)),
        })
    }
}

fn simd_levels() -> Vec<String> {
    SimdLevel::available().iter().map(SimdLevel::to_string).collect()
}

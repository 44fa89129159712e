//! `sateen info`: what this build, this host and the environment offer. People run it when
//! something is wrong, so no fault keeps it from showing the rest.

use std::process::ExitCode;

use sateen::datatype::{CpuProfile, SimdLevel};
use sateen::device::Backend;
use sateen::{Error, ErrorKind, JobOptions};
use sateen_transport::fabric::{Provider, Selection};
use sateen_transport::host::Topology;
use sateen_transport::settings::{SETTINGS, Setting};
use serde_json::json;

use crate::report::{self, Outcome, Report, Table};

#[derive(clap::Args)]
#[command(after_help = "The report is printed whatever is wrong. The exit status is 1 if a \
    setting is misspelt or refused.\nA missing libfabric is only reported, since a job on one \
    host needs none.")]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(options: &Options) -> Outcome {
    let given = JobOptions::from_environment();
    let (settings, mut problems) = given.apply_valid();
    let selection = settings.selection(None);
    let chosen = Provider::select(&selection);
    problems.extend(Topology::numa_node(settings.topology.as_deref(), 0).err());
    problems.extend(sateen_transport::interfaces(&settings).err());
    problems.extend(chosen.clone().err().filter(|error| error.kind() == ErrorKind::Setting));

    let mut all = Report::default();
    add_build(&mut all);
    add_providers(&mut all, &selection, &chosen);
    add_devices(&mut all);
    add_settings(&mut all, &given);
    all.json["problems"] = problems.iter().map(Error::to_string).collect();
    all.print(options.json)?;
    for problem in &problems {
        eprintln!("sateen: {problem}");
    }
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn add_build(all: &mut Report) {
    let level = SimdLevel::current().ok().map(|level| level.to_string());
    let available = Vec::from_iter(SimdLevel::available().iter().map(SimdLevel::to_string));
    let mut table = Table::new();
    table.row(["built for", env!("BUILD_TARGET")]);
    table.row(["built by", env!("BUILD_RUSTC")]);
    table.row(["profile", env!("BUILD_PROFILE")]);
    table.row(["features", if cfg!(feature = "mpi") { "mpi" } else { "none" }]);
    let in_use = level.as_deref().unwrap_or("refused");
    table.row(["CPU level", &format!("{in_use} (available: {})", available.join(", "))]);
    let profile = CpuProfile::current().to_string();
    table.row(["CPU profile", &profile]);
    all.text += &format!("Sateen {}\n{}", env!("CARGO_PKG_VERSION"), table.render());
    all.json["version"] = json!(env!("CARGO_PKG_VERSION"));
    all.json["build"] = json!({
        "target": env!("BUILD_TARGET"),
        "rustc": env!("BUILD_RUSTC"),
        "profile": env!("BUILD_PROFILE"),
        "features": Vec::from_iter(cfg!(feature = "mpi").then_some("mpi")),
    });
    all.json["cpu"] = json!({ "level": level, "available": available, "profile": profile });
}

/// `chosen` is the provider that a job would use, or why there is none.
fn add_providers(all: &mut Report, selection: &Selection, chosen: &Result<Provider, Error>) {
    let providers = Provider::list(selection).unwrap_or_default();
    let adapters = Provider::on_adapters(selection).unwrap_or_default();
    let (mut table, mut rows) = (Table::new(), Vec::new());
    table
        .row(["name", "hardware", "atomics", "sleeps", "segments", "inject", "message", "demands"]);
    for provider in &providers {
        let (name, limits) = (provider.name(), provider.limits());
        let answer = |holds| if holds { "yes" } else { "no" };
        table.row([
            name,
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
        let its_adapters = adapters.iter().filter(|it| it.name() == name);
        rows.push(json!({
            "name": name,
            "chosen": chosen.as_ref().is_ok_and(|chosen| chosen.name() == name),
            "hardware": limits.hardware,
            "adapters": Vec::from_iter(its_adapters.map(|it| it.adapter().to_string())),
            "atomics": limits.atomics,
            "can_sleep": limits.can_sleep,
            "local_segments": limits.local_segments,
            "remote_segments": limits.remote_segments,
            "inject_bytes": limits.inject_bytes,
            "message_bytes": limits.message_bytes,
            "modes": Vec::from_iter(limits.modes.iter().map(|mode| mode.to_string())),
        }));
    }
    let version = providers.first().map(Provider::library_version);
    let version = version.map(|(major, minor)| format!("{major}.{minor}"));
    all.text += &match &version {
        Some(version) => format!("\nProviders of libfabric {version}\n{}", table.render()),
        None => "\nProviders\n".into(),
    };
    for provider in &adapters {
        all.text += &format!("  Adapter {} under {}\n", provider.adapter(), provider.name());
    }
    all.text += &match chosen {
        Ok(provider) => format!("  Traffic through the fabric uses {}.\n", provider.name()),
        Err(error) => format!("  None can be used: {error}\n"),
    };
    let error = chosen.as_ref().err().map(Error::to_string);
    all.json["libfabric"] = json!({ "version": version, "error": error });
    all.json["providers"] = rows.into();
}

fn add_devices(all: &mut Report) {
    let (mut table, mut rows, mut absent) = (Table::new(), Vec::new(), String::new());
    for backend in [Backend::Cuda, Backend::OpenCl] {
        let found = backend.devices();
        for device in found.iter().flatten() {
            table.row([
                &*device.name,
                &device.model,
                if device.is_gpu { "GPU" } else { "not a GPU" },
                &report::size(device.memory),
                if device.has_doubles { "f64" } else { "no f64" },
            ]);
            rows.push(json!({
                "name": device.name,
                "model": device.model,
                "gpu": device.is_gpu,
                "memory_bytes": device.memory,
                "doubles": device.has_doubles,
            }));
        }
        absent.extend(found.err().map(|why| format!("  None for {backend}: {why}\n")));
    }
    all.text += &format!("\nDevices\n{}{absent}", table.render());
    all.json["devices"] = rows.into();
}

fn add_settings(all: &mut Report, given: &JobOptions) {
    let (mut table, mut rows) = (Table::new(), Vec::new());
    table.row(["name", "value", "default", "meaning"]);
    for &Setting { name, default, help, .. } in SETTINGS {
        let (set, value) = (given.get(name).is_some(), given.get(name).unwrap_or(default));
        table.row([name, value, default, help]);
        rows.push(
            json!({ "name": name, "value": value, "set": set, "default": default, "help": help }),
        );
    }
    all.text += &format!("\nSettings\n{}", table.render());
    all.json["settings"] = rows.into();
}

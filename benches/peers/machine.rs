//! What the measurements need of this machine: the peers, a network of their own, and its description.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use crate::contenders::{Contender, Network};

/// Each is followed by the command to run in it. The second is for users other than root.
const NAMESPACES: [&[&str]; 2] = [
    &["unshare", "-n", "sh", "-c", RAISE_LOOPBACK],
    &["unshare", "-rn", "sh", "-c", RAISE_LOOPBACK],
];
const RAISE_LOOPBACK: &str = r#"ip link set lo up && exec "$0" "$@""#;
/// Keeps the peers' data off the machine's other interfaces where there is no namespace.
const LOOPBACK: &[&str] =
    &["env", "UCX_NET_DEVICES=lo", "FI_TCP_IFACE=lo", "OMPI_MCA_btl_tcp_if_include=lo"];

pub struct Machine {
    peers: PathBuf,
    namespace: Option<&'static [&'static str]>,
}

impl Machine {
    pub fn new(peers: PathBuf) -> Self {
        let namespace = NAMESPACES.into_iter().find(|words| {
            let trial =
                Command::new(words[0]).args(&words[1..]).arg("true").stderr(Stdio::null()).status();
            trial.is_ok_and(|status| status.success())
        });
        Self { peers, namespace }
    }

    /// The words before a command that should see no network but loopback.
    pub fn isolation(&self) -> Vec<OsString> {
        self.namespace.unwrap_or(LOOPBACK).iter().map(OsString::from).collect()
    }

    /// Where a peer is installed. The two MPIs cannot share a folder.
    pub fn prefix(&self, peer: Contender) -> PathBuf {
        self.peers.join(if peer == Contender::OpenMpi { "ompi" } else { "mpich" })
    }

    /// The peer's prefix, which is filled from conda-forge on first use.
    pub fn install(&self, peer: Contender) -> io::Result<PathBuf> {
        let prefix = self.prefix(peer);
        let (header, packages): (_, &[_]) = match peer {
            Contender::OpenMpi => ("mpi.h", &["openmpi=5"]),
            _ => ("petscsf.h", &["mpich=5", "petsc=*=real*"]),
        };
        if prefix.join("include").join(header).exists() {
            return Ok(prefix);
        }
        let packages_shown = packages.join(" ");
        eprintln!("Installing {packages_shown} from conda-forge in {}", prefix.display());
        let mut create = Command::new("micromamba");
        create.args("create --quiet --yes --override-channels --channel conda-forge".split(' '));
        create.arg("--prefix").arg(&prefix).args(packages).stdout(io::stderr());
        let cause = match create.status() {
            Ok(status) if status.success() => return Ok(prefix),
            Ok(status) => format!("micromamba ended with {status}"),
            Err(cause) => format!("cannot run micromamba: {cause}"),
        };
        Err(io::Error::other(format!(
            "{cause}. Install micromamba and let it reach conda-forge, or put {packages_shown} in {} yourself, \
             or leave the peers out with --columns sateen",
            prefix.display()
        )))
    }

    /// The hardware and the versions, as a line of prose.
    pub fn describe(&self) -> String {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let info = Command::new(testkit::sateen_command()).arg("info").output();
        let info = info.map_or(String::new(), |it| String::from_utf8_lossy(&it.stdout).into());
        let [open_mpi, mpich] =
            [Contender::OpenMpi, Contender::Mpich(Network::Ucx)].map(|peer| self.prefix(peer));
        let network = match self.namespace {
            Some(_) => "in a network namespace for each job",
            None => "shared with other programs, whose segments may hide a bypassed run",
        };
        format!(
            "{} cores of {} ({}), {}, Linux {}. Sateen {} on libfabric {}. Open MPI {}; MPICH {} on UCX {} and \
             libfabric {}; PETSc {}. TCP is loopback, {network}.",
            std::thread::available_parallelism().map_or(1, usize::from),
            field(&read("/proc/cpuinfo"), "model name"),
            field(&info, "CPU level").split(' ').next().unwrap_or_default(),
            field(&read("/etc/os-release"), "PRETTY_NAME"),
            read("/proc/sys/kernel/osrelease").split(['-', '\n']).next().unwrap_or_default(),
            env!("CARGO_PKG_VERSION"),
            field(&info, "Providers of libfabric"),
            version(&open_mpi, "openmpi"),
            version(&mpich, "mpich"),
            version(&mpich, "ucx"),
            version(&mpich, "libfabric"),
            version(&mpich, "petsc"),
        )
    }
}

/// The rest of the first line that starts with `name`.
fn field<'a>(text: &'a str, name: &str) -> &'a str {
    let rest = text.lines().find_map(|line| line.trim_start().strip_prefix(name));
    rest.map_or("unknown", |rest| rest.trim_matches([' ', '\t', ':', '=', '"']))
}

/// From conda's records, which are named `PACKAGE-VERSION-BUILD.json`.
fn version(prefix: &Path, package: &str) -> String {
    let mut records = fs::read_dir(prefix.join("conda-meta")).into_iter().flatten().flatten();
    let found = records.find_map(|record| {
        let name = record.file_name().into_string().ok()?;
        let (name, version) = name.rsplit_once('-')?.0.rsplit_once('-')?;
        (name == package).then(|| version.to_owned())
    });
    found.unwrap_or_else(|| "unknown".into())
}

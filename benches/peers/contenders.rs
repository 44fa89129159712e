//! The columns of the tables: how each is built and launched.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::driver::{WORKLOADS, compile, sateen_flags, search_flags};
use crate::machine::Machine;
use crate::suites::{Suite, Workload};

/// What MPICH runs on.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Ucx,
    Libfabric,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Sateen,
    Loop,
    OpenMpi,
    Mpich(Network),
    Petsc(Network),
    Memory,
    PingPong,
    Stream,
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sateen => "Sateen",
            Self::Loop => "Loop",
            Self::OpenMpi => "Open MPI",
            Self::Mpich(Network::Ucx) => "MPICH, UCX",
            Self::Mpich(Network::Libfabric) => "MPICH, libfabric",
            Self::Petsc(Network::Ucx) => "PetscSF, UCX",
            Self::Petsc(Network::Libfabric) => "PetscSF, libfabric",
            Self::Memory => "Memory",
            Self::PingPong => "Ping-pong",
            Self::Stream => "Stream",
        }
    }

    pub fn is_limit(self) -> bool {
        matches!(self, Self::Memory | Self::PingPong | Self::Stream)
    }

    pub fn is_peer(self) -> bool {
        self != Self::Sateen && !self.is_limit()
    }

    pub fn program(self, folder: &Path) -> PathBuf {
        let library = self.name().split(',').next().unwrap_or_default();
        folder.join(library.to_lowercase().replace(' ', "-"))
    }

    /// Compiles its program, after installing the library if need be.
    pub fn build(self, machine: &Machine, folder: &Path) -> io::Result<()> {
        let words = |flags: &str| flags.split(' ').map(String::from).collect::<Vec<_>>();
        let installed = |libraries| {
            let prefix = machine.install(self)?;
            let search = search_flags(&prefix.join("include"), &prefix.join("lib"));
            io::Result::Ok([search, words(libraries)].concat())
        };
        let fabric = |messages: u32| {
            // The same file that Sateen loads.
            let library = std::env::var("SATEEN_LIBFABRIC").unwrap_or_default();
            let mut flags = vec![format!("-DMESSAGES={messages}")];
            match Path::new(&library).parent().filter(|lib| lib.is_dir()) {
                Some(lib) => flags.extend([search_flags(lib, lib), vec![library.clone()]].concat()),
                None => flags.push("-lfabric".into()),
            }
            flags
        };
        let (files, flags): (&[&str], _) = match self {
            Self::Sateen => (&["libraries/sateen.c"], sateen_flags()),
            Self::Loop => {
                (&["libraries/single_job.c", "libraries/loop.c"], words("-O3 -march=native"))
            }
            Self::OpenMpi | Self::Mpich(_) => {
                (&["libraries/mpi_job.c", "libraries/mpi.c"], installed("-lmpi")?)
            }
            Self::Petsc(_) => {
                (&["libraries/mpi_job.c", "libraries/petsc.c"], installed("-lpetsc -lmpi")?)
            }
            Self::Memory => {
                (&["libraries/single_job.c", "limits/memory.c"], words("-march=native"))
            }
            Self::PingPong => (&["limits/fabric.c"], fabric(1)),
            Self::Stream => (&["limits/fabric.c"], fabric(16)),
        };
        let files = [files, if self.is_limit() { &[] } else { WORKLOADS }].concat();
        compile(&testkit::c_compiler(), &self.program(folder), &files, &flags)
    }

    /// The words before its program in a command that runs `suite`.
    pub fn launcher(self, machine: &Machine, suite: &Suite) -> Vec<OsString> {
        let over_tcp = |words| if suite.over_tcp { words } else { "" };
        let binding = if suite.binds() { "core" } else { "none" };
        let peer = |program| machine.prefix(self).join("bin").join(program);
        let (settings, program, options) = match self {
            Self::Sateen => (
                over_tcp("SATEEN_PROVIDER=tcp SATEEN_SHARED_MEMORY=off").to_owned(),
                testkit::sateen_command().into(),
                format!("run {}", if suite.binds() { "" } else { "--no-bind" }),
            ),
            Self::OpenMpi => {
                let one_sided = match suite.workload {
                    Workload::Pack => "",
                    Workload::Collective | Workload::Sparse => over_tcp(
                        "--mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo --mca coll basic,tuned,libnbc,self",
                    ),
                    _ if !suite.over_tcp => "--mca osc sm",
                    _ => {
                        "--mca osc ucx --mca opal_common_ucx_tls any --mca opal_common_ucx_devices any"
                    }
                };
                let options =
                    format!("--allow-run-as-root --oversubscribe --bind-to {binding} {one_sided}");
                (over_tcp("UCX_TLS=tcp,self").to_owned(), peer("mpirun"), options)
            }
            Self::Mpich(network) | Self::Petsc(network) => {
                let module = if network == Network::Ucx { "ucx" } else { "ofi FI_PROVIDER=tcp" };
                let remote = over_tcp("MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self");
                let options = format!("-hosts 127.0.0.1 -launcher fork -bind-to {binding}");
                (format!("MPIR_CVAR_CH4_NETMOD={module} {remote}"), peer("mpiexec"), options)
            }
            Self::Loop | Self::Memory | Self::PingPong | Self::Stream => {
                return machine.isolation();
            }
        };
        let mut words = machine.isolation();
        words.extend(format!("env {settings}").split_whitespace().map(OsString::from));
        words.push(program.into());
        words.extend(
            format!("{options} -n {}", suite.ranks()).split_whitespace().map(OsString::from),
        );
        words
    }
}

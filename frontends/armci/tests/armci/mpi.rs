//! Builds the library and programs with one of the installed MPIs, and runs them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use testkit::launchers::{mpich, open_mpi};
use testkit::settings::Settings;
use testkit::{Lack, Launch, Outcome, built, c_files, command, finish, skip};

pub const CRATE: &str = env!("CARGO_MANIFEST_DIR");

pub const SHARED_MEMORY: Settings = &[];

pub struct Mpi {
    /// The suffix of Debian's names for its programs and libraries.
    name: &'static str,
    launch: fn(usize) -> Option<Launch>,
    folder: OnceLock<PathBuf>,
}

pub static OPEN_MPI: Mpi = Mpi { name: "openmpi", launch: open_mpi, folder: OnceLock::new() };
pub static MPICH: Mpi = Mpi { name: "mpich", launch: mpich, folder: OnceLock::new() };

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Linking {
    Shared,
    Static,
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    finish(command).success().stdout
}

impl Mpi {
    pub fn compiler(&self, language: &str) -> Command {
        command(format!("mpi{language}.{}", self.name))
    }

    /// Whether it is installed, with ARMCI-MPI's headers and these libraries. If not, it says so.
    pub fn has(&self, libraries: &[&str]) -> bool {
        let lacks = |library: &&str| {
            let found = self.compiler("cc").arg(format!("-print-file-name=lib{library}")).output();
            !found.is_ok_and(|found| found.stdout.starts_with(b"/"))
        };
        let armci_mpi = format!("armci-{}.a", self.name);
        let missing = libraries.iter().copied().chain([&*armci_mpi]).find(lacks);
        if let Some(library) = missing {
            skip(
                Lack::Software,
                format!("mpicc.{} or its lib{library} is not installed", self.name),
            );
        }
        missing.is_none()
    }

    /// The folder with its `libarmci.so` and `libarmci.a`, where its programs go too.
    pub fn folder(&self) -> &Path {
        self.folder.get_or_init(|| {
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("armci").join(self.name);
            std::fs::create_dir_all(&folder).unwrap();
            let mut link = command(Path::new(CRATE).join("link"));
            succeed(
                link.env("MPICC", format!("mpicc.{}", self.name))
                    .arg(built("libsateen_armci.a"))
                    .arg(&folder),
            );
            folder
        })
    }

    /// Builds a program from a file of the crate, or from all C files in a folder, against the
    /// system's headers. `libraries` stand before ours and `helpers` after it.
    pub fn build(
        &self,
        source: &str,
        linking: Linking,
        [libraries, helpers]: [&[&str]; 2],
    ) -> PathBuf {
        let source = Path::new(CRATE).join(source);
        let name = source.file_name().unwrap().display();
        let program = self.folder().join(format!("{name}-{linking:?}"));
        let mut compile = if source.extension().is_some_and(|extension| extension == "F90") {
            let mut fortran = self.compiler("fort");
            fortran.args(["-fdefault-integer-8", "-I/usr/include"]);
            fortran
        } else {
            let mut c = self.compiler("cc");
            c.args(["-std=gnu99", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]);
            c
        };
        compile.args(c_files(&source)).args(libraries);
        let ours = if linking == Linking::Shared { "libarmci.so" } else { "libarmci.a" };
        succeed(compile.arg(self.folder().join(ours)).args(helpers).arg("-o").arg(&program));
        program
    }

    pub fn run(
        &self,
        ranks: usize,
        program: &Path,
        arguments: &[&str],
        settings: Settings,
    ) -> Outcome {
        // MPI itself needs only shared memory here, and starts sooner without its search for networks.
        let quick = [
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,vader"),
            ("UCX_TLS", "self,sm"),
            ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
        ];
        (self.launch)(ranks).unwrap().with(&quick).with(settings).program(program, arguments)
    }

    #[track_caller]
    pub fn passes(&self, ranks: usize, program: &Path, settings: Settings) {
        let outcome = self.run(ranks, program, &[], settings).success();
        assert!(outcome.stdout.lines().any(|line| line == "passed"), "{outcome}");
    }
}

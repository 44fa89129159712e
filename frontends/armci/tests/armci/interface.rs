//! Our headers and libraries against the headers of the installed ARMCI-MPI.

use std::collections::BTreeSet;
use std::path::Path;

use testkit::{Scratch, command};

use crate::mpi::{CRATE, MPICH, Mpi, OPEN_MPI, succeed};

/// What `layouts.c` prints, and ARMCI's prototypes as the compiler spells them.
fn declarations(mpi: &Mpi, options: &[&str]) -> (String, BTreeSet<String>) {
    let scratch = Scratch::new();
    let (program, listing) = (scratch.join("layouts"), scratch.join("prototypes"));
    let mut compile = mpi.compiler("cc");
    compile.args(options).arg(Path::new(CRATE).join("tests/programs/layouts.c"));
    succeed(compile.arg("-aux-info").arg(&listing).arg("-o").arg(&program));
    let listing = std::fs::read_to_string(listing).unwrap();
    let prototypes = listing.lines().filter_map(|line| Some(line.split_once("*/ extern ")?.1));
    let prototypes =
        prototypes.filter(|prototype| name(prototype).to_lowercase().contains("armci"));
    (succeed(&mut command(program)), prototypes.map(str::to_owned).collect())
}

fn name(prototype: &str) -> &str {
    prototype.split(" (").next().unwrap().rsplit([' ', '*']).next().unwrap()
}

fn symbols(options: &[&str], file: &Path) -> BTreeSet<String> {
    let listing = succeed(command("nm").args(options).args(["--extern-only", "-j"]).arg(file));
    // AddressSanitizer adds some of its own.
    listing.lines().filter(|name| !name.contains("_asan_")).map(str::to_owned).collect()
}

#[test]
fn declarations_and_exports_are_those_of_armci_mpi() {
    for mpi in [&OPEN_MPI, &MPICH].into_iter().filter(|mpi| mpi.has(&[])) {
        let mut theirs = declarations(mpi, &[]);
        // ARMCI-MPI has it from 0.4 on.
        theirs.1.extend(["", "P"].map(|twin| format!("int {twin}ARMCI_Init_mpi_comm (MPI_Comm);")));
        let strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", &format!("-I{CRATE}/include")];
        assert_eq!(declarations(mpi, &strict), theirs);

        let declared: BTreeSet<String> = theirs.1.iter().map(|it| name(it).to_owned()).collect();
        assert!(declared.contains("ARMCI_Malloc_local") && declared.contains("armci_msg_sel"));
        assert_eq!(symbols(&["--defined-only", "-D"], &mpi.folder().join("libarmci.so")), declared);
        assert_eq!(symbols(&["--defined-only"], &mpi.folder().join("libarmci.a")), declared);
    }
}

/// Panics unless these programs, between them, call all that the library exports under a first name.
pub fn assert_all_are_called(mpi: &Mpi, programs: &[&Path]) {
    let mut unused = symbols(&["--defined-only", "-D"], &mpi.folder().join("libarmci.so"));
    for program in programs {
        unused = &unused - &symbols(&["--undefined-only"], program);
    }
    unused.retain(|name| !name.starts_with(['P', 'p']));
    assert!(unused.is_empty(), "no test calls {unused:?}");
}

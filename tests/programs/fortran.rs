//! The Fortran module, built as `make install` builds it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use testkit::launchers::{mpich, open_mpi};
use testkit::settings::CHECKED;
use testkit::{c_library, command, finish, job, needs_program, repository};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fortran");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::remove_file(folder.join("libsateen.so")).ok();
    std::os::unix::fs::symlink(c_library(), folder.join("libsateen.so")).unwrap();
    finish(command(repository().join("bindings/fortran/build")).args([&folder, &folder])).success();
    folder
});

fn compile(compiler: &str, source: &Path, arguments: &[&str]) -> PathBuf {
    let program = FOLDER.join(format!(
        "{}-{compiler}{}",
        source.file_stem().unwrap().display(),
        arguments.len()
    ));
    let mut compile = command(compiler);
    compile.args(["-std=f2018", "-O2", "-Wall", "-Wextra", "-Werror"]).args(arguments);
    compile
        .arg("-I")
        .arg(&*FOLDER)
        .arg(repository().join(source))
        .arg("-L")
        .arg(&*FOLDER)
        .arg("-lsateen_fortran");
    finish(compile.arg(format!("-Wl,-rpath,{}", FOLDER.display())).arg("-o").arg(&program))
        .success();
    program
}

#[test]
fn the_heat_example_gives_the_serial_result() {
    if needs_program("gfortran") {
        let program = compile("gfortran", "examples/heat/heat.f90".as_ref(), &[]);
        crate::heat::assert_gives_the_serial_result(
            &program,
            include_str!("../../examples/heat/heat.f90"),
        );
    }
}

#[test]
fn every_procedure_works_and_a_failure_without_a_status_ends_the_job() {
    if needs_program("gfortran") {
        let program =
            compile("gfortran", "bindings/fortran/tests/suite.f90".as_ref(), &["-std=gnu"]);
        for launch in [job(1), job(3), job(2).with(&[CHECKED]), job(3).over_tcp()] {
            assert_eq!(launch.program(&program, &[]).success().stdout, "passed\n");
        }
        job(2).program(&program, &["fail"]).failure("there is no rank 2 in a team of 2");
    }
}

#[test]
fn one_library_starts_from_a_communicator_of_either_mpi() {
    let forms = [&["-DMPI_MODULE=mpi"][..], &["-DMPI_MODULE=mpi_f08", "-DHANDLES_ARE_TYPES"]];
    for (compiler, launch) in
        [("mpifort.openmpi", open_mpi as fn(_) -> _), ("mpifort.mpich", mpich)]
    {
        for form in forms.iter().filter(|_| needs_program("gfortran") && needs_program(compiler)) {
            let program = compile(compiler, "bindings/fortran/tests/with_mpi.F90".as_ref(), form);
            assert_eq!(launch(2).unwrap().program(&program, &[]).success().stdout, "passed\n");
        }
    }
}

#[test]
fn the_manuals_program_runs() {
    if needs_program("gfortran") {
        let (_, code) = include_str!("../../docs/fortran.md").split_once("```fortran\n").unwrap();
        let source = FOLDER.join("manual.f90");
        std::fs::write(&source, code.split_once("```").unwrap().0).unwrap();
        job(3).program(compile("gfortran", &source, &[]), &[]).success();
    }
}

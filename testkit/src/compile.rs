//! Compiles the C programs of tests. Paths are in the checkout, and warnings are errors.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::built::profile_folder;
use crate::rerun::this_test;
use crate::{c_library, command, finish, repository};

/// `CC`, which may have several words, or else `cc`.
pub fn c_compiler() -> String {
    std::env::var("CC").unwrap_or_else(|_| "cc".to_owned())
}

/// Compiles a C99 program against `include/` and this build's `libsateen.so`. The source may be
/// a folder.
#[track_caller]
pub fn compile_c(source: &str) -> PathBuf {
    compile_c_with(&c_compiler(), source, &[])
}

/// As [`compile_c`], with another compiler, such as `mpicc`, and further arguments.
#[track_caller]
pub fn compile_c_with(compiler: &str, source: &str, arguments: &[&str]) -> PathBuf {
    let (mut compile, program) = compilation(compiler, source);
    let libraries = c_library().parent().unwrap().display().to_string();
    compile.arg("-std=c99").arg("-I").arg(repository().join("include"));
    // An old-style run path, which outranks the LD_LIBRARY_PATH that Cargo sets.
    compile.args(["-L", &libraries, &format!("-Wl,--disable-new-dtags,-rpath,{libraries}")]);
    finish(compile.args(["-lsateen", "-lm"]).args(arguments)).success();
    program
}

/// Compiles a library for `LD_PRELOAD`. It takes none of the options in `CC`, since the programs
/// that load it have their own sanitizer's runtime or none.
#[track_caller]
pub fn compile_preload(source: &str) -> PathBuf {
    let compiler = c_compiler();
    let (mut compile, library) = compilation(compiler.split_whitespace().next().unwrap(), source);
    finish(compile.args(["-shared", "-fPIC", "-ldl"])).success();
    library
}

/// The start of a compiler's command line, and its output, which belongs to the calling test.
fn compilation(compiler: &str, source: &str) -> (Command, PathBuf) {
    let program = std::env::current_exe().unwrap();
    let folder = profile_folder().join("test-programs").join(program.file_name().unwrap());
    let folder = folder.join(this_test().replace("::", "-"));
    std::fs::create_dir_all(&folder).unwrap();
    let source = repository().join(source);
    let output = folder.join(source.file_stem().unwrap());

    let mut words = compiler.split_whitespace();
    let mut compile = command(words.next().unwrap());
    compile.args(words).args(["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]);
    compile.args(c_files(&source)).arg("-o").arg(&output);
    (compile, output)
}

/// A file, or all C files in a folder.
pub fn c_files(source: &Path) -> Vec<PathBuf> {
    let Ok(entries) = source.read_dir() else { return vec![source.to_owned()] };
    let files = entries.map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "c")).collect()
}

/// Builds the stand-in for libfabric that makes the demands of RDMA hardware.
pub fn strict_layer() -> &'static str {
    static LIBRARY: LazyLock<String> = LazyLock::new(|| {
        let library = profile_folder().join("libstrict-fabric.so").display().to_string();
        if !crate::replay::is_replaying() {
            let mut make = command("make");
            make.arg("-C").arg(repository().join("transport/tests/strict-fabric"));
            finish(make.arg(format!("OUT={library}"))).success();
        }
        library
    });
    &LIBRARY
}

//! Where the launcher keeps its libpmix, when the loader does not find one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(super) const LIBRARY: &str = "libpmix.so.2";

/// The files to try, best first. The search goes only as far as the caller does.
pub(super) fn candidates() -> impl Iterator<Item = PathBuf> {
    // SAFETY: `getauxval` only reads what the kernel passed to the program.
    let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    // A setuid or setgid program must not load what its caller points to.
    let searches: &[fn() -> Vec<PathBuf>] =
        if privileged { &[] } else { &[loaded_by_parent, named_by_slurm, beside_launchers] };
    searches.iter().flat_map(|search| search())
}

/// An MPI in its own prefix brings one along. Slurm's daemon is root's, and its maps are closed.
fn loaded_by_parent() -> Vec<PathBuf> {
    let maps = format!("/proc/{}/maps", std::os::unix::process::parent_id());
    let maps = std::fs::read_to_string(maps).unwrap_or_default();
    let line = maps.lines().find(|line| line.contains("/libpmix.so."));
    line.and_then(|line| Some(line[line.find('/')?..].into())).into_iter().collect()
}

/// Slurm's plug-in holds the folder that it was built with as a string, or in its run path.
fn named_by_slurm() -> Vec<PathBuf> {
    let plugins = library_folders("srun").flat_map(|folder| {
        ["slurm", "slurm-wlm"].map(|name| folder.join(name).join("mpi_pmix.so"))
    });
    let mut found = Vec::new();
    for plugin in plugins.filter_map(|plugin| std::fs::read(plugin).ok()) {
        let texts =
            plugin.split(|byte| b"\0:".contains(byte)).filter(|text| text.starts_with(b"/"));
        for path in texts.map(|text| Path::new(OsStr::from_bytes(text))) {
            let names_library = |it: &OsStr| it.as_bytes().starts_with(b"libpmix.so");
            found.push(match path.file_name().is_some_and(names_library) {
                true => path.with_file_name(LIBRARY),
                false => path.join(LIBRARY),
            });
        }
    }
    // Some of those strings are names such as /tmp, where anyone may leave a file.
    found.retain(|path| path.parent().is_some_and(is_library_folder));
    found
}

fn is_library_folder(folder: &Path) -> bool {
    folder.iter().any(|part| part == "lib" || part == "lib64")
}

fn beside_launchers() -> Vec<PathBuf> {
    let folders = ["pmix_info", "prterun", "mpirun"].into_iter().flat_map(library_folders);
    folders.map(|folder| folder.join(LIBRARY)).collect()
}

/// Those of the prefix in which `PATH` finds `program`.
fn library_folders(program: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let program = folders.find_map(|folder| folder.join(program).canonicalize().ok());
    let prefix = program.and_then(|program| Some(program.parent()?.parent()?.to_owned()));
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    prefix
        .into_iter()
        .flat_map(move |prefix| ["lib", "lib64", &multiarch].map(|it| prefix.join(it)))
}

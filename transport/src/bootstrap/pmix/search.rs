//! Where the launcher keeps its libpmix, when the loader does not find one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::prefix::Prefix;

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
    let Some(prefix) = Prefix::on_path("srun") else { return Vec::new() };
    let plugins = ["slurm/mpi_pmix.so", "slurm-wlm/mpi_pmix.so"].map(|it| prefix.libraries(it));
    let mut found = Vec::new();
    for plugin in plugins.iter().flatten().filter_map(|plugin| std::fs::read(plugin).ok()) {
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
    found.iter().filter_map(|path| prefix.vouch_for(path)).collect()
}

fn beside_launchers() -> Vec<PathBuf> {
    let prefixes = ["pmix_info", "prterun", "mpirun"].into_iter().filter_map(Prefix::on_path);
    prefixes.flat_map(|prefix| prefix.libraries(LIBRARY)).collect()
}

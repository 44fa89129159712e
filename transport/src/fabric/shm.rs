//! The files of libfabric's `shm` provider: one for each endpoint, named `PID:UID:N`.

use rustix::process::{Pid, getuid};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const SCHEME: &[u8] = b"fi_shm://";

/// Another spelling of `peer`, if it and `own` name two `shm` endpoints of one process.
///
/// The provider recognises such a neighbour by name and borrows its mapping. It then crashes if
/// the neighbour has closed, and version 2.6 also crashes on a long reply. A leading slash names
/// the same file, but gets it mapped like any other process's.
pub(super) fn alias(own: &[u8], peer: &[u8]) -> Option<Vec<u8>> {
    let (own, peer) = (own.strip_prefix(SCHEME)?, peer.strip_prefix(SCHEME)?);
    let process = &own[..=own.iter().position(|&byte| byte == b':')?];
    (peer != own && peer.starts_with(process)).then(|| [SCHEME, b"/", peer].concat())
}

/// Removes this user's files `/dev/shm/PID:UID:N` whose process has ended, and nothing else.
pub fn sweep_shm_files() {
    sweep(Path::new("/dev/shm"));
}

fn sweep(folder: &Path) {
    let user = getuid().as_raw();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Some(process) = entry.file_name().to_str().and_then(|name| creator(name, user)) else {
            continue;
        };
        // `metadata` does not follow links.
        let ours = entry.metadata().is_ok_and(|file| file.is_file() && file.uid() == user);
        if ours && crate::host::has_exited(process) {
            // Another launcher may have been quicker.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// The process in a name that the provider would have written for `user`, digit for digit.
fn creator(name: &str, user: u32) -> Option<Pid> {
    let process: u32 = name.split_once(':')?.0.parse().ok()?;
    let index: u32 = name.rsplit_once(':')?.1.parse().ok()?;
    Pid::from_raw(process.try_into().ok()?).filter(|_| name == format!("{process}:{user}:{index}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_files_of_dead_processes_go() {
        let (alive, user) = (std::process::id(), getuid().as_raw());
        let dead = i32::MAX; // Above the kernel's highest process id.
        let folder = testkit::Scratch::new();
        let mut kept = vec![
            format!("{alive}:{user}:0"),
            format!("{dead}:{}:0", user + 1),
            format!("{dead}:{user}"),
            format!("{dead}:{user}:0:0"),
            format!("{dead}:{user}:0.txt"),
            format!("+{dead}:{user}:0"),
            format!("0:{user}:0"),
        ];
        for name in kept.iter().chain([&format!("{dead}:{user}:12")]) {
            fs::write(folder.join(name), "").unwrap();
        }
        kept.push(format!("{dead}:{user}:1"));
        std::os::unix::fs::symlink(&kept[0], folder.join(kept.last().unwrap())).unwrap();

        sweep(&folder);

        let entries = fs::read_dir(&*folder).unwrap();
        let mut left: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        left.sort();
        kept.sort();
        assert_eq!(left, kept);
    }
}

//! Where a launcher is installed, and which files are as safe to load as the launcher is to run.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::log::log;

pub(super) struct Prefix {
    folder: PathBuf,
    /// Root, this user, and the launcher's owner: sites install software under accounts of their own.
    users: [u32; 3],
    /// The group that may replace the launcher, if one may.
    group: Option<u32>,
}

impl Prefix {
    /// The prefix in which `PATH` finds `program`.
    pub(super) fn on_path(program: &str) -> Option<Self> {
        let path = std::env::var_os("PATH")?;
        let mut folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        Self::of(&folders.find_map(|folder| folder.join(program).canonicalize().ok())?)
    }

    fn of(program: &Path) -> Option<Self> {
        let bin = program.parent().filter(|it| it.ends_with("bin") || it.ends_with("sbin"))?;
        let status = bin.metadata().ok()?;
        Some(Self {
            folder: bin.parent()?.to_owned(),
            users: [0, rustix::process::geteuid().as_raw(), program.metadata().ok()?.uid()],
            group: (status.mode() & libc::S_IWGRP != 0).then_some(status.gid()),
        })
    }

    /// The files called `name` in its library folders that it vouches for.
    pub(super) fn libraries(&self, name: &str) -> Vec<PathBuf> {
        let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
        let files = ["lib", "lib64", &multiarch].map(|it| self.folder.join(it).join(name));
        files.iter().filter_map(|file| self.vouch_for(file)).collect()
    }

    /// The real path of `file`, unless it is missing or a stranger could have put it there.
    pub(super) fn vouch_for(&self, file: &Path) -> Option<PathBuf> {
        let real = file.canonicalize().ok()?;
        let is_safe = |part: &&Path| part.symlink_metadata().is_ok_and(|it| self.is_safe(&it));
        if let Some(part) = file.ancestors().chain(real.ancestors()).find(|part| !is_safe(part)) {
            log!(info, ?file, ?part, "skipped a library that another user could have written");
            return None;
        }
        Some(real)
    }

    fn is_safe(&self, status: &Metadata) -> bool {
        let is_set = |bit| status.mode() & bit != 0;
        let open = is_set(libc::S_IWOTH)
            || is_set(libc::S_IWGRP) && status.gid() != 0 && Some(status.gid()) != self.group;
        // A link's mode means nothing, and in a sticky folder only an entry's owner can replace it.
        let exempt = status.is_symlink() || status.is_dir() && is_set(libc::S_ISVTX);
        self.users.contains(&status.uid()) && (exempt || !open)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, chown};

    use super::*;

    #[test]
    fn only_a_library_beside_bin_that_no_stranger_can_write_is_offered() {
        let root = std::env::temp_dir().join(format!("sateen-prefix-{}", std::process::id()));
        let set_mode = |path: &str, mode| {
            fs::set_permissions(root.join(path), Permissions::from_mode(mode)).unwrap();
        };
        for file in ["bin/mpirun", "scripts/mpirun", "lib/library"] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        let offers = |program: &str| {
            Prefix::of(&root.join(program)).is_some_and(|it| !it.libraries("library").is_empty())
        };
        let parts = ["", "lib", "lib/library"];
        parts.iter().for_each(|part| set_mode(part, 0o755));
        assert!(offers("bin/mpirun") && !offers("scripts/mpirun"));
        for part in parts {
            set_mode(part, 0o757);
            assert!(!offers("bin/mpirun"), "{part}");
            set_mode(part, 0o755);
        }
        // Only root can give files away.
        if chown(root.join("lib/library"), Some(4321), None).is_ok() {
            assert!(!offers("bin/mpirun"));
            chown(root.join("bin/mpirun"), Some(4321), None).unwrap();
            assert!(offers("bin/mpirun"));
        }
        fs::remove_dir_all(root).unwrap();
    }
}

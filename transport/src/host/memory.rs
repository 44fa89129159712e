//! How much memory this process may use: the one test for a size that a caller or a peer asks for.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

use super::Mapping;

/// So much is not worth a system call.
const ALWAYS_FITS: u128 = 4 << 20;

/// The lowest limit of this process's control groups, read once.
static GROUP_LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
    let membership = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    group_limit(Path::new("/sys/fs/cgroup"), &membership)
});

/// Bytes that are about to be used.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// By this host's ranks together, in mappings that report their own failure.
    Host(u128),
    /// On this process's heap, where a failure would abort it.
    Heap(u128),
}

/// The limit that a [`Need`] exceeds. It reads well after "exceeds".
#[derive(Clone, Copy, Debug)]
pub struct MemoryLimit {
    name: &'static str,
    bytes: u64,
}

impl fmt::Display for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} bytes", self.name, self.bytes)
    }
}

/// Compares `need` with the host's memory, the control group's limit and the free address space.
/// What other programs use is not counted, so that the answer does not depend on the moment.
pub fn check_memory(need: Need) -> Result<(), MemoryLimit> {
    let (Need::Host(wanted) | Need::Heap(wanted)) = need;
    if wanted <= ALWAYS_FITS {
        return Ok(());
    }
    let system = rustix::system::sysinfo();
    let physical = (system.totalram as u64).saturating_mul(system.mem_unit.into());
    let (name, bytes) = match *GROUP_LIMIT {
        Some(limit) if limit < physical => ("the control group's memory", limit),
        _ => ("this host's memory", physical),
    };
    if wanted > bytes.into() {
        return Err(MemoryLimit { name, bytes });
    }
    match (need, getrlimit(Resource::As).current) {
        (Need::Heap(_), Some(bytes)) if Mapping::reserve(wanted as usize).is_err() => {
            Err(MemoryLimit { name: "what is left of the `ulimit -v` memory", bytes })
        }
        _ => Ok(()),
    }
}

/// `membership` is the text of `/proc/self/cgroup`. Ancestors limit a group too, and in a container
/// only the nearest of them may be visible, at the mount's root.
fn group_limit(mount: &Path, membership: &str) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group| std::fs::read_to_string(root.join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| read(group)?.trim().parse().ok()).min()
    };
    membership.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_a_group_and_its_ancestors_counts() {
        let mount = testkit::Scratch::new();
        for (file, limit) in [
            ("job/memory.max", "8000\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/task/memory.max", "9000\n"),
            ("memory/memory.limit_in_bytes", "7000\n"),
        ] {
            std::fs::create_dir_all(mount.join(file).parent().unwrap()).unwrap();
            std::fs::write(mount.join(file), limit).unwrap();
        }
        let memberships = ["0::/job/step/task", "4:memory:/hidden\n0::/", "3:cpu:/job\n0::/", ""];
        let limits = memberships.map(|membership| group_limit(&mount, membership));
        assert_eq!(limits, [Some(8000), Some(7000), None, None]);
    }
}

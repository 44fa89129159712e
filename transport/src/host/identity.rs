//! Tells which ranks share a host, and what they can see of each other there.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use bytemuck::{Pod, Zeroable};
use rustix::process::{DumpableBehavior, dumpable_behavior, getegid, geteuid, getgid, getuid};

use crate::{Error, Result};

/// Equal for processes that can share memory, and reach each other on loopback and on abstract
/// unix sockets.
#[repr(C)]
#[derive(Pod, Zeroable, Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct HostId {
    boot: [u64; 2],
    network_namespace: u64,
}

impl HostId {
    /// The host of the calling process.
    pub fn current() -> Result<Self> {
        const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
        let unreadable = |cause| Error::system(format_args!("read {BOOT_ID}"), cause);
        let text = std::fs::read_to_string(BOOT_ID).map_err(unreadable)?;
        let boot = u128::from_str_radix(&text.trim().replace('-', ""), 16)
            .map_err(|_| unreadable(ErrorKind::InvalidData.into()))?;
        Ok(Self { boot: [(boot >> 64) as u64, boot as u64], network_namespace: namespace("net")? })
    }

    /// Equal for hosts that are network namespaces of one kernel.
    pub(crate) fn machine(&self) -> [u64; 2] {
        self.boot
    }

    /// The host in one word.
    pub(crate) fn network_stack(&self) -> u64 {
        self.boot[0] ^ self.boot[1] ^ self.network_namespace
    }
}

/// What the other ranks of a host can see of a process.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Visibility {
    /// Its pid, and its open files in `/proc/PID/fd`.
    Files,
    /// Its pid alone.
    Pid,
    /// Nothing: the host's ranks are in several pid namespaces.
    Hidden,
}

/// What the kernel compares before it lets one process open another's files.
#[repr(C)]
#[derive(Pod, Zeroable, Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Credentials {
    pid_namespace: u64,
    user_namespace: u64,
    user: u32,
    group: u32,
    /// Nonzero for a setuid, setgid or execute-only program, which admits not even its like.
    guarded: u64,
}

impl Credentials {
    pub(crate) fn current() -> Result<Self> {
        let (user, group) = (geteuid(), getegid());
        let dumpable = dumpable_behavior().is_ok_and(|it| it == DumpableBehavior::Dumpable);
        Ok(Self {
            pid_namespace: namespace("pid")?,
            user_namespace: namespace("user")?,
            user: user.as_raw(),
            group: group.as_raw(),
            guarded: (!dumpable || (user, group) != (getuid(), getgid())).into(),
        })
    }

    /// What `others`, the other ranks of its host, can see of the process with these credentials.
    pub(crate) fn visibility<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Visibility {
        let mut visibility = Visibility::Files;
        for other in others {
            if other.pid_namespace != self.pid_namespace {
                return Visibility::Hidden;
            }
            if *self != (Self { guarded: 0, ..*other }) {
                visibility = Visibility::Pid;
            }
        }
        visibility
    }
}

fn namespace(kind: &str) -> Result<u64> {
    let path = format!("/proc/self/ns/{kind}");
    match std::fs::metadata(&path) {
        Ok(file) => Ok(file.ino()),
        // A kernel built without this kind of namespace.
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(0),
        Err(cause) => Err(Error::system(format_args!("read {path}"), cause)),
    }
}

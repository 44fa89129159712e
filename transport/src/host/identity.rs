//! Tells which ranks share a host.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use bytemuck::{Pod, Zeroable};

use crate::{Error, Result};

/// Equal for processes that can share memory and reach each other on loopback.
#[repr(C)]
#[derive(Pod, Zeroable, Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct HostId {
    boot: [u64; 2],
    network_namespace: u64,
    // Peers open each other's `/proc/PID/fd`, which takes the same pids and the same user namespace.
    pid_namespace: u64,
    user_namespace: u64,
}

impl HostId {
    /// The host of the calling process.
    pub fn current() -> Result<Self> {
        const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
        let unreadable = |cause| Error::system(format_args!("read {BOOT_ID}"), cause);
        let text = std::fs::read_to_string(BOOT_ID).map_err(unreadable)?;
        let boot = u128::from_str_radix(&text.trim().replace('-', ""), 16)
            .map_err(|_| unreadable(ErrorKind::InvalidData.into()))?;
        Ok(Self {
            boot: [(boot >> 64) as u64, boot as u64],
            network_namespace: namespace("net")?,
            pid_namespace: namespace("pid")?,
            user_namespace: namespace("user")?,
        })
    }

    /// Equal for hosts that are containers over one set of network interfaces.
    pub(super) fn network_stack(&self) -> u64 {
        self.boot[0] ^ self.boot[1] ^ self.network_namespace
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

//! Naming an open file so that another process of the job on this host can open it too.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::{Arc, Weak};

use bytemuck::{Pod, Zeroable};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::file_server::{Claim, FileServer, FileTicket};
use crate::host::descriptors;
use crate::{Error, Result};

/// An open file of some process. It is valid while that process keeps the descriptor.
///
/// It names the file in `/proc/PID/fd`, or else its bytes are a ticket for the owner's file server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct FileHandle {
    process: u32,
    descriptor: i32,
    device: u64,
    inode: u64,
}

impl FileHandle {
    pub(crate) fn of(file: impl AsFd) -> Result<Self> {
        let status =
            rustix::fs::fstat(&file).map_err(|e| Error::system("inspect a shared file", e))?;
        Ok(Self {
            process: std::process::id(),
            descriptor: file.as_fd().as_raw_fd(),
            device: status.st_dev,
            inode: status.st_ino,
        })
    }

    /// Whether the process is seen to run, and to have closed the file.
    pub(crate) fn is_closed(&self) -> bool {
        let closed = match rustix::fs::stat(self.path()) {
            Ok(status) => (status.st_dev, status.st_ino) != (self.device, self.inode),
            Err(cause) => cause == Errno::NOENT,
        };
        // A hidden process, or one whose first thread has ended, shows no files at all.
        closed && rustix::fs::stat(format!("/proc/{}/exe", self.process)).is_ok()
    }

    fn path(&self) -> String {
        format!("/proc/{}/fd/{}", self.process, self.descriptor)
    }

    /// Whether opening it takes an answer from its owner.
    #[inline]
    pub(crate) fn is_ticket(&self) -> bool {
        bytemuck::cast::<_, FileTicket>(*self).socket.is_some()
    }

    /// Masks a ticket's proofs for a way that others may overhear, or unmasks them. `mask` gets a
    /// name that is the ticket's alone.
    pub(crate) fn masked(self, mask: impl FnOnce([u32; 2]) -> [u64; 2]) -> Self {
        match self.is_ticket() {
            true => bytemuck::cast(bytemuck::cast::<_, FileTicket>(self).masked(mask)),
            false => self,
        }
    }

    fn open_path(&self) -> Result<OwnedFd> {
        let path = self.path();
        // Process ids and descriptors are reused, so make sure of the file before opening it for real.
        let opened = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            .and_then(|found| {
                let status = rustix::fs::fstat(&found)?;
                if (status.st_dev, status.st_ino) != (self.device, self.inode) {
                    return Err(Errno::NOENT);
                }
                reopen(&found)
            });
        opened.map_err(|cause| {
            let remedy = match cause {
                Errno::MFILE | Errno::NFILE | Errno::NOMEM => "",
                _ => " (ranks that may not open each other's files need SATEEN_SHARED_MEMORY=off)",
            };
            Error::system(format_args!("open a peer's shared memory at {path}{remedy}"), cause)
        })
    }
}

/// A peer's file that is being opened.
pub(crate) struct Opening {
    handle: FileHandle,
    claim: Option<Claim>,
    answer: Option<rustix::io::Result<OwnedFd>>,
}

impl From<&FileHandle> for Opening {
    fn from(&handle: &FileHandle) -> Self {
        descriptors::make_room();
        let claim = handle.is_ticket().then(|| Claim::new(bytemuck::cast(handle)));
        Self { handle, claim, answer: None }
    }
}

impl Opening {
    /// Whether it can be opened with no wait for its owner, who is asked if need be.
    pub(crate) fn is_ready(&mut self) -> bool {
        if let (Some(claim), None) = (&mut self.claim, &self.answer) {
            self.answer = claim.try_redeem().transpose();
        }
        self.claim.is_none() || self.answer.is_some()
    }

    fn finish(self) -> Result<OwnedFd> {
        let Some(mut claim) = self.claim else { return self.handle.open_path() };
        self.answer.unwrap_or_else(|| claim.redeem()).map_err(|cause| {
            let remedy = match cause {
                Errno::CONNRESET | Errno::TOOMANYREFS => " (if it lives, raise `ulimit -n`)",
                _ => "",
            };
            Error::system(format_args!("fetch a peer's shared memory from it{remedy}"), cause)
        })
    }
}

/// Opens anew, to read and write, what `file` refers to.
pub(super) fn reopen(file: &OwnedFd) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK;
    rustix::fs::open(format!("/proc/thread-self/fd/{}", file.as_raw_fd()), flags, Mode::empty())
}

/// A file that peers can open by its handle until it is dropped.
pub(super) struct SharedFile {
    pub(super) file: Arc<OwnedFd>,
    pub(super) handle: FileHandle,
    server: Weak<FileServer>,
}

impl SharedFile {
    pub(super) fn new(file: OwnedFd) -> Result<Self> {
        let (file, server) = (Arc::new(file), FileServer::running());
        let handle = match &server {
            Some(server) => bytemuck::cast(server.issue(Arc::clone(&file))),
            None => FileHandle::of(&file)?,
        };
        Ok(Self { file, handle, server: server.as_ref().map(Arc::downgrade).unwrap_or_default() })
    }

    /// Opens a peer's file, and keeps the peer's handle for it.
    pub(super) fn open(file: Opening) -> Result<Self> {
        Ok(Self { handle: file.handle, file: Arc::new(file.finish()?), server: Weak::new() })
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        if let Some(server) = self.server.upgrade() {
            server.revoke(&bytemuck::cast(self.handle));
        }
    }
}

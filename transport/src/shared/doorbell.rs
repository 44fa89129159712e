//! Wakes a progress thread that sleeps in `poll`.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use super::FileHandle;
use crate::{Error, Result};

/// A pipe, because a peer can open one through `/proc` and cannot open an eventfd. Every holder
/// has it open both ways, so a write never raises `SIGPIPE`.
pub(crate) struct Doorbell(OwnedFd);

impl Doorbell {
    pub(crate) fn new() -> Result<Self> {
        let (reader, _writer) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)
            .map_err(|e| Error::system("create a pipe", e))?;
        Self::open(&FileHandle::of(&reader)?)
    }

    pub(crate) fn open(handle: &FileHandle) -> Result<Self> {
        handle.open().map(Self)
    }

    pub(crate) fn handle(&self) -> Result<FileHandle> {
        FileHandle::of(&self.0)
    }

    pub(crate) fn ring(&self) {
        let _a_full_pipe_wakes_too = rustix::io::write(&self.0, &[0]);
    }

    pub(crate) fn silence(&self) {
        let _empty_is_fine = rustix::io::read(&self.0, &mut [0; 4096]);
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

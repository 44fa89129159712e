//! Wakes a progress thread that sleeps in `poll`.

use std::os::fd::{AsFd, BorrowedFd};

use super::FileHandle;
use super::file::{Opening, SharedFile, reopen};
use crate::{Error, Result};

/// A pipe, because a peer can open one through `/proc` and cannot open an eventfd. Every holder
/// has it open both ways, so a write never raises `SIGPIPE`.
pub(crate) struct Doorbell(SharedFile);

impl Doorbell {
    pub(crate) fn new() -> Result<Self> {
        let pipe = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)
            .and_then(|(reader, _writer)| reopen(&reader))
            .map_err(|e| Error::system("create a pipe", e))?;
        SharedFile::new(pipe).map(Self)
    }

    pub(crate) fn open(file: Opening) -> Result<Self> {
        SharedFile::open(file).map(Self)
    }

    pub(crate) fn handle(&self) -> FileHandle {
        self.0.handle
    }

    pub(crate) fn ring(&self) {
        // If the pipe is full, the reader wakes anyway.
        let _ = rustix::io::write(self, &[0]);
    }

    pub(crate) fn silence(&self) {
        // The pipe may be empty.
        let _ = rustix::io::read(self, &mut [0; 4096]);
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.file.as_fd()
    }
}

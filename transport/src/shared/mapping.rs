//! Mapped memfds: no size limit of `/dev/shm` applies, and a crash leaves nothing behind.

use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{MemfdFlags, Mode};
use rustix::process::{Resource, getrlimit};

use super::FileHandle;
use super::file::SharedFile;
use crate::host::Mapping;
use crate::{Error, Result, refuse};

/// Which pages back a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pages {
    /// Ordinary pages, each made when first touched.
    Small,
    /// Huge pages where the system offers them: reserved ones, else transparent ones.
    Huge,
}

/// Zeroed memory that other processes of this host can map.
pub struct SharedMemory {
    mapping: Mapping,
    /// The creator's descriptor, which others open by `handle`.
    file: Option<SharedFile>,
    handle: FileHandle,
}

impl SharedMemory {
    /// The size of a huge page.
    pub const HUGE_PAGE: usize = 2 << 20;

    /// Creates at least `bytes` bytes, page-aligned.
    pub fn create(bytes: usize, pages: Pages) -> Result<Self> {
        // The kernel would answer with a signal that ends the process.
        let longest = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        if bytes.max(1) as u64 > longest {
            refuse!(
                System,
                "{bytes} bytes of shared memory exceed the file size limit of {longest}; raise `ulimit -f`"
            );
        }
        let create = |bytes: usize, flags: MemfdFlags| -> rustix::io::Result<(OwnedFd, Self)> {
            let file = rustix::fs::memfd_create("sateen", MemfdFlags::CLOEXEC | flags)?;
            // Other users cannot pass through `/proc/PID/fd`. This holds if one is handed the file.
            rustix::fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
            rustix::fs::ftruncate(&file, bytes as u64)?;
            let memory = Self::map(&file, bytes, pages)?;
            Ok((file, memory))
        };
        // Mapping reserves the pages, so a pool that is too small fails here and not on a later touch.
        let reserved = (bytes.checked_next_multiple_of(Self::HUGE_PAGE))
            .filter(|&bytes| pages == Pages::Huge && bytes as u64 <= longest)
            .and_then(|bytes| create(bytes, MemfdFlags::HUGETLB | MemfdFlags::HUGE_2MB).ok());
        let (file, mut memory) = reserved
            .map_or_else(|| create(bytes.max(1), MemfdFlags::empty()), Ok)
            .map_err(|e| Error::system(format_args!("create {bytes} bytes of shared memory"), e))?;
        let file = SharedFile::new(file)?;
        memory.handle = file.handle;
        memory.file = Some(file);
        Ok(memory)
    }

    /// Maps all of what another rank created, which must hold at least `bytes` bytes.
    pub fn open(handle: &FileHandle, bytes: usize, pages: Pages) -> Result<Self> {
        let file = handle.open()?;
        let failed =
            |e| Error::system(format_args!("map {bytes} bytes of a peer's shared memory"), e);
        let size = rustix::fs::fstat(&file).map_err(failed)?.st_size as usize;
        if size < bytes {
            refuse!(Protocol, "a peer's shared memory has {size} bytes where {bytes} are needed");
        }
        let mut memory = Self::map(&file, size, pages).map_err(failed)?;
        memory.handle = *handle;
        Ok(memory)
    }

    fn map(file: &OwnedFd, bytes: usize, pages: Pages) -> rustix::io::Result<Self> {
        let mapping = Mapping::shared(file.as_fd(), bytes)?;
        if pages == Pages::Huge {
            mapping.prefer_huge_pages();
        }
        Ok(Self { mapping, file: None, handle: FileHandle::default() })
    }

    /// What others open it by, until [`close_file`](Self::close_file).
    pub fn handle(&self) -> FileHandle {
        self.handle
    }

    /// Gives back the descriptor, once everyone has opened the memory. The mapping stays.
    pub fn close_file(&mut self) {
        self.file = None;
    }

    /// The first byte.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.mapping.start()
    }

    /// The size of the mapping.
    pub fn bytes(&self) -> usize {
        self.mapping.bytes()
    }
}

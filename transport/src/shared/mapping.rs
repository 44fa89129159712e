//! Mapped memfds: no size limit of `/dev/shm` applies, and a crash leaves nothing behind.

use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{FallocateFlags, MemfdFlags, Mode};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Resource, getrlimit};

use super::FileHandle;
use super::file::{Opening, SharedFile};
use crate::host::{Mapping, descriptors};
use crate::{Error, Result, refuse};

/// Which pages back a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pages {
    /// Ordinary pages, each made when first touched.
    Small,
    /// Transparent huge pages, where the system offers them.
    Transparent,
    /// Reserved huge pages, else transparent ones. No byte may be touched before some process has
    /// [committed](SharedMemory::commit) it.
    Reserved,
}

/// Zeroed memory that other processes of this host can map.
pub struct SharedMemory {
    mapping: Mapping,
    /// The creator's descriptor, which others open by `handle`. They keep theirs only to commit.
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
        descriptors::make_room();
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
            .filter(|&bytes| pages == Pages::Reserved && bytes as u64 <= longest)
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
        Self::finish_opening(handle.into(), bytes, pages)
    }

    pub(super) fn finish_opening(file: Opening, bytes: usize, pages: Pages) -> Result<Self> {
        let shared = SharedFile::open(file)?;
        let file = &*shared.file;
        let failed =
            |e| Error::system(format_args!("map {bytes} bytes of a peer's shared memory"), e);
        let size = rustix::fs::fstat(file).map_err(failed)?.st_size as usize;
        if size < bytes {
            refuse!(Protocol, "a peer's shared memory has {size} bytes where {bytes} are needed");
        }
        let mut memory = Self::map(file, size, pages).map_err(failed)?;
        memory.handle = shared.handle;
        memory.file = (pages == Pages::Reserved).then_some(shared);
        Ok(memory)
    }

    fn map(file: &OwnedFd, bytes: usize, pages: Pages) -> rustix::io::Result<Self> {
        let mapping = Mapping::shared(file.as_fd(), bytes)?;
        if pages != Pages::Small {
            mapping.prefer_huge_pages();
        }
        Ok(Self { mapping, file: None, handle: FileHandle::default() })
    }

    /// Takes the reserved huge pages under `range` now, from the caller's NUMA node, and says whether
    /// it could. A control group's hugetlb limit does not count a reservation, and would answer a
    /// touch with `SIGBUS`. Other pages need nothing. Call it before [`close_file`](Self::close_file).
    pub fn commit(&self, range: Range<usize>) -> bool {
        let Some(file) = self.file.as_ref().map(|shared| &*shared.file) else { return true };
        let is_reserved = |it: rustix::fs::StatFs| it.f_type as u32 == libc::HUGETLBFS_MAGIC as u32;
        let (start, bytes) = (range.start as u64, range.len() as u64);
        let take = || match self.mapping.populate(range.clone()) {
            // An old kernel. This way holds the file's lock, so ranks take their pages in turn.
            Err(Errno::INVAL) => rustix::fs::fallocate(file, FallocateFlags::empty(), start, bytes),
            outcome => outcome,
        };
        range.is_empty()
            || !rustix::fs::fstatfs(file).is_ok_and(is_reserved)
            || retry_on_intr(take).is_ok()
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

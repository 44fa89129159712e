//! Memory mappings, made and ended through libc.
//!
//! A provider's registration cache learns of an unmapping by patching libc. After a bare system
//! call it would give the next mapping at that address the old pages. `clippy.toml` forbids those.

use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null_mut;

use rustix::io::Errno;

/// A range of this process's address space, unmapped when dropped.
pub(crate) struct Mapping {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: the mapping belongs to the process, and this type only hands out its address.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// The first `bytes` of `file`, to read and write.
    pub(crate) fn shared(file: BorrowedFd<'_>, bytes: usize) -> Result<Self, Errno> {
        Self::new(bytes, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED, file.as_raw_fd())
    }

    /// Address space alone, with no memory behind it.
    pub(crate) fn reserve(bytes: usize) -> Result<Self, Errno> {
        Self::new(bytes, libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)
    }

    fn new(bytes: usize, protection: i32, flags: i32, file: i32) -> Result<Self, Errno> {
        // SAFETY: the kernel picks the address, so no existing mapping is replaced.
        let start = unsafe { libc::mmap(null_mut(), bytes, protection, flags, file, 0) };
        if start == libc::MAP_FAILED {
            return Err(last_error());
        }
        Ok(Self { start: start.cast(), bytes })
    }

    /// Asks for transparent huge pages. Where the system declines, the pages stay small.
    pub(crate) fn prefer_huge_pages(&self) {
        // SAFETY: the range is mapped, and this advice changes no contents.
        unsafe { libc::madvise(self.start.cast(), self.bytes, libc::MADV_HUGEPAGE) };
    }

    /// Makes the pages under `range` as a write would, but fails where that would raise `SIGBUS`.
    /// Before Linux 5.14 the error is `INVAL`.
    pub(crate) fn populate(&self, range: Range<usize>) -> Result<(), Errno> {
        let first = range.start - range.start % rustix::param::page_size();
        let bytes = range.end.min(self.bytes).saturating_sub(first);
        let start = self.start.wrapping_add(first).cast();
        // SAFETY: the range is mapped, and this advice changes no contents.
        let failed = unsafe { libc::madvise(start, bytes, libc::MADV_POPULATE_WRITE) } != 0;
        if failed { Err(last_error()) } else { Ok(()) }
    }

    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        self.start
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

fn last_error() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::NOMEM)
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and its users keep `self` alive.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}

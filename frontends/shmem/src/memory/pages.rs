//! Whole pages of this process: copying those that hold data, and moving mappings.

use std::ptr::null_mut;

pub fn size() -> usize {
    // SAFETY: it only reads a constant.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub struct HostMemory {
    pub total: usize,
    pub free: usize,
    uses_swap: bool,
}

pub fn host_memory() -> HostMemory {
    // SAFETY: zeros are a valid `sysinfo`, which the call fills.
    let info = unsafe {
        let mut info: libc::sysinfo = std::mem::zeroed();
        libc::sysinfo(&mut info);
        info
    };
    let bytes = |units| units as usize * info.mem_unit as usize;
    HostMemory {
        total: bytes(info.totalram),
        free: bytes(info.freeram),
        uses_swap: info.freeswap != info.totalswap,
    }
}

/// Mapped pages.
#[derive(Clone, Copy)]
pub struct Pages {
    pub start: *mut u8,
    pub bytes: usize,
}

// SAFETY: they are only an address.
unsafe impl Send for Pages {}

impl Pages {
    fn of(start: *mut libc::c_void, bytes: usize) -> Option<Self> {
        (start != libc::MAP_FAILED).then_some(Self { start: start.cast(), bytes })
    }

    /// Zeroed, and private to this process.
    pub fn private(bytes: usize) -> Option<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: it makes a new mapping.
        Self::of(
            unsafe {
                libc::mmap(null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
            },
            bytes,
        )
    }

    /// A second mapping of shared pages.
    pub fn alias(self) -> Option<Self> {
        // SAFETY: with an old size of 0, it makes a new mapping and leaves the old one.
        unsafe { self.remap(0, libc::MREMAP_MAYMOVE, null_mut()) }
    }

    /// It goes past libc, since UCX replaces `mremap` with one that drops the last argument.
    ///
    /// # Safety
    /// As for the system call.
    unsafe fn remap(self, old_bytes: usize, flags: libc::c_int, target: *mut u8) -> Option<Self> {
        // SAFETY: as the caller promises.
        let start = unsafe {
            libc::syscall(
                libc::SYS_mremap,
                self.start,
                old_bytes,
                self.bytes,
                flags as usize,
                target,
            )
        };
        Self::of(start as *mut libc::c_void, self.bytes)
    }

    /// The offsets of those that may hold data. Past `filled` bytes, a page that was never touched is zero.
    pub fn touched(self, filled: usize) -> impl Iterator<Item = usize> {
        const AT_ONCE: usize = 1024;
        // A page that has been swapped out looks like one that was never touched.
        let (page, may_skip, mut resident) = (size(), !host_memory().uses_swap, [1_u8; AT_ONCE]);
        (0..self.bytes).step_by(page).filter(move |&offset| {
            let index = offset / page % AT_ONCE;
            if index == 0 && may_skip {
                let (start, bytes) =
                    (self.start.wrapping_add(offset), (self.bytes - offset).min(AT_ONCE * page));
                // SAFETY: it writes one byte for each of at most `AT_ONCE` pages.
                if unsafe { libc::mincore(start.cast(), bytes, resident.as_mut_ptr()) } != 0 {
                    resident.fill(1);
                }
            }
            offset < filled || resident[index] & 1 != 0
        })
    }

    /// Gives the zeroed `target` the same contents. It writes no page that is all zeros.
    ///
    /// # Safety
    /// These pages are readable, and `target` has as many writable ones.
    pub unsafe fn copy_to(self, target: Self, filled: usize) {
        let words = size() / size_of::<u64>();
        for offset in self.touched(filled) {
            let [from, to] =
                [self, target].map(|pages| pages.start.wrapping_add(offset).cast::<u64>());
            for index in 0..words {
                // SAFETY: as the caller promises. It is volatile so that it does not become a `memcpy`,
                // which AddressSanitizer refuses across the gaps between variables.
                unsafe {
                    let word = from.add(index).read_volatile();
                    if word != 0 {
                        to.add(index).write_volatile(word);
                    }
                }
            }
        }
    }

    /// Moves the mapping in place of `target`, and returns whether it could.
    ///
    /// # Safety
    /// Nothing uses the old address, and `target` has the same size and contents.
    pub unsafe fn replace(self, target: Self) -> bool {
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: as the caller promises.
        unsafe { self.remap(self.bytes, flags, target.start) }.is_some()
    }

    /// # Safety
    /// Nothing uses them.
    pub unsafe fn unmap(self) {
        // SAFETY: as the caller promises.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }

    /// Gives shared pages back to the system, and returns whether it could. They are then zero.
    ///
    /// # Safety
    /// Nothing needs their contents, and no adapter has pinned them.
    pub unsafe fn release(self) -> bool {
        // SAFETY: as the caller promises.
        unsafe { libc::madvise(self.start.cast(), self.bytes, libc::MADV_REMOVE) == 0 }
    }

    /// # Safety
    /// A write to them may as well end the process.
    pub unsafe fn make_read_only(self) {
        // SAFETY: as the caller promises.
        unsafe { libc::mprotect(self.start.cast(), self.bytes, libc::PROT_READ) };
    }
}

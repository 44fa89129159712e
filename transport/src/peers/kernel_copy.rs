//! The native path within a host: cross-memory attach (CMA), by which the kernel copies to and from a
//! peer's private memory.
//!
//! Rings are quicker while the owner is in Sateen, since two cores then share the work. While it
//! computes, they would have to wake its progress thread, and the kernel needs nothing of it.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use super::PeerTable;
use crate::rma::{LocalSegment, MAX_SEGMENTS, RemoteSegment};
use crate::{Error, Result, refuse};

/// The most bytes in one copy. A channel makes many in a row, under its worker's lock.
pub(crate) const KERNEL_COPY_BYTES: usize = 512 << 10;

impl PeerTable {
    /// Whether a long transfer with `rank`, on this host, is better left to the kernel now.
    pub(crate) fn prefers_kernel_copy(&self, rank: usize) -> bool {
        !self.kernel_copy_forbidden.load(Relaxed)
            && self
                .open(rank)
                .is_ok_and(|(control_block, _)| !control_block.cma_gate().is_polling())
    }

    /// Says whether this rank's calls are serving its peers. With no thread, nothing would say
    /// when they stop.
    pub(crate) fn set_polling(&self, polling: bool) {
        self.control_block.cma_gate().set_polling(polling && self.settings.progress_thread);
    }

    /// Ends the copies to and from this rank's memory, for good.
    pub(crate) fn stop_kernel_copies(&self) {
        // A rank that has left the job may still be in a copy, so only its process's end counts.
        self.control_block.cma_gate().close(|rank| {
            self.peers.get(rank).is_none_or(|peer| peer.liveness_address.is_running())
        });
    }

    /// Copies `local` to `remote` at `rank`, or back unless `write`. On an error some of the bytes
    /// may have moved, and the packed path can move them again or say why not.
    ///
    /// # Safety
    /// `local` is valid for the copy, and `remote` lies in a window of `rank`. Neither has more
    /// than [`MAX_SEGMENTS`].
    pub(crate) unsafe fn kernel_copy(
        &self,
        rank: usize,
        write: bool,
        (local, remote): (&[LocalSegment], &[RemoteSegment]),
    ) -> Result<()> {
        let (control_block, doorbell) = self.open(rank)?;
        let Some(_cma_guard) = control_block.cma_gate().enter(self.rank) else {
            refuse!(Closed, "rank {rank} admits no more copies");
        };
        // A process id may have passed to another process, or to another program.
        self.check_alive(rank)?;
        let empty = [libc::iovec { iov_base: std::ptr::null_mut(), iov_len: 0 }; MAX_SEGMENTS];
        let (mut ours, mut theirs) = (empty, empty);
        for (entry, segment) in ours.iter_mut().zip(local) {
            (entry.iov_base, entry.iov_len) = (segment.start.cast(), segment.bytes);
        }
        for (entry, segment) in theirs.iter_mut().zip(remote) {
            (entry.iov_base, entry.iov_len) = (segment.address as _, segment.bytes);
        }
        let call = if write { libc::process_vm_writev } else { libc::process_vm_readv };
        let pid = self.peers[rank].liveness_address.pid() as _;
        // SAFETY: the caller vouches for both sides, and the CMA guard keeps the owner's memory alive.
        let copied = unsafe {
            call(pid, ours.as_ptr(), local.len() as _, theirs.as_ptr(), remote.len() as _, 0)
        };
        if copied == local.iter().map(|segment| segment.bytes as isize).sum() {
            if write {
                self.wake_at(rank, control_block, doorbell);
            }
            return Ok(());
        }
        let cause = match copied {
            0.. => io::Error::from_raw_os_error(libc::EFAULT),
            _ => io::Error::last_os_error(),
        };
        // The rules for ptrace, or a filter on system calls.
        if matches!(cause.raw_os_error(), Some(libc::EPERM | libc::EACCES | libc::ENOSYS)) {
            self.kernel_copy_forbidden.store(true, Relaxed);
        }
        Err(Error::system(format_args!("copy rank {rank}'s memory through the kernel"), cause))
    }
}

//! Asks the kernel about TCP connections that a provider owns, and tells nothing of.

use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, RawFd};

use rustix::net;

/// One timeout is common on a busy network, and can precede a wait for a stopped reader.
const MIN_TIMEOUTS: u8 = 2;

/// The local and remote address of each of this process's connections that keeps sending the same
/// data again. A slow link acknowledges some, and a peer that does not read closes its window, so
/// neither counts. It costs a system call for each open descriptor.
pub(crate) fn retransmitting() -> Vec<(SocketAddr, SocketAddr)> {
    let entries = std::fs::read_dir("/proc/thread-self/fd").into_iter().flatten();
    let numbers = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let ends = |number: RawFd| {
        // SAFETY: it is only asked about. If another thread has closed it, the calls fail or tell of
        // its successor, and callers act only on an answer that lasts.
        let socket = unsafe { BorrowedFd::borrow_raw(number) };
        let (local, remote) = (net::getsockname(socket).ok()?, net::getpeername(socket).ok()??);
        Some((local.try_into().ok()?, remote.try_into().ok()?))
    };
    numbers.filter(|&number| timeouts_in_a_row(number) >= MIN_TIMEOUTS).filter_map(ends).collect()
}

/// 0 for anything but a TCP socket.
fn timeouts_in_a_row(number: RawFd) -> u8 {
    let mut bytes = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: zeros are a valid `tcp_info`, and the call writes at most `bytes` of it.
    unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        libc::getsockopt(number, libc::SOL_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut bytes);
        info.tcpi_retransmits
    }
}

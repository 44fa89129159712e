//! Asks the kernel about TCP connections that a provider owns, and tells nothing of.

use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, RawFd};
use std::time::Duration;

use rustix::net;

/// One timeout is common on a busy network, and can precede a wait for a stopped reader.
const MIN_TIMEOUTS: u8 = 2;

/// A connection that keeps sending the same data again. A slow link acknowledges some, and a peer
/// that does not read closes its window, so neither counts.
pub(crate) struct Retransmitting {
    pub(crate) local: SocketAddr,
    pub(crate) remote: SocketAddr,
    /// The time since its last try.
    pub(crate) quiet: Duration,
}

/// Those of this process. It costs a system call for each open descriptor.
pub(crate) fn retransmitting() -> Vec<Retransmitting> {
    let entries = std::fs::read_dir("/proc/thread-self/fd").into_iter().flatten();
    let numbers = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let describe = |number: RawFd| {
        let info = Some(tcp_info(number)).filter(|info| info.tcpi_retransmits >= MIN_TIMEOUTS)?;
        let quiet = Duration::from_millis(info.tcpi_last_data_sent.into());
        // SAFETY: it is only asked about. If another thread has closed it, the calls fail or tell of
        // its successor, and callers act only on an answer that lasts.
        let socket = unsafe { BorrowedFd::borrow_raw(number) };
        let (local, remote) = (net::getsockname(socket).ok()?, net::getpeername(socket).ok()??);
        Some(Retransmitting {
            local: local.try_into().ok()?,
            remote: remote.try_into().ok()?,
            quiet,
        })
    };
    numbers.filter_map(describe).collect()
}

/// Zeros for anything but a TCP socket.
fn tcp_info(number: RawFd) -> libc::tcp_info {
    let mut bytes = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: zeros are a valid `tcp_info`, and the call writes at most `bytes` of it.
    unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        libc::getsockopt(number, libc::SOL_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut bytes);
        info
    }
}

//! Signs that this process has run out of descriptors, which providers keep to themselves.

use std::os::fd::AsFd;

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Resource, getrlimit};

/// The most descriptors that this process may have.
pub(crate) fn limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

/// Whether no more descriptors can be opened. `any` is one that is open.
pub(crate) fn are_spent(any: impl AsFd) -> bool {
    // `INVAL` is the answer under a limit of 0.
    matches!(fcntl_dupfd_cloexec(any, 0), Err(Errno::MFILE | Errno::INVAL))
}

/// Whether a connection waits at this process's listener with the socket address `name`. A provider
/// does not tell its descriptor, and listing them would take one, so this tries each in turn.
pub(crate) fn connection_waits_at(name: &[u8]) -> bool {
    // The family and the port.
    let Some(wanted) = name.first_chunk::<4>() else { return false };
    (0..limit().clamp(1 << 10, 1 << 20) as i32).any(|fd| {
        let (mut address, mut address_bytes) = ([0_u8; 4], 4);
        let (mut listens, mut flag_bytes) = (0_i32, 4);
        let mut readable = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        // SAFETY: the calls only ask about the descriptor, and each output has the size given.
        unsafe {
            libc::getsockname(fd, address.as_mut_ptr().cast(), &mut address_bytes) == 0
                && address == *wanted
                && libc::getsockopt(
                    fd,
                    libc::SOL_SOCKET,
                    libc::SO_ACCEPTCONN,
                    (&raw mut listens).cast(),
                    &mut flag_bytes,
                ) == 0
                && listens != 0
                && libc::poll(&mut readable, 1, 0) == 1
        }
    })
}

//! Sleeping on descriptors that belong to others.

use std::os::fd::RawFd;
use std::time::Duration;

pub(crate) fn readable(fd: RawFd) -> libc::pollfd {
    libc::pollfd { fd, events: libc::POLLIN, revents: 0 }
}

pub(crate) fn sleep_on(descriptors: &mut [libc::pollfd], timeout: Duration) {
    let timeout =
        libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
    // SAFETY: the array and the time-out are valid for the call. A descriptor that has been closed
    // meanwhile only ends the sleep.
    unsafe {
        libc::ppoll(descriptors.as_mut_ptr(), descriptors.len() as _, &timeout, std::ptr::null())
    };
}

/// Whether `fd` becomes readable within `timeout`.
pub(crate) fn becomes_readable(fd: RawFd, timeout: Duration) -> bool {
    let mut descriptors = [readable(fd)];
    sleep_on(&mut descriptors, timeout);
    descriptors[0].revents != 0
}

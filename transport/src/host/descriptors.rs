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

//! The limit on descriptors: raising it in time, and the signs of having reached it, which providers
//! keep to themselves.

use std::os::fd::AsFd;
use std::sync::Mutex;

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::thread::locked;

/// More than any one step takes: a fabric endpoint, a connection, a shared file.
const ROOM: usize = 32;

/// The most descriptors that this process may have.
pub(crate) fn limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

/// Whether no more descriptors can be opened. `any` is one that is open.
pub(crate) fn are_spent(any: impl AsFd) -> bool {
    // `INVAL` is the answer under a limit of 0.
    matches!(fcntl_dupfd_cloexec(any, 0), Err(Errno::MFILE | Errno::INVAL))
}

/// For a step that will open descriptors: raises the soft limit if few are left. It is left alone
/// otherwise, since programs that use `select` rely on it. Returns whether it rose.
pub(crate) fn make_room() -> bool {
    // So that no thread lowers what another has raised.
    static RAISING: Mutex<()> = Mutex::new(());
    let _guard = locked(&RAISING);
    let limits = getrlimit(Resource::Nofile);
    let (Some(soft), hard) = (limits.current, limits.maximum.unwrap_or(u64::MAX)) else {
        return false;
    };
    if soft >= hard || has_room_below(soft) {
        return false;
    }
    let raised = (2 * soft).max(8 * ROOM as u64).min(hard);
    setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limits }).is_ok()
}

/// Whether a descriptor can go to something that could do without.
pub(crate) fn has_room() -> bool {
    has_room_below(limit() as u64)
}

/// The lowest free numbers are given out first, so the highest ones tell, without being taken.
fn has_room_below(limit: u64) -> bool {
    let first = i32::try_from(limit).unwrap_or(i32::MAX) - 2 * ROOM as i32;
    let mut highest: [_; 2 * ROOM] =
        std::array::from_fn(|at| libc::pollfd { fd: first + at as i32, events: 0, revents: 0 });
    // SAFETY: the array has this many entries, and a number that is not open is only reported.
    unsafe { libc::poll(highest.as_mut_ptr(), highest.len() as libc::nfds_t, 0) };
    highest.iter().filter(|it| it.revents == libc::POLLNVAL).count() >= ROOM
}

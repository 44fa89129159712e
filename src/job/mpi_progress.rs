//! Keeps MPI moving while a job that started from a communicator waits. `include/sateen_mpi.h` does
//! the same for C.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::{Mutex, Once};

use mpi::environment::{Threading, threading_support};
use mpi::ffi;
use sateen_transport::locked;

use crate::idle::IdleThreads;
use crate::team::Team;

/// A receive that nothing matches, so that a test of it always has MPI make progress.
struct Poll(ffi::MPI_Comm, ffi::MPI_Request);

// SAFETY: MPI's handles belong to no thread, and the thread level decides which may use them.
unsafe impl Send for Poll {}

/// `None` from `MPI_Finalize` on.
static POLL: Mutex<Option<Poll>> = Mutex::new(None);

/// MPI must be running, and let this thread call it.
pub(super) fn keep_moving(team: &Team) {
    static STARTED: Once = Once::new();
    // SAFETY: MPI is running, and each call fills its output before that is read.
    STARTED.call_once(|| unsafe {
        let (mut silent, mut receive, mut key) = (MaybeUninit::uninit(), MaybeUninit::uninit(), 0);
        ffi::MPI_Comm_split(ffi::RSMPI_COMM_SELF, 0, 0, silent.as_mut_ptr());
        let silent = silent.assume_init();
        ffi::MPI_Irecv(null_mut(), 0, ffi::RSMPI_UINT8_T, 0, 0, silent, receive.as_mut_ptr());
        *locked(&POLL) = Some(Poll(silent, receive.assume_init()));
        ffi::MPI_Comm_create_keyval(Some(never_copy), Some(stop), &mut key, null_mut());
        ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, null_mut());
    });
    let threads = match threading_support() {
        Threading::Multiple => IdleThreads::All,
        Threading::Serialized => IdleThreads::Alone,
        Threading::Single | Threading::Funneled => IdleThreads::Caller,
    };
    team.set_idle_hook(threads, || {
        if let Ok(Some(Poll(_, receive))) = POLL.try_lock().as_deref_mut() {
            // SAFETY: the receive is live, and the lock keeps other threads and `stop` from it.
            unsafe { ffi::MPI_Test(receive, &mut 0, ffi::RSMPI_STATUS_IGNORE) };
        }
    });
}

unsafe extern "C" fn never_copy(
    _: ffi::MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes the place for the answer.
    unsafe { copied.write(0) };
    0
}

/// `MPI_Finalize` begins by deleting the attributes of `MPI_COMM_SELF`, and so calls this.
unsafe extern "C" fn stop(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    let Some(Poll(mut silent, mut receive)) = locked(&POLL).take() else { return 0 };
    // SAFETY: MPI still runs, and nothing else holds these handles.
    unsafe {
        ffi::MPI_Cancel(&mut receive);
        ffi::MPI_Wait(&mut receive, ffi::RSMPI_STATUS_IGNORE);
        ffi::MPI_Comm_free(&mut silent)
    }
}

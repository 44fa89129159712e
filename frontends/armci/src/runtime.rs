//! Starting and ending ARMCI.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sateen::Job;

use crate::boundary::{Status, boundary, fail};
use crate::call::{Result, locked};
use crate::{completion, group, job, memory, mpi, mutex};

/// The inits that no finalize has matched yet. Global Arrays and TCGMSG make one each.
static USERS: Mutex<usize> = Mutex::new(0);
/// `ARMCI_Init_mpi_comm` stands in for the next init, which Global Arrays makes and never finalises.
static NEXT_INIT_IS_COUNTED: AtomicBool = AtomicBool::new(false);

calls!(
    fn ARMCI_Init() -> Status {
        initialise_unless_counted()
    }
    fn ARMCI_Init_args(_count: *mut c_int, _arguments: *mut *mut *mut c_char) -> Status {
        initialise_unless_counted()
    }
    fn ARMCI_Init_thread(_level: c_int) -> Status {
        initialise(None)
    }
    fn ARMCI_Initialized() -> c_int {
        Ok(job::is_running())
    }
    fn ARMCI_Finalize() -> Status {
        job::unless_forked(finalise)
    }
    // It comes before an abort, after which Sateen leaves no segment or file to clean up.
    fn ARMCI_Cleanup() {
        Ok(())
    }
    fn ARMCI_Error(message: *const c_char, code: c_int) {
        report(message, code)
    }
    fn ARMCIX_Progress() {
        mpi::as_mpi_call(|| job::pause(0));
        Ok(())
    }
);

#[unsafe(no_mangle)]
extern "C" fn bridge_initialise(world: mpi::Handle) -> Status {
    boundary("ARMCI_Init_thread_comm", || initialise(Some(world)))
}

#[unsafe(no_mangle)]
extern "C" fn bridge_initialise_ahead(world: mpi::Handle) -> Status {
    boundary("ARMCI_Init_mpi_comm", || {
        if job::is_running() && !group::world()?.communicator.has_the_ranks_of(world) {
            refuse!("ARMCI is already running on other ranks; call this before any other init");
        }
        initialise(Some(world)).map(|()| NEXT_INIT_IS_COUNTED.store(true, Relaxed))
    })
}

fn initialise_unless_counted() -> Result<()> {
    if NEXT_INIT_IS_COUNTED.swap(false, Relaxed) { Ok(()) } else { initialise(None) }
}

/// Starts ARMCI on `parent`, or on all of MPI's ranks.
fn initialise(parent: Option<mpi::Handle>) -> Result<()> {
    let mut users = locked(&USERS);
    if *users == 0 {
        mpi::allow_blocking(false);
        let world = parent.unwrap_or(mpi::world()?.handle).duplicate()?;
        let (rank, size) = (world.rank as usize, world.size as usize);
        let job = Job::from_all_gather(rank, size, |mine, all| {
            world.all_gather(mine).map(|gathered| all.copy_from_slice(&gathered))
        })?;
        mpi::keep_moving(&job);
        let votes = world.all_gather(&[job.may_busy_wait().into()])?;
        mpi::allow_blocking(!votes.contains(&0));
        memory::table::reset(size);
        group::open(world, job.world().clone());
        job::open(job);
    }
    *users += 1;
    Ok(())
}

fn finalise() -> Result<()> {
    let mut users = locked(&USERS);
    // Some builds of Global Arrays ask whether ARMCI runs, and then make no init.
    NEXT_INIT_IS_COUNTED.store(false, Relaxed);
    let last = *users == 1;
    *users = users.saturating_sub(1);
    if !last {
        return Ok(());
    }
    // An exit handler or a destructor may come here after MPI has ended.
    let world = mpi::is_running().then_some(group::world()?.communicator);
    mpi::as_mpi_call(job::close)?;
    completion::forget_handles();
    mutex::forget_standard_set();
    memory::table::reset(0);
    group::close();
    // SAFETY: the world group is gone.
    world.map_or(Ok(()), |world| unsafe { world.free() })
}

/// # Safety
/// `message` is null or a string.
unsafe fn report(message: *const c_char, code: c_int) -> Result<()> {
    // SAFETY: as the caller promises.
    let message = if message.is_null() { c"" } else { unsafe { CStr::from_ptr(message) } };
    // An exit status keeps 8 bits, and 0 would pass for success.
    let status = if code as u8 == 0 { 1 } else { code };
    fail("ARMCI_Error", &format_args!("{} (code {code})", message.to_string_lossy()), status)
}

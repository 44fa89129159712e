//! Joining a job, serving it, and ending it.

use std::ffi::{c_int, c_void};

use sateen_transport::refuse;

use super::arguments::{Output, handle, null, rank_from, take};
use super::status::boundary;
use super::team::sateen_team;
use crate::Job;

/// Puts the `bytes` at `mine` of every rank into `all`, in rank order. Returns 0 on success.
pub type sateen_all_gather_callback = Option<
    unsafe extern "C" fn(
        mine: *const c_void,
        bytes: usize,
        all: *mut c_void,
        user: *mut c_void,
    ) -> c_int,
>;

/// Joins the job that `sateen run`, mpiexec, mpirun or srun started; without a launcher, a job of
/// one rank. Collective, and possible once per process under a launcher.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_init(world: *mut *mut sateen_team) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_init", || unsafe {
        let world = Output::new(world, "world")?;
        Job::init().map(|job| world.give(job.into()))
    })
}

/// Makes a job of `size` processes that can already talk. Collective. `all_gather` is called a few
/// times, with `user`, before this returns. sateen_mpi.h makes a job of an MPI communicator so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_init_all_gather(
    rank: c_int,
    size: c_int,
    all_gather: sateen_all_gather_callback,
    user: *mut c_void,
    world: *mut *mut sateen_team,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_init_all_gather", || unsafe {
        let (world, rank) = (Output::new(world, "world")?, rank_from(rank)?);
        let all_gather = all_gather.ok_or_else(|| null("all_gather"))?;
        if size < 1 {
            refuse!(
                Argument,
                "a job cannot have {size} ranks; from MPI, pass a live intracommunicator"
            );
        }
        let job = Job::from_all_gather(rank, size as usize, |mine, all| {
            match all_gather(mine.as_ptr().cast(), mine.len(), all.as_mut_ptr().cast(), user) {
                0 => Ok(()),
                status => Err(format!("the callback returned {status}")),
            }
        });
        job.map(|job| world.give(job.into()))
    })
}

/// Completes every operation, waits for all ranks, leaves the job and frees `world`. Collective.
/// The job is over for this rank even if a peer has failed. Free windows and forests before it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_finalize(world: *mut sateen_team) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_finalize", || unsafe {
        if handle(world, "world")?.job.is_none() {
            refuse!(Argument, "this team is not the one that sateen_init gave");
        }
        take(world, "world")?.job.map_or(Ok(()), Job::finalize)
    })
}

/// Serves other ranks and advances this one's operations, once, without waiting. Only
/// SATEEN_PROGRESS=manual needs it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_progress(team: *mut sateen_team) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_progress", || unsafe {
        handle(team, "team")?.team.runtime().progress();
        Ok(())
    })
}

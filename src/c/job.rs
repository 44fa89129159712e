//! Joining a job, and ending it.

use std::ffi::c_int;

use sateen_transport::refuse;

use super::arguments::{Output, handle, take};
use super::status::boundary;
use super::team::sateen_team;
use crate::Job;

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

/// Completes every operation, waits for all ranks, leaves the job and frees `world`. Collective.
/// The job is over for this rank even if a peer has failed. Other handles can still be freed.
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

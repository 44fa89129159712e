//! Joining a job, serving it, and ending it.

use std::ffi::{c_char, c_int, c_void};

use sateen::raw::refuse;
use sateen::{Job, JobOptions, Result};

use crate::arguments::{Output, array, handle, null, rank_from, take, text};
use crate::team::sateen_team;

/// Puts the `bytes` at `mine` of every rank into `all`, in rank order. Returns 0 on success.
pub type sateen_all_gather_callback = Option<
    unsafe extern "C" fn(
        mine: *const c_void,
        bytes: usize,
        all: *mut c_void,
        user: *mut c_void,
    ) -> c_int,
>;

calls!(
    /// Joins the job that `sateen run`, mpiexec, mpirun or srun started; without a launcher, a job of
    /// one rank. Collective, and possible once per process under a launcher.
    fn sateen_init(world: *mut *mut sateen_team) {
        let world = Output::new(world, "world")?;
        Job::init().map(|job| world.give(job.into()))
    }

    /// Makes a job of `size` processes that can already talk. Collective. `all_gather` is called a few
    /// times, with `user`, before this returns. sateen_mpi.h makes a job of an MPI communicator so.
    fn sateen_init_all_gather(
        rank: c_int,
        size: c_int,
        all_gather: sateen_all_gather_callback,
        user: *mut c_void,
        world: *mut *mut sateen_team,
    ) {
        let (world, all_gather) =
            (Output::new(world, "world")?, all_gather.ok_or_else(|| null("all_gather"))?);
        join(&JobOptions::from_environment(), rank, size, (all_gather, user))
            .map(|job| world.give(job.into()))
    }

    /// As sateen_init_all_gather or, if `all_gather` is NULL, as sateen_init, for a library that has
    /// options of its own. No SATEEN_* variable is read: setting `names[i]` has `values[i]`, and the
    /// others their defaults. A bad name or value fails the call on every rank.
    fn sateen_init_with_settings(
        count: usize,
        names: *const *const c_char,
        values: *const *const c_char,
        rank: c_int,
        size: c_int,
        all_gather: sateen_all_gather_callback,
        user: *mut c_void,
        world: *mut *mut sateen_team,
    ) {
        let (world, mut options) = (Output::new(world, "world")?, JobOptions::new());
        for (&name, &value) in
            array(names, count, "names")?.iter().zip(array(values, count, "values")?)
        {
            options = options.set(text(name, "names[i]")?, text(value, "values[i]")?);
        }
        let job = match all_gather {
            Some(all_gather) => join(&options, rank, size, (all_gather, user)),
            None => options.init(),
        };
        job.map(|job| world.give(job.into()))
    }
);

type AllGather = unsafe extern "C" fn(*const c_void, usize, *mut c_void, *mut c_void) -> c_int;

/// # Safety
/// The callback may be called with its pointer.
unsafe fn join(
    options: &JobOptions,
    rank: c_int,
    size: c_int,
    (all_gather, user): (AllGather, *mut c_void),
) -> Result<Job> {
    let rank = rank_from(rank)?;
    if size < 1 {
        refuse!(
            Argument,
            "a job cannot have {size} ranks; from MPI, pass a live intracommunicator"
        );
    }
    options.from_all_gather(rank, size as usize, |mine, all| {
        // SAFETY: `all` has room for as many bytes as `mine` from each rank.
        match unsafe { all_gather(mine.as_ptr().cast(), mine.len(), all.as_mut_ptr().cast(), user) }
        {
            0 => Ok(()),
            status => Err(format!("the callback returned {status}")),
        }
    })
}

calls!(
    /// Completes every operation, waits for all ranks, leaves the job and frees `world`. Collective.
    /// The job is over for this rank even if a peer has failed. Free windows and forests before it.
    fn sateen_finalize(world: *mut sateen_team) {
        if handle(world, "world")?.job.is_none() {
            refuse!(Argument, "this team is not the one that sateen_init gave");
        }
        take(world, "world")?.job.map_or(Ok(()), Job::finalize)
    }

    /// Serves other ranks and advances this one's operations, once, without waiting. Only
    /// SATEEN_PROGRESS=manual needs it.
    fn sateen_progress(team: *mut sateen_team) {
        handle(team, "team")?.team.progress();
        Ok(())
    }
);

/// Ends every rank of the job, and the launcher, with this exit status, which may be 0. Any one rank
/// may call it, from any thread and with any team. It never returns: with a NULL team, as after a
/// failed start, it exits this process alone. A status such as 256, whose low 8 bits are 0, becomes 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_abort(team: *const sateen_team, status: c_int) -> ! {
    // SAFETY: the C contract.
    match unsafe { team.as_ref() } {
        Some(team) => team.team.abort(status),
        None => std::process::exit((status & 0xff).max((status != 0).into())),
    }
}

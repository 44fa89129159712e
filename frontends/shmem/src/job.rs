//! What the library knows while it runs, and the ways from C's handles to it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_int;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Mutex};

use sateen::raw::MappedPiece;

use crate::call::Result;
use crate::context::{self, Context, ContextHandle};
use crate::memory::allocator::Allocator;
use crate::memory::{Memory, fork};
use crate::team::{self, Team, TeamHandle};

/// It is never dropped, since a process can join its launcher only once and may initialise again.
pub struct Job {
    pub memory: Memory,
    pub default: Context,
    pub world: Arc<Team>,
    pub shared: Arc<Team>,
    /// Whether a short spin slows no other PE.
    pub may_spin: bool,
    /// Whether an adapter pins registered memory.
    pub registers: bool,
    pub heap_bytes: usize,
    pub max_alignment: usize,
    pub allocator: Mutex<Allocator>,
    /// What the program has made, by handle.
    pub teams: Mutex<HashMap<TeamHandle, Arc<Team>>>,
    pub contexts: Mutex<HashMap<ContextHandle, Arc<Context>>>,
    /// By start, logarithm of the stride, and size.
    pub active_sets: Mutex<BTreeMap<[c_int; 3], &'static sateen::Team>>,
}

#[inline(always)]
pub fn if_running() -> Option<&'static Job> {
    // SAFETY: it is null, or a job that has been leaked.
    unsafe { fork::RUNNING.load(Acquire).cast::<Job>().as_ref() }
}

#[inline(always)]
pub fn running() -> Result<&'static Job> {
    match if_running() {
        Some(job) => Ok(job),
        None if fork::is_child() => {
            refuse!("this process is a fork of a PE, and no part of the job")
        }
        None => {
            refuse!("OpenSHMEM is not running; call this between shmem_init and shmem_finalize")
        }
    }
}

impl Job {
    /// # Safety
    /// The handle is a constant, or live for as long as the result is used.
    #[inline(always)]
    pub unsafe fn context(&self, handle: ContextHandle) -> Result<&Context> {
        match handle {
            context::DEFAULT => Ok(&self.default),
            context::INVALID => refuse!("the context is SHMEM_CTX_INVALID"),
            // SAFETY: as the caller promises.
            _ => Ok(unsafe { &*(handle as *const Context) }),
        }
    }

    /// # Safety
    /// As for [`context`](Self::context).
    #[inline]
    pub unsafe fn team(&self, handle: TeamHandle) -> Option<&Team> {
        match handle {
            team::INVALID => None,
            team::WORLD => Some(&self.world),
            team::SHARED => Some(&self.shared),
            // SAFETY: as the caller promises.
            _ => Some(unsafe { &*(handle as *const Team) }),
        }
    }
}

/// The job, a context, and the job's number for its `pe`.
///
/// # Safety
/// As for [`Job::context`].
#[inline]
pub unsafe fn resolve<'a>(
    context: ContextHandle,
    pe: c_int,
) -> Result<(&'static Job, &'a Context, usize)> {
    let job = running()?;
    // SAFETY: as the caller promises.
    let context = unsafe { job.context(context) }?;
    Ok((job, context, context.team.world_pe(pe)?))
}

/// The short way: where plain accesses reach the `bytes` at `address` of `pe`. `None` leaves the call,
/// and any mistake in it, to the long way.
///
/// # Safety
/// As for [`Job::context`].
#[inline(always)]
pub unsafe fn mapped(
    context: ContextHandle,
    address: *const u8,
    bytes: usize,
    pe: c_int,
) -> Option<(*mut u8, &'static MappedPiece)> {
    // SAFETY: as the caller promises.
    let is_of_world = context == context::DEFAULT
        || context != context::INVALID
            && unsafe { (*(context as *const Context)).team_handle } == team::WORLD;
    if_running().filter(|_| is_of_world)?.memory.mapped(address, bytes, pe as usize)
}

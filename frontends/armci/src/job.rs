//! The job that lies under ARMCI, and this rank's place in it.

use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

use sateen::Job;

use crate::call::Result;
use crate::mpi;

pub const NOT_STARTED: &str =
    "ARMCI is not running; call this between ARMCI_Init and ARMCI_Finalize";

/// A waiter looks this many times before it starts to offer its core to others.
const SPINS: c_uint = 32;

static JOB: RwLock<Option<Job>> = RwLock::new(None);
/// The size and rank of ARMCI's world, in halves; 0 while there is none. A failure reads it, so it
/// needs no lock.
static PLACE: AtomicU64 = AtomicU64::new(0);
/// The process that started the job.
static PROCESS: AtomicU32 = AtomicU32::new(0);

pub fn open(job: Job) {
    PROCESS.store(std::process::id(), Relaxed);
    let place = (job.size() as u64) << 32 | job.rank() as u64;
    *JOB.write().unwrap_or_else(PoisonError::into_inner) = Some(job);
    PLACE.store(place, Relaxed);
}

pub fn close() -> Result<()> {
    let job = JOB.write().unwrap_or_else(PoisonError::into_inner).take();
    job.ok_or(NOT_STARTED)?.finalize()?;
    PLACE.store(0, Relaxed);
    Ok(())
}

pub fn is_running() -> bool {
    PLACE.load(Relaxed) != 0
}

/// Whether this process is a fork of a rank's. The job and MPI are then its parent's.
pub fn is_forked() -> bool {
    is_running() && PROCESS.load(Relaxed) != std::process::id()
}

/// For a call that frees or ends something. In a fork, which may come to it through the program's
/// exit handlers, it does nothing.
pub fn unless_forked(end: impl FnOnce() -> Result<()>) -> Result<()> {
    if is_forked() { Ok(()) } else { end() }
}

/// This rank and the number of ranks: in ARMCI's world, or in MPI's while there is none.
#[inline]
pub fn place() -> Result<(c_int, c_int)> {
    match PLACE.load(Relaxed) {
        0 => mpi::world().map(|world| (world.rank, world.size)),
        place => Ok((place as c_int, (place >> 32) as c_int)),
    }
}

/// A rank of the world, as an index.
pub fn world_rank(rank: c_int) -> Result<usize> {
    let (_, size) = place()?;
    if !(0..size).contains(&rank) {
        refuse!("there is no rank {rank} in a job of {size}");
    }
    Ok(rank as usize)
}

pub fn with_job<T>(act: impl FnOnce(&Job) -> sateen::Result<T>) -> Result<T> {
    let job = JOB.read().unwrap_or_else(PoisonError::into_inner);
    Ok(act(job.as_ref().ok_or(NOT_STARTED)?)?)
}

/// What a waiter does between two looks. It never sleeps, because MPI advances only while it looks.
#[unsafe(export_name = "bridge_pause")]
pub extern "C" fn pause(turn: c_uint) {
    if let Some(job) = &*JOB.read().unwrap_or_else(PoisonError::into_inner) {
        job.progress();
    }
    if turn > SPINS {
        std::thread::yield_now();
    }
}

//! Mutexes: locks in words of a window, whose waiters are served in the order that they came.
//!
//! The thread that holds one may take it again, because Global Arrays maps different mutexes of its
//! own to the same one here.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use sateen::{Atomicity, Window, WindowOptions};

use crate::boundary::Status;
use crate::call::{Result, locked, natural};
use crate::completion;
use crate::group::{self, Group};
use crate::job;
use crate::mpi::{StoredGroup, as_mpi_call};

const MUTEX_BYTES: usize = size_of::<u64>();

/// A set of mutexes, of which each member of a group hosts some.
pub struct Mutexes {
    group: Group,
    window: Window,
    /// Those that this rank holds: the thread that took each, and how many unlocks are due.
    held: Mutex<BTreeMap<MutexAddress, (ThreadId, usize)>>,
}

/// A rank of the window, and a mutex's offset there.
type MutexAddress = (usize, usize);

/// The one set that ARMCI's own calls use.
static STANDARD: Mutex<Option<Arc<Mutexes>>> = Mutex::new(None);

calls!(
    fn ARMCI_Create_mutexes(count: c_int) -> Status {
        if locked(&STANDARD).is_some() {
            refuse!("the mutexes exist already; call ARMCI_Destroy_mutexes first");
        }
        let set = Mutexes::create(count, group::world()?)?;
        *locked(&STANDARD) = Some(Arc::new(set));
        Ok(())
    }
    fn ARMCI_Destroy_mutexes() -> Status {
        job::unless_forked(|| {
            let set = standard()?;
            forget_standard_set();
            Arc::into_inner(set).ok_or("another thread is using the mutexes")?.destroy()
        })
    }
    fn ARMCI_Lock(mutex: c_int, rank: c_int) {
        standard()?.lock(mutex, rank)
    }
    fn ARMCI_Unlock(mutex: c_int, rank: c_int) {
        standard()?.unlock(mutex, rank)
    }

    fn ARMCIX_Create_mutexes_hdl(count: c_int, group: *const StoredGroup) -> Box<Mutexes> {
        Mutexes::create(count, group::find(group)?)
    }
    fn ARMCIX_Destroy_mutexes_hdl(set: Option<Box<Mutexes>>) -> Status {
        job::unless_forked(|| set.ok_or(NULL_SET)?.destroy())
    }
    fn ARMCIX_Lock_hdl(set: Option<&Mutexes>, mutex: c_int, rank: c_int) {
        set.ok_or(NULL_SET)?.lock(mutex, rank)
    }
    fn ARMCIX_Trylock_hdl(set: Option<&Mutexes>, mutex: c_int, rank: c_int) -> c_int {
        set.ok_or(NULL_SET)?.try_lock(mutex, rank).map(|taken| !taken)
    }
    fn ARMCIX_Unlock_hdl(set: Option<&Mutexes>, mutex: c_int, rank: c_int) {
        set.ok_or(NULL_SET)?.unlock(mutex, rank)
    }
);

const NULL_SET: &str = "the set of mutexes is a null pointer";

fn standard() -> Result<Arc<Mutexes>> {
    Ok(locked(&STANDARD).clone().ok_or("there are no mutexes; call ARMCI_Create_mutexes first")?)
}

pub fn forget_standard_set() {
    *locked(&STANDARD) = None;
}

impl Mutexes {
    fn create(count: c_int, group: Group) -> Result<Self> {
        let bytes = natural(count, "the number of mutexes")? * MUTEX_BYTES;
        let options = WindowOptions::new().atomicity(Atomicity::Words);
        let window = as_mpi_call(|| options.allocate(&group.team, bytes))?;
        Ok(Self { group, window, held: Mutex::default() })
    }

    fn destroy(self) -> Result<()> {
        Ok(as_mpi_call(|| self.window.free())?)
    }

    fn place(&self, mutex: c_int, world_rank: c_int) -> Result<MutexAddress> {
        let rank = self.group.rank_of(world_rank)?;
        let hosted = self.window.bytes(rank)? / MUTEX_BYTES;
        match usize::try_from(mutex) {
            Ok(index) if index < hosted => Ok((rank, index * MUTEX_BYTES)),
            _ => refuse!("there is no mutex {mutex} at rank {world_rank}, which hosts {hosted}"),
        }
    }

    /// Takes the mutex once more, if this thread holds it.
    fn take_again(&self, place: MutexAddress) -> bool {
        let mut held = locked(&self.held);
        let mine = held.get_mut(&place).filter(|(holder, _)| *holder == thread::current().id());
        mine.map(|(_, depth)| *depth += 1).is_some()
    }

    fn note_taken(&self, place: MutexAddress) {
        locked(&self.held).insert(place, (thread::current().id(), 1));
    }

    fn lock(&self, mutex: c_int, world_rank: c_int) -> Result<()> {
        let (rank, offset) = self.place(mutex, world_rank)?;
        if self.take_again((rank, offset)) {
            return Ok(());
        }
        as_mpi_call(|| self.window.acquire_word(rank, offset))?;
        self.note_taken((rank, offset));
        Ok(())
    }

    fn try_lock(&self, mutex: c_int, world_rank: c_int) -> Result<bool> {
        let (rank, offset) = self.place(mutex, world_rank)?;
        if self.take_again((rank, offset)) {
            return Ok(true);
        }
        let taken = self.window.try_acquire_word(rank, offset)?;
        if taken {
            self.note_taken((rank, offset));
        }
        Ok(taken)
    }

    fn unlock(&self, mutex: c_int, world_rank: c_int) -> Result<()> {
        let (rank, offset) = self.place(mutex, world_rank)?;
        let mut held = locked(&self.held);
        let Some((_, depth)) = held.get_mut(&(rank, offset)) else {
            refuse!("this rank does not hold mutex {mutex} of rank {world_rank}");
        };
        *depth -= 1;
        if *depth > 0 {
            return Ok(());
        }
        held.remove(&(rank, offset));
        drop(held);
        // The next holder sees what this one did, even in a program that relies on that unasked.
        completion::fence_all()?;
        Ok(self.window.release_word(rank, offset)?)
    }
}

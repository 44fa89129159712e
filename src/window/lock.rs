//! Shared and exclusive locks on a rank's piece, in one word that lies beside it.

use sateen_datatype::{Combine, Layout, Op, Primitive};
use sateen_transport::shared::LockWord;
use sateen_transport::{Action, Completion, CompletionLevel, OrderedAfter, Result, refuse};

use super::Window;
use super::submit::{Target, explain};
use crate::buffer::Buffer;

/// Whom a lock admits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LockMode {
    /// Any number of sharers.
    Shared,
    /// One holder alone.
    Exclusive,
}

/// A held lock. Dropping it unlocks too, but cannot report an error.
#[derive(Debug)]
#[must_use = "dropping a lock releases it"]
pub struct Lock<'a> {
    window: &'a Window,
    rank: usize,
    mode: LockMode,
}

impl Lock<'_> {
    /// Flushes the handle's operations on the locked piece, then releases the lock.
    pub fn unlock(self) -> Result<()> {
        let lock = std::mem::ManuallyDrop::new(self);
        lock.window.release(lock.rank, lock.mode)
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // Only `unlock` reports errors.
        let _ = self.window.release(self.rank, self.mode);
    }
}

impl Window {
    /// Waits for a lock on the piece of `rank`. Locks exclude only other locks, not operations, and
    /// are not re-entrant. The wait fails if a rank of the team dies, since it may be a holder.
    pub fn lock(&self, rank: usize, mode: LockMode) -> Result<Lock<'_>> {
        self.acquire(rank, mode).map(|()| Lock { window: self, rank, mode })
    }

    /// [`lock`](Self::lock) with no guard, for the [untyped layer](crate::raw).
    pub fn acquire(&self, rank: usize, mode: LockMode) -> Result<()> {
        let word = Word { window: self, rank };
        let acquired = match mode {
            LockMode::Shared => word.lock_shared(),
            LockMode::Exclusive => word.lock_exclusive(),
        };
        acquired.map_err(|error| explain(error, "lock", rank))
    }

    /// Flushes the piece of `rank`, and releases a lock that [`acquire`](Self::acquire) took in `mode`.
    /// Releasing one that is not held breaks the lock for all ranks.
    pub fn release(&self, rank: usize, mode: LockMode) -> Result<()> {
        let (flushed, word) =
            (self.flush_to(rank, CompletionLevel::Remote), Word { window: self, rank });
        let released = match mode {
            LockMode::Shared => word.unlock_shared(),
            LockMode::Exclusive => word.unlock_exclusive(),
        };
        flushed.and(released).map_err(|error| explain(error, "unlock", rank))
    }
}

/// The lock word of a rank's piece.
struct Word<'a> {
    window: &'a Window,
    rank: usize,
}

impl LockWord for Word<'_> {
    fn until(&self, holds: impl FnMut() -> Result<bool>) -> Result<()> {
        let team = self.window.team();
        team.runtime().retry_until(holds, team.watch_members())
    }

    fn update(&self, op: Op, operand: u64) -> Result<u64> {
        let Self { window, rank } = *self;
        let Some(target) = &window.member(rank)?.lock else {
            refuse!(Unsupported, "a region has no lock; keep one in a window");
        };
        let (layout, mut previous) = (&Layout::contiguous(Primitive::U64, 1)?, 0);
        let action = Action::Fetch(Combine::new(Primitive::U64, op)?);
        let how = (action, OrderedAfter::Overlapping, Completion::Blocking);
        let (operand, room) = (Buffer::new(&operand), Some(Buffer::new(&raw mut previous)));
        // SAFETY: the operation is blocking, and the target is this window's.
        unsafe { window.start(target, how, operand, room, Target { rank, offset: 0, layout }) }?;
        Ok(previous)
    }
}

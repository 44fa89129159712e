//! Shared and exclusive locks on a rank's piece, in one word that lies beside it.

use sateen_datatype::{Layout, Op, Primitive};
use sateen_transport::{After, Completion, Depth, Result, refuse};

use super::Window;
use super::start::{Verb, explain};
use crate::{Sink, Source};

/// Set by the one caller that holds, or is next to hold, the exclusive lock. It keeps new sharers
/// out, so that they cannot starve it. The bits below count sharers.
const WRITER: u64 = 1 << 63;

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
        let _unlock_reports_errors = self.window.release(self.rank, self.mode);
    }
}

impl Window {
    /// Waits for a lock on the piece of `rank`. Locks exclude only other locks, not operations, and
    /// are not re-entrant. The wait fails if a rank of the team dies, since it may be a holder.
    pub fn lock(&self, rank: usize, mode: LockMode) -> Result<Lock<'_>> {
        self.acquire(rank, mode).map(|()| Lock { window: self, rank, mode })
    }

    pub(crate) fn acquire(&self, rank: usize, mode: LockMode) -> Result<()> {
        let (node, update) =
            (self.team().node(), |op, operand| self.update_lock(rank, op, operand));
        let until =
            |holds: &dyn Fn() -> Result<bool>| node.retry_until(holds, self.team().watch_members());
        let read = || update(Op::Sum, 0);
        let acquire = || match mode {
            LockMode::Shared => {
                while update(Op::Sum, 1)? & WRITER != 0 {
                    update(Op::Sum, u64::MAX)?;
                    until(&|| Ok(read()? & WRITER == 0))?;
                }
                Ok(())
            }
            LockMode::Exclusive => {
                let seen = std::cell::Cell::new(0);
                until(&|| {
                    update(Op::BitOr, WRITER).map(|word| (seen.set(word), word & WRITER == 0).1)
                })?;
                until(&|| Ok(seen.get() == 0 || read()? == WRITER))
                    .inspect_err(|_| _ = update(Op::BitAnd, !WRITER))
            }
        };
        acquire().map_err(|error| explain(error, "lock", rank))
    }

    pub(crate) fn release(&self, rank: usize, mode: LockMode) -> Result<()> {
        let flushed = self.flush_to(rank, Depth::Remote);
        let released = match mode {
            LockMode::Shared => self.update_lock(rank, Op::Sum, u64::MAX),
            LockMode::Exclusive => self.update_lock(rank, Op::BitAnd, !WRITER),
        };
        flushed.and(released.map(drop)).map_err(|error| explain(error, "unlock", rank))
    }

    fn update_lock(&self, rank: usize, op: Op, operand: u64) -> Result<u64> {
        let Some(target) = &self.member(rank)?.lock else {
            refuse!(Unsupported, "a region has no lock; keep one in a window");
        };
        let (word, operand, mut previous) =
            (Layout::contiguous(Primitive::U64, 1)?, [operand], [0]);
        let verb = Verb::FetchAccumulate(
            Source::new(&operand, &word).0,
            Sink::new(&mut previous, &word).0,
            op.into(),
        );
        // SAFETY: the operation is blocking, and the target is this window's.
        unsafe {
            self.start_on(target, verb, (rank, 0, &word), After::Overlapping, Completion::Blocking)
        }?;
        Ok(previous[0])
    }
}

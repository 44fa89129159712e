//! Shared and exclusive locks on a rank's piece, and exclusive ones in words of it.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use sateen_datatype::{Combine, Layout, Op, Primitive};
use sateen_transport::shared::{LockWords, Word};
use sateen_transport::{
    Action, Awaited, Completion, CompletionLevel, ErrorKind, OrderedAfter, Result, Stop, Wake,
    refuse,
};

use super::Window;
use super::lock_nodes::{self, LockAddress, Nodes, SHARERS, TAIL};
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
    /// Waits for a lock on the piece of `rank`. Callers get it in the order in which they ask. Locks
    /// exclude only other locks, not operations, and are not re-entrant. The wait fails if a rank of
    /// the team dies, since it may be a holder.
    pub fn lock(&self, rank: usize, mode: LockMode) -> Result<Lock<'_>> {
        self.acquire(rank, mode).map(|()| Lock { window: self, rank, mode })
    }

    /// As [`lock`](Self::lock), but gives `None` where that would wait. It may also do so while
    /// another caller is trying for the lock.
    pub fn try_lock(&self, rank: usize, mode: LockMode) -> Result<Option<Lock<'_>>> {
        Ok(self.try_acquire(rank, mode)?.then(|| Lock { window: self, rank, mode }))
    }

    /// [`try_lock`](Self::try_lock) with no guard. Returns whether it has the lock.
    pub fn try_acquire(&self, rank: usize, mode: LockMode) -> Result<bool> {
        self.with_lock("lock", (rank, None), |words| match mode {
            LockMode::Shared => words.try_lock_shared(),
            LockMode::Exclusive => words.try_to_own(),
        })
    }

    /// [`lock`](Self::lock) with no guard, for the [untyped layer](crate::raw).
    pub fn acquire(&self, rank: usize, mode: LockMode) -> Result<()> {
        self.with_lock("lock", (rank, None), |words| match mode {
            LockMode::Shared => words.share(),
            LockMode::Exclusive => words.own(),
        })
    }

    /// Flushes the piece of `rank`, and releases a lock that [`acquire`](Self::acquire) took in `mode`.
    /// Releasing a shared one that is not held breaks the lock for all ranks.
    pub fn release(&self, rank: usize, mode: LockMode) -> Result<()> {
        self.with_lock("unlock", (rank, None), |words| words.release(self, mode))
    }

    /// As an exclusive [`acquire`](Self::acquire), of a lock that is the aligned `u64` at `offset` in
    /// the piece of `rank`. That word starts at zero, and only these calls may use it.
    pub fn acquire_word(&self, rank: usize, offset: usize) -> Result<()> {
        self.with_lock("lock", (rank, Some(offset)), |words| words.own())
    }

    /// As [`acquire_word`](Self::acquire_word), if the lock is free. Returns whether it was.
    pub fn try_acquire_word(&self, rank: usize, offset: usize) -> Result<bool> {
        self.with_lock("lock", (rank, Some(offset)), |words| words.try_to_own())
    }

    /// As [`release`](Self::release), for a lock that is a word.
    pub fn release_word(&self, rank: usize, offset: usize) -> Result<()> {
        self.with_lock("unlock", (rank, Some(offset)), |words| {
            words.release(self, LockMode::Exclusive)
        })
    }

    fn with_lock<T>(
        &self,
        call: &str,
        address: LockAddress,
        act: impl FnOnce(Words<'_>) -> Result<T>,
    ) -> Result<T> {
        // Another context can fail while its rank lives, and the queue would wait for it for ever.
        let default = self.team().default_context();
        let moved =
            (!Arc::ptr_eq(&self.context.0, &default.0)).then(|| self.on(default)).transpose()?;
        Words::new(moved.as_ref().unwrap_or(self), address)
            .and_then(act)
            .map_err(|error| explain(error, call, address.0))
    }
}

/// A lock's words, as this rank reaches them.
struct Words<'a> {
    /// On the default context.
    window: &'a Window,
    address: LockAddress,
    nodes: &'a Nodes,
    /// Whether an atomic has succeeded since a node was taken.
    has_queued: Cell<bool>,
}

impl<'a> Words<'a> {
    fn new(window: &'a Window, address @ (rank, offset): LockAddress) -> Result<Self> {
        window.team().runtime().check_unforked()?;
        let bytes = window.bytes(rank)?;
        let Some(nodes) = &window.shared.lock_nodes else {
            refuse!(Unsupported, "a region has no lock; keep one in a window");
        };
        match offset {
            Some(offset) if !offset.is_multiple_of(8) => {
                refuse!(Argument, "a lock is an aligned 64-bit word, but its offset is {offset}")
            }
            Some(offset) if offset >= bytes / 8 * 8 => {
                refuse!(
                    Bounds,
                    "the lock at byte {offset} lies outside the window of {bytes} bytes"
                )
            }
            _ => Ok(Self { window, address, nodes, has_queued: Cell::new(false) }),
        }
    }

    /// Has a new node `join` the queue, and gives it back if it is sure not to have got there.
    fn with_node<T>(&self, join: impl FnOnce(u64) -> Result<T>) -> Result<(u64, T)> {
        let (team, owner) = (self.window.team(), self.address.0);
        let was_dead = team.runtime().is_known_dead(team.world_rank(owner)?);
        let node = self.nodes.take()?;
        self.has_queued.set(false);
        join(node).map(|value| (node, value)).inspect_err(|_| {
            // An owner that has only just died may have named the node to the next caller.
            if !self.has_queued.get() && (was_dead || !self.is_dead(owner)) {
                self.nodes.give_back(node);
            }
        })
    }

    fn share(&self) -> Result<()> {
        if !self.try_lock_shared()? {
            let (node, ()) = self.with_node(|node| self.lock_shared(node))?;
            self.nodes.give_back(node);
        }
        Ok(())
    }

    fn own(&self) -> Result<()> {
        let (node, ()) = self.with_node(|node| self.lock_exclusive(node))?;
        self.nodes.note_held(self.address, node);
        Ok(())
    }

    fn try_to_own(&self) -> Result<bool> {
        let (node, taken) = self.with_node(|node| self.try_lock_exclusive(node))?;
        if taken {
            self.nodes.note_held(self.address, node)
        } else {
            self.nodes.give_back(node)
        }
        Ok(taken)
    }

    fn release(&self, handle: &Window, mode: LockMode) -> Result<()> {
        let flush = || handle.flush_to(self.address.0, CompletionLevel::Remote);
        // The next holder must see this one's operations, whatever the deadline.
        let flushed = match flush() {
            Err(error) if error.kind() == ErrorKind::TimedOut => Stop::NEVER.during(flush),
            flushed => flushed,
        };
        let released = match mode {
            LockMode::Shared => self.unlock_shared(),
            LockMode::Exclusive => self
                .nodes
                .take_held(self.address)
                .and_then(|node| self.unlock_exclusive(node).map(|()| self.nodes.give_back(node))),
        };
        flushed.and(released)
    }

    fn is_dead(&self, rank: usize) -> bool {
        let team = self.window.team();
        team.world_rank(rank).is_ok_and(|rank| team.runtime().check_alive(rank).is_err())
    }

    /// Does a fetching `action` to `N` words from `first` on.
    fn fetch<const N: usize>(
        &self,
        first: Word,
        action: Action,
        operands: [u64; N],
    ) -> Result<[u64; N]> {
        let (owner, in_piece) = self.address;
        let ((rank, offset), after) = match first {
            Word::Sharers => ((owner, SHARERS), OrderedAfter::Overlapping),
            Word::Tail => ((owner, in_piece.unwrap_or(TAIL)), OrderedAfter::Overlapping),
            // As a signal, which wakes the waiter.
            Word::Node(node) => (lock_nodes::locate(node), OrderedAfter::All),
        };
        let member = self.window.member(rank)?;
        let memory = match (first, &member.lock, in_piece) {
            (Word::Tail, _, Some(_)) => &member.memory,
            (Word::Sharers, _, Some(_)) | (_, None, _) => {
                refuse!(
                    Argument,
                    "the lock's word has been overwritten; only lock calls may use it"
                )
            }
            (_, Some(area), _) => area,
        };
        let (layout, mut previous) = (&Layout::contiguous(Primitive::U64, N)?, [0; N]);
        let [origin, room] = [Buffer::new(&operands), Buffer::new(&raw mut previous)];
        let (how, target) =
            ((action, after, Completion::Blocking), Target { rank, offset, layout });
        // SAFETY: both buffers are `N` words, the operation is blocking, and the memory is this window's.
        unsafe { self.window.start(memory, how, origin, Some(room), target) }?;
        self.has_queued.set(true);
        Ok(previous)
    }
}

fn fetching(op: Op) -> Result<Action> {
    Ok(Action::Fetch(Combine::new(Primitive::U64, op)?))
}

impl LockWords for Words<'_> {
    fn update(&self, word: Word, op: Op, operand: u64) -> Result<u64> {
        match (self.fetch(word, fetching(op)?, [operand]), word) {
            // A dead neighbour in the queue fails those that wait, and not the one that leaves.
            (Err(_), Word::Node(node)) if self.is_dead(lock_nodes::locate(node).0) => Ok(0),
            (outcome, _) => outcome.map(|[previous]| previous),
        }
    }

    fn compare_swap(&self, word: Word, expected: u64, desired: u64) -> Result<u64> {
        let action = Action::CompareSwap(bytemuck::cast([expected, 0]));
        self.fetch(word, action, [desired]).map(|[previous]| previous)
    }

    fn add_and_read_tail(&self, operand: u64) -> Result<u64> {
        self.fetch(Word::Sharers, fetching(Op::Sum)?, [operand, 0]).map(|[_, tail]| tail)
    }

    fn read(&self, node: u64) -> u64 {
        self.nodes.word(node).load(Acquire)
    }

    fn wait(&self, node: u64, bits: u64) -> Result<u64> {
        let team = self.window.team();
        let look = || Some(self.read(node)).filter(|word| word & bits != 0);
        let owner = team.world_rank(self.address.0)?;
        let call = format_args!("the queue for a lock at rank {owner}");
        team.runtime().wait_until(
            Awaited::new(&call, None),
            Wake::Notified,
            look,
            team.watch_members(),
        )
    }
}

//! A lock with shared and exclusive holders, in two words that may lie on another host. Callers are
//! admitted first come, first served, with a bounded number of atomics each and no polling.
//!
//! It is Mellor-Crummey and Scott's queue lock. A caller swaps the number of its *node*, a word in
//! its own memory, into the lock's tail, writes that number to the node ahead, and waits on its own.
//! An exclusive holder stays at the head of the queue. A sharer counts itself and leaves the queue.

use sateen_datatype::Op;

use crate::Result;

/// A node's number is above 1 and fits these bits. In a node they name the next in the queue; in the
/// sharers' word, the head of the queue while it waits for the sharers to go.
const NODE: u64 = (1 << 39) - 1;
/// The bits above count the sharers.
const SHARER: u64 = NODE + 1;

/// The tail of an empty queue, with no holder.
const FREE: u64 = 0;
/// The tail of an empty queue, with perhaps some sharers.
const SHARED: u64 = 1;

/// In a node: it is the head of the queue.
const AT_HEAD: u64 = 1 << 63;
/// With [`AT_HEAD`]: sharers may hold the lock.
const BEHIND_SHARERS: u64 = 1 << 62;
/// In a node: the last sharer has gone.
const SHARERS_GONE: u64 = 1 << 61;

/// A word of a lock. All start at zero.
#[derive(Clone, Copy, Debug)]
pub enum Word {
    /// The count of sharers. A lock that is never shared does not use it.
    Sharers,
    /// The last node in the queue.
    Tail,
    /// A caller's own word, by its number.
    Node(u64),
}

/// Atomics on a lock's words, and the lock over them. A `node` is this rank's, zeroed, and in no
/// other use.
pub trait LockWords {
    /// Combines `operand` into a word, and returns what that held. An update of a node wakes its rank.
    fn update(&self, word: Word, op: Op, operand: u64) -> Result<u64>;

    /// Replaces a word if it is as `expected`, and returns what it held.
    fn compare_swap(&self, word: Word, expected: u64, desired: u64) -> Result<u64>;

    /// Adds `operand` to the sharers' word, and then returns the tail, in one round trip.
    fn add_and_read_tail(&self, operand: u64) -> Result<u64>;

    /// What a node of this rank holds.
    fn read(&self, node: u64) -> u64;

    /// Waits until a node of this rank has one of the `bits`, and returns what it holds.
    fn wait(&self, node: u64, bits: u64) -> Result<u64>;

    /// Takes a shared lock if the queue is empty. It needs no node.
    fn try_lock_shared(&self) -> Result<bool> {
        // The count comes first, so that whoever then finds `SHARED` in the tail sees it.
        let mut tail = self.add_and_read_tail(SHARER)?;
        if tail == FREE {
            tail = self.compare_swap(Word::Tail, FREE, SHARED)?;
        }
        if tail > SHARED { self.unlock_shared().map(|()| false) } else { Ok(true) }
    }

    /// Waits for a shared lock. The node is free again on success.
    fn lock_shared(&self, node: u64) -> Result<()> {
        reach_head(self, node)?;
        self.update(Word::Sharers, Op::Sum, SHARER)?;
        leave_queue(self, node, SHARED)
    }

    /// Gives back a shared lock.
    fn unlock_shared(&self) -> Result<()> {
        let left = self.update(Word::Sharers, Op::Sum, SHARER.wrapping_neg())?.wrapping_sub(SHARER);
        // A refused sharer is counted for a moment, so several may see the count reach zero. Only
        // the one that takes the head's number out of the word tells it.
        if (1..=NODE).contains(&left) && self.compare_swap(Word::Sharers, left, 0)? == left {
            self.update(Word::Node(left), Op::Sum, SHARERS_GONE)?;
        }
        Ok(())
    }

    /// Takes the exclusive lock if no one holds or awaits it. If not, the node is free again.
    fn try_lock_exclusive(&self, node: u64) -> Result<bool> {
        let tail = self.compare_swap(Word::Tail, FREE, node)?;
        if tail != SHARED || self.compare_swap(Word::Tail, SHARED, node)? != SHARED {
            return Ok(tail == FREE);
        }
        // The last sharer leaves the tail as it is. With the node there, no new one gets in.
        let is_free = self.update(Word::Sharers, Op::Sum, 0)? == 0;
        if is_free { Ok(true) } else { leave_queue(self, node, SHARED).map(|()| false) }
    }

    /// Waits for the exclusive lock. The node is in use until the unlock.
    fn lock_exclusive(&self, node: u64) -> Result<()> {
        if reach_head(self, node)? {
            let sharers = self.update(Word::Sharers, Op::Sum, node)?;
            if sharers != 0 || self.compare_swap(Word::Sharers, node, 0)? != node {
                self.wait(node, SHARERS_GONE)?;
            }
        }
        Ok(())
    }

    /// Gives back the exclusive lock.
    fn unlock_exclusive(&self, node: u64) -> Result<()> {
        leave_queue(self, node, FREE)
    }
}

/// Returns whether sharers may hold the lock.
fn reach_head(words: &(impl LockWords + ?Sized), node: u64) -> Result<bool> {
    let ahead = words.update(Word::Tail, Op::Replace, node)?;
    if ahead <= SHARED {
        return Ok(ahead == SHARED);
    }
    words.update(Word::Node(ahead), Op::Sum, node)?;
    Ok(words.wait(node, AT_HEAD)? & BEHIND_SHARERS != 0)
}

/// `tail` is what an empty queue is left with.
fn leave_queue(words: &(impl LockWords + ?Sized), node: u64, tail: u64) -> Result<()> {
    if words.read(node) & NODE == 0 && words.compare_swap(Word::Tail, node, tail)? == node {
        return Ok(());
    }
    let next = words.wait(node, NODE)? & NODE;
    let news = if tail == SHARED { AT_HEAD | BEHIND_SHARERS } else { AT_HEAD };
    words.update(Word::Node(next), Op::Sum, news).map(drop)
}

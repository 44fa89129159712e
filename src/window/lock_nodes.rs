//! A rank's lock area in a window: the two words of its piece's lock, then the nodes with which it
//! joins the queue of any lock of that window.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sateen_transport::host::locked;
use sateen_transport::{Result, Segment, refuse};

/// The offsets of the lock's words.
pub(super) const SHARERS: usize = 0;
pub(super) const TAIL: usize = 8;
/// Apart from the lock's words, which all ranks write.
const FIRST_NODE: usize = 128;
/// A node's number has its index in these low bits, and its rank plus 1 above them.
const INDEX_BITS: u32 = 14;
/// Ordinary pages are made only for the nodes in use. Huge ones take memory for all of it.
pub(super) const AREA_BYTES: usize = FIRST_NODE + (8 << INDEX_BITS);

/// The rank that has a node, and the node's offset in its area.
pub(super) fn locate(node: u64) -> (usize, usize) {
    let rank = ((node >> INDEX_BITS) as usize).wrapping_sub(1);
    (rank, FIRST_NODE + 8 * (node as usize % (1 << INDEX_BITS)))
}

/// A lock of the window: its owner, and its offset if it is a word of the piece.
pub(super) type LockAddress = (usize, Option<usize>);

pub(super) struct Nodes {
    area: Segment,
    state: Mutex<State>,
}

struct State {
    /// The first that has never been used.
    fresh: u64,
    free: Vec<u64>,
    /// The node of each exclusive lock that this rank holds.
    held: BTreeMap<LockAddress, u64>,
}

impl Nodes {
    pub(super) fn new(rank: usize, area: Segment) -> Self {
        let fresh = (rank as u64 + 1) << INDEX_BITS;
        Self { area, state: Mutex::new(State { fresh, free: Vec::new(), held: BTreeMap::new() }) }
    }

    /// A zeroed node. One whose call fails while it may be in a queue is never given back.
    pub(super) fn take(&self) -> Result<u64> {
        let (mut state, count) = (locked(&self.state), 1 << INDEX_BITS);
        if let Some(node) = state.free.pop() {
            self.word(node).store(0, Relaxed);
            return Ok(node);
        }
        if state.fresh % count + 1 == count {
            refuse!(
                Unsupported,
                "this rank holds or awaits {} locks of the window; release some",
                count - 1
            );
        }
        state.fresh += 1;
        Ok(state.fresh - 1)
    }

    pub(super) fn give_back(&self, node: u64) {
        locked(&self.state).free.push(node);
    }

    pub(super) fn note_held(&self, lock: LockAddress, node: u64) {
        locked(&self.state).held.insert(lock, node);
    }

    pub(super) fn take_held(&self, lock: LockAddress) -> Result<u64> {
        let Some(node) = locked(&self.state).held.remove(&lock) else {
            refuse!(Argument, "this rank does not hold that exclusive lock");
        };
        Ok(node)
    }

    /// `node` is one that [`take`](Self::take) gave.
    pub(super) fn word(&self, node: u64) -> &AtomicU64 {
        let (_, offset) = locate(node);
        assert!(offset + 8 <= self.area.bytes());
        // SAFETY: the word is aligned and lies in the area, which `self` keeps mapped, and all
        // accesses to it are atomic.
        unsafe { AtomicU64::from_ptr(self.area.start().add(offset).cast()) }
    }
}

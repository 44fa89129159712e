//! What PMI-1 and PMIx both offer: each rank publishes a value, and can then fetch any other's.

use super::{Bootstrap, different_lengths};
use crate::Result;

/// A launcher's key-value store.
pub(super) trait Store: Bootstrap {
    /// Begins a round, and returns once all ranks have published theirs. Collective.
    fn publish(&mut self, mine: &[u8]) -> Result<()>;

    /// Returns once all ranks have called it.
    fn barrier(&mut self) -> Result<()>;

    /// What `rank` published in this round.
    fn fetch(&mut self, rank: usize) -> Result<Vec<u8>>;
}

/// An all-gather that costs each rank a request for every rank.
pub(super) fn fetch_all(store: &mut impl Store, mine: &[u8]) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    if !mine.is_empty() {
        store.publish(mine)?;
        for rank in 0..store.size() {
            let theirs = store.fetch(rank)?;
            if theirs.len() != mine.len() {
                return Err(different_lengths(rank, theirs.len(), mine.len()));
            }
            all.extend(theirs);
        }
    }
    Ok(all)
}

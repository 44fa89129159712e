//! The memory that an operation acts on, and the way to it.

use std::ops::Range;

use crate::Result;
use crate::memory::{Atomicity, Segment};
use crate::operation::{Operation, span_within};
use crate::planner::Reach;
use crate::rma::RemoteKey;

/// What carries messages between two ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    /// A pair of rings in shared memory.
    Ring,
    /// libfabric.
    Fabric,
}

/// One rank's exposed memory, as an origin knows it.
#[derive(Clone)]
pub struct Target {
    /// The owner's world rank.
    pub(crate) rank: usize,
    pub(crate) bytes: usize,
    pub(crate) atomicity: Atomicity,
    pub(crate) region: u64,
    pub(crate) key: RemoteKey,
    pub(crate) link: Link,
    pub(crate) reach: Reach,
    /// Set exactly when `reach` is `Mapped`.
    pub(crate) direct: Option<Segment>,
}

impl Target {
    /// The owner's world rank.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number that tells this memory from all other in the job.
    pub fn region(&self) -> u64 {
        self.region
    }

    /// How its accumulates are made atomic.
    pub fn atomicity(&self) -> Atomicity {
        self.atomicity
    }

    /// The bytes that a non-empty operation spans, unless its bounds or its alignment are refused.
    #[inline(always)]
    pub fn check(&self, operation: &Operation<'_>) -> Result<Range<usize>> {
        let span = span_within(operation.layout, operation.offset, self.bytes)?;
        self.atomicity.check(&operation.action, operation.offset, operation.layout).map(|()| span)
    }

    /// The size of the memory.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

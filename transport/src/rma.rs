//! What the protocol asks of a provider, or of the kernel within a host: plain data, with no I/O.

use sateen_datatype::Op;

use crate::buffer::Buffer;

/// The most segments on either side of one operation, whatever the provider allows.
pub const MAX_SEGMENTS: usize = 8;

/// Bytes in this process.
#[derive(Clone, Copy, Debug)]
pub struct LocalSegment {
    /// The first byte.
    pub start: *mut u8,
    /// The length, above 0.
    pub bytes: usize,
}

/// Bytes in a peer's registered memory.
#[derive(Clone, Copy, Debug)]
pub struct RemoteSegment {
    /// The key's base plus the offset of the first byte.
    pub address: u64,
    /// The length, above 0.
    pub bytes: usize,
}

/// This process's side of a write or a read.
pub enum Local<'a> {
    /// The caller's memory, within what the registration covers.
    Segments(&'a [LocalSegment], Registration),
    /// One of the endpoint's buffers, which comes back in the event.
    Pooled(Buffer),
}

/// How a peer names registered memory: the remote address of a byte is `base` plus its offset.
#[derive(Clone, Copy, Debug, Default)]
pub struct RemoteKey {
    /// The provider's key.
    pub key: u64,
    /// The first byte's address, or 0 where the provider counts from the region's start.
    pub base: u64,
}

/// Names registered memory to the endpoint that registered it. It is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Registration(pub(crate) u64);

impl Registration {
    /// For a provider that pins nothing, and so needs none.
    pub const NONE: Self = Self(0);
}

/// What an atomic does to each element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AtomicKind {
    /// Combines it with an operand.
    Update(Op),
    /// Combines it with an operand, and returns the old value.
    Fetch(Op),
    /// Returns it.
    Read,
    /// Replaces it with an operand if it equals a compare value, and returns the old value.
    CompareSwap,
}

//! What a caller asks of the transport: an operation.

use std::ops::Range;

use sateen_datatype::{Combine, Layout};

use crate::planner::Access;
use crate::{Result, refuse};

/// What an operation does to each element of its target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Overwrites it with the source's, not atomically.
    Put,
    /// Copies it to the result, not atomically.
    Get,
    /// Combines the source's into it.
    Accumulate(Combine),
    /// Copies it to the result, then combines the source's into it.
    Fetch(Combine),
    /// Copies it to the result atomically.
    Read,
    /// Copies the one element to the result, then replaces it with the source's if its bits equal
    /// the leading bytes here.
    CompareSwap([u8; 16]),
}

impl Action {
    /// Whether data go to the target.
    #[inline]
    pub fn sends(&self) -> bool {
        !matches!(self, Self::Get | Self::Read)
    }

    /// Whether data come back.
    #[inline]
    pub fn fetches(&self) -> bool {
        !matches!(self, Self::Put | Self::Accumulate(_))
    }

    #[inline]
    pub(crate) fn access(&self) -> Access {
        match self {
            Self::Put => Access::Write,
            Self::Get => Access::Read,
            _ => Access::Atomic,
        }
    }
}

/// Which earlier operations of the same context and target an operation takes effect after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderedAfter {
    /// Those before the last fence.
    Fence,
    /// Also those on the same bytes.
    Overlapping,
    /// All of them, as a signal does.
    All,
}

/// How the caller learns that an operation no longer needs its source and result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// The call returns.
    Blocking,
    /// By waiting on the [`OperationId`](crate::OperationId) that the start returns.
    Tracked,
    /// By a flush.
    Flush,
}

/// One put, get, accumulate or atomic. The layouts agree in type and number of elements; a side
/// that the action does not use is ignored.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    /// What to do.
    pub action: Action,
    /// The byte of the target that `layout` is relative to.
    pub offset: usize,
    /// Where the elements lie in the target.
    pub layout: &'a Layout,
    /// The data to send, and where they lie relative to that address.
    pub source: (*const u8, &'a Layout),
    /// The room for fetched data, and where they go relative to that address.
    pub result: (*mut u8, &'a Layout),
    /// What it is ordered after.
    pub after: OrderedAfter,
    /// How the caller learns that it is finished.
    pub completion: Completion,
}

/// The bytes that a non-empty `layout` at `offset` spans, if they lie within `bytes`.
#[inline]
pub(crate) fn span_within(layout: &Layout, offset: usize, bytes: usize) -> Result<Range<usize>> {
    let bounds = layout.bounds();
    let (start, end) = (offset as i128 + bounds.start as i128, offset as i128 + bounds.end as i128);
    if start < 0 || end > bytes as i128 {
        refuse!(Bounds, "bytes {start}..{end} lie outside the window of {bytes} bytes");
    }
    Ok(start as usize..end as usize)
}

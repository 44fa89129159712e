//! What a caller asks of the transport: an operation.

use std::ops::Range;

use sateen_datatype::{Combine, Layout, raw};

use crate::planner::Access;
use crate::{Error, ErrorKind, Result};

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

/// The elements of a target that a short operation acts on. Its origin is always packed.
#[derive(Clone, Copy, Debug)]
pub enum Footprint<'a> {
    /// So many bytes in a row, which need no layout.
    Row(usize),
    /// Those of a layout.
    Layout(&'a Layout),
}

impl<'a> Footprint<'a> {
    /// The elements of `layout`, as a row if they lie in one from its base.
    #[inline(always)]
    pub fn of(layout: &'a Layout) -> Self {
        match raw::is_contiguous(layout) && layout.bounds().start == 0 {
            true => Self::Row(layout.bytes()),
            false => Self::Layout(layout),
        }
    }

    /// Whether it is a [`Row`](Self::Row).
    #[inline(always)]
    pub fn is_row(self) -> bool {
        matches!(self, Self::Row(_))
    }

    /// The size of the packed data.
    #[inline(always)]
    pub fn bytes(self) -> usize {
        match self {
            Self::Row(bytes) => bytes,
            Self::Layout(layout) => layout.bytes(),
        }
    }

    /// The bytes that it spans at `offset`, if they lie within `bytes`. It is not empty.
    #[inline(always)]
    pub(crate) fn span_within(self, offset: usize, bytes: usize) -> Option<Range<usize>> {
        let span = match self {
            Self::Row(length) => offset..offset.wrapping_add(length),
            Self::Layout(layout) => {
                let Range { start, end } = layout.bounds();
                offset.wrapping_add_signed(start as isize)
                    ..offset.checked_add_signed(end as isize)?
            }
        };
        // The ends are out of order if one has wrapped.
        (span.start <= span.end && span.end <= bytes).then_some(span)
    }
}

/// The bytes that a non-empty `layout` at `offset` spans, if they lie within `bytes`.
#[inline(always)]
pub(crate) fn span_within(layout: &Layout, offset: usize, bytes: usize) -> Result<Range<usize>> {
    Footprint::Layout(layout)
        .span_within(offset, bytes)
        .ok_or_else(|| outside(layout, offset, bytes))
}

#[cold]
#[inline(never)]
fn outside(layout: &Layout, offset: usize, bytes: usize) -> Error {
    let bounds = layout.bounds();
    let (start, end) = (offset as i128 + bounds.start as i128, offset as i128 + bounds.end as i128);
    let cause = format_args!("bytes {start}..{end} lie outside the window of {bytes} bytes");
    Error::new(ErrorKind::Bounds, cause)
}

//! A layout and the descriptor that it compiles to.
//!
//! Inside this module every offset, stride and length is in bytes. The kernels rely on what the
//! constructors establish: every block lies within `low..high`, that span and the total size fit
//! an `isize`, and every block is a whole, non-zero number of elements.

mod blocks;
mod compile;
mod compose;
mod display;
mod indexed;
mod levels;
mod list;
mod memo;
mod nest;
mod scan;
mod schedule;
mod strided;
mod wire;

use std::{ops::Range, sync::Arc};

use crate::{Error, Primitive, Result, error::error};
pub use blocks::Block;
pub use indexed::{paired_list, refill, slice};
use levels::Levels;
pub(crate) use list::{List, Numbers};
use memo::Memo;
pub(crate) use memo::Role;
pub use memo::{Shortcut, Way};
pub(crate) use schedule::{MAX_GROUPED_MEAN, MIN_GROUPED, Schedule, Tile};
pub use strided::Order;
pub use wire::{wire_len, write_wire};

/// Where data lie: an ordered list of blocks of one [`Primitive`], at offsets from a base.
///
/// A layout is immutable and cheap to clone, and keeps no reference to the arrays that it was
/// built from. Blocks may come in any order, repeat, be empty or be unaligned. A constructor fails
/// if the layout's size, offsets or span would overflow 63 bits. A layout that is used repeatedly
/// gets faster, and so do its clones, so keep it rather than build it for each call.
pub struct Layout {
    primitive: Primitive,
    kind: DescriptorKind,
    /// Whether every block's offset is a multiple of the element size.
    aligned: bool,
    /// How many of `levels` are set: none unless the kind is `Strided`.
    depth: u8,
    bytes: usize,
    /// The length of each of the descriptor's blocks; 0 for `Ragged`.
    block: usize,
    /// What the strides or listed offsets are added to.
    origin: i64,
    low: i64,
    high: i64,
    /// The number of blocks after merging neighbours, which the descriptor may keep apart.
    block_count: usize,
    /// The tables of a list or the levels of a very deep stride. Other kinds hold one only to lend
    /// its allocation to the next refill.
    list: Option<Arc<List>>,
    levels: Levels,
    memo: Memo,
}

/// The descriptors, from the cheapest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DescriptorKind {
    /// One block, or none.
    Contiguous,
    /// Equal blocks, at offsets given by nested strides.
    Strided,
    /// Equal blocks, at listed offsets.
    Offsets,
    /// Blocks with listed offsets and lengths: an IOVEC.
    Ragged,
}

/// The most bytes that a layout may hold or span.
const MAX_BYTES: usize = isize::MAX as usize;

impl Layout {
    /// `count` elements in a row, from the base.
    #[inline]
    pub fn contiguous(primitive: Primitive, count: usize) -> Result<Layout> {
        Ok(Self::one_block(primitive, 0, checked_bytes(primitive, count)?))
    }

    /// The caller has checked that `offset + bytes` fits.
    #[inline]
    fn one_block(primitive: Primitive, offset: i64, bytes: usize) -> Layout {
        Layout {
            primitive,
            kind: DescriptorKind::Contiguous,
            aligned: offset & (primitive.size() as i64 - 1) == 0,
            depth: 0,
            bytes,
            block: bytes,
            origin: offset,
            low: offset,
            high: offset + bytes as i64,
            block_count: usize::from(bytes != 0),
            list: None,
            levels: Levels::unset(),
            memo: Memo::default(),
        }
    }

    #[inline]
    fn empty(primitive: Primitive) -> Layout {
        Self::one_block(primitive, 0, 0)
    }

    /// The type of the elements.
    #[inline]
    pub fn primitive(&self) -> Primitive {
        self.primitive
    }

    /// The number of elements, counting a repeated one each time.
    #[inline]
    pub fn elements(&self) -> usize {
        self.bytes >> self.primitive.shift()
    }

    /// The size of the packed data.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// From the lowest byte touched to just past the highest, relative to the base; `0..0` if the
    /// layout is empty.
    #[inline]
    pub fn bounds(&self) -> Range<i64> {
        self.low..self.high
    }

    /// How many items [`blocks`](Self::blocks) yields.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.block_count
    }

    #[inline]
    pub(crate) fn kind(&self) -> DescriptorKind {
        self.kind
    }

    /// The length of each of the descriptor's blocks; 0 if they differ.
    #[inline]
    pub(crate) fn block(&self) -> usize {
        self.block
    }

    /// What the strides or listed offsets are added to.
    #[inline]
    pub(crate) fn origin(&self) -> i64 {
        self.origin
    }

    /// The length of the [`bounds`](Self::bounds).
    #[inline]
    pub(crate) fn span(&self) -> usize {
        (self.high - self.low) as usize
    }

    #[inline]
    pub(crate) fn memo(&self) -> &Memo {
        &self.memo
    }

    /// The tables, if the descriptor is a list.
    #[inline]
    pub(crate) fn list(&self) -> Option<&List> {
        match self.kind {
            DescriptorKind::Offsets | DescriptorKind::Ragged => self.list.as_deref(),
            DescriptorKind::Contiguous | DescriptorKind::Strided => None,
        }
    }

    /// Whether both are the same list, or clones of it.
    #[inline]
    pub(crate) fn shares_list(&self, other: &Layout) -> bool {
        self.list().zip(other.list()).is_some_and(|(own, other)| std::ptr::eq(own, other))
    }

    /// The positions in the packed data of a range of elements.
    #[inline]
    pub(crate) fn byte_range(&self, elements: Range<usize>) -> Range<usize> {
        let shift = self.primitive.shift();
        elements.start << shift..elements.end << shift
    }
}

impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        // Sharing a spare allocation would keep the next refill from using it.
        let needed = self.list().is_some() || usize::from(self.depth) > Levels::INLINE;
        let list = if needed { self.list.clone() } else { None };
        let may_have_schedule = needed || self.depth > 1;
        let memo = if may_have_schedule { self.memo.share() } else { self.memo.copy() };
        Layout { list, memo, ..*self }
    }
}

/// Whether every block's offset is a multiple of the element size.
#[inline]
pub fn is_aligned(layout: &Layout) -> bool {
    layout.aligned
}

#[cold]
fn overflow(what: &str) -> Error {
    error!(Argument, "the layout's {what} in bytes would overflow 63 bits; use smaller numbers")
}

/// The bytes in `elements` elements.
#[inline]
fn checked_bytes(primitive: Primitive, elements: usize) -> Result<usize> {
    if elements > MAX_BYTES >> primitive.shift() {
        return Err(overflow("size"));
    }
    Ok(elements << primitive.shift())
}

/// `origin + relative`, if both ends and the distance between them fit.
#[inline]
fn checked_bounds(origin: i64, relative: Range<i64>) -> Result<Range<i64>> {
    let span = relative.end.checked_sub(relative.start).filter(|&span| span <= MAX_BYTES as i64);
    match (origin.checked_add(relative.start), origin.checked_add(relative.end), span) {
        (Some(low), Some(high), Some(_)) => Ok(low..high),
        _ => Err(overflow("span")),
    }
}

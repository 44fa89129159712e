//! Builds a strided descriptor from the inside out, merging levels that continue the one below.

use super::levels::LevelStack;
use super::list::StrideLevel;
use super::{Layout, MAX_BYTES, checked_bounds, overflow};
use crate::{Primitive, Result};

/// A strided layout so far, with its first block at 0. The levels are stored apart, so that the
/// rest can stay in registers.
pub(super) struct Nest<'a> {
    primitive: Primitive,
    bytes: usize,
    block: usize,
    block_count: usize,
    low: i64,
    high: i64,
    /// The offset of the last block.
    last: i64,
    /// The bitwise or of the strides.
    stride_bits: i64,
    /// Kept back from `inner`, since the next level may extend it.
    outermost: Option<StrideLevel>,
    inner: &'a mut LevelStack,
}

impl<'a> Nest<'a> {
    /// Starts from one block of `bytes`, a checked and non-zero number of whole elements.
    #[inline(always)]
    pub fn new(primitive: Primitive, bytes: usize, empty: &'a mut LevelStack) -> Self {
        Self {
            primitive,
            bytes,
            block: bytes,
            block_count: 1,
            low: 0,
            high: bytes as i64,
            last: 0,
            stride_bits: 0,
            outermost: None,
            inner: empty,
        }
    }

    /// Makes the layout so far `count` copies of itself, `stride` bytes apart. `count` is not 0.
    #[inline(always)]
    pub fn repeat(&mut self, count: usize, stride: i64) -> Result<()> {
        if count == 1 {
            return Ok(());
        }
        let bytes = self.bytes.checked_mul(count).filter(|&bytes| bytes <= MAX_BYTES);
        self.bytes = bytes.ok_or_else(|| overflow("size"))?;
        let reach = stride.checked_mul(count as i64 - 1).ok_or_else(|| overflow("span"))?;
        self.low = self.low.checked_add(reach.min(0)).ok_or_else(|| overflow("span"))?;
        self.high = self.high.checked_add(reach.max(0)).ok_or_else(|| overflow("span"))?;

        let copies_touch = stride == self.last + self.block as i64;
        self.block_count = self.block_count * count - if copies_touch { count - 1 } else { 0 };
        self.stride_bits |= stride;
        self.outermost = match self.outermost {
            None if copies_touch => {
                self.block = self.bytes;
                return Ok(());
            }
            None => Some(StrideLevel { count, stride }),
            Some(below) if below.stride.checked_mul(below.count as i64) == Some(stride) => {
                Some(StrideLevel { count: below.count * count, ..below })
            }
            Some(below) => {
                self.inner.push(below);
                Some(StrideLevel { count, stride })
            }
        };
        self.last += reach;
        Ok(())
    }

    /// Puts the first block at `origin`.
    #[inline(always)]
    pub fn finish(self, origin: i64) -> Result<Layout> {
        let bounds = checked_bounds(origin, self.low..self.high)?;
        if let Some(level) = self.outermost {
            self.inner.push(level);
        }
        Ok(self.inner.attach_to(Layout {
            aligned: (origin | self.stride_bits) & (self.primitive.size() as i64 - 1) == 0,
            bytes: self.bytes,
            block: self.block,
            origin,
            low: bounds.start,
            high: bounds.end,
            block_count: self.block_count,
            ..Layout::empty(self.primitive)
        }))
    }
}

//! Finding and listing a layout's blocks, and the questions that need them.

use std::ops::Range;

use super::list::reserve;
use super::{DescriptorKind, Layout};

/// A run of bytes that a layout touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    /// Where it starts, in bytes from the base.
    pub offset: i64,
    /// Its length in bytes.
    pub bytes: usize,
}

impl Block {
    fn end(self) -> i64 {
        self.offset + self.bytes as i64
    }
}

impl Layout {
    /// The blocks in layout order. None is empty, and those that touch are merged.
    ///
    /// ```
    /// # use sateen_datatype::{Block, Layout, Primitive};
    /// let layout = Layout::indexed(Primitive::I32, &[1, 2, 0, 1], &[4, 5, 9, 0])?;
    /// let blocks: Vec<_> = layout.blocks().collect();
    /// assert_eq!(blocks, [Block { offset: 16, bytes: 12 }, Block { offset: 0, bytes: 4 }]);
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.merged_blocks(0..self.bytes)
    }

    /// The merged blocks that hold `bytes` of the packed data.
    pub(crate) fn merged_blocks(&self, bytes: Range<usize>) -> impl Iterator<Item = Block> {
        let mut parts = self.descriptor_blocks(bytes).peekable();
        std::iter::from_fn(move || {
            let mut block = parts.next()?;
            while let Some(part) = parts.next_if(|part| part.offset == block.end()) {
                block.bytes += part.bytes;
            }
            Some(block)
        })
    }

    /// The descriptor's own blocks that hold `bytes` of the packed data, the first and last cut.
    #[inline]
    pub(crate) fn descriptor_blocks(&self, bytes: Range<usize>) -> Blocks<'_> {
        let (index, skip) = if bytes.is_empty() { (0, 0) } else { self.locate(bytes.start) };
        Blocks { layout: self, index, skip, left: bytes.len(), offset: 0, left_in_row: 0 }
    }

    /// The descriptor's block that holds this byte of the packed data, and the byte's place in it.
    /// The end of the data is the start of one more block. Neither end costs a division.
    #[inline]
    pub(crate) fn locate(&self, position: usize) -> (usize, usize) {
        match self.list() {
            _ if position == 0 || position < self.block => (0, position),
            Some(list) if position == self.bytes => (list.offsets().len(), 0),
            None if position == self.bytes => {
                (self.levels().iter().map(|level| level.count).product(), 0)
            }
            Some(list) if self.kind == DescriptorKind::Ragged => {
                let index = list.starts().last_at_most(position as i64);
                (index, position - list.starts().get(index) as usize)
            }
            _ => (position / self.block, position % self.block),
        }
    }

    /// Where the descriptor's block number `index` lies.
    #[inline]
    pub(crate) fn offset_of(&self, mut index: usize) -> i64 {
        if let Some(list) = self.list() {
            return self.origin + list.offsets().get(index);
        }
        let mut offset = self.origin;
        for level in self.levels() {
            if index < level.count {
                return offset + index as i64 * level.stride;
            }
            offset += (index % level.count) as i64 * level.stride;
            index /= level.count;
        }
        offset
    }

    /// The length of the descriptor's block number `index`.
    #[inline]
    pub(crate) fn length_of(&self, index: usize) -> usize {
        match self.list() {
            Some(list) if self.kind == DescriptorKind::Ragged => {
                (list.starts().get(index + 1) - list.starts().get(index)) as usize
            }
            _ => self.block,
        }
    }

    /// Bounds that cover `bytes` of the packed data: exact, except in a list that does not ascend.
    pub(crate) fn bounds_of(&self, bytes: Range<usize>) -> Range<i64> {
        if bytes.is_empty() {
            return 0..0;
        }
        if bytes.len() == self.bytes || self.list().is_some_and(|list| !list.ascending) {
            return self.bounds();
        }
        if self.kind == DescriptorKind::Strided {
            let bounds = self.strided_bounds(self.levels().len(), self.bytes, bytes);
            return self.origin + bounds.start..self.origin + bounds.end;
        }
        let offset = |(index, within)| self.offset_of(index) + within as i64;
        offset(self.locate(bytes.start))..offset(self.locate(bytes.end - 1)) + 1
    }

    /// The bounds, from their first block, of `bytes` of the `size` in the innermost `depth` levels.
    fn strided_bounds(&self, depth: usize, size: usize, bytes: Range<usize>) -> Range<i64> {
        let levels = &self.levels()[..depth];
        let Some(level) = levels.last() else { return bytes.start as i64..bytes.end as i64 };
        if bytes.len() == size {
            let reaches = levels.iter().map(|level| level.stride * (level.count as i64 - 1));
            return reaches.fold(0..self.block as i64, |sum, reach| {
                sum.start + reach.min(0)..sum.end + reach.max(0)
            });
        }
        let inner = size / level.count;
        let part = |copy: usize| {
            let start = copy * inner;
            let within = bytes.start.saturating_sub(start)..inner.min(bytes.end - start);
            let (bounds, shift) =
                (self.strided_bounds(depth - 1, inner, within), copy as i64 * level.stride);
            bounds.start + shift..bounds.end + shift
        };
        // The extremes are in the two cut copies or in the outermost whole ones.
        let (first, last) = (bytes.start / inner, (bytes.end - 1) / inner);
        let others =
            [last, first + 1, last.saturating_sub(1)].into_iter().take((last - first).min(3));
        others.map(part).fold(part(first), |a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Whether it is plain, without sorting, that no byte is touched twice.
    #[inline]
    pub(crate) fn is_plainly_disjoint(&self) -> bool {
        match self.list() {
            Some(list) => list.ascending || list.repeats.get() == Some(&false),
            None => self.strides_are_disjoint(),
        }
    }

    /// False only if no byte is touched twice. A shuffled list is sorted, once, to find out.
    pub(crate) fn may_repeat(&self) -> bool {
        if self.is_plainly_disjoint() {
            return false;
        }
        let Some(list) = self.list() else { return true };
        *list.repeats.get_or_init(|| {
            let mut blocks = Vec::new();
            let overfull = self.bytes as i64 > self.high - self.low;
            if overfull || reserve(&mut blocks, self.block_count).is_err() {
                return true;
            }
            blocks.extend(self.blocks());
            blocks.sort_unstable_by_key(|block| block.offset);
            blocks.windows(2).any(|pair| pair[0].end() > pair[1].offset)
        })
    }
}

/// See [`Layout::descriptor_blocks`].
pub(crate) struct Blocks<'a> {
    layout: &'a Layout,
    index: usize,
    /// The bytes to cut from the front of the next block.
    skip: usize,
    /// The bytes still to yield.
    left: usize,
    /// Where the previous block lay.
    offset: i64,
    /// How many more blocks follow it at the innermost stride, and so need no division.
    left_in_row: usize,
}

impl Iterator for Blocks<'_> {
    type Item = Block;

    #[inline]
    fn next(&mut self) -> Option<Block> {
        if self.left == 0 {
            return None;
        }
        match self.layout.levels().first() {
            Some(row) if self.left_in_row > 0 => {
                self.offset += row.stride;
                self.left_in_row -= 1;
            }
            row => {
                self.offset = self.layout.offset_of(self.index);
                self.left_in_row = row.map_or(0, |row| row.count - 1 - self.index % row.count);
            }
        }
        let skip = std::mem::take(&mut self.skip);
        let bytes = self.left.min(self.layout.length_of(self.index) - skip);
        self.index += 1;
        self.left -= bytes;
        Some(Block { offset: self.offset + skip as i64, bytes })
    }
}

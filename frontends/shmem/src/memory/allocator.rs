//! Hands out offsets in the heap. The same calls give the same offsets at every PE.

use std::collections::{BTreeMap, BTreeSet};

/// Blocks are whole cache lines, so that no two share one.
pub const GRAIN: usize = 64;

#[derive(Default)]
pub struct Allocator {
    /// Sizes by offset.
    used: BTreeMap<usize, usize>,
    free: BTreeMap<usize, usize>,
    /// The free blocks again, as size and offset.
    by_size: BTreeSet<(usize, usize)>,
}

impl Allocator {
    pub fn new(bytes: usize) -> Self {
        let mut allocator = Self::default();
        allocator.add_free(0, bytes);
        allocator
    }

    fn add_free(&mut self, offset: usize, bytes: usize) {
        if bytes != 0 {
            self.free.insert(offset, bytes);
            self.by_size.insert((bytes, offset));
        }
    }

    fn take_free(&mut self, offset: usize) -> usize {
        let bytes = self.free.remove(&offset).unwrap_or(0);
        self.by_size.remove(&(bytes, offset));
        bytes
    }

    /// The best fit. `alignment` is a power of two.
    pub fn allocate(&mut self, bytes: usize, alignment: usize) -> Option<usize> {
        let bytes = bytes.checked_next_multiple_of(GRAIN)?;
        let fits = |&&(size, start): &&(usize, usize)| {
            start.next_multiple_of(alignment) - start <= size - bytes
        };
        // Few are tried that might lack the room to align, so that the search stays short.
        let roomy = self.by_size.range((bytes.saturating_add(alignment), 0)..);
        let &(size, start) = self.by_size.range((bytes, 0)..).take(16).chain(roomy).find(fits)?;
        let offset = start.next_multiple_of(alignment);
        self.take_free(start);
        self.add_free(start, offset - start);
        self.add_free(offset + bytes, start + size - offset - bytes);
        self.used.insert(offset, bytes);
        Some(offset)
    }

    pub fn size_of(&self, offset: usize) -> Option<usize> {
        self.used.get(&offset).copied()
    }

    /// Gives the block at `offset` a new size where it lies, if it can. A size of 0 frees it.
    pub fn resize(&mut self, offset: usize, bytes: usize) -> bool {
        let (Some(old), Some(new)) = (self.size_of(offset), bytes.checked_next_multiple_of(GRAIN))
        else {
            return false;
        };
        if new > old + self.free.get(&(offset + old)).unwrap_or(&0) {
            return false;
        }
        let (mut first, end) = (offset + new, offset + old + self.take_free(offset + old));
        self.used.insert(offset, new);
        if new == 0 {
            self.used.remove(&offset);
            let before = self.free.range(..offset).next_back();
            if let Some((&start, _)) = before.filter(|&(start, size)| start + size == offset) {
                first -= self.take_free(start);
            }
        }
        self.add_free(first, end - first);
        true
    }
}

#[cfg(test)]
#[test]
fn blocks_are_aligned_never_overlap_and_merge_when_freed() {
    const BYTES: usize = 1 << 20;
    let (mut allocator, mut blocks, mut state) = (Allocator::new(BYTES), Vec::new(), 1_u64);
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for _ in 0..3000 {
        let (bytes, alignment) = (1 + below(20_000), 1 << below(14));
        if blocks.is_empty() || below(2) == 0 {
            let offset = allocator.allocate(bytes, alignment);
            assert!(offset.is_none_or(|offset| offset % alignment == 0));
            blocks.extend(offset.map(|offset| (offset, bytes)));
        } else {
            let ((offset, old), new) = (blocks.swap_remove(below(blocks.len())), bytes * below(2));
            let size = if allocator.resize(offset, new) { new } else { old };
            blocks.extend((size != 0).then_some((offset, size)));
        }
        blocks.sort_unstable();
        assert!(blocks.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0));
        assert!(blocks.last().is_none_or(|last| last.0 + last.1 <= BYTES));
    }
    assert!(blocks.iter().all(|block| allocator.resize(block.0, 0)));
    assert_eq!(allocator.allocate(usize::MAX, 64), None);
    assert_eq!(allocator.allocate(BYTES, 4096), Some(0));
}

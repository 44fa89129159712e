//! Cuts a range of one or two layouts into batches. Ranges are in bytes of the packed data.

use std::{mem::MaybeUninit, ops::Range};

use super::batch::{Equal, Plane, Ragged, Side};
use super::ends::{End, Packed, Tile, rows_within};
use super::general::plane_by_rows;
use super::{Kernel, Placed, is_amd};
use crate::layout::{Kind, Layout};

/// Up to this many bytes, no permute would repay its set-up.
const SMALL: usize = 2048;
/// The bytes that pass through the stack at a time between unlike layouts; they stay in L1.
const STAGE: usize = 4096;
/// From this mean length, a block is worth a seek in the other layout, which saves the staging.
const LONG_BLOCK: usize = 1024;

impl Kernel<'_> {
    /// From a layout to packed data.
    ///
    /// # Safety
    /// The contract of [`crate::raw`].
    #[inline]
    pub unsafe fn gather(self, packed: *mut u8, source: Placed<'_>, bytes: Range<usize>) {
        // SAFETY: the caller's contract.
        unsafe {
            match source.single_block(&bytes) {
                _ if bytes.is_empty() => {}
                Some(block) => self.run(packed, block, bytes.len()),
                None => self.in_step(Packed::new(packed, &bytes), source, source.layout, bytes),
            }
        }
    }

    /// From packed data to a layout.
    ///
    /// # Safety
    /// The contract of [`crate::raw`].
    #[inline]
    pub unsafe fn scatter(self, target: Placed<'_>, packed: *const u8, bytes: Range<usize>) {
        // SAFETY: the caller's contract.
        unsafe {
            match target.single_block(&bytes) {
                _ if bytes.is_empty() => {}
                Some(block) => self.run(block, packed, bytes.len()),
                None => self.in_step(target, Packed::new(packed, &bytes), target.layout, bytes),
            }
        }
    }

    /// From one layout to another.
    ///
    /// # Safety
    /// The contract of [`crate::raw`].
    #[inline]
    pub unsafe fn transfer(self, target: Placed<'_>, source: Placed<'_>, bytes: Range<usize>) {
        // SAFETY: the caller's contract; a single block is packed data.
        unsafe {
            match (target.single_block(&bytes), source.single_block(&bytes)) {
                (_, Some(packed)) => self.scatter(target, packed, bytes),
                (Some(packed), None) => self.gather(packed, source, bytes),
                _ if bytes.is_empty() => {}
                _ if same_lengths(target.layout, source.layout, &bytes) => {
                    self.in_step(target, source, target.layout, bytes)
                }
                _ => self.transfer_unlike(target, source, bytes),
            }
        }
    }

    /// [`scatter`](Self::scatter) that first packs the old values into `previous`.
    ///
    /// # Safety
    /// The contract of [`crate::raw`].
    pub unsafe fn fetch_and_scatter(
        self,
        target: Placed<'_>,
        operands: *const u8,
        previous: *mut u8,
        bytes: Range<usize>,
    ) {
        // SAFETY: the caller's contract, and each part is within the range.
        unsafe {
            if target.layout.is_plainly_disjoint() {
                for part in stages(bytes.clone()) {
                    let done = part.start - bytes.start;
                    Kernel::copy().gather(previous.add(done), target, part.clone());
                    self.scatter(target, operands.add(done), part);
                }
                return;
            }
            let mut done = 0;
            for block in target.layout.descriptor_blocks(bytes) {
                Kernel::copy().run(previous.add(done), target.at(block.offset), block.bytes);
                self.run(target.at(block.offset), operands.add(done), block.bytes);
                done += block.bytes;
            }
        }
    }

    /// # Safety
    /// The contract of [`crate::raw`], and the range is not empty.
    #[inline(never)]
    unsafe fn transfer_unlike(self, target: Placed<'_>, source: Placed<'_>, bytes: Range<usize>) {
        let mean_block = |side: Placed<'_>| side.layout.bytes() / side.layout.block_count();
        let source_is_longer = mean_block(source) > mean_block(target);
        let longer = if source_is_longer { source } else { target };
        if mean_block(longer) < LONG_BLOCK {
            #[repr(align(64))]
            struct Stage(MaybeUninit<[u8; STAGE]>);
            let mut stage = Stage(MaybeUninit::uninit());
            let stage = stage.0.as_mut_ptr().cast();
            for part in stages(bytes) {
                // SAFETY: the caller's contract, and the stage holds a part.
                unsafe {
                    Kernel::copy().gather(stage, source, part.clone());
                    self.scatter(target, stage, part);
                }
            }
            return;
        }
        let mut start = bytes.start;
        for block in longer.layout.descriptor_blocks(bytes) {
            let (packed, part) = (longer.at(block.offset), start..start + block.bytes);
            start = part.end;
            // SAFETY: the caller's contract; a block is the packed data of its part.
            unsafe {
                match source_is_longer {
                    true => self.scatter(target, packed, part),
                    false => self.gather(packed, source, part),
                }
            }
        }
    }

    /// Runs two ends whose blocks both have the lengths of those in `guide`.
    ///
    /// # Safety
    /// The contract of [`crate::raw`], and the range is not empty.
    #[inline(always)]
    unsafe fn in_step(
        self,
        target: impl End,
        source: impl End,
        guide: &Layout,
        bytes: Range<usize>,
    ) {
        // For a small vector, finding the loop would take as long as running it.
        if let Some(row) = guide.single_level()
            && bytes.len() == guide.bytes()
            && bytes.len() <= SMALL
            && let (Some(target), Some(source)) =
                (target.single_row(guide.block()), source.single_row(guide.block()))
        {
            // SAFETY: the row is the range.
            return unsafe {
                (self.functions.row)(target, source, row.count, guide.block(), &self)
            };
        }
        // SAFETY: the caller's contract.
        unsafe { self.in_step_beyond_a_row(target, source, guide, bytes) }
    }

    /// # Safety
    /// As [`in_step`](Self::in_step).
    #[inline(never)]
    unsafe fn in_step_beyond_a_row(
        self,
        target: impl End,
        source: impl End,
        guide: &Layout,
        bytes: Range<usize>,
    ) {
        let block = guide.block();
        // SAFETY: the caller's contract, and each shortcut's batch is the range.
        unsafe {
            if bytes.len() == guide.bytes() && bytes.len() <= SMALL {
                if let [row, plane] = guide.levels()
                    && let Some((target, target_pitch)) = target.single_plane(block, row.count)
                    && let Some((source, source_pitch)) = source.single_plane(block, row.count)
                {
                    let (count, rows) = (row.count, plane.count);
                    return plane_by_rows(
                        &Plane { target, source, block, count, rows, target_pitch, source_pitch },
                        self,
                    );
                }
                if let (Kind::Offsets, Some(list)) = (guide.kind(), guide.list())
                    && let (Some(target), Some(source)) =
                        (target.single_side(block), source.single_side(block))
                {
                    return (self.functions.equal)(
                        &Equal { target, source, block, count: list.offsets().len() },
                        self,
                    );
                }
            }
            self.in_step_by_parts(target, source, guide, bytes);
        }
    }

    /// AMD's cores already start stores that miss as early as a prefetch would.
    #[inline(always)]
    fn prefetches_target(self) -> bool {
        self.functions.reads_target || !is_amd()
    }

    /// # Safety
    /// As [`in_step`](Self::in_step).
    #[inline(never)]
    unsafe fn in_step_by_parts(
        self,
        target: impl End,
        source: impl End,
        guide: &Layout,
        bytes: Range<usize>,
    ) {
        let (mut first, head) = guide.locate(bytes.start);
        let (last, tail) = guide.locate(bytes.end);
        let mut position = bytes.start;
        // SAFETY: the cut blocks at each end and the whole ones between them make up the range.
        unsafe {
            if head != 0 {
                let length = bytes.len().min(guide.length_of(first) - head);
                self.run(
                    target.address(first, head, position),
                    source.address(first, head, position),
                    length,
                );
                (first, position) = (first + 1, position + length);
            }
            if first < last {
                match guide.kind() {
                    Kind::Ragged => self.ragged_blocks(target, source, guide, first..last),
                    _ => self.equal_blocks(target, source, guide.block(), first..last),
                }
            }
            if tail != 0 && position < bytes.end {
                let position = bytes.end - tail;
                self.run(
                    target.address(last, 0, position),
                    source.address(last, 0, position),
                    tail,
                );
            }
        }
    }

    /// # Safety
    /// Both ends have these blocks, each of `block` bytes, and they are accessible.
    #[inline(always)]
    unsafe fn equal_blocks(
        self,
        target: impl End,
        source: impl End,
        block: usize,
        mut blocks: Range<usize>,
    ) {
        let (mut target_room, mut source_room) = (Tile::room(), Tile::room());
        let target_tile = target.tile(blocks.len(), &mut target_room);
        let source_tile = source.tile(blocks.len(), &mut source_room);
        while blocks.start < blocks.end {
            let mut target = match &target_tile {
                Some(tile) => tile.stretch(&blocks),
                None => target.stretch(&blocks, block, || self.prefetches_target()),
            };
            let mut source = match &source_tile {
                Some(tile) => tile.stretch(&blocks),
                None => source.stretch(&blocks, block, || true),
            };
            let count = target.count.min(source.count);
            let mut rows = target.rows.max(source.rows);
            if rows > 1 {
                rows = rows_within(rows, count, blocks.len());
                rows = target.fold(count, rows).min(source.fold(count, rows));
            }
            // SAFETY: the batch is within `blocks` and within both stretches. A list has one row.
            unsafe {
                let (target_pitch, source_pitch) = (target.pitch, source.pitch);
                match (target.side, source.side) {
                    (Side::Strided(target), Side::Strided(source)) => {
                        let plane = Plane {
                            target,
                            source,
                            block,
                            count,
                            rows,
                            target_pitch,
                            source_pitch,
                        };
                        (self.functions.plane)(&plane, self);
                    }
                    (target, source) => {
                        (self.functions.equal)(&Equal { target, source, block, count }, self)
                    }
                }
            }
            blocks.start += count * rows;
        }
    }

    /// # Safety
    /// Both ends have these blocks, of the lengths in `guide`, and they are accessible.
    #[inline(always)]
    unsafe fn ragged_blocks(
        self,
        target: impl End,
        source: impl End,
        guide: &Layout,
        blocks: Range<usize>,
    ) {
        let batch = Ragged {
            target: target.ragged_side(guide, &blocks),
            source: source.ragged_side(guide, &blocks),
            starts: Packed::new(std::ptr::null(), &(0..0)).ragged_side(guide, &blocks),
            count: blocks.len(),
            grain: guide.primitive().size(),
        };
        // SAFETY: the caller's contract.
        unsafe { (self.functions.ragged)(&batch, self) };
    }
}

/// Parts of at most [`STAGE`] bytes, which is a multiple of every element size.
fn stages(bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    bytes.clone().step_by(STAGE).map(move |start| start..bytes.end.min(start + STAGE))
}

/// Whether two scattered layouts number and cut the blocks of a non-empty range alike.
#[inline]
fn same_lengths(one: &Layout, other: &Layout, bytes: &Range<usize>) -> bool {
    match (one.list(), other.list()) {
        _ if one.block() != 0 || other.block() != 0 => one.block() == other.block(),
        (Some(list), Some(other)) if !std::ptr::eq(list, other) => {
            let entries = one.locate(bytes.start).0..one.locate(bytes.end - 1).0 + 2;
            entries.end <= other.starts().len()
                && list.starts().slice(entries.clone()) == other.starts().slice(entries)
        }
        _ => true,
    }
}

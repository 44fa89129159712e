//! Cuts a range of one or two layouts into batches. Ranges are in bytes of the packed data.

use std::{mem::MaybeUninit, ops::Range};

use super::batch::{Equal, Ragged, Side, Strided};
use super::{Kernel, Placed, is_amd};
use crate::layout::{Kind, Layout};

/// The bytes that pass through the stack at a time between unlike layouts; they stay in L1.
const STAGE: usize = 4096;
/// From this mean length, a block is worth a seek in the other layout, which saves the staging.
const LONG_BLOCK: usize = 1024;
/// Prefetching costs a third on a list that stays in L2, and gains a fifth on one beyond it.
const PREFETCH_SPAN: i64 = 1 << 20;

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
    #[inline(never)]
    unsafe fn in_step(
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
        while blocks.start < blocks.end {
            // AMD's cores already start stores that miss as early as a prefetch would.
            let mut target =
                target.stretch(&blocks, block, || self.functions.reads_target || !is_amd());
            let mut source = source.stretch(&blocks, block, || true);
            let count = target.count.min(source.count);
            let mut rows = target.rows.max(source.rows);
            if rows > 1 {
                rows = rows_within(rows, count, blocks.len());
                rows = target.fold(count, rows).min(source.fold(count, rows));
            }
            let batch = Equal { target: target.side, source: source.side, block, count, rows };
            // SAFETY: the batch is within `blocks` and within both stretches.
            unsafe { (self.functions.equal)(&batch, self) };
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
            starts: Packed(std::ptr::null_mut()).ragged_side(guide, &blocks),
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

/// As many as `rows` rows of `count` as fit in `available`.
#[inline(always)]
fn rows_within(rows: usize, count: usize, available: usize) -> usize {
    if rows * count <= available { rows } else { available / count }
}

/// The blocks that one [`Side`] reaches: `count` in a row, and `rows` such rows.
struct Stretch {
    side: Side,
    count: usize,
    rows: usize,
}

impl Stretch {
    /// Arranges the stretch in rows of `count`, and tells how many of `rows` it then has.
    #[inline(always)]
    fn fold(&mut self, count: usize, rows: usize) -> usize {
        match &mut self.side {
            Side::Strided(_) if self.count == count => rows.min(self.rows),
            Side::Strided(side) => {
                side.row_stride = side.stride.wrapping_mul(count as isize);
                rows_within(rows, count, self.count)
            }
            Side::Narrow(_) | Side::Wide(_) => 1,
        }
    }
}

/// The target or the source of [`Kernel::in_step`].
trait End: Copy {
    /// The address of a byte, given both by its block and place in that, and by packed position.
    fn address(self, block: usize, within: usize, position: usize) -> *mut u8;

    /// The first stretch of `blocks`, each of `block` bytes. Its row ends within them.
    fn stretch(
        self,
        blocks: &Range<usize>,
        block: usize,
        may_prefetch: impl Fn() -> bool,
    ) -> Stretch;

    /// The places of `blocks`, whose lengths are in the ragged `guide`.
    fn ragged_side(self, guide: &Layout, blocks: &Range<usize>) -> Side;
}

/// Packed data, by where position 0 would be.
#[derive(Clone, Copy)]
struct Packed(*mut u8);

impl Packed {
    #[inline(always)]
    fn new(start: *const u8, bytes: &Range<usize>) -> Self {
        Self(start.cast_mut().wrapping_sub(bytes.start))
    }
}

impl End for Packed {
    #[inline(always)]
    fn address(self, _: usize, _: usize, position: usize) -> *mut u8 {
        self.0.wrapping_add(position)
    }

    #[inline(always)]
    fn stretch(self, blocks: &Range<usize>, block: usize, _: impl Fn() -> bool) -> Stretch {
        let side = Strided {
            start: self.0.wrapping_add(blocks.start * block),
            stride: block as isize,
            row_stride: 0,
        };
        Stretch { side: Side::Strided(side), count: blocks.len(), rows: 1 }
    }

    #[inline(always)]
    fn ragged_side(self, guide: &Layout, blocks: &Range<usize>) -> Side {
        let starts = guide.list().expect("a ragged layout has a list").starts();
        Side::listed(self.0, starts.slice(blocks.start..blocks.end + 1), false)
    }
}

impl Placed<'_> {
    /// Where the range starts, if the layout is one block.
    #[inline(always)]
    fn single_block(self, bytes: &Range<usize>) -> Option<*mut u8> {
        (self.layout.kind() == Kind::Contiguous)
            .then(|| self.at(self.layout.origin()).wrapping_add(bytes.start))
    }
}

impl End for Placed<'_> {
    #[inline(always)]
    fn address(self, block: usize, within: usize, _: usize) -> *mut u8 {
        self.at(self.layout.offset_of(block)).wrapping_add(within)
    }

    #[inline(always)]
    fn stretch(self, blocks: &Range<usize>, _: usize, may_prefetch: impl Fn() -> bool) -> Stretch {
        let (layout, origin) = (self.layout, self.at(self.layout.origin()));
        if let Some(list) = layout.list() {
            let prefetch =
                layout.bounds().end - layout.bounds().start > PREFETCH_SPAN && may_prefetch();
            let side = Side::listed(origin, list.offsets().slice(blocks.clone()), prefetch);
            return Stretch { side, count: blocks.len(), rows: 1 };
        }
        let (row, plane) = (layout.levels()[0], layout.levels().get(1));
        let (start, column, row_number) = match blocks.start {
            0 => (origin, 0, 0),
            index => {
                let row_number = plane.map_or(0, |plane| index / row.count % plane.count);
                (self.at(layout.offset_of(index)), index % row.count, row_number)
            }
        };
        let (rows, row_stride) = match plane {
            Some(plane) if column == 0 && blocks.len() >= row.count => {
                (plane.count - row_number, plane.stride)
            }
            _ => (1, 0),
        };
        let side = Strided { start, stride: row.stride as isize, row_stride: row_stride as isize };
        Stretch { side: Side::Strided(side), count: blocks.len().min(row.count - column), rows }
    }

    #[inline(always)]
    fn ragged_side(self, _: &Layout, blocks: &Range<usize>) -> Side {
        let offsets = self.layout.list().expect("a ragged layout has a list").offsets();
        Side::listed(self.at(self.layout.origin()), offsets.slice(blocks.clone()), false)
    }
}

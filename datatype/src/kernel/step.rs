//! Cuts two ends whose blocks have the same lengths into batches.

use std::{mem::MaybeUninit, ops::Range};

use super::batch::{Equal, Plane, Ragged};
use super::choice;
use super::ends::{End, Packed, TileRoom, rows_within};
use super::functions::{Functions, Kernel};
use super::places::AnyPlaces;
use super::tactic::Tactic;
use crate::layout::{DescriptorKind, Layout, Numbers};

impl Kernel<'_> {
    /// Runs two ends whose blocks both have the lengths of those in `guide`.
    ///
    /// # Safety
    /// The contract of [`crate::raw`], and the range is not empty.
    #[inline(always)]
    pub(super) unsafe fn in_step(
        self,
        (target, source): (impl End, impl End),
        (guide, tactic): (&Layout, Tactic),
        bytes: Range<usize>,
    ) {
        // SAFETY: the caller's contract.
        unsafe {
            let done = match guide.kind() {
                _ if bytes.len() != guide.bytes() => None,
                DescriptorKind::Strided => self.whole_plane(target, source, guide, tactic),
                _ if tactic.rearranges => self.by_schedule(target, source, guide, tactic),
                DescriptorKind::Offsets => self.whole_list(target, source, guide, tactic),
                _ => None,
            };
            if done.is_none() {
                self.in_step_by_parts(target, source, (guide, tactic), bytes);
            }
        }
    }

    /// # Safety
    /// The plane is valid.
    #[inline(always)]
    unsafe fn plane(self, plane: &Plane) {
        let Functions { permuted, rows, .. } = self.functions;
        // SAFETY: the caller's contract.
        unsafe { (if plane.tactic.rearranges { permuted } else { rows })(plane, self) }
    }

    /// Runs all of a strided `guide` if that takes no cutting; otherwise does nothing.
    ///
    /// # Safety
    /// As [`in_step`](Self::in_step), for the whole of `guide`.
    #[inline(always)]
    unsafe fn whole_plane(
        self,
        target: impl End,
        source: impl End,
        guide: &Layout,
        tactic: Tactic,
    ) -> Option<()> {
        let (count, rows) = match guide.levels() {
            [row] => (row.count, 1),
            // Many short rows go faster by a tile.
            [row, plane] if row.count >= 16 || plane.count < 32 => (row.count, plane.count),
            _ => return None,
        };
        let block = guide.block();
        let (target, target_pitch) = target.single_plane(block, count)?;
        let (source, source_pitch) = source.single_plane(block, count)?;
        let plane =
            Plane { target, source, block, count, rows, target_pitch, source_pitch, tactic };
        // SAFETY: the plane is the range.
        unsafe { self.plane(&plane) };
        Some(())
    }

    /// As [`whole_plane`](Self::whole_plane), for a list of equal blocks.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    unsafe fn whole_list(
        self,
        target: impl End,
        source: impl End,
        guide: &Layout,
        tactic: Tactic,
    ) -> Option<()> {
        let (block, count) = (guide.block(), guide.list()?.offsets().len());
        let (target, source) = (target.single_side(block)?, source.single_side(block)?);
        // SAFETY: the batch is the range.
        unsafe { (self.functions.equal)(&Equal { target, source, block, count, tactic }, self) };
        Some(())
    }

    /// As [`whole_plane`](Self::whole_plane), for a list that has a schedule.
    ///
    /// # Safety
    /// The same.
    #[inline(never)]
    unsafe fn by_schedule(
        self,
        target: impl End,
        source: impl End,
        guide: &Layout,
        tactic: Tactic,
    ) -> Option<()> {
        let schedule = choice::schedule(guide, [target.layout(), source.layout()])?;
        let (columns, mut first) = ([target.column(schedule), source.column(schedule)], 0);
        // The groups of a ragged list are too short for anything else.
        let tactic = if schedule.groups.len() > 1 { Tactic::PLAIN } else { tactic };
        for group in &schedule.groups {
            let (block, count) = (group.block as usize, group.count as usize);
            let [target, source] = columns.map(|(origin, numbers)| {
                AnyPlaces::listed(origin, Numbers::Narrow(&numbers[first..]))
            });
            // SAFETY: the groups together are the list.
            unsafe {
                (self.functions.equal)(&Equal { target, source, block, count, tactic }, self)
            };
            first += count;
        }
        Some(())
    }

    /// # Safety
    /// As [`in_step`](Self::in_step).
    #[inline(never)]
    unsafe fn in_step_by_parts(
        self,
        target: impl End,
        source: impl End,
        (guide, tactic): (&Layout, Tactic),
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
                    DescriptorKind::Ragged => {
                        self.ragged_blocks(target, source, (guide, tactic), first..last)
                    }
                    _ => self.equal_blocks(target, source, (guide.block(), tactic), first..last),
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
        (block, tactic): (usize, Tactic),
        mut blocks: Range<usize>,
    ) {
        let [mut target_room, mut source_room]: [TileRoom; 2] = [[MaybeUninit::uninit(); _]; 2];
        let target_tile = target.tile(&blocks, &mut target_room);
        let source_tile = source.tile(&blocks, &mut source_room);
        while blocks.start < blocks.end {
            let mut target = match &target_tile {
                Some(tile) => tile.stretch(&blocks),
                None => target.stretch(&blocks, block),
            };
            let mut source = match &source_tile {
                Some(tile) => tile.stretch(&blocks),
                None => source.stretch(&blocks, block),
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
                    (AnyPlaces::Strided(target), AnyPlaces::Strided(source)) => {
                        let plane = Plane {
                            target,
                            source,
                            block,
                            count,
                            rows,
                            target_pitch,
                            source_pitch,
                            tactic,
                        };
                        self.plane(&plane);
                    }
                    (target, source) => (self.functions.equal)(
                        &Equal { target, source, block, count, tactic },
                        self,
                    ),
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
        (guide, tactic): (&Layout, Tactic),
        blocks: Range<usize>,
    ) {
        let batch = Ragged {
            target: target.ragged_side(guide, &blocks),
            source: source.ragged_side(guide, &blocks),
            starts: Packed::new(std::ptr::null(), &(0..0)).ragged_side(guide, &blocks),
            count: blocks.len(),
            grain: guide.primitive().size(),
            tactic,
        };
        // SAFETY: the caller's contract.
        unsafe { (self.functions.ragged)(&batch, self) };
    }
}

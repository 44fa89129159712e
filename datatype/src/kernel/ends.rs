//! The two ends of a transfer, each a layout or packed data, as sides of batches.

use std::{mem::MaybeUninit, ops::Range};

use super::places::{AnyPlaces, Strided};
use crate::layout::{DescriptorKind, Layout, Numbers, Schedule, Tile};

/// Room on the stack for the tile of a layout that keeps none.
pub(super) type TileRoom = [MaybeUninit<i32>; 128];

/// As many as `rows` rows of `count` as fit in `available`.
#[inline(always)]
pub(super) fn rows_within(rows: usize, count: usize, available: usize) -> usize {
    if rows * count <= available { rows } else { available / count }
}

/// The blocks that one [`AnyPlaces`] reaches: `count` in a row, and `rows` such rows.
pub(super) struct Stretch {
    pub side: AnyPlaces,
    pub count: usize,
    pub rows: usize,
    /// The bytes from one row to the next.
    pub pitch: isize,
}

impl Stretch {
    /// Arranges the stretch in rows of `count`, and tells how many of `rows` it then has.
    #[inline(always)]
    pub fn fold(&mut self, count: usize, rows: usize) -> usize {
        match self.side {
            AnyPlaces::Strided(_) if self.count == count => rows.min(self.rows),
            AnyPlaces::Strided(side) => {
                self.pitch = side.stride.wrapping_mul(count as isize);
                rows_within(rows, count, self.count)
            }
            AnyPlaces::Narrow(_) | AnyPlaces::Wide(_) => 1,
        }
    }
}

/// The target or the source of a transfer whose two ends have blocks of the same lengths.
pub(super) trait End: Copy {
    /// `None` for packed data.
    fn layout(&self) -> Option<&Layout>;

    /// The layout's base, or position 0 of packed data.
    fn base(self) -> *mut u8;

    /// The address of a byte, given both by its block and place in that, and by packed position.
    fn address(self, block: usize, within: usize, position: usize) -> *mut u8;

    /// Every block, if all are `block` bytes long and are one row or one list.
    fn single_side(self, block: usize) -> Option<AnyPlaces>;

    /// The first row and the pitch, if there is one plane, with rows of `count` blocks of `block` bytes.
    fn single_plane(self, block: usize, count: usize) -> Option<(Strided, isize)>;

    /// A tile to use in place of [`stretch`](Self::stretch), if moving `blocks` repays it.
    #[inline(always)]
    fn tile<'a>(self, _blocks: &Range<usize>, _room: &'a mut TileRoom) -> Option<Tiled<'a>>
    where
        Self: 'a,
    {
        None
    }

    /// The first stretch of `blocks`, each of `block` bytes. Its row ends within them.
    fn stretch(self, blocks: &Range<usize>, block: usize) -> Stretch;

    /// The origin and the column of its list's schedule that give this end's places.
    fn column(self, schedule: &Schedule) -> (*mut u8, &[i32]);

    /// The places of `blocks`, whose lengths are in the ragged `guide`.
    fn ragged_side(self, guide: &Layout, blocks: &Range<usize>) -> AnyPlaces;
}

/// Packed data, by where position 0 would be.
#[derive(Clone, Copy)]
pub(super) struct Packed(*mut u8);

impl Packed {
    #[inline(always)]
    pub fn new(start: *const u8, bytes: &Range<usize>) -> Self {
        Self(start.cast_mut().wrapping_sub(bytes.start))
    }
}

impl End for Packed {
    #[inline(always)]
    fn layout(&self) -> Option<&Layout> {
        None
    }

    #[inline(always)]
    fn base(self) -> *mut u8 {
        self.0
    }

    #[inline(always)]
    fn single_plane(self, block: usize, count: usize) -> Option<(Strided, isize)> {
        Some((Strided { start: self.0, stride: block as isize }, (block * count) as isize))
    }

    #[inline(always)]
    fn single_side(self, block: usize) -> Option<AnyPlaces> {
        Some(AnyPlaces::Strided(Strided { start: self.0, stride: block as isize }))
    }

    #[inline(always)]
    fn column(self, schedule: &Schedule) -> (*mut u8, &[i32]) {
        (self.0, &schedule.positions)
    }

    #[inline(always)]
    fn address(self, _: usize, _: usize, position: usize) -> *mut u8 {
        self.0.wrapping_add(position)
    }

    #[inline(always)]
    fn stretch(self, blocks: &Range<usize>, block: usize) -> Stretch {
        let side =
            Strided { start: self.0.wrapping_add(blocks.start * block), stride: block as isize };
        Stretch { side: AnyPlaces::Strided(side), count: blocks.len(), rows: 1, pitch: 0 }
    }

    #[inline(always)]
    fn ragged_side(self, guide: &Layout, blocks: &Range<usize>) -> AnyPlaces {
        let starts = guide.list().expect("a ragged layout has a list").starts();
        AnyPlaces::listed(self.0, starts.slice(blocks.start..blocks.end + 1))
    }
}

/// A layout with the address of its base.
#[derive(Clone, Copy)]
pub(crate) struct Placed<'a> {
    pub(super) base: *mut u8,
    pub(super) layout: &'a Layout,
}

impl<'a> Placed<'a> {
    #[inline]
    pub fn new(base: *const u8, layout: &'a Layout) -> Self {
        Self { base: base.cast_mut(), layout }
    }

    /// The base may lie outside the allocation, so the arithmetic wraps.
    #[inline]
    pub(super) fn at(self, offset: i64) -> *mut u8 {
        self.base.wrapping_offset(offset as isize)
    }

    #[inline(always)]
    fn origin(self) -> *mut u8 {
        self.at(self.layout.origin())
    }

    /// Where the range starts, if the layout is one block.
    #[inline(always)]
    pub fn single_block(self, bytes: &Range<usize>) -> Option<*mut u8> {
        (self.layout.kind() == DescriptorKind::Contiguous)
            .then(|| self.origin().wrapping_add(bytes.start))
    }
}

impl End for Placed<'_> {
    #[inline(always)]
    fn layout(&self) -> Option<&Layout> {
        Some(self.layout)
    }

    #[inline(always)]
    fn base(self) -> *mut u8 {
        self.base
    }

    #[inline(always)]
    fn single_side(self, _: usize) -> Option<AnyPlaces> {
        if let Some(list) = self.layout.list() {
            return Some(AnyPlaces::listed(self.origin(), list.offsets()));
        }
        let stride = self.layout.single_level()?.stride as isize;
        Some(AnyPlaces::Strided(Strided { start: self.origin(), stride }))
    }

    #[inline(always)]
    fn single_plane(self, _: usize, count: usize) -> Option<(Strided, isize)> {
        let (row, pitch) = match self.layout.levels() {
            [row] => (row, 0),
            [row, plane] => (row, plane.stride as isize),
            _ => return None,
        };
        let first = Strided { start: self.origin(), stride: row.stride as isize };
        (row.count == count).then_some((first, pitch))
    }

    #[inline(always)]
    fn column(self, schedule: &Schedule) -> (*mut u8, &[i32]) {
        (self.origin(), &schedule.offsets)
    }

    #[inline(always)]
    fn tile<'a>(self, blocks: &Range<usize>, room: &'a mut TileRoom) -> Option<Tiled<'a>>
    where
        Self: 'a,
    {
        let (layout, short_row) = (self.layout, if blocks.len() >= 4 * room.len() { 8 } else { 0 });
        let pays = blocks.len() >= 16 && layout.has_short_rows(short_row, 32);
        let kept = layout.kept_tile(blocks.end * layout.block() == layout.bytes());
        let tile = kept.or_else(|| pays.then(|| layout.list_tile(room)));
        tile.map(|tile| Tiled { placed: self, tile })
    }

    #[inline(always)]
    fn address(self, block: usize, within: usize, _: usize) -> *mut u8 {
        self.at(self.layout.offset_of(block)).wrapping_add(within)
    }

    #[inline(always)]
    fn stretch(self, blocks: &Range<usize>, _: usize) -> Stretch {
        let (layout, origin) = (self.layout, self.origin());
        if let Some(list) = layout.list() {
            let side = AnyPlaces::listed(origin, list.offsets().slice(blocks.clone()));
            return Stretch { side, count: blocks.len(), rows: 1, pitch: 0 };
        }
        let (row, plane) = (layout.levels()[0], layout.levels().get(1));
        let (start, column, row_number) = match blocks.start {
            0 => (origin, 0, 0),
            index => {
                let row_number = plane.map_or(0, |plane| index / row.count % plane.count);
                (self.at(layout.offset_of(index)), index % row.count, row_number)
            }
        };
        let (rows, pitch) = match plane {
            Some(plane) if column == 0 && blocks.len() >= row.count => {
                (plane.count - row_number, plane.stride)
            }
            _ => (1, 0),
        };
        let side = Strided { start, stride: row.stride as isize };
        Stretch {
            side: AnyPlaces::Strided(side),
            count: blocks.len().min(row.count - column),
            rows,
            pitch: pitch as isize,
        }
    }

    #[inline(always)]
    fn ragged_side(self, _: &Layout, blocks: &Range<usize>) -> AnyPlaces {
        let offsets = self.layout.list().expect("a ragged layout has a list").offsets();
        AnyPlaces::listed(self.origin(), offsets.slice(blocks.clone()))
    }
}

/// A strided end that goes by a tile.
pub(super) struct Tiled<'a> {
    placed: Placed<'a>,
    tile: Tile<'a>,
}

impl Tiled<'_> {
    #[inline(always)]
    pub fn stretch(&self, blocks: &Range<usize>) -> Stretch {
        let Tile { offsets, unit, period } = self.tile;
        let (within, passed) = match blocks.start {
            0 => (0, 0),
            start => (start % unit, start % period),
        };
        let origin = self.placed.at(self.placed.layout.offset_of(blocks.start - within));
        let offsets = &offsets[within..];
        Stretch {
            side: AnyPlaces::listed(origin, Numbers::Narrow(offsets)),
            count: blocks.len().min(offsets.len()).min(period - passed),
            rows: 1,
            pitch: 0,
        }
    }
}

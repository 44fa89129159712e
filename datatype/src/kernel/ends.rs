//! The two ends of a transfer, each a layout or packed data, as sides of batches.

use std::{mem::MaybeUninit, ops::Range};

use super::Placed;
use super::batch::{Side, Strided};
use crate::layout::{Kind, Layout, Numbers};

/// Prefetching costs a third on a list that stays in L2, and gains a fifth on one beyond it.
const PREFETCH_SPAN: i64 = 1 << 20;

/// As many as `rows` rows of `count` as fit in `available`.
#[inline(always)]
pub(super) fn rows_within(rows: usize, count: usize, available: usize) -> usize {
    if rows * count <= available { rows } else { available / count }
}

/// The blocks that one [`Side`] reaches: `count` in a row, and `rows` such rows.
pub(super) struct Stretch {
    pub side: Side,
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
            Side::Strided(_) if self.count == count => rows.min(self.rows),
            Side::Strided(side) => {
                self.pitch = side.stride.wrapping_mul(count as isize);
                rows_within(rows, count, self.count)
            }
            Side::Narrow(_) | Side::Wide(_) => 1,
        }
    }
}

/// The target or the source of a transfer whose two ends have blocks of the same lengths.
pub(super) trait End: Copy {
    /// The address of a byte, given both by its block and place in that, and by packed position.
    fn address(self, block: usize, within: usize, position: usize) -> *mut u8;

    /// Every block, if all are `block` bytes long and one stride apart.
    fn single_row(self, block: usize) -> Option<Strided>;

    /// Every block, if all are `block` bytes long and are one row or one list.
    #[inline(always)]
    fn single_side(self, block: usize) -> Option<Side> {
        self.single_row(block).map(Side::Strided)
    }

    /// The first row and the pitch, if there is one plane, with rows of `count` blocks of `block` bytes.
    fn single_plane(self, block: usize, count: usize) -> Option<(Strided, isize)>;

    /// A tile to use in place of [`stretch`](Self::stretch), if moving `blocks` blocks repays it.
    #[inline(always)]
    fn tile<'a>(self, _blocks: usize, _room: &'a mut TileRoom) -> Option<Tile<'a>>
    where
        Self: 'a,
    {
        None
    }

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
pub(super) struct Packed(*mut u8);

impl Packed {
    #[inline(always)]
    pub fn new(start: *const u8, bytes: &Range<usize>) -> Self {
        Self(start.cast_mut().wrapping_sub(bytes.start))
    }
}

impl End for Packed {
    #[inline(always)]
    fn single_plane(self, block: usize, count: usize) -> Option<(Strided, isize)> {
        Some((self.single_row(block)?, (block * count) as isize))
    }

    #[inline(always)]
    fn single_row(self, block: usize) -> Option<Strided> {
        Some(Strided { start: self.0, stride: block as isize })
    }

    #[inline(always)]
    fn address(self, _: usize, _: usize, position: usize) -> *mut u8 {
        self.0.wrapping_add(position)
    }

    #[inline(always)]
    fn stretch(self, blocks: &Range<usize>, block: usize, _: impl Fn() -> bool) -> Stretch {
        let side =
            Strided { start: self.0.wrapping_add(blocks.start * block), stride: block as isize };
        Stretch { side: Side::Strided(side), count: blocks.len(), rows: 1, pitch: 0 }
    }

    #[inline(always)]
    fn ragged_side(self, guide: &Layout, blocks: &Range<usize>) -> Side {
        let starts = guide.list().expect("a ragged layout has a list").starts();
        Side::listed(self.0, starts.slice(blocks.start..blocks.end + 1), false)
    }
}

impl Placed<'_> {
    #[inline(always)]
    fn span(self) -> i64 {
        self.layout.bounds().end - self.layout.bounds().start
    }

    /// Where the range starts, if the layout is one block.
    #[inline(always)]
    pub fn single_block(self, bytes: &Range<usize>) -> Option<*mut u8> {
        (self.layout.kind() == Kind::Contiguous)
            .then(|| self.at(self.layout.origin()).wrapping_add(bytes.start))
    }
}

impl End for Placed<'_> {
    #[inline(always)]
    fn single_side(self, block: usize) -> Option<Side> {
        match self.layout.list() {
            Some(list) => Some(Side::listed(self.at(self.layout.origin()), list.offsets(), false)),
            None => self.single_row(block).map(Side::Strided),
        }
    }

    #[inline(always)]
    fn single_plane(self, _: usize, count: usize) -> Option<(Strided, isize)> {
        let [row, plane] = self.layout.levels() else { return None };
        let first = Strided { start: self.at(self.layout.origin()), stride: row.stride as isize };
        (row.count == count).then_some((first, plane.stride as isize))
    }

    #[inline(always)]
    fn single_row(self, _: usize) -> Option<Strided> {
        let row = self.layout.single_level()?;
        Some(Strided { start: self.at(self.layout.origin()), stride: row.stride as isize })
    }

    #[inline(always)]
    fn tile<'a>(self, blocks: usize, room: &'a mut TileRoom) -> Option<Tile<'a>>
    where
        Self: 'a,
    {
        let pays = matches!(self.layout.levels(), [row, _, ..] if Tile::pays(row.count, blocks));
        (pays && self.span() <= i32::MAX.into()).then(|| list_tile(self, room))
    }

    #[inline(always)]
    fn address(self, block: usize, within: usize, _: usize) -> *mut u8 {
        self.at(self.layout.offset_of(block)).wrapping_add(within)
    }

    #[inline(always)]
    fn stretch(self, blocks: &Range<usize>, _: usize, may_prefetch: impl Fn() -> bool) -> Stretch {
        let (layout, origin) = (self.layout, self.at(self.layout.origin()));
        if let Some(list) = layout.list() {
            // The CPU's own prefetcher follows a list that ascends through every cache line.
            let streams = || list.ascends() && self.span() / 64 <= list.offsets().len() as i64;
            let prefetch = self.span() > PREFETCH_SPAN && !streams() && may_prefetch();
            let side = Side::listed(origin, list.offsets().slice(blocks.clone()), prefetch);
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
            side: Side::Strided(side),
            count: blocks.len().min(row.count - column),
            rows,
            pitch: pitch as isize,
        }
    }

    #[inline(always)]
    fn ragged_side(self, _: &Layout, blocks: &Range<usize>) -> Side {
        let offsets = self.layout.list().expect("a ragged layout has a list").offsets();
        Side::listed(self.at(self.layout.origin()), offsets.slice(blocks.clone()), false)
    }
}

/// Short rows cost more to step between than to move. A tile lists the offsets of a few dozen of
/// them, once, and that list then serves all along the layout.
pub(super) struct Tile<'a> {
    placed: Placed<'a>,
    /// From the first block of any `unit`; a whole number of units.
    offsets: &'a [i32],
    /// The blocks in the inner levels that the tile holds whole.
    unit: usize,
    /// The blocks in those and one more level, along which the offsets hold.
    period: usize,
}

impl Tile<'_> {
    const BLOCKS: usize = 128;

    #[inline(always)]
    pub fn room() -> TileRoom {
        [MaybeUninit::uninit(); Self::BLOCKS]
    }

    /// Whether rows of `row` blocks are short enough, and `blocks` many enough, to repay the list.
    #[inline(always)]
    fn pays(row: usize, blocks: usize) -> bool {
        row < 8 && blocks >= 4 * Self::BLOCKS
    }

    #[inline(always)]
    pub fn stretch(&self, blocks: &Range<usize>) -> Stretch {
        let within = blocks.start % self.unit;
        let origin = self.placed.at(self.placed.layout.offset_of(blocks.start - within));
        let offsets = &self.offsets[within..];
        let count = blocks.len().min(offsets.len()).min(self.period - blocks.start % self.period);
        Stretch {
            side: Side::listed(origin, Numbers::Narrow(offsets), false),
            count,
            rows: 1,
            pitch: 0,
        }
    }
}

type TileRoom = [MaybeUninit<i32>; Tile::BLOCKS];

fn list_tile<'a>(placed: Placed<'a>, room: &'a mut TileRoom) -> Tile<'a> {
    let (mut unit, mut period, mut listed) = (1, 1, 1);
    room[0].write(0);
    for level in placed.layout.levels() {
        if listed < period || 2 * period > Tile::BLOCKS {
            break;
        }
        (unit, period) = (period, period * level.count);
        listed = period.min(Tile::BLOCKS / unit * unit);
        for index in unit..listed {
            // SAFETY: the entries are set in order, and this one is earlier.
            let offset = unsafe { room[index - unit].assume_init() };
            room[index].write(offset + level.stride as i32);
        }
    }
    // SAFETY: the first `listed` entries are set.
    let offsets = unsafe { std::slice::from_raw_parts(room.as_ptr().cast(), listed) };
    Tile { placed, offsets, unit, period }
}

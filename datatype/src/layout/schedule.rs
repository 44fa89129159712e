//! Faster ways through the blocks of a layout that is used again and again.
//!
//! A schedule may visit blocks out of order, but never swaps two that share a byte. Where memory
//! for one is lacking, the layout does without.

use std::mem::MaybeUninit;

use super::list::StrideLevel;
use super::{DescriptorKind, Layout};

/// The most blocks in the tile that a strided layout keeps.
const KEPT_TILE: usize = 1024;
/// A shorter ragged list has too few blocks of each length to group them.
pub(crate) const MIN_GROUPED: usize = 64;
/// Ragged blocks of a longer mean spend their time moving bytes, not mispredicting lengths.
pub(crate) const MAX_GROUPED_MEAN: usize = 256;

/// A list's blocks in another order, or just the `offsets` of a strided layout's first tile.
#[derive(Default)]
pub(crate) struct Schedule {
    /// Where each block lies, from the layout's origin.
    pub offsets: Vec<i32>,
    /// Where each block starts in the packed data.
    pub positions: Vec<i32>,
    pub groups: Vec<Group>,
}

/// The next `count` blocks of a schedule, which have `block` bytes each.
pub(crate) struct Group {
    pub block: u32,
    pub count: u32,
}

/// Short rows cost more to step between than to move. A tile lists the offsets of many of them,
/// once, and that list then serves all along the layout.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'a> {
    /// From the first block of any `unit`; a whole number of units.
    pub offsets: &'a [i32],
    /// The blocks in the inner levels that the tile holds whole.
    pub unit: usize,
    /// The blocks in those and one more level, along which the offsets hold.
    pub period: usize,
}

/// The levels that a tile of at most `room` blocks covers, each with the tile's unit, period and
/// length if it were the last.
#[inline(always)]
fn tile_levels(
    levels: &[StrideLevel],
    room: usize,
) -> impl Iterator<Item = (StrideLevel, [usize; 3])> {
    levels.iter().scan(1, move |period, &level| {
        let unit = *period;
        (2 * unit <= room).then(|| {
            *period = unit * level.count;
            (level, [unit, *period, if *period <= room { *period } else { room / unit * unit }])
        })
    })
}

impl Layout {
    /// Whether the layout is strided, with rows of under `row` blocks or planes of under `plane`.
    #[inline(always)]
    pub(crate) fn has_short_rows(&self, row: usize, plane: usize) -> bool {
        let [first, second, ..] = self.levels() else { return false };
        (first.count < row || first.count * second.count < plane)
            && self.span() <= i32::MAX as usize
    }

    /// Lists a tile in `room`, of 2 entries or more. The layout [has short rows](Self::has_short_rows).
    pub(crate) fn list_tile<'a>(&self, room: &'a mut [MaybeUninit<i32>]) -> Tile<'a> {
        let mut shape = [1; 3];
        room[0].write(0);
        for (level, [unit, period, length]) in tile_levels(self.levels(), room.len()) {
            let (first, copies) = room[..length].split_at_mut(unit);
            let mut shift = 0;
            for copy in copies.chunks_mut(unit) {
                shift += level.stride as i32;
                for (entry, original) in copy.iter_mut().zip(&*first) {
                    // SAFETY: the levels below have set the first unit.
                    entry.write(unsafe { original.assume_init() } + shift);
                }
            }
            shape = [unit, period, length];
        }
        let [unit, period, length] = shape;
        // SAFETY: the first `length` entries are set.
        let offsets = unsafe { std::slice::from_raw_parts(room.as_ptr().cast(), length) };
        Tile { offsets, unit, period }
    }

    /// The tile of a layout with short rows of short blocks, once it has been used repeatedly.
    /// Of a transfer in parts, only the part that `finishes` it counts as a use.
    #[inline]
    pub(crate) fn kept_tile(&self, finishes: bool) -> Option<Tile<'_>> {
        if self.block > 128 || !self.has_short_rows(16, 256) {
            return None;
        }
        let make = || {
            let mut room = [MaybeUninit::uninit(); KEPT_TILE];
            let (listed, mut offsets) = (self.list_tile(&mut room).offsets, Vec::<i32>::new());
            offsets.try_reserve_exact(listed.len()).ok()?;
            offsets.extend_from_slice(listed);
            Some(Schedule { offsets, ..Schedule::default() })
        };
        let schedule =
            if finishes { self.memo.schedule(make) } else { self.memo.known_schedule() }?;
        let (_, [unit, period, _]) = tile_levels(self.levels(), KEPT_TILE).last()?;
        Some(Tile { offsets: &schedule.offsets, unit, period })
    }

    /// The 32-bit offsets of a list, or those of a kept tile; otherwise none.
    #[inline(always)]
    pub(crate) fn narrow_offsets(&self) -> &[i32] {
        match self.list() {
            Some(list) => &list.narrow.offsets,
            None => self.memo.known_schedule().map_or(&[], |tile| &tile.offsets),
        }
    }

    /// Once a list has been used repeatedly: its equal blocks by address, or its ragged ones by
    /// length. `None` too if that would change a result or gain nothing.
    #[inline]
    pub(crate) fn reordered(&self) -> Option<&Schedule> {
        let table = &self.list()?.narrow;
        self.memo.schedule(|| match self.kind {
            _ if table.offsets.is_empty() => None,
            DescriptorKind::Ragged => self.by_length(&table.offsets, &table.starts),
            _ => self.by_address(&table.offsets),
        })
    }

    /// Finer buckets gain nothing more, and scatter the accesses to the packed data more widely.
    fn by_address(&self, offsets: &[i32]) -> Option<Schedule> {
        const BUCKETS: usize = 1024;
        let (low, block) = ((self.low - self.origin) as i32, self.block as u32);
        let place = |offset: i32| offset.wrapping_sub(low) as u32;
        // Blocks on one grid coincide or are apart, and those that coincide share a bucket.
        if !offsets.iter().all(|&offset| place(offset).is_multiple_of(block)) {
            return None;
        }
        let shift = self.span().div_ceil(BUCKETS).next_power_of_two().trailing_zeros();
        let mut order = zeroes(offsets.len())?;
        sort_by_key::<BUCKETS>(&mut order, 0, |index| (place(offsets[index]) >> shift) as usize);
        let mut schedule = Schedule::of(order, offsets, |index| index as i32 * block as i32)?;
        schedule.groups.push(Group { block, count: offsets.len() as u32 });
        Some(schedule)
    }

    /// Cuts the blocks into pieces of a few lengths, and groups those only within sections that stay
    /// in L1, since each group sweeps its section.
    fn by_length(&self, offsets: &[i32], starts: &[i32]) -> Option<Schedule> {
        /// The most elements in a piece.
        const MAX_LENGTH: usize = 32;
        /// A smaller mean group does not repay its call.
        const MIN_GROUP: usize = 12;
        if self.may_repeat() {
            return None;
        }
        let shift = self.primitive.shift();
        let (offsets, starts) = cut(offsets, starts, (MAX_LENGTH << shift).min(64))?;
        let count = offsets.len();
        let length = |index: usize| (starts[index + 1] - starts[index]) as u32;
        let section = (64 * ((self.bytes / count) >> shift)).clamp(128, 1024);
        let (mut order, mut groups) = (zeroes(count)?, Vec::<Group>::new());
        for (number, part) in order.chunks_mut(section).enumerate() {
            // The longest first, since those reach the most cache lines, in ascending order.
            let key = |index| MAX_LENGTH - (length(index) >> shift) as usize;
            sort_by_key::<MAX_LENGTH>(part, number * section, key);
        }
        let max_groups = count / MIN_GROUP;
        groups.try_reserve_exact(max_groups).ok()?;
        for run in order.chunk_by(|&one, &next| length(one as usize) == length(next as usize)) {
            if groups.len() == max_groups {
                return None;
            }
            groups.push(Group { block: length(run[0] as usize), count: run.len() as u32 });
        }
        Some(Schedule { groups, ..Schedule::of(order, &offsets, |index| starts[index])? })
    }
}

/// The offsets and starts of a ragged table whose blocks are cut into pieces of at most `longest` bytes.
fn cut(offsets: &[i32], starts: &[i32], longest: usize) -> Option<(Vec<i32>, Vec<i32>)> {
    let count =
        starts.windows(2).map(|ends| ((ends[1] - ends[0]) as usize).div_ceil(longest)).sum();
    let (mut cut_offsets, mut cut_starts, mut next) = (zeroes(count)?, zeroes(count + 1)?, 0);
    for (offset, ends) in offsets.iter().zip(starts.windows(2)) {
        for within in (0..ends[1] - ends[0]).step_by(longest) {
            (cut_offsets[next], cut_starts[next]) = (offset.checked_add(within)?, ends[0] + within);
            next += 1;
        }
    }
    cut_starts[count] = starts[offsets.len()];
    Some((cut_offsets, cut_starts))
}

impl Schedule {
    /// The blocks whose numbers are in `order`, with no groups yet.
    fn of(mut order: Vec<i32>, listed: &[i32], position: impl Fn(usize) -> i32) -> Option<Self> {
        let mut offsets = zeroes(order.len())?;
        for (offset, entry) in offsets.iter_mut().zip(&mut order) {
            (*offset, *entry) = (listed[*entry as usize], position(*entry as usize));
        }
        Some(Self { offsets, positions: order, groups: Vec::new() })
    }
}

fn zeroes(count: usize) -> Option<Vec<i32>> {
    let mut numbers = Vec::<i32>::new();
    numbers.try_reserve_exact(count).ok()?;
    numbers.resize(count, 0);
    Some(numbers)
}

/// Fills `order` with the numbers from `first` on, by ascending `key`, and ascending within a key.
fn sort_by_key<const KEYS: usize>(order: &mut [i32], first: usize, key: impl Fn(usize) -> usize) {
    let (numbers, mut next) = (first..first + order.len(), [0u32; KEYS]);
    numbers.clone().for_each(|number| next[key(number)] += 1);
    next.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
    for number in numbers {
        let slot = &mut next[key(number)];
        order[*slot as usize] = number as i32;
        *slot += 1;
    }
}

//! When each technique repays itself. The thresholds here hold for every CPU that they were timed
//! on; those that differ are in its [`CpuProfile`].

use crate::CpuProfile;
use crate::layout::{Layout, MIN_GROUPED, Way};

/// The longest block that is never left to the C library.
pub(super) const LOOPED: usize = 4096;
/// How many blocks ahead to prefetch: about as many misses as a core keeps in flight.
pub(super) const PREFETCH_DISTANCE: usize = 32;
/// Fewer blocks than these do not repay working out permutes.
pub(super) const MIN_PERMUTED: usize = 512;
/// The longest stride of which the widest vector holds two.
pub(super) const WIDEST_PERMUTED: i64 = 32;
/// The mean length of ragged blocks up to which masks cover each by one 64-byte vector, or by two.
#[cfg(target_arch = "x86_64")]
pub(super) const MASKED_MEANS: [usize; 2] = [40, 96];

pub(super) const PAGE: usize = 4096;
pub(super) const LINE: usize = 64;

/// Whether to copy `count` blocks by `rep movsb`.
#[inline(always)]
pub(super) fn uses_rep_movsb(count: usize, block: usize) -> bool {
    block > 2048 && count.saturating_mul(block) >= CpuProfile::active().min_rep_movsb_bytes
}

/// Whether the C library copies this much faster than a loop.
#[inline(always)]
pub(super) fn leaves_to_libc(bytes: usize) -> bool {
    bytes > LOOPED && bytes > CpuProfile::active().max_looped_bytes
}

/// Whether to hold a block in 64-byte registers, given AVX-512. It must be `aligned`, or long enough
/// to align its stores. Where such moves are split in two, they only straddle more lines.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn widens(block: usize, aligned: bool) -> bool {
    (block > 2 * LINE || aligned && block >= LINE) && CpuProfile::active().has_wide_moves
}

/// Whether to copy `count` blocks by one masked move each, and not two plain ones, given AVX-512.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn masks(count: usize, block: usize) -> bool {
    (9..32).contains(&block) && block != 16 && count >= CpuProfile::active().min_masked_blocks
}

/// Whether to prefetch `count` strided blocks. A load that straddles two cache lines on a page that
/// the TLB lacks holds up the page walks behind it, which costs a third.
#[inline(always)]
pub(super) fn outruns_tlb(count: usize, block: usize, stride: isize) -> bool {
    block >= 16
        && count >= 2048
        && stride.unsigned_abs() >= PAGE
        && (stride % 4096 != 0 || CpuProfile::active().prefetches_colliding)
}

/// Whether to prefetch the blocks of a list of equal ones, which may be `only_written`.
#[inline]
pub(super) fn prefetches(layout: &Layout, only_written: bool) -> bool {
    let Some(list) = layout.list() else { return false };
    let count = list.offsets().len();
    // The CPU's own prefetcher follows a list that ascends through every cache line.
    let streams = list.ascends() && layout.span() / 64 <= count;
    if only_written && !list.ascends() {
        let most = CpuProfile::active().max_unprefetched_stores;
        return layout.span() > most && count * layout.block().max(LINE) >= most;
    }
    // This costs up to a third on a list that stays in L2, and gains a fifth on one beyond it.
    layout.span() > 1 << 20 && count >= 1024 && !streams
}

/// How many long blocks ahead to prefetch, in a list that [`prefetches`], and how many lines of each.
#[inline(always)]
pub(super) fn long_prefetch(block: usize) -> (usize, usize) {
    let (distance, lines) = CpuProfile::active().long_prefetch;
    (distance.min(PREFETCH_DISTANCE), block.div_ceil(LINE).min(lines))
}

/// Whether a list of equal blocks is best packed or unpacked by the plainest loop.
pub(super) fn needs_no_trick(layout: &Layout, way: Way) -> bool {
    let looks_ahead = layout.block() <= 8 && layout.span() <= CpuProfile::active().lookahead_span;
    !reorders(layout, Some(way)) && (looks_ahead || !prefetches(layout, way == Way::Unpack))
}

/// Whether to follow a ragged list's [schedule](Layout::reordered), in a kernel that `has_masks`
/// for such blocks or not.
#[inline]
pub(super) fn groups(layout: &Layout, has_masks: bool) -> bool {
    let Some(list) = layout.list() else { return false };
    let (count, bytes) = (list.offsets().len(), layout.bytes());
    // Groups jump about, so the CPU cannot prefetch for them. Well beyond L2 that takes up to four times
    // as long, unless several blocks share each cache line.
    let stays_near = bytes <= 2 << 20;
    let longest_mean = match (stays_near, has_masks) {
        (true, true) => 24,
        (true, false) => usize::MAX,
        (false, true) => 12,
        (false, false) => 24,
    };
    count >= MIN_GROUPED && bytes <= count.saturating_mul(longest_mean)
}

/// Whether to follow the [schedule](Layout::reordered) of a list of equal blocks, for a whole
/// transfer that packs or unpacks it, or that has it on both sides.
#[inline]
pub(super) fn reorders(layout: &Layout, way: Option<Way>) -> bool {
    let Some(list) = layout.list() else { return false };
    let (count, span) = (list.offsets().len(), layout.span());
    if list.ascends() || count < 2048 || span < 128 << 10 || layout.block() > 128 {
        return false;
    }
    // The order of addresses pays where it spares page walks, or where blocks share cache lines on
    // both sides. It leaves the random accesses to the packed data, which must be small.
    let spares_walks = span >= 16 << 20 && count >= 2 * span / PAGE;
    let shares_lines = 3 * span <= 2 * 64 * count;
    match way {
        None => spares_walks || shares_lines,
        Some(_) => spares_walks && layout.bytes() <= 1 << 20,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Primitive::F64;

    /// The groups of the schedule that a copy between two of it follows in the end.
    fn followed(layout: &Layout) -> Option<Vec<(u32, u32)>> {
        assert!(layout.reordered().is_none(), "a layout used once paid for a schedule");
        let schedule = (0..20).find_map(|_| layout.reordered())?;
        assert!(if layout.block() == 0 { groups(layout, true) } else { reorders(layout, None) });
        assert!(std::ptr::eq(layout.clone().reordered().unwrap(), schedule));
        Some(schedule.groups.iter().map(|group| (group.block, group.count)).collect())
    }

    #[test]
    fn repeated_lists_are_reordered_unless_their_blocks_overlap() {
        let places: Vec<_> = (0..4000).map(|index| index * 7919 % 20_011).collect();
        let shuffled = Layout::indexed_block(F64, 1, &places).unwrap();
        assert_eq!(followed(&shuffled), Some(vec![(8, 4000)]));
        assert!(shuffled.reordered().unwrap().offsets.is_sorted_by_key(|offset| offset / 256));
        assert_eq!(followed(&Layout::indexed_block(F64, 2, &places).unwrap()), None);

        let blocks: Vec<_> = (0..100).map(|index| 1 + index % 2).collect();
        let ragged = |pitch: i64| {
            let places: Vec<i64> = (0..100_i64).map(|index| index * pitch).collect();
            Layout::indexed(F64, &blocks, &places).unwrap()
        };
        assert_eq!(followed(&ragged(3)), Some(vec![(8, 50), (16, 50)]));
        assert_eq!(followed(&ragged(-1)), None);
    }
}

//! The first choice of a tactic, which is the only one for work that is too short to time or is not
//! repeated. The thresholds here hold for every CPU that they were timed on; those that differ are
//! in its [`CpuProfile`].

use super::pacing;
use super::work::{Work, footprint, stride};
use crate::CpuProfile;
use crate::kernel::block::{LOOPED, uses_rep_movsb, widens};
use crate::kernel::instructions::{LINE, PAGE};
use crate::kernel::permute::{MIN_PERMUTED, WIDEST_PERMUTED};
use crate::kernel::tactic::{Moves, Pace, Tactic};
use crate::layout::{Layout, MAX_GROUPED_MEAN, MIN_GROUPED};

#[inline(always)]
pub(super) fn first(work: &Work<'_>) -> Tactic {
    match work.count() <= pacing::FEW {
        true => Tactic { moves: moves(work), ..Tactic::PLAIN },
        false => for_many(work),
    }
}

#[inline(never)]
fn for_many(work: &Work<'_>) -> Tactic {
    let scheduled = work.has_schedule && follows_schedule(work);
    let masks_stores = work.functions.is_wide || CpuProfile::active().has_fast_masked_stores;
    let permutes = may_permute(work) && (work.target.is_none() || masks_stores);
    let pace = match pacing::of_colliding(work) {
        Some(pace) => pace,
        None if !scheduled && prefetches(work) => match CpuProfile::active().primes {
            true => Pace::Primed,
            false => Pace::Prefetched,
        },
        None => Pace::Unrolled,
    };
    Tactic { moves: moves(work), pace, rearranges: permutes || scheduled }
}

#[inline(always)]
fn moves(work: &Work<'_>) -> Moves {
    let (block, count, copies) = (work.guide.block(), work.count(), work.copies());
    let keeps_alignment = || block % LINE == 0 && stride(work.guide) % LINE as isize == 0;
    let masks = || (9..32).contains(&block) && count >= CpuProfile::active().min_masked_blocks;
    match block {
        // Two masked vectors cover most such blocks.
        0 if copies && count >= MIN_GROUPED && work.guide.bytes() <= 96 * count => Moves::Wide,
        _ if copies && uses_rep_movsb(count, block) => Moves::String,
        _ if block > LOOPED => Moves::Lone,
        _ if widens(block, keeps_alignment()) || copies && masks() => Moves::Wide,
        _ => Moves::Narrow,
    }
}

/// Whether the blocks are many, and so close that a vector holds several.
pub(super) fn may_permute(work: &Work<'_>) -> bool {
    let widest = WIDEST_PERMUTED.min(work.guide.block().saturating_mul(16)) as isize;
    let is_close = |layout: &Layout| (1..=widest).contains(&stride(layout));
    work.count() >= MIN_PERMUTED && work.layouts().all(is_close)
}

fn prefetches(work: &Work<'_>) -> bool {
    let (profile, block, count) = (CpuProfile::active(), work.guide.block(), work.count());
    // The CPU's own prefetcher follows blocks that ascend through every cache line.
    let streams = |layout: &Layout| {
        layout.list().is_none_or(|list| list.ascends()) && layout.span() / LINE <= count
    };
    let for_stores = |layout: &Layout| {
        let straddles = block > 8 || layout.list().is_some();
        straddles && !streams(layout) && footprint(layout) > profile.max_unprefetched_stores
    };
    let for_loads = |layout: &Layout| match (layout.list(), stride(layout)) {
        // This costs up to a third on a list that stays in L2, and gains a fifth on one beyond it.
        (Some(_), _) => {
            let looks_ahead = block <= 8 && layout.span() <= profile.lookahead_span;
            layout.span() > 1 << 20 && count >= 1024 && !streams(layout) && !looks_ahead
        }
        // A load that straddles two cache lines on a page that the TLB lacks holds up the page walks
        // behind it, which costs a third.
        (None, stride) => {
            let is_evicted = stride % 4096 == 0 && !profile.prefetches_colliding;
            block >= 16 && count >= 2048 && stride.unsigned_abs() >= PAGE && !is_evicted
        }
    };
    (1..=1024).contains(&block)
        && (work.target.is_some_and(|it| for_stores(it) || !work.copies() && for_loads(it))
            || work.source.is_some_and(for_loads))
}

/// Whether a list's [schedule](Layout::reordered) may repay its memory.
#[inline]
pub(super) fn may_reorder(layout: &Layout) -> bool {
    let Some(list) = layout.list() else { return false };
    let (count, bytes) = (list.offsets().len(), layout.bytes());
    match layout.block() {
        0 => {
            // Groups jump about, so the CPU cannot prefetch for them. Well beyond L2 that takes up to
            // four times as long, unless several blocks share each cache line.
            let longest_mean = if bytes <= 2 << 20 { MAX_GROUPED_MEAN } else { 24 };
            count >= MIN_GROUPED && bytes <= count.saturating_mul(longest_mean)
        }
        block => !list.ascends() && count >= 2048 && layout.span() >= 128 << 10 && block <= 128,
    }
}

fn follows_schedule(work: &Work<'_>) -> bool {
    let (count, bytes, span) = (work.count(), work.guide.bytes(), work.guide.span());
    if work.guide.block() == 0 {
        return work.mean_block() <= if bytes <= 2 << 20 { 96 } else { 12 };
    }
    // The order of addresses pays where it spares page walks, or where blocks share cache lines on
    // both sides. It leaves the random accesses to the packed data, which must be small.
    let spares_walks = span >= 16 << 20 && count >= 2 * (span / PAGE);
    match work.layouts().count() {
        2 => spares_walks || span / 2 <= LINE * count / 3,
        _ => spares_walks && bytes <= 1 << 20,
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
        assert!(may_reorder(layout));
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
        assert_eq!(followed(&ragged(3)), Some(vec![(16, 50), (8, 50)]));
        assert_eq!(followed(&ragged(-1)), None);
    }
}

//! The first guess for strides that crowd into a few cache sets, where the core must be held back.

use super::work::{Work, stride};
use crate::CpuProfile;
use crate::kernel::instructions::{LINE, PAGE};
use crate::kernel::tactic::Pace;

/// No more blocks than these need pacing.
pub(super) const FEW: usize = 12;

/// The pace of the work, if either end's blocks collide. An unrolled loop then loses a fifth or more.
#[inline(always)]
pub(super) fn of_colliding(work: &Work<'_>) -> Option<Pace> {
    let (block, count) = (work.guide.block(), work.count());
    let [target, source] = [work.target, work.source].map(|layout| layout.map_or(0, stride));
    // Pacing repays a call that takes no shortcut, sooner for stores than for loads.
    if count > 16 && collides(target, block, true) && !stays_in_l1(count, target) {
        return Some(for_stores(work, target, source));
    }
    let is_many = count >= if block <= 16 { 64 } else { 256 };
    (is_many && collides(source, block, false) && !stays_in_l1(count, source))
        .then_some(Pace::OneByOne)
}

/// Whether such blocks crowd into a few cache sets on any known CPU.
#[inline(always)]
pub(super) fn may_collide(stride: isize, block: usize) -> bool {
    stride != 0 && stride % 1024 == 0 && block <= 320
}

#[inline(always)]
fn collides(stride: isize, block: usize, written: bool) -> bool {
    let period = match block {
        ..=LINE if written || block <= 8 => 1024,
        ..=LINE => 2048,
        _ if block <= CpuProfile::active().max_colliding[0] => 2048,
        _ if written && block <= CpuProfile::active().max_colliding[1] => 4096,
        _ => return false,
    };
    stride != 0 && stride & (period - 1) == 0
}

/// Whether the cache sets that `count` colliding blocks share are known to hold them all.
#[inline]
fn stays_in_l1(count: usize, stride: isize) -> bool {
    let sets = PAGE >> (stride | PAGE as isize).trailing_zeros();
    count <= CpuProfile::active().l1_ways * sets
}

/// Takes the strides of the target, whose blocks collide, and of the source.
fn for_stores(work: &Work<'_>, target: isize, source: isize) -> Pace {
    let (profile, block, copies) = (CpuProfile::active(), work.guide.block(), work.copies());
    let is_paged = |stride: isize| stride != 0 && stride % 4096 == 0;
    let drains = copies && block <= profile.max_drained[usize::from(!is_paged(target))];
    // Beyond the TLB's reach, overlapping the page walks matters more to a copy.
    let walks = copies && work.count() > 1536 && target.unsigned_abs() >= PAGE;
    match () {
        () if !profile.bursts => Pace::OneByOne,
        () if drains => Pace::Drained,
        () if block > LINE && is_paged(target) => Pace::BurstsOf4,
        () if block > LINE => Pace::BurstsOf8,
        () if walks => Pace::OneByOne,
        () if !is_paged(target) && !is_paged(source) => Pace::BurstsOf16,
        () if copies => Pace::BurstsOf8,
        () => Pace::BurstsOf6,
    }
}

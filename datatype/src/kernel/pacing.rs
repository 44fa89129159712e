//! When and how to hold the core back, for strides that crowd into a few cache sets.

use super::batch::Plane;
use super::policy::{LINE, PAGE};
use crate::CpuProfile;

/// No more blocks than these need pacing, and a burst that drains has as many.
const FEW: usize = 12;

/// Whether blocks at this stride crowd into a few cache sets. An unrolled loop then loses a fifth
/// or more.
#[inline(always)]
pub(super) fn collides(stride: isize, block: usize, written: bool) -> bool {
    let period = match block {
        ..=LINE if written || block <= 8 => 1024,
        ..=LINE => 2048,
        _ if block <= CpuProfile::active().max_colliding[0] => 2048,
        _ if written && block <= CpuProfile::active().max_colliding[1] => 4096,
        _ => return false,
    };
    stride != 0 && stride & (period - 1) == 0
}

/// How many blocks that collide in the target to have under way at once.
#[inline]
pub(super) fn burst(plane: &Plane, only_written: bool) -> usize {
    let blocks = plane.count * plane.rows;
    let every = |stride: isize, bytes: isize| stride != 0 && stride % bytes == 0;
    // Beyond the TLB's reach, overlapping the page walks matters more to a copy.
    let walks = only_written && blocks > 1536 && plane.target.stride.unsigned_abs() >= PAGE;
    if blocks <= FEW || !CpuProfile::active().bursts || stays_in_l1(blocks, plane.target.stride) {
        usize::MAX
    } else if drains(plane, only_written) {
        FEW
    } else if plane.block > LINE {
        if every(plane.target.stride, 4096) { 4 } else { 8 }
    } else if walks {
        usize::MAX
    } else if every(plane.target.stride, 4096) || every(plane.source.stride, 4096) {
        if only_written { 8 } else { 6 }
    } else if every(plane.target.stride, 1024) {
        16
    } else {
        usize::MAX
    }
}

/// Whether the cache sets that `count` colliding blocks share are known to hold them all.
#[inline]
pub(super) fn stays_in_l1(count: usize, stride: isize) -> bool {
    let sets = PAGE >> (stride | PAGE as isize).trailing_zeros();
    count <= CpuProfile::active().l1_ways * sets
}

/// Whether a [`burst`] ends by waiting for its stores, and not just its loads.
#[inline]
pub(super) fn drains(plane: &Plane, only_written: bool) -> bool {
    let longest = CpuProfile::active().max_drained[usize::from(plane.target.stride % 4096 != 0)];
    only_written && plane.block <= longest
}

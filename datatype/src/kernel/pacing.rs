//! When and how to hold the core back, for strides that crowd into a few cache sets.

use super::batch::Plane;
use super::policy::{LINE, PAGE};
use super::{is_amd, is_zen5};

/// The lines in one set of Zen 5's L1.
const WAYS: usize = 12;

/// Whether blocks at this stride crowd into a few cache sets. An unrolled loop then loses a fifth
/// or more.
#[inline(always)]
pub(super) fn collides(stride: isize, block: usize, written: bool) -> bool {
    let period = match block {
        ..=LINE if written || block <= 8 => 1024,
        ..=LINE => 2048,
        ..=192 if is_zen5() => 2048,
        ..=320 if written && is_zen5() => 4096,
        _ => return false,
    };
    stride != 0 && stride & (period - 1) == 0
}

/// How many blocks that collide in the target to have under way at once. AMD's cores run so far
/// ahead that they evict a line before they are done with it, which takes up to three times as long.
#[inline]
pub(super) fn burst(plane: &Plane, only_written: bool) -> usize {
    let blocks = plane.count * plane.rows;
    let every = |stride: isize, bytes: isize| stride != 0 && stride % bytes == 0;
    // Beyond the TLB's reach, overlapping the page walks matters more to a copy.
    let walks = only_written && blocks > 1536 && plane.target.stride.unsigned_abs() >= PAGE;
    if blocks <= WAYS || !is_amd() || stays_in_l1(blocks, plane.target.stride) {
        usize::MAX
    } else if drains(plane, only_written) {
        WAYS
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
    count <= WAYS * sets && is_zen5()
}

/// Whether a [`burst`] ends by waiting for its stores, and not just its loads. On Zen 5 that is up
/// to three times as fast.
#[inline]
pub(super) fn drains(plane: &Plane, only_written: bool) -> bool {
    let longest = if plane.target.stride % 4096 == 0 { 2 * LINE } else { LINE };
    only_written && plane.block <= longest && is_zen5()
}

/// How often to hold the core back after each block that collides only where it is read. That has
/// the purpose of a [`burst`], and gains a third more, since the core never drains.
#[inline]
pub(super) fn throttles(plane: &Plane) -> usize {
    let blocks = plane.count * plane.rows;
    let wanted = match plane.source.stride {
        _ if blocks <= WAYS || !is_amd() => 0,
        stride if stride % 4096 == 0 && plane.block <= 2 * LINE => 2,
        stride => usize::from(stride % 2048 == 0),
    };
    // Zen 5 copes better while the pages are within its TLB's easy reach.
    wanted.saturating_sub(usize::from(blocks < 1024 && plane.block <= LINE && is_zen5()))
}

/// Keeps later instructions from starting before earlier ones are done.
#[inline(always)]
pub(super) fn await_loads() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: x86-64 always has this instruction, which changes no state.
    unsafe {
        std::arch::x86_64::_mm_lfence();
    }
}

/// Waits until earlier stores have reached the cache. `mfence` takes twice as long.
#[inline(always)]
pub(super) fn await_stores() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: the top of the stack is writable, and keeps its value.
    unsafe {
        std::arch::asm!("lock or dword ptr [rsp], 0");
    }
}

/// Fills a sixteenth of the core's window of instructions, so that it runs less far ahead.
#[inline(always)]
pub(super) fn throttle() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: these instructions do nothing.
    unsafe {
        std::arch::asm!(".rept 18", "nop", ".endr", options(nomem, nostack, preserves_flags));
    }
}

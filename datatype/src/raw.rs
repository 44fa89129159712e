//! Unchecked entry points for Sateen's transport. Not a stable interface.
//!
//! # The contract of every kernel here
//! - `range` is in elements, and within each layout. An empty one touches nothing, and its
//!   pointers may be null.
//! - A pointer beside a layout is that layout's base. It need not be valid itself, but the
//!   range's blocks from it must be, within one allocation. Gaps between them may be read, though
//!   never on a page that no block touches, and are never written.
//! - A packed pointer is at the range's first element and is valid for the whole range.
//! - Layouts and [`Combine`] have the same primitive. Any alignment will do.
//! - If what is read overlaps what is written, the values written are unspecified.

use std::ops::Range;

pub use crate::error::{Class, Failure};
use crate::kernel::{self, Kernel, Placed};
pub use crate::kernel::{TACTICS, copy_non_temporal, finish_non_temporal, force_tactic};
pub use crate::layout::{
    Shortcut, Way, is_aligned, paired_list, refill, slice, wire_len, write_wire,
};
use crate::{Block, Combine, Layout, Op, Primitive, layout::DescriptorKind};

/// Copies `range` of the layout at `source` to `packed`.
///
/// # Safety
/// The [module's contract](self).
#[inline]
pub unsafe fn pack(packed: *mut u8, source: *const u8, layout: &Layout, range: Range<usize>) {
    // SAFETY: the caller's contract.
    unsafe { Kernel::copy().gather(packed, Placed::new(source, layout), layout.byte_range(range)) }
}

/// Copies `packed` to `range` of the layout at `target`.
///
/// # Safety
/// The [module's contract](self).
#[inline]
pub unsafe fn unpack(target: *mut u8, layout: &Layout, packed: *const u8, range: Range<usize>) {
    // SAFETY: the caller's contract.
    unsafe { Kernel::copy().scatter(Placed::new(target, layout), packed, layout.byte_range(range)) }
}

/// The function that packs or unpacks all of this layout or a clone, if one has been found. Calling it
/// needs the [module's contract](self). That there is one implies that `SATEEN_SIMD` is valid.
#[inline(always)]
pub fn shortcut(layout: &Layout, way: Way) -> Option<Shortcut> {
    layout.memo().shortcut(way)
}

/// Looks for the [`shortcut`] of a contiguous layout. The others find theirs as they are used, but
/// most contiguous ones live for just one call.
#[inline]
pub fn expect_reuse(layout: &Layout, way: Way) {
    if is_contiguous(layout) {
        kernel::shortcut::find_for_block(layout, way);
    }
}

/// Combines `packed` into `range` of the layout at `target`.
///
/// # Safety
/// The [module's contract](self).
#[inline]
pub unsafe fn accumulate_packed(
    target: *mut u8,
    layout: &Layout,
    packed: *const u8,
    range: Range<usize>,
    combine: &Combine,
) {
    let (target, bytes) = (Placed::new(target, layout), layout.byte_range(range));
    // SAFETY: the caller's contract.
    unsafe { Kernel::combine(combine).scatter(target, packed, bytes) }
}

/// Copies `range` of one layout to the same range of another.
///
/// # Safety
/// The [module's contract](self).
#[inline(always)]
pub unsafe fn copy(
    target: *mut u8,
    target_layout: &Layout,
    source: *const u8,
    source_layout: &Layout,
    range: Range<usize>,
) {
    let (target, source) = (Placed::new(target, target_layout), Placed::new(source, source_layout));
    // SAFETY: the caller's contract.
    unsafe { Kernel::copy().transfer(target, source, target_layout.byte_range(range)) }
}

/// Combines `range` of one layout into the same range of another.
///
/// # Safety
/// The [module's contract](self).
#[inline(always)]
pub unsafe fn accumulate(
    target: *mut u8,
    target_layout: &Layout,
    source: *const u8,
    source_layout: &Layout,
    range: Range<usize>,
    combine: &Combine,
) {
    let (target, source) = (Placed::new(target, target_layout), Placed::new(source, source_layout));
    // SAFETY: the caller's contract.
    unsafe { Kernel::combine(combine).transfer(target, source, target_layout.byte_range(range)) }
}

/// [`accumulate_packed`] that also packs into `previous` the value that each operand met. An
/// element that repeats gives its value after the earlier updates.
///
/// # Safety
/// The [module's contract](self).
pub unsafe fn fetch_accumulate(
    target: *mut u8,
    layout: &Layout,
    operands: *const u8,
    previous: *mut u8,
    range: Range<usize>,
    combine: &Combine,
) {
    let (target, bytes) = (Placed::new(target, layout), layout.byte_range(range));
    // SAFETY: the caller's contract.
    unsafe { Kernel::combine(combine).fetch_and_scatter(target, operands, previous, bytes) }
}

/// Combines one element into another.
///
/// # Safety
/// Each pointer is valid for one element of `combine`'s primitive.
#[inline(always)]
pub unsafe fn combine_one(target: *mut u8, operand: *const u8, combine: &Combine) {
    // SAFETY: the caller's contract.
    unsafe { fetch_one(target, operand, std::ptr::null_mut(), combine) }
}

/// [`combine_one`] that then stores the old value at `previous`, which may be null or `operand`.
///
/// # Safety
/// Each pointer is valid for one element of `combine`'s primitive.
#[inline(always)]
pub unsafe fn fetch_one(target: *mut u8, operand: *const u8, previous: *mut u8, combine: &Combine) {
    // Counters and scalar sums are most single elements, and cost less than a kernel's look-up.
    let is_real = match (combine.op(), combine.primitive(), combine.is_scaled()) {
        (Op::Sum, Primitive::I64 | Primitive::U64, false) => false,
        (Op::Sum, Primitive::F64, false) => true,
        // SAFETY: the caller's contract.
        _ => return unsafe { Kernel::combine(combine).one(target, operand, previous) },
    };
    let [target, operand, previous] =
        [target, operand.cast_mut(), previous].map(<*mut u8>::cast::<u64>);
    // SAFETY: these elements have 8 bytes.
    unsafe {
        let (old, operand) = (target.read_unaligned(), operand.read_unaligned());
        target.write_unaligned(match is_real {
            true => (f64::from_bits(old) + f64::from_bits(operand)).to_bits(),
            false => old.wrapping_add(operand),
        });
        if !previous.is_null() {
            previous.write_unaligned(old);
        }
    }
}

/// [`fetch_accumulate`] by one lock-free, acquire-release CPU atomic for each element. Null
/// `operands` only read, and a null `previous` fetches nothing.
///
/// # Safety
/// The [module's contract](self). The target's elements have at most 8 bytes and are aligned to
/// their size.
pub unsafe fn atomic_accumulate(
    target: *mut u8,
    layout: &Layout,
    operands: *const u8,
    previous: *mut u8,
    range: Range<usize>,
    combine: &Combine,
) {
    let (target, bytes) = (Placed::new(target, layout), layout.byte_range(range));
    // SAFETY: the caller's contract.
    unsafe { kernel::accumulate_atomically(target, operands, previous, bytes, combine) }
}

/// Whether the layout is empty or one block, which then starts at `bounds().start`.
#[inline]
pub fn is_contiguous(layout: &Layout) -> bool {
    layout.kind() == DescriptorKind::Contiguous
}

/// Whether the layout is a list, which runs faster whole than in parts once it is used repeatedly.
#[inline]
pub fn is_list(layout: &Layout) -> bool {
    layout.list().is_some()
}

/// False only if no byte is touched twice. The first call on a shuffled list sorts a copy of it.
#[inline]
pub fn may_repeat(layout: &Layout) -> bool {
    !is_contiguous(layout) && layout.may_repeat()
}

/// Bounds that cover `range`: exact, except in a list that does not ascend; `0..0` if it is empty.
#[inline]
pub fn bounds_of(layout: &Layout, range: Range<usize>) -> Range<i64> {
    layout.bounds_of(layout.byte_range(range.start..range.end.min(layout.elements())))
}

/// The merged blocks from element `first` on, with the first cut there.
pub fn blocks_from(layout: &Layout, first: usize) -> impl Iterator<Item = Block> {
    layout.merged_blocks(layout.byte_range(first.min(layout.elements())..layout.elements()))
}

/// For a list, a number that only its clones share in this process.
#[inline]
pub fn list_id(layout: &Layout) -> Option<u64> {
    layout.list().map(|list| list.id())
}

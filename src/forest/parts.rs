//! A group's layouts, packed one after another.

use std::ops::Range;

use sateen_datatype::{Layout, raw};
use sateen_transport::{Result, refuse};

use super::graph::total_bytes;

/// The parts that some `bytes` of a packed body touch: each with the elements among those bytes,
/// and the byte of the body at which they begin.
#[inline]
pub(super) fn parts_within(
    parts: &[Layout],
    bytes: Range<usize>,
) -> impl Iterator<Item = (&Layout, Range<usize>, usize)> {
    let mut end = 0;
    parts.iter().filter_map(move |part| {
        let start = end;
        end += part.bytes();
        let (from, to) = (bytes.start.max(start), bytes.end.min(end));
        let shift = part.primitive().size().trailing_zeros();
        (from < to).then(|| (part, (from - start) >> shift..(to - start) >> shift, from))
    })
}

/// Packs some `bytes` of the `parts` at `source`.
///
/// # Safety
/// The source is valid for every part, the range splits no element, and `packed` has room for it.
#[inline]
pub(super) unsafe fn pack_within(
    packed: *mut u8,
    (source, parts): (*const u8, &[Layout]),
    bytes: Range<usize>,
) {
    for (part, elements, at) in parts_within(parts, bytes.clone()) {
        // SAFETY: as the caller promises.
        unsafe { raw::pack(packed.add(at - bytes.start), source, part, elements) };
    }
}

/// Appends all the `parts` at `source` to `packed`.
///
/// # Safety
/// The source is valid for every part.
#[inline]
pub(super) unsafe fn append_parts(
    packed: &mut Vec<u8>,
    source: *const u8,
    parts: &[Layout],
) -> Result<()> {
    let bytes = total_bytes(parts);
    reserve(packed, bytes)?;
    // SAFETY: the caller vouches for the source, and there is room for every part.
    unsafe {
        pack_within(packed.as_mut_ptr().add(packed.len()), (source, parts), 0..bytes);
        packed.set_len(packed.len() + bytes);
    }
    Ok(())
}

/// Lets `items` take `count` more, so that too many is an error and not an abort.
#[inline]
pub(super) fn reserve<T>(items: &mut Vec<T>, count: usize) -> Result<()> {
    if items.try_reserve(count).is_err() {
        refuse!(
            System,
            "cannot allocate {} bytes to pack into",
            count.saturating_mul(size_of::<T>())
        );
    }
    Ok(())
}

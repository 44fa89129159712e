//! The passes over a whole list that construction makes. A layout used once pays for each, so they
//! are few, free of branches, and written for the compiler to vectorize.

use super::list::Number;
use crate::simd::vectorized;

/// What one pass learns about a table.
pub(super) struct Summary {
    /// The lowest offset.
    pub low: i64,
    /// The highest end.
    pub high: i64,
    /// How many blocks start where the one before ends.
    pub touching: usize,
    /// Whether no block starts before the end of the one before.
    pub ascending: bool,
    /// The bits in which any offset differs from the first.
    pub offset_bits: i64,
    /// The length of every block, if they are equal.
    pub block: Option<usize>,
}

/// Appends `(displacement - displacements[0]) << shift` for each; false if one did not fit.
pub(super) fn narrow_offsets(offsets: &mut Vec<i32>, displacements: &[i64], shift: u32) -> bool {
    let (first, limit) = (displacements[0], 1i64 << (31 - shift));
    let bits = vectorized(
        #[inline(always)]
        move || {
            let mut bits = 0;
            append(offsets, displacements, |displacement| {
                let relative = displacement.wrapping_sub(first);
                bits |= relative.wrapping_add(limit);
                (relative as i32) << shift
            });
            bits
        },
    );
    (bits as u64) < 2 * limit as u64
}

/// Appends 0 and the running totals of `block << shift`; false if one is empty or does not fit.
pub(super) fn narrow_starts(starts: &mut Vec<i32>, blocks: &[usize], shift: u32) -> bool {
    let limit = i32::MAX as usize >> shift;
    let bits = vectorized(
        #[inline(always)]
        || blocks.iter().fold(0, |bits, block| bits | block.wrapping_sub(1)),
    );
    if bits >= limit || blocks.len() > limit {
        return false;
    }
    let mut total = 0u64;
    starts.push(0);
    append(starts, blocks, |block| {
        total += block as u64;
        (total << shift) as i32
    });
    total <= limit as u64
}

/// `extend` into room that is already reserved, in a form that is sure to be inlined.
#[inline(always)]
fn append<T: Copy, N>(numbers: &mut Vec<N>, items: &[T], mut convert: impl FnMut(T) -> N) {
    let room = &mut numbers.spare_capacity_mut()[..items.len()];
    for (slot, &item) in room.iter_mut().zip(items) {
        slot.write(convert(item));
    }
    // SAFETY: the loop has just set this many more.
    unsafe { numbers.set_len(numbers.len() + items.len()) };
}

/// Summarizes at least one block of `block` bytes; `None` if the total or an end does not fit `N`.
pub(super) fn equal_blocks<N: Number>(offsets: &[N], block: usize) -> Option<Summary> {
    let fits = |value: &i64| *value <= N::MAX.into();
    i64::try_from(offsets.len().checked_mul(block)?).ok().filter(fits)?;
    let (first, length) = (offsets[0], N::truncate(block as i64));
    let (low, high, bits, touching, backward) = vectorized(
        #[inline(always)]
        move || {
            let (mut low, mut high, mut bits) = (first, first, N::zeroed());
            let (mut touching, mut backward) = (N::zeroed(), N::zeroed());
            for (&before, &offset) in offsets.iter().zip(&offsets[1..]) {
                let end = before.wrapping_add(length);
                (low, high, bits) = (low.min(offset), high.max(offset), bits | (offset ^ first));
                touching = count(touching, offset == end);
                backward = count(backward, offset < end);
            }
            (low, high, bits, touching, backward)
        },
    );
    Some(Summary {
        low: low.into(),
        high: high.into().checked_add(block as i64).filter(fits)?,
        touching: touching.into() as usize,
        ascending: backward == N::zeroed(),
        offset_bits: bits.into(),
        block: Some(block),
    })
}

/// Summarizes at least one block. `None` if an end does not fit `N`, or unless `starts` rises from
/// 0 by multiples of `size`.
pub(super) fn ragged_blocks<N: Number>(
    offsets: &[N],
    starts: &[N],
    size: usize,
) -> Option<Summary> {
    let (zero, first, last) = (N::zeroed(), offsets[0], offsets.len() - 1);
    vectorized(
        #[inline(always)]
        move || {
            let (mut low, mut high, mut bits) = (N::MAX, N::MIN, zero);
            let (mut touching, mut backward, mut invalid) = (zero, zero, zero);
            let (mut start_bits, mut uneven, first_length) = (zero, zero, starts[1]);
            let mut visit = |offset: N, start: N, next_start: N| {
                let length = next_start.wrapping_sub(start);
                let end = offset.wrapping_add(length);
                (low, high, bits) = (low.min(offset), high.max(end), bits | (offset ^ first));
                // The sign bit is set by a length below 1, or by an end that wraps.
                invalid = invalid | length.wrapping_sub(N::truncate(1)) | ((end | offset) ^ offset);
                start_bits = start_bits | next_start;
                uneven = uneven | length.wrapping_sub(first_length);
                end
            };
            let (these, nexts) = (&offsets[..last], &offsets[1..][..last]);
            let (begins, ends) = (&starts[..last], &starts[1..][..last]);
            for index in 0..last {
                let end = visit(these[index], begins[index], ends[index]);
                touching = count(touching, nexts[index] == end);
                backward = count(backward, nexts[index] < end);
            }
            visit(offsets[last], starts[last], starts[last + 1]);
            let whole_elements = start_bits.into() & (size as i64 - 1) == 0;
            (starts[0] == zero && (invalid | start_bits) >= zero && whole_elements).then(|| {
                Summary {
                    low: low.into(),
                    high: high.into(),
                    touching: touching.into() as usize,
                    ascending: backward == zero,
                    offset_bits: bits.into(),
                    block: (uneven == zero).then_some(first_length.into() as usize),
                }
            })
        },
    )
}

/// Counting vectorizes where a flag would not.
#[inline(always)]
fn count<N: Number>(so_far: N, condition: bool) -> N {
    so_far.wrapping_add(N::truncate(condition.into()))
}

/// How many leading pairs of `left` and `right` satisfy `test`. It stops soon after the first
/// failure, so an irregular list costs next to nothing.
#[inline(always)]
pub(super) fn leading_pairs<T: Copy>(
    left: &[T],
    right: &[T],
    test: impl Fn(T, T) -> bool,
) -> usize {
    const TILE: usize = 64;
    let tiles = left.as_chunks::<TILE>().0.iter().zip(right.as_chunks::<TILE>().0);
    let passed = vectorized(
        #[inline(always)]
        || {
            let mut passed = 0;
            for (left, right) in tiles {
                let mut all = true;
                for index in 0..TILE {
                    all &= test(left[index], right[index]);
                }
                if !all {
                    break;
                }
                passed += TILE;
            }
            passed
        },
    );
    let rest = left[passed..].iter().zip(&right[passed..]);
    passed + rest.take_while(|&(&left, &right)| test(left, right)).count()
}

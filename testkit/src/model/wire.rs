//! What must hold for any bytes given as a layout's wire form. The datatype tests and the fuzzer run it.

use std::ops::Range;
use std::ptr::null_mut;

use sateen_datatype::{Combine, ErrorKind, Layout, Op, raw};

use super::arena::Arena;
use super::arithmetic::{apply, combines};
use crate::Noise;

// These keep each input quick, since 40 bytes can describe 10^18 blocks.
const MAX_ELEMENTS: usize = 700;
const MAX_BLOCKS: usize = 300;
/// The span of an arena, and the pages of it that are touched.
const MAX_SPAN: u64 = 1 << 34;
const MAX_PAGES: usize = 24;

/// Panics unless `bytes` are refused, or give a layout on which a kernel does what they say.
pub fn check(bytes: &[u8]) {
    let layout = match Layout::from_bytes(bytes) {
        Ok(layout) => layout,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::Format, "{error}"),
    };
    check_description(&layout);
    let model = Model::read(bytes, layout.primitive().size());
    assert_eq!(layout.elements() as i128, model.elements());
    if layout.is_empty() {
        return;
    }

    // The choices below come from the bytes, so that an input is just a wire form.
    let seed = bytes.iter().fold(0, |seed, &byte| Noise(seed ^ u64::from(byte)).bits());
    let noise = &mut Noise(seed);
    let last_start = layout.elements().saturating_sub(MAX_ELEMENTS);
    let first = [0, 0, last_start, noise.below(layout.elements())][noise.below(4)];
    let offsets = model.offsets(first..layout.elements().min(first + MAX_ELEMENTS));
    let range = first..first + offsets.len();
    check_queries(&layout, &range, &offsets);
    check_kernel(&layout, range, &offsets, noise);
}

/// Panics unless `layout` is consistent in itself, and survives its wire form.
pub fn check_description(layout: &Layout) {
    let (bounds, size) = (layout.bounds(), layout.primitive().size());
    let tail = raw::blocks_from(layout, layout.elements().saturating_sub(3));
    for block in layout.blocks().take(MAX_BLOCKS).chain(tail) {
        assert!(block.bytes > 0 && block.bytes % size == 0);
        assert!(bounds.start <= block.offset && block.offset + block.bytes as i64 <= bounds.end);
    }
    if layout.block_count() <= MAX_BLOCKS {
        assert_eq!(layout.blocks().count(), layout.block_count());
        assert_eq!(layout.blocks().map(|block| block.bytes).sum::<usize>(), layout.bytes());
    }
    let again = Layout::from_bytes(&layout.to_bytes()).expect("a layout's own wire form");
    assert_eq!(again.to_bytes(), layout.to_bytes());
}

/// The answers that bounds checks, locks and the choice of path rest on.
fn check_queries(layout: &Layout, range: &Range<usize>, offsets: &[i64]) {
    let (size, all) = (layout.primitive().size() as i64, layout.bounds());
    let part = raw::bounds_of(layout, range.clone());
    let mut sorted = offsets.to_vec();
    sorted.sort_unstable();
    let touched = sorted[0]..sorted[sorted.len() - 1] + size;
    assert!(all.start <= part.start && part.start <= touched.start);
    assert!(touched.end <= part.end && part.end <= all.end);
    assert!(range.len() < layout.elements() || touched == all);
    assert!(raw::may_repeat(layout) || sorted.windows(2).all(|pair| pair[0] + size <= pair[1]));
    assert!(!raw::is_aligned(layout) || offsets.iter().all(|offset| offset % size == 0));
}

/// Runs one kernel on `range`, whose elements lie at `offsets`, in memory that has no other pages.
fn check_kernel(layout: &Layout, range: Range<usize>, offsets: &[i64], noise: &mut Noise) {
    let (primitive, count) = (layout.primitive(), offsets.len());
    let atomic = raw::is_aligned(layout) && primitive.size() <= 8 && noise.below(8) == 0;
    let near: Vec<i64> = offsets.iter().map(|offset| offset - offsets[0]).collect();
    let mut target = if atomic { Arena::aligned } else { Arena::new }(primitive, &near, noise);
    let base = target.base().wrapping_offset(offsets[0].wrapping_neg() as isize);
    let mut operands = Arena::packed(primitive, count, noise);
    let mut previous = None;
    let all = combines(primitive, noise);
    let mut combine = Some(all[noise.below(all.len())]);
    let replace = Combine::new(primitive, Op::Replace).ok();

    let mut results = || previous.insert(Arena::packed(primitive, count, &mut Noise(0))).base();
    let row = Layout::contiguous(primitive, range.end).expect("no longer than the layout");
    let row_base = |packed: *mut u8| packed.wrapping_sub(range.start * primitive.size());
    if count == layout.elements() && noise.below(2) == 0 {
        // SAFETY: the arena holds the whole layout.
        unsafe { teach(layout, base, 6) };
    }
    let (from, part, how) = (operands.base(), range.clone(), &combine.unwrap());
    // SAFETY: the arenas hold the range's elements, and `row` counts from before the packed ones.
    unsafe {
        match noise.below(8) {
            kernel if atomic => {
                let results = if kernel % 2 == 0 { results() } else { null_mut() };
                raw::atomic_accumulate(base, layout, from, results, part, how)
            }
            0 => (combine, ()) = (None, raw::pack(results(), base, layout, part)),
            1 => (combine, ()) = (None, raw::copy(row_base(results()), &row, base, layout, part)),
            2 => (combine, ()) = (replace, raw::unpack(base, layout, from, part)),
            3 => (combine, ()) = (replace, raw::copy(base, layout, row_base(from), &row, part)),
            4 => raw::accumulate(base, layout, row_base(from), &row, part, how),
            5 => raw::fetch_accumulate(base, layout, from, results(), part, how),
            _ => raw::accumulate_packed(base, layout, from, part, how),
        }
    }
    for index in 0..count {
        if let Some(previous) = &mut previous {
            previous.model(index).copy_from_slice(target.model(index));
        }
        if combine.is_some_and(|how| !apply(&how, target.model(index), operands.model(index))) {
            return;
        }
    }
    target.check("the target");
    operands.check("the operands");
    previous.inspect(|previous| previous.check("the results"));
}

/// Packs and unpacks a layout, so that it learns shortcuts and schedules, and changes no byte.
///
/// # Safety
/// The layout's blocks from `base` are accessible.
pub unsafe fn teach(layout: &Layout, base: *mut u8, times: usize) {
    let (mut packed, all) = (vec![0; layout.bytes()], 0..layout.elements());
    for _ in 0..times {
        // SAFETY: the caller's contract, and the vector holds the packed data.
        unsafe {
            raw::pack(packed.as_mut_ptr(), base, layout, all.clone());
            raw::unpack(base, layout, packed.as_ptr(), all.clone());
        }
    }
}

/// A valid wire form, read as `docs/layouts.md` says by code that shares nothing with the parser.
struct Model {
    form: u8,
    size: i128,
    origin: i128,
    block: i128,
    body: Vec<i128>,
}

impl Model {
    fn read(bytes: &[u8], size: usize) -> Self {
        let number = |bytes: &[u8]| match bytes.try_into() {
            Ok(narrow) => i128::from(i32::from_le_bytes(narrow)),
            Err(_) => i64::from_le_bytes(bytes.try_into().unwrap()).into(),
        };
        let (origin, block) = (number(&bytes[8..16]), number(&bytes[16..24]));
        let body = bytes[24..].chunks(bytes[3].into()).map(number).collect();
        Self { form: bytes[2], size: size as i128, origin, block, body }
    }

    fn elements(&self) -> i128 {
        let bytes = match self.form {
            0 => self.body.iter().step_by(2).product::<i128>() * self.block,
            1 => self.body.len() as i128 * self.block,
            _ => self.body[self.body.len() - 1],
        };
        bytes / self.size
    }

    fn offset(&self, element: usize) -> i64 {
        let byte = element as i128 * self.size;
        let offset = match self.form {
            0 => {
                let step = |(offset, rest), level: &[i128]| {
                    (offset + rest % level[0] * level[1], rest / level[0])
                };
                self.body.chunks(2).fold((byte % self.block, byte / self.block), step).0
            }
            1 => self.body[(byte / self.block) as usize] + byte % self.block,
            _ => {
                let (offsets, starts) = self.body.split_at(self.body.len() / 2);
                let block = starts.partition_point(|&start| start <= byte) - 1;
                offsets[block] + byte - starts[block]
            }
        };
        (self.origin + offset).try_into().expect("an offset that fits")
    }

    /// The offsets of as much of `range` as an arena can hold.
    fn offsets(&self, range: Range<usize>) -> Vec<i64> {
        let (first, mut pages) = (self.offset(range.start), Vec::new());
        let fits = |offset: &i64| {
            if !pages.contains(&(offset >> 12)) {
                pages.push(offset >> 12);
            }
            pages.len() <= MAX_PAGES && offset.abs_diff(first) <= MAX_SPAN
        };
        range.map(|element| self.offset(element)).take_while(fits).collect()
    }
}

//! Kernels that permute and mask, written once over [`Vector`].

#[cfg(test)]
pub(super) mod tests;

use super::batch::{Plane, Ragged, each_ragged};
use super::chunk::{Action, Chunk, Copying};
use super::functions::Kernel;
use super::general;
use super::instructions::keep_loop;
use super::places::{Places, Strided};
use super::tactic::Tactic;
use super::vector::Vector;
use crate::CpuProfile;

/// Fewer blocks than these do not repay working out permutes.
pub(super) const MIN_PERMUTED: usize = 512;
/// The longest stride of which the widest vector holds two.
pub(super) const WIDEST_PERMUTED: usize = 32;
/// The most vectors of spread data that one vector of packed data may span.
const MAX_SPREAD: usize = 4;
/// The bytes in the widest vector.
const WIDEST: usize = 64;
/// Fewer blocks in a row are quicker one by one.
const MIN_IN_ROW: usize = 32;
/// Fewer blocks in a row do not repay aligning its vectors. No step has more.
const MIN_ALIGNED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    /// From spread to packed.
    Gather,
    /// From packed to spread.
    Scatter,
    /// Between two sides with the same stride.
    Parallel,
}

/// Blocks that ascend so closely that a vector holds several.
#[derive(Clone, Copy)]
pub(super) struct SmallStride {
    direction: Direction,
    block: u8,
    stride: u8,
}

impl SmallStride {
    #[inline(always)]
    pub fn of<A: Action>(plane: &Plane) -> Option<Self> {
        let Plane { target, source, .. } = *plane;
        if plane.count < MIN_IN_ROW || plane.count * plane.rows < MIN_PERMUTED {
            return None;
        }
        let block = plane.block as isize;
        let (direction, stride) = match (target.stride, source.stride) {
            (packed, stride) if packed == block && A::COPIES => (Direction::Gather, stride),
            (stride, packed) if packed == block => (Direction::Scatter, stride),
            (stride, same) if stride == same => (Direction::Parallel, stride),
            _ => return None,
        };
        let small = block < stride && stride <= WIDEST_PERMUTED as isize;
        small.then_some(Self { direction, block: block as u8, stride: stride as u8 })
    }

    pub fn is_gather(self) -> bool {
        self.direction == Direction::Gather
    }

    /// The blocks in one step, which fit a vector if a side is packed, and the vectors they span.
    #[inline(always)]
    fn step<V: Vector>(self) -> (usize, usize) {
        let (block, stride) = (usize::from(self.block), usize::from(self.stride));
        let (packed, spread) = (V::BYTES / block, MAX_SPREAD * V::BYTES / stride);
        let most = if self.direction == Direction::Parallel { spread } else { packed.min(spread) };
        // Steps of whole vectors keep their alignment, and never store to a vector twice.
        let period = V::BYTES >> (stride | V::BYTES).trailing_zeros();
        let blocks = match self.direction {
            Direction::Gather => packed,
            _ if most >= period => most & !(period - 1),
            _ => most,
        };
        (blocks, (blocks.saturating_sub(1) * stride + block).div_ceil(V::BYTES))
    }

    /// How far before a step's first block its masked vectors start, if they are to be aligned in a
    /// target at `address`. Each store would otherwise straddle two lines, at up to half the speed.
    #[inline(always)]
    fn phase<A: Action, V: Vector>(self, address: usize) -> Option<usize> {
        let ((blocks, vectors), stride) = (self.step::<V>(), usize::from(self.stride));
        let phase = address & ((1 << (stride | V::BYTES).trailing_zeros()) - 1);
        let fits =
            blocks * stride == vectors * V::BYTES && phase + usize::from(self.block) <= stride;
        (!self.is_gather() && fits && phase.is_multiple_of(V::LANE.max(A::WIDTH))).then_some(phase)
    }

    /// A gather of one field in 2, 3 or 4 can load its vectors this far apart, so that no two
    /// blocks fall in the same lane. It then blends first, and needs only one permute.
    #[inline(always)]
    pub fn blending_pitch<V: Vector>(self) -> Option<usize> {
        let (block, stride) = (usize::from(self.block), usize::from(self.stride));
        match self.is_gather() && block.is_power_of_two() && 4 * block <= V::BYTES {
            true if stride == 3 * block => Some(V::BYTES),
            true if stride == 2 * block || stride == 4 * block => Some(V::BYTES - block),
            _ => None,
        }
    }

    /// Whether `V` can do this, and faster than a move for each block.
    #[inline(always)]
    pub fn suits<A: Action, V: Vector>(self) -> bool {
        let (blocks, vectors) = self.step::<V>();
        let whole_lanes =
            usize::from(self.block | self.stride).is_multiple_of(V::LANE.max(A::WIDTH));
        // A load waits for an earlier masked store in the same vector, even where the masks differ.
        let stalls = !A::COPIES && blocks * usize::from(self.stride) < vectors * V::BYTES;
        // Other lengths take two moves a block, at about half the cost again.
        let moves = if self.block.is_power_of_two() { 2 * blocks } else { 3 * blocks };
        let gains = match self.direction {
            // A core with wide moves loads two blocks sooner than one vector that straddles two lines.
            Direction::Gather if self.blending_pitch::<V>().is_some() => {
                let straddles = V::BYTES == WIDEST && CpuProfile::active().has_wide_moves;
                blocks >= 2 * vectors + usize::from(straddles)
            }
            // Plain moves of words share their stores too.
            Direction::Gather if matches!(self.block, 4 | 8) => blocks >= 3 * vectors,
            Direction::Gather => blocks >= 2 * vectors,
            _ => V::MASKS_MEMORY && moves > 6 * vectors && !stalls,
        };
        whole_lanes && vectors <= MAX_SPREAD && gains
    }
}

/// The permutes and masks of one step, for each vector of its spread data.
struct Plan<V: Vector> {
    /// For each lane of a permute's result, where it comes from.
    indices: [V::Register; MAX_SPREAD],
    /// The lanes that are blocks: after its permute in a plain gather, or else as they lie.
    masks: [V::Mask; MAX_SPREAD],
    blending_pitch: Option<usize>,
    /// How far before the first block the spread vectors start.
    phase: usize,
}

impl<V: Vector> Plan<V> {
    /// # Safety
    /// The CPU has `V`, which suits the shape, and `phase` is 0 or [the shape's](SmallStride::phase).
    #[inline(always)]
    unsafe fn new(shape: SmallStride, phase: usize) -> Self {
        let (mut indices, mut masks) = ([[0; WIDEST]; MAX_SPREAD], [[0; WIDEST]; MAX_SPREAD]);
        let (block, stride) = (usize::from(shape.block), usize::from(shape.stride));
        let blending_pitch = shape.blending_pitch::<V>();
        for number in 0..shape.step::<V>().0 {
            for within in (0..block).step_by(V::LANE) {
                let (packed, spread) = (number * block + within, phase + number * stride + within);
                let vector = spread / V::BYTES;
                let spread = spread - vector * blending_pitch.unwrap_or(V::BYTES);
                let (permute, to, from, masked) = match blending_pitch {
                    Some(_) => (0, packed, spread, spread),
                    None if shape.is_gather() => (vector, packed, spread, packed),
                    None => (vector, spread, packed, spread),
                };
                indices[permute][to] = (from / V::LANE) as u8;
                masks[vector][masked..masked + V::LANE].fill(0xff);
            }
        }
        // SAFETY: each array is as long as the widest vector, and the CPU has `V`.
        unsafe {
            let mut plan = Self {
                indices: [load::<V>(indices[0].as_ptr()); _],
                masks: [V::mask(load::<V>(masks[0].as_ptr())); _],
                blending_pitch,
                phase,
            };
            for vector in 1..MAX_SPREAD {
                plan.indices[vector] = load::<V>(indices[vector].as_ptr());
                plan.masks[vector] = V::mask(load::<V>(masks[vector].as_ptr()));
            }
            plan
        }
    }

    /// One step of a gather that blends.
    ///
    /// # Safety
    /// As [`run`](Self::run), for one step.
    #[inline(always)]
    unsafe fn blend<const N: usize>(&self, target: *mut u8, source: *const u8, pitch: usize) {
        // SAFETY: as for the other gather, in `run`.
        unsafe {
            let mut blended = load::<V>(source);
            for vector in 1..N {
                let spread = load::<V>(source.wrapping_add(vector * pitch));
                blended = V::select(self.masks[vector], spread, blended);
            }
            V::permute(blended, self.indices[0]).store(target);
        }
    }

    /// Runs `steps` steps of `blocks` blocks that span `N` vectors.
    ///
    /// # Safety
    /// The plan is for these sides, and each step's whole vectors end within the row on both.
    #[inline(always)]
    unsafe fn run<A: Action, const N: usize>(
        &self,
        (action, direction): (A, Direction),
        (mut target, mut source): (Strided, Strided),
        (steps, blocks): (usize, usize),
    ) {
        if A::COPIES
            && let Some(pitch) = self.blending_pitch
        {
            // A step is so short that a loop around each would be a third of its work.
            for _ in 0..steps / 2 {
                keep_loop();
                for _ in 0..2 {
                    // SAFETY: the caller's contract.
                    unsafe { self.blend::<N>(target.start, source.start, pitch) };
                    (target, source) = (target.skip(blocks), source.skip(blocks));
                }
            }
            if steps % 2 == 1 {
                // SAFETY: the caller's contract.
                unsafe { self.blend::<N>(target.start, source.start, pitch) };
            }
            return;
        }
        for _ in 0..steps {
            keep_loop();
            // SAFETY: gaps are shorter than a vector, so whole loads stay on pages that blocks
            // touch. A whole store is to packed data, whose excess the next step rewrites.
            unsafe {
                if A::COPIES && direction == Direction::Gather {
                    let mut packed = V::permute(load::<V>(source.start), self.indices[0]);
                    for vector in 1..N {
                        let spread = load::<V>(source.start.wrapping_add(vector * V::BYTES));
                        packed = V::select(
                            self.masks[vector],
                            V::permute(spread, self.indices[vector]),
                            packed,
                        );
                    }
                    packed.store(target.start);
                } else if V::MASKS_MEMORY {
                    let packed = load::<V>(source.start);
                    for vector in 0..N {
                        let (at, mask) =
                            ((vector * V::BYTES).wrapping_sub(self.phase), self.masks[vector]);
                        let mut lanes = match direction {
                            Direction::Parallel => {
                                V::load_masked(source.start.wrapping_add(at), mask)
                            }
                            _ => V::permute(packed, self.indices[vector]),
                        };
                        if !A::COPIES {
                            lanes = action.combine(
                                V::load_masked(target.start.wrapping_add(at), mask),
                                lanes,
                            );
                        }
                        V::store_masked(target.start.wrapping_add(at), mask, lanes);
                    }
                }
            }
            (target, source) = (target.skip(blocks), source.skip(blocks));
        }
    }
}

/// # Safety
/// `source` is valid for a vector.
#[inline(always)]
unsafe fn load<V: Vector>(source: *const u8) -> V::Register {
    // SAFETY: the caller's contract.
    unsafe { V::Register::compute(Copying, source, source) }
}

/// Runs most of each row by whole vectors, and its first and last blocks by plain moves.
///
/// # Safety
/// The plane is valid and has this shape. The CPU has `V`, which suits it. `kernel` is of the
/// action `A`.
#[inline(always)]
pub(super) unsafe fn small_stride<A: Action, V: Vector>(
    plane: &Plane,
    shape: SmallStride,
    kernel: Kernel<'_>,
) {
    let (blocks, vectors) = shape.step::<V>();
    // A step may start wherever this many blocks are left, which hold its whole vectors, spread
    // and packed. One more than its own also keeps the rest from being empty.
    let spread_reach = (vectors * V::BYTES - plane.block).div_ceil(shape.stride.into()) + 1;
    let reach = spread_reach.max(blocks.max(V::BYTES / plane.block) + 1);
    let phase =
        shape.phase::<A, V>(plane.target.start.addr()).filter(|_| plane.count >= MIN_ALIGNED);
    // SAFETY: the caller's contract, and `steps` keeps the vectors within each row.
    unsafe {
        let plan = Plan::<V>::new(shape, phase.unwrap_or(0));
        let work = (A::new(kernel.scale), shape.direction);
        let plainly = |(target, source): (Strided, Strided), count: usize| {
            let row = Plane { target, source, count, rows: 1, tactic: Tactic::PLAIN, ..*plane };
            (kernel.functions.rows)(&row, kernel)
        };
        for (target, source) in plane.rows() {
            let is_aligned =
                |&head: &usize| target.skip(head).start.addr() % V::BYTES == plan.phase;
            let head = phase.and_then(|_| (0..blocks).find(is_aligned)).unwrap_or(0);
            if head > 0 {
                plainly((target, source), head);
            }
            let sides = (target.skip(head), source.skip(head));
            let steps = (plane.count - head + blocks).saturating_sub(reach) / blocks;
            match vectors {
                1 => plan.run::<A, 1>(work, sides, (steps, blocks)),
                2 => plan.run::<A, 2>(work, sides, (steps, blocks)),
                3 => plan.run::<A, 3>(work, sides, (steps, blocks)),
                _ => plan.run::<A, MAX_SPREAD>(work, sides, (steps, blocks)),
            }
            let done = head + steps * blocks;
            plainly((target.skip(done), source.skip(done)), plane.count - done);
        }
    }
}

/// Copies each block of up to `VECTORS` vectors of 64 bytes, 1 or 2, with no branch on its length.
///
/// # Safety
/// The CPU has `V`, the batch is valid, and `kernel` copies.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
#[inline(always)]
pub(super) unsafe fn copy_ragged<V: Vector<Mask = u64>, const VECTORS: usize>(
    batch: &Ragged,
    kernel: Kernel<'_>,
) {
    // SAFETY: the caller's contract, and the masks hold just the block's bytes.
    unsafe {
        let Some(sides) = batch.narrow_sides() else {
            return general::ragged_by_runs(batch, kernel);
        };
        each_ragged(
            (batch.count, batch.tactic.pace),
            sides,
            #[inline(always)]
            |target, source, bytes| {
                if bytes > VECTORS * WIDEST {
                    return kernel.run(target, source, bytes);
                }
                let (head, tail) = (FIRST_BYTES[WIDEST + bytes], FIRST_BYTES[bytes]);
                let first = V::load_masked(source, head);
                if VECTORS == 1 {
                    return V::store_masked(target, head, first);
                }
                let second = V::load_masked(source.wrapping_add(WIDEST), tail);
                V::store_masked(target, head, first);
                V::store_masked(target.wrapping_add(WIDEST), tail, second);
            },
        );
    }
}

/// Entry `WIDEST + n` masks a vector's first `n` bytes: none of them below 0, and all above 64.
static FIRST_BYTES: [u64; 3 * WIDEST + 1] = {
    let (mut masks, mut entry) = ([0; _], WIDEST + 1);
    while entry <= 3 * WIDEST {
        masks[entry] = masks[entry - 1] << 1 | 1;
        entry += 1;
    }
    masks
};

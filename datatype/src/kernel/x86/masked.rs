//! Kernels that permute and mask, written once over [`Vector`].

use super::Rest;
use super::vector::Vector;
use crate::kernel::batch::{Equal, Places, Ragged, Side, Strided, each_ragged, keep_loop};
use crate::kernel::piece::{Action, Copying, Piece};
use crate::kernel::{Kernel, general};

/// The most vectors of spread data that one vector of packed data may span.
const MOST_SPREAD: usize = 4;
/// The bytes in the widest vector.
const WIDEST: usize = 64;
/// Fewer blocks than these, in a batch and in a row, do not repay working out the permutes.
const FEWEST_BLOCKS: usize = 256;
const FEWEST_IN_ROW: usize = 32;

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
    pub fn of<A: Action>(batch: &Equal) -> Option<Self> {
        let (Side::Strided(target), Side::Strided(source)) = (batch.target, batch.source) else {
            return None;
        };
        if batch.count < FEWEST_IN_ROW || batch.count * batch.rows < FEWEST_BLOCKS {
            return None;
        }
        let block = batch.block as isize;
        let (direction, stride) = match (target.stride, source.stride) {
            (packed, stride) if packed == block && A::COPIES => (Direction::Gather, stride),
            (stride, packed) if packed == block => (Direction::Scatter, stride),
            (stride, same) if stride == same => (Direction::Parallel, stride),
            _ => return None,
        };
        let small = block < stride && stride <= WIDEST as isize / 2;
        small.then_some(Self { direction, block: block as u8, stride: stride as u8 })
    }

    pub fn is_gather(self) -> bool {
        self.direction == Direction::Gather
    }

    /// The blocks in one step, which fill a vector when packed, and the vectors that they span.
    #[inline(always)]
    fn step<V: Vector>(self) -> (usize, usize) {
        let blocks = V::BYTES / usize::from(self.block);
        let span = blocks.saturating_sub(1) * usize::from(self.stride) + usize::from(self.block);
        (blocks, span.div_ceil(V::BYTES))
    }

    /// Whether `V` can do this, and faster than a move for each block.
    #[inline(always)]
    pub fn suits<A: Action, V: Vector>(self) -> bool {
        let (blocks, vectors) = self.step::<V>();
        let whole_lanes =
            usize::from(self.block | self.stride).is_multiple_of(V::LANE.max(A::WIDTH));
        // A load waits for an earlier masked store in the same vector, even where the masks differ.
        let stalls = !A::COPIES && blocks * usize::from(self.stride) < vectors * V::BYTES;
        let gains = match self.direction {
            Direction::Gather => blocks >= 2 * vectors,
            _ => V::MASKS_MEMORY && blocks >= 3 * vectors && !stalls,
        };
        whole_lanes && vectors <= MOST_SPREAD && gains
    }
}

/// The permutes and masks of one step, for each vector of its spread data.
struct Plan<V: Vector> {
    /// In a gather, by packed lane: where it comes from. In a scatter, the same by spread lane.
    indices: [V::Register; MOST_SPREAD],
    /// In a gather, the packed lanes that this vector fills; otherwise its lanes that are blocks.
    masks: [V::Mask; MOST_SPREAD],
}

impl<V: Vector> Plan<V> {
    /// # Safety
    /// The CPU has `V`, which suits the shape.
    #[inline(always)]
    unsafe fn new(shape: SmallStride) -> Self {
        let (mut indices, mut masks) = ([[0; WIDEST]; MOST_SPREAD], [[0; WIDEST]; MOST_SPREAD]);
        let (block, stride) = (usize::from(shape.block), usize::from(shape.stride));
        for number in 0..shape.step::<V>().0 {
            for within in (0..block).step_by(V::LANE) {
                let (packed, spread) = (number * block + within, number * stride + within);
                let (vector, spread) = (spread / V::BYTES, spread % V::BYTES);
                let (to, from) =
                    if shape.is_gather() { (packed, spread) } else { (spread, packed) };
                indices[vector][to] = (from / V::LANE) as u8;
                masks[vector][to..to + V::LANE].fill(0xff);
            }
        }
        // SAFETY: each array is as long as the widest vector, and the CPU has `V`.
        unsafe {
            let mut plan = Self {
                indices: [load::<V>(indices[0].as_ptr()); _],
                masks: [V::mask(load::<V>(masks[0].as_ptr())); _],
            };
            for vector in 1..MOST_SPREAD {
                plan.indices[vector] = load::<V>(indices[vector].as_ptr());
                plan.masks[vector] = V::mask(load::<V>(masks[vector].as_ptr()));
            }
            plan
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
        for _ in 0..steps {
            keep_loop();
            // SAFETY: gaps are shorter than a vector, so whole loads stay on pages that blocks
            // touch. The one whole store is to packed data, whose excess the next step rewrites.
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
                        let (at, mask) = (vector * V::BYTES, self.masks[vector]);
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

/// Runs most of each row by whole vectors, and its last blocks by `rest`.
///
/// # Safety
/// The batch is valid and has this shape. The CPU has `V`, which suits it. `kernel` and `rest` are
/// of the action `A`.
#[inline(always)]
pub(super) unsafe fn small_stride<A: Action, V: Vector>(
    batch: &Equal,
    shape: SmallStride,
    kernel: Kernel<'_>,
    rest: Rest,
) {
    let (Side::Strided(mut target), Side::Strided(mut source)) = (batch.target, batch.source)
    else {
        unreachable!("only strides have a shape")
    };
    let (blocks, vectors) = shape.step::<V>();
    // A step may start wherever this many blocks are left, which hold its whole vectors. One more
    // than its own also keeps the rest from being empty.
    let spread_reach = (vectors * V::BYTES - batch.block).div_ceil(shape.stride.into()) + 1;
    let reach = spread_reach.max(blocks + 1);
    let steps = (batch.count + blocks).saturating_sub(reach) / blocks;
    let done = steps * blocks;
    // SAFETY: the caller's contract, and `steps` keeps the vectors within each row.
    unsafe {
        let (plan, work) = (Plan::<V>::new(shape), (A::new(kernel.scale), shape.direction));
        for _ in 0..batch.rows {
            match vectors {
                1 => plan.run::<A, 1>(work, (target, source), (steps, blocks)),
                2 => plan.run::<A, 2>(work, (target, source), (steps, blocks)),
                3 => plan.run::<A, 3>(work, (target, source), (steps, blocks)),
                _ => plan.run::<A, MOST_SPREAD>(work, (target, source), (steps, blocks)),
            }
            let (last_target, last_source) =
                (Side::Strided(target.skip(done)), Side::Strided(source.skip(done)));
            rest(
                &Equal {
                    target: last_target,
                    source: last_source,
                    count: batch.count - done,
                    rows: 1,
                    ..*batch
                },
                kernel,
            );
            (target, source) = (target.next_row(), source.next_row());
        }
    }
}

/// Copies each block of up to two 64-byte vectors without a branch on its length.
///
/// # Safety
/// The CPU has `V`, the batch is valid, and `kernel` copies.
#[inline(always)]
pub(super) unsafe fn copy_ragged<V: Vector<Mask = u64>>(batch: &Ragged, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract, and the masks hold just the block's bytes.
    unsafe {
        let (Side::Narrow(target), Side::Narrow(source), Side::Narrow(starts)) =
            (batch.target, batch.source, batch.starts)
        else {
            return general::ragged_by_runs(batch, kernel);
        };
        each_ragged(
            batch.count,
            [target, source, starts],
            #[inline(always)]
            |target, source, bytes| {
                if bytes > 2 * WIDEST {
                    return kernel.run(target, source, bytes);
                }
                // A short block is moved twice, since an empty mask over an absent page is very slow.
                let last = bytes.saturating_sub(WIDEST);
                let mask = u64::MAX >> WIDEST.saturating_sub(bytes);
                let halves =
                    [V::load_masked(source, mask), V::load_masked(source.wrapping_add(last), mask)];
                V::store_masked(target, mask, halves[0]);
                V::store_masked(target.wrapping_add(last), mask, halves[1]);
            },
        );
    }
}

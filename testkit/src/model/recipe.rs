//! A constructor's arguments, and the elements that they name by definition.

use std::{iter::zip, ops::Range};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use sateen_datatype::{Layout, Order, Primitive};

#[derive(Clone, Debug)]
pub enum Shape {
    Contiguous { count: usize },
    Vector { count: usize, block: usize, stride: i64 },
    Strided { block: usize, counts: Vec<usize>, strides: Vec<i64> },
    Indexed { blocks: Vec<usize>, displacements: Vec<i64> },
    IndexedBlock { block: usize, displacements: Vec<i64> },
    Subarray { sizes: Vec<usize>, subsizes: Vec<usize>, starts: Vec<usize>, order: Order },
}

#[derive(Clone, Debug)]
pub struct Recipe {
    pub primitive: Primitive,
    pub shape: Shape,
    /// Whether strides and displacements are in bytes.
    pub in_bytes: bool,
}

impl Recipe {
    /// With its numbers in elements.
    pub fn new(primitive: Primitive, shape: Shape) -> Self {
        Self { primitive, shape, in_bytes: false }
    }

    pub fn build(&self) -> Layout {
        let primitive = self.primitive;
        match (&self.shape, self.in_bytes) {
            (&Shape::Contiguous { count }, _) => Layout::contiguous(primitive, count),
            (&Shape::Vector { count, block, stride }, false) => {
                Layout::vector(primitive, count, block, stride)
            }
            (&Shape::Vector { count, block, stride }, true) => {
                Layout::vector_bytes(primitive, count, block, stride)
            }
            (Shape::Strided { block, counts, strides }, false) => {
                Layout::strided(primitive, *block, counts, strides)
            }
            (Shape::Strided { block, counts, strides }, true) => {
                Layout::strided_bytes(primitive, *block, counts, strides)
            }
            (Shape::Indexed { blocks, displacements }, false) => {
                Layout::indexed(primitive, blocks, displacements)
            }
            (Shape::Indexed { blocks, displacements }, true) => {
                Layout::indexed_bytes(primitive, blocks, displacements)
            }
            (Shape::IndexedBlock { block, displacements }, false) => {
                Layout::indexed_block(primitive, *block, displacements)
            }
            (Shape::IndexedBlock { block, displacements }, true) => {
                Layout::indexed_block_bytes(primitive, *block, displacements)
            }
            (Shape::Subarray { sizes, subsizes, starts, order }, _) => {
                Layout::subarray(primitive, sizes, subsizes, starts, *order)
            }
        }
        .unwrap()
    }

    /// The bytes in one step of a stride or displacement.
    pub fn unit(&self) -> i64 {
        if self.in_bytes { 1 } else { self.primitive.size() as i64 }
    }

    /// The model: the byte offset of every element, in order.
    pub fn offsets(&self) -> Vec<i64> {
        let (size, unit) = (self.primitive.size() as i64, self.unit());
        let run =
            |start: i64, count: usize| (0..count as i64).map(move |index| start + index * size);
        match &self.shape {
            Shape::Contiguous { count } => run(0, *count).collect(),
            Shape::Vector { count, block, stride } => {
                nest(run(0, *block).collect(), *count, stride * unit)
            }
            Shape::Strided { block, counts, strides } => {
                let levels = counts.iter().zip(strides);
                levels.fold(run(0, *block).collect(), |inner, (&count, stride)| {
                    nest(inner, count, stride * unit)
                })
            }
            Shape::Indexed { blocks, displacements } => {
                zip(blocks, displacements).flat_map(|(block, at)| run(at * unit, *block)).collect()
            }
            Shape::IndexedBlock { block, displacements } => {
                displacements.iter().flat_map(|at| run(at * unit, *block)).collect()
            }
            Shape::Subarray { sizes, subsizes, starts, order } => {
                let mut axes: Vec<_> = (0..sizes.len()).collect();
                if *order == Order::Fortran {
                    axes.reverse();
                }
                let mut indices = vec![0];
                for axis in axes {
                    let along = starts[axis]..starts[axis] + subsizes[axis];
                    let row = |outer| along.clone().map(move |at| outer * sizes[axis] + at);
                    indices = indices.into_iter().flat_map(row).collect();
                }
                indices.into_iter().map(|index: usize| index as i64 * size).collect()
            }
        }
    }

    /// The same blocks in other places.
    pub fn moved(&self, factor: i64) -> Self {
        let mut moved = self.clone();
        match &mut moved.shape {
            Shape::Contiguous { .. } => {}
            Shape::Vector { stride, .. } => *stride *= factor,
            Shape::Subarray { sizes, .. } => sizes.iter_mut().for_each(|size| *size += 1),
            Shape::Strided { strides: places, .. }
            | Shape::Indexed { displacements: places, .. }
            | Shape::IndexedBlock { displacements: places, .. } => {
                places.iter_mut().for_each(|place| *place *= factor)
            }
        }
        moved
    }
}

fn nest(inner: Vec<i64>, count: usize, stride: i64) -> Vec<i64> {
    (0..count as i64)
        .flat_map(|copy| inner.iter().map(move |offset| offset + copy * stride))
        .collect()
}

/// Mostly short, with every class of length that the kernels tell apart.
fn block() -> impl Strategy<Value = usize> + Clone {
    prop_oneof![8 => 1..=4usize, 4 => 0..=17usize, 2 => 0..=70usize, 1 => 0..=300usize]
}

/// What follows a block before the next: often nothing or little, sometimes a step back or pages.
fn gap() -> impl Strategy<Value = i64> + Clone {
    prop_oneof![2 => Just(0i64), 8 => 1..=5i64, 3 => -20..=40i64, 1 => -9000..=9000i64]
}

fn strided(
    levels: Range<usize>,
    most: usize,
) -> impl Strategy<Value = (usize, Vec<usize>, Vec<i64>)> {
    let count = prop_oneof![1 => 0..=1usize, 20 => 2..=most];
    (block(), vec((count, gap(), any::<bool>()), levels)).prop_map(|(block, levels)| {
        // Measuring from the inner level's extent or from its last block makes levels that merge.
        let (mut extent, mut end) = (block as i64, block as i64);
        let (counts, strides) = (levels.into_iter())
            .map(|(count, gap, from_end)| {
                let stride = gap + if from_end { end } else { extent };
                (extent, end) = (stride * count as i64, end + stride * (count as i64 - 1));
                (count, stride)
            })
            .unzip();
        (block, counts, strides)
    })
}

/// Where blocks lie if `gaps` separate them, from `first`; shuffled if `shuffle` is odd.
fn places(blocks: &[usize], gaps: &[i64], first: i64, shuffle: u64) -> Vec<i64> {
    let steps = blocks.iter().cycle().zip(gaps);
    let mut places: Vec<_> = steps
        .scan(first, |at, (&block, gap)| Some(std::mem::replace(at, *at + block as i64 + gap)))
        .collect();
    if shuffle % 2 == 1 {
        crate::Noise(shuffle).shuffle(&mut places);
    }
    places
}

fn gaps() -> impl Strategy<Value = Vec<i64>> {
    let mostly_touching = prop_oneof![9 => Just(0), 1 => gap()];
    prop_oneof![2 => vec(gap(), 0..12), 2 => vec(gap(), 0..150), 2 => vec(1..=9i64, 0..200), 1 => vec(mostly_touching, 0..90)]
}

fn lists() -> impl Strategy<Value = Shape> {
    let lengths = prop_oneof![vec(block(), 1..40), vec(1..=16usize, 1..40), vec(1..=3usize, 1..9)];
    prop_oneof![
        3 => (block(), gaps(), -50..50i64, any::<u64>()).prop_map(|(block, gaps, first, shuffle)| {
            Shape::IndexedBlock { block, displacements: places(&[block], &gaps, first, shuffle) }
        }),
        4 => (lengths, gaps(), -50..50i64, any::<u64>()).prop_map(|(lengths, gaps, first, shuffle)| Shape::Indexed {
            displacements: places(&lengths, &gaps, first, shuffle),
            blocks: lengths.into_iter().cycle().take(gaps.len()).collect(),
        }),
        // Regular lists, and lists that are regular but for one block.
        1 => (strided(1..4, 6), -50..50i64, 0..200usize).prop_map(|((block, counts, strides), first, spoiled)| {
            let levels = counts.iter().zip(strides);
            let mut displacements = levels.fold(vec![first], |inner, (&count, stride)| nest(inner, count, stride));
            if let Some(displacement) = displacements.get_mut(spoiled) {
                *displacement += 1;
            }
            Shape::IndexedBlock { block, displacements }
        }),
    ]
}

fn shape() -> impl Strategy<Value = Shape> {
    let axis = (0..3usize, prop_oneof![1 => Just(0), 20 => 1..7usize], 0..3usize);
    prop_oneof![
        1 => (500..2500usize, 1..=3usize, 1..=4i64).prop_map(|(count, block, gap)| Shape::Vector { count, block, stride: block as i64 + gap }),
        1 => (1..=3usize, 2..9usize, 40..300usize, gap(), gap()).prop_map(|(block, row, rows, gap, row_gap)| {
            let stride = block as i64 + gap;
            Shape::Strided { block, counts: vec![row, rows], strides: vec![stride, stride * row as i64 + row_gap] }
        }),
        1 => prop_oneof![0..40usize, 0..3000usize].prop_map(|count| Shape::Contiguous { count }),
        5 => (0..150usize, block(), gap()).prop_map(|(count, block, gap)| Shape::Vector { count, block, stride: block as i64 + gap }),
        4 => prop_oneof![4 => strided(0..5, 5), 4 => strided(2..3, 24), 1 => strided(4..6, 7), 1 => strided(7..12, 2)]
            .prop_map(|(block, counts, strides)| Shape::Strided { block, counts, strides }),
        8 => lists(),
        2 => (vec(axis, 1..5), select(&[Order::C, Order::Fortran][..])).prop_map(|(axes, order)| Shape::Subarray {
            sizes: axes.iter().map(|(before, within, after)| before + within + after).collect(),
            subsizes: axes.iter().map(|axis| axis.1).collect(),
            starts: axes.iter().map(|axis| axis.0).collect(),
            order,
        }),
    ]
}

/// Layouts of every constructor and primitive.
pub fn recipes() -> impl Strategy<Value = Recipe> {
    let primitive =
        prop_oneof![select(Primitive::ALL), select(&[Primitive::F32, Primitive::F64][..])];
    let recipes = (primitive, shape(), prop::bool::weighted(0.2));
    recipes.prop_map(|(primitive, shape, in_bytes)| Recipe { primitive, shape, in_bytes })
}

/// As [`recipes`], and a few lists with a block so far off that they need 64-bit offsets.
pub fn recipes_near_and_far() -> impl Strategy<Value = Recipe> {
    let far = prop::option::weighted(0.1, (any::<usize>(), select(&[-1i64, 1][..]), -99..99i64));
    (recipes(), far).prop_map(|(mut recipe, far)| {
        let unit = recipe.unit();
        if let Shape::Indexed { displacements, .. } | Shape::IndexedBlock { displacements, .. } =
            &mut recipe.shape
            && let (Some((index, sign, jitter)), count @ 1..) = (far, displacements.len())
        {
            displacements[index % count] = displacements[0] + sign * (1 << 31) / unit + jitter;
        }
        recipe
    })
}

//! Every kernel against the element-by-element model that checks the CPU's, cut into random chunks.

use proptest::prelude::*;
use sateen_datatype::{Combine, Complex, Element, Layout, Op, Primitive};
use sateen_device::Queue;
use sateen_device::raw::{self, Placed};
use testkit::model::arithmetic::combines;
use testkit::model::recipe::{self, Recipe, Shape};
use testkit::{Lack, Noise, for_all, skip};

use crate::mirror::Mirror;
use crate::queue;

const CASES: u32 = 300;

/// Whether one buffer can have over 4 GiB. OpenCL allows it a quarter of the memory.
fn is_roomy() -> bool {
    crate::device().info().memory >= 20 << 30
}

fn recipes() -> BoxedStrategy<Recipe> {
    if is_roomy() { recipe::recipes_near_and_far().boxed() } else { recipe::recipes().boxed() }
}

pub fn any_combine(primitive: Primitive, noise: &mut Noise) -> Combine {
    let all = combines(primitive, noise);
    all[noise.below(all.len())]
}

pub fn pack_and_unpack(queue: &Queue, recipe: &Recipe, noise: &mut Noise) {
    let (layout, offsets, primitive) = (recipe.build(), recipe.offsets(), recipe.primitive);
    let count = offsets.len();
    let mut spread = Mirror::new(queue, primitive, &offsets, noise);
    let mut packed = Mirror::packed(queue, primitive, count, noise);
    // Backwards, so that a chunk that wrote past its end would spoil the next.
    for range in noise.chunks(count).into_iter().rev() {
        raw::pack(queue, &packed.part(&range), spread.placed(&layout), range).unwrap();
    }
    packed.arena.copy(&mut spread.arena, 0..count);
    packed.check("pack");
    spread.check("pack's source");

    let mut packed = Mirror::packed(queue, primitive, count, noise);
    for range in noise.chunks(count) {
        raw::unpack(queue, spread.placed(&layout), &packed.part(&range), range.clone()).unwrap();
        spread.arena.copy(&mut packed.arena, range);
        spread.check("unpack");
    }
}

/// Fetches if `fetches`.
pub fn accumulate(queue: &Queue, recipe: &Recipe, how: &Combine, fetches: bool, noise: &mut Noise) {
    let (layout, offsets, primitive) = (recipe.build(), recipe.offsets(), recipe.primitive);
    let mut target = Mirror::new(queue, primitive, &offsets, noise);
    let mut operands = Mirror::packed(queue, primitive, offsets.len(), noise);
    let mut previous = Mirror::packed(queue, primitive, offsets.len(), noise);
    for range in noise.chunks(offsets.len()) {
        let (placed, part) = (target.placed(&layout), operands.part(&range));
        match fetches {
            true => raw::fetch_accumulate(queue, placed, &part, &previous.part(&range), range, how),
            false => raw::accumulate_packed(queue, placed, &part, range, how),
        }
        .unwrap();
    }
    let no_nan = match fetches {
        true => target.arena.fetch(&mut operands.arena, &mut previous.arena, how),
        false => target.arena.combine(&mut operands.arena, 0..offsets.len(), how),
    };
    if no_nan {
        target.check(&format!("{how:?} on {layout}"));
        previous.check("the fetched values");
    }
}

fn transfer(queue: &Queue, recipe: &Recipe, other: Recipe, noise: &mut Noise) {
    let primitive = recipe.primitive;
    let other = Recipe { primitive, ..other };
    // A far block of short elements is further than any buffer reaches once they are long.
    let bounds = other.build().bounds();
    let other = match noise.below(6) {
        0 => recipe.clone(),
        2.. if bounds.end - bounds.start < 9 << 29 => other,
        _ => recipe.moved(-1),
    };
    let (target_layout, source_layout) = (recipe.build(), other.build());
    let mut target = Mirror::new(queue, primitive, &recipe.offsets(), noise);
    let mut source = Mirror::new(queue, primitive, &other.offsets(), noise);
    let copies = noise.below(3) == 0;
    let replace = Combine::new(primitive, Op::Replace).unwrap();
    let combine = if copies { replace } else { any_combine(primitive, noise) };
    let count = target_layout.elements().min(source_layout.elements());
    for range in noise.chunks(count) {
        let (to, from) = (target.placed(&target_layout), source.placed(&source_layout));
        match copies {
            true => raw::copy(queue, to, from, range),
            false => raw::accumulate(queue, to, from, range, &combine),
        }
        .unwrap();
    }
    if target.arena.combine(&mut source.arena, 0..count, &combine) {
        target.check(&format!("{combine:?} from {source_layout}"));
    }
    source.check("the source");
}

fn packs_and_unpacks(cases: u32) {
    let queue = queue();
    for_all(cases, (recipes(), any::<u64>()), |(recipe, seed)| {
        pack_and_unpack(&queue, &recipe, &mut Noise(seed));
    });
}

fn accumulates(cases: u32) {
    let queue = queue();
    for_all(2 * cases, (recipes(), any::<bool>(), any::<u64>()), |(recipe, fetches, seed)| {
        let noise = &mut Noise(seed);
        accumulate(&queue, &recipe, &any_combine(recipe.primitive, noise), fetches, noise);
    });
}

fn transfers(cases: u32) {
    let queue = queue();
    for_all(cases, (recipes(), recipes(), any::<u64>()), |(recipe, other, seed)| {
        transfer(&queue, &recipe, other, &mut Noise(seed));
    });
}

#[test]
fn pack_and_unpack_match_the_model() {
    packs_and_unpacks(CASES);
}

#[test]
fn accumulates_and_fetches_match_the_model() {
    accumulates(CASES);
}

#[test]
fn transfers_between_layouts_match_the_model() {
    transfers(CASES);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_kernels_match_the_model() {
    for property in [packs_and_unpacks, accumulates, transfers] {
        property(30 * CASES);
    }
}

#[test]
fn lists_that_span_over_four_gibibytes_match_the_model() {
    let (queue, noise) = (queue(), &mut Noise(1));
    if !is_roomy() {
        return skip(Lack::Hardware, "lists with far blocks, which need a larger device");
    }
    let displacements = vec![8, (1 << 30) + 4, 0, 1 << 30, 8];
    let equal = Shape::IndexedBlock { block: 3, displacements: displacements.clone() };
    for shape in [equal, Shape::Indexed { blocks: vec![1, 2, 3, 2, 5], displacements }] {
        pack_and_unpack(&queue, &Recipe::new(Primitive::I32, shape), noise);
    }
}

/// The random tests might miss a rare pair; this cannot.
#[test]
fn every_operation_on_every_primitive_matches_the_model() {
    let (queue, noise) = (queue(), &mut Noise(1));
    for &primitive in Primitive::ALL {
        for combine in combines(primitive, noise) {
            // Single elements, whole 16-byte units, and repeats.
            for (block, stride) in [(1, 3), (32, 48), (3, 1)] {
                let shape = Shape::Vector { count: 20, block, stride };
                accumulate(&queue, &Recipe::new(primitive, shape), &combine, false, noise);
            }
        }
    }
}

#[test]
fn special_floats_have_the_bits_that_the_cpu_gives() {
    /// Every value meets every other. `same` compares two results.
    fn check<T: Element>(values: &[T], same: impl Fn(T, T) -> bool) {
        let (queue, operands) = (queue(), values.repeat(values.len()));
        let before: Vec<_> = values.iter().flat_map(|&value| vec![value; values.len()]).collect();
        let layout = Layout::contiguous(T::PRIMITIVE, before.len()).unwrap();
        for combine in combines(T::PRIMITIVE, &mut Noise(1)) {
            let mut expected = before.clone();
            let mut view = layout.view_mut(&mut expected, 0).unwrap();
            view.accumulate_packed(0, &operands, &combine).unwrap();
            let [target, packed] = [&before, &operands].map(|it| queue.buffer_from(it).unwrap());
            let placed = Placed::new(target.memory(), 0, &layout).unwrap();
            raw::accumulate_packed(&queue, placed, packed.memory(), 0..before.len(), &combine)
                .unwrap();
            for (actual, expected) in target.to_vec().unwrap().into_iter().zip(expected) {
                assert!(same(actual, expected), "{combine:?} gave {actual:?}, not {expected:?}");
            }
        }
    }
    macro_rules! check {
        ($real:ident) => {
            let (tiny, huge) = ($real::MIN_POSITIVE / 4., $real::INFINITY);
            let values = [0., -0., 1., -1.1, tiny, $real::MAX, huge, -huge, $real::NAN];
            // Which NaN comes of arithmetic differs between processors.
            let same = |a: $real, b: $real| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
            check(&values, same);
            let pairs = values.map(|re| values.map(|im| Complex::new(re, im)));
            check(pairs.as_flattened(), |a, b| same(a.re, b.re) && same(a.im, b.im));
        };
    }
    check!(f32);
    check!(f64);
}

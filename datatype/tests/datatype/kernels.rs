//! Every kernel against the element-by-element model, at every level, cut into random chunks, in
//! memory that faults on any page that the layout does not touch.

use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bytemuck::{bytes_of, bytes_of_mut};
use sateen_datatype::{Combine, Element, Layout, Op, Primitive, raw};
use testkit::Noise;
use testkit::model::arena::Arena;
use testkit::model::arithmetic::{apply, combines};
use testkit::model::recipe::{Recipe, Shape, recipes_near_and_far as recipes};

use crate::levels::{for_all_kernels, on_every_level, on_every_profile};
use crate::subject::{Subject, any_combine};

#[test]
fn pack_and_unpack_match_the_model() {
    for_all_kernels(1000, recipes(), |recipe, noise| {
        let mut subject = Subject::new(&recipe, noise);
        subject.pack(noise);
        let mut packed = subject.packed(noise);
        for range in noise.chunks(subject.count) {
            subject.unpack(&mut packed, range);
        }
    });
}

#[test]
fn accumulates_match_the_model() {
    for_all_kernels(1500, recipes(), |recipe, noise| {
        Subject::new(&recipe, noise).accumulate(noise);
    });
}

#[test]
fn transfers_between_layouts_match_the_model() {
    for_all_kernels(1500, (recipes(), recipes()), |(recipe, other), noise| {
        let target = Subject::new(&recipe, noise);
        let source = match noise.below(6) {
            0 => target.twin(&recipe, noise),
            1 => Subject::new(&recipe.moved(2), noise),
            2 => Subject::new(&recipe.moved(-1), noise),
            _ => Subject::new(&Recipe { primitive: recipe.primitive, ..other }, noise),
        };
        let chunks = noise.chunks(target.count.min(source.count));
        target.transfer(source, &chunks, noise);
    });
}

#[test]
fn fetching_and_atomic_accumulates_match_the_model() {
    for_all_kernels(600, recipes(), |recipe, noise| {
        let (layout, offsets) = (recipe.build(), recipe.offsets());
        let (primitive, count) = (recipe.primitive, offsets.len());
        let atomic = noise.one_in(2) && raw::is_aligned(&layout) && primitive.size() <= 8;
        let accumulate = if atomic { raw::atomic_accumulate } else { raw::fetch_accumulate };
        let combine = any_combine(primitive, noise);
        let mut target = Arena::aligned(primitive, &offsets, noise);
        let mut operands = Arena::packed(primitive, count, noise);
        let mut previous = Arena::packed(primitive, count, noise);
        for range in noise.chunks(count) {
            let (operands, previous) = (operands.start_of(&range), previous.start_of(&range));
            // SAFETY: the arenas hold the layout and the packed data, aligned if need be.
            unsafe { accumulate(target.base(), &layout, operands, previous, range, &combine) };
        }
        if !target.fetch(&mut operands, &mut previous, &combine) {
            return;
        }
        if atomic {
            previous.check("the fetched values");
            // SAFETY: as above.
            unsafe {
                accumulate(target.base(), &layout, null(), previous.base(), 0..count, &combine)
            };
            previous.copy(&mut target, 0..count);
        }
        target.check(&format!("{combine:?}"));
        previous.check("the fetched values");
    });
}

/// The random tests might miss a rare pair; this cannot.
#[test]
fn every_operation_on_every_primitive_matches_the_model() {
    on_every_level(|| {
        let noise = &mut Noise(1);
        for &primitive in Primitive::ALL {
            for combine in combines(primitive, noise) {
                for (block, stride) in [(1, 2), (1, 3), (1, 50), (2, 3), (3, 1), (7, 9), (301, 302)]
                {
                    let blocks = if block < 3 { 600 } else { 20 };
                    let shape = Shape::Vector { count: blocks, block, stride };
                    let recipe = Recipe::new(primitive, shape);
                    let Subject { layout, spread: mut target, count } =
                        Subject::new(&recipe, noise);
                    let mut packed = Arena::packed(primitive, count, noise);
                    let (to, from) = (target.base(), packed.base());
                    // SAFETY: the arenas hold the layout, whose first element is at its base.
                    unsafe {
                        raw::accumulate_packed(to, &layout, from, 0..count, &combine);
                        raw::combine_one(to, from, &combine);
                    }
                    assert!(target.combine(&mut packed, 0..count, &combine));
                    assert!(target.combine(&mut packed, 0..1, &combine));
                    target.check(&format!("{combine:?} on {layout}"));
                }
            }
        }
    });
}

#[test]
fn special_floats_follow_the_rules() {
    fn check<T: Element + From<f32> + Into<f64>>() {
        let values =
            [0., -0., 1., -1., f32::MIN_POSITIVE / 4., f32::INFINITY, f32::NEG_INFINITY, f32::NAN]
                .map(T::from);
        let operands = values.repeat(values.len());
        for combine in combines(T::PRIMITIVE, &mut Noise(1)) {
            let before: Vec<_> = values.iter().flat_map(|&value| values.map(|_| value)).collect();
            let layout = Layout::contiguous(T::PRIMITIVE, before.len()).unwrap();
            let mut after = before.clone();
            let mut view = layout.view_mut(&mut after, 0).unwrap();
            view.accumulate_packed(0, &operands, &combine).unwrap();
            for ((mut expected, operand), actual) in before.into_iter().zip(&operands).zip(after) {
                let is_number = apply(&combine, bytes_of_mut(&mut expected), bytes_of(operand));
                let (actual, expected) = (actual.into(), expected.into());
                match is_number {
                    true => assert_eq!(actual.to_bits(), expected.to_bits(), "{combine:?}"),
                    false => assert!(actual.is_nan(), "{combine:?} lost a NaN"),
                }
            }
        }
    }
    on_every_level(|| {
        check::<f32>();
        check::<f64>();
    });
}

/// Comparing memory cannot see a gap rewritten with its old value. A neighbour that counts in the
/// gaps can: it loses increments.
#[test]
fn gaps_are_not_rewritten_with_their_old_values() {
    on_every_profile(|| {
        const ROUNDS: u64 = 700;
        let words: Vec<_> = (0..256).map(|_| AtomicU64::new(0)).collect();
        let gaps = || words.iter().skip(3).step_by(4);
        let ragged: Vec<_> = (0..64).map(|index| 1 + index % 3).collect();
        let places: Vec<_> = (0..64).map(|index| 4 * index).collect();
        let layouts = [
            Layout::vector(Primitive::F64, 128, 1, 2),
            Layout::vector(Primitive::F64, 64, 3, 4),
            Layout::vector(Primitive::F32, 128, 1, 4),
            Layout::vector(Primitive::U8, 128, 7, 16),
            Layout::indexed(Primitive::F64, &ragged, &places),
        ];
        let done = AtomicBool::new(false);
        let counted = std::thread::scope(|scope| {
            let counter = scope.spawn(|| {
                let count = |_: &u64| gaps().for_each(|gap| _ = gap.fetch_add(1, Relaxed));
                (0..).take_while(|_| !done.load(Relaxed)).inspect(count).count()
            });
            for layout in layouts.map(Result::unwrap) {
                let (target, packed) = (words.as_ptr().cast_mut().cast(), [0u8; 2048]);
                let (source, mut previous) = (packed.as_ptr(), [0u8; 2048]);
                let (room, all) = (previous.as_mut_ptr(), || 0..layout.elements());
                let dense = Layout::contiguous(layout.primitive(), layout.elements()).unwrap();
                let sum = Combine::new(layout.primitive(), Op::Sum).unwrap();
                for _ in 0..ROUNDS {
                    // SAFETY: the layout lies in `words`, clear of those that the other thread uses.
                    unsafe {
                        raw::unpack(target, &layout, source, all());
                        raw::accumulate_packed(target, &layout, source, all(), &sum);
                        raw::fetch_accumulate(target, &layout, source, room, all(), &sum);
                        for from in [&dense, &layout] {
                            raw::copy(target, &layout, source, from, all());
                            raw::accumulate(target, &layout, source, from, all(), &sum);
                        }
                    }
                }
            }
            done.store(true, Relaxed);
            counter.join().unwrap() as u64
        });
        assert!(gaps().all(|gap| gap.load(Relaxed) == counted));
    });
}

#[test]
fn atomic_accumulates_lose_no_update() {
    let words: Vec<_> = (0..4).map(|_| AtomicU64::new(0)).collect();
    let layout = Layout::vector(Primitive::F64, 2, 1, 2).unwrap();
    let add = || {
        let (target, ones) = (words.as_ptr().cast_mut().cast(), &[1f64; 2]);
        let (ones, twice) = (ones.as_ptr().cast(), Combine::scaled_sum(2f64));
        for _ in 0..20_000 {
            // SAFETY: the layout lies in `words`, which are aligned.
            unsafe { raw::atomic_accumulate(target, &layout, ones, null_mut(), 0..2, &twice) };
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(add))));
    let sums: Vec<_> = words.iter().map(|word| f64::from_bits(word.load(Relaxed))).collect();
    assert_eq!(sums, [120_000., 0., 120_000., 0.]);
}

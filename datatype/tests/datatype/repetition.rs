//! Layouts that are used often enough to learn shortcuts and schedules give the same results.

use proptest::prelude::*;
use proptest::sample::select;
use sateen_datatype::raw::{self, Way};
use sateen_datatype::{Block, Combine, Layout, Op, Primitive};
use testkit::Noise;
use testkit::model::recipe::{Recipe, Shape, recipes_near_and_far};
use testkit::model::wire::teach;

use crate::levels::{for_all_kernels, on_every_level, on_every_profile};
use crate::subject::Subject;

/// More than a layout needs to learn all that it can.
const USES: usize = 12;

/// Runs every kind of transfer on a taught layout, usually whole and sometimes in chunks.
fn check(recipe: &Recipe, noise: &mut Noise) {
    let mut subject = Subject::new(recipe, noise);
    // SAFETY: the arena holds the layout.
    unsafe { teach(&subject.layout, subject.spread.base(), USES) };
    subject.spread.check("a round trip");
    raw::expect_reuse(&subject.layout, Way::Pack);
    raw::expect_reuse(&subject.layout, Way::Unpack);

    // What was learnt outlives the layout that learnt it.
    if noise.one_in(2) {
        subject.layout = subject.layout.clone();
    }

    subject.pack(noise);
    subject.unpack(&mut subject.packed(noise), 0..subject.count);
    if !subject.accumulate(noise) {
        return;
    }

    // The same list on both sides, or an equal one that must not borrow the other's schedule.
    let source = match noise.one_in(2) {
        true => subject.twin(recipe, noise),
        false => Subject::new(&recipe.moved(-1), noise),
    };
    let whole = 0..subject.count;
    subject.transfer(source, &[whole], noise);
}

fn check_shape(primitive: Primitive, shape: Shape, seed: u64) {
    check(&Recipe::new(primitive, shape), &mut Noise(seed));
}

/// `count` of `slots` places, `pitch` apart, in any order and with repeats.
fn shuffled(count: usize, slots: usize, pitch: i64, seed: u64) -> Vec<i64> {
    let mut noise = Noise(seed);
    (0..count).map(|_| noise.below(slots) as i64 * pitch).collect()
}

/// Layouts that pass the thresholds for sorting, grouping, tiling and prefetching.
fn large() -> impl Strategy<Value = Recipe> {
    let primitive = select(&[Primitive::U8, Primitive::I32, Primitive::F32, Primitive::F64][..]);
    // A pitch of 1 makes longer blocks overlap in part, which must keep them in their order.
    let lists =
        (1..=3usize, any::<bool>(), 3200..4400usize, select(&[17, 17, 21][..]), any::<u64>())
            .prop_map(|(block, on_grid, count, span, seed)| {
                let pitch = if on_grid { block } else { 1 };
                let mut displacements =
                    shuffled(count, (9 << span >> 6) / pitch, pitch as i64, seed);
                for index in (9..count).step_by(7) {
                    displacements[index] = displacements[index - 9] + (pitch * (index % 2)) as i64;
                }
                Shape::IndexedBlock { block, displacements }
            });
    let ragged = (64..1500usize, select(&[2, 4, 12][..]), -1..3i64, any::<u64>()).prop_map(
        |(count, longest, least_gap, seed)| {
            let (mut noise, mut end) = (Noise(seed), 0);
            let length = |_| {
                if noise.below(99) == 0 { 33 + noise.below(40) } else { 1 + noise.below(longest) }
            };
            let blocks: Vec<_> = (0..count).map(length).collect();
            let mut place = |&block: &usize| {
                let start = end + least_gap + noise.below(3) as i64;
                end = start + block as i64;
                start
            };
            Shape::Indexed { displacements: blocks.iter().map(&mut place).collect(), blocks }
        },
    );
    let boxes = (1..=3usize, prop::collection::vec((2..17usize, -3..9i64), 2..4), 2..9usize)
        .prop_map(|(block, levels, outer)| {
            let mut extent = block as i64;
            let level = |(count, gap): (usize, i64)| {
                let stride = extent + gap;
                extent = stride * count as i64;
                (count, stride)
            };
            let (counts, strides) = levels.into_iter().chain([(outer, 1)]).map(level).unzip();
            Shape::Strided { block, counts, strides }
        });
    let colliding =
        (2..70usize, prop_oneof![1..=4usize, 5..50usize], select(&[256, 2048, -1024][..]))
            .prop_map(|(count, block, stride)| Shape::Vector { count, block, stride });
    (primitive, prop_oneof![3 => lists, 3 => ragged, 2 => boxes, 2 => colliding])
        .prop_map(|(primitive, shape)| Recipe::new(primitive, shape))
}

#[test]
fn small_taught_layouts_match_the_model() {
    for_all_kernels(700, recipes_near_and_far(), |recipe, noise| check(&recipe, noise));
}

#[test]
fn large_taught_layouts_match_the_model() {
    for_all_kernels(90, large().no_shrink(), |recipe, noise| check(&recipe, noise));
}

/// Only a list that outreaches the TLB is sorted for packing too.
#[test]
fn a_far_flung_list_matches_the_model() {
    on_every_profile(|| {
        // Few distinct pages keep the arena cheap.
        let places =
            shuffled(9000, 400, 1, 1).into_iter().map(|slot| slot / 4 * 21_600 + slot % 4 * 6);
        let shape = Shape::IndexedBlock { block: 3, displacements: places.collect() };
        check_shape(Primitive::F64, shape, 2);
    });
}

/// Rows that outreach the TLB are prefetched, up to and beyond their ends.
#[test]
fn a_far_flung_row_matches_the_model() {
    on_every_profile(|| {
        for (block, stride) in [(5, 1027), (35, -1031)] {
            let shape = Shape::Vector { count: 2049, block, stride };
            check_shape(Primitive::F32, shape, 3);
        }
    });
}

/// Strides that crowd into a few cache sets, with enough blocks for every kind of burst.
#[test]
fn colliding_strides_match_the_model() {
    on_every_profile(|| {
        for (seed, block) in (0..).zip([2, 16, 32, 48, 80]) {
            for stride in [256, 512, -1024] {
                check_shape(Primitive::F32, Shape::Vector { count: 257, block, stride }, seed);
            }
        }
    });
}

/// Enough close blocks for permutes, and for the masked stores that only some profiles use.
#[test]
fn small_strides_match_the_model() {
    on_every_profile(|| {
        for (seed, (block, stride)) in (0..).zip([(1, 2), (1, 3), (2, 3), (3, 4)]) {
            check_shape(Primitive::F32, Shape::Vector { count: 2001, block, stride }, seed);
        }
    });
}

/// Both sides of each length at which wide registers, loops and string moves take over.
#[test]
fn long_blocks_match_the_model() {
    on_every_profile(|| {
        for block in [16, 32, 33, 112, 113, 128, 129, 512, 513, 1024, 1025, 6143, 6144] {
            let pitch = block as i64 + 16;
            let shapes = [
                Shape::Vector { count: 1, block, stride: pitch },
                Shape::Vector { count: 3, block, stride: -pitch },
                Shape::Vector { count: 13, block, stride: pitch + 1 },
                Shape::IndexedBlock { block, displacements: shuffled(13, 40, pitch / 2, 4) },
            ];
            for (seed, shape) in (block as u64..).zip(shapes) {
                check_shape(Primitive::F32, shape, seed);
            }
        }
    });
}

/// Enough blocks for masked moves, and for aligning those, at every place in a register.
#[test]
fn many_odd_blocks_match_the_model() {
    on_every_profile(|| {
        for block in 9..32 {
            let start = block as i64 * 7 % 32;
            let shapes = [
                Shape::Vector { count: 33, block, stride: 40 },
                Shape::Vector { count: 257, block, stride: -64 },
                Shape::IndexedBlock { block, displacements: shuffled(301, 900, 5, 5) },
                Shape::IndexedBlock {
                    block,
                    displacements: (0..256).map(|index| start + 96 * index).collect(),
                },
            ];
            for (seed, shape) in (block as u64..).zip(shapes) {
                check_shape(Primitive::U8, shape, seed);
            }
        }
    });
}

/// The random tests might miss a rare pair of a tactic and a common length; this cannot.
#[test]
fn every_tactic_matches_the_model() {
    on_every_level(|| {
        for tactic in 0..raw::TACTICS {
            raw::force_tactic(Some(tactic));
            let noise = &mut Noise(tactic.into());
            // The odd tactics rearrange, which these layouts are too short for.
            for block in
                [1, 2, 3, 4, 5, 6, 8, 11, 16, 23, 40, 120].into_iter().filter(|_| tactic % 2 == 0)
            {
                // Both sides of the distance at which blocks are prefetched.
                let (count, pitch) =
                    (2 + noise.below(if block < 20 { 80 } else { 24 }), block as i64 + 3);
                let shape = match noise.below(3) {
                    0 => Shape::Vector { count, block, stride: -pitch },
                    1 => Shape::Strided {
                        block,
                        counts: vec![count, 2],
                        strides: vec![pitch, 90 * pitch],
                    },
                    _ => {
                        Shape::IndexedBlock { block, displacements: shuffled(count, 99, pitch, 6) }
                    }
                };
                check_shape(Primitive::F32, shape, noise.bits());
            }
            let longest = noise.pick(&[6, 30, 70]);
            let blocks: Vec<_> = (0..200).map(|_| 1 + noise.below(longest)).collect();
            let displacements = (0..200).map(|index| index * (longest as i64 + 1)).collect();
            check_shape(Primitive::F32, Shape::Indexed { blocks, displacements }, noise.bits());
        }
    });
}

/// Trials change the tactic from call to call, and in the end a layout keeps one.
#[test]
fn every_call_of_a_trial_gives_the_same_result() {
    let blocks: Vec<_> = (0..300).map(|index| 1 + index * 7 % 23).collect();
    let places: Vec<_> = (0..300).map(|index| 25 * index).collect();
    let layouts = [
        Layout::vector(Primitive::U32, 70, 1, 1024),
        Layout::vector(Primitive::U32, 600, 1, 2),
        Layout::vector(Primitive::U32, 3, 1100, 1111),
        Layout::indexed(Primitive::U32, &blocks, &places),
    ];
    let sum = Combine::new(Primitive::U32, Op::Sum).unwrap();
    for layout in layouts.map(Result::unwrap) {
        let elements =
            |block: Block| (0..block.bytes / 4).map(move |at| block.offset as usize / 4 + at);
        let indices: Vec<_> = layout.blocks().flat_map(elements).collect();
        let mut spread = vec![0_u32; layout.bounds().end as usize / 4];
        let (numbers, mut packed) =
            (Vec::from_iter(1..=indices.len() as u32), vec![0; indices.len()]);
        for turn in 1..400 {
            layout.view_mut(&mut spread, 0).unwrap().accumulate_packed(0, &numbers, &sum).unwrap();
            layout.pack(&spread, &mut packed).unwrap();
            assert!(
                packed.iter().zip(&numbers).all(|(&sum, number)| sum == turn * number),
                "{layout}"
            );
        }
        indices.iter().zip(&numbers).for_each(|(&index, number)| spread[index] -= 399 * number);
        assert!(spread.iter().all(|&rest| rest == 0), "{layout}");
    }
}

/// Dense and shuffled enough to be sorted by address, if its blocks did not overlap by half.
#[test]
fn the_last_of_overlapping_blocks_wins_on_every_use() {
    let places: Vec<i64> = (0..30_000).map(|index| index * 7919 % 40_009).collect();
    let layout = Layout::indexed_block(Primitive::U32, 2, &places).unwrap();
    let (packed, mut expected) = (Vec::from_iter(1..=60_000_u32), vec![0; 40_010]);
    for (&place, block) in places.iter().zip(packed.chunks(2)) {
        expected[place as usize..][..2].copy_from_slice(block);
    }
    for turn in 0..USES {
        let mut target = vec![0_u32; expected.len()];
        layout.view_mut(&mut target, 0).unwrap().unpack(0, &packed).unwrap();
        assert!(target == expected, "use {turn}");
    }
}

/// The transport clones a layout for each queued operation, and never runs the caller's own.
#[test]
fn clones_learn_for_each_other() {
    let tiled = Layout::strided(Primitive::U32, 1, &[3, 4], &[2, 9]).unwrap();
    let list = Layout::indexed_block(Primitive::U32, 1, &[7, 0, 3, 30]).unwrap();
    let numbers = Vec::from_iter(0..40_u32);
    for layout in [tiled, list] {
        let expected: Vec<_> = layout.blocks().map(|block| block.offset as u32 / 4).collect();
        for turn in 0..USES {
            let (clone, mut packed) = (layout.clone(), vec![0; expected.len()]);
            assert!(turn < USES - 1 || raw::shortcut(&clone, Way::Pack).is_some(), "{layout}");
            clone.pack(&numbers, &mut packed).unwrap();
            assert_eq!(packed, expected);
        }
    }
}

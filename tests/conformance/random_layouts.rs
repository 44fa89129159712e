//! Seeded streams of operations, of every layout, type and operation, against the naive model.
//! Nothing is flushed between them, so they also test program order.

use std::hash::{DefaultHasher, Hash, Hasher};

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sateen::datatype::Combine;
use sateen::{Atomicity, ErrorKind, Op, Primitive, Window, WindowOptions};
use testkit::Noise;
use testkit::model::arithmetic::combines;
use testkit::model::recipe::{Recipe, Shape, recipes};
use testkit::rank::{Rank, provider_has_atomics, setting};

use crate::mirror::{Mirror, Verb, bounds, recipe};

const STRETCH: usize = 128 << 10;

pub fn allocated_window(me: &Rank) {
    stream(me, me.allocate(STRETCH * me.size()), Atomicity::Locks, 120);
}

pub fn callers_memory(me: &Rank) {
    let window = me.adopt(WindowOptions::new(), vec![0_u8; STRETCH * me.size()]);
    stream(me, window, Atomicity::Locks, 40);
}

pub fn lock_free_words(me: &Rank) {
    stream(me, me.allocate_with(Atomicity::Words, STRETCH * me.size()), Atomicity::Words, 40);
}

pub fn provider_atomics(me: &Rank) {
    if provider_has_atomics() {
        let window = me.allocate_with(Atomicity::Provider, STRETCH * me.size());
        stream(me, window, Atomicity::Provider, 80);
    }
}

/// Transfers of several messages, whose cuts fall inside blocks on all three sides.
pub fn many_chunks(me: &Rank) {
    let window = me.allocate((512 << 10) * me.size());
    let mut mirror = Mirror::new(me, &window, me.next(), seed(me, 1));
    let vector =
        |count, block, stride| recipe(Primitive::C64, Shape::Vector { count, block, stride });
    let displacements = (0..7 * 11).map(|index| index * 31 % 77 * 150).collect();
    let list = recipe(Primitive::C64, Shape::IndexedBlock { block: 13 * 11, displacements });
    let mut sides = [&vector(7 * 13, 11 * 11, -125), &list, &vector(11, 7 * 11 * 13, 1002)];
    let sum = Combine::new(Primitive::C64, Op::Sum).unwrap();
    if me.rank() == 0 {
        for verb in [Verb::Fetch(sum), Verb::Put, Verb::Get] {
            mirror.exercise(verb, sides).unwrap();
            sides.rotate_left(1);
        }
        mirror.verify("long transfers");
    }
    window.free().unwrap();
}

/// Each configuration, size and rank has its own seed. `TEST_SEED` gives all of them others.
fn seed(me: &Rank, salt: usize) -> u64 {
    let names =
        ["TEST_SEED", "SATEEN_PROVIDER", "SATEEN_PATH", "SATEEN_CHUNK_BYTES", "SATEEN_SIMD"];
    let mut hasher = DefaultHasher::new();
    (names.map(setting), me.size(), me.rank(), salt).hash(&mut hasher);
    hasher.finish()
}

/// Runs about `cases` operations in the whole job, times `TEST_SCALE` for a longer search.
fn stream(me: &Rank, window: Window, atomicity: Atomicity, cases: usize) {
    let seed = seed(me, cases + atomicity as usize);
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    let (recipes, mut noise) = (recipes(), Noise(seed));
    let fits = |recipe: &Recipe| {
        let layout = recipe.build();
        layout.elements() <= 1500 && layout.bounds().count() <= STRETCH / 2
    };
    let drawn = std::iter::repeat_with(|| recipes.new_tree(&mut runner).unwrap().current());
    let mut mirrors: Vec<_> =
        (0..me.size()).map(|rank| Mirror::new(me, &window, rank, noise.bits())).collect();

    for first in
        drawn.filter(fits).take(cases * setting("TEST_SCALE").parse().unwrap_or(1) / me.size())
    {
        let mut sides = [partner(&first, &mut noise), partner(&first, &mut noise), first];
        sides.swap(2, noise.below(4).min(2));
        let all = combines(sides[2].primitive, &mut noise);
        let combine = all[noise.below(all.len())];
        let verbs = [Verb::Put, Verb::Get, Verb::Accumulate(combine), Verb::Fetch(combine)];
        let verb = verbs.get(noise.below(9) / 2).copied().unwrap_or(Verb::AtomicGet);
        let mirror = &mut mirrors[noise.below(me.size())];
        if let Err(error) = mirror.exercise(verb, sides.each_ref()) {
            let excused =
                error.kind() == ErrorKind::Unsupported && may_refuse(atomicity, verb, &sides[2]);
            assert!(excused, "{error}: {verb:?} {sides:?}");
        }
        if noise.below(6) == 0 {
            mirror.verify((verb, sides));
        }
    }
    mirrors.iter().for_each(|mirror| mirror.verify("the end of the stream"));
    window.free().unwrap();
}

fn may_refuse(atomicity: Atomicity, verb: Verb, target: &Recipe) -> bool {
    let awkward = target.in_bytes || target.primitive == Primitive::C64;
    match (atomicity, verb) {
        (Atomicity::Locks, _) | (_, Verb::Put | Verb::Get) => false,
        (Atomicity::Provider, Verb::Accumulate(combine) | Verb::Fetch(combine)) => {
            let plain =
                target.primitive.is_integer() || matches!(combine.op(), Op::Sum | Op::Replace);
            awkward || combine.scale().is_some() || !plain
        }
        _ => awkward,
    }
}

/// Another layout of as many elements.
fn partner(other: &Recipe, noise: &mut Noise) -> Recipe {
    let count = other.build().elements();
    let most = 1 + noise.below(40);
    let block = (1..=most).rev().find(|block| count.is_multiple_of(*block)).unwrap_or(1);
    let sign = if noise.below(4) == 0 { -1 } else { 1 };
    let shape = match noise.below(4) {
        0 => Shape::Contiguous { count },
        1 => Shape::Vector {
            count: count / block,
            block,
            stride: sign * (block + noise.below(2)) as i64,
        },
        2 => {
            let displacements =
                (0..count / block).map(|_| noise.below(2 * count) as i64 - 9).collect();
            Shape::IndexedBlock { block, displacements }
        }
        _ => {
            let (mut blocks, mut displacements, mut left, mut end) = (vec![], vec![], count, 0);
            while left != 0 {
                let length = noise.below(2 * most + 1).min(left);
                blocks.push(length);
                displacements.push(end);
                (left, end) = (left - length, end + (length + noise.below(2)) as i64);
            }
            Shape::Indexed { blocks, displacements }
        }
    };
    let partner = recipe(other.primitive, shape);
    let (low, high) = bounds(&partner.offsets(), other.primitive);
    if high - low <= STRETCH as i64 / 2 {
        partner
    } else {
        recipe(other.primitive, Shape::Contiguous { count })
    }
}

//! Scalar atomics of every type, and the three mechanisms that make them atomic.

use bytemuck::{bytes_of, bytes_of_mut};
use sateen::datatype::Combine;
use sateen::{
    Atomicity, Complex, Element, ErrorKind::Unsupported, Layout, Op, Path, Primitive, Reduction,
    Window, WindowOptions,
};
use testkit::Noise;
use testkit::model::arithmetic::{apply, randomize};
use testkit::rank::{
    Rank, assert_same, dense, fetched, provider_has_atomics, provider_lacks_atomics, refused,
};

use crate::paths::takes;

pub fn scalars_under_locks(me: &Rank) {
    every_type(me, Atomicity::Locks);
}

pub fn scalars_on_words(me: &Rank) {
    every_type(me, Atomicity::Words);
}

pub fn scalars_by_the_provider(me: &Rank) {
    let options = WindowOptions::new().atomicity(Atomicity::Provider);
    if provider_lacks_atomics() {
        refused(options.allocate(me, 8), Unsupported, &["has no atomics", "SATEEN_PROVIDER"]);
    }
    if !provider_has_atomics() {
        return;
    }
    every_type(me, Atomicity::Provider);
    let window = options.adopt(me, vec![0_i64; 64]).unwrap();
    let strided = Layout::vector(Primitive::I64, 8, 2, 5).unwrap();
    let listed = Layout::indexed(Primitive::I64, &[9, 2, 5], &[40, 3, 20]).unwrap();
    let (mut expected, sum) = ([0; 64], Combine::new(Primitive::I64, Op::Sum).unwrap());
    for rank in me.targets() {
        for layout in [&strided, &listed] {
            takes(me, Path::ProviderAtomic, 16 * 8, || {
                window.accumulate(&[1_i64; 16], rank, 0, layout, Op::Sum).unwrap();
            });
            let mut model = layout.view_mut(&mut expected, 0).unwrap();
            model.accumulate_packed(0, &[1_i64; 16], &sum).unwrap();
        }
    }
    assert_eq!(me.settled::<i64>(&window), expected);
    window.free().unwrap();
}

/// Each type is tried by one rank, on the next one's memory or its own.
fn every_type(me: &Rank, atomicity: Atomicity) {
    let window = me.allocate_with(atomicity, 13 * 64);
    for_every_type!(scalars(me, &window, atomicity));
    window.free().unwrap();
}

fn scalars<T: Element>(me: &Rank, window: &Window, atomicity: Atomicity) {
    let code = usize::from(T::PRIMITIVE.code());
    if code % me.size() != me.rank() {
        return;
    }
    let rank = if code % 5 == 0 { me.rank() } else { me.next() };
    // Locks allow any alignment.
    let offset = 64 * code + if atomicity == Atomicity::Locks { 19 } else { 16 };
    let mut noise = Noise(code as u64);
    let mut random = || {
        let mut value = T::zeroed();
        randomize(T::PRIMITIVE, bytes_of_mut(&mut value), &mut noise);
        value
    };
    if size_of::<T>() > 8 && atomicity != Atomicity::Locks {
        // A provider would compare such numbers by value, not by their bits.
        let swapped = window.compare_swap(random(), random(), rank, offset);
        refused(swapped, Unsupported, &["c64", "locks"]);
        return;
    }

    let mut model = random();
    assert_eq!(window.swap(model, rank, offset).unwrap(), T::zeroed());
    for combine in Op::ALL.iter().filter_map(|&op| Combine::new(T::PRIMITIVE, op).ok()) {
        let (operand, op) = (random(), combine.op());
        let outcome = window.fetch_op(operand, rank, offset, op);
        let inexact = matches!(op, Op::Min | Op::Max) && T::PRIMITIVE.is_float()
            || op == Op::Product && T::PRIMITIVE.is_complex();
        if inexact && atomicity == Atomicity::Provider {
            refused(outcome, Unsupported, &["locks"]);
        } else {
            assert_eq!(outcome.unwrap(), model, "before {op} of {}", T::PRIMITIVE);
            apply(&combine, bytes_of_mut(&mut model), bytes_of(&operand));
        }
    }
    // All ones are a NaN, and the top bit alone is a negative zero: only bits may count.
    let (mut ones, mut top_bit) = (T::zeroed(), T::zeroed());
    bytes_of_mut(&mut ones).fill(0xff);
    bytes_of_mut(&mut top_bit)[size_of::<T>() - 1] = 0x80;
    let swaps = [
        (model, ones, model),
        (top_bit, model, ones),
        (ones, top_bit, ones),
        (T::zeroed(), ones, top_bit),
    ];
    for (expected, desired, previous) in swaps {
        let seen = window.compare_swap(expected, desired, rank, offset).unwrap();
        assert_same(&[seen], &[previous], (T::PRIMITIVE, expected, desired));
    }
    assert_same(&[window.fetch::<T>(rank, offset).unwrap()], &[top_bit], T::PRIMITIVE);
    let around = fetched::<T>(window, rank, offset - size_of::<T>(), 3);
    assert_same(&around, &[T::zeroed(), top_bit, T::zeroed()], T::PRIMITIVE);
}

/// All ranks, the owner among them, update the same words by every kind of call.
pub fn no_mechanism_loses_an_update(me: &Rank) {
    let rounds = if me.all_are_direct() && !provider_has_atomics() { 300 } else { 15 };
    let strided = Layout::vector(Primitive::U64, 4, 2, 4).unwrap();
    for (atomicity, window) in me.window_per_mechanism(8 * 16) {
        for _ in 0..rounds {
            window.accumulate(&[1_u64; 16], 0, 0, &dense::<u64>(16), Op::Sum).unwrap();
            window.fetch_accumulate(&[1_u64; 8], &mut [0_u64; 8], 0, 0, &strided, Op::Sum).unwrap();
            let mut guess = window.fetch_op(1_u64, 0, 0, Op::Sum).unwrap();
            loop {
                match window.compare_swap(guess, guess + 1, 0, 0).unwrap() {
                    seen if seen == guess => break,
                    seen => guess = seen,
                }
            }
        }
        me.barrier().unwrap();
        let each = [4, 2, 1, 1, 2, 2, 1, 1, 2, 2, 1, 1, 2, 2, 1, 1]
            .map(|times| times * rounds * me.size() as u64);
        assert_eq!(fetched::<u64>(&window, 0, 0, 16), each, "{atomicity:?}");
        window.free().unwrap();
    }
}

/// Each finds what the one before it left, though their operands are long gone.
pub fn compare_swaps_overlap(me: &Rank) {
    for (atomicity, window) in me.window_per_mechanism(8) {
        let mut seen = [99_u64; 12];
        let chain = window.scope(|scope| {
            (0..).zip(&mut seen).try_for_each(|(step, previous)| {
                scope.compare_swap(step / 2, step / 2 + 1, previous, me.next(), 0)
            })
        });
        chain.unwrap();
        assert_eq!(seen, [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6], "{atomicity:?}");
        window.free().unwrap();
    }
}

pub fn lock_free_refusals(me: &Rank) {
    let (rank, askew) = (me.next(), Layout::vector_bytes(Primitive::I32, 2, 1, 6).unwrap());
    for (atomicity, window) in me.window_per_mechanism(64).into_iter().skip(1) {
        refused(window.fetch_op(1_i32, rank, 2, Op::Sum), Unsupported, &["aligned", "locks"]);
        refused(window.accumulate(&[1, 2], rank, 0, &askew, Op::Sum), Unsupported, &["aligned"]);
        if atomicity == Atomicity::Words {
            refused(window.swap(Complex::new(1.0, 2.0), rank, 0), Unsupported, &["c64", "locks"]);
        } else {
            let scaled =
                window.accumulate(&[1], rank, 0, &dense::<i32>(1), Reduction::scaled_sum(2));
            refused(scaled, Unsupported, &["scaled", "locks"]);
        }
        assert_eq!(me.settled::<u8>(&window), [0; 64]);
        window.free().unwrap();
    }
}

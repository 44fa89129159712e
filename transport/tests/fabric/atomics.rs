//! The providers' own atomics.

use crate::support::*;
use AtomicKind::*;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use sateen_datatype::{Op, Primitive};
use sateen_transport::ErrorKind;
use sateen_transport::buffer::Buffer;
use sateen_transport::fabric::*;

on_providers!(with_atomics:
    each_operation_updates_and_fetches,
    each_type_sums,
    pipelined_sums_lose_nothing,
    pipelined_fetches_each_draw_another_ticket,
    the_longest_atomics_work_and_longer_ones_are_refused,
);

/// What an atomic does, and to which type.
type Atomic = (AtomicKind, Primitive);

fn arguments<T: Pod>(pair: &mut Pair, operands: &[T], compares: &[T]) -> Buffer {
    let bytes = size_of_val(operands);
    let mut buffer = pair.origin.buffer(3 * bytes).unwrap();
    buffer.append(bytes).copy_from_slice(cast_slice(operands));
    buffer.append(bytes).copy_from_slice(cast_slice(compares));
    buffer.append(bytes).fill(0xee);
    buffer
}

fn start(pair: &mut Pair, (kind, primitive): Atomic, buffer: Buffer, remote: &[RemoteSegment]) {
    let mut waiting = Some(buffer);
    pair.run_until(|pair| {
        let buffer = waiting.take().unwrap();
        waiting =
            pair.origin.atomic(pair.to, kind, primitive, buffer, remote, pair.key.key, 3).unwrap();
        waiting.is_none()
    });
}

/// Why an atomic on `bytes` of the target is refused, with a buffer for `held` words.
fn refusal(pair: &mut Pair, (kind, primitive): Atomic, held: usize, bytes: usize) -> ErrorKind {
    let values = vec![0_u64; held];
    let (buffer, remote) = (arguments(pair, &values, &values), [pair.segment(0, bytes)]);
    let refused = pair.origin.atomic(pair.to, kind, primitive, buffer, &remote, pair.key.key, 0);
    refused.err().unwrap().kind()
}

/// Applies one atomic to `target`. Returns the new values and the results.
fn apply<T: Pod>(
    pair: &mut Pair,
    atomic: Atomic,
    target: &[T],
    operands: &[T],
    compares: &[T],
) -> (Vec<T>, Vec<T>) {
    let bytes = size_of_val(target);
    pair.memory()[16..][..bytes].copy_from_slice(cast_slice(target));
    let (buffer, remote) = (arguments(pair, operands, compares), pair.segment(16, bytes));
    start(pair, atomic, buffer, &[remote]);
    let (3, Some(buffer)) = pair.next_done() else { panic!("wrong token, or no buffer") };
    (cast_slice(&pair.memory()[16..][..bytes]).to_vec(), cast_slice(&buffer[2 * bytes..]).to_vec())
}

fn each_operation_updates_and_fetches(provider: &Provider) {
    let (old, operands) = ([12_i64, -3, 0], [10, 0, 5]);
    let cases = [
        (Op::Replace, [10, 0, 5]),
        (Op::Sum, [22, -3, 5]),
        (Op::Product, [120, 0, 0]),
        (Op::Min, [10, -3, 0]),
        (Op::Max, [12, 0, 5]),
        (Op::BitAnd, [8, 0, 0]),
        (Op::BitOr, [14, -3, 5]),
        (Op::BitXor, [6, -3, 5]),
        (Op::LogicalAnd, [1, 0, 0]),
        (Op::LogicalOr, [1, 1, 1]),
        (Op::LogicalXor, [0, 1, 1]),
    ];
    for mut pair in Pair::both(provider, 64) {
        let mut run = |kind| apply(&mut pair, (kind, Primitive::I64), &old, &operands, &[12, 7, 0]);
        for (op, new) in cases {
            assert_eq!(run(Update(op)).0, new, "{op:?}");
            assert_eq!(run(Fetch(op)), (new.into(), old.into()), "{op:?}");
        }
        assert_eq!(run(Read), (old.into(), old.into()));
        assert_eq!(run(CompareSwap), (vec![10, -3, 5], old.into()));
    }
}

fn each_type_sums(provider: &Provider) {
    let mut pair = Pair::new(provider, 64);
    macro_rules! check {
        ($($primitive:ident $type:ty),+) => {$(
            let (old, operands) = ([-1, 40].map(|value| value as $type), [2, -3].map(|value| value as $type));
            let got = apply(&mut pair, (Fetch(Op::Sum), Primitive::$primitive), &old, &operands, &operands);
            assert_eq!(got, (vec![1 as $type, 37 as $type], old.into()), stringify!($primitive));
        )+};
    }
    check!(I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64, C32 f32);
    if pair.origin.atomic_limit(Primitive::C64, Fetch(Op::Sum)).is_some() {
        check!(C64 f64);
    }
    assert_eq!(pair.origin.atomic_limit(Primitive::F64, Update(Op::BitXor)), None);
}

fn pipelined_sums_lose_nothing(provider: &Provider) {
    const ROUNDS: i64 = 1500;
    let segments = provider.limits().remote_segments;
    for mut pair in Pair::both(provider, 32 * segments) {
        let remote: Vec<_> = (0..segments).map(|place| pair.segment(32 * place, 16)).collect();
        for round in 1..=ROUNDS {
            let operands: Vec<_> = (0..2 * segments as i64).map(|place| round + place).collect();
            let buffer = arguments(&mut pair, &operands, &operands);
            start(&mut pair, (Update(Op::Sum), Primitive::I64), buffer, &remote);
        }
        (0..ROUNDS).for_each(|_| assert_eq!(pair.next_done().0, 3));
        let sum = |place| ROUNDS * (ROUNDS + 1) / 2 + ROUNDS * place;
        let expected: Vec<_> = (0..segments as i64)
            .flat_map(|place| [sum(2 * place), sum(2 * place + 1), 0, 0])
            .collect();
        assert_eq!(cast_slice_mut::<_, i64>(pair.memory()), expected);
    }
}

fn pipelined_fetches_each_draw_another_ticket(provider: &Provider) {
    const TICKETS: u64 = 1500;
    let mut pair = Pair::new(provider, 8);
    for _ in 0..TICKETS {
        let (buffer, remote) = (arguments(&mut pair, &[1_u64], &[0]), pair.segment(0, 8));
        start(&mut pair, (Fetch(Op::Sum), Primitive::U64), buffer, &[remote]);
    }
    let mut drawn: Vec<u64> =
        (0..TICKETS).map(|_| cast_slice(&pair.next_done().1.unwrap())[2]).collect();
    drawn.sort();
    assert!(drawn.into_iter().eq(0..TICKETS));
}

fn the_longest_atomics_work_and_longer_ones_are_refused(provider: &Provider) {
    let mut pair = Pair::new(provider, 1 << 20);
    for kind in [Update(Op::Replace), Fetch(Op::Replace), CompareSwap] {
        let atomic = (kind, Primitive::U64);
        let limit = pair.origin.atomic_limit(Primitive::U64, kind).unwrap();
        let (old, new): (Vec<_>, Vec<_>) = (0..limit as u64).map(|value| (value, !value)).unzip();
        let (after, results) = apply(&mut pair, atomic, &old, &new, &old);
        assert!(after == new && (results == old || kind == Update(Op::Replace)), "{kind:?}");

        assert_eq!(refusal(&mut pair, atomic, limit + 1, 8 * limit + 8), ErrorKind::Argument);
        assert_eq!(refusal(&mut pair, atomic, 2, 12), ErrorKind::Argument);
        assert_eq!(refusal(&mut pair, atomic, 1, 16), ErrorKind::Bounds);
    }
}

#[test]
fn native_tcp_refuses_atomics() {
    let provider = provider("tcp");
    let mut pair = Pair::new(&provider, 16);
    assert!(!provider.limits().atomics);
    assert_eq!(pair.origin.atomic_limit(Primitive::I64, Read), None);
    assert_eq!(refusal(&mut pair, (Read, Primitive::I64), 1, 8), ErrorKind::Unsupported);
}

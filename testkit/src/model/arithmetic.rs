//! The operations as plain scalar code that shares nothing with the kernels.

use bytemuck::{bytes_of, pod_read_unaligned as read};
use sateen_datatype::{Combine, Op, Primitive};

use crate::Noise;

/// Any bits for an integer, with zeros common; for a float, a value whose sums and products round.
pub fn randomize(primitive: Primitive, element: &mut [u8], noise: &mut Noise) {
    let parts = if primitive.is_complex() { 2 } else { 1 };
    for part in element.chunks_mut(primitive.size() / parts) {
        let bits = noise.bits();
        let real = (0.5 + (bits >> 11) as f64 / (1u64 << 53) as f64)
            * if bits & 1 == 0 { 1. } else { -1. };
        match part.len() {
            length if primitive.is_integer() => {
                let word = if noise.below(4) == 0 { 0 } else { bits };
                part.copy_from_slice(&word.to_le_bytes()[..length]);
            }
            4 => part.copy_from_slice(bytes_of(&(real as f32))),
            _ => part.copy_from_slice(bytes_of(&real)),
        }
    }
}

/// Every meaningful operation on `primitive`, and a scaled sum.
pub fn combines(primitive: Primitive, noise: &mut Noise) -> Vec<Combine> {
    let mut scale = vec![0; primitive.size()];
    randomize(primitive, &mut scale, noise);
    let plain = Op::ALL.iter().filter_map(|&op| Combine::new(primitive, op).ok());
    plain.chain([Combine::scaled_sum_bytes(primitive, &scale).unwrap()]).collect()
}

/// Combines `operand` into `target`; false if the result is a NaN, whose bits are not promised.
pub fn apply(combine: &Combine, target: &mut [u8], operand: &[u8]) -> bool {
    macro_rules! integer {
        ($type:ty) => {{
            let (a, b) = (i128::from(read::<$type>(target)), i128::from(read::<$type>(operand)));
            let result = match combine.op() {
                Op::Sum => {
                    a.wrapping_add(b.wrapping_mul(combine.scale().map_or(1, read::<$type>).into()))
                }
                Op::Product => a.wrapping_mul(b),
                Op::Min => a.min(b),
                Op::Max => a.max(b),
                Op::BitAnd => a & b,
                Op::BitOr => a | b,
                Op::BitXor => a ^ b,
                Op::LogicalAnd => (a != 0 && b != 0).into(),
                Op::LogicalOr => (a != 0 || b != 0).into(),
                Op::LogicalXor => ((a != 0) != (b != 0)).into(),
                _ => b,
            };
            target.copy_from_slice(bytes_of(&(result as $type)));
            true
        }};
    }
    macro_rules! real {
        ($type:ty) => {{
            let (a, b) = (read::<$type>(target), read::<$type>(operand));
            let result = match combine.op() {
                Op::Replace => b,
                Op::Sum => a + combine.scale().map_or(b, |scale| read::<$type>(scale) * b),
                Op::Product => a * b,
                _ if a.is_nan() || b.is_nan() => <$type>::NAN,
                _ if a == b => a,
                Op::Min => a.min(b),
                _ => a.max(b),
            };
            target.copy_from_slice(bytes_of(&result));
            !result.is_nan()
        }};
    }
    macro_rules! complex {
        ($type:ty) => {{
            let times = |[a, b]: [$type; 2], [c, d]: [$type; 2]| [a * c - b * d, a * d + b * c];
            let (a, b) = (read::<[$type; 2]>(target), read::<[$type; 2]>(operand));
            let b = combine.scale().map_or(b, |scale| times(read(scale), b));
            let result = match combine.op() {
                Op::Sum => [a[0] + b[0], a[1] + b[1]],
                Op::Product => times(a, b),
                _ => b,
            };
            target.copy_from_slice(bytes_of(&result));
            !result[0].is_nan() && !result[1].is_nan()
        }};
    }
    match combine.primitive() {
        Primitive::U8 => integer!(u8),
        Primitive::U16 => integer!(u16),
        Primitive::U32 => integer!(u32),
        Primitive::U64 => integer!(u64),
        Primitive::I8 => integer!(i8),
        Primitive::I16 => integer!(i16),
        Primitive::I32 => integer!(i32),
        Primitive::I64 => integer!(i64),
        Primitive::F32 => real!(f32),
        Primitive::F64 => real!(f64),
        Primitive::C32 => complex!(f32),
        Primitive::C64 => complex!(f64),
        other => panic!("the model lacks {other}"),
    }
}

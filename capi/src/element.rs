//! Primitives and operations. Their values are the Rust enums' codes.

use std::ffi::c_void;

use sateen::raw::{Combine, refuse};
use sateen::{Op, Primitive, Result};

use crate::arguments::array;
use crate::status::query;

/// The type of a layout's elements: SATEEN_U8 and the constants after it.
pub type sateen_primitive = u32;

/// uint8_t
pub const SATEEN_U8: sateen_primitive = 1;
/// int16_t
pub const SATEEN_I16: sateen_primitive = 2;
/// int32_t
pub const SATEEN_I32: sateen_primitive = 3;
/// int64_t
pub const SATEEN_I64: sateen_primitive = 4;
/// float
pub const SATEEN_F32: sateen_primitive = 5;
/// double
pub const SATEEN_F64: sateen_primitive = 6;
/// int8_t
pub const SATEEN_I8: sateen_primitive = 7;
/// uint16_t
pub const SATEEN_U16: sateen_primitive = 8;
/// uint32_t
pub const SATEEN_U32: sateen_primitive = 9;
/// uint64_t
pub const SATEEN_U64: sateen_primitive = 10;
/// float _Complex: two floats, the real part first.
pub const SATEEN_C32: sateen_primitive = 11;
/// double _Complex: two doubles, the real part first.
pub const SATEEN_C64: sateen_primitive = 12;

/// How an operand combines with the value at a target: SATEEN_REPLACE and the constants after it.
pub type sateen_op = u32;

/// Stores the operand.
pub const SATEEN_REPLACE: sateen_op = 1;
/// Adds. Integers wrap.
pub const SATEEN_SUM: sateen_op = 2;
/// Multiplies. Integers wrap.
pub const SATEEN_PROD: sateen_op = 3;
/// Keeps the smaller, and NaN if either is NaN. Not for complex numbers.
pub const SATEEN_MIN: sateen_op = 4;
/// Keeps the larger, and NaN if either is NaN. Not for complex numbers.
pub const SATEEN_MAX: sateen_op = 5;
/// Bitwise and, of integers.
pub const SATEEN_BIT_AND: sateen_op = 6;
/// Bitwise or, of integers.
pub const SATEEN_BIT_OR: sateen_op = 7;
/// Bitwise exclusive or, of integers.
pub const SATEEN_BIT_XOR: sateen_op = 8;
/// 1 if both integers are non-zero, or else 0.
pub const SATEEN_LOGICAL_AND: sateen_op = 9;
/// 1 if either integer is non-zero, or else 0.
pub const SATEEN_LOGICAL_OR: sateen_op = 10;
/// 1 if exactly one integer is non-zero, or else 0.
pub const SATEEN_LOGICAL_XOR: sateen_op = 11;

#[inline(always)]
pub(crate) fn primitive_from(code: sateen_primitive) -> Result<Primitive> {
    match u8::try_from(code).ok().and_then(Primitive::from_code) {
        Some(primitive) => Ok(primitive),
        None => refuse!(Argument, "{} is not a primitive; use SATEEN_F64 or the like", { code }),
    }
}

#[inline(always)]
pub(crate) fn op_from(code: sateen_op) -> Result<Op> {
    match u8::try_from(code).ok().and_then(Op::from_code) {
        Some(op) => Ok(op),
        None => refuse!(Argument, "{} is not an operation; use SATEEN_SUM or the like", { code }),
    }
}

/// `op` on `primitive`, with the factor at `scale` unless that is null.
///
/// # Safety
/// `scale` is null or holds one element.
#[inline(always)]
pub(crate) unsafe fn combine_from(
    primitive: Primitive,
    op: sateen_op,
    scale: *const c_void,
) -> Result<Combine> {
    let op = op_from(op)?;
    if scale.is_null() {
        return Ok(Combine::new(primitive, op)?);
    }
    if op != Op::Sum {
        refuse!(Argument, "only SATEEN_SUM takes a scale; for {op} pass NULL");
    }
    // SAFETY: as the caller promises.
    let scale = unsafe { array(scale.cast(), primitive.size(), "scale") }?;
    Ok(Combine::scaled_sum_bytes(primitive, scale)?)
}

/// The bytes in one element; 0 for an unknown primitive.
#[unsafe(no_mangle)]
pub extern "C" fn sateen_primitive_size(primitive: sateen_primitive) -> usize {
    query("sateen_primitive_size", 0, || primitive_from(primitive).map(Primitive::size))
}

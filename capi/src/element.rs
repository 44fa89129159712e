//! Primitives and operations. Each is the base of its family plus the code of the Rust enum.

use std::ffi::c_void;

use sateen::raw::{Combine, refuse};
use sateen::{Op, Primitive, Result};

use crate::arguments::array;
use crate::constants::{OPERATION, PRIMITIVE};
use crate::status::query;

/// The type of a layout's elements: SATEEN_U8 and the constants after it.
pub type sateen_primitive = u32;

/// uint8_t
pub const SATEEN_U8: sateen_primitive = 0x11_5a01;
/// int16_t
pub const SATEEN_I16: sateen_primitive = 0x11_5a02;
/// int32_t
pub const SATEEN_I32: sateen_primitive = 0x11_5a03;
/// int64_t
pub const SATEEN_I64: sateen_primitive = 0x11_5a04;
/// float
pub const SATEEN_F32: sateen_primitive = 0x11_5a05;
/// double
pub const SATEEN_F64: sateen_primitive = 0x11_5a06;
/// int8_t
pub const SATEEN_I8: sateen_primitive = 0x11_5a07;
/// uint16_t
pub const SATEEN_U16: sateen_primitive = 0x11_5a08;
/// uint32_t
pub const SATEEN_U32: sateen_primitive = 0x11_5a09;
/// uint64_t
pub const SATEEN_U64: sateen_primitive = 0x11_5a0a;
/// float _Complex: two floats, the real part first.
pub const SATEEN_C32: sateen_primitive = 0x11_5a0b;
/// double _Complex: two doubles, the real part first.
pub const SATEEN_C64: sateen_primitive = 0x11_5a0c;

/// How an operand combines with the value at a target: SATEEN_REPLACE and the constants after it.
pub type sateen_op = u32;

/// Stores the operand.
pub const SATEEN_REPLACE: sateen_op = 0x12_5a01;
/// Adds. Integers wrap.
pub const SATEEN_SUM: sateen_op = 0x12_5a02;
/// Multiplies. Integers wrap.
pub const SATEEN_PROD: sateen_op = 0x12_5a03;
/// Keeps the smaller, and NaN if either is NaN. Not for complex numbers.
pub const SATEEN_MIN: sateen_op = 0x12_5a04;
/// Keeps the larger, and NaN if either is NaN. Not for complex numbers.
pub const SATEEN_MAX: sateen_op = 0x12_5a05;
/// Bitwise and, of integers.
pub const SATEEN_BIT_AND: sateen_op = 0x12_5a06;
/// Bitwise or, of integers.
pub const SATEEN_BIT_OR: sateen_op = 0x12_5a07;
/// Bitwise exclusive or, of integers.
pub const SATEEN_BIT_XOR: sateen_op = 0x12_5a08;
/// 1 if both integers are non-zero, or else 0.
pub const SATEEN_LOGICAL_AND: sateen_op = 0x12_5a09;
/// 1 if either integer is non-zero, or else 0.
pub const SATEEN_LOGICAL_OR: sateen_op = 0x12_5a0a;
/// 1 if exactly one integer is non-zero, or else 0.
pub const SATEEN_LOGICAL_XOR: sateen_op = 0x12_5a0b;

#[inline(always)]
pub(crate) fn primitive_from(code: sateen_primitive) -> Result<Primitive> {
    PRIMITIVE.decode(code, Primitive::from_code)
}

#[inline(always)]
pub(crate) fn op_from(code: sateen_op) -> Result<Op> {
    OPERATION.decode(code, Op::from_code)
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

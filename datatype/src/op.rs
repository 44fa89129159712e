//! The operations of an accumulate, and which primitives each applies to.

use std::{fmt, str::FromStr};

use crate::error::{error, parse_name, refused};
use crate::{Element, Error, Primitive, Result};

/// How an accumulate combines an operand with the value at the target.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    /// Stores the operand.
    Replace = 1,
    /// Adds. Integers wrap.
    Sum,
    /// Multiplies. Integers wrap.
    Product,
    /// Keeps the smaller, the target on a tie, and NaN if either is NaN. Not for complex numbers.
    Min,
    /// Keeps the larger, the target on a tie, and NaN if either is NaN. Not for complex numbers.
    Max,
    /// Bitwise and, of integers.
    BitAnd,
    /// Bitwise or, of integers.
    BitOr,
    /// Bitwise exclusive or, of integers.
    BitXor,
    /// 1 if both integers are non-zero, or else 0.
    LogicalAnd,
    /// 1 if either integer is non-zero, or else 0.
    LogicalOr,
    /// 1 if exactly one integer is non-zero, or else 0.
    LogicalXor,
}

impl Op {
    /// Every operation, in the order of their codes.
    pub const ALL: &'static [Op] = {
        use Op::*;
        &[Replace, Sum, Product, Min, Max, BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor]
    };

    /// The number, from 1, that stands for this operation on the wire.
    #[inline]
    pub const fn code(self) -> u8 {
        self as u8
    }

    /// The operation with this [`code`](Self::code), if there is one.
    #[inline]
    pub const fn from_code(code: u8) -> Option<Self> {
        let index = code.wrapping_sub(1) as usize;
        if index < Self::ALL.len() { Some(Self::ALL[index]) } else { None }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Replace => "replace",
            Self::Sum => "sum",
            Self::Product => "product",
            Self::Min => "min",
            Self::Max => "max",
            Self::BitAnd => "bit-and",
            Self::BitOr => "bit-or",
            Self::BitXor => "bit-xor",
            Self::LogicalAnd => "logical-and",
            Self::LogicalOr => "logical-or",
            Self::LogicalXor => "logical-xor",
        })
    }
}

impl FromStr for Op {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        parse_name("operation", Self::ALL, name)
    }
}

/// An operation that is known to be meaningful for a primitive, with its scale factor if any.
///
/// ```
/// use sateen_datatype::{Combine, Op, Primitive};
///
/// assert!(Combine::new(Primitive::I32, Op::BitXor).is_ok());
/// assert!(Combine::new(Primitive::F64, Op::BitXor).is_err());
/// assert_eq!(Combine::scaled_sum(0.5f32).primitive(), Primitive::F32);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Combine {
    primitive: Primitive,
    op: Op,
    scaled: bool,
    /// One element, in native byte order, then zeros. As bytes, it would be copied in pieces that
    /// straddle the other fields, and each such load stalls.
    scale: [u64; 2],
}

impl Combine {
    /// Pairs `op` with `primitive`, or refuses a pair that has no meaning.
    #[inline]
    pub fn new(primitive: Primitive, op: Op) -> Result<Self> {
        let meaningful = match op {
            Op::Replace | Op::Sum | Op::Product => true,
            Op::Min | Op::Max => !primitive.is_complex(),
            _ => primitive.is_integer(),
        };
        if !meaningful {
            return Err(meaningless(primitive, op));
        }
        Ok(Self { primitive, op, scaled: false, scale: [0; 2] })
    }

    /// `target + scale * operand`. The product is rounded before the sum, on every CPU.
    #[inline]
    pub fn scaled_sum<T: Element>(scale: T) -> Self {
        Self::scaled(T::PRIMITIVE, bytemuck::bytes_of(&scale))
    }

    /// [`scaled_sum`](Self::scaled_sum) with the scale as one element's bytes, in native order.
    #[inline]
    pub fn scaled_sum_bytes(primitive: Primitive, scale: &[u8]) -> Result<Self> {
        let (given, size) = (scale.len(), primitive.size());
        if given != size {
            return refused!(Argument, "a scale of type {primitive} has {size} bytes, not {given}");
        }
        Ok(Self::scaled(primitive, scale))
    }

    #[inline]
    fn scaled(primitive: Primitive, bytes: &[u8]) -> Self {
        let scale = match *bytes {
            [a, b, c, d] => [u64::from_ne_bytes([a, b, c, d, 0, 0, 0, 0]), 0],
            [a, b, c, d, e, f, g, h] => [u64::from_ne_bytes([a, b, c, d, e, f, g, h]), 0],
            _ => padded(bytes),
        };
        Self { primitive, op: Op::Sum, scaled: true, scale }
    }

    /// The type of the elements.
    #[inline]
    pub fn primitive(&self) -> Primitive {
        self.primitive
    }

    /// The operation; [`Op::Sum`] for a scaled sum.
    #[inline]
    pub fn op(&self) -> Op {
        self.op
    }

    /// The bytes of the scale factor, for a scaled sum.
    #[inline]
    pub fn scale(&self) -> Option<&[u8]> {
        self.scaled.then(|| &bytemuck::bytes_of(&self.scale)[..self.primitive.size()])
    }

    #[inline]
    pub(crate) fn is_scaled(&self) -> bool {
        self.scaled
    }

    /// Where a kernel reads the scale factor, if its operation has one.
    #[inline]
    pub(crate) fn scale_address(&self) -> *const u8 {
        self.scale.as_ptr().cast()
    }
}

/// Out of line, since a copy of unknown length keeps everything around it in memory.
#[inline(never)]
fn padded(bytes: &[u8]) -> [u64; 2] {
    let mut words = [0; 2];
    bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}

#[cold]
fn meaningless(primitive: Primitive, op: Op) -> Error {
    let needs = if matches!(op, Op::Min | Op::Max) { "an integer or real" } else { "an integer" };
    error!(Argument, "the operation {op} has no meaning for {primitive}; it needs {needs} type")
}

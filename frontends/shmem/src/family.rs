//! How a typed function describes itself to the function of its family. It mirrors `families.c`.

use std::ffi::{CStr, c_char};
use std::fmt::{Display, Formatter};

use sateen::{Op, Primitive};

use crate::call::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
#[allow(dead_code, reason = "C makes them")]
pub enum Kind {
    Unsigned,
    Signed,
    Real,
    Complex,
    LongDouble,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
#[allow(dead_code, reason = "C makes them")]
pub enum Operation {
    None,
    Put,
    Get,
    Read,
    Swap,
    CompareSwap,
    Sum,
    Product,
    Min,
    Max,
    And,
    Or,
    Xor,
    All,
    Any,
    Some,
}

pub const NBI: u8 = 1;
pub const FETCHES: u8 = 2;
pub const WAITS: u8 = 4;
pub const VECTOR: u8 = 8;
pub const INCLUSIVE: u8 = 16;
pub const EXCLUSIVE: u8 = 32;
pub const UNEQUAL: u8 = 64;

#[repr(C)]
pub struct Call {
    name: *const c_char,
    size: u8,
    pub kind: Kind,
    pub operation: Operation,
    flags: u8,
}

impl Call {
    /// The bytes of an element.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size.into()
    }

    #[inline(always)]
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The bytes of `count` elements.
    #[inline(always)]
    pub fn bytes(&self, count: usize) -> Result<usize> {
        if count >> 48 != 0 {
            refuse!("{} elements are more than any memory holds; check the count", count as isize);
        }
        Ok(count * self.size())
    }

    /// A type of the element's size, which serves to move it.
    #[inline(always)]
    pub fn bits(&self) -> Primitive {
        match self.size {
            1 => Primitive::U8,
            2 => Primitive::U16,
            4 => Primitive::U32,
            8 => Primitive::U64,
            _ => Primitive::C64,
        }
    }

    /// The element's type for arithmetic. A `long double` has none.
    #[inline]
    pub fn primitive(&self) -> Primitive {
        match (self.kind, self.size) {
            (Kind::Signed, 1) => Primitive::I8,
            (Kind::Signed, 2) => Primitive::I16,
            (Kind::Signed, 4) => Primitive::I32,
            (Kind::Signed, 8) => Primitive::I64,
            (Kind::Real, 4) => Primitive::F32,
            (Kind::Real, 8) => Primitive::F64,
            (Kind::Complex, 8) => Primitive::C32,
            _ => self.bits(),
        }
    }

    #[inline]
    pub fn op(&self) -> Op {
        match self.operation {
            Operation::Sum => Op::Sum,
            Operation::Product => Op::Product,
            Operation::Min => Op::Min,
            Operation::Max => Op::Max,
            Operation::And => Op::BitAnd,
            Operation::Or => Op::BitOr,
            Operation::Xor => Op::BitXor,
            _ => Op::Replace,
        }
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> std::fmt::Result {
        // SAFETY: it is a string literal.
        unsafe { CStr::from_ptr(self.name) }.to_string_lossy().fmt(f)
    }
}

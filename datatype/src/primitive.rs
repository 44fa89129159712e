//! The built-in element types.

use std::{fmt, str::FromStr};

use crate::{Complex, Error, Result, error::parse_name};

/// The type of a layout's elements.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Primitive {
    /// `u8`
    U8 = 1,
    /// `i16`
    I16,
    /// `i32`
    I32,
    /// `i64`
    I64,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// `i8`
    I8,
    /// `u16`
    U16,
    /// `u32`
    U32,
    /// `u64`
    U64,
    /// A complex number of two `f32`, the real part first.
    C32,
    /// A complex number of two `f64`, the real part first.
    C64,
}

impl Primitive {
    /// Every primitive, in the order of their codes.
    pub const ALL: &'static [Primitive] = {
        use Primitive::*;
        &[U8, I16, I32, I64, F32, F64, I8, U16, U32, U64, C32, C64]
    };

    /// The bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        1 << self.shift()
    }

    /// The base-2 logarithm of the size.
    #[inline]
    pub(crate) const fn shift(self) -> u32 {
        // Four bits for each code. A `match` here puts jump tables into every caller.
        const SHIFTS: u64 = {
            let (mut shifts, mut index) = (0, 0);
            while index < Primitive::ALL.len() {
                let primitive = Primitive::ALL[index];
                shifts |= primitive.shift_by_kind() << (4 * primitive.code());
                index += 1;
            }
            shifts
        };
        (SHIFTS >> (4 * self.code())) as u32 & 7
    }

    const fn shift_by_kind(self) -> u64 {
        match self {
            Self::U8 | Self::I8 => 0,
            Self::I16 | Self::U16 => 1,
            Self::I32 | Self::U32 | Self::F32 => 2,
            Self::I64 | Self::U64 | Self::F64 | Self::C32 => 3,
            Self::C64 => 4,
        }
    }

    /// The number, from 1, that stands for this primitive on the wire.
    #[inline]
    pub const fn code(self) -> u8 {
        self as u8
    }

    /// The primitive with this [`code`](Self::code), if there is one.
    #[inline]
    pub const fn from_code(code: u8) -> Option<Self> {
        let index = code.wrapping_sub(1) as usize;
        if index < Self::ALL.len() { Some(Self::ALL[index]) } else { None }
    }

    /// Whether this is a signed or unsigned integer.
    #[inline]
    pub const fn is_integer(self) -> bool {
        !self.is_float() && !self.is_complex()
    }

    /// Whether this is `f32` or `f64`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is a complex number.
    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }
}

impl fmt::Display for Primitive {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; Primitive::ALL.len()] =
            ["u8", "i16", "i32", "i64", "f32", "f64", "i8", "u16", "u32", "u64", "c32", "c64"];
        formatter.pad(NAMES[usize::from(self.code() - 1)])
    }
}

impl FromStr for Primitive {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        parse_name("type", Self::ALL, name)
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that is one of the [`Primitive`]s.
pub trait Element: sealed::Sealed + bytemuck::Pod + Send + Sync + PartialEq + fmt::Debug {
    /// The primitive that this type is.
    const PRIMITIVE: Primitive;
}

macro_rules! elements {
    ($($type:ty => $primitive:ident),+) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const PRIMITIVE: Primitive = Primitive::$primitive;
        }
    )+};
}

elements! {
    u8 => U8, u16 => U16, u32 => U32, u64 => U64, i8 => I8, i16 => I16, i32 => I32, i64 => I64,
    f32 => F32, f64 => F64, Complex<f32> => C32, Complex<f64> => C64
}

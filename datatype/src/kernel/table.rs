//! Which functions serve each primitive, operation and level.

use super::arithmetic::*;
use super::chunk::{Action, Arithmetic, Copying, Portable};
use super::functions::{ByLevel, Functions, Kernel};
use super::{general, tuned};
use crate::{Combine, Complex, Element, Op, Primitive, SimdLevel};

/// For packing and copying, which need no `one`, and for replacing bytes.
static COPYING: ByLevel = *tuned::<Copying, u8, Replace>();

impl<'a> Kernel<'a> {
    #[inline]
    pub fn copy() -> Self {
        Self::new(&COPYING[SimdLevel::active() as usize], None)
    }

    #[inline]
    pub fn combine(combine: &'a Combine) -> Self {
        let column = if combine.scale().is_some() { SCALED } else { combine.op().code() as usize };
        let levels = COMBINING[combine.primitive().code() as usize - 1][column];
        Self::new(&levels[SimdLevel::active() as usize], Some(combine))
    }
}

/// The column of the scaled sum. The others are the operations' codes.
const SCALED: usize = 0;

static COMBINING: [[&ByLevel; Op::ALL.len() + 1]; Primitive::ALL.len()] = {
    let mut table = [[&COPYING; Op::ALL.len() + 1]; Primitive::ALL.len()];
    let mut row = 0;
    while row < table.len() {
        table[row][SCALED] = scaled_sum(Primitive::ALL[row]);
        let mut index = 0;
        while index < Op::ALL.len() {
            let op = Op::ALL[index];
            table[row][op.code() as usize] = plain(Primitive::ALL[row], op);
            index += 1;
        }
        row += 1;
    }
    table
};

/// For operations in which only an integer's width matters, not its sign.
macro_rules! by_width {
    ($primitive:expr, $operation:ty) => {
        match $primitive.size() {
            1 => general::<u8, $operation>(),
            2 => general::<u16, $operation>(),
            4 => general::<u32, $operation>(),
            _ => general::<u64, $operation>(),
        }
    };
}

macro_rules! ordered {
    ($primitive:expr, $operation:ty) => {
        match $primitive {
            Primitive::I8 => general::<i8, $operation>(),
            Primitive::I16 => general::<i16, $operation>(),
            Primitive::I32 => general::<i32, $operation>(),
            Primitive::I64 => general::<i64, $operation>(),
            Primitive::F32 => general::<f32, $operation>(),
            Primitive::F64 => general::<f64, $operation>(),
            unsigned => by_width!(unsigned, $operation),
        }
    };
}

/// What this gives for a meaningless pair is never used, since no `Combine` has one.
const fn plain(primitive: Primitive, op: Op) -> &'static ByLevel {
    use Primitive::*;
    match (op, primitive) {
        (Op::Replace, _) => match primitive.size() {
            1 => &COPYING,
            2 => tuned::<Copying, u16, Replace>(),
            4 => tuned::<Copying, u32, Replace>(),
            8 => tuned::<Copying, u64, Replace>(),
            _ => tuned::<Copying, Complex<f64>, Replace>(),
        },
        (Op::Sum, F32) => tuned::<Arithmetic<f32, Sum>, f32, Sum>(),
        (Op::Sum, F64) => tuned::<Arithmetic<f64, Sum>, f64, Sum>(),
        (Op::Sum, C32) => tuned::<Arithmetic<f32, Sum>, Complex<f32>, Sum>(),
        (Op::Sum, C64) => tuned::<Arithmetic<f64, Sum>, Complex<f64>, Sum>(),
        (Op::Sum, I32 | U32) => tuned::<Arithmetic<u32, Sum>, u32, Sum>(),
        (Op::Sum, I64 | U64) => tuned::<Arithmetic<u64, Sum>, u64, Sum>(),
        (Op::Sum, I16 | U16) => general::<u16, Sum>(),
        (Op::Sum, I8 | U8) => general::<u8, Sum>(),
        (Op::Product, F32) => general::<f32, Product>(),
        (Op::Product, F64) => general::<f64, Product>(),
        (Op::Product, C32) => general::<Complex<f32>, Product>(),
        (Op::Product, C64) => general::<Complex<f64>, Product>(),
        (Op::Product, _) => by_width!(primitive, Product),
        (Op::Min, _) => ordered!(primitive, Min),
        (Op::Max, _) => ordered!(primitive, Max),
        (Op::BitAnd, _) => by_width!(primitive, BitAnd),
        (Op::BitOr, _) => by_width!(primitive, BitOr),
        (Op::BitXor, _) => by_width!(primitive, BitXor),
        (Op::LogicalAnd, _) => by_width!(primitive, LogicalAnd),
        (Op::LogicalOr, _) => by_width!(primitive, LogicalOr),
        (Op::LogicalXor, _) => by_width!(primitive, LogicalXor),
    }
}

const fn scaled_sum(primitive: Primitive) -> &'static ByLevel {
    match primitive {
        Primitive::F64 => tuned::<Arithmetic<f64, ScaledSum>, f64, ScaledSum>(),
        Primitive::F32 => general::<f32, ScaledSum>(),
        Primitive::C32 => general::<Complex<f32>, ScaledSum>(),
        Primitive::C64 => general::<Complex<f64>, ScaledSum>(),
        _ => by_width!(primitive, ScaledSum),
    }
}

/// Blocks go through `A`, which does to them what `O` does to each `T`.
const fn tuned<A: Action, T: Element, O: Operation<T>>() -> &'static ByLevel {
    &const {
        let portable = Functions {
            one: general::one::<T, O>,
            run: tuned::run::<A, Portable>,
            rows: tuned::rows::<A, Portable>,
            permuted: tuned::rows::<A, Portable>,
            equal: tuned::equal::<A, Portable>,
            ragged: tuned::ragged::<A, Portable>,
            reads_target: !A::COPIES,
            is_tuned: true,
            is_wide: false,
        };
        #[cfg(target_arch = "x86_64")]
        let levels = super::x86::tuned_levels::<A>(portable);
        #[cfg(target_arch = "aarch64")]
        let levels = super::arm::tuned_levels::<A>(portable);
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let levels = [portable; _];
        levels
    }
}

const fn general<T: Element, O: Operation<T>>() -> &'static ByLevel {
    &const {
        let portable = Functions {
            one: general::one::<T, O>,
            run: general::run::<T, O>,
            rows: general::rows::<T, O>,
            permuted: general::rows::<T, O>,
            equal: general::equal::<T, O>,
            ragged: general::ragged::<T, O>,
            reads_target: true,
            is_tuned: false,
            is_wide: false,
        };
        #[cfg(target_arch = "x86_64")]
        let levels = super::x86::general_levels::<T, O>(portable);
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [portable; _];
        levels
    }
}

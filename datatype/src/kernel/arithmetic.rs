//! What each operation does to one element. Every kernel and level uses these definitions.

use std::hint::select_unpredictable;

use crate::{Complex, Element};

/// An operation on elements of type `T`.
pub(super) trait Operation<T>: Copy + 'static {
    /// Whether `apply` uses its scale.
    const SCALED: bool = false;

    fn apply(target: T, operand: T, scale: T) -> T;
}

/// Addition and multiplication that never panic and never fuse.
pub(super) trait Ring: Element {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! rings {
    ($($type:ty),+ => |$a:ident, $b:ident| $plus:expr, $times:expr) => {$(
        impl Ring for $type {
            #[inline(always)]
            fn plus(self, $b: Self) -> Self {
                let $a = self;
                $plus
            }
            #[inline(always)]
            fn times(self, $b: Self) -> Self {
                let $a = self;
                $times
            }
        }
    )+};
}
rings!(u8, u16, u32, u64 => |a, b| a.wrapping_add(b), a.wrapping_mul(b));
rings!(f32, f64 => |a, b| a + b, a * b);
rings!(Complex<f32>, Complex<f64> => |a, b|
    Complex::new(a.re + b.re, a.im + b.im),
    Complex::new(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re));

macro_rules! operations {
    ($($name:ident for [$($bound:tt)+]: |$target:ident, $operand:ident| $result:expr;)+) => {$(
        #[derive(Clone, Copy)]
        pub(super) struct $name;

        impl<T: $($bound)+> Operation<T> for $name {
            #[inline(always)]
            fn apply($target: T, $operand: T, _scale: T) -> T {
                $result
            }
        }
    )+};
}
operations! {
    Replace for [Element]: |_a, b| b;
    Sum for [Ring]: |a, b| a.plus(b);
    Product for [Ring]: |a, b| a.times(b);
    // An `if` here becomes a conditional store: a branch, or a masked store that is slow on AMD.
    Min for [Element + PartialOrd]: |a, b| select_unpredictable((b < a) | is_nan(b), b, a);
    Max for [Element + PartialOrd]: |a, b| select_unpredictable((b > a) | is_nan(b), b, a);
    BitAnd for [std::ops::BitAnd<Output = T>]: |a, b| a & b;
    BitOr for [std::ops::BitOr<Output = T>]: |a, b| a | b;
    BitXor for [std::ops::BitXor<Output = T>]: |a, b| a ^ b;
    LogicalAnd for [Element + From<bool>]: |a, b| (is_true(a) & is_true(b)).into();
    LogicalOr for [Element + From<bool>]: |a, b| (is_true(a) | is_true(b)).into();
    LogicalXor for [Element + From<bool>]: |a, b| (is_true(a) ^ is_true(b)).into();
}

#[derive(Clone, Copy)]
pub(super) struct ScaledSum;

impl<T: Ring> Operation<T> for ScaledSum {
    const SCALED: bool = true;

    #[inline(always)]
    fn apply(target: T, operand: T, scale: T) -> T {
        target.plus(scale.times(operand))
    }
}

#[inline(always)]
#[expect(clippy::eq_op, reason = "only NaN differs from itself, and this holds for integers too")]
fn is_nan<T: Element>(value: T) -> bool {
    value != value
}

#[inline(always)]
fn is_true<T: Element>(value: T) -> bool {
    value != T::zeroed()
}

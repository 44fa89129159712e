//! Which functions serve each primitive, operation and level.

use super::arithmetic::*;
use crate::{Combine, Complex, Element, Op, Primitive};

type Run = unsafe fn(*mut u8, *const u8, usize, *const u8);

pub(super) struct Functions {
    pub run: Run,
}

unsafe fn run<T: Element, O: Operation<T>>(
    target: *mut u8,
    source: *const u8,
    bytes: usize,
    scale: *const u8,
) {
    let (target, source) = (target.cast::<T>(), source.cast::<T>());
    // SAFETY: the caller's contract.
    unsafe {
        let scale = if O::SCALED { scale.cast::<T>().read_unaligned() } else { T::zeroed() };
        for i in 0..bytes / size_of::<T>() {
            target.add(i).write_unaligned(O::apply(
                target.add(i).read_unaligned(),
                source.add(i).read_unaligned(),
                scale,
            ));
        }
    }
}

const fn of<T: Element, O: Operation<T>>() -> &'static Functions {
    const { &Functions { run: run::<T, O> } }
}

pub(super) fn copying() -> &'static Functions {
    // SAFETY: the caller's contract.
    &Functions { run: |target, source, bytes, _| unsafe { std::ptr::copy(source, target, bytes) } }
}

pub(super) fn combining(combine: &Combine) -> &'static Functions {
    use Primitive::*;
    let primitive = combine.primitive();
    macro_rules! by_width {
        ($o:ty) => {
            match primitive.size() {
                1 => of::<u8, $o>(),
                2 => of::<u16, $o>(),
                4 => of::<u32, $o>(),
                _ => of::<u64, $o>(),
            }
        };
    }
    macro_rules! ring {
        ($o:ty) => {
            match primitive {
                F32 => of::<f32, $o>(),
                F64 => of::<f64, $o>(),
                C32 => of::<Complex<f32>, $o>(),
                C64 => of::<Complex<f64>, $o>(),
                _ => by_width!($o),
            }
        };
    }
    macro_rules! ordered {
        ($o:ty) => {
            match primitive {
                F32 => of::<f32, $o>(),
                F64 => of::<f64, $o>(),
                I8 => of::<i8, $o>(),
                I16 => of::<i16, $o>(),
                I32 => of::<i32, $o>(),
                I64 => of::<i64, $o>(),
                _ => by_width!($o),
            }
        };
    }
    match combine.op() {
        Op::Replace => of::<u8, Replace>(),
        Op::Sum if combine.scale().is_some() => ring!(ScaledSum),
        Op::Sum => ring!(Sum),
        Op::Product => ring!(Product),
        Op::Min => ordered!(Min),
        Op::Max => ordered!(Max),
        Op::BitAnd => by_width!(BitAnd),
        Op::BitOr => by_width!(BitOr),
        Op::BitXor => by_width!(BitXor),
        Op::LogicalAnd => by_width!(LogicalAnd),
        Op::LogicalOr => by_width!(LogicalOr),
        Op::LogicalXor => by_width!(LogicalXor),
    }
}

/// # Safety
/// Each pointer is valid for one element.
pub(crate) unsafe fn combine_one(target: *mut u8, operand: *const u8, combine: &Combine) {
    // SAFETY: the caller's contract.
    unsafe {
        (combining(combine).run)(
            target,
            operand,
            combine.primitive().size(),
            combine.scale_address(),
        )
    }
}

//! Kernels for any operation, in little code: there are some fifty pairs of operation and type.

use super::Kernel;
use super::arithmetic::Operation;
use super::batch::{Equal, Ragged, Side, each_equal, each_ragged, keep_loop};
use super::piece::{Action, Arithmetic};
use crate::Element;

/// Up to this many elements, a block is quicker in a scalar loop than by a call.
const FEW: usize = 4;

/// # Safety
/// As [`Kernel::one`].
pub(super) unsafe fn one<T: Element, O: Operation<T>>(
    target: *mut u8,
    source: *const u8,
    scale: *const u8,
) {
    // SAFETY: the caller's contract.
    unsafe { Arithmetic::<T, O>::new(scale).element(target.cast(), source.cast()) }
}

/// The compiler vectorizes this for the level that it is inlined into.
///
/// # Safety
/// As [`Kernel::run`].
#[inline(always)]
pub(super) unsafe fn run<T: Element, O: Operation<T>>(
    target: *mut u8,
    source: *const u8,
    bytes: usize,
    scale: *const u8,
) {
    let (target, source) = (target.cast::<T>(), source.cast::<T>());
    // SAFETY: the caller's contract.
    unsafe {
        let action = Arithmetic::<T, O>::new(scale);
        for index in 0..bytes / size_of::<T>() {
            action.element(target.add(index), source.add(index));
        }
    }
}

/// # Safety
/// The batch is valid, and `kernel` is of this operation and type.
pub(super) unsafe fn equal<T: Element, O: Operation<T>>(batch: &Equal, kernel: Kernel<'_>) {
    let elements = batch.block / size_of::<T>();
    // SAFETY: the caller's contract.
    unsafe {
        if elements > FEW {
            return equal_by_runs(batch, kernel);
        }
        let action = Arithmetic::<T, O>::new(kernel.scale);
        each_equal::<1>(batch, (batch.target, batch.source), |target, source| {
            for index in 0..elements {
                keep_loop();
                action.element(target.cast::<T>().add(index), source.cast::<T>().add(index));
            }
        });
    }
}

/// One call for each block.
///
/// # Safety
/// The batch is valid for `kernel`.
#[inline(never)]
pub(super) unsafe fn equal_by_runs(batch: &Equal, kernel: Kernel<'_>) {
    let bytes = batch.block;
    // SAFETY: the caller's contract.
    unsafe {
        let apply = |target, source| kernel.run(target, source, bytes);
        match (batch.target, batch.source) {
            (Side::Strided(target), Side::Strided(source)) => {
                each_equal::<1>(batch, (target, source), apply)
            }
            (Side::Wide(target), Side::Strided(source)) => {
                each_equal::<1>(batch, (target, source), apply)
            }
            (Side::Strided(target), Side::Wide(source)) => {
                each_equal::<1>(batch, (target, source), apply)
            }
            sides => each_equal::<1>(batch, sides, apply),
        }
    }
}

/// One call for each block.
///
/// # Safety
/// The batch is valid for `kernel`.
#[inline(never)]
pub(super) unsafe fn ragged_by_runs(batch: &Ragged, kernel: Kernel<'_>) {
    let sides = [batch.target, batch.source, batch.starts];
    // SAFETY: the caller's contract.
    unsafe {
        each_ragged(batch.count, sides, |target, source, bytes| kernel.run(target, source, bytes))
    }
}

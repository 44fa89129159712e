//! Kernels for any operation, in little code: there are some fifty pairs of operation and type.

use super::arithmetic::Operation;
use super::batch::{Equal, Plane, Ragged, each_equal, each_ragged};
use super::chunk::{Action, Arithmetic};
use super::functions::Kernel;
use super::instructions::keep_loop;
use super::places::{AnyPlaces, Places};
use crate::Element;

/// Up to this many elements, a block is quicker in a scalar loop than by a call.
const FEW: usize = 8;

/// # Safety
/// As [`Kernel::one`].
pub(super) unsafe fn one<T: Element, O: Operation<T>>(
    target: *mut u8,
    source: *const u8,
    previous: *mut u8,
    scale: *const u8,
) {
    // SAFETY: the caller's contract.
    unsafe {
        let before = target.cast::<T>().read_unaligned();
        Arithmetic::<T, O>::new(scale).element(target.cast(), source.cast());
        if !previous.is_null() {
            previous.cast::<T>().write_unaligned(before);
        }
    }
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
/// The plane is valid, and `kernel` is of this operation and type.
pub(super) unsafe fn rows<T: Element, O: Operation<T>>(plane: &Plane, kernel: Kernel<'_>) {
    for sides in plane.rows() {
        // SAFETY: the caller's contract.
        unsafe { by_length::<T, O>(plane.count, plane.block, sides, &kernel) }
    }
}

/// # Safety
/// The batch is valid, and `kernel` is of this operation and type.
pub(super) unsafe fn equal<T: Element, O: Operation<T>>(batch: &Equal, kernel: Kernel<'_>) {
    let Equal { count, block, .. } = *batch;
    // SAFETY: the caller's contract.
    unsafe {
        match (batch.target, batch.source) {
            (AnyPlaces::Narrow(target), AnyPlaces::Strided(source)) => {
                by_length::<T, O>(count, block, (target, source), &kernel)
            }
            (AnyPlaces::Narrow(target), AnyPlaces::Narrow(source)) => {
                by_length::<T, O>(count, block, (target, source), &kernel)
            }
            _ => equal_by_runs(batch, kernel),
        }
    }
}

/// # Safety
/// The arguments are those of a valid batch or row, and `kernel` is of this operation and type.
#[inline(always)]
unsafe fn by_length<T: Element, O: Operation<T>>(
    count: usize,
    bytes: usize,
    sides: (impl Places, impl Places),
    kernel: &Kernel<'_>,
) {
    // SAFETY: the caller's contract.
    unsafe {
        let action = Arithmetic::<T, O>::new(kernel.scale);
        match bytes / size_of::<T>() {
            1 => each_equal::<2>(count, sides, |target, source| {
                action.element(target.cast(), source.cast())
            }),
            ..=FEW => each_equal::<1>(count, sides, |target, source| {
                scalars(action, target, source, bytes)
            }),
            _ => by_runs(count, bytes, sides.0, sides.1, kernel),
        }
    }
}

/// # Safety
/// The batch is valid, and `kernel` is of this operation and type.
pub(super) unsafe fn ragged<T: Element, O: Operation<T>>(batch: &Ragged, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract.
    unsafe {
        let Some(sides) = batch.narrow_sides() else { return ragged_by_runs(batch, kernel) };
        let action = Arithmetic::<T, O>::new(kernel.scale);
        each_ragged((batch.count, batch.tactic.pace), sides, |target, source, bytes| {
            match bytes > FEW * size_of::<T>() {
                true => kernel.run(target, source, bytes),
                false => scalars(action, target, source, bytes),
            }
        });
    }
}

/// # Safety
/// As [`Kernel::run`].
#[inline(always)]
unsafe fn scalars<T: Element, O: Operation<T>>(
    action: Arithmetic<T, O>,
    target: *mut u8,
    source: *const u8,
    bytes: usize,
) {
    for index in 0..bytes / size_of::<T>() {
        keep_loop();
        // SAFETY: the caller's contract.
        unsafe { action.element(target.cast::<T>().add(index), source.cast::<T>().add(index)) };
    }
}

/// One call for each block.
///
/// # Safety
/// The plane is valid for `kernel`.
#[inline(never)]
pub(super) unsafe fn plane_by_runs(plane: &Plane, kernel: Kernel<'_>) {
    for (target, source) in plane.rows() {
        // SAFETY: the caller's contract.
        unsafe { by_runs(plane.count, plane.block, target, source, &kernel) };
    }
}

/// One call for each block.
///
/// # Safety
/// The arguments are those of a valid batch or row for `kernel`.
#[inline(never)]
pub(super) unsafe fn by_runs(
    count: usize,
    bytes: usize,
    target: impl Places,
    source: impl Places,
    kernel: &Kernel<'_>,
) {
    // SAFETY: the caller's contract.
    unsafe {
        each_equal::<1>(count, (target, source), |target, source| kernel.run(target, source, bytes))
    }
}

/// One call for each block.
///
/// # Safety
/// The batch is valid for `kernel`.
#[inline(never)]
pub(super) unsafe fn equal_by_runs(batch: &Equal, kernel: Kernel<'_>) {
    let Equal { count, block, .. } = *batch;
    // SAFETY: the caller's contract.
    unsafe {
        match (batch.target, batch.source) {
            (AnyPlaces::Wide(target), AnyPlaces::Strided(source)) => {
                by_runs(count, block, target, source, &kernel)
            }
            (AnyPlaces::Strided(target), AnyPlaces::Wide(source)) => {
                by_runs(count, block, target, source, &kernel)
            }
            (target, source) => by_runs(count, block, target, source, &kernel),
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
        each_ragged((batch.count, batch.tactic.pace), sides, |target, source, bytes| {
            kernel.run(target, source, bytes)
        })
    }
}

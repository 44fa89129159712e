//! The AVX2 and AVX-512 levels.
//!
//! Each function here has the contract of the entry in [`Functions`] that it fills. AVX-512 adds
//! to AVX2 where it helps: small strides, ragged copies, the rarer operations and, on some cores,
//! long blocks. No level uses the gather instructions, which are no faster than plain loads on AMD
//! or on mitigated Intel cores.

#[cfg(test)]
mod tests;
mod vector;

use std::arch::x86_64::*;

use super::arithmetic::Operation;
use super::batch::{Equal, Plane, Ragged};
use super::block::widens;
use super::chunk::{Action, Copying, Pair, Registers};
use super::functions::{ByLevel, Functions, Kernel};
use super::length::has_wide_class;
use super::permute::{self, SmallStride};
use super::tactic::{Moves, Tactic};
use super::{general, tuned};
use crate::Element;
use vector::{Xmm, Ymm, Zmm};

pub(super) struct Avx2;

impl Registers for Avx2 {
    type Widest = __m256i;
    type Bytes32 = __m256i;
    type Bytes64 = Pair<__m256i>;

    #[target_feature(enable = "avx2,bmi2")]
    #[inline(never)]
    unsafe fn apart(work: impl FnOnce()) {
        work()
    }
}

pub(super) struct Avx512;

impl Registers for Avx512 {
    const ONLY_WIDE: bool = true;
    type Widest = __m512i;
    type Bytes32 = __m256i;
    type Bytes64 = __m512i;

    #[target_feature(enable = "avx2,bmi2,avx512f,avx512bw,avx512dq,avx512vl")]
    #[inline(never)]
    unsafe fn apart(work: impl FnOnce()) {
        work()
    }

    #[inline(always)]
    unsafe fn copy_masked<const ROOM: usize>(
        target: *mut u8,
        source: *const u8,
        bytes: usize,
        lead: usize,
    ) {
        let mask = ((1u32 << bytes) - 1) << lead;
        let (to, from) = (target.wrapping_sub(lead).cast(), source.wrapping_sub(lead).cast());
        // SAFETY: the caller's contract, and the mask holds just the block's bytes.
        unsafe {
            match ROOM {
                16 => {
                    _mm_mask_storeu_epi8(to, mask as u16, _mm_maskz_loadu_epi8(mask as u16, from))
                }
                _ => _mm256_mask_storeu_epi8(to, mask, _mm256_maskz_loadu_epi8(mask, from)),
            }
        }
    }
}

pub(super) const fn tuned_levels<A: Action>(portable: Functions) -> ByLevel {
    let avx2 = Functions {
        run: run_avx2::<A>,
        rows: rows_avx2::<A>,
        permuted: plane_avx2::<A>,
        equal: equal_avx2::<A>,
        ragged: ragged_avx2::<A>,
        ..portable
    };
    let avx512 = Functions {
        run: run_avx512::<A>,
        rows: rows_avx512::<A>,
        permuted: plane_avx512::<A, false>,
        equal: equal_avx512::<A>,
        ragged: ragged_avx512::<A>,
        is_wide: true,
        ..avx2
    };
    let mut vbmi = avx512;
    if A::COPIES {
        vbmi.permuted = plane_avx512::<Copying, true>;
    }
    [portable, avx2, avx512, vbmi, portable]
}

pub(super) const fn general_levels<T: Element, O: Operation<T>>(portable: Functions) -> ByLevel {
    let avx2 = Functions { run: general_run_avx2::<T, O>, ..portable };
    let avx512 = Functions { run: general_run_avx512::<T, O>, ..portable };
    [portable, avx2, avx512, avx512, portable]
}

/// Compiles a generic function with more instructions enabled.
macro_rules! compiled_for {
    ($features:literal: $(
        $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*) = $function:expr;
    )+) => {$(
        /// # Safety
        /// The CPU has these features, and the arguments suit the function inside.
        #[target_feature(enable = $features)]
        #[inline(never)]
        unsafe fn $name<$($generics)*>($($argument: $type),*) {
            // SAFETY: the caller's contract.
            unsafe { $function($($argument),*) }
        }
    )+};
}

compiled_for! { "avx2,bmi2":
    general_run_avx2[T: Element, O: Operation<T>](target: *mut u8, source: *const u8, bytes: usize, scale: *const u8) =
        general::run::<T, O>;
    run_avx2[A: Action](target: *mut u8, source: *const u8, bytes: usize, scale: *const u8) =
        tuned::run::<A, Avx2>;
    rows_avx2[A: Action](plane: &Plane, kernel: Kernel<'_>) = tuned::rows::<A, Avx2>;
    equal_avx2[A: Action](batch: &Equal, kernel: Kernel<'_>) = tuned::equal::<A, Avx2>;
    ragged_avx2[A: Action](batch: &Ragged, kernel: Kernel<'_>) = tuned::ragged::<A, Avx2>;
    permute_bytes_avx2[A: Action](plane: &Plane, shape: SmallStride, kernel: Kernel<'_>) =
        permute::small_stride::<A, Xmm>;
    permute_avx2[A: Action](plane: &Plane, shape: SmallStride, kernel: Kernel<'_>) =
        permute::small_stride::<A, Ymm>;
}

compiled_for! { "avx2,bmi2,avx512f,avx512bw,avx512dq,avx512vl":
    general_run_avx512[T: Element, O: Operation<T>](target: *mut u8, source: *const u8, bytes: usize, scale: *const u8) =
        general::run::<T, O>;
    run_wide[A: Action](target: *mut u8, source: *const u8, bytes: usize, scale: *const u8) =
        tuned::run::<A, Avx512>;
    rows_wide[A: Action](plane: &Plane, kernel: Kernel<'_>) = tuned::rows::<A, Avx512>;
    equal_wide[A: Action](batch: &Equal, kernel: Kernel<'_>) = tuned::equal::<A, Avx512>;
    ragged_wide[A: Action](batch: &Ragged, kernel: Kernel<'_>) = tuned::ragged::<A, Avx512>;
    mask_ragged[const VECTORS: usize](batch: &Ragged, kernel: Kernel<'_>) =
        permute::copy_ragged::<Zmm<4>, VECTORS>;
    permute_avx512[A: Action, const LANE: usize](plane: &Plane, shape: SmallStride, kernel: Kernel<'_>) =
        permute::small_stride::<A, Zmm<LANE>>;
}

compiled_for! { "avx2,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi":
    permute_vbmi[A: Action](plane: &Plane, shape: SmallStride, kernel: Kernel<'_>) =
        permute::small_stride::<A, Zmm<1>>;
}

/// # Safety
/// The CPU has AVX2, the plane is valid, and `kernel` is of the action `A`.
unsafe fn plane_avx2<A: Action>(plane: &Plane, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract, and each shape suits its vector.
    unsafe {
        match SmallStride::of::<A>(plane) {
            Some(shape) if shape.suits::<A, Ymm>() => permute_avx2::<A>(plane, shape, kernel),
            Some(shape) if A::COPIES && shape.suits::<A, Xmm>() => {
                permute_bytes_avx2::<A>(plane, shape, kernel)
            }
            _ => rows_avx2::<A>(plane, kernel),
        }
    }
}

/// # Safety
/// The CPU has AVX-512, with VBMI if `VBMI`; the plane is valid, and `kernel` is of the action `A`.
unsafe fn plane_avx512<A: Action, const VBMI: bool>(plane: &Plane, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract, and each shape suits its vector.
    unsafe {
        match SmallStride::of::<A>(plane) {
            // Blending is as fast in narrower vectors, which are planned sooner.
            Some(shape) if shape.blending_pitch::<Ymm>().is_some() && shape.suits::<A, Ymm>() => {
                permute_avx2::<A>(plane, shape, kernel)
            }
            Some(shape) if shape.suits::<A, Zmm<4>>() => {
                permute_avx512::<A, 4>(plane, shape, kernel)
            }
            Some(shape) if VBMI && shape.suits::<A, Zmm<1>>() => {
                permute_vbmi::<A>(plane, shape, kernel)
            }
            Some(shape) if A::COPIES && shape.suits::<A, Zmm<2>>() => {
                permute_avx512::<A, 2>(plane, shape, kernel)
            }
            Some(shape) if A::COPIES && shape.suits::<A, Xmm>() => {
                permute_bytes_avx2::<A>(plane, shape, kernel)
            }
            _ => rows_avx512::<A>(plane, kernel),
        }
    }
}

#[inline(always)]
fn is_wide<A: Action>(tactic: Tactic, block: usize) -> bool {
    tactic.moves == Moves::Wide && has_wide_class(block, A::COPIES)
}

/// Defines a function that takes the wide or the narrow moves, by the length of its blocks.
macro_rules! by_width {
    ($($name:ident($($argument:ident: $type:ty),*) = $is_wide:expr => $wide:ident | $narrow:ident;)+) => {$(
        /// # Safety
        /// The CPU has AVX-512, and the arguments suit both functions.
        unsafe fn $name<A: Action>($($argument: $type),*) {
            // SAFETY: the caller's contract.
            unsafe {
                match $is_wide {
                    true => $wide::<A>($($argument),*),
                    false => $narrow::<A>($($argument),*),
                }
            }
        }
    )+};
}

by_width! {
    run_avx512(target: *mut u8, source: *const u8, bytes: usize, scale: *const u8) =
        widens(bytes, false) => run_wide | run_avx2;
    rows_avx512(plane: &Plane, kernel: Kernel<'_>) =
        is_wide::<A>(plane.tactic, plane.block) => rows_wide | rows_avx2;
    equal_avx512(batch: &Equal, kernel: Kernel<'_>) =
        is_wide::<A>(batch.tactic, batch.block) => equal_wide | equal_avx2;
}

/// # Safety
/// The CPU has AVX-512, the batch is valid, and `kernel` is of the action `A`.
unsafe fn ragged_avx512<A: Action>(batch: &Ragged, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract.
    unsafe {
        match batch.bytes() {
            _ if batch.tactic.moves != Moves::Wide => ragged_avx2::<A>(batch, kernel),
            // By the mean length, one masked vector covers most blocks, or two do.
            bytes if A::COPIES && bytes <= 40 * batch.count => mask_ragged::<1>(batch, kernel),
            bytes if A::COPIES && bytes <= 96 * batch.count => mask_ragged::<2>(batch, kernel),
            _ => ragged_wide::<A>(batch, kernel),
        }
    }
}

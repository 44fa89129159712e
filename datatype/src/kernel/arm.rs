//! The NEON level. The portable kernels already move and sum in NEON's registers, so this adds the
//! table look-ups that pack small strides. NEON has no masked stores to unpack them with.

use std::arch::aarch64::*;

use super::batch::Plane;
use super::chunk::{Action, Bytes16, Copying};
use super::functions::{ByLevel, Functions, Kernel};
use super::permute::{self, SmallStride};
use super::vector::{Vector, intrinsics};
use crate::SimdLevel;

/// 16 single bytes. It can only gather.
pub(super) struct Neon;

impl Vector for Neon {
    type Register = Bytes16;
    type Mask = Bytes16;
    const LANE: usize = 1;
    const MASKS_MEMORY: bool = false;

    #[inline(always)]
    unsafe fn mask(bytes: Bytes16) -> Bytes16 {
        bytes
    }

    intrinsics! {
        fn permute(lanes: Bytes16, indices: Bytes16) -> Bytes16 {
            vqtbl1q_u8(lanes, indices)
        }
        fn select(mask: Bytes16, masked: Bytes16, others: Bytes16) -> Bytes16 {
            vbslq_u8(mask, masked, others)
        }
    }
}

pub(super) const fn tuned_levels<A: Action>(portable: Functions) -> ByLevel {
    let mut levels = [portable; _];
    if A::COPIES {
        levels[SimdLevel::Neon as usize].permuted = plane_neon;
    }
    levels
}

/// # Safety
/// The plane is valid, and `kernel` copies.
unsafe fn plane_neon(plane: &Plane, kernel: Kernel<'_>) {
    // SAFETY: the caller's contract, the shape suits the vector, and every such CPU has it.
    unsafe {
        match SmallStride::of::<Copying>(plane).filter(|shape| shape.suits::<Copying, Neon>()) {
            Some(shape) => permute::small_stride::<Copying, Neon>(plane, shape, kernel),
            None => (kernel.functions.rows)(plane, kernel),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::permute::tests::{check_strides, replace};

    #[test]
    fn neon_vectors() {
        assert_eq!(SimdLevel::current().unwrap(), SimdLevel::Neon);
        // SAFETY: the check gives valid planes, and a kernel that copies.
        let by_table = |plane: &Plane, _, kernel: Kernel<'_>| unsafe {
            (kernel.functions.permuted)(plane, kernel)
        };
        check_strides::<Copying, Neon>(by_table, replace());
    }
}

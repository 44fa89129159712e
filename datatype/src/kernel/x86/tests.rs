//! The permuting and masking kernels on each vector that this CPU has.

use testkit::{Lack, skip};

use super::*;
use crate::SimdLevel;
use crate::kernel::permute::tests::*;

fn cpu_has(level: SimdLevel) -> bool {
    if !level.is_available() {
        skip(Lack::Hardware, format_args!("the permutes of {level}, which this CPU lacks"));
    }
    level.is_available()
}

/// This runs the masked stores even on CPUs whose kernels avoid them.
#[test]
fn avx2_vectors() {
    if cpu_has(SimdLevel::Avx2) {
        check_strides::<Copying, Xmm>(permute_bytes_avx2::<Copying>, replace());
        check_strides::<Copying, Ymm>(permute_avx2::<Copying>, replace());
        check_strides::<Add, Ymm>(permute_avx2::<Add>, sum());
    }
}

#[test]
fn avx512_vectors() {
    if cpu_has(SimdLevel::Avx512) {
        check_strides::<Copying, Zmm<2>>(permute_avx512::<Copying, 2>, replace());
        check_strides::<Copying, Zmm<4>>(permute_avx512::<Copying, 4>, replace());
        check_strides::<Add, Zmm<4>>(permute_avx512::<Add, 4>, sum());
        check_strides::<AddScaled, Zmm<4>>(permute_avx512::<AddScaled, 4>, scaled());
        check_ragged(mask_ragged::<1>);
        check_ragged(mask_ragged::<2>);
    }
    if cpu_has(SimdLevel::Avx512Vbmi) {
        check_strides::<Copying, Zmm<1>>(permute_vbmi::<Copying>, replace());
    }
}

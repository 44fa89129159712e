//! The [`Vector`] of each register size.

use std::arch::x86_64::*;

use crate::kernel::vector::{Vector, intrinsics};

/// 16 single bytes, with AVX2. It can only gather.
pub(in crate::kernel) struct Xmm;

impl Vector for Xmm {
    type Register = __m128i;
    type Mask = __m128i;
    const LANE: usize = 1;
    const MASKS_MEMORY: bool = false;

    #[inline(always)]
    unsafe fn mask(bytes: __m128i) -> __m128i {
        bytes
    }

    intrinsics! {
        fn permute(lanes: __m128i, indices: __m128i) -> __m128i {
            _mm_shuffle_epi8(lanes, indices)
        }
        fn select(mask: __m128i, masked: __m128i, others: __m128i) -> __m128i {
            _mm_blendv_epi8(others, masked, mask)
        }
    }
}

/// 8 lanes of 4 bytes, with AVX2.
pub(in crate::kernel) struct Ymm;

impl Vector for Ymm {
    type Register = __m256i;
    type Mask = __m256i;
    const LANE: usize = 4;

    #[inline(always)]
    unsafe fn mask(bytes: __m256i) -> __m256i {
        bytes
    }

    intrinsics! {
        fn permute(lanes: __m256i, indices: __m256i) -> __m256i {
            _mm256_permutevar8x32_epi32(lanes, indices)
        }
        fn select(mask: __m256i, masked: __m256i, others: __m256i) -> __m256i {
            _mm256_blendv_epi8(others, masked, mask)
        }
        fn load_masked(source: *const u8, mask: __m256i) -> __m256i {
            _mm256_maskload_epi32(source.cast(), mask)
        }
        fn store_masked(target: *mut u8, mask: __m256i, lanes: __m256i) {
            _mm256_maskstore_epi32(target.cast(), mask, lanes);
        }
    }
}

/// 64 bytes in lanes of 4 or 2, with AVX-512, or of 1, with VBMI too. Masks have a bit per byte.
pub(in crate::kernel) struct Zmm<const LANE: usize>;

impl<const LANE: usize> Vector for Zmm<LANE> {
    type Register = __m512i;
    type Mask = u64;
    const LANE: usize = LANE;

    intrinsics! {
        fn mask(bytes: __m512i) -> u64 {
            _mm512_movepi8_mask(bytes)
        }
        fn permute(lanes: __m512i, indices: __m512i) -> __m512i {
            match LANE {
                1 => _mm512_permutexvar_epi8(indices, lanes),
                2 => _mm512_permutexvar_epi16(indices, lanes),
                _ => _mm512_permutexvar_epi32(indices, lanes),
            }
        }
        fn select(mask: u64, masked: __m512i, others: __m512i) -> __m512i {
            _mm512_mask_mov_epi8(others, mask, masked)
        }
        fn load_masked(source: *const u8, mask: u64) -> __m512i {
            _mm512_maskz_loadu_epi8(mask, source.cast())
        }
        fn store_masked(target: *mut u8, mask: u64, lanes: __m512i) {
            _mm512_mask_storeu_epi8(target.cast(), mask, lanes);
        }
    }
}

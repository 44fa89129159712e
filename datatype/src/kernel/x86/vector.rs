//! The few instructions that the permuting and masking kernels need, for each register size.

use std::arch::x86_64::*;

use crate::kernel::chunk::Register;

/// A register that permutes lanes of `LANE` bytes.
///
/// # Safety
/// Every method needs the instructions that its type names, and one that takes a pointer needs the
/// bytes that it reads or writes to be accessible. A masked one touches only the masked bytes.
pub(super) trait Vector {
    type Register: Register;
    type Mask: Copy;
    const BYTES: usize = size_of::<Self::Register>();
    const LANE: usize;
    /// Whether the masked loads and stores exist.
    const MASKS_MEMORY: bool = true;

    /// The lanes whose bytes are all 0xff, where the others are 0.
    unsafe fn mask(bytes: Self::Register) -> Self::Mask;
    /// Lane `i` becomes the lane of `lanes` whose number is in lane `i` of `indices`.
    unsafe fn permute(lanes: Self::Register, indices: Self::Register) -> Self::Register;
    /// `masked` where the mask is set, and `others` elsewhere.
    unsafe fn select(
        mask: Self::Mask,
        masked: Self::Register,
        others: Self::Register,
    ) -> Self::Register;
    /// Lanes outside the mask are 0.
    unsafe fn load_masked(source: *const u8, mask: Self::Mask) -> Self::Register;
    unsafe fn store_masked(target: *mut u8, mask: Self::Mask, lanes: Self::Register);
}

/// Implements methods whose bodies are single intrinsics.
macro_rules! intrinsics {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)+) => {$(
        #[inline(always)]
        unsafe fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: the trait's contract.
            unsafe { $body }
        }
    )+};
}

/// 16 single bytes, with AVX2. It can only gather.
pub(super) struct Xmm;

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

    unsafe fn load_masked(_: *const u8, _: __m128i) -> __m128i {
        unreachable!("AVX2 does not mask single bytes")
    }

    unsafe fn store_masked(_: *mut u8, _: __m128i, _: __m128i) {
        unreachable!("AVX2 does not mask single bytes")
    }
}

/// 8 lanes of 4 bytes, with AVX2.
pub(super) struct Ymm;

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
pub(super) struct Zmm<const LANE: usize>;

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

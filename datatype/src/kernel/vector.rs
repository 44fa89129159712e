//! The few instructions that the permuting and masking kernels need.

use super::chunk::Register;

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
    unsafe fn load_masked(_source: *const u8, _mask: Self::Mask) -> Self::Register {
        unreachable!("this vector does not mask memory")
    }
    unsafe fn store_masked(_target: *mut u8, _mask: Self::Mask, _lanes: Self::Register) {
        unreachable!("this vector does not mask memory")
    }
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
pub(super) use intrinsics;

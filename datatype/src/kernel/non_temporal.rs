//! A copy whose stores go straight to memory. Only x86-64 has it; elsewhere it is a plain copy.

use super::instructions::LINE;

/// Copies `bytes`. Before anything else touches the target, [`finish_non_temporal`] must follow.
///
/// # Safety
/// Both sides are valid and apart, and `to` begins a cache line.
#[inline]
pub unsafe fn copy_non_temporal(to: *mut u8, from: *const u8, bytes: usize) {
    let streamed = if cfg!(target_arch = "x86_64") { bytes / LINE * LINE } else { 0 };
    // SAFETY: the lines and the rest make up `bytes`, and each store is aligned, as `to` is.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        for line in (0..streamed).step_by(LINE) {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
            let quarters =
                [0, 16, 32, 48].map(|at| (at, _mm_loadu_si128(from.add(line + at).cast())));
            for (at, quarter) in quarters {
                _mm_stream_si128(to.add(line + at).cast(), quarter);
            }
        }
        to.add(streamed).copy_from_nonoverlapping(from.add(streamed), bytes - streamed);
    }
}

/// Orders earlier non-temporal copies before later stores.
#[inline]
pub fn finish_non_temporal() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has this instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

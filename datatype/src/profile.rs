//! What each model of CPU likes, as data. Nothing else in the crate asks who made the CPU.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{fmt, ptr};

/// The thresholds that suit one family of CPUs. They give the kernels their first choice, which
/// timing corrects for work that is repeated. A profile changes speed, never results, and any CPU
/// can run any of them.
///
/// ```
/// println!("the kernels are tuned for {}", sateen_datatype::CpuProfile::current());
/// ```
#[derive(Debug, PartialEq, Eq)]
pub struct CpuProfile {
    name: &'static str,
    /// From this total, long blocks are copied by `rep movsb`.
    pub(crate) min_rep_movsb_bytes: usize,
    /// A longer block is left to the C library's copy.
    pub(crate) max_looped_bytes: usize,
    /// Whether a 64-byte move is one operation, and not two.
    pub(crate) has_wide_moves: bool,
    /// Whether 64-byte moves lower the clock, which a trial of them would not see.
    pub(crate) wide_moves_throttle: bool,
    /// From this many short blocks, one masked move beats two plain ones.
    pub(crate) min_masked_blocks: usize,
    /// Whether AVX2's masked stores are fast.
    pub(crate) has_fast_masked_stores: bool,
    /// Whether to prefetch strided blocks that share their cache sets.
    pub(crate) prefetches_colliding: bool,
    /// Beyond this footprint, scattered blocks are prefetched even if they are only written.
    pub(crate) max_unprefetched_stores: usize,
    /// Up to this span, the core prefetches a list of words by itself, by running ahead.
    pub(crate) lookahead_span: usize,
    /// Whether to prefetch only the first line of a long block.
    pub(crate) primes: bool,
    /// The longest blocks that crowd L1's sets, at strides of 2 KiB and, if written, of 4 KiB.
    pub(crate) max_colliding: [usize; 2],
    /// How many colliding blocks each of L1's sets is known to hold.
    pub(crate) l1_ways: usize,
    /// Whether colliding stores go in bursts.
    pub(crate) bursts: bool,
    /// The longest blocks whose bursts wait for their stores, at strides of 4 KiB and at others.
    pub(crate) max_drained: [usize; 2],
}

/// Timed on Intel's Skylake, and used for every CPU that has no profile of its own.
const GENERIC: CpuProfile = CpuProfile {
    name: "generic",
    min_rep_movsb_bytes: usize::MAX,
    max_looped_bytes: 4096,
    has_wide_moves: false,
    wide_moves_throttle: true,
    min_masked_blocks: usize::MAX,
    has_fast_masked_stores: true,
    prefetches_colliding: true,
    // These cores wait for each line in turn, which costs a third as soon as they leave L1.
    max_unprefetched_stores: 64 << 10,
    // Prefetching words that are only read costs up to a fifth, at any span.
    lookahead_span: usize::MAX,
    primes: false,
    max_colliding: [0, 0],
    l1_ways: 0,
    bursts: false,
    max_drained: [0, 0],
};

/// Timed on AMD's Zen 3 and 4.
const ZEN: CpuProfile = CpuProfile {
    name: "zen",
    wide_moves_throttle: false,
    // The C library turns to `rep movsb` at a few KiB, which here is a third as fast as a loop
    // within L2. Its non-temporal stores win beyond the caches.
    max_looped_bytes: 4 << 20,
    // They are microcoded before Zen 4, which has AVX-512.
    has_fast_masked_stores: false,
    // These cores start shuffled stores as early as a prefetch would.
    max_unprefetched_stores: usize::MAX,
    // The TLB's reach.
    lookahead_span: 6 << 20,
    // The core fetches the rest of a block by itself.
    primes: true,
    // The core runs so far ahead that it evicts a line before it is done with it, which takes up to
    // three times as long.
    bursts: true,
    ..GENERIC
};

const ZEN5: CpuProfile = CpuProfile {
    name: "zen5",
    // Up to twice as fast as a loop from L2, and a fifth or more faster than the C library beyond.
    // A loop wins within L1.
    min_rep_movsb_bytes: 24 << 10,
    // They gain up to a half within L1.
    has_wide_moves: true,
    // That gains a half from L2, though 64-byte masked moves lose as much.
    min_masked_blocks: 32,
    // They would be evicted before their turn.
    prefetches_colliding: false,
    max_colliding: [192, 320],
    l1_ways: 12,
    // Up to three times as fast as waiting for the loads alone.
    max_drained: [128, 64],
    ..ZEN
};

/// Always one of [`CpuProfile::ALL`]. A kernel reads a threshold by two loads, with no branch.
static ACTIVE: AtomicPtr<CpuProfile> = AtomicPtr::new(ptr::from_ref(&GENERIC).cast_mut());

impl CpuProfile {
    /// Every profile.
    pub const ALL: &'static [CpuProfile] = &[GENERIC, ZEN, ZEN5];

    /// The profile that the kernels follow.
    #[inline(always)]
    pub(crate) fn active() -> &'static CpuProfile {
        // SAFETY: only static references are stored, to constants.
        unsafe { &*ACTIVE.load(Relaxed) }
    }

    pub(crate) fn activate(&'static self) {
        ACTIVE.store(ptr::from_ref(self).cast_mut(), Relaxed);
    }

    pub(crate) fn detect() -> &'static CpuProfile {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: every x86-64 CPU has this instruction and these leaves.
        #[allow(unused_unsafe, reason = "newer compilers call it safe")]
        unsafe {
            use std::arch::x86_64::__cpuid;
            Self::of(__cpuid(0).ebx.to_le_bytes(), __cpuid(1).eax)
        }
        #[cfg(not(all(target_arch = "x86_64", not(miri))))]
        Self::of([0; 4], 0)
    }

    /// Takes the start of CPUID's vendor string, and its signature. A later family than Zen 5's gets
    /// the profile that has held for several, since Zen 5's own choices cost up to 3× on others.
    fn of(vendor: [u8; 4], signature: u32) -> &'static CpuProfile {
        match (&vendor, (signature >> 8 & 0xf) + (signature >> 20 & 0xff)) {
            (b"Auth", 0x1a) => &ZEN5,
            (b"Auth" | b"Hygo", _) => &ZEN,
            _ => &GENERIC,
        }
    }
}

/// `generic`, `zen` or `zen5`.
impl fmt::Display for CpuProfile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_its_own_family_counts_as_zen5() {
        let of = |vendor: &[u8; 4], signature| super::CpuProfile::of(*vendor, signature).name;
        let amd = [0x00a0_0f11, 0x00b0_0f21, 0x00c0_0f00].map(|signature| of(b"Auth", signature));
        assert_eq!((amd, of(b"Genu", 0x00b0_0f21)), (["zen", "zen5", "zen"], "generic"));
    }
}

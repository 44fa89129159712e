//! Single instructions and compiler hints, each with a stand-in for machines that lack it.

pub(super) const PAGE: usize = 4096;
pub(super) const LINE: usize = 64;

/// Starts to fetch a cache line. The address need not be valid.
#[inline(always)]
pub(super) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and x86-64 always has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch never faults, and changes no state.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(readonly, nostack, preserves_flags));
    }
}

/// Keeps later instructions from starting before earlier ones are done.
#[inline(always)]
pub(super) fn await_loads() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: x86-64 always has this instruction, which changes no state.
    unsafe {
        std::arch::x86_64::_mm_lfence();
    }
}

/// Waits until earlier stores have reached the cache. `mfence` takes twice as long.
#[inline(always)]
pub(super) fn await_stores() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: the top of the stack is writable, and keeps its value.
    unsafe {
        std::arch::asm!("lock or dword ptr [rsp], 0");
    }
}

/// Copies by the CPU's string instruction.
///
/// # Safety
/// Both pointers are valid for `bytes`.
#[inline(always)]
pub(super) unsafe fn move_string(target: *mut u8, source: *const u8, bytes: usize) {
    // SAFETY: the caller's contract, and the direction flag is clear on entry to any `asm!`.
    unsafe {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        std::arch::asm!(
            "rep movsb",
            inout("rdi") target => _,
            inout("rsi") source => _,
            inout("rcx") bytes => _,
            options(nostack, preserves_flags),
        );
        #[cfg(not(all(target_arch = "x86_64", not(miri))))]
        std::ptr::copy(source, target, bytes);
    }
}

/// Keeps the compiler from vectorizing a loop across its iterations. These loops are vectors
/// already, and its attempts add overlap checks, shuffles and build time.
#[inline(always)]
pub(super) fn keep_loop() {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    // SAFETY: there are no instructions.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// Two words of 4 bytes, by one load.
///
/// # Safety
/// `start` is valid for 8 bytes.
#[inline(always)]
pub(super) unsafe fn halves(start: *const u8) -> [u32; 2] {
    // SAFETY: the caller's contract.
    let both = unsafe { start.cast::<u64>().read_unaligned() };
    #[cfg(target_pointer_width = "64")]
    let both = opaque(both as isize) as u64;
    let (low, high) = (both as u32, (both >> 32) as u32);
    if cfg!(target_endian = "little") { [low, high] } else { [high, low] }
}

/// `number`, without the compiler knowing how it came about.
#[inline(always)]
pub(super) fn opaque(number: isize) -> isize {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    let number = {
        let mut number = number;
        // SAFETY: there are no instructions.
        unsafe {
            std::arch::asm!("/* {} */", inout(reg) number, options(pure, nomem, nostack, preserves_flags));
        }
        number
    };
    number
}

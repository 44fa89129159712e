//! Atomics on one element of 4 or 8 bytes, whose bits travel in the low end of a word.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use sateen::Layout;
use sateen::raw::{Action, Buffer, Combine};

use crate::boundary::or_fail;
use crate::call::buffer;
use crate::context::ContextHandle;
use crate::family::{Call, FETCHES, NBI, Operation};
use crate::job::{mapped, resolve};

macro_rules! apply {
    ($atomic:ty, $at:expr, $call:expr, $value:expr, $condition:expr) => {{
        let (element, value) = (<$atomic>::from_ptr($at.cast()), $value as _);
        match ($call.operation, $call.has(FETCHES)) {
            (Operation::Sum, _) => element.fetch_add(value, SeqCst),
            (Operation::CompareSwap, _) => element
                .compare_exchange($condition as _, value, SeqCst, SeqCst)
                .unwrap_or_else(|held| held),
            (Operation::Swap, _) => element.swap(value, SeqCst),
            (Operation::And, true) => element.fetch_and(value, SeqCst),
            (Operation::Or, true) => element.fetch_or(value, SeqCst),
            (Operation::Xor, true) => element.fetch_xor(value, SeqCst),
            // With no result to give, these are one instruction and not a loop.
            (Operation::And, false) => (element.fetch_and(value, SeqCst), 0).1,
            (Operation::Or, false) => (element.fetch_or(value, SeqCst), 0).1,
            (Operation::Xor, false) => (element.fetch_xor(value, SeqCst), 0).1,
            _ => element.load(SeqCst),
        }
    }};
}

/// The previous value, if the element is mapped here.
///
/// # Safety
/// OpenSHMEM's contract.
#[inline(always)]
unsafe fn short_way(
    dest: *const u8,
    value: u64,
    pe: c_int,
    condition: u64,
    context: ContextHandle,
    call: &Call,
) -> Option<u64> {
    // SAFETY: as the caller promises, and the element is aligned.
    unsafe {
        let (at, piece) = mapped(context, dest, call.size(), pe)
            .filter(|_| dest.addr() & (call.size() - 1) == 0)?;
        let previous = match call.size() {
            8 => apply!(AtomicU64, at, call, value, condition),
            _ => u64::from(apply!(AtomicU32, at, call, value, condition)),
        };
        if call.operation != Operation::Read {
            piece.notify();
        }
        Some(previous)
    }
}

/// # Safety
/// OpenSHMEM's contract. `fetch` is room for the previous value, if the call gives it.
#[inline(never)]
unsafe fn long_way(
    fetch: *mut u8,
    dest: *const u8,
    value: u64,
    pe: c_int,
    condition: u64,
    context: ContextHandle,
    call: &Call,
) {
    or_fail(call, || {
        // SAFETY: as the caller promises.
        let (job, context, pe) = unsafe { resolve(context, pe) }?;
        let name = if call.operation == Operation::Read { "source" } else { "dest" };
        let place = job.memory.place(dest, call.size(), pe, name)?;
        if !dest.addr().is_multiple_of(call.size()) {
            refuse!("`{name}` at {dest:p} is not aligned to its {} bytes", call.size());
        }
        let (operand, previous) = (Buffer::new(&value), Buffer::new(buffer(fetch, 1, "fetch")?));
        let combine = Combine::new(call.bits(), call.op())?;
        let (action, buffers) = match call.operation {
            Operation::Read => (Action::Read, (previous, None)),
            Operation::CompareSwap => {
                let expected = condition & u64::MAX >> (64 - 8 * call.size());
                (Action::CompareSwap(u128::from(expected).to_le_bytes()), (operand, Some(previous)))
            }
            _ if call.has(FETCHES) => (Action::Fetch(combine), (operand, Some(previous))),
            _ => (Action::Accumulate(combine), (operand, None)),
        };
        // SAFETY: as the caller promises. The operand of one element is free on return.
        unsafe {
            context.submit(
                action,
                buffers,
                (place, &Layout::contiguous(call.bits(), 1)?),
                call.has(NBI),
            )
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn family_atomic(
    dest: *const u8,
    value: u64,
    pe: c_int,
    condition: u64,
    context: ContextHandle,
    call: &Call,
) -> u64 {
    #[inline(never)]
    unsafe extern "C" fn blocking(
        dest: *const u8,
        value: u64,
        pe: c_int,
        condition: u64,
        context: ContextHandle,
        call: &Call,
    ) -> u64 {
        let mut previous = 0_u64;
        // SAFETY: as below, and the call waits for what it fetches.
        unsafe { long_way((&raw mut previous).cast(), dest, value, pe, condition, context, call) };
        previous
    }
    // SAFETY: OpenSHMEM's contract.
    unsafe {
        match short_way(dest, value, pe, condition, context, call) {
            Some(previous) => previous,
            None => blocking(dest, value, pe, condition, context, call),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn family_atomic_nbi(
    fetch: *mut u8,
    dest: *const u8,
    value: u64,
    pe: c_int,
    condition: u64,
    context: ContextHandle,
    call: &Call,
) {
    // SAFETY: OpenSHMEM's contract.
    unsafe {
        match (!fetch.is_null())
            .then(|| short_way(dest, value, pe, condition, context, call))
            .flatten()
        {
            Some(previous) => {
                fetch.copy_from_nonoverlapping(previous.to_le_bytes().as_ptr(), call.size())
            }
            None => long_way(fetch, dest, value, pe, condition, context, call),
        }
    }
}

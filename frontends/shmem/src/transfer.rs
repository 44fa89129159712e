//! Put and get: contiguous, of one element, strided, and with a signal.
//!
//! Each call first tries the short way, which is a plain access to mapped memory. The long way is a
//! function of its own, so that the short one needs no stack frame.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use sateen::raw::{Action, Buffer, Combine, Target};
use sateen::{Layout, Op, Primitive, Signal};

use crate::boundary::or_fail;
use crate::call::{Result, buffer};
use crate::context::{ContextHandle, completion};
use crate::family::{Call, NBI, Operation};
use crate::job::{mapped, resolve};

/// Sateen's kernels copy more than this faster than `memmove` does.
const MAX_PLAIN_BYTES: usize = 64 << 10;
const SIGNAL_SET: c_int = 1;
const SIGNAL_ADD: c_int = 2;

/// # Safety
/// `from` has `size` bytes, which is 1, 2, 4 or 8.
#[inline(always)]
unsafe fn load(from: *const u8, size: usize) -> u64 {
    // SAFETY: as the caller promises.
    unsafe {
        match size {
            8 => from.cast::<u64>().read_unaligned(),
            4 => from.cast::<u32>().read_unaligned().into(),
            2 => from.cast::<u16>().read_unaligned().into(),
            _ => from.read().into(),
        }
    }
}

/// # Safety
/// As for [`load`].
#[inline(always)]
unsafe fn store(to: *mut u8, size: usize, bits: u64) {
    // SAFETY: as the caller promises.
    unsafe {
        match size {
            8 => to.cast::<u64>().write_unaligned(bits),
            4 => to.cast::<u32>().write_unaligned(bits as u32),
            2 => to.cast::<u16>().write_unaligned(bits as u16),
            _ => to.write(bits as u8),
        }
    }
}

/// # Safety
/// Both have `bytes`.
#[inline(always)]
unsafe fn copy(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: as the caller promises.
    unsafe {
        // `memmove` would store a word twice, and the second store could undo the owner's reset of a flag.
        if bytes <= 8 && bytes.is_power_of_two() {
            store(to, bytes, load(from, bytes))
        } else {
            to.copy_from(from, bytes)
        }
    }
}

/// The arguments that every transfer has.
pub struct Transfer {
    pub context: ContextHandle,
    pub action: Action,
    pub dest: *mut u8,
    pub source: *const u8,
    pub pe: c_int,
    pub is_nonblocking: bool,
}

impl Transfer {
    #[inline(always)]
    fn of(
        call: &Call,
        context: ContextHandle,
        dest: *mut u8,
        source: *const u8,
        pe: c_int,
    ) -> Self {
        let action = if call.operation == Operation::Get { Action::Get } else { Action::Put };
        Self { context, action, dest, source, pe, is_nonblocking: call.has(NBI) }
    }

    /// Carries it out, with these layouts at `dest` and at `source`.
    ///
    /// # Safety
    /// OpenSHMEM's contract.
    #[inline]
    pub unsafe fn run(self, to: &Layout, from: &Layout) -> Result<()> {
        // SAFETY: as the caller promises.
        let (job, context, pe) = unsafe { resolve(self.context, self.pe) }?;
        let mut sides = [(self.dest.cast_const(), to, "dest"), (self.source, from, "source")];
        if !self.action.sends() {
            sides.reverse();
        }
        let [(remote, layout, name), (local, local_layout, local_name)] = sides;
        if layout.is_empty() && local_layout.is_empty() {
            return Ok(());
        }
        let origin = Buffer::new(buffer(local, 1, local_name)?).with_layout(local_layout);
        let bounds = layout.bounds();
        let (lowest, span) =
            (remote.wrapping_offset(bounds.start as isize), (bounds.end - bounds.start) as usize);
        let place = match job.memory.place(lowest, span, pe, name) {
            Err(_) if !self.action.sends() && job.memory.is_constant(lowest, span) => {
                // SAFETY: as the caller promises.
                return Ok(unsafe {
                    sateen::raw::transfer(Buffer::new(remote).with_layout(layout), origin, None)
                }?);
            }
            place => place?,
        };
        let shifted = (bounds.start != 0).then(|| layout.shift_bytes(-bounds.start)).transpose()?;
        let target = (place, shifted.as_ref().unwrap_or(layout));
        // SAFETY: as the caller promises.
        unsafe { context.submit(self.action, (origin, None), target, self.is_nonblocking) }
    }
}

/// # Safety
/// OpenSHMEM's contract.
#[inline(never)]
unsafe extern "C" fn contiguous(
    dest: *mut u8,
    source: *const u8,
    count: usize,
    pe: c_int,
    context: ContextHandle,
    call: &Call,
) {
    or_fail(call, || {
        let layout = &Layout::contiguous(Primitive::U8, call.bytes(count)?)?;
        // SAFETY: as the caller promises.
        unsafe { Transfer::of(call, context, dest, source, pe).run(layout, layout) }
    })
}

/// The size of a transfer that may take the short way.
#[inline(always)]
fn plain_bytes(call: &Call, count: usize, local: *const u8) -> Option<usize> {
    count.checked_mul(call.size()).filter(|&bytes| bytes <= MAX_PLAIN_BYTES && !local.is_null())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn family_put(
    dest: *mut u8,
    source: *const u8,
    count: usize,
    pe: c_int,
    context: ContextHandle,
    call: &Call,
) {
    // SAFETY: OpenSHMEM's contract.
    unsafe {
        if let Some(bytes) = plain_bytes(call, count, source)
            && let Some((to, piece)) = mapped(context, dest, bytes, pe)
        {
            copy(to, source, bytes);
            return piece.notify();
        }
        contiguous(dest, source, count, pe, context, call)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn family_get(
    dest: *mut u8,
    source: *const u8,
    count: usize,
    pe: c_int,
    context: ContextHandle,
    call: &Call,
) {
    // SAFETY: OpenSHMEM's contract.
    unsafe {
        if let Some(bytes) = plain_bytes(call, count, dest)
            && let Some((from, _)) = mapped(context, source, bytes, pe)
        {
            return copy(dest, from, bytes);
        }
        contiguous(dest, source, count, pe, context, call)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn family_p(
    dest: *mut u8,
    bits: u64,
    pe: c_int,
    context: ContextHandle,
    call: &Call,
) {
    #[inline(never)]
    unsafe extern "C" fn long_way(
        dest: *mut u8,
        bits: u64,
        pe: c_int,
        context: ContextHandle,
        call: &Call,
    ) {
        // SAFETY: as below. The value lies in the word's first bytes.
        unsafe { contiguous(dest, (&raw const bits).cast(), 1, pe, context, call) }
    }
    // SAFETY: OpenSHMEM's contract.
    unsafe {
        let Some((to, piece)) = mapped(context, dest, call.size(), pe) else {
            return long_way(dest, bits, pe, context, call);
        };
        store(to, call.size(), bits);
        piece.notify();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn family_g(
    source: *const u8,
    pe: c_int,
    context: ContextHandle,
    call: &Call,
) -> u64 {
    #[inline(never)]
    unsafe extern "C" fn long_way(
        source: *const u8,
        pe: c_int,
        context: ContextHandle,
        call: &Call,
    ) -> u64 {
        let mut bits = 0_u64;
        // SAFETY: as below. The value lies in the word's first bytes.
        unsafe { contiguous((&raw mut bits).cast(), source, 1, pe, context, call) };
        bits
    }
    // SAFETY: OpenSHMEM's contract.
    unsafe {
        match mapped(context, source, call.size(), pe) {
            Some((from, _)) => load(from, call.size()),
            None => long_way(source, pe, context, call),
        }
    }
}

calls!(
    fn family_strided(
        dest: *mut u8,
        source: *const u8,
        dest_stride: isize,
        source_stride: isize,
        block: usize,
        blocks: usize,
        pe: c_int,
        context: ContextHandle,
        call: &Call,
    ) [as call] {
        call.bytes(block.saturating_mul(blocks))?;
        let layout = |stride| Layout::vector(call.bits(), blocks, block, stride as i64);
        Transfer::of(call, context, dest, source, pe).run(&layout(dest_stride)?, &layout(source_stride)?)
    }

    fn family_put_signal(
        dest: *mut u8,
        source: *const u8,
        count: usize,
        word: *mut u8,
        value: u64,
        signal_op: c_int,
        pe: c_int,
        handle: ContextHandle,
        call: &Call,
    ) [as call] {
        let adds = match signal_op {
            SIGNAL_ADD => true,
            SIGNAL_SET => false,
            _ => refuse!("`sig_op` is {signal_op}; use SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD"),
        };
        if !word.addr().is_multiple_of(8) {
            refuse!("`sig_addr` at {word:p} is not aligned to 8 bytes");
        }
        let bytes = call.bytes(count)?;
        if let Some((word, piece)) = mapped(handle, word, 8, pe)
            && (bytes == 0 || mapped(handle, dest, bytes, pe).is_some())
        {
            family_put(dest, source, count, pe, handle, call);
            let word = AtomicU64::from_ptr(word.cast());
            if adds { word.fetch_add(value, SeqCst) } else { word.swap(value, SeqCst) };
            piece.notify();
            return Ok(());
        }
        let (job, context, target) = resolve(handle, pe)?;
        let place = job.memory.place(word, 8, target, "sig_addr")?;
        let data = if bytes == 0 { place } else { job.memory.place(dest, bytes, target, "dest")? };
        let ((window, offset), (data_window, data_offset)) = (place.window(), data.window());
        if window.number == data_window.number {
            let layout = &Layout::contiguous(Primitive::U8, bytes)?;
            let signal = if adds { Signal::add(offset, value) } else { Signal::set(offset, value) };
            let (source, target) = (Buffer::new(buffer(source, bytes, "source")?), Target { rank: target, offset: data_offset, layout });
            drop(context.window(window)?.submit_signalled(source, target, signal, completion(call.has(NBI)))?);
            context.note_incomplete();
            return Ok(());
        }
        contiguous(dest, source, count, pe, handle, call);
        context.fence()?;
        let update = Action::Accumulate(Combine::new(Primitive::U64, if adds { Op::Sum } else { Op::Replace })?);
        context.submit(update, (Buffer::new(&value), None), (place, &Layout::contiguous(Primitive::U64, 1)?), true)
    }
);

//! Put-with-signal: data, then a word that says that they have landed.

use std::ffi::{c_int, c_void};

use sateen_datatype::Op;
use sateen_transport::{Result, refuse};

use super::arguments::handle;
use super::element::{op_from, sateen_op};
use super::layout::sateen_type;
use super::operation::{Target, TypedBuffer, resolve};
use super::request::{Finish, sateen_request};
use super::status::boundary;
use super::window::sateen_window;
use crate::Signal;

fn signal_from(offset: usize, value: u64, op: sateen_op) -> Result<Signal> {
    match op_from(op)? {
        Op::Replace => Ok(Signal::set(offset, value)),
        Op::Sum => Ok(Signal::add(offset, value)),
        op => refuse!(Argument, "a signal is set by SATEEN_REPLACE or SATEEN_SUM, not by {op}"),
    }
}

/// # Safety
/// The C contract. The origin stays valid until the operation is finished.
unsafe fn signalled(
    window: *const sateen_window,
    origin: TypedBuffer,
    target: Target,
    signal: Signal,
    finish: Finish,
) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe {
        let (window, (origin, place)) =
            (&handle(window, "window")?.window, resolve(origin, target)?);
        finish.track(window, window.start_signalled(origin, place, signal, finish.completion())?)
    }
}

/// As sateen_put, then stores (SATEEN_REPLACE) or adds (SATEEN_SUM) `signal` to the aligned
/// uint64_t at byte `signal_offset` of the same piece. Whoever sees the signal also sees the data,
/// and the context's other earlier operations on that piece.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_put_signal(
    window: *mut sateen_window,
    origin: *const c_void,
    origin_type: *const sateen_type,
    rank: c_int,
    offset: usize,
    target_type: *const sateen_type,
    signal_offset: usize,
    signal: u64,
    signal_op: sateen_op,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_put_signal", || unsafe {
        let signal = signal_from(signal_offset, signal, signal_op)?;
        signalled(window, (origin, origin_type), (rank, offset, target_type), signal, Finish::Now)
    })
}

/// Starts a sateen_put_signal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_start_put_signal(
    window: *mut sateen_window,
    origin: *const c_void,
    origin_type: *const sateen_type,
    rank: c_int,
    offset: usize,
    target_type: *const sateen_type,
    signal_offset: usize,
    signal: u64,
    signal_op: sateen_op,
    request: *mut *mut sateen_request,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_start_put_signal", || unsafe {
        let signal = signal_from(signal_offset, signal, signal_op)?;
        signalled(
            window,
            (origin, origin_type),
            (rank, offset, target_type),
            signal,
            Finish::Later(request),
        )
    })
}

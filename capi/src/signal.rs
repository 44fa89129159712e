//! Put-with-signal: data, then a word that says that they have landed.

use std::ffi::{c_int, c_void};

use sateen::raw::refuse;
use sateen::{Op, Result, Signal};

use crate::element::{op_from, sateen_op};
use crate::layout::sateen_type;
use crate::operation::Call;
use crate::request::{Later, sateen_request};
use crate::window::sateen_window;

/// # Safety
/// The C contract.
unsafe fn signalled(
    call: Call<'_>,
    offset: usize,
    value: u64,
    op: sateen_op,
    later: Later,
) -> Result<()> {
    let signal = match op_from(op)? {
        Op::Replace => Signal::set(offset, value),
        Op::Sum => Signal::add(offset, value),
        op => refuse!(Argument, "a signal is set by SATEEN_REPLACE or SATEEN_SUM, not by {op}"),
    };
    // SAFETY: the C contract.
    unsafe { call.put_signal(signal, later) }
}

calls!(
    /// As sateen_put, then stores (SATEEN_REPLACE) or adds (SATEEN_SUM) `signal` to the aligned
    /// uint64_t at byte `signal_offset` of the same piece. Whoever sees the signal also sees the data,
    /// and the context's other earlier operations on that piece.
    fn sateen_put_signal(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
        signal_offset: usize,
        signal: u64,
        signal_op: sateen_op,
    ) {
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        signalled(call, signal_offset, signal, signal_op, None)
    }

    /// Starts a sateen_put_signal.
    fn sateen_start_put_signal(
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
    ) {
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        signalled(call, signal_offset, signal, signal_op, Some(request))
    }
);

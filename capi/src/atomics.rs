//! Scalar atomics: accumulates of one element that give its previous value.

use std::ffi::{c_int, c_void};

use sateen::raw::{Action, Buffer, Combine, Target};
use sateen::{Layout, Op, Primitive, Result};

use crate::arguments::{array, extent, handle, null, rank_from};
use crate::element::{SATEEN_REPLACE, op_from, primitive_from, sateen_op, sateen_primitive};
use crate::request::{completion, sateen_request, track};
use crate::short;
use crate::window::sateen_window;

/// The body of a scalar atomic.
///
/// # Safety
/// The C contract.
#[inline(always)]
unsafe fn scalar(
    window: *const sateen_window,
    (operand, name): (*const c_void, &str),
    previous: *mut c_void,
    (primitive, rank, offset): (Primitive, c_int, usize),
    action: Action,
) -> Result<()> {
    if operand.is_null() || previous.is_null() {
        return Err(null(if operand.is_null() { name } else { "previous" }));
    }
    // SAFETY: as the caller promises.
    unsafe {
        let window = &handle(window, "window")?.window;
        let buffers = (operand.cast(), previous.cast());
        window.scalar_atomic(action, primitive, rank_from(rank)?, offset, buffers)
    }
}

/// # Safety
/// `expected` is null or one element.
#[inline(always)]
unsafe fn compare_swap_with(expected: *const c_void, primitive: Primitive) -> Result<Action> {
    let (mut bits, size) = ([0; 16], primitive.size());
    // SAFETY: as the caller promises.
    bits[..size].copy_from_slice(unsafe { array(expected.cast(), size, "expected") }?);
    Ok(Action::CompareSwap(bits))
}

calls!(
    /// Combines `operand` into the element at byte `offset` of the piece of `rank`, and gives its
    /// previous value. Like the other scalar atomics, it has been applied on return, and its inputs and
    /// output may be one variable.
    fn sateen_fetch_op(
        window: *mut sateen_window,
        operand: *const c_void,
        previous: *mut c_void,
        primitive: sateen_primitive,
        rank: c_int,
        offset: usize,
        op: sateen_op,
    ) {
        short_way!(short::fetch_add_word(
            window,
            (primitive, op),
            (operand, previous),
            (rank, offset)
        ));
        short_way!(short::fetch_op(window, (primitive, op), (operand, previous), (rank, offset)));
        let element = (primitive_from(primitive)?, rank, offset);
        let action = Action::Fetch(Combine::new(element.0, op_from(op)?)?);
        scalar(window, (operand, "operand"), previous, element, action)
    }

    /// Reads the element atomically.
    fn sateen_fetch(
        window: *mut sateen_window,
        value: *mut c_void,
        primitive: sateen_primitive,
        rank: c_int,
        offset: usize,
    ) {
        let element = (primitive_from(primitive)?, rank, offset);
        extent(value.cast::<u8>(), element.0.size(), "value")?;
        scalar(window, (value, "value"), value, element, Action::Read)
    }

    /// Replaces the element with `value`, and gives its previous value.
    fn sateen_swap(
        window: *mut sateen_window,
        value: *const c_void,
        previous: *mut c_void,
        primitive: sateen_primitive,
        rank: c_int,
        offset: usize,
    ) {
        short_way!(short::fetch_op(
            window,
            (primitive, SATEEN_REPLACE),
            (value, previous),
            (rank, offset)
        ));
        let element = (primitive_from(primitive)?, rank, offset);
        let action = Action::Fetch(Combine::new(element.0, Op::Replace)?);
        scalar(window, (value, "value"), previous, element, action)
    }

    /// Replaces the element with `desired` if it has the same bits as `expected`, and gives its
    /// previous value.
    fn sateen_compare_swap(
        window: *mut sateen_window,
        expected: *const c_void,
        desired: *const c_void,
        previous: *mut c_void,
        primitive: sateen_primitive,
        rank: c_int,
        offset: usize,
    ) {
        let element = (primitive_from(primitive)?, rank, offset);
        let action = compare_swap_with(expected, element.0)?;
        scalar(window, (desired, "desired"), previous, element, action)
    }

    /// Starts a sateen_compare_swap. `expected` and `desired` are free on return, and `previous` is in
    /// use until the request is finished or, if `request` is NULL, until a flush.
    fn sateen_start_compare_swap(
        window: *mut sateen_window,
        expected: *const c_void,
        desired: *const c_void,
        previous: *mut c_void,
        primitive: sateen_primitive,
        rank: c_int,
        offset: usize,
        request: *mut *mut sateen_request,
    ) {
        let primitive = primitive_from(primitive)?;
        let (action, layout) =
            (compare_swap_with(expected, primitive)?, &Layout::contiguous(primitive, 1)?);
        extent(desired.cast::<u8>(), primitive.size(), "desired")?;
        extent(previous.cast::<u8>(), primitive.size(), "previous")?;
        let (window, later) = (&handle(window, "window")?.window, Some(request));
        let target = Target { rank: rank_from(rank)?, offset, layout };
        let (desired, previous) = (Buffer::new(desired), Some(Buffer::new(previous)));
        track(later, window.submit(action, desired, previous, target, completion(later))?)
    }
);

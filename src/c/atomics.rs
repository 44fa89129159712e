//! Scalar atomics: accumulates of one element that give its previous value.

use std::ffi::{c_int, c_void};

use sateen_datatype::{Layout, Op, Primitive};
use sateen_transport::Result;

use super::arguments::{array, extent, handle, null, rank_from};
use super::element::{op_from, primitive_from, sateen_op, sateen_primitive};
use super::layout::side;
use super::status::boundary;
use super::window::sateen_window;
use crate::buffer::Side;
use crate::window::start::Verb;

/// The body of a scalar atomic. `verb` takes the operand and the room for the previous value.
///
/// # Safety
/// The C contract.
#[inline(always)]
unsafe fn scalar(
    window: *const sateen_window,
    (operand, name): (*const c_void, &str),
    previous: *mut c_void,
    (primitive, rank, offset): (Primitive, c_int, usize),
    verb: impl for<'a> FnOnce(Side<'a>, Side<'a>) -> Verb<'a>,
) -> Result<()> {
    if operand.is_null() || previous.is_null() {
        return Err(null(if operand.is_null() { name } else { "previous" }));
    }
    let one = Layout::contiguous(primitive, 1)?;
    // SAFETY: as the caller promises. Every path reads an operand before it stores the result.
    unsafe {
        let verb = verb(side(operand, &one), side(previous, &one));
        handle(window, "window")?.window.run(verb, (rank_from(rank)?, offset, &one))
    }
}

/// Combines `operand` into the element at byte `offset` of the piece of `rank`, and gives its
/// previous value. Like the other scalar atomics, it has been applied on return, and its inputs and
/// output may be one variable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_fetch_op(
    window: *mut sateen_window,
    operand: *const c_void,
    previous: *mut c_void,
    primitive: sateen_primitive,
    rank: c_int,
    offset: usize,
    op: sateen_op,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_fetch_op", || unsafe {
        let element = (primitive_from(primitive)?, rank, offset);
        let op = op_from(op)?;
        scalar(window, (operand, "operand"), previous, element, |operand, previous| {
            Verb::FetchAccumulate(operand, previous, op.into())
        })
    })
}

/// Reads the element atomically.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_fetch(
    window: *mut sateen_window,
    value: *mut c_void,
    primitive: sateen_primitive,
    rank: c_int,
    offset: usize,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_fetch", || unsafe {
        let one = Layout::contiguous(primitive_from(primitive)?, 1)?;
        extent(value.cast::<u8>(), one.bytes(), "value")?;
        handle(window, "window")?
            .window
            .run(Verb::AtomicGet(side(value, &one)), (rank_from(rank)?, offset, &one))
    })
}

/// Replaces the element with `value`, and gives its previous value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_swap(
    window: *mut sateen_window,
    value: *const c_void,
    previous: *mut c_void,
    primitive: sateen_primitive,
    rank: c_int,
    offset: usize,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_swap", || unsafe {
        let element = (primitive_from(primitive)?, rank, offset);
        scalar(window, (value, "value"), previous, element, |value, previous| {
            Verb::FetchAccumulate(value, previous, Op::Replace.into())
        })
    })
}

/// Replaces the element with `desired` if it has the same bits as `expected`, and gives its
/// previous value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_compare_swap(
    window: *mut sateen_window,
    expected: *const c_void,
    desired: *const c_void,
    previous: *mut c_void,
    primitive: sateen_primitive,
    rank: c_int,
    offset: usize,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_compare_swap", || unsafe {
        let element = (primitive_from(primitive)?, rank, offset);
        let (mut bits, size) = ([0; 16], element.0.size());
        bits[..size].copy_from_slice(array(expected.cast(), size, "expected")?);
        scalar(window, (desired, "desired"), previous, element, |desired, previous| {
            Verb::CompareSwap(desired, previous, bits)
        })
    })
}

//! Scalar atomics.

use std::ffi::{c_int, c_void};

use sateen_datatype::Layout;

use super::arguments::{handle, rank_from};
use super::element::{op_from, primitive_from, sateen_op, sateen_primitive};
use super::layout::side;
use super::status::boundary;
use super::window::sateen_window;
use crate::window::start::Verb;

/// Combines `operand` into the element at byte `offset` of `rank`, and gives its previous value.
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
        let one = Layout::contiguous(primitive_from(primitive)?, 1)?;
        let verb =
            Verb::FetchAccumulate(side(operand, &one), side(previous, &one), op_from(op)?.into());
        handle(window, "window")?.window.run(verb, (rank_from(rank)?, offset, &one))
    })
}

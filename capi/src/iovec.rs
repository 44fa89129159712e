//! IOVEC calls, which take their arrays directly.

use std::ffi::{c_int, c_void};

use sateen::raw::{Action, refuse};
use sateen::{Result, Shape};

use crate::arguments::array;
use crate::element::{sateen_op, sateen_primitive};
use crate::operation::{accumulate_of, shaped};
use crate::request::sateen_request;
use crate::window::sateen_window;

/// # Safety
/// The C contract, for `'a`.
unsafe fn shape<'a>(
    count: usize,
    block_entries: usize,
    blocks: *const usize,
    [origin, target]: [*const i64; 2],
) -> Result<Shape<'a>> {
    if block_entries != count && block_entries != 1 {
        refuse!(Argument, "`block_entries` is {block_entries}; it must be 1 or the count, {count}");
    }
    // SAFETY: as the caller promises.
    unsafe {
        Ok(Shape::iovec(
            array(blocks, block_entries, "blocks")?,
            array(origin, count, "origin_displacements")?,
            array(target, count, "target_displacements")?,
        ))
    }
}

calls!(
    /// As sateen_put, with no type and no allocation once a thread has seen a list as long: block i of
    /// `count` has `blocks[i]` elements, at each side's displacement i in bytes. `block_entries` is
    /// `count`, or 1 to give all blocks the length `blocks[0]`.
    fn sateen_put_iovec(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_displacements: *const i64,
        rank: c_int,
        offset: usize,
        target_displacements: *const i64,
        count: usize,
        block_entries: usize,
        blocks: *const usize,
        primitive: sateen_primitive,
    ) {
        let displacements = [origin_displacements, target_displacements];
        let shape = (shape(count, block_entries, blocks, displacements)?, primitive);
        shaped(window, Action::Put, origin, (rank, offset), shape, None)
    }

    /// The reverse of sateen_put_iovec.
    fn sateen_get_iovec(
        window: *mut sateen_window,
        origin: *mut c_void,
        origin_displacements: *const i64,
        rank: c_int,
        offset: usize,
        target_displacements: *const i64,
        count: usize,
        block_entries: usize,
        blocks: *const usize,
        primitive: sateen_primitive,
    ) {
        let displacements = [origin_displacements, target_displacements];
        let shape = (shape(count, block_entries, blocks, displacements)?, primitive);
        shaped(window, Action::Get, origin, (rank, offset), shape, None)
    }

    /// As sateen_put_iovec, combining as sateen_accumulate does. `scale` is NULL, or for SATEEN_SUM one
    /// element that multiplies each operand.
    fn sateen_accumulate_iovec(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_displacements: *const i64,
        rank: c_int,
        offset: usize,
        target_displacements: *const i64,
        count: usize,
        block_entries: usize,
        blocks: *const usize,
        primitive: sateen_primitive,
        op: sateen_op,
        scale: *const c_void,
    ) {
        let displacements = [origin_displacements, target_displacements];
        let shape = (shape(count, block_entries, blocks, displacements)?, primitive);
        let action = accumulate_of(primitive, op, scale)?;
        shaped(window, action, origin, (rank, offset), shape, None)
    }

    /// Starts a sateen_put_iovec.
    fn sateen_start_put_iovec(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_displacements: *const i64,
        rank: c_int,
        offset: usize,
        target_displacements: *const i64,
        count: usize,
        block_entries: usize,
        blocks: *const usize,
        primitive: sateen_primitive,
        request: *mut *mut sateen_request,
    ) {
        let displacements = [origin_displacements, target_displacements];
        let shape = (shape(count, block_entries, blocks, displacements)?, primitive);
        shaped(window, Action::Put, origin, (rank, offset), shape, Some(request))
    }

    /// Starts a sateen_get_iovec.
    fn sateen_start_get_iovec(
        window: *mut sateen_window,
        origin: *mut c_void,
        origin_displacements: *const i64,
        rank: c_int,
        offset: usize,
        target_displacements: *const i64,
        count: usize,
        block_entries: usize,
        blocks: *const usize,
        primitive: sateen_primitive,
        request: *mut *mut sateen_request,
    ) {
        let displacements = [origin_displacements, target_displacements];
        let shape = (shape(count, block_entries, blocks, displacements)?, primitive);
        shaped(window, Action::Get, origin, (rank, offset), shape, Some(request))
    }

    /// Starts a sateen_accumulate_iovec.
    fn sateen_start_accumulate_iovec(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_displacements: *const i64,
        rank: c_int,
        offset: usize,
        target_displacements: *const i64,
        count: usize,
        block_entries: usize,
        blocks: *const usize,
        primitive: sateen_primitive,
        op: sateen_op,
        scale: *const c_void,
        request: *mut *mut sateen_request,
    ) {
        let displacements = [origin_displacements, target_displacements];
        let shape = (shape(count, block_entries, blocks, displacements)?, primitive);
        let action = accumulate_of(primitive, op, scale)?;
        shaped(window, action, origin, (rank, offset), shape, Some(request))
    }
);

//! Blocking put, get and accumulate, on types.

use std::ffi::{c_int, c_void};
use std::ptr::null;

use sateen::raw::Action;

use crate::element::{SATEEN_SUM, sateen_op};
use crate::layout::sateen_type;
use crate::operation::{Call, required};
use crate::short;
use crate::window::sateen_window;

calls!(
    /// Copies the elements of `origin_type` at `origin` to those of `target_type` at byte `offset` of
    /// the piece of `rank`. The types agree in primitive and number of elements. On return the origin
    /// may be reused; sateen_flush tells when the data have landed. Where the target repeats an
    /// element, the last value stays.
    fn sateen_put(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
    ) {
        short_way!({
            let target = (rank, offset, short::row(origin_type, target_type)?.0);
            short::transfer(window, Action::Put, origin, target, None)
        });
        short_way!({
            let target = (rank, offset, short::scattered(origin_type, target_type)?.0);
            short::transfer(window, Action::Put, origin, target, None)
        });
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.submit(Action::Put, None)
    }

    /// The reverse of sateen_put. On return the origin is filled; its gaps are never written.
    fn sateen_get(
        window: *mut sateen_window,
        origin: *mut c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
    ) {
        short_way!({
            let target = (rank, offset, short::row(origin_type, target_type)?.0);
            short::transfer(window, Action::Get, origin, target, None)
        });
        short_way!({
            let target = (rank, offset, short::scattered(origin_type, target_type)?.0);
            short::transfer(window, Action::Get, origin, target, None)
        });
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.submit(Action::Get, None)
    }

    /// As sateen_put, combining into each element of the target atomically. Where the target repeats an
    /// element, every value is applied, in order.
    fn sateen_accumulate(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
        op: sateen_op,
    ) {
        short_way!({
            let row = short::row(origin_type, target_type)?.1;
            short::add_word(window, (row.constant(), row.bytes(), op), origin, (rank, offset), None)
        });
        short_way!({
            let (footprint, row) = short::row(origin_type, target_type)?;
            let target = (rank, offset, footprint);
            short::accumulate(window, (row.primitive()?, op), origin, target, None)
        });
        short_way!({
            let (footprint, row) = short::scattered(origin_type, target_type)?;
            let target = (rank, offset, footprint);
            short::accumulate(window, (row.primitive()?, op), origin, target, None)
        });
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.accumulate(op, null(), None)
    }

    /// As sateen_accumulate with SATEEN_SUM, each operand multiplied by the element at `scale`.
    fn sateen_accumulate_scaled(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
        scale: *const c_void,
    ) {
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.accumulate(SATEEN_SUM, required(scale)?, None)
    }

    /// As sateen_accumulate, and fills `previous`, which does not overlap the origin, with each
    /// element's value just before its update. The three types are independent. `scale` is NULL, or for
    /// SATEEN_SUM one element that multiplies each operand.
    fn sateen_fetch_accumulate(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_type: *const sateen_type,
        previous: *mut c_void,
        previous_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
        op: sateen_op,
        scale: *const c_void,
    ) {
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.fetch_accumulate((previous, previous_type), op, scale, None)
    }

    /// As sateen_get, with each element read atomically against accumulates.
    fn sateen_atomic_get(
        window: *mut sateen_window,
        origin: *mut c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
    ) {
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.submit(Action::Read, None)
    }
);

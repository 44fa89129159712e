//! Nonblocking put, get and accumulate, on types.

use std::ffi::{c_int, c_void};
use std::ptr::null;

use sateen::raw::Action;

use crate::element::{SATEEN_SUM, sateen_op};
use crate::layout::sateen_type;
use crate::operation::{Call, required};
use crate::request::sateen_request;
use crate::short;
use crate::window::sateen_window;

calls!(
    /// Starts a sateen_put. Every sateen_start_* call takes the arguments of its blocking form, then a
    /// place for a request. Its buffers are in use until the request is finished or, if `request` is
    /// NULL, until a flush. Its types, arrays and scale are free on return.
    fn sateen_start_put(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
        request: *mut *mut sateen_request,
    ) {
        short_way!({
            let target = (rank, offset, short::row(origin_type, target_type)?.0);
            short::transfer(window, Action::Put, origin, target, Some(request))
        });
        short_way!({
            let target = (rank, offset, short::scattered(origin_type, target_type)?.0);
            short::transfer(window, Action::Put, origin, target, Some(request))
        });
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.submit(Action::Put, Some(request))
    }

    /// Starts a sateen_get.
    fn sateen_start_get(
        window: *mut sateen_window,
        origin: *mut c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
        request: *mut *mut sateen_request,
    ) {
        short_way!({
            let target = (rank, offset, short::row(origin_type, target_type)?.0);
            short::transfer(window, Action::Get, origin, target, Some(request))
        });
        short_way!({
            let target = (rank, offset, short::scattered(origin_type, target_type)?.0);
            short::transfer(window, Action::Get, origin, target, Some(request))
        });
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.submit(Action::Get, Some(request))
    }

    /// Starts a sateen_accumulate.
    fn sateen_start_accumulate(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
        op: sateen_op,
        request: *mut *mut sateen_request,
    ) {
        short_way!({
            let row = short::row(origin_type, target_type)?.1;
            short::add_word(
                window,
                (row.constant(), row.bytes(), op),
                origin,
                (rank, offset),
                Some(request),
            )
        });
        short_way!({
            let (footprint, row) = short::row(origin_type, target_type)?;
            let target = (rank, offset, footprint);
            short::accumulate(window, (row.primitive()?, op), origin, target, Some(request))
        });
        short_way!({
            let (footprint, row) = short::scattered(origin_type, target_type)?;
            let target = (rank, offset, footprint);
            short::accumulate(window, (row.primitive()?, op), origin, target, Some(request))
        });
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.accumulate(op, null(), Some(request))
    }

    /// Starts a sateen_accumulate_scaled.
    fn sateen_start_accumulate_scaled(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
        scale: *const c_void,
        request: *mut *mut sateen_request,
    ) {
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.accumulate(SATEEN_SUM, required(scale)?, Some(request))
    }

    /// Starts a sateen_fetch_accumulate.
    fn sateen_start_fetch_accumulate(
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
        request: *mut *mut sateen_request,
    ) {
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.fetch_accumulate((previous, previous_type), op, scale, Some(request))
    }

    /// Starts a sateen_atomic_get.
    fn sateen_start_atomic_get(
        window: *mut sateen_window,
        origin: *mut c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
        request: *mut *mut sateen_request,
    ) {
        let call = Call::new(window, origin, origin_type, rank, offset, target_type)?;
        call.submit(Action::Read, Some(request))
    }
);

//! Blocking put, get and accumulate, on types.

use std::ffi::{c_int, c_void};

use super::arguments::{handle, rank_from};
use super::element::{op_from, sateen_op};
use super::layout::{sateen_type, side};
use super::status::boundary;
use super::window::sateen_window;
use crate::window::start::Verb;

/// A blocking put.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_put(
    window: *mut sateen_window,
    origin: *const c_void,
    origin_type: *const sateen_type,
    rank: c_int,
    offset: usize,
    target_type: *const sateen_type,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_put", || unsafe {
        let origin = side(origin, &handle(origin_type, "origin_type")?.layout);
        let place = (rank_from(rank)?, offset, &handle(target_type, "target_type")?.layout);
        handle(window, "window")?.window.run(Verb::Put(origin), place)
    })
}

/// A blocking get.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_get(
    window: *mut sateen_window,
    origin: *mut c_void,
    origin_type: *const sateen_type,
    rank: c_int,
    offset: usize,
    target_type: *const sateen_type,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_get", || unsafe {
        let origin = side(origin, &handle(origin_type, "origin_type")?.layout);
        let place = (rank_from(rank)?, offset, &handle(target_type, "target_type")?.layout);
        handle(window, "window")?.window.run(Verb::Get(origin), place)
    })
}

/// A blocking accumulate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_accumulate(
    window: *mut sateen_window,
    origin: *const c_void,
    origin_type: *const sateen_type,
    rank: c_int,
    offset: usize,
    target_type: *const sateen_type,
    op: sateen_op,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_accumulate", || unsafe {
        let origin = side(origin, &handle(origin_type, "origin_type")?.layout);
        let place = (rank_from(rank)?, offset, &handle(target_type, "target_type")?.layout);
        handle(window, "window")?.window.run(Verb::Accumulate(origin, op_from(op)?.into()), place)
    })
}

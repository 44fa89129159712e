//! N-level strided calls, which take their arrays directly.

use std::ffi::{c_int, c_void};

use sateen::raw::{Action, interleaved};
use sateen::{Result, Shape};

use crate::arguments::array;
use crate::element::{primitive_from, sateen_op, sateen_primitive};
use crate::operation::{accumulate_of, laid_out, shaped};
use crate::request::sateen_request;
use crate::short;
use crate::window::sateen_window;

/// # Safety
/// The C contract, for `'a`.
unsafe fn shape<'a>(
    levels: usize,
    block: usize,
    counts: *const usize,
    [origin, target]: [*const i64; 2],
) -> Result<Shape<'a>> {
    // SAFETY: as the caller promises.
    unsafe {
        Ok(Shape::strided(
            block,
            array(counts, levels, "counts")?,
            array(origin, levels, "origin_strides")?,
            array(target, levels, "target_strides")?,
        ))
    }
}

calls!(
    /// As sateen_put, with no type and no allocation: a block of `block` elements is repeated
    /// `counts[level]` times at each of `levels` levels, the innermost first, with each side's strides
    /// in bytes.
    fn sateen_put_strided(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_strides: *const i64,
        rank: c_int,
        offset: usize,
        target_strides: *const i64,
        levels: usize,
        block: usize,
        counts: *const usize,
        primitive: sateen_primitive,
    ) {
        short_way!({
            let (block, strides) =
                ((short::primitive(primitive)?, block), [origin_strides, target_strides]);
            let row = short::strided_row(block, (levels, counts), strides)?;
            short::transfer(window, Action::Put, origin, (rank, offset, row), None)
        });
        let shape = (shape(levels, block, counts, [origin_strides, target_strides])?, primitive);
        shaped(window, Action::Put, origin, (rank, offset), shape, None)
    }

    /// The reverse of sateen_put_strided.
    fn sateen_get_strided(
        window: *mut sateen_window,
        origin: *mut c_void,
        origin_strides: *const i64,
        rank: c_int,
        offset: usize,
        target_strides: *const i64,
        levels: usize,
        block: usize,
        counts: *const usize,
        primitive: sateen_primitive,
    ) {
        short_way!({
            let (block, strides) =
                ((short::primitive(primitive)?, block), [origin_strides, target_strides]);
            let row = short::strided_row(block, (levels, counts), strides)?;
            short::transfer(window, Action::Get, origin, (rank, offset, row), None)
        });
        let shape = (shape(levels, block, counts, [origin_strides, target_strides])?, primitive);
        shaped(window, Action::Get, origin, (rank, offset), shape, None)
    }

    /// As sateen_put_strided, combining as sateen_accumulate does. `scale` is NULL, or for SATEEN_SUM
    /// one element that multiplies each operand.
    fn sateen_accumulate_strided(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_strides: *const i64,
        rank: c_int,
        offset: usize,
        target_strides: *const i64,
        levels: usize,
        block: usize,
        counts: *const usize,
        primitive: sateen_primitive,
        op: sateen_op,
        scale: *const c_void,
    ) {
        short_way!({
            let (block, strides) =
                ((short::primitive(primitive)?, block), [origin_strides, target_strides]);
            let row =
                short::strided_row(block, (levels, counts), strides).filter(|_| scale.is_null())?;
            short::add_word(window, (primitive, row.bytes(), op), origin, (rank, offset), None)
        });
        short_way!({
            let (block, strides) =
                ((short::primitive(primitive)?, block), [origin_strides, target_strides]);
            let row = short::strided_row(block, (levels, counts), strides)?;
            let combine = scale.is_null().then_some((block.0, op))?;
            short::accumulate(window, combine, origin, (rank, offset, row), None)
        });
        let shape = (shape(levels, block, counts, [origin_strides, target_strides])?, primitive);
        let action = accumulate_of(primitive, op, scale)?;
        shaped(window, action, origin, (rank, offset), shape, None)
    }

    /// Starts a sateen_put_strided.
    fn sateen_start_put_strided(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_strides: *const i64,
        rank: c_int,
        offset: usize,
        target_strides: *const i64,
        levels: usize,
        block: usize,
        counts: *const usize,
        primitive: sateen_primitive,
        request: *mut *mut sateen_request,
    ) {
        short_way!({
            let (block, strides) =
                ((short::primitive(primitive)?, block), [origin_strides, target_strides]);
            let row = short::strided_row(block, (levels, counts), strides)?;
            short::transfer(window, Action::Put, origin, (rank, offset, row), Some(request))
        });
        let shape = (shape(levels, block, counts, [origin_strides, target_strides])?, primitive);
        shaped(window, Action::Put, origin, (rank, offset), shape, Some(request))
    }

    /// Starts a sateen_get_strided.
    fn sateen_start_get_strided(
        window: *mut sateen_window,
        origin: *mut c_void,
        origin_strides: *const i64,
        rank: c_int,
        offset: usize,
        target_strides: *const i64,
        levels: usize,
        block: usize,
        counts: *const usize,
        primitive: sateen_primitive,
        request: *mut *mut sateen_request,
    ) {
        short_way!({
            let (block, strides) =
                ((short::primitive(primitive)?, block), [origin_strides, target_strides]);
            let row = short::strided_row(block, (levels, counts), strides)?;
            short::transfer(window, Action::Get, origin, (rank, offset, row), Some(request))
        });
        let shape = (shape(levels, block, counts, [origin_strides, target_strides])?, primitive);
        shaped(window, Action::Get, origin, (rank, offset), shape, Some(request))
    }

    /// Starts a sateen_accumulate_strided.
    fn sateen_start_accumulate_strided(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_strides: *const i64,
        rank: c_int,
        offset: usize,
        target_strides: *const i64,
        levels: usize,
        block: usize,
        counts: *const usize,
        primitive: sateen_primitive,
        op: sateen_op,
        scale: *const c_void,
        request: *mut *mut sateen_request,
    ) {
        short_way!({
            let (block, strides) =
                ((short::primitive(primitive)?, block), [origin_strides, target_strides]);
            let row =
                short::strided_row(block, (levels, counts), strides).filter(|_| scale.is_null())?;
            short::add_word(
                window,
                (primitive, row.bytes(), op),
                origin,
                (rank, offset),
                Some(request),
            )
        });
        short_way!({
            let (block, strides) =
                ((short::primitive(primitive)?, block), [origin_strides, target_strides]);
            let row = short::strided_row(block, (levels, counts), strides)?;
            let combine = scale.is_null().then_some((block.0, op))?;
            short::accumulate(window, combine, origin, (rank, offset, row), Some(request))
        });
        let shape = (shape(levels, block, counts, [origin_strides, target_strides])?, primitive);
        let action = accumulate_of(primitive, op, scale)?;
        shaped(window, action, origin, (rank, offset), shape, Some(request))
    }

    /// OpenSHMEM's iput: `count` elements, `origin_stride` apart here, land `target_stride` apart
    /// there. Strides are in elements, and at least 1.
    fn sateen_iput(
        window: *mut sateen_window,
        origin: *const c_void,
        origin_stride: i64,
        rank: c_int,
        offset: usize,
        target_stride: i64,
        count: usize,
        primitive: sateen_primitive,
    ) {
        let strides = [origin_stride as usize, target_stride as usize];
        interleaved(primitive_from(primitive)?, count, strides, |from, to| {
            laid_out(window, &Action::Put, (origin, from), (rank, offset, to), None)
        })
    }

    /// OpenSHMEM's iget, the reverse of sateen_iput.
    fn sateen_iget(
        window: *mut sateen_window,
        origin: *mut c_void,
        origin_stride: i64,
        rank: c_int,
        offset: usize,
        target_stride: i64,
        count: usize,
        primitive: sateen_primitive,
    ) {
        let strides = [origin_stride as usize, target_stride as usize];
        interleaved(primitive_from(primitive)?, count, strides, |from, to| {
            laid_out(window, &Action::Get, (origin, from), (rank, offset, to), None)
        })
    }
);

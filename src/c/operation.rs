//! What the calls that move data have in common.

use std::ffi::{c_int, c_void};

use sateen_datatype::{Layout, Primitive};
use sateen_transport::Result;

use super::arguments::{handle, null, rank_from};
use super::element::{SATEEN_SUM, combine_from, primitive_from, sateen_op, sateen_primitive};
use super::layout::{sateen_type, side};
use super::request::Finish;
use super::window::sateen_window;
use crate::buffer::OriginBuffer;
use crate::window::start::{TargetElements, Verb};
use crate::{Reduction, Shape};

/// What to do with an origin. A scale is null or one element.
#[derive(Clone, Copy)]
pub(super) enum Act {
    Put,
    Get,
    AtomicGet,
    Accumulate(sateen_op, *const c_void),
    /// With the room for the previous values, and its type.
    FetchAccumulate(sateen_op, *const c_void, *mut c_void, *const sateen_type),
}

impl Act {
    /// An accumulate with no scale.
    #[inline(always)]
    pub(super) fn unscaled(op: sateen_op) -> Self {
        Self::Accumulate(op, std::ptr::null())
    }

    /// A sum that must have a scale.
    #[inline(always)]
    pub(super) fn scaled(scale: *const c_void) -> Result<Self> {
        if scale.is_null() {
            return Err(null("scale"));
        }
        Ok(Self::Accumulate(SATEEN_SUM, scale))
    }

    /// # Safety
    /// The C contract.
    #[inline(always)]
    unsafe fn on(self, origin: OriginBuffer<'_>, primitive: Primitive) -> Result<Verb<'_>> {
        // SAFETY: as the caller promises.
        unsafe {
            Ok(match self {
                Self::Put => Verb::Put(origin),
                Self::Get => Verb::Get(origin),
                Self::AtomicGet => Verb::AtomicGet(origin),
                Self::Accumulate(op, scale) => {
                    Verb::Accumulate(origin, Reduction::typed(combine_from(primitive, op, scale)?))
                }
                Self::FetchAccumulate(op, scale, previous, previous_type) => {
                    let previous_type = handle(previous_type, "previous_type")?;
                    if previous.is_null() && !previous_type.layout.is_empty() {
                        return Err(null("previous"));
                    }
                    let reduction = Reduction::typed(combine_from(primitive, op, scale)?);
                    Verb::FetchAccumulate(origin, previous_type.at(previous), reduction)
                }
            })
        }
    }
}

/// A buffer and its type.
pub(super) type TypedBuffer = (*const c_void, *const sateen_type);
/// A rank, a byte offset into its piece, and a type.
pub(super) type Target = (c_int, usize, *const sateen_type);

/// # Safety
/// The C contract, for `'a`.
#[inline(always)]
pub(super) unsafe fn resolve<'a>(
    origin: TypedBuffer,
    (rank, offset, target_type): Target,
) -> Result<(OriginBuffer<'a>, TargetElements<'a>)> {
    // SAFETY: as the caller promises.
    unsafe {
        let origin = handle(origin.1, "origin_type")?.at(origin.0);
        Ok((origin, (rank_from(rank)?, offset, &handle(target_type, "target_type")?.layout)))
    }
}

/// # Safety
/// The C contract. The buffers stay valid until the operation is finished.
#[inline(always)]
unsafe fn start(
    window: *const sateen_window,
    act: Act,
    origin: OriginBuffer<'_>,
    place: TargetElements<'_>,
    finish: Finish,
) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe {
        let window = &handle(window, "window")?.window;
        let operation_id =
            window.start(act.on(origin, place.2.primitive())?, place, finish.completion())?;
        finish.track(window, operation_id)
    }
}

/// The body of a call on types. It inlines down to the kernel, with its act known.
///
/// # Safety
/// As for [`start`].
#[inline(always)]
pub(super) unsafe fn typed(
    window: *const sateen_window,
    act: Act,
    origin: TypedBuffer,
    target: Target,
    finish: Finish,
) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe {
        let (origin, place) = resolve(origin, target)?;
        start(window, act, origin, place, finish)
    }
}

/// The body of a call that has built its own layouts. All such calls share one copy of it.
///
/// # Safety
/// As for [`start`].
#[inline(never)]
pub(super) unsafe fn laid_out(
    window: *const sateen_window,
    act: Act,
    origin: (*const c_void, &Layout),
    (rank, offset, layout): (c_int, usize, &Layout),
    finish: Finish,
) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe {
        start(window, act, side(origin.0, origin.1), (rank_from(rank)?, offset, layout), finish)
    }
}

/// The body of a call on arrays.
///
/// # Safety
/// As for [`start`].
pub(super) unsafe fn shaped(
    window: *const sateen_window,
    act: Act,
    origin: *const c_void,
    (rank, offset): (c_int, usize),
    (shape, primitive): (Shape<'_>, sateen_primitive),
    finish: Finish,
) -> Result<()> {
    shape.with_layouts(primitive_from(primitive)?, |from, to| {
        // SAFETY: as the caller promises.
        unsafe { laid_out(window, act, (origin, from), (rank, offset, to), finish) }
    })
}

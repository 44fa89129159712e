//! What the calls that move data have in common.

use std::ffi::{c_int, c_void};

use sateen::raw::{Action, Buffer, Target};
use sateen::{Layout, Result, Shape};

use crate::arguments::{handle, null, rank_from};
use crate::element::{combine_from, primitive_from, sateen_op, sateen_primitive};
use crate::layout::sateen_type;
use crate::request::{Later, completion, track};
use crate::window::sateen_window;

/// The checked arguments of a call that moves data.
pub(crate) struct Call<'a> {
    pub(crate) window: &'a sateen_window,
    pub(crate) origin: Buffer<'a>,
    pub(crate) target: Target<'a>,
}

impl<'a> Call<'a> {
    /// Reads the arguments that every call on types begins with.
    ///
    /// # Safety
    /// The C contract, for `'a`. The origin stays valid until the operation is finished.
    #[inline(always)]
    pub(crate) unsafe fn new(
        window: *const sateen_window,
        origin: *const c_void,
        origin_type: *const sateen_type,
        rank: c_int,
        offset: usize,
        target_type: *const sateen_type,
    ) -> Result<Self> {
        // SAFETY: the C contract.
        unsafe {
            let origin = handle(origin_type, "origin_type")?.at(origin);
            let (rank, layout) = (rank_from(rank)?, &handle(target_type, "target_type")?.layout);
            Ok(Self {
                window: handle(window, "window")?,
                origin,
                target: Target { rank, offset, layout },
            })
        }
    }

    /// It inlines down to the kernel, with its action known.
    ///
    /// # Safety
    /// The C contract.
    #[inline(always)]
    pub(crate) unsafe fn submit(self, action: Action, later: Later) -> Result<()> {
        // SAFETY: the C contract.
        unsafe { self.submit_with(action, None, later) }
    }

    /// # Safety
    /// The C contract.
    #[inline(always)]
    unsafe fn submit_with(
        self,
        action: Action,
        previous: Option<Buffer<'_>>,
        later: Later,
    ) -> Result<()> {
        let Self { window: sateen_window { window, .. }, origin, target } = self;
        // SAFETY: C keeps the buffers until the operation is finished, as `later` tells it.
        unsafe { track(later, window.submit(action, origin, previous, target, completion(later))?) }
    }

    /// # Safety
    /// The C contract. `scale` is null or one element.
    #[inline(always)]
    pub(crate) unsafe fn accumulate(
        self,
        op: sateen_op,
        scale: *const c_void,
        later: Later,
    ) -> Result<()> {
        // SAFETY: the C contract.
        unsafe {
            let combine = combine_from(self.target.layout.primitive(), op, scale)?;
            self.submit(Action::Accumulate(combine), later)
        }
    }

    /// # Safety
    /// As for [`accumulate`](Self::accumulate).
    #[inline(always)]
    pub(crate) unsafe fn fetch_accumulate(
        self,
        (previous, previous_type): (*mut c_void, *const sateen_type),
        op: sateen_op,
        scale: *const c_void,
        later: Later,
    ) -> Result<()> {
        // SAFETY: the C contract.
        unsafe {
            let previous_type = handle(previous_type, "previous_type")?;
            if previous.is_null() && !previous_type.layout.is_empty() {
                return Err(null("previous"));
            }
            let combine = combine_from(self.target.layout.primitive(), op, scale)?;
            self.submit_with(Action::Fetch(combine), Some(previous_type.at(previous)), later)
        }
    }
}

/// A scale that must be given.
#[inline(always)]
pub(crate) fn required(scale: *const c_void) -> Result<*const c_void> {
    if scale.is_null() { Err(null("scale")) } else { Ok(scale) }
}

/// The accumulate of a call that names its primitive.
///
/// # Safety
/// `scale` is null or one element.
pub(crate) unsafe fn accumulate_of(
    primitive: sateen_primitive,
    op: sateen_op,
    scale: *const c_void,
) -> Result<Action> {
    // SAFETY: the caller vouches for the scale.
    unsafe { combine_from(primitive_from(primitive)?, op, scale) }.map(Action::Accumulate)
}

/// The body of a call that has built its own layouts. All such calls share one copy of it.
///
/// # Safety
/// As for [`Call::new`].
#[inline(never)]
pub(crate) unsafe fn laid_out(
    window: *const sateen_window,
    action: Action,
    origin: (*const c_void, &Layout),
    (rank, offset, layout): (c_int, usize, &Layout),
    later: Later,
) -> Result<()> {
    let (origin, rank) = (Buffer::new(origin.0).with_layout(origin.1), rank_from(rank)?);
    let target = Target { rank, offset, layout };
    // SAFETY: the C contract.
    unsafe { Call { window: handle(window, "window")?, origin, target }.submit(action, later) }
}

/// The body of a call on arrays.
///
/// # Safety
/// As for [`Call::new`].
pub(crate) unsafe fn shaped(
    window: *const sateen_window,
    action: Action,
    origin: *const c_void,
    (rank, offset): (c_int, usize),
    (shape, primitive): (Shape<'_>, sateen_primitive),
    later: Later,
) -> Result<()> {
    shape.with_layouts(primitive_from(primitive)?, |from, to| {
        // SAFETY: the C contract.
        unsafe { laid_out(window, action, (origin, from), (rank, offset, to), later) }
    })
}

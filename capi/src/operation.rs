//! What the calls that move data have in common.

use std::ffi::{c_int, c_void};

use sateen::raw::{Action, Buffer, Target, refuse};
use sateen::{Layout, Result, Shape, Signal, Window};

use crate::arguments::{handle, null, rank_from};
use crate::element::{combine_from, primitive_from, sateen_op, sateen_primitive};
use crate::layout::{Spare, sateen_type, type_in};
use crate::request::{Later, completion, track};
use crate::window::sateen_window;

/// The arguments that every call on types begins with. The types are read later, since a predefined
/// one is built on the stack.
pub(crate) struct Call<'a> {
    window: &'a Window,
    origin: (*const c_void, *const sateen_type),
    target: (usize, usize, *const sateen_type),
}

impl<'a> Call<'a> {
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
        let window = &unsafe { handle(window, "window") }?.window;
        let target = (rank_from(rank)?, offset, target_type);
        Ok(Self { window, origin: (origin, origin_type), target })
    }

    /// # Safety
    /// The C contract, for as long as the spares are borrowed.
    #[inline(always)]
    unsafe fn sides<'b>(&self, spares: &'b mut [Spare; 2]) -> Result<(Buffer<'b>, Target<'b>)> {
        let ((origin, origin_type), (rank, offset, target_type)) = (self.origin, self.target);
        let [one, other] = spares;
        // SAFETY: the C contract.
        unsafe {
            let origin = type_in(origin_type, "origin_type", one)?.at(origin);
            let layout = &type_in(target_type, "target_type", other)?.layout;
            Ok((origin, Target { rank, offset, layout }))
        }
    }

    /// It inlines down to the kernel, with its action known.
    ///
    /// # Safety
    /// The C contract.
    #[inline(always)]
    pub(crate) unsafe fn submit(self, action: Action, later: Later) -> Result<()> {
        let spares = &mut [const { Spare::uninit() }; 2];
        // SAFETY: the C contract.
        unsafe { submit(self.window, action, self.sides(spares)?, None, later) }
    }

    /// # Safety
    /// The C contract.
    #[inline(always)]
    pub(crate) unsafe fn put_signal(self, signal: Signal, later: Later) -> Result<()> {
        let spares = &mut [const { Spare::uninit() }; 2];
        // SAFETY: C keeps the origin until the operation is finished, as `later` tells it.
        unsafe {
            let (origin, target) = self.sides(spares)?;
            track(later, self.window.submit_signalled(origin, target, signal, completion(later))?)
        }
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
        let spares = &mut [const { Spare::uninit() }; 2];
        // SAFETY: the C contract.
        unsafe {
            let sides = self.sides(spares)?;
            let combine = combine_from(sides.1.layout.primitive(), op, scale)?;
            submit(self.window, Action::Accumulate(combine), sides, None, later)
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
        let (spares, spare) = (&mut [const { Spare::uninit() }; 2], &mut Spare::uninit());
        // SAFETY: the C contract.
        unsafe {
            let sides = self.sides(spares)?;
            let previous_type = type_in(previous_type, "previous_type", spare)?;
            if previous.is_null() && !previous_type.layout.is_empty() {
                return Err(null("previous"));
            }
            let action = Action::Fetch(combine_from(sides.1.layout.primitive(), op, scale)?);
            submit(self.window, action, sides, Some(previous_type.at(previous)), later)
        }
    }
}

/// # Safety
/// The C contract.
#[inline(always)]
unsafe fn submit(
    window: &Window,
    action: Action,
    (origin, target): (Buffer<'_>, Target<'_>),
    previous: Option<Buffer<'_>>,
    later: Later,
) -> Result<()> {
    // SAFETY: C keeps the buffers until the operation is finished, as `later` tells it.
    unsafe { track(later, window.submit(action, origin, previous, target, completion(later))?) }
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
    action: &Action,
    origin: (*const c_void, &Layout),
    (rank, offset, layout): (c_int, usize, &Layout),
    later: Later,
) -> Result<()> {
    let (origin, rank) = (Buffer::new(origin.0).with_layout(origin.1), rank_from(rank)?);
    let sides = (origin, Target { rank, offset, layout });
    // SAFETY: the C contract. An action that is not known here would be copied about in memory.
    unsafe {
        let window = &handle(window, "window")?.window;
        match *action {
            Action::Put => submit(window, Action::Put, sides, None, later),
            Action::Get => submit(window, Action::Get, sides, None, later),
            Action::Accumulate(by) => submit(window, Action::Accumulate(by), sides, None, later),
            _ => refuse!(Argument, "a call on arrays puts, gets or accumulates"),
        }
    }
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
        unsafe { laid_out(window, &action, (origin, from), (rank, offset, to), later) }
    })
}

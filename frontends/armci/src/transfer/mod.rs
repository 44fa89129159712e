//! Put, get and accumulate. Each form of call makes a pair of layouts and hands it to [`Transfer`].

/// Exports the six calls of one form of data, which the method `$form` of [`Transfer`] moves. ARMCI
/// puts the same arguments around those of every form.
macro_rules! transfers {
    (
        $form:ident($($argument:ident: $type:ty),+ $(,)?)
        blocking: $put:ident, $get:ident, $add:ident;
        nonblocking: $start_put:ident, $start_get:ident, $start_add:ident;
    ) => {calls! {
        fn $put($($argument: $type,)+ rank: c_int) -> Status {
            Transfer::put(rank).$form($($argument),+)
        }
        fn $get($($argument: $type,)+ rank: c_int) -> Status {
            Transfer::get(rank).$form($($argument),+)
        }
        fn $add(kind: c_int, scale: *const c_void, $($argument: $type,)+ rank: c_int) -> Status {
            Transfer::accumulate(kind, scale, rank)?.$form($($argument),+)
        }
        fn $start_put($($argument: $type,)+ rank: c_int, handle: *mut Handle) -> Status {
            Transfer::put(rank).with(handle).$form($($argument),+)
        }
        fn $start_get($($argument: $type,)+ rank: c_int, handle: *mut Handle) -> Status {
            Transfer::get(rank).with(handle).$form($($argument),+)
        }
        fn $start_add(
            kind: c_int,
            scale: *const c_void,
            $($argument: $type,)+
            rank: c_int,
            handle: *mut Handle,
        ) -> Status {
            Transfer::accumulate(kind, scale, rank)?.with(handle).$form($($argument),+)
        }
    }};
}

mod contiguous;
mod patch;
mod strided;
mod value;
mod vector;

use std::ffi::{c_int, c_long, c_void};
use std::ptr::null_mut;

use sateen::raw::{Action, Buffer, Combine, Completion, Target};
use sateen::{Complex, Element, Layout, Op, Primitive};

use crate::call::{Result, buffer, natural};
use crate::completion::{self, Handle};
use crate::memory::table::{self, Piece};

/// What a call does, whatever the shape of its data.
struct Transfer {
    action: Action,
    /// The target's world rank.
    rank: c_int,
    completion: Completion,
    /// What stands for the operation, if it is tracked.
    handle: *mut Handle,
}

impl Transfer {
    #[inline(always)]
    fn put(rank: c_int) -> Self {
        Self { action: Action::Put, rank, completion: Completion::Blocking, handle: null_mut() }
    }

    #[inline(always)]
    fn get(rank: c_int) -> Self {
        Self { action: Action::Get, ..Self::put(rank) }
    }

    /// # Safety
    /// `scale` is null, or one element of the `ARMCI_Acc_e` type `kind`.
    #[inline(always)]
    unsafe fn accumulate(kind: c_int, scale: *const c_void, rank: c_int) -> Result<Self> {
        let scale = buffer(scale, 1, "the scale")?;
        // SAFETY: as the caller promises.
        let sum = unsafe {
            match kind {
                0 => scaled::<c_int>(scale, 1),
                1 => scaled::<c_long>(scale, 1),
                2 => scaled(scale, 1_f32),
                3 => scaled(scale, 1_f64),
                4 => scaled(scale, Complex::new(1_f32, 0.)),
                5 => scaled(scale, Complex::new(1_f64, 0.)),
                _ => refuse!("the type is {kind}, which is none of the ARMCI_ACC_ constants"),
            }
        }?;
        Ok(Self { action: Action::Accumulate(sum), ..Self::put(rank) })
    }

    /// The nonblocking form.
    #[inline(always)]
    fn with(self, handle: *mut Handle) -> Self {
        let completion = if handle.is_null() { Completion::Flush } else { Completion::Tracked };
        Self { completion, handle, ..self }
    }

    #[inline(always)]
    fn primitive(&self) -> Primitive {
        match self.action {
            Action::Accumulate(sum) => sum.primitive(),
            _ => Primitive::U8,
        }
    }

    /// Turns what describes the source and the destination into the local and the remote side.
    #[inline(always)]
    fn sides<T>(&self, from: T, to: T) -> (T, T) {
        if self.action.fetches() { (to, from) } else { (from, to) }
    }

    /// Moves the elements of `origin` at `local`, and those of `target` at `remote` in `piece`.
    ///
    /// # Safety
    /// The local elements and the handle are valid as ARMCI's contract says.
    #[inline(always)]
    unsafe fn start(
        &self,
        (local, origin): (*mut u8, &Layout),
        (piece, remote, target): (&Piece<'_>, usize, &Layout),
    ) -> sateen::Result<()> {
        let origin = Buffer::new(local).with_layout(origin);
        let target = Target { rank: piece.rank, offset: remote - piece.start, layout: target };
        // SAFETY: the program leaves its buffer alone until it has waited or fenced, and only an
        // operation that has a handle is unfinished.
        unsafe {
            let unfinished =
                piece.window.submit(self.action, origin, None, target, self.completion)?;
            if unfinished.is_empty() { Ok(()) } else { (*self.handle).track(unfinished) }
        }
    }

    /// [`start`](Self::start), in whichever piece holds `remote`.
    ///
    /// # Safety
    /// As for `start`, and that piece is not freed during the call.
    #[inline(always)]
    unsafe fn start_at(
        &self,
        local: (*mut u8, &Layout),
        (remote, target): (usize, &Layout),
    ) -> Result<()> {
        if target.is_empty() {
            return Ok(());
        }
        // SAFETY: as the caller promises.
        unsafe { Ok(self.start(local, (&table::find(self.rank, remote)?, remote, target))?) }
    }
}

/// The elements in a block of `bytes`.
#[inline(always)]
fn elements(bytes: c_int, primitive: Primitive) -> Result<usize> {
    let (bytes, size) = (natural(bytes, "a length")?, primitive.size());
    if bytes & (size - 1) != 0 {
        refuse!("a length of {bytes} bytes is not a whole number of {primitive}, of {size} each");
    }
    Ok(bytes >> size.trailing_zeros())
}

/// Sets the remote `flag` once the transfers to `rank` so far have landed.
///
/// # Safety
/// ARMCI's contract.
unsafe fn raise_flag(flag: *mut u8, value: c_int, rank: c_int) -> Result<()> {
    // An ordering fence would do, but the flag would then wait behind the data for a later call.
    completion::fence(rank)?;
    // SAFETY: as the caller promises.
    unsafe { value::put(value, flag, rank) }
}

/// # Safety
/// `scale` is readable as a `T`.
#[inline(always)]
unsafe fn scaled<T: Element + PartialEq>(scale: *const c_void, one: T) -> Result<Combine> {
    // SAFETY: as the caller promises.
    let scale = unsafe { scale.cast::<T>().read_unaligned() };
    Ok(if scale == one { Combine::new(T::PRIMITIVE, Op::Sum)? } else { Combine::scaled_sum(scale) })
}

//! The typed exchanges whose arrays may each lie on a device or on the host.

use sateen_datatype::{Element, Op};
use sateen_device::Buffer;
use sateen_transport::Result;

use crate::forest::arrays::Array;
use crate::forest::call::{ExchangeKind, Values};
use crate::forest::exchange::values;
use crate::forest::{Exchange, Fetch, Forest, Neighbourhood};

mod sealed {
    pub trait Sealed {
        /// Borrowed for as long as `self` is.
        fn array(&mut self) -> super::Array<'_>;
    }
}
use sealed::Sealed;

/// What an exchange reads: a `&`[`Buffer<T>`], or a reference to a slice, array or vector.
pub trait SourceArray<T>: Sealed {}
/// What an exchange writes: a `&`[`Buffer<T>`], or a mutable reference to a slice, array or vector.
pub trait TargetArray<T>: Sealed {}

impl<T: Element> SourceArray<T> for &Buffer<T> {}
impl<T: Element> TargetArray<T> for &Buffer<T> {}
impl<T: Element> Sealed for &Buffer<T> {
    fn array(&mut self) -> Array<'_> {
        Array::of_buffer(self)
    }
}

macro_rules! host_arrays {
    ($($type:ty $(where $length:ident)?),+) => {$(
        impl<T: Element $(, const $length: usize)?> SourceArray<T> for &$type {}
        impl<T: Element $(, const $length: usize)?> Sealed for &$type {
            fn array(&mut self) -> Array<'_> {
                Array::of(&self[..])
            }
        }

        impl<T: Element $(, const $length: usize)?> TargetArray<T> for &mut $type {}
        impl<T: Element $(, const $length: usize)?> Sealed for &mut $type {
            fn array(&mut self) -> Array<'_> {
                Array::of(&raw mut self[..])
            }
        }
    )+};
}
host_arrays!([T], Vec<T>, [T; N] where N);

/// # On devices
/// These take each array on a device or on the host, whatever the neighbours do, and give the same
/// bits as their namesakes. To exchange in place, pass one buffer twice.
///
/// A buffer is read after the work already in its queue; a begin waits for that work if it has
/// values to send. Writing is queued too and may go on after the call, so later work in the
/// buffer's queue sees the result.
impl Forest {
    /// [`broadcast`](Self::broadcast), with either array on a device.
    pub fn broadcast_on_device<T: Element>(
        &self,
        width: usize,
        mut roots: impl SourceArray<T>,
        mut leaves: impl TargetArray<T>,
        op: Op,
    ) -> Result<()> {
        // SAFETY: the arrays are borrowed, and a target on the host mutably.
        unsafe {
            self.whole(
                ExchangeKind::Broadcast,
                values::<T>(width, op),
                roots.array(),
                leaves.array(),
            )
        }
    }

    /// [`reduce`](Self::reduce), with either array on a device.
    pub fn reduce_on_device<T: Element>(
        &self,
        width: usize,
        mut leaves: impl SourceArray<T>,
        mut roots: impl TargetArray<T>,
        op: Op,
    ) -> Result<()> {
        // SAFETY: the arrays are borrowed, and a target on the host mutably.
        unsafe {
            self.whole(ExchangeKind::Reduce, values::<T>(width, op), leaves.array(), roots.array())
        }
    }

    /// [`fetch_op`](Self::fetch_op), with any of the arrays on a device.
    pub fn fetch_op_on_device<T: Element>(
        &self,
        width: usize,
        mut leaves: impl SourceArray<T>,
        mut roots: impl TargetArray<T>,
        mut previous: impl TargetArray<T>,
        op: Op,
    ) -> Result<()> {
        let targets = [roots.array(), previous.array()];
        // SAFETY: the arrays are borrowed, and a target on the host mutably.
        unsafe { self.whole_fetch(values::<T>(width, op), leaves.array(), targets) }
    }

    /// [`gather`](Self::gather), with either array on a device.
    pub fn gather_on_device<T: Element>(
        &self,
        width: usize,
        mut leaves: impl SourceArray<T>,
        mut gathered: impl TargetArray<T>,
    ) -> Result<()> {
        let values = values::<T>(width, Op::Replace);
        // SAFETY: the arrays are borrowed, and a target on the host mutably.
        unsafe { self.whole(ExchangeKind::Gather, values, leaves.array(), gathered.array()) }
    }

    /// [`scatter`](Self::scatter), with either array on a device.
    pub fn scatter_on_device<T: Element>(
        &self,
        width: usize,
        mut gathered: impl SourceArray<T>,
        mut leaves: impl TargetArray<T>,
    ) -> Result<()> {
        let values = values::<T>(width, Op::Replace);
        // SAFETY: the arrays are borrowed, and a target on the host mutably.
        unsafe { self.whole(ExchangeKind::Scatter, values, gathered.array(), leaves.array()) }
    }

    /// [`begin_broadcast`](Self::begin_broadcast) from a device.
    pub fn begin_broadcast_on_device<T: Element>(
        &self,
        width: usize,
        roots: &Buffer<T>,
        op: Op,
    ) -> Result<Exchange<'_, T>> {
        self.start_on_device(ExchangeKind::Broadcast, values::<T>(width, op), roots)
    }

    /// [`begin_reduce`](Self::begin_reduce) from a device.
    pub fn begin_reduce_on_device<T: Element>(
        &self,
        width: usize,
        leaves: &Buffer<T>,
        op: Op,
    ) -> Result<Exchange<'_, T>> {
        self.start_on_device(ExchangeKind::Reduce, values::<T>(width, op), leaves)
    }

    /// [`begin_fetch_op`](Self::begin_fetch_op) from a device.
    pub fn begin_fetch_op_on_device<T: Element>(
        &self,
        width: usize,
        leaves: &Buffer<T>,
        op: Op,
    ) -> Result<Fetch<'_, T>> {
        self.start_on_device(ExchangeKind::Fetch, values::<T>(width, op), leaves).map(Fetch)
    }

    /// [`begin_gather`](Self::begin_gather) from a device.
    pub fn begin_gather_on_device<T: Element>(
        &self,
        width: usize,
        leaves: &Buffer<T>,
    ) -> Result<Exchange<'_, T>> {
        self.start_on_device(ExchangeKind::Gather, values::<T>(width, Op::Replace), leaves)
    }

    /// [`begin_scatter`](Self::begin_scatter) from a device.
    pub fn begin_scatter_on_device<T: Element>(
        &self,
        width: usize,
        gathered: &Buffer<T>,
    ) -> Result<Exchange<'_, T>> {
        self.start_on_device(ExchangeKind::Scatter, values::<T>(width, Op::Replace), gathered)
    }

    fn start_on_device<T: Element>(
        &self,
        kind: ExchangeKind,
        values: Result<Values>,
        source: &Buffer<T>,
    ) -> Result<Exchange<'_, T>> {
        // SAFETY: a buffer knows its size.
        unsafe { self.start_from(kind, values, Array::of_buffer(source)) }
    }
}

impl<T: Element> Exchange<'_, T> {
    /// [`end`](Self::end) [on a device](Forest#on-devices), wherever the source lay.
    pub fn end_on_device(self, target: &Buffer<T>) -> Result<()> {
        // SAFETY: a buffer knows its size.
        unsafe { self.finish(&[Array::of_buffer(target)]) }
    }
}

impl<T: Element> Fetch<'_, T> {
    /// [`end`](Self::end) with either array [on a device](Forest#on-devices).
    pub fn end_on_device(
        self,
        mut roots: impl TargetArray<T>,
        mut previous: impl TargetArray<T>,
    ) -> Result<()> {
        // SAFETY: the arrays are borrowed, and those on the host mutably.
        unsafe { self.0.finish(&[roots.array(), previous.array()]) }
    }
}

impl Neighbourhood {
    /// [`reduce`](Self::reduce) with either buffer [on a device](Forest#on-devices).
    pub fn reduce_on_device<T: Element>(
        &self,
        mut send: impl SourceArray<T>,
        mut receive: impl TargetArray<T>,
        op: Op,
    ) -> Result<()> {
        let values = self.values(Some(T::PRIMITIVE), op);
        // SAFETY: the arrays are borrowed, and a target on the host mutably.
        unsafe { self.forest.whole(ExchangeKind::Reduce, values, send.array(), receive.array()) }
    }

    /// [`begin_reduce`](Self::begin_reduce) from a device.
    pub fn begin_reduce_on_device<T: Element>(
        &self,
        send: &Buffer<T>,
        op: Op,
    ) -> Result<Exchange<'_, T>> {
        self.forest.start_on_device(ExchangeKind::Reduce, self.values(Some(T::PRIMITIVE), op), send)
    }
}

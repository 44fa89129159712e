//! A caller's arrays, and the checks that an exchange fits them and this host.

use sateen_datatype::{Combine, Element, Layout, Op};
use sateen_device::{Buffer, raw::check_combine};
use sateen_transport::{Error, ErrorKind, Result, host, refuse};

use super::call::{ExchangeKind, Side, Values};
use super::graph::{Compiled, Graph};
use crate::device::locate::{DeviceAddress, Locate};

/// A caller's array.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    /// On a device, the caller's handle.
    pub(super) start: *mut u8,
    /// `None` if the caller vouches for the size, or a device knows it.
    bytes: Option<usize>,
    pub(super) device: Option<&'a dyn Locate>,
}

impl<'a> Array<'a> {
    #[inline]
    pub(super) fn of<T>(data: *const [T]) -> Self {
        Self { bytes: Some(data.len() * size_of::<T>()), ..Self::vouched(data.cast::<T>()) }
    }

    #[inline]
    pub(crate) fn vouched<T>(start: *const T) -> Self {
        Self { start: start.cast_mut().cast(), bytes: None, device: None }
    }

    pub(super) fn of_buffer<T: Element>(buffer: &'a Buffer<T>) -> Self {
        // SAFETY: a buffer does not use the handle.
        unsafe { Self::on_device(std::ptr::dangling::<u8>(), buffer) }
    }

    /// # Safety
    /// As [`Locate::locate`], for `'a`.
    pub(crate) unsafe fn on_device<T>(handle: *const T, device: &'a dyn Locate) -> Self {
        Self { device: Some(device), ..Self::vouched(handle) }
    }

    pub(super) fn locate(self) -> Result<DeviceAddress> {
        let Some(device) = self.device else { refuse!(Argument, "the array is on no device") };
        // SAFETY: as the caller of `on_device` promised.
        Ok(unsafe { device.locate(self.start) }?)
    }
}

/// The size of an array of `side`, or `usize::MAX`.
#[inline]
pub(super) fn bytes_of(graph: &Graph, side: Side, values: Values) -> usize {
    let (primitive, width) = values.point();
    graph.extent(side).saturating_mul(width).saturating_mul(primitive.size())
}

#[inline]
pub(super) fn check_targets(
    graph: &Graph,
    kind: ExchangeKind,
    values: Values,
    targets: &[Array],
) -> Result<()> {
    match (kind, targets) {
        (ExchangeKind::Fetch, &[roots, previous]) => {
            check_target(graph, Side::Roots, values, roots)
                .and_then(|()| check_array(graph, Side::Leaves, values, previous))
        }
        (ExchangeKind::Fetch, _) => {
            refuse!(Argument, "it ends with the roots and the previous values")
        }
        (_, &[target]) => check_target(graph, kind.sides().1, values, target),
        _ => refuse!(Argument, "it has no previous values to end with"),
    }
}

/// Checks an array that the values combine into.
#[inline]
fn check_target(graph: &Graph, side: Side, values: Values, array: Array) -> Result<()> {
    if array.device.is_none() || values.op == Op::Replace {
        return check_array(graph, side, values, array);
    }
    if values.located {
        refuse!(Unsupported, "a device cannot compare locations; keep the target on the host");
    }
    let at = check_on_device(graph, side, values, array)?;
    Ok(check_combine(at.queue.device(), &Combine::new(values.primitive, values.op)?)?)
}

fn check_on_device(
    graph: &Graph,
    side: Side,
    values: Values,
    array: Array,
) -> Result<DeviceAddress> {
    let at = array.locate()?;
    let held = at.memory.len().saturating_sub(at.base as usize);
    match bytes_of(graph, side, values) <= held {
        true => Ok(at),
        false => Err(too_short(graph, side, values, Array { bytes: Some(held), ..array })),
    }
}

#[inline]
pub(super) fn check_array(graph: &Graph, side: Side, values: Values, array: Array) -> Result<()> {
    if array.device.is_some() {
        return check_on_device(graph, side, values, array).map(drop);
    }
    let needed = bytes_of(graph, side, values);
    let held = if array.start.is_null() { 0 } else { array.bytes.unwrap_or(isize::MAX as usize) };
    if needed <= held { Ok(()) } else { Err(too_short(graph, side, values, array)) }
}

#[cold]
fn too_short(graph: &Graph, side: Side, values: Values, array: Array) -> Error {
    let (points, width) = (graph.extent(side), values.width);
    let name = match side {
        Side::Roots => "root",
        Side::Leaves => "leaf",
        Side::Gathered => "gathered",
    };
    let size = if values.located { 16 } else { values.primitive.size() };
    let (kind, fault) = match array.bytes {
        _ if array.start.is_null() => (ErrorKind::Argument, "is a null pointer".into()),
        Some(bytes) => (ErrorKind::Bounds, format!("has {} values", bytes / size)),
        None => (ErrorKind::Argument, "cannot exist".into()),
    };
    let need = format_args!("must hold {points} points of width {width}");
    Error::new(kind, format_args!("the {name} array {fault}, but {need}"))
}

/// Refuses messages whose copies would exhaust memory and abort the process. The arrays do not
/// bound them, since a root may have any number of leaves.
pub(super) fn check_room(side: &Compiled, width: usize) -> Result<()> {
    let bytes = side[1..].iter().flatten().map(Layout::bytes).fold(0, usize::saturating_add);
    // A copy's buffer is rounded up to a power of two.
    if let Err(limit) = host::check_memory(host::Need::Heap(2 * bytes as u128)) {
        refuse!(
            Argument,
            "at width {width} the messages have {bytes} bytes, over half of {limit}; \
             check the width, or use several narrower exchanges"
        );
    }
    Ok(())
}

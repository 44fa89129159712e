//! A caller's arrays, and the checks that an exchange fits them and this host.

use std::any::TypeId;

use bytemuck::Pod;
use sateen_datatype::{Combine, Complex, Element, Layout, Op, Primitive};
use sateen_device::{Buffer as DeviceBuffer, raw::check_combine};
use sateen_transport::{Error, ErrorKind, Result, host, refuse};

use super::call::{ExchangeKind, Side, Values};
use super::graph::{Compiled, Graph};
use super::located::Located;
use crate::buffer::Buffer;
use crate::buffer::locate::DeviceAddress;

pub(super) mod sealed {
    pub trait Value {
        fn values(width: usize, op: super::Op) -> super::Result<super::Values>;
    }

    pub trait Source<T> {
        fn source(&self) -> super::Buffer<'_>;
    }

    pub trait Target<T> {
        fn target(&mut self) -> super::Buffer<'_>;
    }
}

/// What a forest's points hold: any [`Element`], a [`Located`] integer or real, or any other plain
/// data, which can only be copied.
pub trait Value: sealed::Value + Copy {}
/// What an exchange reads: a slice, an array, a vector or a [device's buffer](DeviceBuffer), or a
/// reference to one or a box of one.
pub trait SourceArray<T>: sealed::Source<T> {}
/// What an exchange writes: the same, but behind no shared reference unless it is a device's buffer.
pub trait TargetArray<T>: sealed::Target<T> {}

impl<T: sealed::Value + Copy> Value for T {}
impl<T, A: sealed::Source<T> + ?Sized> SourceArray<T> for A {}
impl<T, A: sealed::Target<T> + ?Sized> TargetArray<T> for A {}

impl<T: Pod> sealed::Value for T {
    #[inline]
    fn values(width: usize, op: Op) -> Result<Values> {
        macro_rules! elements {
            ($($type:ty),+) => {$(
                if TypeId::of::<T>() == TypeId::of::<$type>() {
                    return Ok(Values::new(<$type>::PRIMITIVE, width, op));
                }
            )+};
        }
        elements!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64, Complex<f32>, Complex<f64>);
        if op != Op::Replace {
            let name = std::any::type_name::<T>();
            refuse!(
                Argument,
                "{name} is no built-in type, so it can only be replaced; for {op}, give its elements and a width"
            );
        }
        let words = [Primitive::U8, Primitive::U16, Primitive::U32, Primitive::U64];
        let word = words[size_of::<T>().trailing_zeros().min(3) as usize];
        Ok(Values::new(word, width.saturating_mul(size_of::<T>() / word.size()), op))
    }
}

impl<T: Element + PartialOrd> sealed::Value for Located<T> {
    #[inline]
    fn values(width: usize, op: Op) -> Result<Values> {
        Ok(Values { located: true, ..Values::new(T::PRIMITIVE, width, op) })
    }
}

#[inline]
pub(super) fn values<T: Value>(width: usize, op: Op) -> Result<Values> {
    T::values(width, op)
}

#[inline]
fn of_slice<'a, T>(data: *const [T]) -> Buffer<'a> {
    Buffer::of_elements(data.cast::<T>(), Primitive::U8, data.len() * size_of::<T>())
}

macro_rules! arrays {
    ($($role:ident::$method:ident($($access:tt)?) for [$($generics:tt)*] $type:ty = |$it:ident| $buffer:expr;)*) => {$(
        impl<$($generics)*> sealed::$role<T> for $type {
            #[inline]
            fn $method(&$($access)? self) -> Buffer<'_> {
                let $it = self;
                $buffer
            }
        }
    )*};
}

arrays! {
    Source::source() for [T: Value] [T] = |it| of_slice(it);
    Source::source() for [T: Value] Vec<T> = |it| it[..].source();
    Source::source() for [T: Value, const N: usize] [T; N] = |it| it[..].source();
    Source::source() for [T: Element] DeviceBuffer<T> = |it| Buffer::of_device(it, None);
    Source::source() for [T, A: SourceArray<T> + ?Sized] &A = |it| A::source(it);
    Source::source() for [T, A: SourceArray<T> + ?Sized] &mut A = |it| A::source(it);
    Source::source() for [T, A: SourceArray<T> + ?Sized] Box<A> = |it| A::source(it);
    Target::target(mut) for [T: Value] [T] = |it| of_slice(&raw mut *it);
    Target::target(mut) for [T: Value] Vec<T> = |it| it[..].target();
    Target::target(mut) for [T: Value, const N: usize] [T; N] = |it| it[..].target();
    Target::target(mut) for [T: Element] DeviceBuffer<T> = |it| Buffer::of_device(it, None);
    Target::target(mut) for [T: Element] &DeviceBuffer<T> = |it| Buffer::of_device(it, None);
    Target::target(mut) for [T, A: TargetArray<T> + ?Sized] &mut A = |it| A::target(it);
    Target::target(mut) for [T, A: TargetArray<T> + ?Sized] Box<A> = |it| A::target(it);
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
    targets: &[Buffer],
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
pub(super) fn check_target(graph: &Graph, side: Side, values: Values, array: Buffer) -> Result<()> {
    if !array.is_on_device() || values.op == Op::Replace {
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
    array: Buffer,
) -> Result<DeviceAddress> {
    let at = array.locate()?;
    let held = at.memory.len().saturating_sub(at.base as usize);
    match bytes_of(graph, side, values) <= held {
        true => Ok(at),
        false => Err(too_short(graph, side, values, array, Some(held))),
    }
}

#[inline]
pub(super) fn check_array(graph: &Graph, side: Side, values: Values, array: Buffer) -> Result<()> {
    if array.is_on_device() {
        return check_on_device(graph, side, values, array).map(drop);
    }
    let needed = bytes_of(graph, side, values);
    let held = if array.start.is_null() { 0 } else { array.bytes().unwrap_or(isize::MAX as usize) };
    if needed <= held { Ok(()) } else { Err(too_short(graph, side, values, array, array.bytes())) }
}

#[cold]
fn too_short(
    graph: &Graph,
    side: Side,
    values: Values,
    array: Buffer,
    held: Option<usize>,
) -> Error {
    let (points, width) = (graph.extent(side), values.width);
    let name = match side {
        Side::Roots => "root",
        Side::Leaves => "leaf",
        Side::Gathered => "gathered",
    };
    let size = if values.located { 16 } else { values.primitive.size() };
    let (kind, fault) = match held {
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

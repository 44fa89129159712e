//! The origin's side of an operation: memory, its kind, and where in it the elements lie.

use std::marker::PhantomData;

use sateen_datatype::{Element, Layout, Primitive};
use sateen_transport::{Result, refuse};

/// Where a buffer's memory is. Operations take host memory and refuse the other kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Ordinary memory.
    #[default]
    Host,
    /// Memory of a CUDA device.
    Cuda,
    /// Memory of an OpenCL device.
    OpenCl,
}

/// What a [`Source`] and a [`Sink`] have in common. It borrows only the layout: whoever takes it out
/// of one must keep the data's borrow alive.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Side<'a> {
    start: *mut u8,
    kind: MemoryKind,
    /// The type and length of the slice at `start`, unless the caller vouched for a raw pointer.
    slice: Option<(Primitive, usize)>,
    /// The element that the layout is relative to.
    base: usize,
    /// `None` is the whole slice from `base`.
    layout: Option<&'a Layout>,
}

impl<'a> Side<'a> {
    #[inline]
    fn of_slice<T: Element>(data: *const [T], layout: Option<&'a Layout>) -> Self {
        let slice = Some((T::PRIMITIVE, data.len()));
        Self { start: data.cast_mut().cast(), kind: MemoryKind::Host, slice, base: 0, layout }
    }

    #[inline]
    fn of_raw(start: *mut u8, layout: &'a Layout, kind: MemoryKind) -> Self {
        Self { start, kind, slice: None, base: 0, layout: Some(layout) }
    }

    /// Checks the side against its memory and against `target`, and returns its base address and
    /// layout. `spare` gives a plain slice's layout a place to live.
    #[inline(always)]
    pub(crate) fn resolve<'b>(
        &self,
        target: &Layout,
        spare: &'b mut Option<Layout>,
    ) -> Result<(*mut u8, &'b Layout)>
    where
        'a: 'b,
    {
        if self.kind != MemoryKind::Host {
            refuse!(
                Unsupported,
                "{:?} memory cannot be an origin; copy the data to the host",
                self.kind
            );
        }
        let layout = match (self.layout, self.slice) {
            (Some(layout), _) => layout,
            (None, slice) => {
                let (primitive, length) = slice.unwrap_or((target.primitive(), 0));
                &*spare.insert(Layout::contiguous(primitive, length.saturating_sub(self.base))?)
            }
        };
        let (primitive, elements) = (layout.primitive(), layout.elements());
        if primitive != target.primitive() {
            refuse!(
                Mismatch,
                "the origin is of {primitive} but the target is of {}",
                target.primitive()
            );
        }
        if elements != target.elements() {
            refuse!(
                Mismatch,
                "the origin has {elements} elements but the target has {}",
                target.elements()
            );
        }
        match self.slice {
            Some((held, _)) if held != primitive => {
                refuse!(
                    Mismatch,
                    "the origin's layout is of {primitive} but its buffer is of {held}"
                );
            }
            _ if elements == 0 => {}
            Some((_, length)) => {
                let (size, bounds) = (primitive.size() as i128, layout.bounds());
                let [low, high] = [bounds.start, bounds.end]
                    .map(|bound| self.base as i128 * size + i128::from(bound));
                let bytes = length as i128 * size;
                if low < 0 || high > bytes {
                    refuse!(
                        Bounds,
                        "the origin's layout touches bytes {low}..{high} of a buffer of {bytes} bytes"
                    );
                }
            }
            None if self.start.is_null() => {
                refuse!(Argument, "the origin is a null pointer, but has {elements} elements")
            }
            None => {}
        }
        Ok((self.start.wrapping_add(self.base.wrapping_mul(primitive.size())), layout))
    }
}

/// Data to send: a plain slice, which converts into one, or a layout over a slice.
#[derive(Clone, Copy, Debug)]
pub struct Source<'data, 'layout>(pub(crate) Side<'layout>, PhantomData<&'data [u8]>);

impl<'data, 'layout> Source<'data, 'layout> {
    /// The elements of `data` that `layout` selects.
    #[inline]
    pub fn new<T: Element>(data: &'data [T], layout: &'layout Layout) -> Self {
        Self(Side::of_slice(data, Some(layout)), PhantomData)
    }

    /// The elements that `layout` selects relative to `base`.
    ///
    /// # Safety
    /// Those elements are readable for as long as the operation needs them. `base` may be null only
    /// if there are none.
    #[inline]
    pub unsafe fn from_raw(base: *const u8, layout: &'layout Layout, kind: MemoryKind) -> Self {
        Self(Side::of_raw(base.cast_mut(), layout, kind), PhantomData)
    }

    /// Makes the layout relative to element `base`, so that it may reach backwards.
    #[inline]
    #[must_use]
    pub fn at(self, base: usize) -> Self {
        Self(Side { base, ..self.0 }, PhantomData)
    }
}

/// Room for fetched data: a plain mutable slice, which converts into one, or a layout over a slice.
#[derive(Debug)]
pub struct Sink<'data, 'layout>(pub(crate) Side<'layout>, PhantomData<&'data mut [u8]>);

impl<'data, 'layout> Sink<'data, 'layout> {
    /// The elements of `data` that `layout` selects. The others are never written.
    #[inline]
    pub fn new<T: Element>(data: &'data mut [T], layout: &'layout Layout) -> Self {
        Self(Side::of_slice(std::ptr::from_mut(data), Some(layout)), PhantomData)
    }

    /// The elements that `layout` selects relative to `base`.
    ///
    /// # Safety
    /// Those elements are writable, and otherwise unused, for as long as the operation needs them.
    /// `base` may be null only if there are none.
    #[inline]
    pub unsafe fn from_raw(base: *mut u8, layout: &'layout Layout, kind: MemoryKind) -> Self {
        Self(Side::of_raw(base, layout, kind), PhantomData)
    }

    /// Makes the layout relative to element `base`, so that it may reach backwards.
    #[inline]
    #[must_use]
    pub fn at(self, base: usize) -> Self {
        Self(Side { base, ..self.0 }, PhantomData)
    }
}

macro_rules! plain_buffers {
    ($(impl[$($generics:tt)*] $buffer:ty;)*) => {$(
        impl<'data, T: Element, $($generics)*> From<&'data $buffer> for Source<'data, '_> {
            #[inline]
            fn from(data: &'data $buffer) -> Self {
                Self(Side::of_slice::<T>(&data[..], None), PhantomData)
            }
        }

        impl<'data, T: Element, $($generics)*> From<&'data mut $buffer> for Sink<'data, '_> {
            #[inline]
            fn from(data: &'data mut $buffer) -> Self {
                Self(Side::of_slice::<T>(&raw mut data[..], None), PhantomData)
            }
        }
    )*};
}

plain_buffers! {
    impl[] [T];
    impl[] Vec<T>;
    impl[const N: usize] [T; N];
}

/// A buffer that a [`Request`](crate::Request) owns: a plain vector, which converts into one, or a
/// layout over a vector.
#[derive(Debug)]
pub struct Owned<T> {
    pub(crate) data: Vec<T>,
    layout: Option<Layout>,
    base: usize,
}

impl<T: Element> Owned<T> {
    /// The elements of `data` that `layout` selects.
    pub fn new(data: Vec<T>, layout: &Layout) -> Self {
        Self { data, layout: Some(layout.clone()), base: 0 }
    }

    /// Makes the layout relative to element `base`, so that it may reach backwards.
    #[must_use]
    pub fn at(self, base: usize) -> Self {
        Self { base, ..self }
    }

    /// Its pointer stays valid when the vector moves.
    pub(crate) fn side(&mut self) -> Side<'_> {
        let data = std::ptr::slice_from_raw_parts_mut(self.data.as_mut_ptr(), self.data.len());
        Side { base: self.base, ..Side::of_slice(data, self.layout.as_ref()) }
    }
}

impl<T: Element> From<Vec<T>> for Owned<T> {
    fn from(data: Vec<T>) -> Self {
        Self { data, layout: None, base: 0 }
    }
}

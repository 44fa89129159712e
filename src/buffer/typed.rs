//! The safe ways to name a [`Buffer`] for an operation on a window: borrowed, or owned.

use std::marker::PhantomData;

use sateen_datatype::{Element, Layout};
use sateen_device::Buffer as DeviceBuffer;

use super::{Buffer, MemoryKind};

/// Data to send: a plain slice or device buffer, which converts into one, or a layout over either.
#[derive(Clone, Copy, Debug)]
pub struct Source<'data, 'layout>(pub(crate) Buffer<'layout>, PhantomData<&'data [u8]>);

impl<'data, 'layout> Source<'data, 'layout> {
    /// The elements of `data` that `layout` selects.
    #[inline]
    pub fn new<T: Element>(data: &'data [T], layout: &'layout Layout) -> Self {
        Self(Buffer::of_slice(data, Some(layout)), PhantomData)
    }

    /// The elements of `buffer` that `layout` selects, read after the work in the buffer's queue.
    /// An operation is finished when the call that starts it returns.
    pub fn on_device<T: Element>(buffer: &'data DeviceBuffer<T>, layout: &'layout Layout) -> Self
    where
        'data: 'layout,
    {
        Self(Buffer::of_device(buffer, Some(layout)), PhantomData)
    }

    /// The elements that `layout` selects relative to `base`.
    ///
    /// # Safety
    /// For as long as the operation needs them, those elements lie in one allocation and nothing
    /// writes them. The gaps between them are readable too, and `base` is null only if there are none.
    #[inline]
    pub unsafe fn from_raw(base: *const u8, layout: &'layout Layout, kind: MemoryKind) -> Self {
        // SAFETY: the caller vouches for a device's handle.
        Self(unsafe { Buffer::of_raw(base, layout, kind) }, PhantomData)
    }

    /// Makes the layout relative to element `base`, so that it may reach backwards.
    #[inline]
    #[must_use]
    pub fn at(self, base: usize) -> Self {
        Self(Buffer { base, ..self.0 }, PhantomData)
    }
}

/// Room for fetched data: a plain mutable slice or a device buffer, which converts into one, or a
/// layout over either.
#[derive(Debug)]
pub struct Sink<'data, 'layout>(pub(crate) Buffer<'layout>, PhantomData<&'data mut [u8]>);

impl<'data, 'layout> Sink<'data, 'layout> {
    /// The elements of `data` that `layout` selects. The others are never written.
    #[inline]
    pub fn new<T: Element>(data: &'data mut [T], layout: &'layout Layout) -> Self {
        Self(Buffer::of_slice(std::ptr::from_mut(data), Some(layout)), PhantomData)
    }

    /// The elements of `buffer` that `layout` selects, written after the work in the buffer's queue.
    /// An operation is finished when the call that starts it returns.
    pub fn on_device<T: Element>(buffer: &'data DeviceBuffer<T>, layout: &'layout Layout) -> Self
    where
        'data: 'layout,
    {
        Self(Buffer::of_device(buffer, Some(layout)), PhantomData)
    }

    /// The elements that `layout` selects relative to `base`.
    ///
    /// # Safety
    /// For as long as the operation needs them, those elements lie in one allocation, and are writable
    /// and otherwise unused. The gaps between them are readable, and `base` is null only if there are none.
    #[inline]
    pub unsafe fn from_raw(base: *mut u8, layout: &'layout Layout, kind: MemoryKind) -> Self {
        // SAFETY: the caller vouches for a device's handle.
        Self(unsafe { Buffer::of_raw(base, layout, kind) }, PhantomData)
    }

    /// Makes the layout relative to element `base`, so that it may reach backwards.
    #[inline]
    #[must_use]
    pub fn at(self, base: usize) -> Self {
        Self(Buffer { base, ..self.0 }, PhantomData)
    }
}

macro_rules! plain_buffers {
    ($(impl[$($generics:tt)*] $buffer:ty;)*) => {$(
        impl<'data, T: Element, $($generics)*> From<&'data $buffer> for Source<'data, '_> {
            #[inline]
            fn from(data: &'data $buffer) -> Self {
                Self(Buffer::of_slice::<T>(&data[..], None), PhantomData)
            }
        }

        impl<'data, T: Element, $($generics)*> From<&'data mut $buffer> for Sink<'data, '_> {
            #[inline]
            fn from(data: &'data mut $buffer) -> Self {
                Self(Buffer::of_slice::<T>(&raw mut data[..], None), PhantomData)
            }
        }
    )*};
}

plain_buffers! {
    impl[] [T];
    impl[] Vec<T>;
    impl[const N: usize] [T; N];
}

impl<'data: 'layout, 'layout, T: Element> From<&'data DeviceBuffer<T>> for Source<'data, 'layout> {
    fn from(buffer: &'data DeviceBuffer<T>) -> Self {
        Self(Buffer::of_device(buffer, None), PhantomData)
    }
}

impl<'data: 'layout, 'layout, T: Element> From<&'data DeviceBuffer<T>> for Sink<'data, 'layout> {
    fn from(buffer: &'data DeviceBuffer<T>) -> Self {
        Self(Buffer::of_device(buffer, None), PhantomData)
    }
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
    pub(crate) fn buffer(&mut self) -> Buffer<'_> {
        let data = std::ptr::slice_from_raw_parts_mut(self.data.as_mut_ptr(), self.data.len());
        Buffer { base: self.base, ..Buffer::of_slice(data, self.layout.as_ref()) }
    }
}

impl<T: Element> From<Vec<T>> for Owned<T> {
    fn from(data: Vec<T>) -> Self {
        Self { data, layout: None, base: 0 }
    }
}

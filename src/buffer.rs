//! The origin's side of an operation: memory, its kind, and where in it the elements lie.

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};

use sateen_datatype::{Element, Layout, Primitive};
use sateen_device::{Backend, Buffer};
use sateen_transport::{Result, refuse};

use crate::device::end::End;
use crate::device::locate::Locate;

/// What a raw pointer points to. A bare device handle names no queue, so it goes on a default one;
/// [`Buffer::from_handle`] takes the caller's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Ordinary memory.
    #[default]
    Host,
    /// A CUDA device pointer. Work on it is ordered on the legacy default stream.
    Cuda,
    /// An OpenCL `cl_mem`. The caller first finishes its own work on it.
    OpenCl,
}

/// What a [`Source`] and a [`Sink`] have in common. It borrows only the layout: whoever takes it out
/// of one must keep the data's borrow alive.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OriginBuffer<'a> {
    start: *mut u8,
    /// Set if the memory is a device's, and `start` at most a handle to it.
    device: Option<&'a dyn Locate>,
    /// The type and length of the slice at `start`, unless the caller vouched for a raw pointer.
    slice: Option<(Primitive, usize)>,
    /// The element that the layout is relative to.
    base: usize,
    /// `None` is the whole slice from `base`.
    layout: Option<&'a Layout>,
}

// A device's shared state stays valid through a panic.
impl UnwindSafe for OriginBuffer<'_> {}
impl RefUnwindSafe for OriginBuffer<'_> {}

impl<'a> OriginBuffer<'a> {
    #[inline]
    fn of_slice<T: Element>(data: *const [T], layout: Option<&'a Layout>) -> Self {
        let slice = Some((T::PRIMITIVE, data.len()));
        Self { start: data.cast_mut().cast(), device: None, slice, base: 0, layout }
    }

    #[inline]
    fn of_raw(start: *mut u8, layout: &'a Layout, kind: MemoryKind) -> Self {
        let device: Option<&dyn Locate> = match kind {
            MemoryKind::Host => None,
            MemoryKind::Cuda => Some(&Backend::Cuda),
            MemoryKind::OpenCl => Some(&Backend::OpenCl),
        };
        Self::of_handle(start, layout, device)
    }

    /// The elements of `layout` at a pointer that the caller vouches for, on the host or a `device`.
    #[inline(always)]
    pub(crate) fn of_handle(
        start: *mut u8,
        layout: &'a Layout,
        device: Option<&'a dyn Locate>,
    ) -> Self {
        Self { start, device, slice: None, base: 0, layout: Some(layout) }
    }

    fn of_buffer<T: Element>(buffer: &'a Buffer<T>, layout: Option<&'a Layout>) -> Self {
        let slice = Some((T::PRIMITIVE, buffer.len()));
        Self { start: std::ptr::null_mut(), device: Some(buffer), slice, base: 0, layout }
    }

    #[inline(always)]
    pub(crate) fn is_on_device(&self) -> bool {
        self.device.is_some()
    }

    /// Whether work on it goes on a queue that the caller cannot wait for.
    pub(crate) fn hides_queue(&self) -> bool {
        self.device.is_some_and(|device| !device.shares_queue())
    }

    /// Its layout. `spare` gives a plain slice's a place to live.
    #[inline(always)]
    pub(crate) fn layout<'b>(&self, spare: &'b mut Option<Layout>) -> Result<&'b Layout>
    where
        'a: 'b,
    {
        if let Some(layout) = self.layout {
            return Ok(layout);
        }
        let (primitive, length) = self.slice.unwrap_or((Primitive::U8, 0));
        Ok(spare.insert(Layout::contiguous(primitive, length.saturating_sub(self.base))?))
    }

    /// As [`resolve`](Self::resolve), for memory of any kind.
    ///
    /// # Safety
    /// A raw handle is live.
    pub(crate) unsafe fn end<'b>(
        &self,
        target: &Layout,
        spare: &'b mut Option<Layout>,
    ) -> Result<End<'b>>
    where
        'a: 'b,
    {
        let (start, layout) = self.resolve(target, spare)?;
        let Some(device) = self.device.filter(|_| !layout.is_empty()) else {
            return Ok(End::Host(start, layout));
        };
        // SAFETY: as the caller promises.
        let mut located = unsafe { device.locate(self.start) }?;
        let shift = self.base.saturating_mul(layout.primitive().size());
        located.base = located.base.saturating_add_unsigned(shift as u64);
        located.place(layout)?;
        Ok(End::Device(located, layout))
    }

    /// Checks the side against its memory and against `target`, and returns its base address and
    /// [`layout`](Self::layout). The address means something only on the host.
    #[inline(always)]
    pub(crate) fn resolve<'b>(
        &self,
        target: &Layout,
        spare: &'b mut Option<Layout>,
    ) -> Result<(*mut u8, &'b Layout)>
    where
        'a: 'b,
    {
        let layout = self.layout(spare)?;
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

/// Data to send: a plain slice or device buffer, which converts into one, or a layout over either.
#[derive(Clone, Copy, Debug)]
pub struct Source<'data, 'layout>(pub(crate) OriginBuffer<'layout>, PhantomData<&'data [u8]>);

impl<'data, 'layout> Source<'data, 'layout> {
    /// The elements of `data` that `layout` selects.
    #[inline]
    pub fn new<T: Element>(data: &'data [T], layout: &'layout Layout) -> Self {
        Self(OriginBuffer::of_slice(data, Some(layout)), PhantomData)
    }

    /// The elements of `buffer` that `layout` selects, read after the work in the buffer's queue.
    /// An operation is finished when the call that starts it returns.
    pub fn on_device<T: Element>(buffer: &'data Buffer<T>, layout: &'layout Layout) -> Self
    where
        'data: 'layout,
    {
        Self(OriginBuffer::of_buffer(buffer, Some(layout)), PhantomData)
    }

    /// The elements that `layout` selects relative to `base`.
    ///
    /// # Safety
    /// Those elements are readable for as long as the operation needs them. `base` may be null only
    /// if there are none.
    #[inline]
    pub unsafe fn from_raw(base: *const u8, layout: &'layout Layout, kind: MemoryKind) -> Self {
        Self(OriginBuffer::of_raw(base.cast_mut(), layout, kind), PhantomData)
    }

    /// Makes the layout relative to element `base`, so that it may reach backwards.
    #[inline]
    #[must_use]
    pub fn at(self, base: usize) -> Self {
        Self(OriginBuffer { base, ..self.0 }, PhantomData)
    }
}

/// Room for fetched data: a plain mutable slice or a device buffer, which converts into one, or a
/// layout over either.
#[derive(Debug)]
pub struct Sink<'data, 'layout>(pub(crate) OriginBuffer<'layout>, PhantomData<&'data mut [u8]>);

impl<'data, 'layout> Sink<'data, 'layout> {
    /// The elements of `data` that `layout` selects. The others are never written.
    #[inline]
    pub fn new<T: Element>(data: &'data mut [T], layout: &'layout Layout) -> Self {
        Self(OriginBuffer::of_slice(std::ptr::from_mut(data), Some(layout)), PhantomData)
    }

    /// The elements of `buffer` that `layout` selects, written after the work in the buffer's queue.
    /// An operation is finished when the call that starts it returns.
    pub fn on_device<T: Element>(buffer: &'data Buffer<T>, layout: &'layout Layout) -> Self
    where
        'data: 'layout,
    {
        Self(OriginBuffer::of_buffer(buffer, Some(layout)), PhantomData)
    }

    /// The elements that `layout` selects relative to `base`.
    ///
    /// # Safety
    /// Those elements are writable, and otherwise unused, for as long as the operation needs them.
    /// `base` may be null only if there are none.
    #[inline]
    pub unsafe fn from_raw(base: *mut u8, layout: &'layout Layout, kind: MemoryKind) -> Self {
        Self(OriginBuffer::of_raw(base, layout, kind), PhantomData)
    }

    /// Makes the layout relative to element `base`, so that it may reach backwards.
    #[inline]
    #[must_use]
    pub fn at(self, base: usize) -> Self {
        Self(OriginBuffer { base, ..self.0 }, PhantomData)
    }
}

macro_rules! plain_buffers {
    ($(impl[$($generics:tt)*] $buffer:ty;)*) => {$(
        impl<'data, T: Element, $($generics)*> From<&'data $buffer> for Source<'data, '_> {
            #[inline]
            fn from(data: &'data $buffer) -> Self {
                Self(OriginBuffer::of_slice::<T>(&data[..], None), PhantomData)
            }
        }

        impl<'data, T: Element, $($generics)*> From<&'data mut $buffer> for Sink<'data, '_> {
            #[inline]
            fn from(data: &'data mut $buffer) -> Self {
                Self(OriginBuffer::of_slice::<T>(&raw mut data[..], None), PhantomData)
            }
        }
    )*};
}

plain_buffers! {
    impl[] [T];
    impl[] Vec<T>;
    impl[const N: usize] [T; N];
}

impl<'data: 'layout, 'layout, T: Element> From<&'data Buffer<T>> for Source<'data, 'layout> {
    fn from(buffer: &'data Buffer<T>) -> Self {
        Self(OriginBuffer::of_buffer(buffer, None), PhantomData)
    }
}

impl<'data: 'layout, 'layout, T: Element> From<&'data Buffer<T>> for Sink<'data, 'layout> {
    fn from(buffer: &'data Buffer<T>) -> Self {
        Self(OriginBuffer::of_buffer(buffer, None), PhantomData)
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
    pub(crate) fn side(&mut self) -> OriginBuffer<'_> {
        let data = std::ptr::slice_from_raw_parts_mut(self.data.as_mut_ptr(), self.data.len());
        OriginBuffer { base: self.base, ..OriginBuffer::of_slice(data, self.layout.as_ref()) }
    }
}

impl<T: Element> From<Vec<T>> for Owned<T> {
    fn from(data: Vec<T>) -> Self {
        Self { data, layout: None, base: 0 }
    }
}

//! A caller's buffer: an address, where that lies, and which elements at it are meant.

pub(crate) mod end;
pub(crate) mod local;
pub(crate) mod locate;
mod typed;

use std::mem::MaybeUninit;
use std::panic::{RefUnwindSafe, UnwindSafe};

use sateen_datatype::{Element, Layout, Primitive};
use sateen_device::{Backend, Buffer as DeviceBuffer};
use sateen_transport::{Error, ErrorKind, Footprint, Result, refuse};
pub use typed::{Owned, Sink, Source};

use end::End;
use locate::{DeviceAddress, Locate, Location};

/// Room on the stack for the layout of elements in a row, which owns nothing and so needs no drop.
pub(crate) type Spare = MaybeUninit<Layout>;

/// What a raw pointer points to. A bare device handle names no queue, so it goes on a default one;
/// [`from_handle`](crate::device::Buffer::from_handle) takes the caller's.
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

/// A caller's memory, for windows, forests and local copies alike. It borrows no data, so each call
/// that takes one is unsafe and says how long the memory must last.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'a> {
    pub(crate) start: *mut u8,
    /// Set if the memory is a device's, and `start` at most a handle to it.
    device: Option<&'a dyn Locate>,
    /// The type and length of the slice at `start`, unless the caller vouches for a raw pointer.
    slice: Option<(Primitive, usize)>,
    /// The element that the layout is relative to.
    base: usize,
    /// `None` is elements in a row: a slice's from `base` on, or as many as the call needs.
    layout: Option<&'a Layout>,
}

// A device's shared state stays valid through a panic.
impl UnwindSafe for Buffer<'_> {}
impl RefUnwindSafe for Buffer<'_> {}

impl<'a> Buffer<'a> {
    /// Host memory at `address`, with as many elements in a row as the call needs.
    #[inline(always)]
    pub fn new<T>(address: *const T) -> Self {
        Self { start: address.cast_mut().cast(), device: None, slice: None, base: 0, layout: None }
    }

    /// The elements that `layout` selects relative to the address. A forest ignores it, and uses its
    /// own layouts.
    #[inline(always)]
    #[must_use]
    pub fn with_layout(self, layout: &'a Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// Takes the address for a CUDA pointer or a `cl_mem` at `location`; `None` is the host.
    ///
    /// # Safety
    /// On a device, the address is null or a live handle of that device for `'a`.
    #[inline(always)]
    #[must_use]
    pub unsafe fn on(self, location: Option<&'a Location>) -> Self {
        Self { device: location.map(|location| location as &dyn Locate), ..self }
    }

    /// `length` elements of `primitive` at `start`.
    #[inline]
    pub(crate) fn of_elements<T>(start: *const T, primitive: Primitive, length: usize) -> Self {
        Self { slice: Some((primitive, length)), ..Self::new(start) }
    }

    #[inline]
    fn of_slice<T: Element>(data: *const [T], layout: Option<&'a Layout>) -> Self {
        Self { layout, ..Self::of_elements(data.cast::<T>(), T::PRIMITIVE, data.len()) }
    }

    /// # Safety
    /// As for [`on`](Self::on).
    #[inline]
    unsafe fn of_raw(start: *const u8, layout: &'a Layout, kind: MemoryKind) -> Self {
        let device: Option<&dyn Locate> = match kind {
            MemoryKind::Host => None,
            MemoryKind::Cuda => Some(&Backend::Cuda),
            MemoryKind::OpenCl => Some(&Backend::OpenCl),
        };
        Self { device, ..Self::new(start).with_layout(layout) }
    }

    pub(crate) fn of_device<T: Element>(
        buffer: &'a DeviceBuffer<T>,
        layout: Option<&'a Layout>,
    ) -> Self {
        let elements = Self::of_elements(std::ptr::dangling::<T>(), T::PRIMITIVE, buffer.len());
        Self { device: Some(buffer), layout, ..elements }
    }

    #[inline(always)]
    pub(crate) fn is_on_device(&self) -> bool {
        self.device.is_some()
    }

    /// Its size, unless the caller vouches for that.
    #[inline]
    pub(crate) fn bytes(&self) -> Option<usize> {
        self.slice.map(|(primitive, length)| primitive.size() * length)
    }

    /// Whether work on it goes on a queue that the caller cannot wait for.
    fn hides_queue(&self) -> bool {
        self.device.is_some_and(|device| !device.shares_queue())
    }

    pub(crate) fn locate(&self) -> Result<DeviceAddress> {
        let Some(device) = self.device else { refuse!(Argument, "the buffer is on no device") };
        // SAFETY: a handle was vouched for when it was joined to its device.
        Ok(unsafe { device.locate(self.start) }?)
    }

    /// Its address, if it is host memory that has the elements of `target` in a row from there.
    #[inline(always)]
    pub(crate) fn as_packed(&self, target: &Layout) -> Option<*mut u8> {
        let is_alike = self.layout.is_none_or(|it| Footprint::of(it).is_row() && agree(it, target))
            && self.slice.map_or(!self.start.is_null(), |(held, length)| {
                let wanted = target.elements();
                held == target.primitive()
                    && (length == wanted || length > wanted && self.layout.is_some())
            });
        (is_alike && self.base == 0 && !self.is_on_device()).then_some(self.start)
    }

    /// Its layout, opposite `other`. `spare` gives that of elements in a row a place to live.
    #[inline(always)]
    fn layout<'b>(&self, other: &Layout, spare: &'b mut Spare) -> Result<&'b Layout>
    where
        'a: 'b,
    {
        if let Some(layout) = self.layout {
            return Ok(layout);
        }
        let (primitive, length) = self.slice.unwrap_or((other.primitive(), other.elements()));
        Ok(spare.write(Layout::contiguous(primitive, length.saturating_sub(self.base))?))
    }

    /// As [`resolve`](Self::resolve), for memory of any kind.
    pub(crate) fn end<'b>(&self, target: &Layout, spare: &'b mut Spare) -> Result<End<'b>>
    where
        'a: 'b,
    {
        let (start, layout) = self.resolve(target, spare)?;
        if !self.is_on_device() || layout.is_empty() {
            return Ok(End::Host(start, layout));
        }
        let mut located = self.locate()?;
        let shift = self.base.saturating_mul(layout.primitive().size());
        located.base = located.base.saturating_add_unsigned(shift as u64);
        located.place(layout)?;
        Ok(End::Device(located, layout))
    }

    /// Checks the buffer against its memory and against `target`, and returns its base address and
    /// [`layout`](Self::layout). The address means something only on the host.
    #[inline(always)]
    pub(crate) fn resolve<'b>(
        &self,
        target: &Layout,
        spare: &'b mut Spare,
    ) -> Result<(*mut u8, &'b Layout)>
    where
        'a: 'b,
    {
        let layout = self.layout(target, spare)?;
        if !agree(layout, target) {
            return Err(disagreement(layout, target));
        }
        let primitive = layout.primitive();
        match self.slice {
            Some((held, _)) if held != primitive => {
                refuse!(
                    Mismatch,
                    "the origin's layout is of {} but its buffer is of {}",
                    { primitive },
                    { held }
                );
            }
            Some((_, length)) if !layout.is_empty() => {
                let (size, bounds) = (primitive.size() as i128, layout.bounds());
                let [low, high] = [bounds.start, bounds.end]
                    .map(|bound| self.base as i128 * size + i128::from(bound));
                let bytes = length as i128 * size;
                if low < 0 || high > bytes {
                    refuse!(
                        Bounds,
                        "the origin's layout touches bytes {}..{} of a buffer of {} bytes",
                        { low },
                        { high },
                        { bytes }
                    );
                }
            }
            None if self.start.is_null() && !layout.is_empty() => {
                let elements = layout.elements();
                refuse!(Argument, "the origin is a null pointer, but has {elements} elements")
            }
            _ => {}
        }
        Ok((self.start.wrapping_add(self.base.wrapping_mul(primitive.size())), layout))
    }
}

/// Whether two layouts have as many elements of one type.
#[inline(always)]
fn agree(one: &Layout, other: &Layout) -> bool {
    one.primitive() == other.primitive() && one.bytes() == other.bytes()
}

#[cold]
#[inline(never)]
fn disagreement(origin: &Layout, target: &Layout) -> Error {
    let [sent, held] = [origin, target].map(Layout::primitive);
    let [given, taken] = [origin, target].map(Layout::elements);
    let cause = match sent == held {
        false => format!("the origin is of {sent} but the target is of {held}"),
        true => format!("the origin has {given} elements but the target has {taken}"),
    };
    Error::new(ErrorKind::Mismatch, cause)
}

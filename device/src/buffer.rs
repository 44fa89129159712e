//! Typed arrays on a device.

use std::{ffi::c_void, marker::PhantomData};

use sateen_datatype::Element;

use crate::error::{error, zeros};
use crate::{Queue, Result, memory::Memory};

/// An array of `T` on a device, and the queue that orders transfers to and from it. Clones share
/// the array, and any thread may use them. It may be dropped while queued work still uses it.
#[derive(Clone, Debug)]
pub struct Buffer<T> {
    memory: Memory,
    queue: Queue,
    element: PhantomData<T>,
}

fn bytes_in<T>(count: usize) -> Result<usize> {
    (count.checked_mul(size_of::<T>()))
        .ok_or_else(|| error!(Argument, "the size of {count} elements overflows; use fewer"))
}

impl Queue {
    /// A new array of `count` zeros.
    pub fn buffer<T: Element>(&self, count: usize) -> Result<Buffer<T>> {
        Buffer::over(self, Memory::zeroed(self.device(), bytes_in::<T>(count)?)?)
    }

    /// A new array that holds a copy of `values`.
    pub fn buffer_from<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.buffer(values.len())?;
        buffer.upload(0, values).map(|()| buffer)
    }
}

impl<T: Element> Buffer<T> {
    /// The first `count` elements at the caller's own CUDA device pointer, or in its `cl_mem`.
    /// Fails if the driver says that the allocation ends sooner.
    ///
    /// # Safety
    /// A `cl_mem` is live, and is retained. CUDA memory outlives the buffer and the work on it.
    pub unsafe fn from_handle(queue: &Queue, handle: *mut c_void, count: usize) -> Result<Self> {
        // SAFETY: the caller's contract.
        let (whole, start) = unsafe { Memory::wrap(queue.device(), handle) }?;
        Self::over(queue, whole.slice(start..start.saturating_add(bytes_in::<T>(count)?))?)
    }

    /// The CUDA device pointer or the `cl_mem`, for other libraries. It lives as long as this.
    pub fn handle(&self) -> *mut c_void {
        self.memory.handle()
    }

    /// The queue that orders its transfers.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// The same array, with its transfers ordered by another queue of its device.
    pub fn on(&self, queue: &Queue) -> Result<Self> {
        Self::over(queue, self.memory.clone())
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.memory.len() / size_of::<T>()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Copies `values` in from element `first`, after the queued work, and waits.
    pub fn upload(&self, first: usize, values: &[T]) -> Result<()> {
        self.memory.upload(&self.queue, bytes_in::<T>(first)?, bytemuck::cast_slice(values))
    }

    /// Fills `values` from element `first`, after the queued work, and waits.
    pub fn download(&self, first: usize, values: &mut [T]) -> Result<()> {
        self.memory.download(&self.queue, bytes_in::<T>(first)?, bytemuck::cast_slice_mut(values))
    }

    /// All its elements, after the queued work.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = zeros(self.len())?;
        self.download(0, &mut values).map(|()| values)
    }

    #[doc(hidden)]
    pub fn over(queue: &Queue, memory: Memory) -> Result<Self> {
        queue.device().check_owns("buffer", memory.device())?;
        Ok(Self { memory, queue: queue.clone(), element: PhantomData })
    }

    #[doc(hidden)]
    pub fn memory(&self) -> &Memory {
        &self.memory
    }
}

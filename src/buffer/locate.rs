//! The ways that a caller names device memory.

use std::fmt::Debug;

use sateen_datatype::Element;
use sateen_device::raw::Memory;
use sateen_device::{Backend, Buffer, Queue, Result};

/// Device memory, the queue that orders work on it, and the byte that a layout is relative to.
pub(crate) struct DeviceAddress {
    pub(crate) queue: Queue,
    pub(crate) memory: Memory,
    pub(crate) base: i64,
}

/// What gives a caller's pointer its meaning on a device.
pub(crate) trait Locate: Debug {
    /// # Safety
    /// If it is used, `handle` is null, or a live device pointer or `cl_mem` of the right backend.
    unsafe fn locate(&self, handle: *mut u8) -> Result<DeviceAddress>;

    /// Whether the caller can order its own work after what goes on the queue.
    fn shares_queue(&self) -> bool {
        true
    }
}

/// A buffer needs no handle.
impl<T: Element> Locate for Buffer<T> {
    unsafe fn locate(&self, _: *mut u8) -> Result<DeviceAddress> {
        Ok(DeviceAddress { queue: self.queue().clone(), memory: self.memory().clone(), base: 0 })
    }
}

/// Where a caller's CUDA pointer or `cl_mem` lies.
#[derive(Clone, Debug)]
pub struct Location {
    /// The queue that orders work on it.
    pub queue: Queue,
    /// Bytes to add to it, since a `cl_mem` allows no arithmetic.
    pub offset: i64,
}

impl Location {
    /// The memory from `handle` to the end of its allocation.
    ///
    /// # Safety
    /// `handle` is live on the queue's device for as long as the buffer is used.
    pub unsafe fn buffer(&self, handle: *mut u8) -> Result<Buffer<u8>> {
        // SAFETY: the caller vouches for the handle.
        let DeviceAddress { memory, base, .. } = unsafe { self.locate(handle) }?;
        Buffer::over(&self.queue, memory.slice(base as usize..memory.len())?)
    }
}

impl Locate for Location {
    unsafe fn locate(&self, handle: *mut u8) -> Result<DeviceAddress> {
        // SAFETY: as the caller promises.
        let (memory, start) = unsafe { Memory::wrap(self.queue.device(), handle.cast()) }?;
        let base = self.offset.saturating_add_unsigned(start as u64);
        Ok(DeviceAddress { queue: self.queue.clone(), memory, base })
    }
}

/// A bare handle goes on its device's default queue.
impl Locate for Backend {
    unsafe fn locate(&self, handle: *mut u8) -> Result<DeviceAddress> {
        // SAFETY: as the caller promises.
        unsafe {
            Location { queue: Queue::of_memory(*self, handle.cast())?, offset: 0 }.locate(handle)
        }
    }

    fn shares_queue(&self) -> bool {
        *self == Backend::Cuda
    }
}

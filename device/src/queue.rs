//! Queues, which order work on a device, and events, which mark a point in one.

use std::{ffi::c_void, fmt, sync::Arc};

use crate::driver::{Driver, Object, cuda, opencl};
use crate::{Backend, Device, Result, error::error};

/// A CUDA stream or an OpenCL command queue. Its work runs in the order of the calls that queued
/// it. Clones are the same queue, and any thread may use them.
#[derive(Clone)]
pub struct Queue(Arc<(Object, Device)>);

impl Device {
    /// A new queue. It is not ordered with any other, CUDA's default stream included.
    pub fn queue(&self) -> Result<Queue> {
        Ok(Queue(Arc::new((self.driver().create_queue()?, self.clone()))))
    }
}

impl Queue {
    fn adopt((context, queue): (impl Driver + 'static, Object)) -> Result<Self> {
        Ok(Self(Arc::new((queue, Device::of(context)?))))
    }

    /// The caller's own `CUstream` or `cudaStream_t`. Null, and the other default streams, stand
    /// for the legacy default stream of this thread's current device.
    ///
    /// # Safety
    /// The stream and its context outlive the queue and everything made from its device.
    pub unsafe fn from_cuda(stream: *mut c_void) -> Result<Queue> {
        // SAFETY: the caller's contract.
        Self::adopt(unsafe { cuda::adopt(stream.expose_provenance()) }?)
    }

    /// The caller's own `cl_command_queue`, which is retained. It must run commands in order.
    ///
    /// # Safety
    /// `queue` is a live `cl_command_queue`.
    pub unsafe fn from_opencl(queue: *mut c_void) -> Result<Queue> {
        // SAFETY: the caller's contract.
        Self::adopt(unsafe { opencl::adopt(queue.expose_provenance()) }?)
    }

    /// A queue for memory whose owner named none. On CUDA it is the legacy default stream. OpenCL
    /// has no such thing, so there the owner must have finished its own work on the memory.
    ///
    /// # Safety
    /// `memory` is null, or a live device pointer or `cl_mem`, as `backend` says.
    #[doc(hidden)]
    pub unsafe fn of_memory(backend: Backend, memory: *mut c_void) -> Result<Queue> {
        if memory.is_null() {
            return Err(error!(Argument, "the {backend} buffer is null; pass device memory"));
        }
        if backend == Backend::Cuda {
            return Self::adopt(cuda::owner_of(memory.expose_provenance())?);
        }
        // SAFETY: the caller's contract.
        let device = Device::of(unsafe { opencl::owner_of(memory.expose_provenance()) }?)?;
        let queue = Object::borrowed(device.0.service_queue.handle());
        Ok(Self(Arc::new((queue, device))))
    }

    /// The `CUstream` or `cl_command_queue`, for other libraries. It lives as long as this queue.
    pub fn handle(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.object().handle())
    }

    /// The device that runs its work.
    pub fn device(&self) -> &Device {
        &self.0.1
    }

    /// Waits for everything queued so far.
    pub fn finish(&self) -> Result<()> {
        self.device().driver().finish(self.object())
    }

    pub(crate) fn object(&self) -> &Object {
        &self.0.0
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "queue {:p} on {:?}", self.handle(), self.device())
    }
}

/// A point in a queue.
#[derive(Clone)]
pub struct Event(Arc<(Object, Device)>);

impl Event {
    /// The point after everything in `queue` so far. That work starts without any further call.
    pub fn record(queue: &Queue) -> Result<Event> {
        let device = queue.device();
        Ok(Self(Arc::new((device.driver().record(queue.object())?, device.clone()))))
    }

    /// Waits until the queue has reached it.
    pub fn wait(&self) -> Result<()> {
        self.0.1.driver().wait(&self.0.0)
    }

    /// Whether the queue has reached it.
    pub fn is_done(&self) -> Result<bool> {
        self.0.1.driver().is_done(&self.0.0)
    }

    /// Holds later work in `queue` back until this point. Blocks only if the devices differ.
    pub fn precede(&self, queue: &Queue) -> Result<()> {
        let (event, device) = &*self.0;
        if device != queue.device() {
            return self.wait();
        }
        device.driver().wait_in_queue(queue.object(), event)
    }
}

//! Queues and device memory. Device memory is named by its CUDA pointer or its `cl_mem`.

use std::ffi::{c_char, c_void};

use sateen::device::{Buffer, Device, Queue};
use sateen::raw::Location;

use crate::arguments::{Output, handle, take, text};
use crate::layout::{sateen_type, type_from};

/// A CUDA stream or an OpenCL command queue, which orders work on one device. What is made from it
/// goes on working after it is freed.
pub struct sateen_queue {
    pub(crate) queue: Queue,
}

/// Device memory that Sateen allocated.
pub struct sateen_buffer {
    _memory: Buffer<u8>,
}

calls!(
    /// Makes a new queue on `device`: "auto", "cuda", "opencl", "cuda:N" or "opencl:N". It needs no job.
    fn sateen_queue_open(device: *const c_char, out: *mut *mut sateen_queue) {
        let out = Output::new(out, "out")?;
        out.give(sateen_queue { queue: Device::open(text(device, "device")?)?.queue()? });
        Ok(())
    }

    /// Wraps the caller's CUstream or cudaStream_t, which with its context outlives all that uses it.
    /// NULL, and the other default streams, stand for the legacy default stream of this thread's
    /// current device.
    fn sateen_queue_from_cuda(stream: *mut c_void, out: *mut *mut sateen_queue) {
        let out = Output::new(out, "out")?;
        out.give(sateen_queue { queue: Queue::from_cuda(stream)? });
        Ok(())
    }

    /// Wraps and retains the caller's cl_command_queue, which must run its commands in order.
    fn sateen_queue_from_opencl(queue: *mut c_void, out: *mut *mut sateen_queue) {
        let out = Output::new(out, "out")?;
        out.give(sateen_queue { queue: Queue::from_opencl(queue)? });
        Ok(())
    }

    /// Gives the queue's CUstream or cl_command_queue, for other libraries.
    fn sateen_queue_native(queue: *const sateen_queue, native: *mut *mut c_void) {
        let queue = &handle(queue, "queue")?.queue;
        Output::new(native, "native").map(|out| out.set(queue.handle()))
    }

    /// Waits for everything in the queue.
    fn sateen_queue_finish(queue: *mut sateen_queue) {
        Ok(handle(queue, "queue")?.queue.finish()?)
    }

    /// Frees the handle, without waiting.
    fn sateen_queue_free(queue: *mut sateen_queue) {
        take(queue, "queue").map(drop)
    }

    /// Allocates `bytes` of zeroed memory on the queue's device, and gives its CUDA pointer or cl_mem
    /// in `memory`. Memory that the caller allocated itself serves as well.
    fn sateen_buffer_allocate(
        queue: *mut sateen_queue,
        bytes: usize,
        memory: *mut *mut c_void,
        out: *mut *mut sateen_buffer,
    ) {
        let (memory, out) = (Output::new(memory, "memory")?, Output::new(out, "out")?);
        let buffer = handle(queue, "queue")?.queue.buffer(bytes)?;
        memory.set(buffer.handle());
        out.give(sateen_buffer { _memory: buffer });
        Ok(())
    }

    /// Frees the memory, once the work that is queued on it is done. Free its windows first.
    fn sateen_buffer_free(buffer: *mut sateen_buffer) {
        take(buffer, "buffer").map(drop)
    }

    /// Makes a device type: `type`, for buffers on the device of `queue`. Wherever it describes an
    /// origin or a side of a local copy, the buffer is a CUDA pointer or a cl_mem, the elements lie
    /// relative to `offset` bytes from that, and the work is ordered on `queue`. An operation with such
    /// an origin is finished when the call that starts it returns. As a target's type it is plain.
    fn sateen_type_on_device(
        r#type: *const sateen_type,
        queue: *mut sateen_queue,
        offset: i64,
        out: *mut *mut sateen_type,
    ) {
        let layout = type_from(r#type, "type")?.layout.clone();
        let location = Location { queue: handle(queue, "queue")?.queue.clone(), offset };
        let bound = sateen_type::new(layout, Some(Box::new(location)));
        Output::new(out, "out").map(|out| out.give(bound))
    }
);

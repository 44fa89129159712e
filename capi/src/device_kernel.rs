//! The caller's own kernels, in the dialect that runs on CUDA and OpenCL.

use std::ffi::{c_char, c_void};

use sateen::Result;
use sateen::device::{Argument, Kernel, Queue};
use sateen::raw::{Location, refuse};

use crate::arguments::{Output, array, handle, take, text};
use crate::device::sateen_queue;

/// A compiled kernel, for any queue of one device.
pub struct sateen_kernel {
    kernel: Kernel,
}

/// One argument of a kernel.
#[repr(C)]
pub struct sateen_argument {
    /// The address of a number; or a CUDA pointer or cl_mem itself.
    pub value: *const c_void,
    /// The size of the number; or 0 for device memory.
    pub bytes: usize,
}

impl sateen_argument {
    /// # Safety
    /// The C contract.
    unsafe fn read(&self, queue: &Queue) -> Result<Box<dyn Argument>> {
        if self.bytes == 0 {
            let location = Location { queue: queue.clone(), offset: 0 };
            // SAFETY: with no size, the value is a handle of the queue's device.
            return Ok(Box::new(unsafe { location.buffer(self.value.cast_mut().cast()) }?));
        }
        // SAFETY: as the caller promises.
        let bits = unsafe { array(self.value.cast::<u8>(), self.bytes, "value") }?;
        Ok(match self.bytes {
            1 => Box::new(bits[0]),
            2 => Box::new(bytemuck::pod_read_unaligned::<u16>(bits)),
            4 => Box::new(bytemuck::pod_read_unaligned::<u32>(bits)),
            8 => Box::new(bytemuck::pod_read_unaligned::<u64>(bits)),
            bytes => {
                refuse!(Argument, "an argument has {bytes} bytes; use 1, 2, 4, 8, or 0 for memory")
            }
        })
    }
}

calls!(
    /// Compiles the kernel called `name` in `source` for the queue's device. If it does not compile,
    /// sateen_last_error holds the compiler's log.
    fn sateen_kernel_compile(
        queue: *mut sateen_queue,
        source: *const c_char,
        name: *const c_char,
        out: *mut *mut sateen_kernel,
    ) {
        let (device, out) = (handle(queue, "queue")?.queue.device(), Output::new(out, "out")?);
        let kernel = device.kernel(text(source, "source")?, text(name, "name")?)?;
        out.give(sateen_kernel { kernel });
        Ok(())
    }

    /// Queues `kernel` for `items` items, rounded up to whole groups, so the kernel compares ITEM with
    /// its own bound. A `group_size` of 0 leaves the choice to Sateen. The `count` arguments match the
    /// kernel's parameters, and it stays within their memory.
    fn sateen_kernel_launch(
        queue: *mut sateen_queue,
        kernel: *const sateen_kernel,
        items: usize,
        group_size: usize,
        count: usize,
        arguments: *const sateen_argument,
    ) {
        let (queue, kernel) = (&handle(queue, "queue")?.queue, &handle(kernel, "kernel")?.kernel);
        let values = array(arguments, count, "arguments")?.iter().map(|given| given.read(queue));
        let values = values.collect::<Result<Vec<_>>>()?;
        let values: Vec<&dyn Argument> = values.iter().map(Box::as_ref).collect();
        Ok(match group_size {
            0 => queue.launch(kernel, items, &values),
            size => queue.launch_groups(kernel, items.div_ceil(size), size, &values),
        }?)
    }

    /// Frees a kernel, even one that is still queued.
    fn sateen_kernel_free(kernel: *mut sateen_kernel) {
        take(kernel, "kernel").map(drop)
    }
);

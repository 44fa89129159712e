//! The [`Driver`] of an OpenCL context.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use super::api::*;
use crate::driver::library::call;
use crate::driver::{Allocation, At, DeviceInfo, Driver, Function, Object, Rows, Value};
use crate::{Result, error::error, lock};

const PRELUDE: &str = include_str!("../../simt/opencl.h");

pub(crate) struct Context {
    api: &'static Api,
    context: Object,
    device: usize,
    options: &'static CStr,
}

/// Takes over one reference to `handle`.
///
/// # Safety
/// `release` is the function that gives that reference back.
pub(super) unsafe fn counted(handle: usize, release: unsafe extern "C" fn(usize) -> i32) -> Object {
    // SAFETY: the caller's contract. OpenCL keeps an object until the commands that use it end.
    Object::owned(handle, move || _ = unsafe { release(handle) })
}

impl Context {
    /// # Safety
    /// The caller hands over a reference to `context`, which includes `device`.
    pub(super) unsafe fn new(api: &'static Api, context: usize, device: usize) -> Result<Self> {
        // SAFETY: the caller's contract.
        unsafe {
            let context = counted(context, api.clReleaseContext);
            let floats: u64 = api.ask(api.clGetDeviceInfo, device, CL_DEVICE_SINGLE_FP_CONFIG)?;
            // Some compilers print their warnings, or a count of them.
            let options = match floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT {
                0 => c"-w",
                _ => c"-w -cl-fp32-correctly-rounded-divide-sqrt",
            };
            Ok(Self { api, context, device, options })
        }
    }

    fn buffer(&self, flags: u64, bytes: usize) -> Result<Object> {
        let api = self.api;
        // SAFETY: the context is live, and the flags ask for no host pointer.
        unsafe {
            let buffer =
                create!(api.clCreateBuffer(self.context.handle, flags, bytes, null_mut()))?;
            Ok(counted(buffer, api.clReleaseMemObject))
        }
    }
}

impl Driver for Context {
    fn identity(&self) -> [usize; 2] {
        [self.context.handle, self.device]
    }

    fn describe(&self) -> Result<DeviceInfo> {
        // SAFETY: the context keeps its device alive.
        unsafe { super::describe(self.device) }
    }

    fn create_queue(&self) -> Result<Object> {
        let api = self.api;
        // SAFETY: the context is live and includes the device.
        unsafe {
            let queue = create!(api.clCreateCommandQueue(self.context.handle, self.device, 0))?;
            Ok(counted(queue, api.clReleaseCommandQueue))
        }
    }

    fn finish(&self, queue: &Object) -> Result<()> {
        let api = self.api;
        // SAFETY: the queue is live.
        unsafe { call!(api.clFinish(queue.handle)) }
    }

    fn record(&self, queue: &Object) -> Result<Object> {
        let (api, mut event) = (self.api, 0);
        // SAFETY: the queue is live, and the new event is ours to release.
        unsafe {
            call!(api.clEnqueueMarkerWithWaitList(queue.handle, 0, null(), &mut event))?;
            let event = counted(event, api.clReleaseEvent);
            // Neither polling nor another queue's wait would start the commands.
            call!(api.clFlush(queue.handle)).map(|()| event)
        }
    }

    fn wait(&self, event: &Object) -> Result<()> {
        let api = self.api;
        // SAFETY: the event is live.
        unsafe { call!(api.clWaitForEvents(1, &event.handle)) }
    }

    fn is_done(&self, event: &Object) -> Result<bool> {
        let api = self.api;
        // SAFETY: the event is live.
        let status: i32 = unsafe {
            api.ask(api.clGetEventInfo, event.handle, CL_EVENT_COMMAND_EXECUTION_STATUS)
        }?;
        api.check("a queued command", status.min(0)).map(|()| status == 0)
    }

    fn wait_in_queue(&self, queue: &Object, event: &Object) -> Result<()> {
        let api = self.api;
        // SAFETY: both are live.
        unsafe {
            call!(api.clEnqueueBarrierWithWaitList(queue.handle, 1, &event.handle, null_mut()))
        }
    }

    fn allocate(&self, queue: &Object, bytes: usize) -> Result<Allocation> {
        let (api, object, zeros) = (self.api, self.buffer(CL_MEM_READ_WRITE, bytes)?, [0u8; 16]);
        let (queue, buffer, zeros) = (queue.handle, object.handle, zeros.as_ptr());
        // SAFETY: the pattern is copied before the call returns, and its size divides the buffer's.
        unsafe { enqueue!(api.clEnqueueFillBuffer(queue, buffer, zeros, 16, 0, bytes)) }?;
        Ok(Allocation { object, bytes, address_bits: 0 })
    }

    /// OpenCL has no call for this. Drivers pin a mapped buffer that they allocated on the host.
    fn allocate_pinned(&self, queue: &Object, bytes: usize) -> Result<(Object, *mut u8)> {
        let (api, queue, access) = (self.api, queue.handle, CL_MAP_READ | CL_MAP_WRITE);
        let buffer = self.buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes)?;
        // SAFETY: the map blocks and covers the buffer. The closure keeps the queue and the buffer
        // until it has undone the map.
        unsafe {
            call!(api.clRetainCommandQueue(queue))?;
            let (kept, handle) = (counted(queue, api.clReleaseCommandQueue), buffer.handle);
            let (events, event) = (null(), null_mut());
            let host = create!(
                api.clEnqueueMapBuffer(queue, handle, 1, access, 0, bytes, 0, events, event)
            )?;
            let address = host.expose_provenance();
            let unmap = move || {
                let host = std::ptr::with_exposed_provenance_mut(address);
                _ = enqueue!(api.clEnqueueUnmapMemObject(queue, handle, host));
                (api.clFinish)(queue);
                drop((buffer, kept));
            };
            Ok((Object::owned(handle, unmap), host))
        }
    }

    unsafe fn wrap(&self, handle: usize) -> Result<(Allocation, usize)> {
        let (api, query) = (self.api, self.api.clGetMemObjectInfo);
        // SAFETY: the caller's contract. The retain is matched by one release.
        unsafe {
            if api.ask::<u32>(query, handle, CL_MEM_TYPE)? != CL_MEM_OBJECT_BUFFER {
                return Err(error!(Argument, "the cl_mem is an image or a pipe; pass a buffer"));
            }
            if api.ask::<usize>(query, handle, CL_MEM_CONTEXT)? != self.context.handle {
                return Err(error!(
                    Mismatch,
                    "the cl_mem belongs to another context; pass a queue of its own context"
                ));
            }
            let bytes = api.ask(query, handle, CL_MEM_SIZE)?;
            // Only a buffer over the caller's host memory can be misaligned. Others give null.
            let address_bits = api.ask(query, handle, CL_MEM_HOST_PTR)?;
            call!(api.clRetainMemObject(handle))?;
            let object = counted(handle, api.clReleaseMemObject);
            Ok((Allocation { object, bytes, address_bits }, 0))
        }
    }

    unsafe fn upload(&self, queue: &Object, to: At, from: *const u8, bytes: usize) -> Result<()> {
        let (api, queue, (to, at)) = (self.api, queue.handle, (to.0.object.handle, to.1));
        // SAFETY: the caller's contract.
        unsafe { enqueue!(api.clEnqueueWriteBuffer(queue, to, 0, at, bytes, from)) }
    }

    unsafe fn download(&self, queue: &Object, to: *mut u8, from: At, bytes: usize) -> Result<()> {
        let (api, queue, (from, at)) = (self.api, queue.handle, (from.0.object.handle, from.1));
        // SAFETY: the caller's contract.
        unsafe { enqueue!(api.clEnqueueReadBuffer(queue, from, 0, at, bytes, to)) }
    }

    unsafe fn copy(&self, queue: &Object, to: At, from: At, bytes: usize) -> Result<()> {
        let (api, source, target) = (self.api, from.0.object.handle, to.0.object.handle);
        // SAFETY: the caller's contract.
        unsafe {
            enqueue!(api.clEnqueueCopyBuffer(queue.handle, source, target, from.1, to.1, bytes))
        }
    }

    unsafe fn copy_rows(&self, queue: &Object, to: At, from: At, rows: Rows) -> Result<()> {
        let api = self.api;
        // SAFETY: the caller's contract.
        unsafe {
            enqueue!(api.clEnqueueCopyBufferRect(
                queue.handle,
                from.0.object.handle,
                to.0.object.handle,
                [from.1, 0, 0].as_ptr(),
                [to.1, 0, 0].as_ptr(),
                [rows.bytes, rows.count, 1].as_ptr(),
                rows.source_pitch,
                0,
                rows.target_pitch,
                0
            ))
        }
    }

    fn compile(&self, source: &str) -> Result<Object> {
        let (api, source) = (self.api, format!("{PRELUDE}#line 1\n{source}"));
        // SAFETY: the source has the given length, and with no callback the build ends in the call.
        unsafe {
            let (context, text) = (self.context.handle, source.as_ptr());
            let handle = create!(api.clCreateProgramWithSource(context, 1, &text, &source.len()))?;
            let (program, options) = (counted(handle, api.clReleaseProgram), self.options.as_ptr());
            match (api.clBuildProgram)(handle, 1, &self.device, options, null_mut(), null_mut()) {
                CL_BUILD_PROGRAM_FAILURE => {
                    let log = api.text(|room, out, size| {
                        let query = api.clGetProgramBuildInfo;
                        query(handle, self.device, CL_PROGRAM_BUILD_LOG, room, out, size)
                    })?;
                    Err(error!(Compile, "the kernel does not compile as OpenCL:\n{log}"))
                }
                status => api.check("clBuildProgram", status).map(|()| program),
            }
        }
    }

    fn function(&self, program: &Object, name: &CStr) -> Result<Option<Function>> {
        let (api, mut status, mut largest_group) = (self.api, 0, 0usize);
        // SAFETY: the program is built, and each query has room for its answer.
        unsafe {
            let kernel = (api.clCreateKernel)(program.handle, name.as_ptr(), &mut status);
            if status == CL_INVALID_KERNEL_NAME {
                return Ok(None);
            }
            api.check("clCreateKernel", status)?;
            let object = counted(kernel, api.clReleaseKernel).into();
            let (what, out) = (CL_KERNEL_WORK_GROUP_SIZE, (&raw mut largest_group).cast());
            let room = size_of::<usize>();
            call!(api.clGetKernelWorkGroupInfo(kernel, self.device, what, room, out, null_mut()))?;
            let parameters: u32 = api.ask(api.clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS)?;
            Ok(Some(Function { object, largest_group, parameters: Some(parameters as usize) }))
        }
    }

    unsafe fn launch(
        &self,
        queue: &Object,
        function: &Function,
        groups: usize,
        group_size: usize,
        arguments: &[Value],
    ) -> Result<()> {
        let (api, locked) = (self.api, lock(&function.object));
        let (queue, kernel, items) = (queue.handle, locked.handle, groups * group_size);
        for (index, argument) in (0..).zip(arguments) {
            let bytes = match argument {
                Value::Memory(allocation, 0) => bytemuck::bytes_of(&allocation.object.handle),
                Value::Memory(..) => {
                    return Err(error!(
                        Unsupported,
                        "an OpenCL kernel takes only whole buffers; pass the offset as a number"
                    ));
                }
                Value::Bytes(bytes) => bytes,
            };
            // SAFETY: the caller's contract. The bytes are copied before the call returns.
            unsafe { call!(api.clSetKernelArg(kernel, index, bytes.len(), bytes.as_ptr())) }?;
        }
        // SAFETY: the caller's contract.
        unsafe {
            enqueue!(api.clEnqueueNDRangeKernel(queue, kernel, 1, null(), &items, &group_size))
        }
    }
}

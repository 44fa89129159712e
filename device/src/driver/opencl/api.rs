//! The part of OpenCL 1.2 that is used, as Khronos's `CL/cl.h` declares it. Handles are `usize`.

use std::ffi::{c_char, c_void};
use std::{ptr::null_mut, sync::OnceLock};

use bytemuck::Pod;

use crate::driver::library::functions;
use crate::{Result, error::error};

pub const CL_DEVICE_TYPE_GPU: u64 = 1 << 2;
pub const CL_DEVICE_TYPE_ALL: u64 = 0xFFFF_FFFF;
pub const CL_DEVICE_TYPE: u32 = 0x1000;
pub const CL_DEVICE_SINGLE_FP_CONFIG: u32 = 0x101B;
pub const CL_DEVICE_GLOBAL_MEM_SIZE: u32 = 0x101F;
pub const CL_DEVICE_NAME: u32 = 0x102B;
pub const CL_DEVICE_PLATFORM: u32 = 0x1031;
pub const CL_DEVICE_DOUBLE_FP_CONFIG: u32 = 0x1032;
pub const CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT: u64 = 1 << 7;
pub const CL_CONTEXT_DEVICES: u32 = 0x1081;
pub const CL_CONTEXT_NUM_DEVICES: u32 = 0x1083;
pub const CL_CONTEXT_PLATFORM: usize = 0x1084;
pub const CL_QUEUE_CONTEXT: u32 = 0x1090;
pub const CL_QUEUE_DEVICE: u32 = 0x1091;
pub const CL_QUEUE_PROPERTIES: u32 = 0x1093;
pub const CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE: u64 = 1 << 0;
pub const CL_MEM_READ_WRITE: u64 = 1 << 0;
pub const CL_MEM_ALLOC_HOST_PTR: u64 = 1 << 4;
pub const CL_MEM_OBJECT_BUFFER: u32 = 0x10F0;
pub const CL_MEM_TYPE: u32 = 0x1100;
pub const CL_MEM_SIZE: u32 = 0x1102;
pub const CL_MEM_HOST_PTR: u32 = 0x1103;
pub const CL_MEM_CONTEXT: u32 = 0x1106;
pub const CL_MAP_READ: u64 = 1 << 0;
pub const CL_MAP_WRITE: u64 = 1 << 1;
pub const CL_PROGRAM_BUILD_LOG: u32 = 0x1183;
pub const CL_KERNEL_NUM_ARGS: u32 = 0x1191;
pub const CL_KERNEL_WORK_GROUP_SIZE: u32 = 0x11B0;
pub const CL_EVENT_COMMAND_EXECUTION_STATUS: u32 = 0x11D3;
pub const CL_BUILD_PROGRAM_FAILURE: i32 = -11;
pub const CL_INVALID_KERNEL_NAME: i32 = -46;

/// A list of events to wait for.
type Events = *const usize;
/// Where a new event or other handle goes.
type Out = *mut usize;
type Status = *mut i32;
type Sizes = *const usize;
/// A callback, or its data. Always null here.
type Unused = *mut c_void;

/// The `clGet…Info` functions.
pub type Query = unsafe extern "C" fn(usize, u32, usize, *mut c_void, *mut usize) -> i32;

functions! {
    Api {
        fn clGetPlatformIDs(u32, Out, *mut u32);
        fn clGetDeviceIDs(usize, u64, u32, Out, *mut u32);
        fn clGetDeviceInfo(usize, u32, usize, *mut c_void, *mut usize);
        fn clCreateContext(*const usize, u32, *const usize, Unused, Unused, Status) -> usize;
        fn clGetContextInfo(usize, u32, usize, *mut c_void, *mut usize);
        fn clRetainContext(usize);
        fn clReleaseContext(usize);
        fn clCreateCommandQueue(usize, usize, u64, Status) -> usize;
        fn clGetCommandQueueInfo(usize, u32, usize, *mut c_void, *mut usize);
        fn clRetainCommandQueue(usize);
        fn clReleaseCommandQueue(usize);
        fn clFlush(usize);
        fn clFinish(usize);
        fn clEnqueueMarkerWithWaitList(usize, u32, Events, Out);
        fn clEnqueueBarrierWithWaitList(usize, u32, Events, Out);
        fn clWaitForEvents(u32, Events);
        fn clGetEventInfo(usize, u32, usize, *mut c_void, *mut usize);
        fn clReleaseEvent(usize);
        fn clCreateBuffer(usize, u64, usize, *mut c_void, Status) -> usize;
        fn clGetMemObjectInfo(usize, u32, usize, *mut c_void, *mut usize);
        fn clRetainMemObject(usize);
        fn clReleaseMemObject(usize);
        fn clEnqueueFillBuffer(usize, usize, *const u8, usize, usize, usize, u32, Events, Out);
        fn clEnqueueMapBuffer(
            usize, usize, u32, u64, usize, usize, u32, Events, Out, Status
        ) -> *mut u8;
        fn clEnqueueUnmapMemObject(usize, usize, *mut u8, u32, Events, Out);
        fn clEnqueueWriteBuffer(usize, usize, u32, usize, usize, *const u8, u32, Events, Out);
        fn clEnqueueReadBuffer(usize, usize, u32, usize, usize, *mut u8, u32, Events, Out);
        fn clEnqueueCopyBuffer(usize, usize, usize, usize, usize, usize, u32, Events, Out);
        fn clEnqueueCopyBufferRect(
            usize, usize, usize, Sizes, Sizes, Sizes, usize, usize, usize, usize, u32, Events, Out
        );
        fn clCreateProgramWithSource(usize, u32, *const *const u8, Sizes, Status) -> usize;
        fn clBuildProgram(usize, u32, *const usize, *const c_char, Unused, Unused);
        fn clGetProgramBuildInfo(usize, usize, u32, usize, *mut c_void, *mut usize);
        fn clReleaseProgram(usize);
        fn clCreateKernel(usize, *const c_char, Status) -> usize;
        fn clGetKernelInfo(usize, u32, usize, *mut c_void, *mut usize);
        fn clGetKernelWorkGroupInfo(usize, usize, u32, usize, *mut c_void, *mut usize);
        fn clReleaseKernel(usize);
        fn clSetKernelArg(usize, u32, usize, *const u8);
        fn clEnqueueNDRangeKernel(usize, usize, u32, Sizes, Sizes, Sizes, u32, Events, Out);
    }
}

/// `call!` for a function that returns its result, and stores its status through one more argument.
macro_rules! create {
    ($api:ident.$name:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let created = ($api.$name)($($argument),*, &mut status);
        $api.check(stringify!($name), status).map(|()| created)
    }};
}

/// `call!` for a command, with three more arguments: it waits for no event and gives none.
macro_rules! enqueue {
    ($api:ident.$name:ident($($argument:expr),*)) => {
        call!($api.$name($($argument),*, 0, std::ptr::null(), std::ptr::null_mut()))
    };
}
pub(super) use {create, enqueue};

impl Api {
    /// Loads the library on first use.
    pub fn get() -> Result<&'static Api> {
        static API: OnceLock<std::result::Result<Api, String>> = OnceLock::new();
        API.get_or_init(|| Api::load("libOpenCL.so.1")).as_ref().map_err(|why| {
            error!(NoDriver, "no OpenCL driver ({why}); install your device's, or pocl-opencl-icd")
        })
    }

    pub fn check(&self, call: &str, status: i32) -> Result<()> {
        let name = match status {
            0 => return Ok(()),
            // An allocation failed, on the device or the host, or is over the device's limit.
            -4 | -6 | -61 => {
                return Err(error!(Memory, "{call} ran out of memory (OpenCL error {status})"));
            }
            -52..=-49 => {
                return Err(error!(
                    Argument,
                    "the arguments do not match the kernel's parameters (OpenCL error {status})"
                ));
            }
            -5 => ", CL_OUT_OF_RESOURCES",
            -14 => ", an earlier command failed",
            -30 => ", CL_INVALID_VALUE",
            -36 => ", CL_INVALID_COMMAND_QUEUE",
            -38 => ", CL_INVALID_MEM_OBJECT",
            -54 => ", CL_INVALID_WORK_GROUP_SIZE",
            -59 => ", CL_INVALID_OPERATION",
            _ => "",
        };
        Err(error!(Driver, "{call} failed with OpenCL error {status}{name}"))
    }

    /// # Safety
    /// `object` is live, and of the kind that `query` takes.
    pub unsafe fn ask<T: Pod>(&self, query: Query, object: usize, what: u32) -> Result<T> {
        let mut value = T::zeroed();
        // SAFETY: the caller's contract, and the size is that of `value`.
        let status =
            unsafe { query(object, what, size_of::<T>(), (&raw mut value).cast(), null_mut()) };
        self.check("a query", status).map(|()| value)
    }

    /// Reads a string through `query`, which takes the room, the buffer and a place for the size.
    pub fn text(&self, query: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<String> {
        let mut size = 0;
        self.check("a query", query(0, null_mut(), &mut size))?;
        let mut bytes = vec![0u8; size + 1];
        self.check("a query", query(bytes.len(), bytes.as_mut_ptr().cast(), null_mut()))?;
        Ok(crate::driver::text(&bytes))
    }
}

//! OpenCL: finding devices, and adopting a caller's queue.

mod api;
mod context;

use std::{ptr::null_mut, sync::OnceLock};

use super::library::call;
use super::{Backend, DeviceInfo, Object};
use crate::{Result, error::error};
use api::*;
pub(crate) use context::Context;

/// What PoCL and its LLVM take over when their devices are first listed.
const TAKEN_SIGNALS: [libc::c_int; 15] = {
    use libc::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGUSR1, SIGSEGV,
        SIGUSR2, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS,
    ]
};

/// The devices of all platforms. Found once, since drivers' discovery is not safe from two threads.
fn handles() -> Result<&'static [usize]> {
    static HANDLES: OnceLock<Vec<usize>> = OnceLock::new();
    let api = Api::get()?;
    // Having none is reported as a failure, and one broken platform must not hide the others.
    fn all(list: impl Fn(u32, *mut usize, *mut u32) -> i32) -> Vec<usize> {
        let mut count = 0;
        if list(0, null_mut(), &mut count) != 0 {
            return Vec::new();
        }
        let mut handles = vec![0; count as usize];
        if list(count, handles.as_mut_ptr(), null_mut()) == 0 { handles } else { Vec::new() }
    }
    let discover = || {
        // SAFETY: `all` passes room for as many as it asks for.
        let platforms = all(|room, out, count| unsafe { (api.clGetPlatformIDs)(room, out, count) });
        let devices = platforms.into_iter().flat_map(|platform| {
            // SAFETY: as above.
            all(|room, out, count| unsafe {
                (api.clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, room, out, count)
            })
        });
        devices.collect()
    };
    let handles =
        HANDLES.get_or_init(|| sateen_signals::keeping_handlers(&TAKEN_SIGNALS, discover));
    if handles.is_empty() {
        return Err(error!(
            NoDriver,
            "no OpenCL driver offers a device; install your device's, or pocl-opencl-icd"
        ));
    }
    Ok(handles)
}

/// # Safety
/// `device` is a live `cl_device_id`.
unsafe fn describe(device: usize) -> Result<DeviceInfo> {
    let api = Api::get()?;
    let name = match handles()?.iter().position(|&handle| handle == device) {
        Some(index) => format!("opencl:{index}"),
        None => "opencl:part".to_owned(),
    };
    // SAFETY: the caller's contract.
    unsafe {
        let number = |what| api.ask::<u64>(api.clGetDeviceInfo, device, what);
        Ok(DeviceInfo {
            backend: Backend::OpenCl,
            name,
            model: api.text(|room, out, size| {
                (api.clGetDeviceInfo)(device, CL_DEVICE_NAME, room, out, size)
            })?,
            is_gpu: number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_GPU != 0,
            memory: number(CL_DEVICE_GLOBAL_MEM_SIZE)?,
            has_doubles: number(CL_DEVICE_DOUBLE_FP_CONFIG).is_ok_and(|abilities| abilities != 0),
        })
    }
}

pub(crate) fn list() -> Result<Vec<DeviceInfo>> {
    // SAFETY: the driver gave these devices.
    handles()?.iter().map(|&device| unsafe { describe(device) }).collect()
}

/// A new context on the device at `index` of the [`list`].
pub(crate) fn open(index: usize) -> Result<Context> {
    let (api, device) = (Api::get()?, handles()?[index]);
    // SAFETY: the driver gave the device, and the properties end in 0.
    unsafe {
        let platform = api.ask(api.clGetDeviceInfo, device, CL_DEVICE_PLATFORM)?;
        let properties = [CL_CONTEXT_PLATFORM, platform, 0];
        let none = null_mut();
        let context = create!(api.clCreateContext(properties.as_ptr(), 1, &device, none, none))?;
        Context::new(api, context, device)
    }
}

/// Retains a caller's queue and its context.
///
/// # Safety
/// `queue` is null or a live `cl_command_queue`.
pub(crate) unsafe fn adopt(queue: usize) -> Result<(Context, Object)> {
    let api = Api::get()?;
    if queue == 0 {
        return Err(error!(Argument, "the OpenCL queue is null; pass a cl_command_queue"));
    }
    // SAFETY: the caller's contract. Each retain is matched by one release.
    unsafe {
        let properties: u64 = api.ask(api.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES)?;
        if properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            return Err(error!(
                Unsupported,
                "the OpenCL queue runs commands out of order; pass an in-order queue"
            ));
        }
        let context = api.ask(api.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT)?;
        let device = api.ask(api.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE)?;
        call!(api.clRetainContext(context))?;
        let context = Context::new(api, context, device)?;
        call!(api.clRetainCommandQueue(queue))?;
        Ok((context, context::counted(queue, api.clReleaseCommandQueue)))
    }
}

/// Retains the context of a caller's buffer, with its first device.
///
/// # Safety
/// `memory` is a live `cl_mem`.
pub(crate) unsafe fn owner_of(memory: usize) -> Result<Context> {
    let api = Api::get()?;
    // SAFETY: the caller's contract, and the list has room for every device.
    unsafe {
        let context = api.ask(api.clGetMemObjectInfo, memory, CL_MEM_CONTEXT)?;
        let count: u32 = api.ask(api.clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES)?;
        let mut devices = vec![0usize; count.max(1) as usize];
        let (room, out) = (size_of_val(&devices[..]), devices.as_mut_ptr().cast());
        call!(api.clGetContextInfo(context, CL_CONTEXT_DEVICES, room, out, null_mut()))?;
        call!(api.clRetainContext(context))?;
        Context::new(api, context, devices[0])
    }
}

//! The [`Driver`] of a CUDA context. Each call makes the context current and then restores the
//! thread's own, so any thread may call, and the caller's choice of device is left alone.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use super::{api::*, nvrtc::Compiler};
use crate::driver::library::call;
use crate::driver::{Allocation, At, DeviceInfo, Driver, Function, Object, Rows, Value};
use crate::{Result, error::error, lock};

#[derive(Clone, Copy)]
pub(crate) struct Context {
    api: &'static Api,
    context: usize,
    device: i32,
}

fn address((allocation, offset): At) -> usize {
    allocation.object.handle + offset
}

impl Context {
    /// # Safety
    /// `context` outlives every use of the result.
    pub(super) unsafe fn new(api: &'static Api, context: usize) -> Result<Self> {
        let (unnamed, mut device) = (Self { api, context, device: 0 }, 0);
        // SAFETY: the call stores one integer.
        unnamed.enter(|api| unsafe { call!(api.cuCtxGetDevice(&mut device)) })?;
        Ok(Self { device, ..unnamed })
    }

    fn ordinal(&self) -> Result<usize> {
        let ordinal = super::handles(self.api)?.iter().position(|&device| device == self.device);
        ordinal.ok_or_else(|| error!(NoDevice, "the CUDA context's device is not listed"))
    }

    fn enter<T>(&self, work: impl FnOnce(&'static Api) -> Result<T>) -> Result<T> {
        let api = self.api;
        // SAFETY: the context is live.
        unsafe { call!(api.cuCtxPushCurrent_v2(self.context)) }?;
        let result = work(api);
        // SAFETY: this pops what was just pushed.
        unsafe { (api.cuCtxPopCurrent_v2)(&mut 0) };
        result
    }

    /// Takes over `handle`, which `release` frees with the context current.
    fn own(self, handle: usize, release: impl Fn(usize) -> i32 + Send + Sync + 'static) -> Object {
        Object::owned(handle, move || _ = self.enter(|_| Ok(release(handle))))
    }
}

impl Driver for Context {
    /// A handle alone may be reused by a later one.
    fn identity(&self) -> [usize; 2] {
        let mut id = 0;
        if let Some(get_id) = self.api.cuCtxGetId {
            // SAFETY: the context is live, and the call stores one integer.
            unsafe { get_id(self.context, &mut id) };
        }
        [self.context, id as usize]
    }

    fn describe(&self) -> Result<DeviceInfo> {
        super::describe(self.api, self.ordinal()?, self.device)
    }

    fn create_queue(&self) -> Result<Object> {
        // SAFETY: the new stream is ours to destroy, which lets its work finish.
        self.enter(|api| unsafe {
            let mut stream = 0;
            call!(api.cuStreamCreate(&mut stream, CU_STREAM_NON_BLOCKING))?;
            Ok(self.own(stream, |stream| (api.cuStreamDestroy_v2)(stream)))
        })
    }

    fn finish(&self, queue: &Object) -> Result<()> {
        // SAFETY: the stream is live.
        self.enter(|api| unsafe { call!(api.cuStreamSynchronize(queue.handle)) })
    }

    fn record(&self, queue: &Object) -> Result<Object> {
        // SAFETY: the stream is live. The new event is ours to destroy, even before it is done.
        self.enter(|api| unsafe {
            let mut handle = 0;
            call!(api.cuEventCreate(&mut handle, CU_EVENT_DISABLE_TIMING))?;
            let event = self.own(handle, |event| (api.cuEventDestroy_v2)(event));
            call!(api.cuEventRecord(handle, queue.handle)).map(|()| event)
        })
    }

    fn wait(&self, event: &Object) -> Result<()> {
        // SAFETY: the event is live.
        self.enter(|api| unsafe { call!(api.cuEventSynchronize(event.handle)) })
    }

    fn is_done(&self, event: &Object) -> Result<bool> {
        // SAFETY: the event is live.
        self.enter(|api| match unsafe { (api.cuEventQuery)(event.handle) } {
            CUDA_ERROR_NOT_READY => Ok(false),
            status => api.check("cuEventQuery", status).map(|()| true),
        })
    }

    fn wait_in_queue(&self, queue: &Object, event: &Object) -> Result<()> {
        // SAFETY: both are live.
        self.enter(|api| unsafe { call!(api.cuStreamWaitEvent(queue.handle, event.handle, 0)) })
    }

    fn allocate(&self, queue: &Object, bytes: usize) -> Result<Allocation> {
        // SAFETY: the new memory has `bytes`, and is freed only when no queued work can use it.
        self.enter(|api| unsafe {
            let mut pointer = 0;
            call!(api.cuMemAlloc_v2(&mut pointer, bytes))?;
            let object = self.own(pointer, |pointer| {
                // Freeing is documented only as a call that *may* wait for the device.
                (api.cuCtxSynchronize)();
                (api.cuMemFree_v2)(pointer)
            });
            call!(api.cuMemsetD8Async(pointer, 0, bytes, queue.handle))?;
            Ok(Allocation { object, bytes, address_bits: pointer })
        })
    }

    fn allocate_pinned(&self, _queue: &Object, bytes: usize) -> Result<(Object, *mut u8)> {
        // SAFETY: the new memory is ours to free.
        self.enter(|api| unsafe {
            let mut host = 0;
            call!(api.cuMemHostAlloc(&mut host, bytes, 0))?;
            let object = self.own(host, |host| (api.cuMemFreeHost)(host));
            Ok((object, std::ptr::with_exposed_provenance_mut(host)))
        })
    }

    unsafe fn wrap(&self, pointer: usize) -> Result<(Allocation, usize)> {
        // SAFETY: these calls only look the pointer up, and each has room for its answer.
        self.enter(|api| unsafe {
            // Little-endian, so a zeroed word holds an answer of any size.
            let attribute = |what| {
                let mut value = 0usize;
                call!(api.cuPointerGetAttribute((&raw mut value).cast(), what, pointer))
                    .map_err(|why| super::not_device_memory(pointer, why))
                    .map(|()| value)
            };
            // `cuMemGetAddressRange` would give one piece of an array that is mapped in several.
            let base = attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)?;
            let bytes = attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE)?;
            let (owner, ours) = (attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)?, self.ordinal()?);
            if owner != ours && attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED)? == 0 {
                return Err(error!(
                    Mismatch,
                    "the memory is on cuda:{owner}, not cuda:{ours}; pass a stream of its own device"
                ));
            }
            let object = Object::borrowed(base);
            Ok((Allocation { object, bytes, address_bits: base }, pointer - base))
        })
    }

    unsafe fn upload(&self, queue: &Object, to: At, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        self.enter(|api| unsafe {
            call!(api.cuMemcpyHtoDAsync_v2(address(to), from, bytes, queue.handle))
        })
    }

    unsafe fn download(&self, queue: &Object, to: *mut u8, from: At, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        self.enter(|api| unsafe {
            call!(api.cuMemcpyDtoHAsync_v2(to, address(from), bytes, queue.handle))
        })
    }

    unsafe fn copy(&self, queue: &Object, to: At, from: At, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        self.enter(|api| unsafe {
            call!(api.cuMemcpyDtoDAsync_v2(address(to), address(from), bytes, queue.handle))
        })
    }

    unsafe fn copy_rows(&self, queue: &Object, to: At, from: At, rows: Rows) -> Result<()> {
        let side = |at, pitch| Side2D {
            memory_type: CU_MEMORYTYPE_DEVICE,
            device: address(at),
            pitch,
            ..Side2D::default()
        };
        let (source, target) = (side(from, rows.source_pitch), side(to, rows.target_pitch));
        let copy = Copy2D { source, target, width_in_bytes: rows.bytes, height: rows.count };
        // SAFETY: the caller's contract.
        self.enter(|api| unsafe { call!(api.cuMemcpy2DAsync_v2(&copy, queue.handle)) })
    }

    /// The module is never unloaded: its device keeps it for good.
    fn compile(&self, source: &str) -> Result<Object> {
        let (api, mut version, mut major, mut minor, mut module) = (self.api, 0, 0, 0, 0);
        // SAFETY: each call stores one integer.
        unsafe {
            let attribute = |value, what| call!(api.cuDeviceGetAttribute(value, what, self.device));
            attribute(&raw mut major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            attribute(&raw mut minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            call!(api.cuDriverGetVersion(&mut version))?;
        }
        let architecture = major * 10 + minor;
        let image =
            Compiler::for_device(version / 1000, architecture)?.image(source, architecture)?;
        // SAFETY: the image is a cubin, or PTX that ends in a NUL.
        self.enter(|api| unsafe { call!(api.cuModuleLoadData(&mut module, image.as_ptr())) })?;
        Ok(Object::borrowed(module))
    }

    fn function(&self, program: &Object, name: &CStr) -> Result<Option<Function>> {
        // SAFETY: the module is loaded, and each call has room for its answer.
        self.enter(|api| unsafe {
            let (mut function, mut largest) = (0, 0);
            match (api.cuModuleGetFunction)(&mut function, program.handle, name.as_ptr()) {
                CUDA_ERROR_NOT_FOUND => return Ok(None),
                status => api.check("cuModuleGetFunction", status)?,
            }
            let what = CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
            call!(api.cuFuncGetAttribute(&mut largest, what, function))?;
            let parameters = api.cuFuncGetParamInfo.map(|info| {
                (0..).take_while(|&index| info(function, index, &mut 0, &mut 0) == 0).count()
            });
            let object = Object::borrowed(function).into();
            Ok(Some(Function { object, largest_group: largest as usize, parameters }))
        })
    }

    unsafe fn launch(
        &self,
        queue: &Object,
        function: &Function,
        groups: usize,
        group_size: usize,
        arguments: &[Value],
    ) -> Result<()> {
        let addresses: Vec<usize> = (arguments.iter())
            .map(|argument| match *argument {
                Value::Memory(allocation, offset) => address((allocation, offset)),
                Value::Bytes(_) => 0,
            })
            .collect();
        let mut pointers: Vec<*const c_void> = (arguments.iter().zip(&addresses))
            .map(|(argument, address)| match argument {
                Value::Memory(..) => std::ptr::from_ref(address).cast(),
                Value::Bytes(bytes) => bytes.as_ptr().cast(),
            })
            .collect();
        let (kernel, pointers) = (lock(&function.object).handle, pointers.as_mut_ptr());
        let (groups, size, stream) = (groups as u32, group_size as u32, queue.handle);
        // SAFETY: the caller's contract. The arguments are copied before the call returns.
        self.enter(|api| unsafe {
            let launch = api.cuLaunchKernel;
            let status = launch(kernel, groups, 1, 1, size, 1, 1, 0, stream, pointers, null_mut());
            api.check("cuLaunchKernel", status)
        })
    }
}

//! What the rest of the crate needs of CUDA and OpenCL. Only this folder calls them.

pub(crate) mod cuda;
mod library;
pub(crate) mod opencl;

use std::{fmt, sync::Mutex};

use crate::Result;

/// The interface through which a device is driven.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// NVIDIA's CUDA.
    Cuda,
    /// OpenCL 1.2 or later.
    OpenCl,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        })
    }
}

/// What a driver says about a device.
#[non_exhaustive]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// Its interface.
    pub backend: Backend,
    /// The name that opens it, such as `cuda:0`.
    pub name: String,
    /// The maker's name for it.
    pub model: String,
    /// Whether it is a GPU.
    pub is_gpu: bool,
    /// The size of its memory in bytes.
    pub memory: u64,
    /// Whether it can compute with `f64`.
    pub has_doubles: bool,
}

/// A driver's handle, released when this is dropped.
pub struct Object {
    handle: usize,
    release: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl Object {
    fn owned(handle: usize, release: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self { handle, release: Some(Box::new(release)) }
    }

    pub fn borrowed(handle: usize) -> Self {
        Self { handle, release: None }
    }

    pub fn handle(&self) -> usize {
        self.handle
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(release) = self.release.take() {
            release();
        }
    }
}

/// Device memory. Dropping it is safe while queued work still uses it.
pub struct Allocation {
    pub object: Object,
    pub bytes: usize,
    /// A number whose low four bits are those of the first byte's address.
    pub address_bits: usize,
}

/// A compiled kernel.
pub(crate) struct Function {
    /// Locked for a launch, since OpenCL stores the arguments in the kernel.
    object: Mutex<Object>,
    /// The most items that one group may have.
    pub largest_group: usize,
    /// The number of its parameters, if the driver tells.
    pub parameters: Option<usize>,
}

/// One argument of a launch.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// An allocation, from a byte offset that only CUDA can honour.
    Memory(&'a Allocation, usize),
    Bytes(&'a [u8]),
}

/// A byte of an allocation.
pub(crate) type At<'a> = (&'a Allocation, usize);

/// The shape of a two-dimensional copy, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    /// The number of rows.
    pub count: usize,
    /// The length of each.
    pub bytes: usize,
    /// From one row's start to the next at the source.
    pub source_pitch: usize,
    /// The same at the target.
    pub target_pitch: usize,
}

/// One context on one device. Any thread may call it. Every object passed in was made by the same
/// driver, by the method that the parameter's name suggests, and no size is 0.
pub(crate) trait Driver: Send + Sync {
    /// What tells this context and device from all others while it lives.
    fn identity(&self) -> [usize; 2];
    fn describe(&self) -> Result<DeviceInfo>;

    fn create_queue(&self) -> Result<Object>;
    fn finish(&self, queue: &Object) -> Result<()>;

    /// An event that follows everything in `queue` so far, all of which is sent on its way.
    fn record(&self, queue: &Object) -> Result<Object>;
    fn wait(&self, event: &Object) -> Result<()>;
    fn is_done(&self, event: &Object) -> Result<bool>;
    fn wait_in_queue(&self, queue: &Object, event: &Object) -> Result<()>;

    /// Queues the zeroing of a new allocation. `bytes` is a multiple of 16.
    fn allocate(&self, queue: &Object, bytes: usize) -> Result<Allocation>;
    /// Pinned host memory and its address.
    fn allocate_pinned(&self, queue: &Object, bytes: usize) -> Result<(Object, *mut u8)>;
    /// The allocation that a caller's handle names, and the handle's offset in it.
    ///
    /// # Safety
    /// `handle` is a live device pointer or `cl_mem`. A device pointer outlives its uses.
    unsafe fn wrap(&self, handle: usize) -> Result<(Allocation, usize)>;

    /// # Safety
    /// Both sides hold `bytes`, and the host's stay unchanged until the copy is done.
    unsafe fn upload(&self, queue: &Object, to: At, from: *const u8, bytes: usize) -> Result<()>;
    /// # Safety
    /// Both sides hold `bytes`, and the host's stay unused until the copy is done.
    unsafe fn download(&self, queue: &Object, to: *mut u8, from: At, bytes: usize) -> Result<()>;
    /// # Safety
    /// Both sides hold `bytes`.
    unsafe fn copy(&self, queue: &Object, to: At, from: At, bytes: usize) -> Result<()>;
    /// # Safety
    /// Both sides hold their rows.
    unsafe fn copy_rows(&self, queue: &Object, to: At, from: At, rows: Rows) -> Result<()>;

    /// Compiles source in the dialect to a program.
    fn compile(&self, source: &str) -> Result<Object>;
    /// `None` if the program has no such kernel. The program must outlive the function.
    fn function(&self, program: &Object, name: &std::ffi::CStr) -> Result<Option<Function>>;
    /// # Safety
    /// The arguments match the kernel's parameters, and it touches only their memory.
    unsafe fn launch(
        &self,
        queue: &Object,
        function: &Function,
        groups: usize,
        group_size: usize,
        arguments: &[Value],
    ) -> Result<()>;
}

/// The text in a buffer that a driver filled, up to its first NUL.
fn text(bytes: &[u8]) -> String {
    let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).trim().to_owned()
}

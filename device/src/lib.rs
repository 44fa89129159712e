//! Sateen's datatype kernels on CUDA and OpenCL devices, from one source.
//!
//! Building needs no SDK, and no driver is loaded until a [`Device`] is asked for. Work on a device
//! is ordered by a [`Queue`]. A [`Kernel`] is written once, in a small dialect of C that both
//! compilers accept.
//!
//! ```no_run
//! use sateen_device::Device;
//!
//! const SOURCE: &str = "KERNEL void scale(GLOBAL f32 *x, f32 by, u64 count) {
//!     if (ITEM < count) x[ITEM] *= by;
//! }";
//!
//! let device = Device::open("auto")?;
//! let (queue, scale) = (device.queue()?, device.kernel(SOURCE, "scale")?);
//! let values = queue.buffer_from(&[1f32, 2., 3.])?;
//! // SAFETY: the arguments match the kernel's, and it stays within `values`.
//! unsafe { queue.launch(&scale, 3, &[&values, &2f32, &3u64])? };
//! assert_eq!(values.to_vec()?, [2., 4., 6.]);
//! # Ok::<(), sateen_device::Error>(())
//! ```

mod buffer;
mod chunk;
mod device;
mod driver;
mod error;
mod kernel;
mod local_rank;
mod memory;
mod queue;
mod shape;
mod staging;
mod tables;
mod transfer;
mod tune;
mod variant;

pub use buffer::Buffer;
pub use device::Device;
pub use driver::{Backend, DeviceInfo};
pub use error::{Error, ErrorKind, Result};
pub use kernel::{Argument, Kernel};
pub use queue::Queue;

/// Untyped memory and the datatype kernels, for Sateen's windows and forests. Not a stable
/// interface.
#[doc(hidden)]
pub mod raw {
    pub use crate::chunk::Chunk;
    pub use crate::driver::Rows;
    pub use crate::driver::cuda::nvrtc::{Compiled, Compiler as Nvrtc};
    pub use crate::memory::Memory;
    pub use crate::queue::Event;
    pub use crate::shape::{Shape, use_tuned_shapes};
    pub use crate::staging::{Lease, Staging};
    pub use crate::transfer::{
        Placed, accumulate, accumulate_packed, check_combine, copy, fetch_accumulate, pack,
        prepare_unpack, unpack,
    };
    pub use crate::tune::best_shape;
    pub use crate::variant::Variant;
}

/// Locks a mutex whose contents stay valid through a panic.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

//! CUDA and OpenCL memory. A [`Buffer`] can be the origin of an operation, or a rank's piece of a
//! window. No driver is loaded until a [`Device`] is asked for.
//!
//! ```
//! use sateen::device::Device;
//! use sateen::{Job, Layout, Primitive, Source, WindowOptions};
//!
//! # fn main() -> sateen::Result<()> {
//! let job = Job::init()?;
//! let queue = Device::open("auto")?.queue()?;
//! let (matrix, inbox) = (queue.buffer_from(&[1_f32, 2., 3., 4.])?, queue.buffer::<f32>(2)?);
//! let window = WindowOptions::new().on_device(&job, &inbox)?;
//!
//! let column = Layout::vector(Primitive::F32, 2, 1, 2)?;
//! let (next, pair) = ((job.rank() + 1) % job.size(), Layout::contiguous(Primitive::F32, 2)?);
//! window.put(Source::on_device(&matrix, &column), next, 0, &pair)?;
//! window.free()?;
//! assert_eq!(inbox.to_vec()?, [1., 3.]);
//! # job.finalize() }
//! ```

pub use sateen_device::{
    Argument, Backend, Buffer, Device, DeviceInfo, Error, ErrorKind, Kernel, Queue,
};

pub use crate::buffer::local::{accumulate, copy};

//! Finding and opening devices. A process has one [`Device`] for each context, which owns the
//! compiled kernels and the uploaded tables. It is kept for good, so that a
//! caller's handles can be wrapped anew in every call at little cost.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use crate::driver::{Backend, DeviceInfo, Driver, Function, Object, cuda, opencl};
use crate::local_rank::local_rank;
use crate::tables::Tables;
use crate::variant::Variant;
use crate::{Result, error::error, lock, shape::Shape};

/// An open CUDA or OpenCL device. Clones are cheap, and any thread may use them.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    info: DeviceInfo,
    identity: [usize; 2],
    /// Whether [`Device::open`] made it, as opposed to a caller's queue.
    opened: bool,
    /// One that overrides the tuned one.
    shape: Mutex<Option<Shape>>,
    pub transfer_functions: Mutex<HashMap<Variant, Arc<Function>>>,
    pub tables: Mutex<Tables>,
    /// By their source.
    pub programs: Mutex<HashMap<String, Object>>,
    /// For zeroing and for tables, which must not wait behind the caller's work.
    pub service_queue: Object,
    pub driver: Box<dyn Driver>,
}

static DEVICES: Mutex<Vec<Device>> = Mutex::new(Vec::new());

const BACKENDS: [Backend; 2] = [Backend::Cuda, Backend::OpenCl];

impl Backend {
    /// This interface's devices, or why it has none. Loads its driver.
    pub fn devices(self) -> Result<Vec<DeviceInfo>> {
        match self {
            Self::Cuda => cuda::list(),
            Self::OpenCl => opencl::list(),
        }
    }
}

impl Device {
    /// The devices of every driver that is installed, CUDA's first.
    pub fn list() -> Vec<DeviceInfo> {
        BACKENDS.iter().flat_map(|backend| backend.devices().unwrap_or_default()).collect()
    }

    /// Opens `cuda:N` or `opencl:N`. Plain `cuda` or `opencl` is that interface's first GPU, or
    /// else its first device. `auto` tries both in that order, and deals the GPUs out in turn to
    /// the ranks that a launcher started on this host.
    ///
    /// On CUDA this is the device's primary context, which CUDA's runtime library shares.
    pub fn open(name: &str) -> Result<Device> {
        if name != "auto" {
            return Self::open_in_turn(name, 0);
        }
        Self::open_in_turn("cuda", local_rank()).or_else(|first| {
            Self::open_in_turn("opencl", local_rank()).map_err(|second| {
                crate::Error::new(second.kind(), format_args!("no device: {first}; {second}"))
            })
        })
    }

    /// A name without a number stands for the GPU whose `turn` it is.
    fn open_in_turn(name: &str, turn: usize) -> Result<Device> {
        let unknown = || {
            error!(Argument, "unknown device {name:?}; use auto, cuda, opencl, cuda:N or opencl:N")
        };
        let (prefix, index) = match name.split_once(':') {
            Some((prefix, index)) => (prefix, Some(index.parse().map_err(|_| unknown())?)),
            None => (name, None),
        };
        let backend = BACKENDS.into_iter().find(|backend| backend.to_string() == prefix);
        let backend = backend.ok_or_else(unknown)?;
        let listed = backend.devices()?;
        let gpus: Vec<_> = (0..listed.len()).filter(|&index| listed[index].is_gpu).collect();
        let index = index.or(turn.checked_rem(gpus.len()).map(|gpu| gpus[gpu])).unwrap_or(0);
        let Some(info) = listed.get(index) else {
            let names: Vec<_> = listed.iter().map(|info| &*info.name).collect();
            return Err(error!(NoDevice, "no device {name}; there are [{}]", names.join(", ")));
        };
        let mut devices = lock(&DEVICES);
        if backend == Backend::Cuda {
            return register(&mut devices, cuda::open(index)?, Some(info));
        }
        if let Some(open) = devices.iter().find(|open| open.0.opened && open.info() == info) {
            return Ok(open.clone());
        }
        register(&mut devices, opencl::open(index)?, Some(info))
    }

    /// The device of a caller's context.
    pub(crate) fn of(context: impl Driver + 'static) -> Result<Device> {
        register(&mut lock(&DEVICES), context, None)
    }

    /// What the driver says about this device.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    #[doc(hidden)]
    pub fn shape(&self) -> Shape {
        lock(&self.0.shape).unwrap_or_else(|| Shape::tuned(self.info()))
    }

    /// Applies to later launches, through every clone of this device.
    #[doc(hidden)]
    pub fn set_shape(&self, shape: Shape) {
        *lock(&self.0.shape) = Some(shape);
    }

    pub(crate) fn driver(&self) -> &dyn Driver {
        &*self.0.driver
    }

    /// Refuses `what` unless its `owner` is this device.
    pub(crate) fn check_owns(&self, what: &str, owner: &Device) -> Result<()> {
        if self == owner {
            return Ok(());
        }
        let (ours, theirs) = (&self.info().name, &owner.info().name);
        Err(error!(
            Mismatch,
            "the {what} belongs to another device or context ({theirs}) than the queue ({ours})"
        ))
    }
}

/// The device of this context, made on first use. It is `listed` if it was opened by its name.
fn register(
    devices: &mut Vec<Device>,
    driver: impl Driver + 'static,
    listed: Option<&DeviceInfo>,
) -> Result<Device> {
    let identity = driver.identity();
    if let Some(known) = devices.iter().find(|known| known.0.identity == identity) {
        return Ok(known.clone());
    }
    let device = Device(Arc::new(Shared {
        identity,
        opened: listed.is_some(),
        shape: Mutex::default(),
        info: listed.cloned().map_or_else(|| driver.describe(), Ok)?,
        transfer_functions: Mutex::default(),
        tables: Mutex::default(),
        programs: Mutex::default(),
        service_queue: driver.create_queue()?,
        driver: Box::new(driver),
    }));
    devices.push(device.clone());
    Ok(device)
}

/// Devices are equal if they are the same context.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.info().name, self.info().model)
    }
}

#[cfg(test)]
mod tests {
    use sateen_datatype::{Combine, Layout, Op, Primitive};

    use super::*;
    use crate::ErrorKind;
    use crate::raw::{Placed, accumulate_packed};

    #[test]
    fn a_device_without_doubles_moves_them_and_refuses_their_arithmetic() {
        let context = opencl::open(0).unwrap();
        let without = DeviceInfo { has_doubles: false, ..context.describe().unwrap() };
        let device = register(&mut Vec::new(), context, Some(&without));
        let queue = device.unwrap().queue().unwrap();
        let [target, packed] = [1., 2.].map(|value: f64| queue.buffer_from(&[value]).unwrap());
        let layout = Layout::contiguous(Primitive::F64, 1).unwrap();
        let apply = |op| {
            let (placed, how) =
                (Placed::new(target.memory(), 0, &layout), Combine::new(Primitive::F64, op));
            accumulate_packed(&queue, placed?, packed.memory(), 0..1, &how?)
        };
        let error = apply(Op::Sum).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains("no double precision for a sum of f64"), "{error}");
        apply(Op::Replace).unwrap();
        assert_eq!(target.to_vec().unwrap(), [2.]);
    }
}

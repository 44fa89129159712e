//! Compiling and launching kernels in the dialect.

use std::collections::hash_map::Entry;
use std::{ffi::CString, fmt, sync::Arc};

use sateen_datatype::Element;

use crate::driver::{Function, Value};
use crate::{Buffer, Device, ErrorKind, Queue, Result, error::error, lock};

/// CUDA's limit on the groups of one launch.
const MAX_GROUPS: usize = i32::MAX as usize;

/// A compiled kernel. Clones are cheap, and any thread may use them.
#[derive(Clone)]
pub struct Kernel {
    function: Arc<Function>,
    name: Arc<str>,
    device: Device,
}

mod sealed {
    use super::{Device, Result, Value};

    pub trait Sealed {
        fn value(&self, device: &Device) -> Result<Value<'_>>;
    }
}
use sealed::Sealed;

/// What a kernel can be given: a [`Buffer<T>`] for a `GLOBAL T *`, or a number of exactly the
/// parameter's type.
pub trait Argument: Sealed {}

impl<T: Sealed> Argument for T {}

impl<T: Element> Sealed for Buffer<T> {
    fn value(&self, device: &Device) -> Result<Value<'_>> {
        self.memory().at(device, 0, 0).map(|at| Value::Memory(at.0, at.1))
    }
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Sealed for $type {
            fn value(&self, _: &Device) -> Result<Value<'_>> {
                Ok(Value::Bytes(bytemuck::bytes_of(self)))
            }
        }
    )+};
}
numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, f32, f64);

impl Device {
    /// The kernel called `name` in `source`, which is in Sateen's dialect. Each source is compiled
    /// once for each device. A failure carries the compiler's log.
    pub fn kernel(&self, source: &str, name: &str) -> Result<Kernel> {
        let function = self.function(source, name).map_err(|why| {
            let doubles = source.contains("f64") || source.contains("double");
            if why.kind() == ErrorKind::Compile && doubles && !self.info().has_doubles {
                return error!(Unsupported, "{self:?} has no double precision, and {why}");
            }
            why
        })?;
        Ok(Kernel { function: Arc::new(function), name: name.into(), device: self.clone() })
    }

    pub(crate) fn function(&self, source: &str, name: &str) -> Result<Function> {
        let (Ok(symbol), false) = (CString::new(name), source.contains('\0')) else {
            return Err(error!(Argument, "a kernel's source and name cannot hold a NUL"));
        };
        let mut programs = lock(&self.0.programs);
        let program = match programs.entry(source.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.driver().compile(source)?),
        };
        (self.driver().function(program, &symbol)?)
            .ok_or_else(|| error!(Argument, "the source has no `KERNEL void {name}`"))
    }
}

impl Queue {
    /// Queues `kernel` for at least `items` items. The count is rounded up to whole groups, so the
    /// kernel must compare `ITEM` with its own bound.
    ///
    /// # Safety
    /// The arguments match the kernel's parameters, and the kernel stays within their buffers. On
    /// some devices a stray access reaches the host's memory.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        items: usize,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let size = self.device().shape().group_size().min(kernel.function.largest_group);
        // SAFETY: the caller's contract.
        unsafe { self.launch_groups(kernel, items.div_ceil(size), size, arguments) }
    }

    /// Queues `kernel` for exactly `groups` groups of `group_size` items, for kernels whose items
    /// cooperate through `SHARED` memory.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_groups(
        &self,
        kernel: &Kernel,
        groups: usize,
        group_size: usize,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let (device, Kernel { function, name, .. }) = (self.device(), kernel);
        device.check_owns("kernel", &kernel.device)?;
        let (given, largest) = (arguments.len(), function.largest_group);
        if let Some(wanted) = function.parameters.filter(|&wanted| wanted != given) {
            return Err(error!(Argument, "kernel {name} takes {wanted} arguments, not {given}"));
        }
        if !(1..=largest).contains(&group_size) || groups > MAX_GROUPS {
            return Err(error!(
                Argument,
                "kernel {name} runs at most {MAX_GROUPS} groups of 1 to {largest} items, not \
                 {groups} of {group_size}"
            ));
        }
        let values = arguments.iter().map(|argument| argument.value(device));
        let values = values.collect::<Result<Vec<_>>>()?;
        if groups == 0 {
            return Ok(());
        }
        // SAFETY: the caller's contract.
        unsafe { device.driver().launch(self.object(), function, groups, group_size, &values) }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "kernel {} on {:?}", self.name, self.device)
    }
}

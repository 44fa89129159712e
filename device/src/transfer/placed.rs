//! One side of a transfer, and the checks on it.

use std::ops::Range;

use sateen_datatype::{Combine, Layout, Op, Primitive, raw};

use crate::{Device, Result, error::error, memory::Memory};

/// A layout that is known to lie inside some device memory.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub(super) memory: &'a Memory,
    pub(super) base: i64,
    pub(super) layout: &'a Layout,
}

impl<'a> Placed<'a> {
    /// `layout` from `base` bytes into `memory`. An empty layout fits anywhere.
    pub fn new(memory: &'a Memory, base: i64, layout: &'a Layout) -> Result<Self> {
        let bounds = layout.bounds();
        let [low, high] = [bounds.start, bounds.end].map(|at| i128::from(base) + i128::from(at));
        if !layout.is_empty() && (low < 0 || high > memory.len() as i128) {
            let size = memory.len();
            return Err(error!(
                Bounds,
                "the layout's bytes {low}..{high} exceed a device buffer of {size}"
            ));
        }
        Ok(Self { memory, base, layout })
    }

    /// The memory.
    pub fn memory(self) -> &'a Memory {
        self.memory
    }

    /// The layout.
    pub fn layout(self) -> &'a Layout {
        self.layout
    }

    pub(crate) fn check(self, device: &Device, range: &Range<usize>) -> Result<()> {
        device.check_owns("buffer", self.memory.device())?;
        let count = self.layout.elements();
        if range.start > range.end || range.end > count {
            return Err(error!(Bounds, "elements {range:?} exceed a layout of {count}"));
        }
        Ok(())
    }

    pub(crate) fn check_combine(self, combine: &Combine) -> Result<()> {
        check_types(self.layout.primitive(), combine.primitive())?;
        check_combine(self.memory.device(), combine)
    }

    /// The packed size of a checked range.
    pub(crate) fn bytes_in(self, range: &Range<usize>) -> usize {
        range.len() * self.layout.primitive().size()
    }

    /// Where an element lies in the memory, if the layout is one block.
    pub(crate) fn contiguous_offset(self, element: usize) -> Option<usize> {
        let first = || (self.base + self.layout.bounds().start) as usize;
        raw::is_contiguous(self.layout).then(|| first() + self.bytes_in(&(0..element)))
    }
}

pub(super) fn check_types(target: Primitive, other: Primitive) -> Result<()> {
    if target != other {
        return Err(error!(Mismatch, "the target's elements are {target}, not {other}"));
    }
    Ok(())
}

/// Refuses arithmetic that the device lacks. Moving doubles needs none.
pub fn check_combine(device: &Device, combine: &Combine) -> Result<()> {
    let (op, primitive) = (combine.op(), combine.primitive());
    let doubles = matches!(primitive, Primitive::F64 | Primitive::C64);
    if doubles && op != Op::Replace && !device.info().has_doubles {
        return Err(error!(
            Unsupported,
            "{device:?} has no double precision for a {op} of {primitive}; use single precision \
             or another device"
        ));
    }
    Ok(())
}

//! Checks a transfer, picks its kernel and access width, and launches it.

use std::{ops::Range, sync::Arc};

use bytemuck::{Pod, Zeroable, bytes_of};
use sateen_datatype::{Combine, Op, Primitive};

use super::chains::chains;
use super::place::Described;
use super::placed::{Placed, check_types};
use crate::driver::{Allocation, Function, Value};
use crate::tables::Table;
use crate::variant::{AddressingKind::Contiguous, Mode, SCALED_SUM, Variant};
use crate::{Device, Queue, Result, lock, memory::Memory, shape::Shape};

/// Keeps a launch within every driver's limits on items and groups.
const MAX_UNITS: usize = 1 << 30;

/// Mirrors the structure in `simt/unit.h`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Job {
    first: u64,
    units: u64,
    width: u64,
    access: u64,
    op: u64,
    family: u64,
    element_bits: u64,
    sign_bit: u64,
    scale: [u64; 2],
    fetches: u64,
    previous_origin: i64,
    wide_links: u64,
    overlaps_partly: u64,
}

impl Job {
    /// With just the arithmetic set.
    fn new(primitive: Primitive, combine: Option<&Combine>) -> Self {
        use Primitive::{I8, I16, I32, I64};
        let bits = 8 * primitive.size() as u64;
        let mut job = Self {
            op: combine.map_or(Op::Replace, Combine::op).code().into(),
            family: u64::from(primitive.is_float()) + 2 * u64::from(primitive.is_complex()),
            element_bits: bits,
            sign_bit: if matches!(primitive, I8 | I16 | I32 | I64) { 1 << (bits - 1) } else { 0 },
            ..Self::zeroed()
        };
        if let Some(scale) = combine.and_then(Combine::scale) {
            job.op = SCALED_SUM.into();
            bytemuck::bytes_of_mut(&mut job.scale)[..scale.len()].copy_from_slice(scale);
        }
        job
    }
}

#[derive(Clone, Copy)]
enum Operand<'a> {
    Spread(Placed<'a>),
    /// Starts at the range's first element.
    Packed(&'a Memory),
}

/// A side as the kernel gets it.
struct Bound<'a> {
    allocation: &'a Allocation,
    described: Described,
}

impl<'a> Operand<'a> {
    /// `bytes` is a range of the packed data that is not empty and is within the layout.
    fn bind(self, device: &Device, bytes: &Range<usize>) -> Result<Bound<'a>> {
        Ok(match self {
            Self::Spread(Placed { memory, base, layout }) => {
                let (allocation, start) = memory.at(device, 0, 0)?;
                let base = base.wrapping_add(start as i64);
                Bound { allocation, described: Described::new(device, layout, base)? }
            }
            Self::Packed(memory) => {
                let (allocation, start) = memory.at(device, 0, bytes.len())?;
                let origin = start as i64 - bytes.start as i64;
                Bound { allocation, described: Described::contiguous(origin) }
            }
        })
    }
}

impl Bound<'_> {
    /// A number whose lowest set bit is the widest access that is aligned in every block.
    fn alignment(&self, first: usize) -> u64 {
        let Described { place, grain, kind, .. } = &self.described;
        let origin = (self.allocation.address_bits as u64).wrapping_add(place.origin as u64);
        match kind {
            Contiguous => origin.wrapping_add(first as u64),
            _ => origin | grain | first as u64,
        }
    }

    fn table(&self) -> Value<'_> {
        self.or_unused(self.described.table.as_deref())
    }

    /// A parameter that the kernel will not read still needs some buffer.
    fn or_unused<'a>(&'a self, table: Option<&'a Table>) -> Value<'a> {
        let allocation = table.and_then(|table| table.allocation.as_ref());
        Value::Memory(allocation.unwrap_or(self.allocation), 0)
    }
}

/// Any of the operations, not yet checked.
pub(crate) struct Transfer<'a> {
    target: Operand<'a>,
    source: Operand<'a>,
    /// One of the sides.
    spread: Placed<'a>,
    range: Range<usize>,
    combine: Option<&'a Combine>,
    previous: Option<&'a Memory>,
    /// Whether to stop once the kernel and the tables are ready.
    rehearses: bool,
}

impl<'a> Transfer<'a> {
    pub fn between(spread: Placed<'a>, source: Placed<'a>, range: Range<usize>) -> Self {
        let (target, source) = (Operand::Spread(spread), Operand::Spread(source));
        Self { target, source, spread, range, combine: None, previous: None, rehearses: false }
    }

    pub fn pack(packed: &'a Memory, source: Placed<'a>, range: Range<usize>) -> Self {
        Self { target: Operand::Packed(packed), ..Self::between(source, source, range) }
    }

    pub fn unpack(target: Placed<'a>, packed: &'a Memory, range: Range<usize>) -> Self {
        Self { source: Operand::Packed(packed), ..Self::between(target, target, range) }
    }

    pub fn combining(self, combine: &'a Combine) -> Self {
        Self { combine: Some(combine), ..self }
    }

    pub fn fetching(self, previous: &'a Memory) -> Self {
        Self { previous: Some(previous), ..self }
    }

    pub fn rehearsing(self) -> Self {
        Self { rehearses: true, ..self }
    }

    pub fn run(self, queue: &Queue) -> Result<()> {
        self.run_shaped(queue, queue.device().shape())
    }

    fn check(&self, device: &Device) -> Result<()> {
        for side in [self.target, self.source] {
            if let Operand::Spread(placed) = side {
                check_types(self.spread.layout.primitive(), placed.layout.primitive())?;
                placed.check(device, &self.range)?;
            }
        }
        self.combine.map_or(Ok(()), |combine| self.spread.check_combine(combine))
    }

    pub fn run_shaped(self, queue: &Queue, shape: Shape) -> Result<()> {
        let (device, primitive) = (queue.device(), self.spread.layout.primitive());
        self.check(device)?;
        if self.range.is_empty() {
            return Ok(());
        }
        let bytes = self.range.start * primitive.size()..self.range.end * primitive.size();
        let (to, from) = (self.target.bind(device, &bytes)?, self.source.bind(device, &bytes)?);
        let previous =
            self.previous.map(|it| Operand::Packed(it).bind(device, &bytes)).transpose()?;
        let links = match self.target {
            Operand::Spread(placed) => chains(device, placed.layout)?,
            Operand::Packed(_) => None,
        };
        let mut job = Job::new(primitive, self.combine);
        let mode = match links {
            Some(_) => Mode::Chain,
            None if previous.is_none() && job.op == Op::Replace.code().into() => Mode::Move,
            None => Mode::Combine,
        };
        let kinds = (to.described.kind, from.described.kind);
        // The driver's copy is wide at any alignment, but refuses to overlap.
        let apart = to.allocation.object.handle() != from.allocation.object.handle();
        if mode == Mode::Move && kinds == (Contiguous, Contiguous) && apart {
            let start = |side: &Bound| (side.described.place.origin + bytes.start as i64) as usize;
            let (to, from) = ((to.allocation, start(&to)), (from.allocation, start(&from)));
            // SAFETY: `Placed::new` or `bind` checked each side's bounds.
            return unsafe { device.driver().copy(queue.object(), to, from, bytes.len()) };
        }

        let sides = [&to, &from].into_iter().chain(&previous);
        let bits = sides.fold(bytes.len() as u64, |bits, side| bits | side.alignment(bytes.start));
        let aligned = 1 << (bits | shape.width() as u64).trailing_zeros();
        let width = match mode {
            Mode::Move => aligned,
            Mode::Combine => primitive.size().max(aligned),
            Mode::Chain => primitive.size(),
        };
        (job.width, job.access) = (width as u64, aligned.min(width) as u64);
        if let Some(previous) = &previous {
            (job.fetches, job.previous_origin) = (1, previous.described.place.origin);
        }
        if let Some(links) = &links {
            (job.wide_links, job.overlaps_partly) =
                (links.wide.into(), links.overlaps_partly.into());
        }

        let variant = Variant::new(mode, kinds, shape.work());
        let function = device.transfer_function(variant)?;
        if self.rehearses {
            return Ok(());
        }
        let size = shape.group_size().min(function.largest_group);
        for first in bytes.clone().step_by(MAX_UNITS * width) {
            let units = MAX_UNITS.min((bytes.end - first) / width);
            job.first = if mode == Mode::Chain { first / width } else { first } as u64;
            job.units = units as u64;
            let arguments = [
                Value::Memory(to.allocation, 0),
                to.table(),
                Value::Bytes(bytes_of(&to.described.place)),
                Value::Memory(from.allocation, 0),
                from.table(),
                Value::Bytes(bytes_of(&from.described.place)),
                Value::Memory(previous.as_ref().unwrap_or(&to).allocation, 0),
                to.or_unused(links.as_deref()),
                Value::Bytes(bytes_of(&job)),
            ];
            let groups = units.div_ceil(size * variant.work);
            // SAFETY: these are the parameters in `simt/transfer.h`. The kernel touches only the
            // range's bytes, whose bounds `Placed::new` or `bind` checked, and the tables.
            unsafe { device.driver().launch(queue.object(), &function, groups, size, &arguments) }?;
        }
        Ok(())
    }
}

impl Device {
    fn transfer_function(&self, variant: Variant) -> Result<Arc<Function>> {
        let functions = &self.0.transfer_functions;
        if let Some(function) = lock(functions).get(&variant) {
            return Ok(function.clone());
        }
        // Unlocked meanwhile, so that other threads' transfers do not wait for the compiler.
        let function = Arc::new(self.function(&variant.source(), "transfer")?);
        Ok(lock(functions).entry(variant).or_insert(function).clone())
    }
}

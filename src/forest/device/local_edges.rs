//! The values of the edges within a rank, between an exchange's begin and its end.

use sateen_datatype::{Layout, Primitive};
use sateen_device::raw::{Event, Memory, Placed, Staging};
use sateen_device::{Device, Queue};
use sateen_transport::Result;

use crate::forest::parts::reserve;

/// They are packed where their source lay, and move only if their target lies elsewhere.
pub(in crate::forest) struct LocalEdges {
    pub(in crate::forest) packed: Vec<u8>,
    /// If there is one, it holds them in place of `packed`.
    pub(in crate::forest) scratch: Option<Box<Scratch>>,
}

impl LocalEdges {
    #[inline]
    pub(in crate::forest) fn on_host(packed: Vec<u8>) -> Self {
        Self { packed, scratch: None }
    }

    #[inline]
    pub(in crate::forest) fn bring_to_host(&mut self) -> Result<&[u8]> {
        if let Some(scratch) = &self.scratch {
            scratch.download(&mut self.packed)?;
        }
        Ok(&self.packed)
    }

    pub(super) fn on(&mut self, device: &Device) -> Option<&mut Scratch> {
        self.scratch.as_deref_mut().filter(|scratch| scratch.memory.device() == device)
    }
}

/// Packed values on a device. Queues take turns with it.
pub(in crate::forest) struct Scratch {
    memory: Memory,
    bytes: usize,
    last_use: Option<(Queue, Event)>,
}

impl Scratch {
    /// One for `bytes`, from among the `spare` if one will do.
    pub(super) fn new(device: &Device, bytes: usize, spare: &mut Vec<Self>) -> Result<Box<Self>> {
        let fits = |it: &Self| it.memory.device() == device && it.memory.len() >= bytes;
        if let Some(place) = spare.iter().position(fits) {
            return Ok(Box::new(Self { bytes, ..spare.swap_remove(place) }));
        }
        // It takes the place of one that is too small.
        if let Some(place) = spare.iter().position(|it| it.memory.device() == device) {
            spare.swap_remove(place);
        }
        Ok(Box::new(Self { memory: Memory::zeroed(device, bytes)?, bytes, last_use: None }))
    }

    /// Has `work` use the memory in `queue`, after its earlier uses.
    pub(super) fn use_on(
        &mut self,
        queue: &Queue,
        work: impl FnOnce(&Memory) -> Result<()>,
    ) -> Result<()> {
        if let Some((_, event)) = &self.last_use {
            event.precede(queue)?;
        }
        let outcome = work(&self.memory);
        self.last_use = Some((queue.clone(), Event::record(queue)?));
        outcome
    }

    fn download(&self, packed: &mut Vec<u8>) -> Result<()> {
        packed.clear();
        let Some((queue, _)) = &self.last_use else { return Ok(()) };
        reserve(packed, self.bytes)?;
        let all = Layout::contiguous(Primitive::U8, self.bytes)?;
        let source = Placed::new(&self.memory, 0, &all)?;
        Staging::lease(queue.device())?.read(queue, source, 0..self.bytes, |_, chunk| {
            packed.extend_from_slice(chunk);
            Ok(())
        })
    }
}

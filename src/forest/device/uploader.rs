//! Gathers packed bytes in pinned chunks as they arrive, and sends each full one on to a device.

use std::ops::Range;

use sateen_datatype::{Combine, Layout};
use sateen_device::Queue;
use sateen_device::raw::{Lease, Placed, Staging};
use sateen_transport::{Error, Result};

use crate::buffer::locate::DeviceAddress;

pub(super) struct Uploader<'a> {
    queue: &'a Queue,
    target: Placed<'a>,
    combine: Option<&'a Combine>,
    /// Leased when the first byte comes.
    staging: Option<Lease>,
    /// The packed bytes that wait in the next chunk.
    waiting: Range<usize>,
}

impl<'a> Uploader<'a> {
    pub(super) fn new(
        at: &'a DeviceAddress,
        layout: &'a Layout,
        combine: Option<&'a Combine>,
    ) -> Result<Self> {
        let (queue, target) = (&at.queue, at.place(layout)?);
        Ok(Self { queue, target, combine, staging: None, waiting: 0..0 })
    }

    /// Takes whole elements from the packed byte `first` on. A neighbour's refusal leaves a gap.
    pub(super) fn put(&mut self, first: usize, mut bytes: &[u8]) -> Result<()> {
        if first != self.waiting.end {
            self.flush()?;
            self.waiting = first..first;
        }
        while !bytes.is_empty() {
            let staging = match &mut self.staging {
                Some(staging) => staging,
                none => none.insert(Staging::lease(self.queue.device())?),
            };
            let room = &mut staging.next_chunk()?[self.waiting.len()..];
            let (now, later) = bytes.split_at(bytes.len().min(room.len()));
            room[..now.len()].copy_from_slice(now);
            (self.waiting.end, bytes) = (self.waiting.end + now.len(), later);
            if now.len() == room.len() {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Queues what waits. It does not wait for the device.
    pub(super) fn flush(&mut self) -> Result<()> {
        let (Range { start, end }, size) =
            (self.waiting.clone(), self.target.layout().primitive().size());
        self.waiting = end..end;
        let Some(staging) = &mut self.staging else { return Ok(()) };
        let filled = |_, _: &mut [u8]| Ok::<(), Error>(());
        staging.write(self.queue, self.target, start / size..end / size, self.combine, filled)
    }
}

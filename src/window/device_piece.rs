//! A rank's piece of a window, on a device. The owner queues a kernel for each chunk that arrives.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use sateen_datatype::{Combine, Element, Layout};
use sateen_device::raw::{Memory, Placed, Staging, check_combine};
use sateen_device::{Buffer, Queue};
use sateen_transport::{Action, DeviceMemory, Error, ErrorKind, Result, Segment};

struct DevicePiece {
    queue: Queue,
    memory: Memory,
    /// Set once a write is lost, so that no later signal says that it has landed.
    poison: OnceLock<Error>,
}

/// A segment that keeps `buffer` alive.
pub(super) fn segment_of<T: Element>(buffer: &Buffer<T>) -> Segment {
    let (queue, memory) = (buffer.queue().clone(), buffer.memory().clone());
    let bytes = memory.len();
    Segment::on_device(Arc::new(DevicePiece { queue, memory, poison: OnceLock::new() }), bytes)
}

impl DevicePiece {
    /// Runs a step that changes the memory, unless an earlier one has failed.
    fn change(&self, step: impl FnOnce() -> Result<()>) -> Result<()> {
        self.check().and_then(|()| step()).inspect_err(|error| {
            let message = format_args!("a write to this device memory was lost: {error}");
            self.poison.get_or_init(|| Error::new(ErrorKind::Poisoned, message));
        })
    }

    fn check(&self) -> Result<()> {
        self.poison.get().cloned().map_or(Ok(()), Err)
    }

    fn read(&self, place: Placed, range: Range<usize>, mut packed: &mut [u8]) -> Result<()> {
        Staging::lease(self.queue.device())?.read(&self.queue, place, range, |_, chunk| {
            let (front, rest) = std::mem::take(&mut packed).split_at_mut(chunk.len());
            front.copy_from_slice(chunk);
            packed = rest;
            Ok(())
        })
    }

    fn write(
        &self,
        place: Placed,
        range: Range<usize>,
        mut packed: &[u8],
        combine: Option<&Combine>,
    ) -> Result<()> {
        Staging::lease(self.queue.device())?.write(
            &self.queue,
            place,
            range,
            combine,
            |_, chunk| {
                let front;
                (front, packed) = packed.split_at(chunk.len());
                chunk.copy_from_slice(front);
                Ok(())
            },
        )
    }
}

impl DeviceMemory for DevicePiece {
    fn apply(
        &self,
        action: &Action,
        (offset, layout): (usize, &Layout),
        range: Range<usize>,
        (operands, previous): (&[u8], &mut [u8]),
    ) -> Result<()> {
        let place = Placed::new(&self.memory, offset as i64, layout)?;
        if let Action::Accumulate(combine) | Action::Fetch(combine) = action {
            check_combine(self.queue.device(), combine)?;
        }
        self.check()?;
        match action {
            Action::Put => self.change(|| self.write(place, range, operands, None)),
            Action::Accumulate(by) => self.change(|| self.write(place, range, operands, Some(by))),
            Action::Get | Action::Read => self.read(place, range, previous),
            Action::Fetch(by) => self.change(|| {
                let mut staging = Staging::lease(self.queue.device())?;
                Ok(staging.fetch_accumulate(&self.queue, place, operands, previous, range, by)?)
            }),
            Action::CompareSwap(expected) => {
                self.read(place, range.clone(), previous)?;
                match expected.starts_with(previous) {
                    true => self.change(|| self.write(place, range, operands, None)),
                    false => Ok(()),
                }
            }
        }
    }

    fn synchronize(&self) -> Result<()> {
        self.change(|| Ok(self.queue.finish()?))
    }
}

#[cfg(test)]
mod tests {
    use sateen_datatype::Primitive;
    use sateen_device::Device;

    use super::*;

    #[test]
    fn nothing_follows_a_lost_write() {
        let queue = Device::open("opencl").unwrap().queue().unwrap();
        let memory = queue.buffer::<u8>(1).unwrap().memory().clone();
        let piece = DevicePiece { queue, memory, poison: OnceLock::new() };
        let byte = Layout::contiguous(Primitive::U8, 1).unwrap();
        piece.apply(&Action::Put, (0, &byte), 0..1, (&[1], &mut [])).unwrap();
        piece.change(|| Err(Error::new(ErrorKind::System, "no room for a table"))).unwrap_err();
        let signal = piece.apply(&Action::Put, (0, &byte), 0..1, (&[2], &mut []));
        let read = piece.apply(&Action::Get, (0, &byte), 0..1, (&[], &mut [0]));
        for error in [signal.unwrap_err(), read.unwrap_err(), piece.synchronize().unwrap_err()] {
            assert!(error.kind() == ErrorKind::Poisoned && error.to_string().contains("no room"));
        }
    }
}

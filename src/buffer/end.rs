//! One end of a transfer that involves a device. Either kind gives and takes packed chunks.

use std::ops::Range;

use sateen_datatype::{Combine, Layout, raw};
use sateen_device::raw::{Placed, Staging};
use sateen_transport::Result;

use super::locate::DeviceAddress;

/// The elements of a layout, checked against their memory.
pub(crate) enum End<'a> {
    Host(*mut u8, &'a Layout),
    Device(DeviceAddress, &'a Layout),
}

impl DeviceAddress {
    pub(crate) fn place<'a>(&'a self, layout: &'a Layout) -> Result<Placed<'a>> {
        Ok(Placed::new(&self.memory, self.base, layout)?)
    }
}

impl End<'_> {
    /// Hands `take` the packed bytes of `range`, a chunk at a time. A device packs after the work
    /// in its queue, and runs ahead of `take`.
    ///
    /// # Safety
    /// Host memory is readable.
    pub(crate) unsafe fn read(
        &self,
        range: Range<usize>,
        mut take: impl FnMut(Range<usize>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Device(at, layout) => {
                Staging::lease(at.queue.device())?.read(&at.queue, at.place(layout)?, range, take)
            }
            Self::Host(start, layout) => in_chunks(layout, range, |piece, packed| {
                // SAFETY: as the caller promises, and the chunk has the piece's size.
                unsafe { raw::pack(packed.as_mut_ptr(), *start, layout, piece.clone()) };
                take(piece, packed)
            }),
        }
    }

    /// Has `fill` give the packed bytes of `range`, a chunk at a time, and stores or combines them.
    /// A device goes on with that in its queue, while the next chunk is filled and after the return.
    ///
    /// # Safety
    /// Host memory is writable, and `combine` is for the layout's type.
    pub(crate) unsafe fn write(
        &self,
        range: Range<usize>,
        combine: Option<&Combine>,
        mut fill: impl FnMut(Range<usize>, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Device(at, layout) => Staging::lease(at.queue.device())?.write(
                &at.queue,
                at.place(layout)?,
                range,
                combine,
                fill,
            ),
            Self::Host(start, layout) => in_chunks(layout, range, |piece, packed| {
                fill(piece.clone(), packed)?;
                // SAFETY: as the caller promises, and the chunk has the piece's size.
                unsafe {
                    match combine {
                        Some(by) => {
                            raw::accumulate_packed(*start, layout, packed.as_ptr(), piece, by)
                        }
                        None => raw::unpack(*start, layout, packed.as_ptr(), piece),
                    }
                }
                Ok(())
            }),
        }
    }

    /// Waits until what [`write`](Self::write) stored is in place.
    pub(crate) fn finish(&self) -> Result<()> {
        match self {
            Self::Device(at, _) => Ok(at.queue.finish()?),
            Self::Host(..) => Ok(()),
        }
    }
}

/// Cuts as a device's staging does, so that a chunk that one end gives is one that the other takes.
fn in_chunks(
    layout: &Layout,
    range: Range<usize>,
    mut each: impl FnMut(Range<usize>, &mut [u8]) -> Result<()>,
) -> Result<()> {
    let size = layout.primitive().size();
    let step = Staging::CHUNK_BYTES / size;
    let mut chunk = vec![0; range.len().min(step) * size];
    range.clone().step_by(step).try_for_each(|first| {
        let piece = first..range.end.min(first + step);
        each(piece.clone(), &mut chunk[..piece.len() * size])
    })
}

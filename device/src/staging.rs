//! Moves packed bytes between a layout on a device and the host, through a ring of pinned chunks,
//! so that the device works on some chunks while the caller handles another.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Mutex;

use sateen_datatype::{Combine, Op};

use crate::transfer::{self, Placed};
use crate::{Device, Error, Queue, Result, chunk::Chunk, error::error, lock, memory::Memory};

/// Those that are not leased, of every device.
static KEPT: Mutex<Vec<Staging>> = Mutex::new(Vec::new());

/// A few pinned chunks, each with device memory to pack into. It works with any queue of its
/// device. Making one is slow, so keep it, or [`lease`](Self::lease) it.
///
/// Each call checks its arguments before it moves anything, and stops at its closure's first error.
/// The closures get a range of the layout's elements and exactly their packed bytes, in order.
pub struct Staging {
    slots: Vec<Slot>,
    chunk_bytes: usize,
    /// The slot that has rested longest.
    next: usize,
}

/// The chunk stays busy for as long as queued work uses either half.
struct Slot {
    chunk: Chunk,
    /// Twice the chunk's size: packed data, and then the values that a fetch met.
    scratch: Memory,
}

impl Staging {
    /// A chunk size that hides the cost of a launch and a copy on a PCIe link.
    pub const CHUNK_BYTES: usize = 1 << 20;
    /// One chunk with the caller, one on the link, and one being packed.
    pub const CHUNKS: usize = 3;

    /// `chunks` chunks of `chunk_bytes`, a multiple of 16.
    pub fn new(device: &Device, chunk_bytes: usize, chunks: usize) -> Result<Staging> {
        if chunks == 0 || chunk_bytes == 0 || !chunk_bytes.is_multiple_of(16) {
            return Err(error!(
                Argument,
                "staging needs chunks of a multiple of 16 bytes, not {chunks} of {chunk_bytes}"
            ));
        }
        let slot = |_| {
            let scratch = Memory::zeroed(device, chunk_bytes.saturating_mul(2))?;
            Ok(Slot { chunk: Chunk::new(device, chunk_bytes)?, scratch })
        };
        Ok(Self { slots: (0..chunks).map(slot).collect::<Result<_>>()?, chunk_bytes, next: 0 })
    }

    /// One of the device's own, of the usual sizes. It makes more if all are in use, so a thread
    /// may hold one to send and one to receive.
    pub fn lease(device: &Device) -> Result<Lease> {
        // One that is still busy may be waiting behind another queue's long kernel.
        const MAX_BUSY: usize = 4;
        let mut kept = lock(&KEPT);
        let own: Vec<_> = (0..kept.len()).filter(|&at| kept[at].device() == device).collect();
        let is_idle = |&at: &usize| kept[at].slots.iter().all(|it| it.chunk.is_idle() == Ok(true));
        let index = own.iter().copied().rfind(is_idle).or((own.len() >= MAX_BUSY).then(|| own[0]));
        let found = index.map(|index| kept.remove(index));
        drop(kept);
        let staging =
            found.map_or_else(|| Self::new(device, Self::CHUNK_BYTES, Self::CHUNKS), Ok)?;
        Ok(Lease(staging))
    }

    fn device(&self) -> &Device {
        self.slots[0].scratch.device()
    }

    /// Packs `range` of `source` after the work in `queue`, and hands each chunk to `take` while
    /// the next ones are on their way.
    pub fn read<E: From<Error>>(
        &mut self,
        queue: &Queue,
        source: Placed,
        range: Range<usize>,
        mut take: impl FnMut(Range<usize>, &[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let pieces = self.pieces(queue, source, range)?;
        let (mut ahead, mut oldest) = (pieces.clone(), self.next);
        for piece in ahead.by_ref().take(self.slots.len()) {
            self.advance()?.start_read(queue, source, piece)?;
        }
        for piece in pieces {
            let bytes = source.bytes_in(&piece);
            take(piece, &self.slots[oldest].chunk.bytes()?[..bytes])?;
            oldest = (oldest + 1) % self.slots.len();
            if let Some(piece) = ahead.next() {
                self.advance()?.start_read(queue, source, piece)?;
            }
        }
        Ok(())
    }

    /// The chunk that the next [`write`](Self::write) hands out first, for filling ahead of it.
    pub fn next_chunk(&mut self) -> Result<&mut [u8]> {
        self.slots[self.next].chunk.bytes()
    }

    /// Has `fill` fill each chunk, and queues its way into `range` of `target`: by `combine`, or
    /// else replacing. Returns without waiting for the last chunks; later work in `queue` sees them.
    pub fn write<E: From<Error>>(
        &mut self,
        queue: &Queue,
        target: Placed,
        range: Range<usize>,
        combine: Option<&Combine>,
        mut fill: impl FnMut(Range<usize>, &mut [u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        combine.map_or(Ok(()), |combine| target.check_combine(combine))?;
        let combine = combine.filter(|combine| combine.op() != Op::Replace);
        for piece in self.pieces(queue, target, range)? {
            let (slot, bytes) = (self.advance()?, target.bytes_in(&piece));
            fill(piece.clone(), &mut slot.chunk.bytes()?[..bytes])?;
            slot.start_write(queue, target, piece, combine)?;
        }
        Ok(())
    }

    /// Combines `operands`, the packed bytes of `range`, into `target`, fills `previous` with the
    /// value that each met, and waits.
    pub fn fetch_accumulate(
        &mut self,
        queue: &Queue,
        target: Placed,
        operands: &[u8],
        previous: &mut [u8],
        range: Range<usize>,
        combine: &Combine,
    ) -> Result<()> {
        target.check_combine(combine)?;
        let (pieces, half) = (self.pieces(queue, target, range.clone())?, self.chunk_bytes);
        let bytes = target.bytes_in(&range);
        if operands.len() != bytes || previous.len() != bytes {
            let (operands, previous) = (operands.len(), previous.len());
            return Err(error!(
                Mismatch,
                "a fetch of {bytes} bytes has {operands} of operands and {previous} for results"
            ));
        }
        let parts = operands.chunks(half).zip(previous.chunks_mut(half));
        for (piece, (operands, previous)) in pieces.zip(parts) {
            let (Slot { chunk, scratch }, bytes) = (self.advance()?, operands.len());
            let met = scratch.slice(half..half + bytes)?;
            chunk.bytes()?[..bytes].copy_from_slice(operands);
            chunk.upload(queue, scratch, 0, bytes)?;
            transfer::fetch_accumulate(queue, target, scratch, &met, piece, combine)?;
            chunk.download(queue, &met, 0, bytes)?;
            previous.copy_from_slice(&chunk.bytes()?[..bytes]);
        }
        Ok(())
    }

    /// Checks a call, and cuts its range into chunks.
    fn pieces(
        &self,
        queue: &Queue,
        placed: Placed,
        range: Range<usize>,
    ) -> Result<impl Iterator<Item = Range<usize>> + Clone + use<>> {
        queue.device().check_owns("staging", self.device())?;
        placed.check(queue.device(), &range)?;
        let (step, end) = (self.chunk_bytes / placed.layout().primitive().size(), range.end);
        Ok(range.step_by(step).map(move |start| start..end.min(start + step)))
    }

    /// The next slot, once it is free.
    fn advance(&mut self) -> Result<&mut Slot> {
        let index = self.next;
        self.next = (index + 1) % self.slots.len();
        self.slots[index].chunk.bytes()?;
        Ok(&mut self.slots[index])
    }
}

/// A [`Staging`] that goes back to its device when dropped, without waiting for queued work.
pub struct Lease(Staging);

impl Deref for Lease {
    type Target = Staging;

    fn deref(&self) -> &Staging {
        &self.0
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Staging {
        &mut self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let staging = Staging { slots: std::mem::take(&mut self.0.slots), ..self.0 };
        lock(&KEPT).push(staging);
    }
}

impl Slot {
    fn start_read(&mut self, queue: &Queue, source: Placed, piece: Range<usize>) -> Result<()> {
        let bytes = source.bytes_in(&piece);
        if let Some(offset) = source.contiguous_offset(piece.start) {
            return self.chunk.download(queue, source.memory(), offset, bytes);
        }
        transfer::pack(queue, &self.scratch, source, piece)?;
        self.chunk.download(queue, &self.scratch, 0, bytes)
    }

    fn start_write(
        &mut self,
        queue: &Queue,
        target: Placed,
        piece: Range<usize>,
        combine: Option<&Combine>,
    ) -> Result<()> {
        let bytes = target.bytes_in(&piece);
        if let (None, Some(offset)) = (combine, target.contiguous_offset(piece.start)) {
            return self.chunk.upload(queue, target.memory(), offset, bytes);
        }
        self.chunk.upload(queue, &self.scratch, 0, bytes)?;
        match combine {
            Some(how) => transfer::accumulate_packed(queue, target, &self.scratch, piece, how),
            None => transfer::unpack(queue, target, &self.scratch, piece),
        }?;
        self.chunk.hold_for(queue)
    }
}

//! Vector transfers. Each run of segments in one allocation becomes one pair of lists.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use sateen::Shape;

use super::{Transfer, elements};
use crate::boundary::Status;
use crate::call::{Result, array, natural};
use crate::completion::Handle;
use crate::memory::table::{self, Piece};

/// An `armci_giov_t`.
#[repr(C)]
struct Vector {
    from: *const *mut u8,
    to: *const *mut u8,
    bytes: c_int,
    count: c_int,
}

/// The segments that wait to go together. A thread keeps the memory for its next call.
#[derive(Default)]
struct Run {
    /// The segments' lengths in elements; one entry for as long as they are all equal.
    blocks: Vec<usize>,
    /// The local addresses themselves, and the offsets in the piece.
    local: Vec<i64>,
    remote: Vec<i64>,
}

thread_local! {
    static SPARE: Cell<Run> = Cell::default();
}

transfers! {
    segments(vectors: *const Vector, count: c_int)
    blocking: ARMCI_PutV, ARMCI_GetV, ARMCI_AccV;
    nonblocking: ARMCI_NbPutV, ARMCI_NbGetV, ARMCI_NbAccV;
}

impl Transfer {
    /// # Safety
    /// ARMCI's contract.
    unsafe fn segments(&self, vectors: *const Vector, count: c_int) -> Result<()> {
        let mut run = SPARE.try_with(Cell::take).unwrap_or_default();
        let mut piece: Option<Piece<'_>> = None;
        // SAFETY: as the caller promises.
        unsafe {
            let count = natural(count, "the number of vectors")?;
            for vector in array(vectors, count, "the array of vectors")? {
                let block = elements(vector.bytes, self.primitive())?;
                let count =
                    if block == 0 { 0 } else { natural(vector.count, "a vector's length")? };
                let (mut local, mut remote) = self.sides(
                    array(vector.from, count, "a vector's array of sources")?,
                    array(vector.to, count, "a vector's array of destinations")?,
                );
                while let Some(first) = remote.first() {
                    let holder = match piece {
                        Some(piece) if piece.holds(first.addr()) => piece,
                        left => {
                            left.map_or(Ok(()), |left| run.send(self, &left))?;
                            *piece.insert(table::find(self.rank, first.addr())?)
                        }
                    };
                    let taken = run.take_leading(block, local, remote, &holder)?;
                    (local, remote) = (&local[taken..], &remote[taken..]);
                }
            }
            piece.map_or(Ok(()), |piece| run.send(self, &piece))?;
        }
        // It fails only while the thread is ending.
        let _ = SPARE.try_with(|spare| spare.set(run));
        Ok(())
    }
}

impl Run {
    /// Adds the leading segments that lie in `piece`, and returns how many they are.
    fn take_leading(
        &mut self,
        block: usize,
        local: &[*mut u8],
        remote: &[*mut u8],
        piece: &Piece<'_>,
    ) -> Result<usize> {
        let count = remote.iter().take_while(|address| piece.holds(address.addr())).count();
        let (local, remote, earlier) = (&local[..count], &remote[..count], self.local.len());
        if local.iter().fold(false, |found, address| found | address.is_null()) {
            refuse!("a segment's local address is a null pointer");
        }
        self.local.extend(local.iter().map(|address| address.expose_provenance() as i64));
        self.remote.extend(remote.iter().map(|address| (address.addr() - piece.start) as i64));
        match self.blocks[..] {
            [] => self.blocks.push(block),
            [all] if all == block => {}
            [first, ..] => {
                self.blocks.resize(earlier, first);
                self.blocks.resize(earlier + count, block);
            }
        }
        Ok(count)
    }

    /// Starts the segments taken so far, and forgets them.
    ///
    /// # Safety
    /// ARMCI's contract.
    unsafe fn send(&mut self, transfer: &Transfer, piece: &Piece<'_>) -> Result<()> {
        let first = self.local[0];
        self.local.iter_mut().for_each(|address| *address = address.wrapping_sub(first));
        let base = std::ptr::with_exposed_provenance_mut(first as usize);
        let shape = Shape::iovec(&self.blocks, &self.local, &self.remote);
        shape.with_layouts(transfer.primitive(), |origin, target| {
            // SAFETY: as the caller promises.
            unsafe { transfer.start((base, origin), (piece, piece.start, target)) }
        })?;
        self.blocks.clear();
        self.local.clear();
        self.remote.clear();
        Ok(())
    }
}

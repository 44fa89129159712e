//! Untyped device memory, and plain copies.

use std::{ffi::c_void, fmt, ops::Range, sync::Arc};

use crate::driver::{Allocation, At, Object, Rows};
use crate::{Device, ErrorKind, Queue, Result, error::error};

/// A run of bytes on a device. Clones and slices share them. It may be dropped while queued work
/// still uses it, though on CUDA freeing it then waits for the device.
#[derive(Clone)]
pub struct Memory {
    allocation: Arc<Allocation>,
    device: Device,
    start: usize,
    bytes: usize,
}

impl Device {
    /// `bytes` that begin with `contents` and are otherwise zero, ready for any queue.
    pub(crate) fn allocate(&self, bytes: usize, contents: &[u8]) -> Result<Allocation> {
        let (info, queue) = (self.info(), &self.0.service_queue);
        let exhausted = |why: &dyn fmt::Display| {
            let (name, size) = (&info.name, info.memory);
            error!(Memory, "{name} cannot allocate {bytes} more bytes of its {size} ({why})")
        };
        if bytes as u64 > info.memory {
            return Err(exhausted(&"it is too small"));
        }
        let rounded = bytes.max(contents.len()).max(1).next_multiple_of(16);
        let allocate = || {
            let allocation = self.driver().allocate(queue, rounded)?;
            // SAFETY: the allocation is at least as long as `contents`.
            unsafe { self.upload_and_wait(queue, (&allocation, 0), contents) }.map(|()| allocation)
        };
        allocate()
            .map_err(|why| if why.kind() == ErrorKind::Memory { exhausted(&why) } else { why })
    }

    /// # Safety
    /// There is room for `bytes` at `to`.
    unsafe fn upload_and_wait(&self, queue: &Object, to: At, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            // SAFETY: the caller's contract, and the copy ends before `bytes` is given back.
            unsafe { self.driver().upload(queue, to, bytes.as_ptr(), bytes.len()) }?;
        }
        self.driver().finish(queue)
    }
}

impl Memory {
    /// New memory, already zeroed.
    pub fn zeroed(device: &Device, bytes: usize) -> Result<Memory> {
        let allocation = Arc::new(device.allocate(bytes, &[])?);
        Ok(Self { allocation, device: device.clone(), start: 0, bytes })
    }

    /// The whole allocation that a caller's device pointer or `cl_mem` names, with the size that
    /// the driver gives, and the pointer's offset in it. Null is empty memory.
    ///
    /// # Safety
    /// A `cl_mem` is live, and is retained. CUDA memory outlives the result and the work on it.
    pub unsafe fn wrap(device: &Device, handle: *mut c_void) -> Result<(Memory, usize)> {
        let (allocation, offset) = match handle.expose_provenance() {
            0 => (Allocation { object: Object::borrowed(0), bytes: 0, address_bits: 0 }, 0),
            // SAFETY: the caller's contract.
            handle => unsafe { device.driver().wrap(handle) }?,
        };
        let (bytes, allocation) = (allocation.bytes, Arc::new(allocation));
        Ok((Self { allocation, device: device.clone(), start: 0, bytes }, offset))
    }

    /// The device pointer of the first byte, or the `cl_mem` that holds it.
    pub fn handle(&self) -> *mut c_void {
        let offset =
            if self.device.info().backend == crate::Backend::Cuda { self.start } else { 0 };
        std::ptr::with_exposed_provenance_mut(self.allocation.object.handle() + offset)
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Its size in bytes.
    pub fn len(&self) -> usize {
        self.bytes
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// A part of it.
    pub fn slice(&self, bytes: Range<usize>) -> Result<Memory> {
        if bytes.start > bytes.end {
            return Err(error!(Argument, "the range {bytes:?} ends before it starts"));
        }
        let (_, start) = self.at(&self.device, bytes.start, bytes.len())?;
        Ok(Self { start, bytes: bytes.len(), ..self.clone() })
    }

    /// Where `bytes` from `offset` lie, if they are inside this memory and it is on `device`.
    pub(crate) fn at(&self, device: &Device, offset: usize, bytes: usize) -> Result<At<'_>> {
        device.check_owns("buffer", &self.device)?;
        if offset.checked_add(bytes).is_none_or(|end| end > self.bytes) {
            let (end, size) = (offset as u128 + bytes as u128, self.bytes);
            return Err(error!(Bounds, "bytes {offset}..{end} exceed a device buffer of {size}"));
        }
        Ok((&self.allocation, self.start + offset))
    }

    /// Copies `bytes` to `offset` after the work in `queue`, and waits.
    pub fn upload(&self, queue: &Queue, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = self.at(queue.device(), offset, bytes.len())?;
        // SAFETY: `at` checked the bounds.
        unsafe { self.device.upload_and_wait(queue.object(), to, bytes) }
    }

    /// Fills `bytes` from `offset` after the work in `queue`, and waits.
    pub fn download(&self, queue: &Queue, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (from, driver) = (self.at(queue.device(), offset, bytes.len())?, self.device.driver());
        if !bytes.is_empty() {
            // SAFETY: `at` checked the bounds, and the copy ends before `bytes` is given back.
            unsafe { driver.download(queue.object(), bytes.as_mut_ptr(), from, bytes.len()) }?;
        }
        queue.finish()
    }

    /// Queues the driver's own copy of all of `source` to the front. They must not overlap.
    pub fn copy_from(&self, queue: &Queue, source: &Memory) -> Result<()> {
        let (device, bytes) = (queue.device(), source.bytes);
        let (to, from) = (self.at(device, 0, bytes)?, source.at(device, 0, bytes)?);
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: `at` checked the bounds.
        unsafe { device.driver().copy(queue.object(), to, from, bytes) }
    }

    /// Queues the driver's own two-dimensional copy, to compare the kernels with.
    pub fn copy_rows_from(&self, queue: &Queue, source: &Memory, rows: Rows) -> Result<()> {
        if rows.count == 0 || rows.bytes == 0 {
            return Ok(());
        }
        if rows.bytes > rows.source_pitch.min(rows.target_pitch) {
            return Err(error!(Argument, "rows cannot be longer than their pitch: {rows:?}"));
        }
        let span = |pitch: usize| pitch.saturating_mul(rows.count - 1).saturating_add(rows.bytes);
        let to = self.at(queue.device(), 0, span(rows.target_pitch))?;
        let from = source.at(queue.device(), 0, span(rows.source_pitch))?;
        // SAFETY: `at` checked the bounds.
        unsafe { self.device.driver().copy_rows(queue.object(), to, from, rows) }
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes on {:?}", self.bytes, self.device)
    }
}

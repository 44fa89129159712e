//! Pinned host memory, which a device copies to and from while the host does other things.

use crate::driver::Object;
use crate::queue::Event;
use crate::{Device, Queue, Result, error::error, memory::Memory};

/// Pinned host bytes. The chunk remembers its last copy, and lends its bytes only once that ends.
pub struct Chunk {
    host: *mut u8,
    bytes: usize,
    busy_until: Option<Event>,
    _pinned: Object,
    device: Device,
}

// SAFETY: the chunk owns the memory at `host`, and any thread may call the driver.
unsafe impl Send for Chunk {}
// SAFETY: the memory is reached only through `&mut self`.
unsafe impl Sync for Chunk {}

impl Chunk {
    /// New zeroed bytes. Pinning is slow, so keep chunks for reuse.
    pub fn new(device: &Device, bytes: usize) -> Result<Chunk> {
        let pinned = device.driver().allocate_pinned(&device.0.service_queue, bytes.max(1));
        let (_pinned, host) = pinned.map_err(|why| {
            crate::Error::new(why.kind(), format_args!("cannot pin {bytes} host bytes: {why}"))
        })?;
        // SAFETY: the driver gave at least `bytes`.
        unsafe { host.write_bytes(0, bytes) };
        Ok(Self { host, bytes, busy_until: None, _pinned, device: device.clone() })
    }

    /// Whether [`bytes`](Self::bytes) would return at once.
    pub fn is_idle(&self) -> Result<bool> {
        self.busy_until.as_ref().map_or(Ok(true), Event::is_done)
    }

    /// Its bytes, once the last copy has ended.
    pub fn bytes(&mut self) -> Result<&mut [u8]> {
        if let Some(event) = &self.busy_until {
            event.wait()?;
            self.busy_until = None;
        }
        // SAFETY: the bytes are ours and initialised, and no copy is using them.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.host, self.bytes) })
    }

    /// Queues a copy of the first `bytes` to `offset` of `target`.
    pub fn upload(
        &mut self,
        queue: &Queue,
        target: &Memory,
        offset: usize,
        bytes: usize,
    ) -> Result<()> {
        let (to, driver) = (target.at(queue.device(), offset, bytes)?, queue.device().driver());
        // SAFETY: both sides were checked, and `copy` keeps the host's side until the end.
        self.copy(queue, bytes, |host| unsafe { driver.upload(queue.object(), to, host, bytes) })
    }

    /// Queues a copy of `bytes` from `offset` of `source` to the front.
    pub fn download(
        &mut self,
        queue: &Queue,
        source: &Memory,
        offset: usize,
        bytes: usize,
    ) -> Result<()> {
        let (from, driver) = (source.at(queue.device(), offset, bytes)?, queue.device().driver());
        // SAFETY: both sides were checked, and `copy` keeps the host's side until the end.
        self.copy(queue, bytes, |host| unsafe {
            driver.download(queue.object(), host, from, bytes)
        })
    }

    fn copy(
        &mut self,
        queue: &Queue,
        bytes: usize,
        start: impl FnOnce(*mut u8) -> Result<()>,
    ) -> Result<()> {
        queue.device().check_owns("pinned chunk", &self.device)?;
        if bytes > self.bytes {
            return Err(error!(Bounds, "{bytes} bytes exceed a pinned chunk of {}", self.bytes));
        }
        if bytes == 0 {
            return Ok(());
        }
        if let Some(earlier) = &self.busy_until {
            earlier.precede(queue)?;
        }
        start(self.host)?;
        self.hold_for(queue)
    }

    /// Keeps the chunk busy until the work now in `queue`, which follows its last copy, has ended.
    pub(crate) fn hold_for(&mut self, queue: &Queue) -> Result<()> {
        // With no event to wait for later, wait now.
        self.busy_until = Some(Event::record(queue).inspect_err(|_| _ = queue.finish())?);
        Ok(())
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        _ = self.bytes();
    }
}

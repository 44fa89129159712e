//! Memory registration, under whichever `mr_mode` bits the provider demands.

use super::Modes;
use super::{endpoint::Endpoint, object::Object};
use crate::buffer::{Allocation, Buffer};
use crate::{Error, Result, refuse};
use libfabric_sys as sys;
use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// How a peer names exposed memory: the remote address of a byte is `base` plus its offset.
#[derive(Clone, Copy, Debug, Default)]
pub struct RemoteKey {
    /// The provider's key.
    pub key: u64,
    /// The first byte's address, or 0 where the provider counts from the region's start.
    pub base: u64,
}

/// Names one exposure to the port that made it. It is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExposureId(u64);

/// Registered memory. It must be dropped before the domain is.
pub(super) struct Region(Object<sys::fid_mr>);

impl Region {
    pub fn descriptor(&self) -> *mut c_void {
        // SAFETY: the region is open.
        unsafe { (*self.0.as_ptr()).mem_desc }
    }

    fn key(&self) -> u64 {
        // SAFETY: the region is open.
        unsafe { (*self.0.as_ptr()).key }
    }
}

/// The long-lived regions of one endpoint.
pub(super) struct Registry {
    modes: Modes,
    exposures: HashMap<ExposureId, Region>,
    exposures_made: u64,
    /// By first byte. Holding the allocation lets a buffer be dropped anywhere, on any thread,
    /// without its registration outliving its memory.
    buffers: HashMap<*mut u8, (Region, Arc<Allocation>)>,
}

impl Registry {
    pub fn new(modes: Modes) -> Self {
        Self { modes, exposures: HashMap::new(), exposures_made: 0, buffers: HashMap::new() }
    }

    /// # Safety
    /// The memory stays mapped, and open to peers' reads and writes, until it is concealed.
    pub unsafe fn expose(
        &mut self,
        endpoint: &Endpoint,
        start: *mut u8,
        bytes: usize,
    ) -> Result<(ExposureId, RemoteKey)> {
        if start.is_null() || bytes == 0 {
            refuse!(Argument, "cannot expose {bytes} bytes at {start:p} to the fabric");
        }
        let access = sys::FI_REMOTE_READ | sys::FI_REMOTE_WRITE;
        // SAFETY: the caller's promise.
        let region = unsafe { self.register(endpoint, start, bytes, access) }?;
        let base = if self.modes.contains(Modes::MR_VIRT_ADDR) { start as u64 } else { 0 };
        let key = RemoteKey { key: region.key(), base };
        if key.key == sys::FI_KEY_NOTAVAIL {
            refuse!(Fabric, "the provider gave no key for {bytes} registered bytes");
        }
        self.exposures_made += 1;
        let id = ExposureId(self.exposures_made);
        self.exposures.insert(id, region);
        Ok((id, key))
    }

    pub fn conceal(&mut self, id: ExposureId) {
        self.exposures.remove(&id);
    }

    /// The descriptor to post `buffer` with. Registers it on first use, where that is demanded.
    #[inline]
    pub fn describe(&mut self, endpoint: &Endpoint, buffer: &Buffer) -> Result<*mut c_void> {
        if !self.modes.contains(Modes::MR_LOCAL) {
            return Ok(null_mut());
        }
        match self.buffers.get(&buffer.start()) {
            Some((region, _)) => Ok(region.descriptor()),
            None => self.register_buffer(endpoint, buffer),
        }
    }

    #[cold]
    fn register_buffer(&mut self, endpoint: &Endpoint, buffer: &Buffer) -> Result<*mut c_void> {
        // Let go of the buffers that were dropped instead of recycled.
        self.buffers.retain(|_, (_, allocation)| Arc::strong_count(allocation) > 1);
        let access = sys::FI_SEND | sys::FI_RECV | sys::FI_READ | sys::FI_WRITE;
        // SAFETY: the allocation is stored with the region, and dropped after it.
        let region = unsafe { self.register(endpoint, buffer.start(), buffer.capacity(), access) }?;
        let descriptor = region.descriptor();
        self.buffers.insert(buffer.start(), (region, buffer.allocation().clone()));
        Ok(descriptor)
    }

    /// # Safety
    /// The memory stays mapped, and fit for `access`, until the region is dropped.
    pub unsafe fn register(
        &self,
        endpoint: &Endpoint,
        start: *mut u8,
        bytes: usize,
        access: u64,
    ) -> Result<Region> {
        let (library, domain) = (endpoint.library(), endpoint.domain.as_ptr());
        // A random key may be taken, if the provider's keys are short.
        let mut attempts = 1..16;
        let region = loop {
            let key = self.requested_key(endpoint)?;
            // SAFETY: the caller's promise; the new region is ours.
            let opened = unsafe {
                Object::open(|out| {
                    sys::fi_mr_reg(domain, start.cast(), bytes, access, 0, key, 0, out, null_mut())
                })
            };
            match opened {
                Ok(region) => break region,
                Err(code) if code == -(sys::FI_ENOKEY as i32) && attempts.next().is_some() => {}
                Err(code) => {
                    let doing = format_args!("registering {bytes} bytes (is `ulimit -l` too low?)");
                    return Err(library.error("fi_mr_reg", code).during(doing));
                }
            }
        };
        if self.modes.contains(Modes::MR_ENDPOINT) {
            // SAFETY: both are open, in one domain.
            unsafe {
                library
                    .check("fi_mr_bind", sys::fi_bind(region.fid(), endpoint.as_ptr().cast(), 0))?;
                library.check("fi_mr_enable", sys::fi_enable(region.fid()))?;
            }
        }
        Ok(Region(region))
    }

    /// A key is all that stands between a stranger and exposed memory, so it is random.
    fn requested_key(&self, endpoint: &Endpoint) -> Result<u64> {
        if self.modes.contains(Modes::MR_PROV_KEY) {
            return Ok(0);
        }
        let mut key = [0; 8];
        let used = &mut key[..endpoint.info.key_bytes().clamp(1, 8)];
        rustix::io::retry_on_intr(|| {
            rustix::rand::getrandom(&mut *used, rustix::rand::GetRandomFlags::empty())
        })
        .map_err(|cause| Error::system("draw a random memory key", cause))?;
        Ok(u64::from_le_bytes(key))
    }

    /// Closes every region.
    pub fn clear(&mut self) {
        self.exposures.clear();
        self.buffers.clear();
    }
}

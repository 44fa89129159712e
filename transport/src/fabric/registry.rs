//! Memory registration, under whichever `mr_mode` bits the provider demands.

use super::pinning::check_pinning;
use super::{Limits, Modes};
use super::{object::Object, raw_endpoint::RawEndpoint};
use crate::buffer::{Allocation, Buffer};
use crate::host::{Mapping, random};
use crate::log::log;
use crate::rma::{LocalSegment, Registration, RemoteKey};
use crate::{Result, refuse};
use libfabric_sys as sys;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// A remote registration also serves transfers from and into its memory.
const REMOTE_ACCESS: u64 =
    sys::FI_REMOTE_READ | sys::FI_REMOTE_WRITE | sys::FI_READ | sys::FI_WRITE;

/// What must stay free of `ulimit -l` beside a window, in halves of what an endpoint pins: room for
/// more peers and messages, which have no other way. Beside a transfer, for a new context too.
const WINDOW_RESERVE: usize = 1;
const SPAN_RESERVE: usize = 4;

/// Names one remote registration to the endpoint that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RemoteRegistrationId {
    start: usize,
    registration: Registration,
}

/// Registered memory. It must be dropped before the domain is.
struct Region {
    object: Object<sys::fid_mr>,
    span: LocalSegment,
}

impl Region {
    fn descriptor(&self) -> *mut c_void {
        // SAFETY: the region is open.
        unsafe { (*self.object.as_ptr()).mem_desc }
    }

    fn key(&self) -> u64 {
        // SAFETY: the region is open.
        unsafe { (*self.object.as_ptr()).key }
    }
}

/// The remote registrations with one key. A provider's cache gives all that lies within an old registration
/// that one's key, and `ofi_rxm` keeps one record for each key, by which it admits atomics. To
/// open or close any region with the key loses that record.
#[derive(Default)]
struct Keyed {
    remote_registrations: Vec<RemoteRegistrationId>,
    /// A region over all of them, opened last to make the record again.
    record: Option<Region>,
}

/// The regions of one endpoint.
pub(super) struct Registry {
    modes: Modes,
    pins: bool,
    /// Each with the number of its users.
    regions: FxHashMap<Registration, (Region, usize)>,
    last: Registration,
    /// With the address just past each.
    remote_registrations: BTreeMap<RemoteRegistrationId, usize>,
    keys: FxHashMap<u64, Keyed>,
    /// By first byte. Holding the allocation lets a buffer be dropped anywhere, on any thread,
    /// without its registration outliving its memory.
    buffers: FxHashMap<*mut u8, (Registration, Arc<Allocation>)>,
    /// Something to register, once a remote registration has ended on a provider that pins.
    idle_byte: Option<Box<u8>>,
}

impl Registry {
    pub fn new(limits: &Limits) -> Self {
        let (regions, remote_registrations, keys, buffers) = Default::default();
        let (modes, pins, last) = (limits.modes, limits.pins, Registration::NONE);
        Self { modes, pins, regions, last, remote_registrations, keys, buffers, idle_byte: None }
    }

    /// # Safety
    /// The memory stays mapped, and open to peers' reads and writes, until it is deregistered.
    pub unsafe fn register_remote(
        &mut self,
        endpoint: &RawEndpoint,
        start: *mut u8,
        bytes: usize,
    ) -> Result<(RemoteRegistrationId, RemoteKey)> {
        if start.is_null() || bytes == 0 {
            refuse!(Argument, "cannot register {bytes} bytes at {start:p} with the fabric");
        }
        self.leave_room(endpoint, bytes, WINDOW_RESERVE)?;
        // SAFETY: the caller's promise.
        let region = unsafe { self.open(endpoint, LocalSegment { start, bytes }, REMOTE_ACCESS) }?;
        let base = if self.modes.contains(Modes::MR_VIRT_ADDR) { start as u64 } else { 0 };
        let key = RemoteKey { key: region.key(), base };
        if key.key == sys::FI_KEY_NOTAVAIL {
            refuse!(Fabric, "the provider gave no key for {bytes} registered bytes");
        }
        let id = RemoteRegistrationId { start: start.addr(), registration: self.keep(region) };
        self.remote_registrations.insert(id, start.addr() + bytes);
        let sharers = &mut self.keys.entry(key.key).or_default().remote_registrations;
        sharers.push(id);
        if sharers.len() > 1 {
            self.restore(endpoint, key.key);
        }
        Ok((id, key))
    }

    pub fn deregister_remote(&mut self, endpoint: &RawEndpoint, id: RemoteRegistrationId) {
        let region = self.remote_registrations.remove(&id).and(self.regions.get(&id.registration));
        let Some(key) = region.map(|(region, _)| region.key()) else { return };
        if let Some(mut keyed) = self.keys.remove(&key) {
            keyed.remote_registrations.retain(|&other| other != id);
            self.keys.extend((!keyed.remote_registrations.is_empty()).then_some((key, keyed)));
        }
        self.release(endpoint, id.registration);
        if self.pins {
            self.idle_byte.get_or_insert_default();
        }
    }

    /// Registers the caller's memory, or adds a user to the remote registration that it lies in.
    ///
    /// # Safety
    /// The registration is used only for memory that stays mapped, and fit for `access`.
    #[inline]
    pub unsafe fn register(
        &mut self,
        endpoint: &RawEndpoint,
        span: LocalSegment,
        access: u64,
    ) -> Result<Registration> {
        if !self.pins {
            return Ok(Registration::NONE);
        }
        let start = span.start.addr();
        let before = ..=RemoteRegistrationId { start, registration: self.last };
        if let Some((&RemoteRegistrationId { registration, .. }, &end)) =
            self.remote_registrations.range(before).next_back()
            && start + span.bytes <= end
        {
            self.share(registration);
            return Ok(registration);
        }
        self.leave_room(endpoint, span.bytes, SPAN_RESERVE)?;
        // SAFETY: the caller's promise.
        unsafe { self.open_local(endpoint, span, access) }
    }

    /// Adds a user.
    #[inline]
    pub fn share(&mut self, registration: Registration) {
        if let Some((_, users)) = self.regions.get_mut(&registration) {
            *users += 1;
        }
    }

    /// Takes a user away, and closes the region with the last.
    #[inline]
    pub fn release(&mut self, endpoint: &RawEndpoint, registration: Registration) {
        let Some((region, users)) = self.regions.get_mut(&registration) else { return };
        *users -= 1;
        if *users == 0 {
            let key = region.key();
            self.regions.remove(&registration);
            self.restore(endpoint, key);
        }
    }

    /// The descriptor to post registered memory with.
    #[inline]
    pub fn descriptor(&self, registration: Registration) -> *mut c_void {
        self.regions.get(&registration).map_or(null_mut(), |(region, _)| region.descriptor())
    }

    /// The descriptor to post `buffer` with. Registers it on first use, where memory is pinned.
    #[inline]
    pub fn describe(&mut self, endpoint: &RawEndpoint, buffer: &Buffer) -> Result<*mut c_void> {
        if !self.pins {
            return Ok(null_mut());
        }
        let registration = match self.buffers.get(&buffer.allocation().start()) {
            Some(&(registration, _)) => registration,
            None => self.register_allocation(endpoint, buffer.allocation())?,
        };
        Ok(self.descriptor(registration))
    }

    #[cold]
    fn register_allocation(
        &mut self,
        endpoint: &RawEndpoint,
        allocation: &Arc<Allocation>,
    ) -> Result<Registration> {
        // Let go of the buffers that were dropped instead of recycled.
        let unused = self.buffers.extract_if(|_, (_, held)| Arc::strong_count(held) == 1);
        for (_, (registration, _allocation)) in unused.collect::<Vec<_>>() {
            self.release(endpoint, registration);
        }
        let access = sys::FI_SEND | sys::FI_RECV | sys::FI_READ | sys::FI_WRITE;
        let span = LocalSegment { start: allocation.start(), bytes: allocation.bytes() };
        // SAFETY: the allocation is stored with the registration, and dropped after it.
        let registration = unsafe { self.open_local(endpoint, span, access) }?;
        self.buffers.insert(span.start, (registration, Arc::clone(allocation)));
        Ok(registration)
    }

    /// # Safety
    /// As for [`register`](Self::register).
    unsafe fn open_local(
        &mut self,
        endpoint: &RawEndpoint,
        span: LocalSegment,
        access: u64,
    ) -> Result<Registration> {
        // SAFETY: the caller's promise.
        let region = unsafe { self.open(endpoint, span, access) }?;
        self.restore(endpoint, region.key());
        Ok(self.keep(region))
    }

    fn leave_room(&self, endpoint: &RawEndpoint, bytes: usize, reserve: usize) -> Result<()> {
        let reserve = endpoint.info.family().pinned_bytes() / 2 * reserve;
        let check = || check_pinning(bytes.saturating_add(reserve));
        if reserve == 0 || check().is_ok() {
            return Ok(());
        }
        // A cache lets go of its idle regions only when a registration fails, as this one will.
        if let Ok(hole) = Mapping::reserve(1) {
            // SAFETY: the region is used for nothing.
            drop(unsafe {
                self.open(endpoint, LocalSegment { start: hole.start(), bytes: 1 }, sys::FI_READ)
            });
        }
        check()
    }

    /// Has the provider unpin the windows that have been unmapped. A cache does so only when it is
    /// next asked for something.
    pub fn unpin_unmapped(&mut self, endpoint: &RawEndpoint) {
        let Some(start) = self.idle_byte.as_deref_mut().map(std::ptr::from_mut) else { return };
        let span = LocalSegment { start, bytes: 1 };
        // SAFETY: the registration is used for nothing.
        if let Ok(made) = unsafe { self.open_local(endpoint, span, sys::FI_READ) } {
            self.release(endpoint, made);
        }
    }

    fn keep(&mut self, region: Region) -> Registration {
        self.last.0 += 1;
        self.regions.insert(self.last, (region, 1));
        self.last
    }

    /// Makes the provider's record of the remote registrations with `key` again; see [`Keyed`].
    fn restore(&mut self, endpoint: &RawEndpoint, key: u64) {
        let Some(mut keyed) = self.keys.remove(&key) else { return };
        keyed.record = None;
        let spans =
            || keyed.remote_registrations.iter().map(|id| self.regions[&id.registration].0.span);
        let start = spans().map(|span| span.start).min().unwrap_or(null_mut());
        let end = spans().map(|span| span.start.addr() + span.bytes).max().unwrap_or(0);
        let hull = LocalSegment { start, bytes: end - start.addr() };
        // SAFETY: the region is used for nothing, and peers reach through its key what they could.
        let opened = unsafe { self.open(endpoint, hull, REMOTE_ACCESS) };
        keyed.record = opened.inspect_err(|error| log!(debug, %error, "lost a key's record")).ok();
        // A cache that has dropped the old registration gives another key, which has its own record.
        if let Some(other) = keyed.record.take_if(|record| record.key() != key).map(|it| it.key()) {
            self.restore(endpoint, other);
        }
        self.keys.insert(key, keyed);
    }

    /// # Safety
    /// As for [`register`](Self::register).
    unsafe fn open(
        &self,
        endpoint: &RawEndpoint,
        span: LocalSegment,
        access: u64,
    ) -> Result<Region> {
        let (library, domain) = (endpoint.library(), endpoint.domain());
        let LocalSegment { start, bytes } = span;
        // A random key may be taken, and so may one from a cache, which the refusal frees.
        let mut attempts = 1..16;
        let object = loop {
            let key = self.requested_key(endpoint)?;
            // SAFETY: the caller's promise; the new region is ours.
            let opened = unsafe {
                Object::open(|out| {
                    sys::fi_mr_reg(domain, start.cast(), bytes, access, 0, key, 0, out, null_mut())
                })
            };
            match opened {
                Ok(object) => break object,
                Err(code) if code == -(sys::FI_ENOKEY as i32) && attempts.next().is_some() => {}
                Err(code) => {
                    return Err(endpoint.error(&format!("fi_mr_reg of {bytes} bytes"), code));
                }
            }
        };
        if self.modes.contains(Modes::MR_ENDPOINT) {
            // SAFETY: both are open, in one domain.
            unsafe {
                library
                    .check("fi_mr_bind", sys::fi_bind(object.fid(), endpoint.as_ptr().cast(), 0))?;
                library.check("fi_mr_enable", sys::fi_enable(object.fid()))?;
            }
        }
        Ok(Region { object, span })
    }

    /// A key is the only protection of registered memory against other programs, so it is random.
    fn requested_key(&self, endpoint: &RawEndpoint) -> Result<u64> {
        if self.modes.contains(Modes::MR_PROV_KEY) {
            return Ok(0);
        }
        let unused_bytes = 8 - endpoint.info.key_bytes().clamp(1, 8);
        Ok(random::<u64>()? >> (8 * unused_bytes))
    }

    /// Closes every region.
    pub fn clear(&mut self) {
        self.keys.clear();
        self.remote_registrations.clear();
        self.regions.clear();
    }
}

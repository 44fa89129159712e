//! The libfabric objects behind one port: opening, naming, polling and closing them.

use super::signals::keeping_handlers;
use super::{Provider, info::Info, library::Library};
use crate::{Result, refuse};
use libfabric_sys as sys;
use std::ffi::{c_int, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::net::IpAddr;
use std::os::fd::RawFd;
use std::ptr::null_mut;

const MAX_NAME_BYTES: usize = 120;

/// An open libfabric object; `T` is a struct that begins with a `fid`.
pub(super) struct Object<T>(*mut T);

impl<T> Object<T> {
    /// # Safety
    /// When `open` returns success, it has stored an object that nobody else will close.
    pub unsafe fn open(open: impl FnOnce(*mut *mut T) -> c_int) -> Result<Self, c_int> {
        let mut object = null_mut();
        match open(&mut object) {
            0 => Ok(Self(object)),
            code => Err(code),
        }
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0
    }

    pub fn fid(&self) -> *mut sys::fid {
        self.0.cast()
    }

    /// Closes it, and says whether the provider agreed.
    fn close(self) -> bool {
        // SAFETY: it is open, and will not be dropped.
        unsafe { sys::fi_close(ManuallyDrop::new(self).fid()) == 0 }
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        if !Self(self.0).close() {
            tracing::warn!("fi_close refused a {}", std::any::type_name::<T>());
        }
    }
}

/// What one look at the completion queue found.
pub(super) enum Polled<'a> {
    /// Successes; none if the queue is empty.
    Completed(&'a [sys::fi_cq_msg_entry]),
    /// One failure. The context is not ours if the operation was injected or a peer's.
    Failed { context: *mut c_void, code: c_int },
}

/// An enabled endpoint with a fabric, domain, completion queue and address table of its own.
pub(super) struct Endpoint {
    // Fields close in this order, each before what it depends on.
    endpoint: Option<Object<sys::fid_ep>>,
    addresses: Object<sys::fid_av>,
    completions: Object<sys::fid_cq>,
    pub domain: Object<sys::fid_domain>,
    fabric: Object<sys::fid_fabric>,
    pub info: Info,
    pub name: Vec<u8>,
    pub wait_fd: Option<RawFd>,
}

impl Endpoint {
    pub fn open(provider: &Provider) -> Result<Self> {
        let info = provider.info.for_endpoint()?;
        let (library, raw) = (info.library, info.as_ptr());
        let failed = |call| move |code| library.error(call, code);
        // SAFETY: each call gets open objects and the `fi_info` that they were made for. On an
        // early return, the locals close in reverse order.
        let mut opened = unsafe {
            let fabric =
                Object::open(|out| (library.0.fi_fabric)((*raw).fabric_attr, out, null_mut()))
                    .map_err(failed("fi_fabric"))?;
            let domain = Object::open(|out| sys::fi_domain(fabric.0, raw, out, null_mut()))
                .map_err(failed("fi_domain"))?;
            let (completions, wait_fd) = open_completions(&domain, provider.limits().can_sleep)
                .map_err(failed("fi_cq_open"))?;
            let mut table = sys::fi_av_attr { type_: sys::FI_AV_TABLE, ..Default::default() };
            let addresses =
                Object::open(|out| sys::fi_av_open(domain.0, &mut table, out, null_mut()))
                    .map_err(failed("fi_av_open"))?;
            let endpoint = keeping_handlers(|| {
                let endpoint = Object::open(|out| sys::fi_endpoint(domain.0, raw, out, null_mut()))
                    .map_err(failed("fi_endpoint"))?;
                let both = sys::FI_TRANSMIT | sys::FI_RECV;
                library.check("fi_ep_bind", sys::fi_bind(endpoint.fid(), addresses.fid(), 0))?;
                library
                    .check("fi_ep_bind", sys::fi_bind(endpoint.fid(), completions.fid(), both))?;
                library.check("fi_enable", sys::fi_enable(endpoint.fid())).map(|()| Some(endpoint))
            })?;
            Self {
                endpoint,
                addresses,
                completions,
                domain,
                fabric,
                info,
                name: Vec::new(),
                wait_fd,
            }
        };
        opened.name = opened.read_name()?;
        if let Some(wanted) = provider.address
            && ip_address(&opened.name) != Some(wanted)
        {
            let actual =
                ip_address(&opened.name).map_or("no IP address".into(), |ip| ip.to_string());
            refuse!(
                Fabric,
                "it listens on {actual} instead of {wanted}; unset FI_TCP_IFACE and the like"
            );
        }
        Ok(opened)
    }

    fn read_name(&self) -> Result<Vec<u8>> {
        let (mut name, mut bytes) = ([0_u64; MAX_NAME_BYTES / 8], MAX_NAME_BYTES);
        // SAFETY: `name` holds `bytes` bytes.
        let code = unsafe { sys::fi_getname(self.as_ptr(), name.as_mut_ptr().cast(), &mut bytes) };
        self.library().check("fi_getname", code)?;
        match bytemuck::bytes_of(&name).get(..bytes) {
            Some(name) => Ok(name.to_vec()),
            None => refuse!(Fabric, "its names have {bytes} bytes; the most is {MAX_NAME_BYTES}"),
        }
    }

    pub fn library(&self) -> Library {
        self.info.library
    }

    /// The endpoint, for posting; null after [`stop`](Self::stop).
    pub fn as_ptr(&self) -> *mut sys::fid_ep {
        self.endpoint.as_ref().map_or(null_mut(), Object::as_ptr)
    }

    /// Closes the endpoint alone. True if the provider has let go of the posted buffers.
    pub fn stop(&mut self) -> bool {
        self.endpoint.take().is_none_or(Object::close)
    }

    /// Adds a peer's name to the address table.
    pub fn insert(&mut self, name: &[u8]) -> Result<sys::fi_addr_t> {
        let well_formed = if self.info.has_text_names() {
            (2..=MAX_NAME_BYTES).contains(&name.len()) && name[0] != 0 && name.ends_with(&[0])
        } else {
            // A socket address begins with its family, by which the provider sizes it.
            name.len() == self.name.len()
                && (!self.info.family().uses_ip() || name[..2] == self.name[..2])
        };
        if !well_formed {
            refuse!(
                Mismatch,
                "a peer's fabric name of {} bytes is not one of provider {}; give every rank the \
                 same provider and address family",
                name.len(),
                self.info.provider_name()
            );
        }
        // Aligned for any address struct, and as long as the longest string that providers copy.
        let mut padded = [0_u64; 64];
        bytemuck::bytes_of_mut(&mut padded)[..name.len()].copy_from_slice(name);
        let mut address = sys::FI_ADDR_UNSPEC;
        // SAFETY: `padded` holds one name of the provider's format.
        let inserted = unsafe {
            sys::fi_av_insert(
                self.addresses.0,
                padded.as_ptr().cast(),
                1,
                &mut address,
                0,
                null_mut(),
            )
        };
        self.library().check("fi_av_insert", inserted)?;
        if inserted != 1 {
            refuse!(
                Fabric,
                "fi_av_insert refused a peer: its name is invalid, or the provider takes no more"
            );
        }
        Ok(address)
    }

    /// Drives the provider and reads as many completions as fit in `entries`.
    #[inline]
    pub fn poll<'a>(&mut self, entries: &'a mut [MaybeUninit<sys::fi_cq_msg_entry>]) -> Polled<'a> {
        let start = entries.as_mut_ptr();
        // SAFETY: the queue has this format, and `entries` has this room.
        match unsafe { sys::fi_cq_read(self.completions.0, start.cast(), entries.len()) } {
            // SAFETY: the provider filled that many.
            count @ 0.. => Polled::Completed(unsafe {
                std::slice::from_raw_parts(start.cast(), count as usize)
            }),
            code if code as c_int == -sys::FI_EAGAIN => Polled::Completed(&[]),
            code => self.read_failure(code as c_int),
        }
    }

    #[cold]
    fn read_failure(&mut self, code: c_int) -> Polled<'static> {
        // The second entry is room for the fields that later versions add to the first.
        let mut entries = [sys::fi_cq_err_entry::default(); 2];
        // SAFETY: the entry is zeroed, so the provider keeps its error data to itself.
        if code == -(sys::FI_EAVAIL as c_int)
            && unsafe { sys::fi_cq_readerr(self.completions.0, entries.as_mut_ptr(), 0) } > 0
        {
            return Polled::Failed { context: entries[0].op_context, code: entries[0].err };
        }
        tracing::warn!("{}", self.library().error("fi_cq_read", code));
        Polled::Completed(&[])
    }

    /// Whether any further work will make [`wait_fd`](Self::wait_fd) readable.
    pub fn try_wait(&mut self) -> bool {
        // SAFETY: the queue belongs to this fabric, and has a wait object.
        self.wait_fd.is_some()
            && unsafe { sys::fi_trywait(self.fabric.0, &mut self.completions.fid(), 1) } == 0
    }
}

/// Opens a completion queue, with a descriptor to sleep on if that is wanted and can be had.
fn open_completions(
    domain: &Object<sys::fid_domain>,
    with_descriptor: bool,
) -> Result<(Object<sys::fid_cq>, Option<RawFd>), c_int> {
    let open = |wait_obj| {
        let mut attributes =
            sys::fi_cq_attr { format: sys::FI_CQ_FORMAT_MSG, wait_obj, ..Default::default() };
        // SAFETY: the domain is open, and the new queue is ours.
        unsafe { Object::open(|out| sys::fi_cq_open(domain.0, &mut attributes, out, null_mut())) }
    };
    if with_descriptor && let Ok(queue) = open(sys::FI_WAIT_FD) {
        let mut fd: RawFd = -1;
        // SAFETY: the wait object of such a queue is one `int`.
        if unsafe { sys::fi_control(queue.fid(), sys::FI_GETWAIT as c_int, (&raw mut fd).cast()) }
            == 0
        {
            return Ok((queue, Some(fd)));
        }
    }
    Ok((open(sys::FI_WAIT_NONE)?, None))
}

/// The address in a `sockaddr_in` or `sockaddr_in6`.
fn ip_address(name: &[u8]) -> Option<IpAddr> {
    match c_int::from(u16::from_ne_bytes(*name.first_chunk()?)) {
        libc::AF_INET => Some(IpAddr::from(*name.get(4..)?.first_chunk::<4>()?)),
        libc::AF_INET6 => Some(IpAddr::from(*name.get(8..)?.first_chunk::<16>()?)),
        _ => None,
    }
}

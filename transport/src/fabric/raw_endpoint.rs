//! The libfabric objects behind one fabric endpoint: opening, naming and closing them.

use super::completions::Completions;
use super::info::{Info, ip_address};
use super::library::{Library, exclusively};
use super::object::Object;
use super::{Provider, shm};
use crate::log::log;
use crate::{Error, ErrorKind, Result, refuse};
use libfabric_sys as sys;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::os::fd::RawFd;
use std::ptr::null_mut;

const MAX_NAME_BYTES: usize = 120;

/// An enabled endpoint with a fabric, domain, completion queue and address table of its own.
pub(super) struct RawEndpoint {
    objects: ManuallyDrop<Objects>,
    pub info: Info,
    pub name: Vec<u8>,
}

/// Fields close in this order, each before what it depends on.
struct Objects {
    endpoint: Option<Object<sys::fid_ep>>,
    events: Option<Object<sys::fid_eq>>,
    addresses: Object<sys::fid_av>,
    completions: Completions,
    domain: Object<sys::fid_domain>,
    _fabric: Object<sys::fid_fabric>,
}

impl Objects {
    fn open(info: &mut Info) -> Result<Self> {
        let (library, family, raw) = (info.library, info.family(), info.as_ptr());
        let failed = |call| move |code| library.error(call, code);
        // SAFETY: each call gets open objects and the `fi_info` that they were made for. On an
        // early return, the locals close in reverse order.
        unsafe {
            let fabric =
                Object::open(|out| (library.0.fi_fabric)((*raw).fabric_attr, out, null_mut()))
                    .map_err(failed("fi_fabric"))?;
            let open_domain =
                || Object::open(|out| sys::fi_domain(fabric.as_ptr(), raw, out, null_mut()));
            let mut domain = open_domain();
            // Without a way to watch memory it can have no cache, and then insists on descriptors.
            if domain.is_err() && family.loses_cache_to_local_registration() {
                info.promise_descriptors();
                domain = open_domain();
            }
            let domain = domain.map_err(failed("fi_domain"))?;
            let completions = Completions::open(info, &fabric, &domain)?;
            let mut table = sys::fi_av_attr { type_: sys::FI_AV_TABLE, ..Default::default() };
            let addresses =
                Object::open(|out| sys::fi_av_open(domain.as_ptr(), &mut table, out, null_mut()))
                    .map_err(failed("fi_av_open"))?;
            let mut queue = sys::fi_eq_attr::default();
            let open_events = || {
                Object::open(|out| sys::fi_eq_open(fabric.as_ptr(), &mut queue, out, null_mut()))
            };
            let events = family.needs_event_queue().then(open_events);
            let events = events.transpose().map_err(failed("fi_eq_open"))?;
            let endpoint =
                Object::open(|out| sys::fi_endpoint(domain.as_ptr(), raw, out, null_mut()))
                    .map_err(|code| match -code {
                        // The TCP provider's answer to any socket that it cannot open.
                        libc::EIO => library.error("fi_endpoint (is `ulimit -n` too low?)", code),
                        libc::EBUSY => {
                            library.error("fi_endpoint (has the adapter too few contexts?)", code)
                        }
                        _ => library.error("fi_endpoint", code),
                    })?;
            let bind = |other, flags| {
                library.check("fi_ep_bind", sys::fi_bind(endpoint.fid(), other, flags))
            };
            bind(addresses.fid(), 0)?;
            bind(completions.fid(), sys::FI_TRANSMIT | sys::FI_RECV)?;
            events.iter().try_for_each(|events| bind(events.fid(), 0))?;
            match sys::fi_enable(endpoint.fid()) {
                // `ofi_rxm` sizes a queue for 1,024 peers, which some adapters refuse.
                code if code == -sys::FI_EINVAL && info.provider_name().ends_with("ofi_rxm") => {
                    Err(library
                        .error("fi_enable (set FI_UNIVERSE_SIZE to the number of ranks)", code))
                }
                code => library.check("fi_enable", code),
            }?;
            let endpoint = Some(endpoint);
            Ok(Self { endpoint, events, addresses, completions, domain, _fabric: fabric })
        }
    }
}

impl RawEndpoint {
    pub fn open(provider: &Provider) -> Result<Self> {
        let mut info = provider.info.for_endpoint()?;
        let objects = ManuallyDrop::new(exclusively(|| Objects::open(&mut info))?);
        let mut opened = Self { objects, info, name: Vec::new() };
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

    pub fn domain(&self) -> *mut sys::fid_domain {
        self.objects.domain.as_ptr()
    }

    #[inline]
    pub fn completions(&mut self) -> &mut Completions {
        &mut self.objects.completions
    }

    pub fn wait_fd(&self) -> Option<RawFd> {
        self.objects.completions.wait_fd
    }

    /// Whether the provider admits to doing reads or writes in software. Old versions cannot say.
    pub fn emulates_rdma(&self) -> bool {
        self.info.family().emulation_options().iter().any(|&option| {
            let (mut emulated, mut bytes) = (1_u8, 1);
            let (level, value) = (sys::FI_OPT_ENDPOINT as c_int, (&raw mut emulated).cast());
            // SAFETY: the endpoint is open, and these options are one `bool` each.
            unsafe { sys::fi_getopt(self.as_ptr(), level, option, value, &mut bytes) };
            emulated != 0
        })
    }

    /// Empties the event queue. It tells of failures that concern no operation of ours.
    pub fn discard_events(&mut self) {
        let Some(events) = &self.objects.events else { return };
        let mut entry = sys::fi_eq_err_entry::default();
        // SAFETY: the entry is zeroed, so the provider keeps its error data to itself.
        while unsafe { sys::fi_eq_readerr(events.as_ptr(), &mut entry, 0) } > 0 {
            log!(debug, "{}", self.library().error("an operation of the provider's", entry.err));
            entry = sys::fi_eq_err_entry::default();
        }
    }

    /// The error for `call` having failed here with `code`, of either sign.
    #[cold]
    pub fn error(&self, call: &str, code: c_int) -> Error {
        if code.saturating_abs() == libc::ENOMEM && self.info.limits().pins {
            let message = format_args!("{call} failed: cannot pin memory; raise `ulimit -l`");
            return Error::new(ErrorKind::System, message);
        }
        self.library().error(call, code)
    }

    /// Whether the provider took a transfer; false if it is busy.
    #[inline]
    pub fn accepted(&self, call: &str, code: isize) -> Result<bool> {
        match -code as c_int {
            0 => Ok(true),
            sys::FI_EAGAIN => Ok(false),
            // The link may come back. The peer's keepalive connection takes the same route, and has
            // the deadline.
            libc::ENETUNREACH | libc::EHOSTUNREACH if self.info.family().uses_ip() => Ok(false),
            code => Err(self.error(call, code)),
        }
    }

    /// The endpoint, for posting; null after [`stop`](Self::stop).
    pub fn as_ptr(&self) -> *mut sys::fid_ep {
        self.objects.endpoint.as_ref().map_or(null_mut(), Object::as_ptr)
    }

    /// Closes the endpoint alone. True if the provider has let go of the posted buffers.
    pub fn stop(&mut self) -> bool {
        exclusively(|| self.objects.endpoint.take().is_none_or(Object::close))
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
        let alias = shm::alias(&self.name, name);
        let name = alias.as_deref().unwrap_or(name);
        // Aligned for any address struct, and as long as the longest string that providers copy.
        let mut padded = [0_u64; 64];
        bytemuck::bytes_of_mut(&mut padded)[..name.len()].copy_from_slice(name);
        let mut address = sys::FI_ADDR_UNSPEC;
        // SAFETY: `padded` holds one name of the provider's format.
        let inserted = unsafe {
            let table = self.objects.addresses.as_ptr();
            sys::fi_av_insert(table, padded.as_ptr().cast(), 1, &mut address, 0, null_mut())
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
}

impl Drop for RawEndpoint {
    fn drop(&mut self) {
        // SAFETY: nothing uses the objects after this.
        exclusively(|| unsafe { ManuallyDrop::drop(&mut self.objects) });
    }
}

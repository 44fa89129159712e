//! Asking `fi_getinfo`, and owning its answers.

use super::library::{Library, exclusively};
use super::{Limits, MAX_SEGMENTS, Modes, family::Family};
use crate::{Result, refuse};
use libfabric_sys as sys;
use std::ffi::{CStr, CString, c_char, c_int};
use std::net::{IpAddr, SocketAddr};
use std::ptr::{NonNull, null, null_mut};

/// What to ask for, beyond reliable messages and RMA.
#[derive(Clone, Copy, Default)]
pub(super) struct Query<'a> {
    /// libfabric also answers with the layers over this provider.
    pub provider: Option<&'a str>,
    pub source: Option<IpAddr>,
    pub atomics: bool,
}

/// One `fi_info`, with all its attribute structs.
pub(super) struct Info {
    pub library: Library,
    raw: NonNull<sys::fi_info>,
}

// SAFETY: it is plain heap data, and only read through `&self`.
unsafe impl Send for Info {}
// SAFETY: as for `Send`.
unsafe impl Sync for Info {}

impl Info {
    /// Every way that `library` can meet `query`, in its order of preference.
    pub fn query(library: Library, query: Query) -> Result<Vec<Self>> {
        let Ok(provider) = query.provider.map(CString::new).transpose() else {
            return Ok(Vec::new());
        };
        let family = query.provider.map_or(Family::Other, Family::of);
        let hints = Self::hints(library, provider.as_deref(), family, query.atomics)?;
        let source = query.source.and_then(|address| CString::new(address.to_string()).ok());
        let (node, flags) =
            source.as_ref().map_or((null(), 0), |node| (node.as_ptr(), sys::FI_SOURCE));
        let version = library.0.api_version();
        let mut list = null_mut();
        // The first call loads the providers that are plug-ins.
        // SAFETY: the strings and the hints outlive the call.
        let code = exclusively(|| unsafe {
            (library.0.fi_getinfo)(version, node, null(), flags, hints.raw.as_ptr(), &mut list)
        });
        if code == -sys::FI_ENODATA {
            return Ok(Vec::new());
        }
        library.check("fi_getinfo", code)?;
        let mut entries = Vec::new();
        while let Some(raw) = NonNull::new(list) {
            // SAFETY: the list is ours, and an entry that is cut off can be freed alone.
            list = unsafe { (&raw mut (*list).next).replace(null_mut()) };
            entries.push(Self { library, raw });
        }
        Ok(entries)
    }

    fn hints(
        library: Library,
        provider: Option<&CStr>,
        family: Family,
        atomics: bool,
    ) -> Result<Self> {
        // SAFETY: a copy of null is a zeroed `fi_info` with all its attribute structs.
        // `fi_freeinfo` frees the name, which therefore comes from `malloc`.
        unsafe {
            let hints = Self::copy_of(library, null())?;
            let raw = hints.raw.as_ptr();
            (*raw).caps = sys::FI_MSG | sys::FI_RMA | if atomics { sys::FI_ATOMIC } else { 0 };
            (*raw).caps |= family.peer_capabilities();
            ((*raw).mode, (*(*raw).domain_attr).mr_mode) = Modes::offered();
            if family.loses_cache_to_local_registration() {
                (*(*raw).domain_attr).mr_mode &= !sys::FI_MR_LOCAL;
            }
            (*(*raw).ep_attr).type_ = sys::FI_EP_RDM;
            (*(*raw).domain_attr).threading = sys::FI_THREAD_DOMAIN;
            (*(*raw).domain_attr).resource_mgmt = sys::FI_RM_ENABLED;
            // Rules out the providers that cannot tell when a write has landed.
            (*(*raw).tx_attr).op_flags = sys::FI_DELIVERY_COMPLETE;
            if let Some(provider) = provider {
                (*(*raw).fabric_attr).prov_name = libc::strdup(provider.as_ptr());
            }
            Ok(hints)
        }
    }

    /// # Safety
    /// `original` is null or a valid `fi_info`.
    unsafe fn copy_of(library: Library, original: *const sys::fi_info) -> Result<Self> {
        // SAFETY: the caller's promise.
        match NonNull::new(unsafe { (library.0.fi_dupinfo)(original) }) {
            Some(raw) => Ok(Self { library, raw }),
            None => refuse!(System, "fi_dupinfo failed: out of memory"),
        }
    }

    /// A copy to open one endpoint with. Each operation states its own completion level.
    pub fn for_endpoint(&self) -> Result<Self> {
        // SAFETY: the original is valid, and the copy is ours to change.
        unsafe {
            let copy = Self::copy_of(self.library, self.raw.as_ptr())?;
            (*(*copy.raw.as_ptr()).tx_attr).op_flags = 0;
            Ok(copy)
        }
    }

    pub fn as_ptr(&self) -> *mut sys::fi_info {
        self.raw.as_ptr()
    }

    pub fn provider_name(&self) -> &str {
        // SAFETY: the name is null or a string that `self` owns.
        unsafe { text((*(*self.as_ptr()).fabric_attr).prov_name) }
    }

    pub fn domain_name(&self) -> &str {
        // SAFETY: the name is null or a string that `self` owns.
        unsafe { text((*(*self.as_ptr()).domain_attr).name) }
    }

    pub fn fabric_name(&self) -> &str {
        // SAFETY: the name is null or a string that `self` owns.
        unsafe { text((*(*self.as_ptr()).fabric_attr).name) }
    }

    /// The IP address that its endpoints would have, if they have one.
    pub fn source(&self) -> Option<IpAddr> {
        // SAFETY: `self` owns a valid `fi_info`, whose address is null or has this length.
        unsafe {
            let raw = self.as_ptr();
            let formats = [sys::FI_SOCKADDR, sys::FI_SOCKADDR_IN, sys::FI_SOCKADDR_IN6];
            if (*raw).src_addr.is_null() || !formats.contains(&(*raw).addr_format) {
                return None;
            }
            ip_address(std::slice::from_raw_parts((*raw).src_addr.cast(), (*raw).src_addrlen))
        }
    }

    /// What the provider says of its adapter's link.
    pub fn link(&self) -> Option<sys::fi_link_attr> {
        // SAFETY: `self` owns a valid `fi_info`, and each of these pointers is null or valid.
        unsafe { (*self.as_ptr()).nic.as_ref()?.link_attr.as_ref().copied() }
    }

    /// The adapter's PCI address, as the kernel writes it.
    pub fn pci_address(&self) -> Option<String> {
        // SAFETY: as in `link`. The union holds a PCI address if the bus is PCI.
        let sys::fi_pci_attr { domain_id, bus_id, device_id, function_id } = unsafe {
            let bus = (*self.as_ptr()).nic.as_ref()?.bus_attr.as_ref()?;
            (bus.bus_type == sys::FI_BUS_PCI).then_some(bus.attr.pci)?
        };
        // `opx` claims PCI, and leaves the address zero.
        ((domain_id, bus_id, device_id) != (0, 0, 0))
            .then(|| format!("{domain_id:04x}:{bus_id:02x}:{device_id:02x}.{function_id:x}"))
    }

    /// Promises that every local buffer comes with its descriptor, as it does where memory is pinned.
    pub fn promise_descriptors(&mut self) {
        // SAFETY: `self` owns a valid `fi_info`.
        unsafe { (*(*self.as_ptr()).domain_attr).mr_mode |= sys::FI_MR_LOCAL };
    }

    pub fn family(&self) -> Family {
        Family::of(self.provider_name())
    }

    /// Whether endpoint names are strings, of any length, rather than structs.
    pub fn has_text_names(&self) -> bool {
        // SAFETY: `self` owns a valid `fi_info`.
        unsafe { (*self.as_ptr()).addr_format == sys::FI_ADDR_STR }
    }

    /// The bytes in a memory key.
    pub fn key_bytes(&self) -> usize {
        // SAFETY: `self` owns a valid `fi_info`.
        unsafe { (*(*self.as_ptr()).domain_attr).mr_key_size }
    }

    /// How many operations the transmit queue and the receive queue hold.
    pub fn queue_depths(&self) -> (usize, usize) {
        // SAFETY: `self` owns a valid `fi_info`.
        unsafe { ((*(*self.as_ptr()).tx_attr).size, (*(*self.as_ptr()).rx_attr).size) }
    }

    pub fn limits(&self) -> Limits {
        let (raw, family) = (self.as_ptr(), self.family());
        // SAFETY: `self` owns a valid `fi_info`.
        unsafe {
            let transmit = (*raw).tx_attr;
            let mode = (*raw).mode | (*transmit).mode | (*(*raw).rx_attr).mode;
            let modes = Modes::from_native(mode, (*(*raw).domain_attr).mr_mode);
            let pins = modes.intersects(Modes::MR_LOCAL | Modes::MR_ALLOCATED);
            Limits {
                // Nothing would show that an injected message still needs polling.
                inject_bytes: if family.resends_on_timers() { 0 } else { (*transmit).inject_size },
                local_segments: { (*transmit).iov_limit }.clamp(1, MAX_SEGMENTS),
                remote_segments: { (*transmit).rma_iov_limit }.clamp(1, MAX_SEGMENTS),
                message_bytes: (*(*raw).ep_attr).max_msg_size,
                atomics: (*raw).caps & sys::FI_ATOMIC != 0 && family.may_have_atomics(),
                can_sleep: family.can_sleep(),
                hardware: family.is_hardware(),
                pins,
                rdma: pins,
                modes,
            }
        }
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: this library allocated it, and nobody else frees it.
        unsafe { (self.library.0.fi_freeinfo)(self.as_ptr()) }
    }
}

/// # Safety
/// `string` is null, or a C string that lives for `'a`.
unsafe fn text<'a>(string: *const c_char) -> &'a str {
    // SAFETY: the caller's promise.
    if string.is_null() { "" } else { unsafe { CStr::from_ptr(string) }.to_str().unwrap_or("") }
}

/// The address in a `sockaddr_in` or `sockaddr_in6`.
pub(super) fn ip_address(name: &[u8]) -> Option<IpAddr> {
    match c_int::from(u16::from_ne_bytes(*name.first_chunk()?)) {
        libc::AF_INET => Some(IpAddr::from(*name.get(4..)?.first_chunk::<4>()?)),
        libc::AF_INET6 => Some(IpAddr::from(*name.get(8..)?.first_chunk::<16>()?)),
        _ => None,
    }
}

/// The same with its port.
pub(super) fn socket_address(name: &[u8]) -> Option<SocketAddr> {
    Some(SocketAddr::new(ip_address(name)?, u16::from_be_bytes(*name.get(2..)?.first_chunk()?)))
}

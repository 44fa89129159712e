//! Asking `fi_getinfo`, and owning its answers.

use super::library::Library;
use super::signals::keeping_handlers;
use super::{Limits, MAX_SEGMENTS, Modes, family::Family};
use crate::{Result, refuse};
use libfabric_sys as sys;
use std::ffi::{CStr, CString, c_char};
use std::net::IpAddr;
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
        let hints = Self::hints(library, provider.as_deref(), query.atomics)?;
        let source = query.source.and_then(|address| CString::new(address.to_string()).ok());
        let (node, flags) =
            source.as_ref().map_or((null(), 0), |node| (node.as_ptr(), sys::FI_SOURCE));
        let version = library.0.api_version();
        let mut list = null_mut();
        // The first call loads the providers that are plug-ins.
        // SAFETY: the strings and the hints outlive the call.
        let code = keeping_handlers(|| unsafe {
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

    fn hints(library: Library, provider: Option<&CStr>, atomics: bool) -> Result<Self> {
        // SAFETY: a copy of null is a zeroed `fi_info` with all its attribute structs.
        // `fi_freeinfo` frees the name, which therefore comes from `malloc`.
        unsafe {
            let hints = Self::copy_of(library, null())?;
            let raw = hints.raw.as_ptr();
            (*raw).caps = sys::FI_MSG | sys::FI_RMA | if atomics { sys::FI_ATOMIC } else { 0 };
            ((*raw).mode, (*(*raw).domain_attr).mr_mode) = Modes::offered();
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
            Limits {
                inject_bytes: (*transmit).inject_size,
                local_segments: { (*transmit).iov_limit }.clamp(1, MAX_SEGMENTS),
                remote_segments: { (*transmit).rma_iov_limit }.clamp(1, MAX_SEGMENTS),
                message_bytes: (*(*raw).ep_attr).max_msg_size,
                atomics: (*raw).caps & sys::FI_ATOMIC != 0 && family.may_have_atomics(),
                can_sleep: family.can_sleep(),
                hardware: matches!(family, Family::Hardware(_)),
                modes: Modes::from_native(mode, (*(*raw).domain_attr).mr_mode),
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

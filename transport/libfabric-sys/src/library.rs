//! Loading libfabric and finding its exported functions.

use crate::{fi_fabric_attr, fi_info, fid_fabric};
use std::ffi::{CStr, c_char, c_int, c_void};

/// The newest interface version that these bindings speak: 1.18, whose structs are those of 1.17.
/// Told of an older one, `efa` leaves the RDMA of some adapters off, and aborts on others.
const API_VERSION: u32 = 1 << 16 | 18;

/// The exported functions of one copy of libfabric, which stays loaded for good.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)] // libfabric's manual describes each.
pub struct Library {
    pub fi_getinfo: unsafe extern "C" fn(
        u32,
        *const c_char,
        *const c_char,
        u64,
        *const fi_info,
        *mut *mut fi_info,
    ) -> c_int,
    pub fi_freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fi_dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub fi_fabric:
        unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, *mut c_void) -> c_int,
    pub fi_strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    pub fi_version: extern "C" fn() -> u32,
}

impl Library {
    /// Loads the library that `dlopen` finds as `path`. The error is the loader's message.
    ///
    /// # Safety
    /// The file's constructors run, and its `FABRIC_*` symbols must be what libfabric's are.
    pub unsafe fn load(path: &CStr) -> Result<Self, String> {
        // SAFETY: the caller vouches for the file. Each symbol version names the layout of 1.17;
        // plain `dlsym` would pick whichever layout is the library's newest.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
            if handle.is_null() {
                return Err(loader_error());
            }
            Ok(Self {
                fi_getinfo: function(handle, c"fi_getinfo", c"FABRIC_1.3")?,
                fi_freeinfo: function(handle, c"fi_freeinfo", c"FABRIC_1.3")?,
                fi_dupinfo: function(handle, c"fi_dupinfo", c"FABRIC_1.3")?,
                fi_fabric: function(handle, c"fi_fabric", c"FABRIC_1.1")?,
                fi_strerror: function(handle, c"fi_strerror", c"FABRIC_1.0")?,
                fi_version: function(handle, c"fi_version", c"FABRIC_1.0")?,
            })
        }
    }

    /// The library's major and minor version.
    pub fn version(&self) -> (u32, u32) {
        let version = (self.fi_version)();
        (version >> 16, version & 0xffff)
    }

    /// The version to pass to `fi_getinfo`, which refuses one above the library's own.
    pub fn api_version(&self) -> u32 {
        API_VERSION.min((self.fi_version)())
    }
}

/// # Safety
/// `handle` comes from `dlopen`, and `F` is the symbol's function pointer type.
unsafe fn function<F>(handle: *mut c_void, name: &CStr, version: &CStr) -> Result<F, String> {
    // SAFETY: the caller's promises; the address is checked before it becomes a function.
    unsafe {
        let address = libc::dlvsym(handle, name.as_ptr(), version.as_ptr());
        if address.is_null() { Err(loader_error()) } else { Ok(std::mem::transmute_copy(&address)) }
    }
}

fn loader_error() -> String {
    // SAFETY: `dlerror` gives null or a string that lasts until this thread's next loader call.
    unsafe {
        let message = libc::dlerror();
        if message.is_null() {
            return "unknown loader error".into();
        }
        CStr::from_ptr(message).to_string_lossy().into_owned()
    }
}

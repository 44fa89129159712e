//! Ownership of a libfabric object.

use libfabric_sys as sys;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use crate::log::log;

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
    pub fn close(self) -> bool {
        // SAFETY: it is open, and will not be dropped.
        unsafe { sys::fi_close(ManuallyDrop::new(self).fid()) == 0 }
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        if !Self(self.0).close() {
            log!(debug, "fi_close refused a {}", std::any::type_name::<T>());
        }
    }
}

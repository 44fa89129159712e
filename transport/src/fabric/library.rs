//! The loaded copies of libfabric, and their return codes as errors.

use crate::error::remedy;
use crate::{Error, ErrorKind, Result, refuse};
use libfabric_sys as sys;
use std::ffi::{CStr, CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

/// For the calls that load, list, open and close, one at a time: providers keep global state there
/// without a lock. They also install signal handlers unasked, and this puts the old ones back.
pub(super) fn exclusively<T>(call: impl FnOnce() -> T) -> T {
    use libc::{SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM};
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = crate::locked(&ONE_AT_A_TIME);
    // PSM takes all of these when it loads, `opx` five in `fi_fabric`, and `shm` four in `fi_endpoint`.
    sateen_signals::keeping_handlers(&[SIGINT, SIGILL, SIGABRT, SIGBUS, SIGSEGV, SIGTERM], call)
}

/// A copy of libfabric. It is never unloaded: providers leave threads and exit handlers behind.
#[derive(Clone, Copy)]
pub(super) struct Library(pub &'static sys::Library);

impl Library {
    /// Loads the copy at `path`, or the system's.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        static LOADED: Mutex<Vec<(CString, Library)>> = Mutex::new(Vec::new());
        let name = path.unwrap_or(Path::new("libfabric.so.1"));
        let file = match CString::new(name.as_os_str().as_bytes()) {
            Ok(file) if !file.is_empty() => file,
            _ => refuse!(Setting, "SATEEN_LIBFABRIC={name:?} is not a file name"),
        };
        let mut loaded = crate::locked(&LOADED);
        if let Some((_, library)) = loaded.iter().find(|(known, _)| *known == file) {
            return Ok(*library);
        }
        // SAFETY: whoever installs or names a library trusts it as much as one that is linked.
        let library = match exclusively(|| unsafe { sys::Library::load(&file) }) {
            Ok(functions) => Self(Box::leak(Box::new(functions))),
            Err(cause) => refuse!(
                Fabric,
                "cannot load libfabric: {cause}; install version 1.16 or later (Debian: \
                 libfabric1), or set SATEEN_LIBFABRIC to the path of a libfabric.so.1"
            ),
        };
        loaded.push((file, library));
        Ok(library)
    }

    /// The error for `call` having failed with `code`, of either sign.
    #[cold]
    pub fn error(self, call: &str, code: c_int) -> Error {
        // SAFETY: `fi_strerror` returns a string for every number.
        let cause = unsafe { CStr::from_ptr((self.0.fi_strerror)(code.saturating_abs())) };
        let (cause, remedy) = (cause.to_string_lossy(), remedy(code.saturating_abs()));
        Error::new(ErrorKind::Fabric, format_args!("{call} failed: {cause}{remedy}"))
    }

    /// Turns the result of a control call into an error if it is one.
    pub fn check(self, call: &str, code: c_int) -> Result<()> {
        if code < 0 { Err(self.error(call, code)) } else { Ok(()) }
    }
}

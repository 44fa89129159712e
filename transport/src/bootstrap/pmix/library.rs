//! The few calls of libpmix that start-up needs. The library is loaded at run time, so that Sateen
//! builds and runs without it; the PMIx standard fixes these layouts and numbers.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use bytemuck::Zeroable;

use super::search;
use crate::{Result, refuse};

const SUCCESS: c_int = 0;
/// A nonblocking call finished at once, and will not call back.
const OPERATION_SUCCEEDED: c_int = -157;
const RANK_WILDCARD: u32 = u32::MAX - 1;
const SCOPE_GLOBAL: u8 = 3;
const TYPE_BOOL: u16 = 1;
const TYPE_UINT32: u16 = 14;
const TYPE_BYTE_OBJECT: u16 = 27;

#[repr(C)]
#[derive(Clone, Copy, Zeroable)]
struct Process {
    namespace: [c_char; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    uint32: u32,
    object: ByteObject,
    whole: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct ByteObject {
    start: *const u8,
    length: usize,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

type Callback = extern "C" fn(c_int, *mut c_void);

struct Calls {
    init: unsafe extern "C" fn(*mut Process, *const Info, usize) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    initialized: unsafe extern "C" fn() -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *const Process, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *const Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(
        *const Process,
        usize,
        *const Info,
        usize,
        Callback,
        *mut c_void,
    ) -> c_int,
    get: unsafe extern "C" fn(
        *const Process,
        *const c_char,
        *const Info,
        usize,
        *mut *mut Value,
    ) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// This process's connection to the launcher's PMIx server.
pub(super) struct Session {
    calls: Calls,
    me: Process,
}

impl Session {
    pub(super) fn open() -> Result<Self> {
        let mut session = Self { calls: Calls::load()?, me: Process::zeroed() };
        // SAFETY: `me` is writable, and there are no directives.
        let status = unsafe { (session.calls.init)(&mut session.me, null(), 0) };
        if status != SUCCESS {
            refuse!(
                Launcher,
                "cannot reach the PMIx server that PMIX_NAMESPACE announces ({}): put the launcher's \
                 own libpmix on LD_LIBRARY_PATH; to run alone, unset PMIX_NAMESPACE",
                session.describe(status)
            );
        }
        Ok(session)
    }

    pub(super) fn rank(&self) -> usize {
        self.me.rank as usize
    }

    pub(super) fn job_size(&self) -> Result<usize> {
        self.get(RANK_WILDCARD, c"pmix.job.size", TYPE_UINT32, |data| {
            // SAFETY: `get` checked the value's type.
            unsafe { data.uint32 as usize }
        })
    }

    pub(super) fn bytes_of(&self, rank: usize, key: &CStr) -> Result<Vec<u8>> {
        self.get(rank as u32, key, TYPE_BYTE_OBJECT, |data| {
            // SAFETY: `get` checked the value's type. Its bytes come from malloc and are ours.
            unsafe {
                let ByteObject { start, length } = data.object;
                if start.is_null() {
                    return Vec::new();
                }
                let bytes = std::slice::from_raw_parts(start, length).to_vec();
                libc::free(start.cast_mut().cast());
                bytes
            }
        })
    }

    pub(super) fn publish(&self, key: &CStr, bytes: &[u8]) -> Result<()> {
        let mut value = Value { kind: TYPE_BYTE_OBJECT, data: Data { whole: [0; 3] } };
        value.data.object = ByteObject { start: bytes.as_ptr(), length: bytes.len() };
        // SAFETY: the call copies the key and the value.
        self.check("PMIx_Put", unsafe { (self.calls.put)(SCOPE_GLOBAL, key.as_ptr(), &value) })?;
        // SAFETY: it takes no arguments.
        self.check("PMIx_Commit", unsafe { (self.calls.commit)() })
    }

    /// Waits until all ranks have published; false if they have not within `timeout`. Servers
    /// differ in whether they honour a timeout, so this side keeps the time.
    pub(super) fn fence(&self, timeout: Duration) -> Result<bool> {
        struct Pending {
            everyone: Process,
            collect: Info,
            done: Sender<c_int>,
        }
        extern "C" fn complete(status: c_int, pending: *mut c_void) {
            // SAFETY: it is the box that `fence` gave up, and PMIx calls back once.
            let pending = unsafe { Box::from_raw(pending.cast::<Pending>()) };
            let _ = pending.done.send(status);
        }

        let value = Value { kind: TYPE_BOOL, data: Data { whole: [0; 3] } };
        let mut collect = Info { key: [0; 512], flags: 0, value };
        let key = b"pmix.collect";
        collect.key[..key.len()].copy_from_slice(key);
        collect.value.data.flag = true;
        let (done, outcome) = channel();
        let everyone = Process { rank: RANK_WILDCARD, ..self.me };
        let pending = Box::into_raw(Box::new(Pending { everyone, collect, done }));
        // SAFETY: the arguments live in `pending`, which only the callback frees.
        let status = unsafe {
            let (everyone, collect) =
                (&raw const (*pending).everyone, &raw const (*pending).collect);
            (self.calls.fence)(everyone, 1, collect, 1, complete, pending.cast())
        };
        if status != SUCCESS {
            complete(if status == OPERATION_SUCCEEDED { SUCCESS } else { status }, pending.cast());
        }
        match outcome.recv_timeout(timeout) {
            Ok(status) => self.check("waiting for the other ranks", status).map(|()| true),
            Err(_) => Ok(false),
        }
    }

    pub(super) fn finalize(&self) -> Result<()> {
        // SAFETY: there are no directives. Later calls are answered with an error.
        self.check("PMIx_Finalize", unsafe { (self.calls.finalize)(null(), 0) })
    }

    /// Whether some user of the library has yet to finalise it.
    pub(super) fn is_open(&self) -> bool {
        // SAFETY: it takes no arguments, and may be called at any time.
        unsafe { (self.calls.initialized)() != 0 }
    }

    pub(super) fn abort(&self, status: u8) -> Result<()> {
        let reason = c"a rank has aborted the job".as_ptr();
        // SAFETY: the reason is a C string, and a null list stands for all processes of the job.
        self.check("PMIx_Abort", unsafe { (self.calls.abort)(status.into(), reason, null(), 0) })
    }

    fn get<T>(&self, rank: u32, key: &CStr, kind: u16, read: impl Fn(&Data) -> T) -> Result<T> {
        let (owner, mut value) = (Process { rank, ..self.me }, null_mut());
        // SAFETY: the pointers are valid for the call.
        let status = unsafe { (self.calls.get)(&owner, key.as_ptr(), null(), 0, &mut value) };
        self.check("PMIx_Get", status)?;
        // SAFETY: after success the value is ours, and comes from malloc.
        let found = unsafe {
            let found =
                value.as_ref().filter(|value| value.kind == kind).map(|value| read(&value.data));
            libc::free(value.cast());
            found
        };
        match found {
            Some(found) => Ok(found),
            None => refuse!(Launcher, "PMIx holds a value of another type under {key:?}"),
        }
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status != SUCCESS {
            refuse!(Launcher, "{call}: the launcher reports {}", self.describe(status));
        }
        Ok(())
    }

    fn describe(&self, status: c_int) -> String {
        // SAFETY: it returns a static C string for any status.
        unsafe { CStr::from_ptr((self.calls.error_string)(status)) }.to_string_lossy().into_owned()
    }
}

impl Calls {
    fn load() -> Result<Self> {
        // Global, because the plug-ins of older versions expect to find the library's symbols.
        // SAFETY: the name is a C string. The library is never unloaded.
        let open = |name: &CStr| unsafe {
            libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL)
        };
        let paths = [search::LIBRARY.into()].into_iter().chain(search::candidates());
        let names = paths.filter_map(|path| CString::new(path.into_os_string().into_vec()).ok());
        let Some(library) = names.map(|name| open(&name)).find(|library| !library.is_null()) else {
            refuse!(
                Launcher,
                "the launcher offers PMIx, but libpmix.so.2 cannot be loaded: install it (Debian: \
                 libpmix2), put its folder on LD_LIBRARY_PATH, or use `srun --mpi=pmi2`"
            );
        };
        // SAFETY: each field has the type that the PMIx standard gives its symbol.
        unsafe {
            Ok(Self {
                init: function(library, c"PMIx_Init")?,
                finalize: function(library, c"PMIx_Finalize")?,
                initialized: function(library, c"PMIx_Initialized")?,
                abort: function(library, c"PMIx_Abort")?,
                put: function(library, c"PMIx_Put")?,
                commit: function(library, c"PMIx_Commit")?,
                fence: function(library, c"PMIx_Fence_nb")?,
                get: function(library, c"PMIx_Get")?,
                error_string: function(library, c"PMIx_Error_string")?,
            })
        }
    }
}

/// # Safety
/// `library` comes from `dlopen`, and `F` is the function pointer type of the symbol `name`.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Result<F> {
    // SAFETY: the caller vouches for the handle.
    let symbol = unsafe { libc::dlsym(library, name.as_ptr()) };
    if symbol.is_null() {
        refuse!(Launcher, "libpmix lacks {name:?}: Sateen needs PMIx 2 or later");
    }
    // SAFETY: the caller vouches for the type.
    Ok(unsafe { std::mem::transmute_copy(&symbol) })
}

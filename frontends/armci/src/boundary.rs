//! The C boundary: exporting a call, and ending the job when it fails.

use std::ffi::c_int;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::call::Result;
use crate::{job, mpi};

/// Exports C functions. Each body gives a [`Result`], and may do what ARMCI's contract makes safe.
/// With `-> Status`, the body gives nothing and the function returns 0.
macro_rules! calls {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            #[allow(unused_unsafe)]
            // SAFETY: ARMCI's contract.
            $crate::boundary::boundary(stringify!($name), #[inline(always)] || unsafe { $body })
        }
    )*};
}

/// The `int` that most calls return. It is always 0, since a failure ends the job.
#[repr(transparent)]
pub struct Status(c_int);

impl From<()> for Status {
    fn from((): ()) -> Self {
        Self(0)
    }
}

#[inline(always)]
pub fn boundary<T, R: From<T>>(call: &str, body: impl FnOnce() -> Result<T>) -> R {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => value.into(),
        Ok(Err(cause)) => fail(call, &cause, 1),
        Err(_) => fail(call, &"the panic above is a bug in Sateen; please report it", 1),
    }
}

/// Names the call, the rank and the cause on standard error, and ends the job with `code`.
#[cold]
pub fn fail(call: &str, cause: &dyn Display, code: c_int) -> ! {
    let line = match job::place() {
        Ok((rank, _)) => format!("sateen-armci: {call} on rank {rank}: {cause}\n"),
        Err(_) => format!("sateen-armci: {call}: {cause}\n"),
    };
    // A failure to write has nowhere to be reported.
    let _ = std::io::stderr().write_all(line.as_bytes());
    if job::is_forked() {
        // SAFETY: it ends this process, and leaves the job to the parent.
        unsafe { libc::_exit(code) }
    }
    mpi::abort(code)
}

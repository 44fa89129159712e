//! The C boundary: exporting a call, reading its arguments, and ending the job when it fails.

use std::ffi::c_int;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{mpi, runtime};

/// A failure is only ever printed.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Returns a failure with this formatted cause.
macro_rules! refuse {
    ($($cause:tt)*) => {
        return Err($crate::call::failure(format_args!($($cause)*)))
    };
}

/// Exports C functions. Each body gives a [`Result`], and may do what ARMCI's contract makes safe.
/// With `-> Status`, the body gives nothing and the function returns 0.
macro_rules! calls {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            #[allow(unused_unsafe)]
            // SAFETY: ARMCI's contract.
            $crate::call::boundary(stringify!($name), #[inline(always)] || unsafe { $body })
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

#[cold]
pub fn failure(cause: std::fmt::Arguments<'_>) -> Box<dyn std::error::Error> {
    cause.to_string().into()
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
    let line = match runtime::place() {
        Ok((rank, _)) => format!("sateen-armci: {call} on rank {rank}: {cause}\n"),
        Err(_) => format!("sateen-armci: {call}: {cause}\n"),
    };
    // A failure to write has nowhere to be reported.
    let _ = std::io::stderr().write_all(line.as_bytes());
    mpi::abort(code)
}

/// A count or length, which C passes as a signed number.
#[inline(always)]
pub fn natural(number: impl Into<i64>, name: &str) -> Result<usize> {
    let number = number.into();
    match usize::try_from(number) {
        Ok(natural) => Ok(natural),
        Err(_) => refuse!("{name} is {number}, but cannot be negative"),
    }
}

/// `pointer`, which may be null only if it stands for no elements.
#[inline(always)]
pub fn buffer<T>(pointer: *const T, count: usize, name: &str) -> Result<*mut T> {
    match count {
        0 => Ok(std::ptr::dangling_mut()),
        _ if pointer.is_null() => refuse!("{name} is a null pointer"),
        _ => Ok(pointer.cast_mut()),
    }
}

/// # Safety
/// `pointer` is null, or readable for `count` elements for `'a`.
#[inline(always)]
pub unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    // SAFETY: as the caller promises.
    Ok(unsafe { std::slice::from_raw_parts(buffer(pointer, count, name)?, count) })
}

/// # Safety
/// `pointer` is null, or writable.
#[inline(always)]
pub unsafe fn output<T>(pointer: *mut T, value: T, name: &str) -> Result<()> {
    // SAFETY: as the caller promises.
    buffer(pointer, 1, name).map(|pointer| unsafe { pointer.write_unaligned(value) })
}

/// Locks `mutex`. A panic ends the job, so poison means nothing.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

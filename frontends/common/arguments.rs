//! Reading a call's arguments, and refusing them.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A failure is only ever printed.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Returns a failure with this formatted cause.
macro_rules! refuse {
    ($($cause:tt)*) => {
        return Err($crate::call::failure(format_args!($($cause)*)))
    };
}

#[cold]
pub fn failure(cause: std::fmt::Arguments<'_>) -> Box<dyn std::error::Error> {
    cause.to_string().into()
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

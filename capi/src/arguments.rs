//! Turns C arguments into Rust values. Each refusal names the argument as the header does.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::NonNull;

use sateen::raw::refuse;
use sateen::{Error, ErrorKind, Result, Team};

/// No array is this long. Larger counts are negative numbers or uninitialised variables.
const MAX_BYTES: usize = 1 << 48;

#[cold]
pub(crate) fn null(name: &str) -> Error {
    Error::new(ErrorKind::Argument, format_args!("`{name}` is a null pointer"))
}

/// Borrows a handle other than a type, which may be predefined and is read by `type_from`.
///
/// # Safety
/// `pointer` is null or live for `'a`.
#[inline(always)]
pub(crate) unsafe fn handle<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: as the caller promises.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
}

/// Takes a handle back from C, to free it.
///
/// # Safety
/// `pointer` is null, or came from [`Output::give`] and is not used again.
#[inline]
pub(crate) unsafe fn take<T>(pointer: *mut T, name: &str) -> Result<Box<T>> {
    let pointer = NonNull::new(pointer).ok_or_else(|| null(name))?;
    // SAFETY: as the caller promises.
    Ok(unsafe { Box::from_raw(pointer.as_ptr()) })
}

/// Checks what can be checked of `count` values at `pointer`, which may be null if there are none.
#[inline(always)]
pub(crate) fn extent<T>(pointer: *const T, count: usize, name: &str) -> Result<NonNull<[T]>> {
    let start = match NonNull::new(pointer.cast_mut()) {
        _ if count == 0 => NonNull::dangling(),
        Some(start) if start.is_aligned() && count <= MAX_BYTES / size_of::<T>() => start,
        _ => return Err(bad_extent(pointer, count, name)),
    };
    Ok(NonNull::slice_from_raw_parts(start, count))
}

#[cold]
fn bad_extent<T>(pointer: *const T, count: usize, name: &str) -> Error {
    let unit = if size_of::<T>() == 1 { "bytes" } else { "entries" };
    let cause = match () {
        () if pointer.is_null() => format!("is a null pointer, but should have {count} {unit}"),
        () if !pointer.is_aligned() => format!("is not aligned to {} bytes", align_of::<T>()),
        () => format!("cannot have {count} {unit}, which is more than any memory holds"),
    };
    Error::new(ErrorKind::Argument, format_args!("`{name}` {cause}"))
}

/// Borrows an array in place.
///
/// # Safety
/// `pointer` is null, or has `count` values that nothing changes for `'a`.
#[inline(always)]
pub(crate) unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    // SAFETY: as the caller promises.
    Ok(unsafe { extent(pointer, count, name)?.as_ref() })
}

/// Borrows an array in place, to change it.
///
/// # Safety
/// `pointer` is null, or has `count` values that nothing else uses for `'a`.
#[inline(always)]
pub(crate) unsafe fn array_mut<'a, T>(
    pointer: *mut T,
    count: usize,
    name: &str,
) -> Result<&'a mut [T]> {
    // SAFETY: as the caller promises.
    Ok(unsafe { extent(pointer, count, name)?.as_mut() })
}

/// Borrows a string.
///
/// # Safety
/// `pointer` is null, or is a C string that nothing changes for `'a`.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    if pointer.is_null() {
        return Err(null(name));
    }
    // SAFETY: as the caller promises.
    match unsafe { CStr::from_ptr(pointer) }.to_str() {
        Ok(text) => Ok(text),
        Err(_) => refuse!(Argument, "`{name}` is not UTF-8"),
    }
}

/// A rank that is not negative. Whoever uses it checks it against the team.
#[inline(always)]
pub(crate) fn rank_from(rank: c_int) -> Result<usize> {
    match usize::try_from(rank) {
        Ok(rank) => Ok(rank),
        Err(_) => refuse!(Rank, "there is no rank {}; ranks count from 0", { rank }),
    }
}

/// A place for a result: checked before the work, and written only after it has succeeded.
pub(crate) struct Output<T>(NonNull<T>);

impl<T> Output<T> {
    /// # Safety
    /// `pointer` is null, or writable for as long as this value lives.
    #[inline(always)]
    pub(crate) unsafe fn new(pointer: *mut T, name: &str) -> Result<Self> {
        NonNull::new(pointer).map(Self).ok_or_else(|| null(name))
    }

    #[inline(always)]
    pub(crate) fn set(self, value: T) {
        // SAFETY: as the caller of `new` promised.
        unsafe { self.0.write_unaligned(value) }
    }
}

impl<T> Output<*mut T> {
    /// Hands C a new handle.
    #[inline(always)]
    pub(crate) fn give(self, value: T) {
        self.set(Box::into_raw(Box::new(value)));
    }
}

/// Reads the arguments of a collective call. If one is bad, the call fails on every member.
#[inline(always)]
pub(crate) fn on_all<A>(team: &Team, read: impl FnOnce() -> Result<A>) -> Result<A> {
    read().or_else(|error| team.together(|| Err(error)))
}

//! Single values: put, get and read-modify-write.

use std::ffi::{c_int, c_long};

use sateen::{Element, Layout, Op};

use crate::boundary::Status;
use crate::call::{Result, buffer};
use crate::completion::Handle;
use crate::memory::table;

/// Exports the put, the nonblocking put and the get of each type.
macro_rules! typed_values {
    ($($type:ty: $put:ident, $start_put:ident, $get:ident;)*) => {$(calls! {
        fn $put(value: $type, to: *mut u8, rank: c_int) -> Status {
            put(value, to, rank)
        }
        // A put returns as soon as it has copied the value, which leaves a handle nothing to wait for.
        fn $start_put(value: $type, to: *mut u8, rank: c_int, _handle: *mut Handle) -> Status {
            put(value, to, rank)
        }
        fn $get(from: *mut u8, rank: c_int) -> $type {
            get::<$type>(from, rank)
        }
    })*};
}

typed_values! {
    c_int: ARMCI_PutValueInt, ARMCI_NbPutValueInt, ARMCI_GetValueInt;
    c_long: ARMCI_PutValueLong, ARMCI_NbPutValueLong, ARMCI_GetValueLong;
    f32: ARMCI_PutValueFloat, ARMCI_NbPutValueFloat, ARMCI_GetValueFloat;
    f64: ARMCI_PutValueDouble, ARMCI_NbPutValueDouble, ARMCI_GetValueDouble;
}

calls!(
    fn ARMCI_Rmw(
        operation: c_int,
        local: *mut u8,
        remote: *mut u8,
        increment: c_int,
        rank: c_int,
    ) -> Status {
        match operation {
            0 => modify::<c_int>(Some(increment), local, remote, rank),
            1 => modify::<c_long>(Some(increment.into()), local, remote, rank),
            2 => modify::<c_int>(None, local, remote, rank),
            3 => modify::<c_long>(None, local, remote, rank),
            _ => refuse!(
                "the operation is {operation}, which is no ARMCI_FETCH_AND_ADD or ARMCI_SWAP"
            ),
        }
    }
);

/// # Safety
/// ARMCI's contract.
pub(super) unsafe fn put<T: Element>(value: T, to: *mut u8, rank: c_int) -> Result<()> {
    // SAFETY: as the caller promises.
    let piece = unsafe { table::find(rank, to.addr()) }?;
    let one = Layout::contiguous(T::PRIMITIVE, 1)?;
    Ok(piece.window.put(&[value], piece.rank, to.addr() - piece.start, &one)?)
}

/// # Safety
/// ARMCI's contract.
unsafe fn get<T: Element + Default>(from: *mut u8, rank: c_int) -> Result<T> {
    // SAFETY: as the caller promises.
    let piece = unsafe { table::find(rank, from.addr()) }?;
    let (one, mut value) = (Layout::contiguous(T::PRIMITIVE, 1)?, [T::default()]);
    piece.window.get(&mut value, piece.rank, from.addr() - piece.start, &one)?;
    Ok(value[0])
}

/// Adds `increment` to the remote value, or with none swaps the local one in. The local one gets
/// the previous value.
///
/// # Safety
/// ARMCI's contract.
#[inline(always)]
unsafe fn modify<T: Element>(
    increment: Option<T>,
    local: *mut u8,
    remote: *mut u8,
    rank: c_int,
) -> Result<()> {
    let local = buffer(local, 1, "the local variable")?.cast::<T>();
    // SAFETY: as the caller promises.
    unsafe {
        let piece = table::find(rank, remote.addr())?;
        let (window, offset) = (piece.window, remote.addr() - piece.start);
        local.write_unaligned(match increment {
            Some(increment) => window.fetch_op(increment, piece.rank, offset, Op::Sum)?,
            None => window.swap(local.read_unaligned(), piece.rank, offset)?,
        });
    }
    Ok(())
}

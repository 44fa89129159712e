//! Transfers of one block.

use std::ffi::{c_int, c_void};

use sateen::Layout;

use super::{Transfer, elements, raise_flag};
use crate::boundary::Status;
use crate::call::{Result, buffer, natural};
use crate::completion::Handle;

calls!(
    fn ARMCI_Put(from: *mut u8, to: *mut u8, bytes: c_int, rank: c_int) -> Status {
        Transfer::put(rank).block(from, to, bytes)
    }
    fn ARMCI_Get(from: *mut u8, to: *mut u8, bytes: c_int, rank: c_int) -> Status {
        Transfer::get(rank).block(from, to, bytes)
    }
    fn ARMCI_Acc(
        kind: c_int,
        scale: *const c_void,
        from: *mut u8,
        to: *mut u8,
        bytes: c_int,
        rank: c_int,
    ) -> Status {
        Transfer::accumulate(kind, scale, rank)?.block(from, to, bytes)
    }
    fn ARMCI_NbPut(
        from: *mut u8,
        to: *mut u8,
        bytes: c_int,
        rank: c_int,
        handle: *mut Handle,
    ) -> Status {
        Transfer::put(rank).with(handle).block(from, to, bytes)
    }
    fn ARMCI_NbGet(
        from: *mut u8,
        to: *mut u8,
        bytes: c_int,
        rank: c_int,
        handle: *mut Handle,
    ) -> Status {
        Transfer::get(rank).with(handle).block(from, to, bytes)
    }
    fn ARMCI_NbAcc(
        kind: c_int,
        scale: *const c_void,
        from: *mut u8,
        to: *mut u8,
        bytes: c_int,
        rank: c_int,
        handle: *mut Handle,
    ) -> Status {
        Transfer::accumulate(kind, scale, rank)?.with(handle).block(from, to, bytes)
    }
    fn ARMCI_Put_flag(
        from: *mut u8,
        to: *mut u8,
        bytes: c_int,
        flag: *mut u8,
        value: c_int,
        rank: c_int,
    ) -> Status {
        Transfer::put(rank).block(from, to, bytes)?;
        raise_flag(flag, value, rank)
    }
    fn ARMCI_Copy(from: *const u8, to: *mut u8, bytes: c_int) {
        let bytes = natural(bytes, "the length")?;
        buffer(to, bytes, "the destination")?.copy_from(buffer(from, bytes, "the source")?, bytes);
        Ok(())
    }
);

impl Transfer {
    /// # Safety
    /// ARMCI's contract.
    #[inline(always)]
    unsafe fn block(&self, from: *mut u8, to: *mut u8, bytes: c_int) -> Result<()> {
        let layout = Layout::contiguous(self.primitive(), elements(bytes, self.primitive())?)?;
        let (local, remote) = self.sides(from, to);
        // SAFETY: as the caller promises.
        unsafe { self.start_at((local, &layout), (remote.addr(), &layout)) }
    }
}

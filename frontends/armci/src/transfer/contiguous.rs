//! Transfers of one block.

use std::ffi::{c_int, c_void};

use sateen::Layout;

use super::{Transfer, elements, raise_flag};
use crate::boundary::Status;
use crate::call::{Result, buffer, natural};
use crate::completion::Handle;

transfers! {
    block(from: *mut u8, to: *mut u8, bytes: c_int)
    blocking: ARMCI_Put, ARMCI_Get, ARMCI_Acc;
    nonblocking: ARMCI_NbPut, ARMCI_NbGet, ARMCI_NbAcc;
}

calls!(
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

//! Strided transfers. A call becomes one strided layout for each side, with no allocation.

use std::ffi::{c_int, c_void};

use sateen::Primitive;
use sateen::raw::{Buffer, transfer};

use super::patch::Patch;
use super::{Transfer, raise_flag};
use crate::boundary::Status;
use crate::call::{Result, buffer};
use crate::completion::Handle;

transfers! {
    patch(
        from: *mut u8,
        from_strides: *const c_int,
        to: *mut u8,
        to_strides: *const c_int,
        counts: *const c_int,
        levels: c_int,
    )
    blocking: ARMCI_PutS, ARMCI_GetS, ARMCI_AccS;
    nonblocking: ARMCI_NbPutS, ARMCI_NbGetS, ARMCI_NbAccS;
}

calls!(
    fn ARMCI_PutS_flag(
        from: *mut u8,
        from_strides: *const c_int,
        to: *mut u8,
        to_strides: *const c_int,
        counts: *const c_int,
        levels: c_int,
        flag: *mut u8,
        value: c_int,
        rank: c_int,
    ) -> Status {
        Transfer::put(rank).patch(from, from_strides, to, to_strides, counts, levels)?;
        raise_flag(flag, value, rank)
    }

    fn armci_write_strided(
        patch: *mut u8,
        levels: c_int,
        strides: *const c_int,
        counts: *const c_int,
        packed: *mut u8,
    ) {
        copy_patch((patch, strides), counts, levels, packed, true)
    }
    fn armci_read_strided(
        patch: *mut u8,
        levels: c_int,
        strides: *const c_int,
        counts: *const c_int,
        packed: *mut u8,
    ) {
        copy_patch((patch, strides), counts, levels, packed, false)
    }
);

impl Transfer {
    /// # Safety
    /// ARMCI's contract.
    #[inline(always)]
    unsafe fn patch(
        &self,
        from: *mut u8,
        from_strides: *const c_int,
        to: *mut u8,
        to_strides: *const c_int,
        counts: *const c_int,
        depth: c_int,
    ) -> Result<()> {
        let ((local, origin), (remote, target)) =
            self.sides((from, from_strides), (to, to_strides));
        // SAFETY: as the caller promises.
        let patch = unsafe { Patch::read((counts, depth), [origin, target], self.primitive()) }?;
        patch.with_layouts(
            #[inline(always)]
            // SAFETY: as the caller promises.
            |[origin, target]| unsafe { self.start_at((local, origin), (remote.addr(), target)) },
        )
    }
}

/// Copies between a patch and packed bytes, both in this process.
///
/// # Safety
/// ARMCI's contract.
unsafe fn copy_patch(
    (patch, strides): (*mut u8, *const c_int),
    counts: *const c_int,
    depth: c_int,
    packed: *mut u8,
    packs: bool,
) -> Result<()> {
    // SAFETY: ARMCI's contract.
    unsafe {
        let layout = Patch::read((counts, depth), [strides; 2], Primitive::U8)?.layout(0)?;
        let patch = Buffer::new(buffer(patch, layout.bytes(), "the patch")?).with_layout(&layout);
        let packed = Buffer::new(buffer(packed, layout.bytes(), "the buffer")?);
        Ok(if packs { transfer(patch, packed, None) } else { transfer(packed, patch, None) }?)
    }
}

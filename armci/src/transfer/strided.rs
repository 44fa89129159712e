//! Strided transfers. A call becomes one strided layout for each side, with no allocation.

use std::ffi::{c_int, c_void};

use sateen::{Layout, Primitive};

use super::patch::Patch;
use super::{Transfer, raise_flag};
use crate::call::{Result, Status, buffer};
use crate::completion::Handle;

/// The first byte of one side, and its strides.
type StridedBuffer = (*mut u8, *const c_int);

calls!(
    fn ARMCI_PutS(
        from: *mut u8,
        from_strides: *const c_int,
        to: *mut u8,
        to_strides: *const c_int,
        counts: *const c_int,
        levels: c_int,
        rank: c_int,
    ) -> Status {
        Transfer::put(rank).patch((from, from_strides), (to, to_strides), counts, levels)
    }
    fn ARMCI_GetS(
        from: *mut u8,
        from_strides: *const c_int,
        to: *mut u8,
        to_strides: *const c_int,
        counts: *const c_int,
        levels: c_int,
        rank: c_int,
    ) -> Status {
        Transfer::get(rank).patch((from, from_strides), (to, to_strides), counts, levels)
    }
    fn ARMCI_AccS(
        kind: c_int,
        scale: *const c_void,
        from: *mut u8,
        from_strides: *const c_int,
        to: *mut u8,
        to_strides: *const c_int,
        counts: *const c_int,
        levels: c_int,
        rank: c_int,
    ) -> Status {
        Transfer::accumulate(kind, scale, rank)?.patch(
            (from, from_strides),
            (to, to_strides),
            counts,
            levels,
        )
    }
    fn ARMCI_NbPutS(
        from: *mut u8,
        from_strides: *const c_int,
        to: *mut u8,
        to_strides: *const c_int,
        counts: *const c_int,
        levels: c_int,
        rank: c_int,
        handle: *mut Handle,
    ) -> Status {
        Transfer::put(rank).with(handle).patch(
            (from, from_strides),
            (to, to_strides),
            counts,
            levels,
        )
    }
    fn ARMCI_NbGetS(
        from: *mut u8,
        from_strides: *const c_int,
        to: *mut u8,
        to_strides: *const c_int,
        counts: *const c_int,
        levels: c_int,
        rank: c_int,
        handle: *mut Handle,
    ) -> Status {
        Transfer::get(rank).with(handle).patch(
            (from, from_strides),
            (to, to_strides),
            counts,
            levels,
        )
    }
    fn ARMCI_NbAccS(
        kind: c_int,
        scale: *const c_void,
        from: *mut u8,
        from_strides: *const c_int,
        to: *mut u8,
        to_strides: *const c_int,
        counts: *const c_int,
        levels: c_int,
        rank: c_int,
        handle: *mut Handle,
    ) -> Status {
        let transfer = Transfer::accumulate(kind, scale, rank)?.with(handle);
        transfer.patch((from, from_strides), (to, to_strides), counts, levels)
    }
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
        Transfer::put(rank).patch((from, from_strides), (to, to_strides), counts, levels)?;
        raise_flag(flag, value, rank)
    }

    fn armci_write_strided(
        patch: *mut u8,
        levels: c_int,
        strides: *const c_int,
        counts: *const c_int,
        packed: *mut u8,
    ) {
        let local = LocalPatch::new((patch, strides), counts, levels, packed)?;
        Ok(local.layout.view(&*local.span, local.base)?.pack(0, &mut *local.packed)?)
    }
    fn armci_read_strided(
        patch: *mut u8,
        levels: c_int,
        strides: *const c_int,
        counts: *const c_int,
        packed: *mut u8,
    ) {
        let local = LocalPatch::new((patch, strides), counts, levels, packed)?;
        Ok(local.layout.view_mut(&mut *local.span, local.base)?.unpack(0, &*local.packed)?)
    }
);

impl Transfer {
    /// # Safety
    /// ARMCI's contract.
    #[inline(always)]
    unsafe fn patch(
        &self,
        from: StridedBuffer,
        to: StridedBuffer,
        counts: *const c_int,
        depth: c_int,
    ) -> Result<()> {
        let ((local, origin), (remote, target)) = self.sides(from, to);
        // SAFETY: as the caller promises.
        let patch = unsafe { Patch::read((counts, depth), [origin, target], self.primitive()) }?;
        patch.with_layouts(
            #[inline(always)]
            // SAFETY: as the caller promises.
            |[origin, target]| unsafe { self.start_at((local, origin), (remote.addr(), target)) },
        )
    }
}

/// The two sides of a copy between a patch and packed bytes, both in this process.
struct LocalPatch {
    layout: Layout,
    /// From the patch's lowest byte to its highest.
    span: *mut [u8],
    /// Where in `span` the patch starts.
    base: usize,
    packed: *mut [u8],
}

impl LocalPatch {
    /// # Safety
    /// The strides and counts are null, or as many as `depth` says.
    unsafe fn new(
        patch: StridedBuffer,
        counts: *const c_int,
        depth: c_int,
        packed: *mut u8,
    ) -> Result<Self> {
        // SAFETY: as the caller promises.
        let layout =
            unsafe { Patch::read((counts, depth), [patch.1; 2], Primitive::U8) }?.layout(0)?;
        let (bounds, bytes) = (layout.bounds(), layout.bytes());
        let base = bounds.start.unsigned_abs() as usize;
        let lowest = buffer(patch.0, bytes, "the patch")?.wrapping_sub(base);
        let span = std::ptr::slice_from_raw_parts_mut(lowest, (bounds.end - bounds.start) as usize);
        let packed =
            std::ptr::slice_from_raw_parts_mut(buffer(packed, bytes, "the buffer")?, bytes);
        Ok(Self { layout, span, base, packed })
    }
}

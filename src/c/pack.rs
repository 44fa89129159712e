//! The kernels, on this process's own memory.

use std::ffi::{c_int, c_void};

use sateen_datatype::{Layout, raw};
use sateen_transport::{Result, refuse};

use super::arguments::{handle, null};
use super::layout::sateen_type;
use super::status::boundary;

/// Checks the buffers of a call that moves all of `layout`.
#[inline(always)]
fn check_whole(
    layout: &Layout,
    scattered: (*const c_void, &str),
    packed: *const c_void,
    packed_bytes: usize,
) -> Result<()> {
    if packed_bytes < layout.bytes() {
        refuse!(
            Bounds,
            "`packed` has {} bytes, but the type needs {}",
            { packed_bytes },
            layout.bytes()
        );
    }
    check_buffers(layout.elements(), [scattered, (packed, "packed")])
}

#[inline(always)]
fn check_buffers(elements: usize, buffers: [(*const c_void, &str); 2]) -> Result<()> {
    match buffers.iter().find(|(pointer, _)| pointer.is_null()) {
        Some((_, name)) if elements != 0 => Err(null(name)),
        _ => Ok(()),
    }
}

/// Copies the elements of `type` at `source` to the front of `packed`, in the type's order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_pack(
    source: *const c_void,
    r#type: *const sateen_type,
    packed: *mut c_void,
    packed_bytes: usize,
) -> c_int {
    // SAFETY: the C contract, and `check_whole`.
    boundary("sateen_pack", || unsafe {
        let layout = &handle(r#type, "type")?.layout;
        check_whole(layout, (source, "source"), packed, packed_bytes)?;
        raw::pack(packed.cast(), source.cast(), layout, 0..layout.elements());
        Ok(())
    })
}

/// The reverse of sateen_pack. The gaps between the blocks are never written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_unpack(
    packed: *const c_void,
    packed_bytes: usize,
    target: *mut c_void,
    r#type: *const sateen_type,
) -> c_int {
    // SAFETY: the C contract, and `check_whole`.
    boundary("sateen_unpack", || unsafe {
        let layout = &handle(r#type, "type")?.layout;
        check_whole(layout, (target, "target"), packed, packed_bytes)?;
        raw::unpack(target.cast(), layout, packed.cast(), 0..layout.elements());
        Ok(())
    })
}

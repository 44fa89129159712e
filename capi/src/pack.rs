//! The kernels, on this process's own memory.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use sateen::datatype::SimdLevel;
use sateen::datatype::raw::{self, Shortcut, Way};
use sateen::raw::{refuse, transfer};
use sateen::{Layout, Result};

use crate::arguments::null;
use crate::element::{combine_from, sateen_op};
use crate::layout::{Spare, is_predefined, sateen_type, type_in};
use crate::short;
use crate::status::boundary;

/// A buffer and the name of its argument.
type Named<'a> = (*const c_void, &'a str);

/// The check that every kernel call ends with.
#[inline(always)]
fn check_buffers(elements: usize, first: Named<'_>, second: Named<'_>) -> Result<()> {
    SimdLevel::current()?;
    match () {
        () if first.0.is_null() && elements != 0 => Err(null(first.1)),
        () if second.0.is_null() && elements != 0 => Err(null(second.1)),
        () => Ok(()),
    }
}

/// The layout of a type that is not a device's.
///
/// # Safety
/// The C contract, for as long as `spare` is borrowed.
#[inline(always)]
unsafe fn on_host(r#type: *const sateen_type, spare: &mut Spare) -> Result<&Layout> {
    // SAFETY: as the caller promises.
    let r#type = unsafe { type_in(r#type, "type", spare) }?;
    if r#type.device.is_some() {
        refuse!(
            Unsupported,
            "this call takes no device type; use sateen_local_copy or sateen_local_accumulate"
        );
    }
    Ok(&r#type.layout)
}

/// Checks a move of `count` elements from number `first`, between `layout` and packed memory.
#[inline(always)]
fn check_packing(
    layout: &Layout,
    scattered: Named<'_>,
    (first, count): (usize, usize),
    (packed, room): (*const c_void, usize),
) -> Result<Range<usize>> {
    let elements = layout.elements();
    if first > elements || count > elements - first {
        refuse!(Bounds, "{count} elements from number {first} exceed a type of {elements}");
    }
    let bytes = count * layout.primitive().size();
    if room < bytes {
        refuse!(Bounds, "`packed` has {} bytes, but {} are needed", { room }, { bytes });
    }
    check_buffers(count, scattered, (packed, "packed")).map(|()| first..first + count)
}

/// Moves one type's elements to another's, by the operation and scale in `by` if there are any.
///
/// # Safety
/// The C contract.
#[inline(always)]
unsafe fn between(
    (source, source_type): (*const c_void, *const sateen_type),
    (target, target_type): (*const c_void, *const sateen_type),
    by: Option<(sateen_op, *const c_void)>,
) -> Result<()> {
    let (one, other) = (&mut Spare::uninit(), &mut Spare::uninit());
    // SAFETY: as the caller promises.
    let (source_type, target_type) = unsafe {
        (type_in(source_type, "source_type", one)?, type_in(target_type, "target_type", other)?)
    };
    let (from, to) = (&source_type.layout, &target_type.layout);
    let ([sent, held], [given, taken]) =
        ([from, to].map(Layout::primitive), [from, to].map(Layout::elements));
    if sent != held {
        refuse!(Mismatch, "the source is of {} but the target is of {}", { sent }, { held });
    }
    if given != taken {
        refuse!(Mismatch, "the source has {} elements but the target has {}", { given }, { taken });
    }
    check_buffers(given, (source, "source"), (target, "target"))?;
    // SAFETY: as the caller promises.
    unsafe {
        let combine = by.map(|(op, scale)| combine_from(held, op, scale)).transpose()?;
        transfer(source_type.at(source), target_type.at(target), combine.map(Into::into))
    }
}

/// The layout and its shortcut, if it has one and the arguments pass every check.
///
/// # Safety
/// The C contract, for `'a`.
#[inline(always)]
unsafe fn shortcut<'a>(
    way: Way,
    (scattered, r#type): (*const c_void, *const sateen_type),
    (packed, room): (*const c_void, usize),
) -> Option<(&'a Layout, Shortcut)> {
    if is_predefined(r#type) {
        return None;
    }
    // SAFETY: as the caller promises.
    let layout = &unsafe { r#type.as_ref() }.filter(|it| it.device.is_none())?.layout;
    let shortcut = raw::shortcut(layout, way)?;
    (!scattered.is_null() && !packed.is_null() && room >= layout.bytes())
        .then_some((layout, shortcut))
}

/// Copies the elements of `type` at `source` to the front of `packed`, in the type's order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_pack(
    source: *const c_void,
    r#type: *const sateen_type,
    packed: *mut c_void,
    packed_bytes: usize,
) -> c_int {
    // SAFETY: the C contract, and the check.
    unsafe {
        match shortcut(Way::Pack, (source, r#type), (packed, packed_bytes)) {
            Some((layout, pack)) => pack(source.cast(), layout, packed.cast()),
            None => pack_in_general(source, r#type, packed, packed_bytes),
        }
    }
}

/// Apart from its caller, and with the C convention, so that the caller needs no stack frame.
///
/// # Safety
/// The C contract.
#[inline(never)]
unsafe extern "C" fn pack_in_general(
    source: *const c_void,
    r#type: *const sateen_type,
    packed: *mut c_void,
    room: usize,
) -> c_int {
    // SAFETY: the C contract, and the check.
    boundary("sateen_pack", || unsafe {
        let spare = &mut Spare::uninit();
        let layout = on_host(r#type, spare)?;
        let range =
            check_packing(layout, (source, "source"), (0, layout.elements()), (packed, room))?;
        raw::pack(packed.cast(), source.cast(), layout, range);
        raw::expect_reuse(layout, Way::Pack);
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
    // SAFETY: the C contract, and the check.
    unsafe {
        match shortcut(Way::Unpack, (target, r#type), (packed, packed_bytes)) {
            Some((layout, unpack)) => unpack(packed.cast(), layout, target.cast()),
            None => unpack_in_general(packed, packed_bytes, target, r#type),
        }
    }
}

/// As [`pack_in_general`].
///
/// # Safety
/// The C contract.
#[inline(never)]
unsafe extern "C" fn unpack_in_general(
    packed: *const c_void,
    room: usize,
    target: *mut c_void,
    r#type: *const sateen_type,
) -> c_int {
    // SAFETY: the C contract, and the check.
    boundary("sateen_unpack", || unsafe {
        let spare = &mut Spare::uninit();
        let layout = on_host(r#type, spare)?;
        let range =
            check_packing(layout, (target, "target"), (0, layout.elements()), (packed, room))?;
        raw::unpack(target.cast(), layout, packed.cast(), range);
        raw::expect_reuse(layout, Way::Unpack);
        Ok(())
    })
}

calls!(
    /// As sateen_pack, for `count` elements from number `first`, so that a long type goes in pieces.
    fn sateen_pack_range(
        source: *const c_void,
        r#type: *const sateen_type,
        first: usize,
        count: usize,
        packed: *mut c_void,
        packed_bytes: usize,
    ) {
        let spare = &mut Spare::uninit();
        let layout = on_host(r#type, spare)?;
        let range =
            check_packing(layout, (source, "source"), (first, count), (packed, packed_bytes))?;
        raw::pack(packed.cast(), source.cast(), layout, range);
        Ok(())
    }

    /// The reverse of sateen_pack_range.
    fn sateen_unpack_range(
        packed: *const c_void,
        packed_bytes: usize,
        target: *mut c_void,
        r#type: *const sateen_type,
        first: usize,
        count: usize,
    ) {
        let spare = &mut Spare::uninit();
        let layout = on_host(r#type, spare)?;
        let range =
            check_packing(layout, (target, "target"), (first, count), (packed, packed_bytes))?;
        raw::unpack(target.cast(), layout, packed.cast(), range);
        Ok(())
    }

    /// As sateen_unpack_range, combining into the target, not atomically. `scale` is NULL, or for
    /// SATEEN_SUM one element that multiplies each operand.
    fn sateen_unpack_accumulate(
        packed: *const c_void,
        packed_bytes: usize,
        target: *mut c_void,
        r#type: *const sateen_type,
        first: usize,
        count: usize,
        op: sateen_op,
        scale: *const c_void,
    ) {
        let spare = &mut Spare::uninit();
        let layout = on_host(r#type, spare)?;
        let combine = combine_from(layout.primitive(), op, scale)?;
        let range =
            check_packing(layout, (target, "target"), (first, count), (packed, packed_bytes))?;
        raw::accumulate_packed(target.cast(), layout, packed.cast(), range, &combine);
        Ok(())
    }

    /// Copies from one type to another in this process's memory, with no staging. The types agree in
    /// primitive and number of elements, and the two sides do not overlap. Either may be a device type;
    /// work on a device may then go on in its queue after the call.
    fn sateen_local_copy(
        source: *const c_void,
        source_type: *const sateen_type,
        target: *mut c_void,
        target_type: *const sateen_type,
    ) {
        short_way!(short::copy(source, target, short::row(source_type, target_type)?.1));
        between((source, source_type), (target, target_type), None)
    }

    /// As sateen_local_copy, combining into the target, not atomically. `scale` is NULL, or for
    /// SATEEN_SUM one element that multiplies each operand.
    fn sateen_local_accumulate(
        source: *const c_void,
        source_type: *const sateen_type,
        target: *mut c_void,
        target_type: *const sateen_type,
        op: sateen_op,
        scale: *const c_void,
    ) {
        between((source, source_type), (target, target_type), Some((op, scale)))
    }
);

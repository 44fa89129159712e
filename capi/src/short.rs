//! The short ways of small calls. Each gives `None` for any argument that the general way would refuse.

use std::ffi::{c_int, c_void};

use sateen::datatype::SimdLevel;
use sateen::raw::{Action, Combine, Footprint};
use sateen::{Op, Primitive};

use crate::constants::{OPERATION, PRIMITIVE};
use crate::element::{SATEEN_F64, SATEEN_I64, SATEEN_SUM, SATEEN_U64, sateen_op, sateen_primitive};
use crate::layout::{Row, is_predefined, sateen_type};
use crate::request::{Later, finish_at_once};
use crate::window::sateen_window;

/// A strided call with more levels takes the general way, which also refuses an absurd number.
const MAX_LEVELS: usize = 8;
/// A longer local copy is left to the kernels.
const MAX_COPIED: usize = 1 << 10;

#[inline(always)]
pub(crate) fn primitive(primitive: sateen_primitive) -> Option<Primitive> {
    Primitive::from_code(PRIMITIVE.code(primitive)?)
}

#[inline(always)]
fn combine(primitive: Primitive, op: sateen_op) -> Option<Combine> {
    Combine::new(primitive, Op::from_code(OPERATION.code(op)?)?).ok()
}

/// Gives `act` the combine and the footprint of a sum on one element of 8 bytes, if the call is one.
/// Most single elements are counters or sums of doubles, and `act` is compiled with no choice left.
#[inline(always)]
fn with_word_sum(
    (primitive, op): (sateen_primitive, sateen_op),
    act: impl Fn(Combine, Footprint<'static>) -> Option<()>,
) -> Option<()> {
    let word = Footprint::Row(8);
    match (op, primitive) {
        // The sign does not matter to a sum that wraps.
        (SATEEN_SUM, SATEEN_I64 | SATEEN_U64) => act(combine(Primitive::I64, SATEEN_SUM)?, word),
        (SATEEN_SUM, SATEEN_F64) => act(combine(Primitive::F64, SATEEN_SUM)?, word),
        _ => None,
    }
}

/// What a call acts on, and its packed form.
pub(crate) type Elements<'a> = (Footprint<'a>, Row);

/// The elements of a call whose types are the same row.
///
/// # Safety
/// The C contract.
#[inline(always)]
pub(crate) unsafe fn row(
    origin: *const sateen_type,
    target: *const sateen_type,
) -> Option<Elements<'static>> {
    // SAFETY: the C contract.
    let row = unsafe { Row::of(origin).filter(|&row| Row::of(target) == Some(row)) }?;
    Some((Footprint::Row(row.bytes()), row))
}

/// The elements of a call whose origin is the packed form of its target.
///
/// # Safety
/// The C contract, for `'a`.
#[inline(always)]
pub(crate) unsafe fn scattered<'a>(
    origin: *const sateen_type,
    target: *const sateen_type,
) -> Option<Elements<'a>> {
    if is_predefined(target) {
        return None;
    }
    // SAFETY: the C contract.
    let (row, layout) = unsafe { (Row::of(origin)?, &target.as_ref()?.layout) };
    (row == Row::packing(layout)).then_some((Footprint::Layout(layout), row))
}

/// The row of a strided call, if each level on both sides continues the one below.
///
/// # Safety
/// The C contract.
#[inline(always)]
pub(crate) unsafe fn strided_row(
    (primitive, block): (Primitive, usize),
    (levels, counts): (usize, *const usize),
    strides: [*const i64; 2],
) -> Option<Footprint<'static>> {
    let arrays = [counts.addr(), strides[0].addr(), strides[1].addr()];
    let is_aligned = (arrays[0] | arrays[1] | arrays[2]).is_multiple_of(align_of::<i64>());
    if levels > MAX_LEVELS || levels != 0 && (!is_aligned || arrays.contains(&0)) {
        return None;
    }
    // Two factors of 32 bits cannot overflow.
    let times = |bytes: u64, count: usize| {
        ((bytes | count as u64) >> 32 == 0).then(|| bytes * count as u64)
    };
    let mut bytes = times(primitive.size() as u64, block)?;
    for level in 0..levels {
        // SAFETY: each array has `levels` entries.
        let count = unsafe { *counts.add(level) };
        if count != 1 {
            // SAFETY: as above.
            let continues = strides.iter().all(|at| unsafe { *at.add(level) } as u64 == bytes);
            bytes = times(bytes, count).filter(|_| continues)?;
        }
    }
    usize::try_from(bytes).ok().map(Footprint::Row)
}

/// Carries out `action`, given its operands and the room for what it fetches.
///
/// # Safety
/// The C contract, and the footprint is as [`sateen::Window::try_short`] needs it.
#[inline(always)]
unsafe fn carry_out(
    window: *const sateen_window,
    action: Action,
    (operands, previous): (*const c_void, *mut c_void),
    (rank, offset, footprint): (c_int, usize, Footprint<'_>),
) -> Option<()> {
    if operands.is_null() || previous.is_null() {
        return None;
    }
    let buffers = (operands.cast(), previous.cast());
    // SAFETY: as the caller promises. A negative rank becomes one that no team has.
    unsafe {
        window.as_ref()?.window.try_short(action, buffers, (rank as usize, offset, footprint))
    }
}

/// As [`carry_out`], for an action with one buffer, which may be nonblocking.
///
/// # Safety
/// The same.
#[inline(always)]
pub(crate) unsafe fn transfer(
    window: *const sateen_window,
    action: Action,
    origin: *const c_void,
    target: (c_int, usize, Footprint<'_>),
    later: Later,
) -> Option<()> {
    // SAFETY: as the caller promises.
    unsafe {
        carry_out(window, action, (origin, origin.cast_mut()), target)?;
        finish_at_once(later);
    }
    Some(())
}

/// A [`transfer`] that combines by `op`.
///
/// # Safety
/// The same.
#[inline(always)]
pub(crate) unsafe fn accumulate(
    window: *const sateen_window,
    (primitive, op): (Primitive, sateen_op),
    origin: *const c_void,
    target: (c_int, usize, Footprint<'_>),
    later: Later,
) -> Option<()> {
    let action = Action::Accumulate(combine(primitive, op)?);
    // SAFETY: as the caller promises.
    unsafe { transfer(window, action, origin, target, later) }
}

/// An [`accumulate`] of a row of `bytes`, if that is a [sum on one word](with_word_sum).
///
/// # Safety
/// The same.
#[inline(always)]
pub(crate) unsafe fn add_word(
    window: *const sateen_window,
    (primitive, bytes, op): (sateen_primitive, usize, sateen_op),
    origin: *const c_void,
    (rank, offset): (c_int, usize),
    later: Later,
) -> Option<()> {
    with_word_sum(
        ((bytes == 8).then_some(primitive)?, op),
        #[inline(always)]
        // SAFETY: as the caller promises.
        |by, word| unsafe {
            transfer(window, Action::Accumulate(by), origin, (rank, offset, word), later)
        },
    )
}

/// Combines an operand into one element, and gives its previous value.
///
/// # Safety
/// The C contract.
#[inline(always)]
pub(crate) unsafe fn fetch_op(
    window: *const sateen_window,
    (code, op): (sateen_primitive, sateen_op),
    buffers: (*const c_void, *mut c_void),
    (rank, offset): (c_int, usize),
) -> Option<()> {
    let by = combine(primitive(code)?, op)?;
    let element = (rank, offset, Footprint::Row(by.primitive().size()));
    // SAFETY: the C contract, and the row is one element.
    unsafe { carry_out(window, Action::Fetch(by), buffers, element) }
}

/// A [`fetch_op`], if it is a [sum on one word](with_word_sum).
///
/// # Safety
/// The C contract.
#[inline(always)]
pub(crate) unsafe fn fetch_add_word(
    window: *const sateen_window,
    how: (sateen_primitive, sateen_op),
    buffers: (*const c_void, *mut c_void),
    (rank, offset): (c_int, usize),
) -> Option<()> {
    with_word_sum(
        how,
        #[inline(always)]
        // SAFETY: the C contract, and the row is one element.
        |by, word| unsafe { carry_out(window, Action::Fetch(by), buffers, (rank, offset, word)) },
    )
}

/// Copies a row within this process.
///
/// # Safety
/// The C contract.
#[inline(always)]
pub(crate) unsafe fn copy(source: *const c_void, target: *mut c_void, row: Row) -> Option<()> {
    let is_short = (1..=MAX_COPIED).contains(&row.bytes());
    (is_short && !source.is_null() && !target.is_null() && SimdLevel::current().is_ok())
        // SAFETY: both buffers hold the row.
        .then(|| unsafe { target.copy_from(source, row.bytes()) })
}

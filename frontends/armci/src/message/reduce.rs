//! Reductions, selection, and the exchange of addresses.

use std::ffi::{CStr, c_char, c_int, c_long, c_longlong, c_void};

use super::{ALL, NODE, checked, is_shared};
use crate::call::{Result, buffer, natural};
use crate::group::{self, Group};
use crate::mpi::{Number, Operation, StoredGroup};

/// Each name, its operation, and whether that is of magnitudes. A longer name precedes its prefix.
const OPERATIONS: [(&str, Operation, bool); 15] = [
    ("+", Operation::Sum, false),
    ("*", Operation::Product, false),
    ("max", Operation::Max, false),
    ("min", Operation::Min, false),
    ("absmax", Operation::Max, true),
    ("absmin", Operation::Min, true),
    ("&&", Operation::LogicalAnd, false),
    ("land", Operation::LogicalAnd, false),
    ("||", Operation::LogicalOr, false),
    ("lor", Operation::LogicalOr, false),
    ("&", Operation::BitAnd, false),
    ("band", Operation::BitAnd, false),
    ("|", Operation::BitOr, false),
    ("bor", Operation::BitOr, false),
    ("or", Operation::BitOr, false),
];

/// Exports the three reductions of one type: over the world, over a group, and over the node.
macro_rules! typed_reductions {
    ($($number:ident: $world:ident, $group:ident, $node:ident;)*) => {$(calls! {
        fn $world(data: *mut c_void, count: c_int, name: *const c_char) {
            reduce(ALL, (data, count, Number::$number), name, &group::world()?)
        }
        fn $group(data: *mut c_void, count: c_int, name: *const c_char, group: *const StoredGroup) {
            reduce(ALL, (data, count, Number::$number), name, &group::find(group)?)
        }
        fn $node(data: *mut c_void, count: c_int, name: *const c_char) {
            reduce(NODE, (data, count, Number::$number), name, &group::world()?)
        }
    })*};
}

typed_reductions! {
    Int: armci_msg_igop, armci_msg_group_igop, armci_msg_clus_igop;
    Long: armci_msg_lgop, armci_msg_group_lgop, armci_msg_clus_lgop;
    LongLong: armci_msg_llgop, armci_msg_group_llgop, armci_msg_clus_llgop;
    Float: armci_msg_fgop, armci_msg_group_fgop, armci_msg_clus_fgop;
    Double: armci_msg_dgop, armci_msg_group_dgop, armci_msg_clus_dgop;
}

calls!(
    fn armci_msg_gop_scope(
        scope: c_int,
        data: *mut c_void,
        count: c_int,
        name: *const c_char,
        kind: c_int,
    ) {
        reduce(scope, (data, count, number(kind)?), name, &group::world()?)
    }
    fn armci_msg_group_gop_scope(
        scope: c_int,
        data: *mut c_void,
        count: c_int,
        name: *const c_char,
        kind: c_int,
        group: *const StoredGroup,
    ) {
        reduce(scope, (data, count, number(kind)?), name, &group::find(group)?)
    }
    // These promise the result only to the root of the scope; all get it.
    fn armci_msg_reduce(data: *mut c_void, count: c_int, name: *const c_char, kind: c_int) {
        reduce(ALL, (data, count, number(kind)?), name, &group::world()?)
    }
    fn armci_msg_reduce_scope(
        scope: c_int,
        data: *mut c_void,
        count: c_int,
        name: *const c_char,
        kind: c_int,
    ) {
        reduce(scope, (data, count, number(kind)?), name, &group::world()?)
    }

    fn armci_msg_sel(
        record: *mut c_void,
        bytes: c_int,
        name: *const c_char,
        kind: c_int,
        contributes: c_int,
    ) {
        select(ALL, (record, bytes, number(kind)?), name, contributes != 0)
    }
    fn armci_msg_sel_scope(
        scope: c_int,
        record: *mut c_void,
        bytes: c_int,
        name: *const c_char,
        kind: c_int,
        contributes: c_int,
    ) {
        select(scope, (record, bytes, number(kind)?), name, contributes != 0)
    }

    // On Linux a long is as wide as an address.
    fn armci_exchange_address(addresses: *mut c_void, count: c_int) {
        reduce(ALL, (addresses, count, Number::Long), c"|".as_ptr(), &group::world()?)
    }
    fn armci_exchange_address_grp(addresses: *mut c_void, count: c_int, group: *const StoredGroup) {
        reduce(ALL, (addresses, count, Number::Long), c"|".as_ptr(), &group::find(group)?)
    }
);

fn number(kind: c_int) -> Result<Number> {
    let all = [Number::Int, Number::Long, Number::LongLong, Number::Float, Number::Double];
    match all.into_iter().find(|&number| number as c_int == kind) {
        Some(number) => Ok(number),
        None => refuse!("the type is {kind}, which is none of ARMCI_INT to ARMCI_DOUBLE"),
    }
}

/// The operation that `name` starts with, and whether it is of magnitudes. Names from Fortran have
/// no terminator, so no byte is read beyond the first that differs.
///
/// # Safety
/// `name` is null, a string, or one of the names.
unsafe fn operation(name: *const c_char) -> Result<(Operation, bool)> {
    let name = buffer(name, 1, "the operation")?;
    // SAFETY: the bytes before this one matched, so none of them ended the name.
    let has = |(index, byte)| unsafe { name.add(index).read() } as u8 == byte;
    let found = OPERATIONS.into_iter().find(|(known, ..)| known.bytes().enumerate().all(has));
    let Some((_, operation, of_magnitudes)) = found else {
        // SAFETY: as the caller promises.
        let (given, known) = (unsafe { CStr::from_ptr(name) }, OPERATIONS.map(|(name, ..)| name));
        refuse!("the operation {given:?} is none of {}", known.join(" "));
    };
    Ok((operation, of_magnitudes))
}

/// # Safety
/// ARMCI's contract.
unsafe fn reduce(
    scope: c_int,
    (data, count, number): (*mut c_void, c_int, Number),
    name: *const c_char,
    group: &Group,
) -> Result<()> {
    // SAFETY: as the caller promises.
    let (operation, of_magnitudes) = unsafe { operation(name) }?;
    let length = natural(count, "the count")?;
    let data = buffer(data, length, "the buffer")?;
    let is_arithmetic =
        matches!(operation, Operation::Sum | Operation::Product | Operation::Max | Operation::Min);
    if matches!(number, Number::Float | Number::Double) && !is_arithmetic {
        refuse!("logical and bitwise operations need an integer type");
    }
    // SAFETY: as the caller promises.
    unsafe {
        match number {
            _ if !of_magnitudes => {}
            Number::Int => replace_each(data, length, c_int::wrapping_abs),
            Number::Long => replace_each(data, length, c_long::wrapping_abs),
            Number::LongLong => replace_each(data, length, c_longlong::wrapping_abs),
            Number::Float => replace_each(data, length, f32::abs),
            Number::Double => replace_each(data, length, f64::abs),
        }
        if is_shared(scope)? && count != 0 {
            group.communicator.all_reduce(data, count, number, operation)?;
        }
    }
    Ok(())
}

/// # Safety
/// `data` has `count` writable elements.
unsafe fn replace_each<T>(data: *mut c_void, count: usize, change: impl Fn(T) -> T) {
    for element in (0..count).map(|index| data.cast::<T>().wrapping_add(index)) {
        // SAFETY: as the caller promises.
        unsafe { element.write_unaligned(change(element.read_unaligned())) };
    }
}

/// A record's first number, in a form that compares exactly.
#[derive(PartialEq, PartialOrd)]
enum Key {
    Integer(i64),
    Real(f64),
}

impl Key {
    fn of(record: &[u8], number: Number) -> Option<Self> {
        Some(match number {
            Number::Int => Self::Integer(c_int::from_ne_bytes(*record.first_chunk()?).into()),
            Number::Long => Self::Integer(isize::from_ne_bytes(*record.first_chunk()?) as i64),
            Number::LongLong => Self::Integer(i64::from_ne_bytes(*record.first_chunk()?)),
            Number::Float => Self::Real(f32::from_ne_bytes(*record.first_chunk()?).into()),
            Number::Double => Self::Real(f64::from_ne_bytes(*record.first_chunk()?)),
        })
    }
}

/// # Safety
/// ARMCI's contract.
unsafe fn select(
    scope: c_int,
    (record, bytes, number): (*mut c_void, c_int, Number),
    name: *const c_char,
    contributes: bool,
) -> Result<()> {
    const KEY_BYTES: usize = 8;
    // SAFETY: as the caller promises.
    let (wanted @ (Operation::Max | Operation::Min), false) = unsafe { operation(name) }? else {
        refuse!("the operation must be max or min");
    };
    let (record, bytes) = checked((record, bytes))?;
    // The key, then whether it counts.
    let (mut mine, known) = ([0_u8; KEY_BYTES + 1], KEY_BYTES.min(bytes as usize));
    if contributes {
        // SAFETY: as the caller promises.
        unsafe { mine.as_mut_ptr().copy_from(record.cast(), known) };
        mine[KEY_BYTES] = 1;
    }
    if Key::of(&mine[..known], number).is_none() {
        refuse!("a record of {bytes} bytes is too short to start with a number of its type");
    }
    if !is_shared(scope)? {
        return Ok(());
    }
    let world = group::world()?.communicator;
    let all = world.all_gather(&mine)?;
    let offers = all.chunks(mine.len()).zip(0..).filter(|(offer, _)| offer[KEY_BYTES] == 1);
    let best = offers.map(|(offer, rank)| (Key::of(offer, number), rank)).reduce(|best, next| {
        let wins = if wanted == Operation::Max { next.0 > best.0 } else { next.0 < best.0 };
        if wins { next } else { best }
    });
    // SAFETY: as the caller promises.
    best.map_or(Ok(()), |(_, winner)| unsafe { world.broadcast(record, bytes, winner) })
}

//! The extensions of `shmemx.h`: put, get and accumulate on any layout.

use std::ffi::c_int;

use sateen::raw::{Action, Combine};
use sateen::{Layout, Op, Order, Primitive};

use crate::call::{Result, array};
use crate::context::ContextHandle;
use crate::transfer::Transfer;

type Side<'a> = (*mut u8, Option<&'a Layout>);

/// The constants are Sateen's codes. No CPU atomic reaches a complex `double`.
fn primitive(code: c_int) -> Result<Primitive> {
    match u8::try_from(code).ok().and_then(Primitive::from_code) {
        Some(primitive) if primitive != Primitive::C64 => Ok(primitive),
        _ => refuse!("`type` is {code}; use a constant such as SHMEMX_DOUBLE"),
    }
}

/// # Safety
/// OpenSHMEM's contract.
unsafe fn transfer(
    (context, pe, is_nonblocking): (ContextHandle, c_int, bool),
    action: impl FnOnce(Primitive) -> Result<Action>,
    [(dest, to), (source, from)]: [Side<'_>; 2],
) -> Result<()> {
    let given = to.or(from).ok_or("both layouts are null; give at least one")?;
    let row = &Layout::contiguous(given.primitive(), given.elements())?;
    let transfer =
        Transfer { context, action: action(given.primitive())?, dest, source, pe, is_nonblocking };
    // SAFETY: as the caller promises.
    unsafe { transfer.run(to.unwrap_or(row), from.unwrap_or(row)) }
}

fn accumulate(code: c_int) -> impl FnOnce(Primitive) -> Result<Action> {
    move |primitive| match u8::try_from(code).ok().and_then(Op::from_code) {
        Some(op) => Ok(Action::Accumulate(Combine::new(primitive, op)?)),
        None => refuse!("`op` is {code}; use a constant such as SHMEMX_SUM"),
    }
}

macro_rules! transfers {
    ($($name:ident($($op:ident)?) $action:expr, $is_nonblocking:expr;)*) => {calls!($(
        fn $name(
            ctx: ContextHandle,
            dest: *mut u8,
            dest_layout: Option<&Layout>,
            source: *mut u8,
            source_layout: Option<&Layout>,
            $($op: c_int,)?
            pe: c_int,
        ) {
            transfer((ctx, pe, $is_nonblocking), $action, [(dest, dest_layout), (source, source_layout)])
        }
    )*);};
}

transfers!(
    shmemx_put() |_| Ok(Action::Put), false;
    shmemx_put_nbi() |_| Ok(Action::Put), true;
    shmemx_get() |_| Ok(Action::Get), false;
    shmemx_get_nbi() |_| Ok(Action::Get), true;
    shmemx_accumulate(op) accumulate(op), false;
    shmemx_accumulate_nbi(op) accumulate(op), true;
);

calls!(
    fn shmemx_layout_strided(
        code: c_int,
        block: usize,
        levels: usize,
        counts: *const usize,
        strides: *const i64,
    ) -> Box<Layout> {
        let (counts, strides) =
            (array(counts, levels, "counts")?, array(strides, levels, "strides")?);
        Ok(Layout::strided(primitive(code)?, block, counts, strides)?.into())
    }

    fn shmemx_layout_subarray(
        code: c_int,
        dimensions: usize,
        sizes: *const usize,
        subsizes: *const usize,
        starts: *const usize,
    ) -> Box<Layout> {
        let list = |pointer, name| array(pointer, dimensions, name);
        let (sizes, subsizes, starts) =
            (list(sizes, "sizes")?, list(subsizes, "subsizes")?, list(starts, "starts")?);
        Ok(Layout::subarray(primitive(code)?, sizes, subsizes, starts, Order::C)?.into())
    }

    fn shmemx_layout_indexed(
        code: c_int,
        count: usize,
        blocks: *const usize,
        displacements: *const i64,
    ) -> Box<Layout> {
        let (primitive, displacements) =
            (primitive(code)?, array(displacements, count, "displacements")?);
        Ok(Box::new(match blocks.is_null() {
            true => Layout::indexed_block(primitive, 1, displacements),
            false => Layout::indexed(primitive, array(blocks, count, "blocks")?, displacements),
        }?))
    }

    fn shmemx_layout_destroy(layout: Option<Box<Layout>>) {
        drop(layout);
        Ok(())
    }
);

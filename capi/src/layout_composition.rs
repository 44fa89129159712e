//! Types made from other types.

use sateen::raw::refuse;
use sateen::{Layout, Result, datatype};

use crate::arguments::{Output, array};
use crate::element::{primitive_from, sateen_primitive};
use crate::layout::{sateen_type, type_from};

/// Gives what `compose` makes of a type, for buffers that lie where that type's do.
///
/// # Safety
/// The C contract.
unsafe fn derive(
    r#type: *const sateen_type,
    out: *mut *mut sateen_type,
    compose: impl FnOnce(&Layout) -> datatype::Result<Layout>,
) -> Result<()> {
    // SAFETY: the C contract.
    let (old, out) = unsafe { (type_from(r#type, "type")?, Output::new(out, "out")?) };
    out.give(sateen_type::new(compose(&old.layout)?, old.device.clone()));
    Ok(())
}

calls!(
    /// `count` copies of a type, whose bases are `stride` elements apart. It takes constant time, unless
    /// the type is an irregular list.
    fn sateen_type_repeat(
        r#type: *const sateen_type,
        count: usize,
        stride: i64,
        out: *mut *mut sateen_type,
    ) {
        derive(r#type, out, |layout| layout.repeat(count, stride))
    }

    /// As sateen_type_repeat, with the stride in bytes.
    fn sateen_type_repeat_bytes(
        r#type: *const sateen_type,
        count: usize,
        stride: i64,
        out: *mut *mut sateen_type,
    ) {
        derive(r#type, out, |layout| layout.repeat_bytes(count, stride))
    }

    /// The same blocks, `displacement` elements further from the base.
    fn sateen_type_shift(
        r#type: *const sateen_type,
        displacement: i64,
        out: *mut *mut sateen_type,
    ) {
        derive(r#type, out, |layout| layout.shift(displacement))
    }

    /// As sateen_type_shift, with the displacement in bytes.
    fn sateen_type_shift_bytes(
        r#type: *const sateen_type,
        displacement: i64,
        out: *mut *mut sateen_type,
    ) {
        derive(r#type, out, |layout| layout.shift_bytes(displacement))
    }

    /// The same blocks with elements of SATEEN_U8, so that unlike types can be concatenated.
    fn sateen_type_as_bytes(r#type: *const sateen_type, out: *mut *mut sateen_type) {
        derive(r#type, out, Layout::as_bytes)
    }

    /// The blocks of each of `count` types in turn, all from one base. Each type is of `primitive`.
    fn sateen_type_concat(
        count: usize,
        types: *const *mut sateen_type,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        let (primitive, out) = (primitive_from(primitive)?, Output::new(out, "out")?);
        let parts = array(types, count, "types")?.iter().map(|&part| type_from(part, "types[i]"));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        if parts.iter().any(|part| part.device.is_some()) {
            refuse!(Unsupported, "concatenate plain types, and then use sateen_type_on_device");
        }
        let layouts = Vec::from_iter(parts.iter().map(|part| &part.layout));
        out.give(sateen_type::new(Layout::concat(primitive, &layouts)?, None));
        Ok(())
    }
);

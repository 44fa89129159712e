//! What a type holds, and its wire form.

use std::ffi::c_void;

use sateen::Layout;
use sateen::datatype::raw;
use sateen::raw::refuse;

use crate::arguments::{Output, array, array_mut};
use crate::constants::PRIMITIVE;
use crate::element::sateen_primitive;
use crate::layout::{sateen_type, type_from};

calls!(
    /// Gives the primitive of the elements.
    fn sateen_type_primitive(r#type: *const sateen_type, primitive: *mut sateen_primitive) {
        let layout = &type_from(r#type, "type")?.layout;
        Output::new(primitive, "primitive")
            .map(|out| out.set(PRIMITIVE.constant(layout.primitive().code())))
    }

    /// Gives the number of elements, counting a repeated one each time.
    fn sateen_type_elements(r#type: *const sateen_type, elements: *mut usize) {
        let layout = &type_from(r#type, "type")?.layout;
        Output::new(elements, "elements").map(|out| out.set(layout.elements()))
    }

    /// Gives the size of the packed data.
    fn sateen_type_size(r#type: *const sateen_type, bytes: *mut usize) {
        let layout = &type_from(r#type, "type")?.layout;
        Output::new(bytes, "bytes").map(|out| out.set(layout.bytes()))
    }

    /// Gives the lowest byte touched and the one after the highest, relative to the base; 0 and 0 for
    /// an empty type.
    fn sateen_type_bounds(r#type: *const sateen_type, low: *mut i64, high: *mut i64) {
        let bounds = type_from(r#type, "type")?.layout.bounds();
        let (low, high) = (Output::new(low, "low")?, Output::new(high, "high")?);
        low.set(bounds.start);
        high.set(bounds.end);
        Ok(())
    }

    /// Gives the number of blocks once neighbours are merged, and the offsets and lengths, in bytes, of
    /// as many as `capacity` holds.
    fn sateen_type_blocks(
        r#type: *const sateen_type,
        capacity: usize,
        offsets: *mut i64,
        lengths: *mut usize,
        count: *mut usize,
    ) {
        let layout = &type_from(r#type, "type")?.layout;
        let (offsets, count) =
            (array_mut(offsets, capacity, "offsets")?, Output::new(count, "count")?);
        let room = offsets.iter_mut().zip(array_mut(lengths, capacity, "lengths")?);
        for ((offset, length), block) in room.zip(layout.blocks()) {
            (*offset, *length) = (block.offset, block.bytes);
        }
        count.set(layout.block_count());
        Ok(())
    }

    /// Gives another handle to the same type, in constant time.
    fn sateen_type_clone(r#type: *const sateen_type, out: *mut *mut sateen_type) {
        let clone = type_from(r#type, "type")?.into_owned();
        Output::new(out, "out").map(|out| out.give(clone))
    }

    /// Writes the type's versioned wire form to `buffer`, and gives its size. With a null buffer and a
    /// capacity of 0, only gives the size. A device type is written as a plain one.
    fn sateen_type_encode(
        r#type: *const sateen_type,
        buffer: *mut c_void,
        capacity: usize,
        bytes: *mut usize,
    ) {
        let layout = &type_from(r#type, "type")?.layout;
        let (needed, bytes) = (raw::wire_len(layout), Output::new(bytes, "bytes")?);
        match array_mut(buffer.cast(), capacity, "buffer")?.get_mut(..needed) {
            Some(room) => raw::write_wire(layout, room),
            None if buffer.is_null() => {}
            None => refuse!(Bounds, "`buffer` has {capacity} bytes, but the type needs {needed}"),
        }
        bytes.set(needed);
        Ok(())
    }

    /// Reads what sateen_type_encode wrote. Any bytes are safe to pass.
    fn sateen_type_decode(buffer: *const c_void, bytes: usize, out: *mut *mut sateen_type) {
        let layout = Layout::from_bytes(array(buffer.cast(), bytes, "buffer")?)?;
        Output::new(out, "out").map(|out| out.give(sateen_type::new(layout, None)))
    }
);

//! Making and freeing types, which Rust calls layouts.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use sateen::raw::{Buffer, Location};
use sateen::{Layout, Order, Primitive, Result};

use crate::arguments::{Output, array, take};
use crate::element::{primitive_from, sateen_primitive};
use crate::status::boundary;

/// Where data lie: an ordered list of blocks of one primitive, at offsets from a base. Blocks may
/// come in any order, repeat, be empty or be unaligned. A type needs no job and no commit step,
/// keeps none of the arrays it was made from, and may be freed as soon as any call returns.
#[derive(Clone)]
pub struct sateen_type {
    pub(crate) layout: Layout,
    /// Set if its buffers are on a device.
    pub(crate) device: Option<Box<Location>>,
}

impl sateen_type {
    /// Its elements at `base`, as an origin.
    ///
    /// # Safety
    /// `base` is null, or holds those elements for as long as an operation needs them.
    #[inline(always)]
    pub(crate) unsafe fn at(&self, base: *const c_void) -> Buffer<'_> {
        // SAFETY: with a device type, `base` is a handle of that device.
        unsafe { Buffer::new(base).with_layout(&self.layout).on(self.device.as_deref()) }
    }
}

/// The memory for a type, and the place for its handle. A layout is large, so the memory is
/// allocated first and the layout moves only once.
struct Room(Box<MaybeUninit<sateen_type>>, Output<*mut sateen_type>);

impl Room {
    #[inline(always)]
    fn fill(self, built: sateen::datatype::Result<Layout>) -> Result<()> {
        self.1.set(Box::into_raw(Box::write(self.0, sateen_type { layout: built?, device: None })));
        Ok(())
    }
}

/// The body of a constructor.
///
/// # Safety
/// `out` is null or writable.
#[inline(always)]
unsafe fn construct(
    primitive: sateen_primitive,
    out: *mut *mut sateen_type,
    build: impl FnOnce(Primitive, Room) -> Result<()>,
) -> Result<()> {
    // SAFETY: as the caller promises.
    let out = unsafe { Output::new(out, "out") }?;
    build(primitive_from(primitive)?, Room(Box::new_uninit(), out))
}

/// # Safety
/// Each array is null or has `dims` entries.
#[inline(always)]
unsafe fn subarray(
    primitive: Primitive,
    dims: usize,
    [sizes, subsizes, starts]: [*const usize; 3],
    order: Order,
    room: Room,
) -> Result<()> {
    // SAFETY: as the caller promises.
    let entries = |pointer, name| unsafe { array(pointer, dims, name) };
    let (sizes, subsizes) = (entries(sizes, "sizes")?, entries(subsizes, "subsizes")?);
    room.fill(Layout::subarray(primitive, sizes, subsizes, entries(starts, "starts")?, order))
}

calls!(
    /// `count` elements in a row.
    fn sateen_type_contiguous(
        count: usize,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| room.fill(Layout::contiguous(primitive, count)))
    }

    /// `count` blocks of `block` elements, whose starts are `stride` elements apart.
    fn sateen_type_vector(
        count: usize,
        block: usize,
        stride: i64,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            room.fill(Layout::vector(primitive, count, block, stride))
        })
    }

    /// As sateen_type_vector, with the stride in bytes. Blocks are still in elements.
    fn sateen_type_vector_bytes(
        count: usize,
        block: usize,
        stride: i64,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            room.fill(Layout::vector_bytes(primitive, count, block, stride))
        })
    }

    /// `count` blocks; block i has `blocks[i]` elements, from element `displacements[i]`.
    fn sateen_type_indexed(
        count: usize,
        blocks: *const usize,
        displacements: *const i64,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            let blocks = array(blocks, count, "blocks")?;
            let displacements = array(displacements, count, "displacements")?;
            room.fill(Layout::indexed(primitive, blocks, displacements))
        })
    }

    /// As sateen_type_indexed, with the displacements in bytes. Blocks are still in elements.
    fn sateen_type_indexed_bytes(
        count: usize,
        blocks: *const usize,
        displacements: *const i64,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            let blocks = array(blocks, count, "blocks")?;
            let displacements = array(displacements, count, "displacements")?;
            room.fill(Layout::indexed_bytes(primitive, blocks, displacements))
        })
    }

    /// `count` blocks of `block` elements; block i starts at element `displacements[i]`.
    fn sateen_type_indexed_block(
        count: usize,
        block: usize,
        displacements: *const i64,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            let displacements = array(displacements, count, "displacements")?;
            room.fill(Layout::indexed_block(primitive, block, displacements))
        })
    }

    /// As sateen_type_indexed_block, with the displacements in bytes. Blocks are still in elements.
    fn sateen_type_indexed_block_bytes(
        count: usize,
        block: usize,
        displacements: *const i64,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            let displacements = array(displacements, count, "displacements")?;
            room.fill(Layout::indexed_block_bytes(primitive, block, displacements))
        })
    }

    /// A block of `block` elements, repeated `counts[level]` times, `strides[level]` elements apart,
    /// at each of `levels` levels, the innermost first.
    fn sateen_type_strided(
        levels: usize,
        block: usize,
        counts: *const usize,
        strides: *const i64,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            let counts = array(counts, levels, "counts")?;
            room.fill(Layout::strided(primitive, block, counts, array(strides, levels, "strides")?))
        })
    }

    /// As sateen_type_strided, with the strides in bytes. Blocks are still in elements.
    fn sateen_type_strided_bytes(
        levels: usize,
        block: usize,
        counts: *const usize,
        strides: *const i64,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            let counts = array(counts, levels, "counts")?;
            room.fill(Layout::strided_bytes(
                primitive,
                block,
                counts,
                array(strides, levels, "strides")?,
            ))
        })
    }

    /// The box of `subsizes` at `starts` in an array of `sizes`, whose last dimension varies fastest.
    fn sateen_type_subarray(
        dims: usize,
        sizes: *const usize,
        subsizes: *const usize,
        starts: *const usize,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            subarray(primitive, dims, [sizes, subsizes, starts], Order::C, room)
        })
    }

    /// As sateen_type_subarray, with the first dimension varying fastest. Starts still count from 0.
    fn sateen_type_subarray_fortran(
        dims: usize,
        sizes: *const usize,
        subsizes: *const usize,
        starts: *const usize,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            subarray(primitive, dims, [sizes, subsizes, starts], Order::Fortran, room)
        })
    }
);

/// Frees a type, even one that unfinished operations use. A null pointer is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_type_free(r#type: *mut sateen_type) {
    if !r#type.is_null() {
        // SAFETY: the C contract.
        boundary("sateen_type_free", || unsafe { take(r#type, "type").map(drop) });
    }
}

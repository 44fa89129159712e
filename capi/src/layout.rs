//! Making and freeing types, which Rust calls layouts.

use std::borrow::Cow;
use std::ffi::c_void;
use std::mem::MaybeUninit;

use sateen::raw::{Buffer, Footprint, Location, import_layout, refuse};
use sateen::{Layout, Order, Primitive, Result};

use crate::arguments::{Output, array, null, take};
use crate::constants::PRIMITIVE;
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
    row: Row,
}

/// Elements in a row from the base, on the host, in one word. It is also the pointer of a predefined
/// type: odd, with the primitive's code in bits 1 to 7 and the bytes above them. With code 0 it has no
/// bytes, and stands for any other type, or for bad arguments.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Row(usize);

impl Row {
    const NONE: Self = Self(1);

    /// The packed form of `layout`.
    #[inline(always)]
    pub(crate) fn packing(layout: &Layout) -> Self {
        Self::new(layout.primitive(), layout.bytes())
    }

    #[inline(always)]
    fn new(primitive: Primitive, bytes: usize) -> Self {
        match bytes <= usize::MAX >> 8 {
            true => Self(bytes << 8 | usize::from(primitive.code()) << 1 | 1),
            false => Self::NONE,
        }
    }

    /// # Safety
    /// `type` is null, predefined or live.
    #[inline(always)]
    pub(crate) unsafe fn of(r#type: *const sateen_type) -> Option<Self> {
        match is_predefined(r#type) {
            true => Some(Self(r#type.addr())),
            // SAFETY: as the caller promises.
            false => unsafe { r#type.as_ref() }.map(|it| it.row),
        }
    }

    /// Its primitive as C names it.
    #[inline(always)]
    pub(crate) fn constant(self) -> sateen_primitive {
        PRIMITIVE.constant(self.0 as u8 >> 1)
    }

    #[inline(always)]
    pub(crate) fn primitive(self) -> Option<Primitive> {
        Primitive::from_code(self.0 as u8 >> 1)
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> usize {
        self.0 >> 8
    }
}

impl sateen_type {
    #[inline(always)]
    pub(crate) fn new(layout: Layout, device: Option<Box<Location>>) -> Self {
        let row = match Footprint::of(&layout).is_row() && device.is_none() {
            true => Row::packing(&layout),
            false => Row::NONE,
        };
        Self { layout, device, row }
    }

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

/// Whether a type is one of [`sateen_type_of`], which has no memory. Its pointer is a [`Row`].
#[inline(always)]
pub(crate) fn is_predefined(r#type: *const sateen_type) -> bool {
    r#type.addr() & 1 != 0
}

/// The type that a pointer stands for, if that is null or predefined.
#[inline(always)]
fn predefined(r#type: *const sateen_type, name: &str) -> Result<sateen_type> {
    let row = Row(r#type.addr());
    match row.primitive() {
        Some(primitive) => {
            let count = row.bytes() >> primitive.size().trailing_zeros();
            Ok(sateen_type { layout: Layout::contiguous(primitive, count)?, device: None, row })
        }
        None if r#type.is_null() => Err(null(name)),
        None => refuse!(
            Argument,
            "`{name}` is from a sateen_type_of with a negative count or no primitive; give it the \
             count first, and then SATEEN_F64 or the like"
        ),
    }
}

/// Room on the stack for a predefined type, which owns nothing and so needs no drop.
pub(crate) type Spare = MaybeUninit<sateen_type>;

/// Borrows a type, or builds a predefined one in `spare`.
///
/// # Safety
/// `type` is null, predefined, or live for `'a`.
#[inline(always)]
pub(crate) unsafe fn type_in<'a>(
    r#type: *const sateen_type,
    name: &str,
    spare: &'a mut Spare,
) -> Result<&'a sateen_type> {
    #[inline(never)]
    fn build(r#type: *const sateen_type, name: &str, spare: &mut Spare) -> Result<()> {
        predefined(r#type, name).map(|built| _ = spare.write(built))
    }
    // SAFETY: a pointer that is neither null nor predefined is live, and `build` fills `spare`.
    unsafe {
        if r#type.is_null() || is_predefined(r#type) {
            return build(r#type, name, spare).map(|()| spare.assume_init_ref());
        }
        Ok(&*r#type)
    }
}

/// [`type_in`] for calls that can afford to move a type.
///
/// # Safety
/// The same.
pub(crate) unsafe fn type_from<'a>(
    r#type: *const sateen_type,
    name: &str,
) -> Result<Cow<'a, sateen_type>> {
    match r#type.is_null() || is_predefined(r#type) {
        true => predefined(r#type, name).map(Cow::Owned),
        // SAFETY: any other pointer is live.
        false => Ok(Cow::Borrowed(unsafe { &*r#type })),
    }
}

/// The predefined type of `count` elements in a row, for use wherever a type is wanted. It takes no
/// memory and needs no sateen_type_free. If an argument is bad, the call that gets the type says so.
#[unsafe(no_mangle)]
pub extern "C" fn sateen_type_of(count: usize, primitive: sateen_primitive) -> *mut sateen_type {
    let row = primitive_from(primitive)
        .map_or(Row::NONE, |primitive| Row::new(primitive, count.saturating_mul(primitive.size())));
    std::ptr::without_provenance_mut(row.0)
}

/// The memory for a type, and the place for its handle. A layout is large, so the memory is
/// allocated first and the layout moves only once.
struct Room(Box<MaybeUninit<sateen_type>>, Output<*mut sateen_type>);

impl Room {
    #[inline(always)]
    fn fill(self, built: sateen::datatype::Result<Layout>) -> Result<()> {
        self.1.set(Box::into_raw(Box::write(self.0, sateen_type::new(built?, None))));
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

    /// One field of each of `count` structs of `struct_bytes`: `block` elements, `offset_bytes` from the
    /// struct's start.
    fn sateen_type_field(
        count: usize,
        block: usize,
        offset_bytes: usize,
        struct_bytes: usize,
        primitive: sateen_primitive,
        out: *mut *mut sateen_type,
    ) {
        construct(primitive, out, |primitive, room| {
            room.fill(Layout::field(primitive, count, block, offset_bytes, struct_bytes))
        })
    }

    /// The library's half of sateen_type_from_mpi in sateen_mpi.h, which programs call instead.
    fn sateen_type_import(
        count: usize,
        words: usize,
        description: *const i64,
        out: *mut *mut sateen_type,
    ) {
        let out = Output::new(out, "out")?;
        let layout = import_layout(array(description, words, "description")?, count)?;
        out.give(sateen_type::new(layout, None));
        Ok(())
    }
);

/// Frees a type, even one that unfinished operations use. A null pointer or a predefined type is
/// ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_type_free(r#type: *mut sateen_type) {
    if !r#type.is_null() && !is_predefined(r#type) {
        // SAFETY: the C contract.
        boundary("sateen_type_free", || unsafe { take(r#type, "type").map(drop) });
    }
}

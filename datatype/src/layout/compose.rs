//! Layouts made from other layouts. Each compiles to one flat descriptor, so no kernel nests.

use std::borrow::Borrow;

use super::levels::LevelStack;
use super::nest::Nest;
use super::{Block, Layout, MAX_BYTES, checked_bounds, overflow};
use crate::{Primitive, Result, error::error};

impl Layout {
    /// One field of each of `count` structs of `struct_bytes`: `block` elements, `offset_bytes`
    /// from the struct's start.
    ///
    /// ```
    /// # use sateen_datatype::{Block, Layout, Primitive};
    /// #[repr(C)]
    /// struct Particle { id: u64, velocity: [f32; 3], mass: f32 }
    ///
    /// let (offset, size) = (std::mem::offset_of!(Particle, velocity), size_of::<Particle>());
    /// let velocities = Layout::field(Primitive::F32, 100, 3, offset, size)?;
    /// assert_eq!(velocities.blocks().nth(1), Some(Block { offset: 32, bytes: 12 }));
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn field(
        primitive: Primitive,
        count: usize,
        block: usize,
        offset_bytes: usize,
        struct_bytes: usize,
    ) -> Result<Layout> {
        let one = Self::contiguous(primitive, block)?;
        if offset_bytes.checked_add(one.bytes).is_none_or(|end| end > struct_bytes) {
            return Err(error!(
                Argument,
                "field: {block} {primitive} from byte {offset_bytes} do not fit a struct of \
                 {struct_bytes} bytes"
            ));
        }
        let stride = i64::try_from(struct_bytes).map_err(|_| overflow("stride"))?;
        one.placed(primitive, offset_bytes as i64, count, stride)
    }

    /// `count` copies of this layout, whose bases are `stride` elements apart. It costs O(levels)
    /// unless this layout is a list, whose blocks are listed again for each copy.
    ///
    /// ```
    /// # use sateen_datatype::{Layout, Primitive};
    /// let ends_of_rows = Layout::indexed_block(Primitive::U8, 1, &[3, 0])?.repeat(2, 4)?;
    /// let mut packed = [0; 4];
    /// ends_of_rows.pack(b"abcdefgh", &mut packed)?;
    /// assert_eq!(&packed, b"dahe");
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn repeat(&self, count: usize, stride: i64) -> Result<Layout> {
        let has_effect = count > 1 && !self.is_empty();
        self.repeat_bytes(count, if has_effect { self.in_bytes(stride, "stride")? } else { 0 })
    }

    /// [`repeat`](Self::repeat) with the stride in bytes.
    pub fn repeat_bytes(&self, count: usize, stride: i64) -> Result<Layout> {
        self.placed(self.primitive, 0, count, stride)
    }

    /// The same blocks, `displacement` elements further from the base.
    pub fn shift(&self, displacement: i64) -> Result<Layout> {
        let bytes = if self.is_empty() { 0 } else { self.in_bytes(displacement, "displacement")? };
        self.shift_bytes(bytes)
    }

    /// [`shift`](Self::shift) with the displacement in bytes.
    pub fn shift_bytes(&self, displacement: i64) -> Result<Layout> {
        self.placed(self.primitive, displacement, 1, 0)
    }

    /// The same blocks with elements of [`Primitive::U8`], so that unlike types can be
    /// [concatenated](Self::concat).
    pub fn as_bytes(&self) -> Result<Layout> {
        self.placed(Primitive::U8, 0, 1, 0)
    }

    /// The blocks of each of `parts` in turn, all from one base. Every part is of `primitive`.
    ///
    /// ```
    /// # use sateen_datatype::{Layout, Primitive};
    /// let row = Layout::contiguous(Primitive::U8, 3)?;
    /// let column = Layout::vector(Primitive::U8, 2, 1, 3)?;
    /// let corner = Layout::concat(Primitive::U8, &[row, column.shift(5)?])?;
    /// let mut packed = [0; 5];
    /// corner.pack(b"abcdefghi", &mut packed)?;
    /// assert_eq!(&packed, b"abcfi");
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn concat(primitive: Primitive, parts: &[impl Borrow<Layout>]) -> Result<Layout> {
        let parts = parts.iter().map(Borrow::borrow);
        if let Some((index, part)) =
            parts.clone().enumerate().find(|(_, part)| part.primitive != primitive)
        {
            return Err(error!(
                Mismatch,
                "concat: part {index} holds {}, not {primitive}; to join unlike types, view each \
                 part as bytes",
                part.primitive
            ));
        }
        let parts = parts.filter(|part| !part.is_empty());
        let Some(first) = parts.clone().next() else { return Ok(Self::empty(primitive)) };
        if let Some(stride) = even_spacing(first, parts.clone().skip(1)) {
            return first.repeat_bytes(parts.count(), stride);
        }
        checked_size(parts.clone().try_fold(0, |sum: usize, part| sum.checked_add(part.bytes)))?;
        let count = parts.clone().map(|part| part.block_count).sum();
        Self::from_blocks(primitive, count, parts.flat_map(Layout::blocks))
    }

    fn in_bytes(&self, elements: i64, what: &str) -> Result<i64> {
        elements.checked_mul(self.primitive.size() as i64).ok_or_else(|| overflow(what))
    }

    /// `count` copies, `stride` bytes apart from `shift` on. `primitive` is its own, or `U8`.
    fn placed(
        &self,
        primitive: Primitive,
        shift: i64,
        count: usize,
        stride: i64,
    ) -> Result<Layout> {
        if count == 0 || self.is_empty() {
            return Ok(Self::empty(primitive));
        }
        if (primitive, shift, count) == (self.primitive, 0, 1) {
            return Ok(self.clone());
        }
        if self.list().is_none() {
            let mut stack = LevelStack::new();
            let mut nest = Nest::new(primitive, self.block, &mut stack);
            self.levels().iter().try_for_each(|level| nest.repeat(level.count, level.stride))?;
            nest.repeat(count, stride)?;
            return nest.finish(self.origin.checked_add(shift).ok_or_else(|| overflow("span"))?);
        }
        checked_size(self.bytes.checked_mul(count))?;
        // The first and the last copy fit, so those between them do.
        let reach = stride.checked_mul(count as i64 - 1).ok_or_else(|| overflow("span"))?;
        checked_bounds(reach, checked_bounds(shift, self.bounds())?)?;
        let copies = (0..count as i64).flat_map(|copy| {
            let moved = move |offset: i64| offset + shift + copy * stride;
            self.blocks().map(move |block| Block { offset: moved(block.offset), ..block })
        });
        Self::from_blocks(primitive, self.block_count * count, copies)
    }

    /// From `count` blocks of whole elements, none of them empty.
    fn from_blocks(
        primitive: Primitive,
        count: usize,
        blocks: impl Iterator<Item = Block>,
    ) -> Result<Layout> {
        Self::with_new_list(primitive, |list, into| list.fill_checked(into, count, blocks.map(Ok)))
    }
}

fn checked_size(bytes: Option<usize>) -> Result<()> {
    bytes.filter(|&bytes| bytes <= MAX_BYTES).map(drop).ok_or_else(|| overflow("size"))
}

/// The stride at which `others` repeat `first`, if they do, so that their blocks need no listing.
fn even_spacing<'a>(first: &Layout, others: impl Iterator<Item = &'a Layout>) -> Option<i64> {
    let (mut stride, mut origin) = (None, first.origin);
    for other in others {
        let step = other.origin.checked_sub(origin)?;
        let is_alike = (first.list().or(other.list()).is_none())
            && (other.block, other.levels()) == (first.block, first.levels());
        if !is_alike || *stride.get_or_insert(step) != step {
            return None;
        }
        origin = other.origin;
    }
    Some(stride.unwrap_or(0))
}

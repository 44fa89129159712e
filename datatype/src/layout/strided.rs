//! Regular layouts: vectors, N-level strides and subarrays. Their cost is O(levels).

use super::levels::LevelStack;
use super::nest::Nest;
use super::{Layout, MAX_BYTES, checked_bytes, overflow};
use crate::{Primitive, Result, error::error};

/// Which index of a multidimensional array varies fastest in memory.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last: row-major.
    C,
    /// The first: column-major.
    Fortran,
}

impl Layout {
    /// `count` blocks of `block` elements, whose starts are `stride` elements apart.
    ///
    /// ```
    /// # use sateen_datatype::{Layout, Primitive};
    /// let pairs = Layout::vector(Primitive::I32, 2, 2, 3)?;
    /// let mut packed = [0; 4];
    /// pairs.pack(&[10, 11, 12, 13, 14], &mut packed)?;
    /// assert_eq!(packed, [10, 11, 13, 14]);
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    #[inline]
    pub fn vector(primitive: Primitive, count: usize, block: usize, stride: i64) -> Result<Layout> {
        Self::strided_in(primitive, block, &[count], &[stride], primitive.size())
    }

    /// [`vector`](Self::vector) with the stride in bytes. The block is still in elements.
    #[inline]
    pub fn vector_bytes(
        primitive: Primitive,
        count: usize,
        block: usize,
        stride: i64,
    ) -> Result<Layout> {
        Self::strided_in(primitive, block, &[count], &[stride], 1)
    }

    /// Nested vectors of blocks of `block` elements. Level `i` is `counts[i]` copies of the level
    /// below, `strides[i]` elements apart. Level 0 is the innermost.
    ///
    /// ```
    /// # use sateen_datatype::{Layout, Primitive};
    /// let transpose = Layout::strided(Primitive::U8, 1, &[2, 3], &[3, 1])?;
    /// let mut packed = [0; 6];
    /// transpose.pack(b"abcdef", &mut packed)?;
    /// assert_eq!(&packed, b"adbecf");
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn strided(
        primitive: Primitive,
        block: usize,
        counts: &[usize],
        strides: &[i64],
    ) -> Result<Layout> {
        Self::strided_in(primitive, block, counts, strides, primitive.size())
    }

    /// [`strided`](Self::strided) with the strides in bytes. The block is still in elements.
    #[inline]
    pub fn strided_bytes(
        primitive: Primitive,
        block: usize,
        counts: &[usize],
        strides: &[i64],
    ) -> Result<Layout> {
        Self::strided_in(primitive, block, counts, strides, 1)
    }

    /// The box of extents `subsizes`, with its corner at `starts`, in an array of extents `sizes`
    /// whose first element is the base. There must be at least one dimension.
    ///
    /// ```
    /// # use sateen_datatype::{Layout, Order, Primitive};
    /// let corner = Layout::subarray(Primitive::U8, &[3, 3], &[2, 2], &[1, 1], Order::C)?;
    /// let mut packed = [0; 4];
    /// corner.pack(b"abcdefghi", &mut packed)?;
    /// assert_eq!(&packed, b"efhi");
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn subarray(
        primitive: Primitive,
        sizes: &[usize],
        subsizes: &[usize],
        starts: &[usize],
        order: Order,
    ) -> Result<Layout> {
        check_subarray(sizes, subsizes, starts)?;
        if subsizes.contains(&0) {
            return Ok(Self::empty(primitive));
        }
        let mut stack = LevelStack::new();
        let mut nest = Nest::new(primitive, primitive.size(), &mut stack);
        let (mut pitch, mut origin) = (primitive.size(), 0);
        for step in 0..sizes.len() {
            let axis = match order {
                Order::C => sizes.len() - 1 - step,
                Order::Fortran => step,
            };
            let outer = pitch.checked_mul(sizes[axis]).filter(|&outer| outer <= MAX_BYTES);
            let outer = outer.ok_or_else(|| overflow("whole array"))?;
            nest.repeat(subsizes[axis], pitch as i64)?;
            origin += starts[axis] * pitch;
            pitch = outer;
        }
        nest.finish(origin as i64)
    }

    /// `unit` is the bytes in one step of a stride.
    #[inline(always)]
    fn strided_in(
        primitive: Primitive,
        block: usize,
        counts: &[usize],
        strides: &[i64],
        unit: usize,
    ) -> Result<Layout> {
        if counts.len() != strides.len() {
            let (counts, strides) = (counts.len(), strides.len());
            return Err(error!(
                Argument,
                "strided: {counts} counts but {strides} strides; give one of each per level"
            ));
        }
        if block == 0 || counts.contains(&0) {
            return Ok(Self::empty(primitive));
        }
        let mut stack = LevelStack::new();
        let mut nest = Nest::new(primitive, checked_bytes(primitive, block)?, &mut stack);
        for (&count, &stride) in counts.iter().zip(strides) {
            if count > 1 {
                let stride = stride.checked_mul(unit as i64).ok_or_else(|| overflow("stride"))?;
                nest.repeat(count, stride)?;
            }
        }
        nest.finish(0)
    }

    /// Whether the strides alone prove that no byte is touched twice: taken from the shortest, each
    /// clears all that the shorter ones cover.
    pub(super) fn strides_are_disjoint(&self) -> bool {
        let levels = self.levels().iter().map(|level| (level.stride.unsigned_abs(), level.count));
        levels.clone().enumerate().all(|(index, (stride, _))| {
            let shorter =
                levels.clone().enumerate().filter(|&(i, (s, _))| (s, i) < (stride, index));
            let covered: u64 =
                shorter.map(|(_, (stride, count))| stride * (count as u64 - 1)).sum();
            stride >= covered + self.block as u64
        })
    }
}

fn check_subarray(sizes: &[usize], subsizes: &[usize], starts: &[usize]) -> Result<()> {
    if sizes.is_empty() || subsizes.len() != sizes.len() || starts.len() != sizes.len() {
        let (sizes, subsizes, starts) = (sizes.len(), subsizes.len(), starts.len());
        return Err(error!(
            Argument,
            "subarray: {sizes} sizes, {subsizes} subsizes and {starts} starts; \
             give one of each per dimension, and at least one dimension"
        ));
    }
    for (axis, ((&size, &subsize), &start)) in sizes.iter().zip(subsizes).zip(starts).enumerate() {
        if start.checked_add(subsize).is_none_or(|end| end > size) {
            return Err(error!(
                Argument,
                "subarray: in dimension {axis}, start {start} plus subsize {subsize} exceeds size {size}"
            ));
        }
    }
    Ok(())
}

//! The safe kernels: a layout laid over a slice, checked once.

use std::ops::Range;

use crate::error::refused;
use crate::{Combine, Element, Layout, Primitive, Result, SimdLevel, raw};

/// The elements of a slice that a layout selects. See [`Layout::view`].
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T> {
    layout: &'a Layout,
    data: &'a [T],
    base: usize,
}

/// The elements of a mutable slice that a layout selects. See [`Layout::view_mut`].
///
/// Elements are written in layout order: where one repeats, a copy leaves the last value and an
/// accumulate applies them all. The rest of the slice is never written.
#[derive(Debug)]
pub struct ViewMut<'a, T> {
    layout: &'a Layout,
    data: &'a mut [T],
    base: usize,
}

impl Layout {
    /// Copies the elements that the layout selects from `source`, whose first element is the base,
    /// to the front of `packed`.
    pub fn pack<T: Element>(&self, source: &[T], packed: &mut [T]) -> Result<()> {
        self.check_holds_all("pack", packed.len())?;
        self.view(source, 0)?.pack(0, &mut packed[..self.elements()])
    }

    /// Copies the front of `packed` to the elements that the layout selects in `target`, whose
    /// first element is the base.
    pub fn unpack<T: Element>(&self, packed: &[T], target: &mut [T]) -> Result<()> {
        self.check_holds_all("unpack", packed.len())?;
        self.view_mut(target, 0)?.unpack(0, &packed[..self.elements()])
    }

    /// Lays the layout over `data` for reading, with `data[base]` as its base. It fails if `T` is
    /// not the layout's primitive or a block falls outside `data`.
    ///
    /// ```
    /// # use sateen_datatype::{Layout, Primitive};
    /// let backwards = Layout::vector(Primitive::U8, 5, 1, -1)?;
    /// let view = backwards.view(b"abcde", 4)?;
    /// let (mut head, mut tail) = ([0; 2], [0; 3]);
    /// view.pack(0, &mut head)?;
    /// view.pack(2, &mut tail)?;
    /// assert_eq!((&head, &tail), (b"ed", b"cba"));
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn view<'a, T: Element>(&'a self, data: &'a [T], base: usize) -> Result<View<'a, T>> {
        self.check_over(T::PRIMITIVE, data.len(), base)?;
        Ok(View { layout: self, data, base })
    }

    /// As [`view`](Self::view), for writing.
    ///
    /// ```
    /// # use sateen_datatype::{Combine, Layout, Primitive};
    /// let diagonal = Layout::vector(Primitive::I32, 2, 1, 3)?;
    /// let ends = Layout::indexed_block(Primitive::I32, 1, &[2, 0])?;
    /// let mut matrix = [1, 1, 1, 1];
    /// let source = ends.view(&[5, 6, 7], 0)?;
    /// diagonal.view_mut(&mut matrix, 0)?.accumulate_from(&source, &Combine::scaled_sum(10))?;
    /// assert_eq!(matrix, [71, 1, 1, 51]);
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn view_mut<'a, T: Element>(
        &'a self,
        data: &'a mut [T],
        base: usize,
    ) -> Result<ViewMut<'a, T>> {
        self.check_over(T::PRIMITIVE, data.len(), base)?;
        Ok(ViewMut { layout: self, data, base })
    }

    #[inline(always)]
    fn check_over(&self, primitive: Primitive, length: usize, base: usize) -> Result<()> {
        SimdLevel::current()?;
        self.check_primitive("buffer", primitive)?;
        let size = primitive.size() as i128;
        let low = base as i128 * size + i128::from(self.bounds().start);
        let high = base as i128 * size + i128::from(self.bounds().end);
        let available = length as i128 * size;
        if !self.is_empty() && (low < 0 || high > available) {
            return refused!(
                Bounds,
                "from element {base}, the layout touches bytes {low}..{high} of a buffer of {available}"
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn check_primitive(&self, what: &str, primitive: Primitive) -> Result<()> {
        let own = self.primitive();
        if primitive != own {
            return refused!(Mismatch, "the layout is of {own} but the {what} is of {primitive}");
        }
        Ok(())
    }

    #[inline(always)]
    fn check_holds_all(&self, call: &str, length: usize) -> Result<()> {
        let elements = self.elements();
        if length < elements {
            return refused!(
                Bounds,
                "{call}: the packed buffer has {length} elements and needs {elements}"
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn check_range(&self, first: usize, count: usize) -> Result<Range<usize>> {
        let elements = self.elements();
        match first.checked_add(count) {
            Some(end) if end <= elements => Ok(first..end),
            _ => refused!(
                Bounds,
                "{count} elements from number {first} exceed a layout of {elements}"
            ),
        }
    }

    #[inline(always)]
    fn check_as_long_as(&self, source: &Layout) -> Result<Range<usize>> {
        let (target, source) = (self.elements(), source.elements());
        if target != source {
            return refused!(
                Mismatch,
                "the target layout has {target} elements but the source has {source}"
            );
        }
        Ok(0..target)
    }
}

impl<T: Element> View<'_, T> {
    /// Fills `packed` with the layout's elements from number `first` on.
    pub fn pack(&self, first: usize, packed: &mut [T]) -> Result<()> {
        let range = self.layout.check_range(first, packed.len())?;
        // SAFETY: the view's blocks lie in its slice, and `packed` is as long as the range.
        unsafe { raw::pack(packed.as_mut_ptr().cast(), self.base(), self.layout, range) };
        Ok(())
    }

    fn base(&self) -> *const u8 {
        self.data.as_ptr().wrapping_add(self.base).cast()
    }
}

impl<T: Element> ViewMut<'_, T> {
    /// Copies all of `packed` to the layout's elements from number `first` on.
    pub fn unpack(&mut self, first: usize, packed: &[T]) -> Result<()> {
        let range = self.layout.check_range(first, packed.len())?;
        // SAFETY: the view's blocks lie in its slice, and `packed` is as long as the range.
        unsafe { raw::unpack(self.base(), self.layout, packed.as_ptr().cast(), range) };
        Ok(())
    }

    /// Combines all of `packed` into the layout's elements from number `first` on.
    pub fn accumulate_packed(
        &mut self,
        first: usize,
        packed: &[T],
        combine: &Combine,
    ) -> Result<()> {
        self.layout.check_primitive("operation", combine.primitive())?;
        let range = self.layout.check_range(first, packed.len())?;
        // SAFETY: as in `unpack`, and the primitives agree.
        unsafe {
            raw::accumulate_packed(self.base(), self.layout, packed.as_ptr().cast(), range, combine)
        };
        Ok(())
    }

    /// Copies each element of `source`, which has as many, to its counterpart here.
    pub fn copy_from(&mut self, source: &View<'_, T>) -> Result<()> {
        let range = self.layout.check_as_long_as(source.layout)?;
        // SAFETY: each view's blocks lie in its slice, and both are of `T` and equally long.
        unsafe { raw::copy(self.base(), self.layout, source.base(), source.layout, range) };
        Ok(())
    }

    /// Combines each element of `source`, which has as many, into its counterpart here.
    pub fn accumulate_from(&mut self, source: &View<'_, T>, combine: &Combine) -> Result<()> {
        self.layout.check_primitive("operation", combine.primitive())?;
        let range = self.layout.check_as_long_as(source.layout)?;
        // SAFETY: as in `copy_from`, and the primitives agree.
        unsafe {
            raw::accumulate(self.base(), self.layout, source.base(), source.layout, range, combine)
        };
        Ok(())
    }

    fn base(&mut self) -> *mut u8 {
        self.data.as_mut_ptr().wrapping_add(self.base).cast()
    }
}

//! A window seen as arrays of one type, with places and lengths in elements.

use std::marker::PhantomData;

use bytemuck::Pod;
use sateen_datatype::{Element, Layout, Op, Primitive};
use sateen_transport::{Action, Result, refuse};

use super::submit::{Target, combine};
use super::{Comparison, Window};
use crate::buffer::Buffer;
use crate::reduction::Reduction;

/// A window whose pieces are arrays of `T`. Each method is the [`Window`] or
/// [`LocalMemory`](super::LocalMemory) method of the same name, with an index in place of a byte offset.
///
/// Any plain struct can be put, got, read and written. Arithmetic and layouts need an [`Element`].
///
/// ```
/// # use sateen::{Job, Layout, Op, Primitive, Window};
/// # fn main() -> sateen::Result<()> {
/// # let job = Job::init()?;
/// let window = Window::allocate(&job, 6 * size_of::<f64>())?;
/// let (view, me) = (window.view::<f64>(), job.rank());
/// view.put(&[1.0, 2.0], me, 4)?;
/// view.accumulate(&[10.0, 20.0], me, (2, &Layout::vector(Primitive::F64, 2, 1, 3)?), Op::Sum)?;
/// let mut last = [0.0; 4];
/// view.get(&mut last, me, 2)?;
/// assert_eq!((view.len(me)?, last), (6, [10.0, 0.0, 1.0, 22.0]));
/// # job.finalize() }
/// ```
///
/// Values of another type do not compile:
///
/// ```compile_fail,E0308
/// # fn misuse(window: &sateen::Window) -> sateen::Result<()> {
/// window.view::<f64>().put(&[1.0_f32], 0, 0)
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct View<'window, T> {
    window: &'window Window,
    element: PhantomData<T>,
}

/// The elements of a [`View`] that an operation acts on. An index converts into those in a row from
/// there, and `(index, &layout)` into those that the layout selects relative to it.
#[derive(Clone, Copy, Debug)]
pub struct Place<'layout, T> {
    index: usize,
    /// With the type that it must have.
    layout: Option<(&'layout Layout, Primitive)>,
    element: PhantomData<T>,
}

impl<T> From<usize> for Place<'_, T> {
    #[inline]
    fn from(index: usize) -> Self {
        Self { index, layout: None, element: PhantomData }
    }
}

impl<'layout, T: Element> From<(usize, &'layout Layout)> for Place<'layout, T> {
    #[inline]
    fn from((index, layout): (usize, &'layout Layout)) -> Self {
        Self { index, layout: Some((layout, T::PRIMITIVE)), element: PhantomData }
    }
}

impl Window {
    /// This window as arrays of `T`. It costs nothing, and views of several types may be in use at once.
    #[inline]
    pub fn view<T: Pod>(&self) -> View<'_, T> {
        const { assert!(size_of::<T>() != 0, "a view's elements need a size") };
        View { window: self, element: PhantomData }
    }
}

#[allow(missing_docs, reason = "each is documented on `Window` or `LocalMemory`")]
impl<'window, T: Pod> View<'window, T> {
    /// The window itself, for flushes and the calls that count in bytes.
    pub fn window(&self) -> &'window Window {
        self.window
    }

    /// The byte offset of element `index`. One that would overflow lies beyond any window.
    #[inline]
    pub fn offset(&self, index: usize) -> usize {
        index.saturating_mul(size_of::<T>())
    }

    /// How many whole elements the piece of `rank` holds.
    pub fn len(&self, rank: usize) -> Result<usize> {
        self.window.bytes(rank).map(|bytes| bytes / size_of::<T>())
    }

    #[inline]
    pub fn put<'a>(&self, source: &[T], rank: usize, place: impl Into<Place<'a, T>>) -> Result<()> {
        self.run(|_| Ok(Action::Put), (source, Primitive::U8), rank, place.into())
    }

    #[inline]
    pub fn get<'a>(
        &self,
        sink: &mut [T],
        rank: usize,
        place: impl Into<Place<'a, T>>,
    ) -> Result<()> {
        self.run(|_| Ok(Action::Get), (&raw mut *sink, Primitive::U8), rank, place.into())
    }

    pub fn read(&self, index: usize, data: &mut [T]) -> Result<()> {
        self.window.local().read::<u8>(self.offset(index), bytemuck::cast_slice_mut(data))
    }

    pub fn write(&self, index: usize, data: &[T]) -> Result<()> {
        self.window.local().write::<u8>(self.offset(index), bytemuck::cast_slice(data))
    }

    /// The origin is borrowed for the call, and counts as `primitive`s unless `place` has a layout.
    #[inline(always)]
    fn run(
        &self,
        action: impl FnOnce(Target<'_>) -> Result<Action>,
        (origin, primitive): (*const [T], Primitive),
        rank: usize,
        place: Place<'_, T>,
    ) -> Result<()> {
        let primitive = place.layout.map_or(primitive, |(_, primitive)| primitive);
        let length = origin.len() * size_of::<T>() / primitive.size();
        let row;
        let layout = match place.layout {
            Some((layout, _)) if layout.primitive() != primitive => {
                refuse!(
                    Mismatch,
                    "the layout is of {} but the view is of {primitive}",
                    layout.primitive()
                )
            }
            Some((layout, _)) => layout,
            None => {
                row = Layout::contiguous(primitive, length)?;
                &row
            }
        };
        let target = Target { rank, offset: self.offset(place.index), layout };
        let origin = Buffer::of_elements(origin.cast::<T>(), primitive, length);
        self.window.run(action(target)?, origin, None, target)
    }
}

#[allow(missing_docs, reason = "each is documented on `Window` or `LocalMemory`")]
impl<T: Element> View<'_, T> {
    #[inline]
    pub fn accumulate<'a>(
        &self,
        source: &[T],
        rank: usize,
        place: impl Into<Place<'a, T>>,
        reduction: impl Into<Reduction>,
    ) -> Result<()> {
        let action = |target: Target<'_>| combine(Action::Accumulate, reduction, target);
        self.run(action, (source, T::PRIMITIVE), rank, place.into())
    }

    #[inline]
    pub fn fetch_op(&self, operand: T, rank: usize, index: usize, op: Op) -> Result<T> {
        self.window.fetch_op(operand, rank, self.offset(index), op)
    }

    #[inline]
    pub fn fetch(&self, rank: usize, index: usize) -> Result<T> {
        self.window.fetch(rank, self.offset(index))
    }

    #[inline]
    pub fn compare_swap(&self, expected: T, desired: T, rank: usize, index: usize) -> Result<T> {
        self.window.compare_swap(expected, desired, rank, self.offset(index))
    }

    pub fn wait_until(&self, index: usize, comparison: Comparison, value: T) -> Result<T>
    where
        T: PartialOrd,
    {
        self.window.local().wait_until(self.offset(index), comparison, value)
    }
}

//! Strided and IOVEC calls that take their arrays directly, with no allocation per call.

use std::cell::Cell;

use sateen_datatype::{Element, Layout, Primitive, raw};
use sateen_transport::{Result, refuse};

use super::Window;
use crate::buffer::{Sink, Source};
use crate::reduction::Reduction;

/// Both sides of a transfer, described by the caller's own arrays. They are read only during the call.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a> {
    form: Form<'a>,
    /// Strides or displacements, in bytes.
    origin: &'a [i64],
    target: &'a [i64],
}

#[derive(Clone, Copy, Debug)]
enum Form<'a> {
    Strided { block: usize, counts: &'a [usize] },
    Iovec { blocks: &'a [usize] },
}

thread_local! {
    /// The origin and target lists of this thread's last IOVEC call, whose memory the next reuses.
    static LISTS: Cell<Option<Box<[Layout; 2]>>> = const { Cell::new(None) };
}

impl<'a> Shape<'a> {
    /// Blocks of `block` elements, repeated `counts[level]` times at each level, innermost first,
    /// with each side's strides in bytes.
    #[inline]
    pub fn strided(
        block: usize,
        counts: &'a [usize],
        origin_strides: &'a [i64],
        target_strides: &'a [i64],
    ) -> Self {
        Self {
            form: Form::Strided { block, counts },
            origin: origin_strides,
            target: target_strides,
        }
    }

    /// Block `i` has `blocks[i]` elements, at each side's displacement `i` in bytes. A single entry
    /// in `blocks` gives all blocks that length.
    #[inline]
    pub fn iovec(
        blocks: &'a [usize],
        origin_displacements: &'a [i64],
        target_displacements: &'a [i64],
    ) -> Self {
        Self {
            form: Form::Iovec { blocks },
            origin: origin_displacements,
            target: target_displacements,
        }
    }

    /// Lends `act` the origin's and the target's layout, for any operation that takes layouts: one
    /// on raw memory, say, or whose element type is known only at run time. It allocates nothing,
    /// except for more than eight levels or a longer list than this thread has seen.
    #[inline]
    pub fn with_layouts<R>(
        &self,
        primitive: Primitive,
        act: impl FnOnce(&Layout, &Layout) -> Result<R>,
    ) -> Result<R> {
        match self.form {
            Form::Strided { block, counts } => {
                let layout = |strides| Layout::strided_bytes(primitive, block, counts, strides);
                act(borrow_layout(&layout(self.origin))?, borrow_layout(&layout(self.target))?)
            }
            Form::Iovec { blocks } => {
                let empty = || Layout::contiguous(primitive, 0);
                let mut lists = match LISTS.try_with(Cell::take) {
                    Ok(Some(lists)) => lists,
                    _ => Box::new([empty()?, empty()?]),
                };
                let [origin, target] = &mut *lists;
                raw::refill(origin, primitive, blocks, self.origin)?;
                raw::refill(target, primitive, blocks, self.target)?;
                let outcome = act(origin, target);
                // It fails only while the thread is ending.
                let _ = LISTS.try_with(|kept| kept.set(Some(lists)));
                outcome
            }
        }
    }
}

/// Borrows a new layout where it lies. Moving it out costs as much as a small put.
#[inline(always)]
fn borrow_layout(built: &sateen_datatype::Result<Layout>) -> Result<&Layout> {
    built.as_ref().map_err(|error| error.clone().into())
}

/// Lends `act` the origin's and the target's layout of an [`iput`](Window::iput) or an `iget`.
pub fn interleaved(
    primitive: Primitive,
    count: usize,
    strides: [usize; 2],
    act: impl FnOnce(&Layout, &Layout) -> Result<()>,
) -> Result<()> {
    let [origin, target] = strides.map(|stride| stride as i64);
    if let stride @ ..1 = origin.min(target) {
        refuse!(
            Argument,
            "iput and iget take strides of 1 or more, not {stride}; a vector layout takes any"
        );
    }
    let layout = |stride| Layout::vector(primitive, count, 1, stride);
    act(borrow_layout(&layout(origin))?, borrow_layout(&layout(target))?)
}

/// Blocking operations with no layout object. The origin's displacements count from the start of
/// its slice, and the target's from byte `offset` of the piece of `rank`.
impl Window {
    /// As [`put`](Self::put).
    ///
    /// ```
    /// # use sateen::{Job, Shape, Window};
    /// # fn main() -> sateen::Result<()> {
    /// # let job = Job::init()?;
    /// let window = Window::allocate(&job, 8)?;
    /// // A dense 2 × 2 patch goes into rows that are 4 bytes apart.
    /// window.put_shaped(b"abcd", 0, 1, &Shape::strided(2, &[2], &[2], &[4]))?;
    /// let mut corners = [0_u8; 2];
    /// window.get_shaped(&mut corners, 0, 0, &Shape::iovec(&[1], &[0, 1], &[6, 1]))?;
    /// assert_eq!(&corners, b"da");
    /// # job.finalize() }
    /// ```
    pub fn put_shaped<T: Element>(
        &self,
        source: &[T],
        rank: usize,
        offset: usize,
        shape: &Shape<'_>,
    ) -> Result<()> {
        shape.with_layouts(T::PRIMITIVE, |origin, target| {
            self.put(Source::new(source, origin), rank, offset, target)
        })
    }

    /// As [`get`](Self::get).
    pub fn get_shaped<T: Element>(
        &self,
        sink: &mut [T],
        rank: usize,
        offset: usize,
        shape: &Shape<'_>,
    ) -> Result<()> {
        shape.with_layouts(T::PRIMITIVE, |origin, target| {
            self.get(Sink::new(sink, origin), rank, offset, target)
        })
    }

    /// As [`accumulate`](Self::accumulate).
    pub fn accumulate_shaped<T: Element>(
        &self,
        source: &[T],
        rank: usize,
        offset: usize,
        shape: &Shape<'_>,
        reduction: impl Into<Reduction>,
    ) -> Result<()> {
        shape.with_layouts(T::PRIMITIVE, |origin, target| {
            self.accumulate(Source::new(source, origin), rank, offset, target, reduction)
        })
    }

    /// OpenSHMEM's `iput`: `count` elements, `source_stride` apart here, land `target_stride` apart
    /// there. Strides are in elements, and at least 1.
    pub fn iput<T: Element>(
        &self,
        source: &[T],
        source_stride: usize,
        rank: usize,
        offset: usize,
        target_stride: usize,
        count: usize,
    ) -> Result<()> {
        interleaved(T::PRIMITIVE, count, [source_stride, target_stride], |origin, target| {
            self.put(Source::new(source, origin), rank, offset, target)
        })
    }

    /// OpenSHMEM's `iget`, the reverse of [`iput`](Self::iput).
    pub fn iget<T: Element>(
        &self,
        sink: &mut [T],
        sink_stride: usize,
        rank: usize,
        offset: usize,
        target_stride: usize,
        count: usize,
    ) -> Result<()> {
        interleaved(T::PRIMITIVE, count, [sink_stride, target_stride], |origin, target| {
            self.get(Sink::new(sink, origin), rank, offset, target)
        })
    }
}

//! Blocking put, get and accumulate.

use sateen_datatype::{Combine, Element, Layout, Op, Primitive};
use sateen_transport::{Result, refuse};

use super::Window;
use super::start::Verb;
use crate::{Sink, Source};

/// How an accumulate combines: an [`Op`], which converts into one, or a sum with a scale factor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduction(Form);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Plain(Op),
    Typed(Combine),
}

impl Reduction {
    /// `target += scale * origin`, with the product rounded before the sum.
    pub fn scaled_sum<T: Element>(scale: T) -> Self {
        Self::typed(Combine::scaled_sum(scale))
    }

    pub(crate) fn typed(combine: Combine) -> Self {
        Self(Form::Typed(combine))
    }

    #[inline(always)]
    pub(crate) fn on(self, primitive: Primitive) -> Result<Combine> {
        match self.0 {
            Form::Plain(op) => Ok(Combine::new(primitive, op)?),
            Form::Typed(combine) if combine.primitive() == primitive => Ok(combine),
            Form::Typed(combine) => refuse!(
                Mismatch,
                "the scale is {} but the target is of {primitive}",
                combine.primitive()
            ),
        }
    }
}

impl From<Op> for Reduction {
    #[inline]
    fn from(op: Op) -> Self {
        Self(Form::Plain(op))
    }
}

/// Blocking operations. Each acts on the elements that `layout` selects from byte `offset` of the
/// piece of `rank`. The origin has the same type and as many elements, laid out in its own way.
impl Window {
    /// Copies `source` to the target. On return `source` may be reused; a [`flush`](Self::flush)
    /// tells when the data have landed. Where `layout` repeats an element, the last value stays.
    #[inline]
    pub fn put<'a>(
        &self,
        source: impl Into<Source<'a, 'a>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Result<()> {
        self.run(Verb::Put(source.into().0), (rank, offset, layout))
    }

    /// Copies the target to `sink`, which is filled on return.
    #[inline]
    pub fn get<'a>(
        &self,
        sink: impl Into<Sink<'a, 'a>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Result<()> {
        self.run(Verb::Get(sink.into().0), (rank, offset, layout))
    }

    /// Combines `source` into the target, each element atomically. On return `source` may be reused.
    /// Where `layout` repeats an element, every value is applied, in order.
    ///
    /// ```
    /// # use sateen::{Job, Layout, Op, Primitive, Reduction, Window};
    /// # fn main() -> sateen::Result<()> {
    /// # let job = Job::init()?;
    /// let window = Window::allocate(&job, 3 * 4)?;
    /// let scattered = Layout::indexed_block(Primitive::I32, 1, &[2, 0, 2])?;
    /// window.accumulate(&[1, 2, 3], 0, 0, &scattered, Op::Sum)?;
    /// window.accumulate(&[1, 2, 3], 0, 0, &scattered, Reduction::scaled_sum(10))?;
    /// let mut sums = [0; 3];
    /// window.get(&mut sums, 0, 0, &Layout::contiguous(Primitive::I32, 3)?)?;
    /// assert_eq!(sums, [22, 0, 44]);
    /// # job.finalize() }
    /// ```
    #[inline]
    pub fn accumulate<'a>(
        &self,
        source: impl Into<Source<'a, 'a>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
        reduction: impl Into<Reduction>,
    ) -> Result<()> {
        self.run(Verb::Accumulate(source.into().0, reduction.into()), (rank, offset, layout))
    }

    /// As [`accumulate`](Self::accumulate), and fills `previous` with each element's value just
    /// before its update. The three layouts are independent.
    pub fn fetch_accumulate<'a>(
        &self,
        source: impl Into<Source<'a, 'a>>,
        previous: impl Into<Sink<'a, 'a>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
        reduction: impl Into<Reduction>,
    ) -> Result<()> {
        self.run(
            Verb::FetchAccumulate(source.into().0, previous.into().0, reduction.into()),
            (rank, offset, layout),
        )
    }

    /// As [`get`](Self::get), with each element read atomically against accumulates.
    pub fn atomic_get<'a>(
        &self,
        sink: impl Into<Sink<'a, 'a>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Result<()> {
        self.run(Verb::AtomicGet(sink.into().0), (rank, offset, layout))
    }
}

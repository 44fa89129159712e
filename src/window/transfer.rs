//! Blocking put, get and accumulate.

use sateen_datatype::Layout;
use sateen_transport::{Action, Result};

use super::Window;
use super::submit::{Target, combine};
use crate::buffer::{Sink, Source};
use crate::reduction::Reduction;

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
        self.run(Action::Put, source.into().0, None, Target { rank, offset, layout })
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
        self.run(Action::Get, sink.into().0, None, Target { rank, offset, layout })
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
        let target = Target { rank, offset, layout };
        self.run(combine(Action::Accumulate, reduction, target)?, source.into().0, None, target)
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
        let target = Target { rank, offset, layout };
        let action = combine(Action::Fetch, reduction, target)?;
        self.run(action, source.into().0, Some(previous.into().0), target)
    }

    /// As [`get`](Self::get), with each element read atomically against accumulates.
    pub fn atomic_get<'a>(
        &self,
        sink: impl Into<Sink<'a, 'a>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Result<()> {
        self.run(Action::Read, sink.into().0, None, Target { rank, offset, layout })
    }
}

//! Put-with-signal: data, then a word that says that they have landed.

use sateen_datatype::{Layout, Op, Primitive};
use sateen_transport::{Completion, OperationId, OrderedAfter, Result, refuse};

use super::Window;
use super::start::{TargetElements, Verb, explain};
use crate::Source;
use crate::buffer::OriginBuffer;

/// An atomic update of an aligned `u64` in the target's piece of the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    offset: usize,
    value: u64,
    op: Op,
}

impl Signal {
    /// Stores `value` in the word at byte `offset`.
    pub fn set(offset: usize, value: u64) -> Self {
        Self { offset, value, op: Op::Replace }
    }

    /// Adds `value` to the word at byte `offset`.
    pub fn add(offset: usize, value: u64) -> Self {
        Self { offset, value, op: Op::Sum }
    }
}

impl Window {
    /// As [`put`](Self::put), followed by `signal`. Whoever sees the signal also sees the data, and
    /// this context's other earlier operations on that piece.
    ///
    /// ```
    /// # use sateen::{Comparison, Job, Layout, Primitive, Signal, Window};
    /// # fn main() -> sateen::Result<()> {
    /// # let job = Job::init()?;
    /// let window = Window::allocate(&job, 24)?;
    /// let next = (job.rank() + 1) % job.size();
    /// window.put_signal(&[0.5, 1.5], next, 8, &Layout::contiguous(Primitive::F64, 2)?, Signal::add(0, 1))?;
    /// window.local().wait_until(0, Comparison::AtLeast, 1_u64)?;
    /// let mut data = [0.0; 2];
    /// window.local().read(8, &mut data)?;
    /// assert_eq!(data, [0.5, 1.5]);
    /// # job.finalize() }
    /// ```
    pub fn put_signal<'a>(
        &self,
        source: impl Into<Source<'a, 'a>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
        signal: Signal,
    ) -> Result<()> {
        // SAFETY: a source is valid for its lifetime, and a blocking operation is finished on return.
        unsafe {
            self.start_signalled(
                source.into().0,
                (rank, offset, layout),
                signal,
                Completion::Blocking,
            )
        }
        .map(drop)
    }

    /// Starts a put and its signal. The signal finishes last, so its operation id stands for both.
    ///
    /// # Safety
    /// As for [`start`](Self::start).
    pub(crate) unsafe fn start_signalled(
        &self,
        source: OriginBuffer<'_>,
        place: TargetElements<'_>,
        signal: Signal,
        completion: Completion,
    ) -> Result<Option<OperationId>> {
        let start = || {
            let target = &self.member(place.0)?.memory;
            let (Signal { offset, value, op }, bytes) = (signal, target.bytes());
            if !offset.is_multiple_of(8) {
                refuse!(Argument, "a signal is an aligned 64-bit word, but its offset is {offset}");
            }
            if offset >= bytes / 8 * 8 {
                refuse!(
                    Bounds,
                    "the signal at byte {offset} lies outside the window of {bytes} bytes"
                );
            }
            let (word, value) = (Layout::contiguous(Primitive::U64, 1)?, [value]);
            let verb = Verb::Accumulate(Source::new(&value, &word).0, op.into());
            // SAFETY: the caller keeps the source valid until the signal is finished, and so the put
            // is; on a failure the put is awaited here. A source of one element is copied at the start.
            unsafe {
                let put = self.start_on(
                    target,
                    Verb::Put(source),
                    place,
                    self.shared.after,
                    Completion::Flush,
                )?;
                let signalled = self.start_on(
                    target,
                    verb,
                    (place.0, offset, &word),
                    OrderedAfter::All,
                    completion,
                );
                signalled
                    .inspect_err(|_| _ = put.map(|operation_id| self.context.0.wait(operation_id)))
            }
        };
        start().map_err(|error| explain(error, "put with signal", place.0))
    }
}

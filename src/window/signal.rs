//! Put-with-signal: data, then a word that says that they have landed.

use sateen_datatype::{Combine, Layout, Op, Primitive};
use sateen_transport::{Action, Completion, OrderedAfter, Result, refuse};

use super::Window;
use super::submit::{Target, explain};
use crate::buffer::{Buffer, Source};
use crate::handle::Handle;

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
        let (source, target) = (source.into().0, Target { rank, offset, layout });
        // SAFETY: a source is valid for its lifetime, and a blocking operation is finished on return.
        unsafe { self.submit_signalled(source, target, signal, Completion::Blocking) }.map(drop)
    }

    /// The [untyped](crate::raw) form of [`put_signal`](Self::put_signal).
    ///
    /// # Safety
    /// As for [`submit`](Self::submit).
    pub unsafe fn submit_signalled(
        &self,
        source: Buffer<'_>,
        target: Target<'_>,
        Signal { offset, value, op }: Signal,
        completion: Completion,
    ) -> Result<Handle> {
        let start = || {
            let memory = &self.member(target.rank)?.memory;
            let bytes = memory.bytes();
            if !offset.is_multiple_of(8) {
                refuse!(Argument, "a signal is an aligned 64-bit word, but its offset is {offset}");
            }
            if offset >= bytes / 8 * 8 {
                refuse!(
                    Bounds,
                    "the signal at byte {offset} lies outside the window of {bytes} bytes"
                );
            }
            let layout = &Layout::contiguous(Primitive::U64, 1)?;
            let (word, value) = (Target { offset, layout, ..target }, Buffer::new(&value));
            let update = Action::Accumulate(Combine::new(Primitive::U64, op)?);
            let put = (Action::Put, self.shared.after, Completion::Flush);
            let signal = (update, OrderedAfter::All, completion);
            // SAFETY: the signal finishes last, so the caller keeps the source valid for the put too;
            // on a failure the put is awaited here. A source of one element is copied at the start.
            unsafe {
                let put = self.start(memory, put, source, None, target)?;
                self.start(memory, signal, value.with_layout(layout), None, word)
                    .inspect_err(|_| _ = put.map(|id| self.context.wait(id)))
            }
        };
        let id = start().map_err(|error| explain(error, "put with signal", target.rank))?;
        Ok(self.track(id, completion))
    }
}

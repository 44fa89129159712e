//! The one handle to unfinished operations, under requests, scopes and the front ends.

use sateen_transport::{Error, Result};

use crate::context::{Context, OperationId};

/// Operations that may still need their buffers. The default stands for none.
///
/// Dropping it does not wait. The operations go on, and a flush of their context finishes them and
/// reports a refusal.
#[derive(Debug, Default)]
pub struct Handle {
    /// Apart from the rest, so that the handle of one operation allocates nothing.
    latest: Option<Unfinished>,
    earlier: Vec<Unfinished>,
    /// A failure that [`wait_any`](Self::wait_any) has found, and no call has returned.
    failure: Option<Error>,
}

type Unfinished = (Context, OperationId);

impl Handle {
    #[inline(always)]
    pub(crate) fn new(context: &Context, id: Option<OperationId>) -> Self {
        Self { latest: id.map(|id| (context.clone(), id)), earlier: Vec::new(), failure: None }
    }

    /// Whether there is nothing to wait for, without a look at progress. An operation on the direct
    /// path finishes as it starts, and gives an empty handle.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.latest.is_none() && self.failure.is_none()
    }

    pub(crate) fn len(&self) -> usize {
        self.earlier.len() + usize::from(self.latest.is_some())
    }

    /// Takes over the operations of `other`, which may be of any window and context.
    pub fn merge(&mut self, mut other: Self) {
        if let Some(latest) = other.latest.take() {
            self.earlier.extend(self.latest.replace(latest));
            self.earlier.append(&mut other.earlier);
        }
        self.failure = self.failure.take().or(other.failure.take());
    }

    /// Whether all the operations are finished. It never waits. After an error, which is that of one
    /// operation, others may still be unfinished.
    pub fn test(&mut self) -> Result<bool> {
        let ended = self.poll();
        self.failure.take().map_or(Ok(ended), Err)
    }

    /// Waits until all the operations are finished, and returns the first error.
    #[inline]
    pub fn wait(&mut self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { self.wait_for_oldest(self.len()) }
    }

    /// Waits until one of the handles that `handle` finds in `all` is finished or has failed, and
    /// returns its index, or `None` if it finds none. [`wait`](Self::wait) then gives the outcome.
    pub fn wait_any<R>(
        all: &mut [R],
        handle: impl Fn(&mut R) -> Option<&mut Handle>,
    ) -> Option<usize> {
        loop {
            if let Some(found) = Self::first_finished(all, &handle) {
                return Some(found);
            }
            let (context, _) = all.iter_mut().find_map(|one| handle(one)?.latest.clone())?;
            // Each poll looks for its own dead peer, and the job's end finishes every operation. So
            // after an error the loop only polls again.
            let any = || Ok(Self::first_finished(all, &handle).is_some());
            let awaited = sateen_transport::Awaited::new(&"a wait for any request", None);
            let _ = context.0.runtime().retry_until(awaited, any, || Ok(()));
        }
    }

    fn first_finished<R>(
        all: &mut [R],
        handle: impl Fn(&mut R) -> Option<&mut Handle>,
    ) -> Option<usize> {
        all.iter_mut().position(|one| handle(one).is_some_and(Self::poll))
    }

    pub(crate) fn wait_for_oldest(&mut self, count: usize) -> Result<()> {
        let latest = if count > self.earlier.len() { self.latest.take() } else { None };
        let oldest = self.earlier.drain(..count.min(self.earlier.len())).chain(latest);
        let failure = self.failure.take().map_or(Ok(()), Err);
        oldest.map(|(context, id)| context.wait(id)).fold(failure, Result::and)
    }

    /// Whether all are finished, or one has failed.
    fn poll(&mut self) -> bool {
        while let (Some((context, id)), None) = (&self.latest, &self.failure) {
            let Some(outcome) = context.test(*id) else { return false };
            (self.failure, self.latest) = (outcome.err(), self.earlier.pop());
        }
        true
    }

    #[cold]
    fn leave_to_flush(&mut self) {
        for (context, id) in self.earlier.drain(..).chain(self.latest.take()) {
            context.untrack(id);
        }
    }
}

impl Drop for Handle {
    #[inline(always)]
    fn drop(&mut self) {
        if self.latest.is_some() {
            self.leave_to_flush();
        }
    }
}

//! The one handle to unfinished operations, under requests, scopes and the front ends.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use sateen_transport::{Awaited, Error, ErrorKind, Result, Stop, Wake};

use crate::context::{Context, OperationId};

/// Operations that may still need their buffers. The default stands for none.
///
/// Dropping it does not wait. The operations go on, and a flush of their context finishes them and
/// reports a refusal.
#[derive(Debug, Default)]
pub struct Handle(ManuallyDrop<Operations>);

/// A handle drops it out of line, so that an empty one costs a direct operation nothing.
#[derive(Debug, Default)]
struct Operations {
    /// Apart from the rest, so that the handle of one operation allocates nothing.
    latest: Option<Unfinished>,
    earlier: Vec<Unfinished>,
    /// A failure that [`wait_any`](Self::wait_any) has found, and no call has returned.
    failure: Option<Error>,
}

/// Unfinished work that is no context's operation: a collective.
pub(crate) trait Work: std::fmt::Debug + Send + Sync {
    /// A context of its job.
    fn context(&self) -> &Context;
    /// Its outcome, if it is finished after one turn of progress.
    fn test(&self) -> Option<Result<()>>;
    /// Its outcome. The outer error is that of a wait given up.
    fn wait(&self, stop: Stop) -> Result<Result<()>>;
}

#[derive(Clone, Debug)]
enum Unfinished {
    Operation(Context, OperationId),
    Other(Arc<dyn Work>),
}

impl Unfinished {
    fn context(&self) -> &Context {
        match self {
            Self::Operation(context, _) => context,
            Self::Other(work) => work.context(),
        }
    }

    fn test(&self) -> Option<Result<()>> {
        match self {
            Self::Operation(context, id) => context.test(*id),
            Self::Other(work) => work.test(),
        }
    }

    fn wait(self) -> Result<()> {
        match self {
            Self::Operation(context, id) => context.wait(id),
            Self::Other(work) => work.wait(Stop::NEVER).flatten(),
        }
    }
}

impl Handle {
    #[inline(always)]
    pub(crate) fn new(context: &Context, id: Option<OperationId>) -> Self {
        let latest = id.map(|id| Unfinished::Operation(context.clone(), id));
        Self(ManuallyDrop::new(Operations { latest, earlier: Vec::new(), failure: None }))
    }

    pub(crate) fn of(work: Arc<dyn Work>) -> Self {
        Self(ManuallyDrop::new(Operations {
            latest: Some(Unfinished::Other(work)),
            ..Operations::default()
        }))
    }

    /// Whether there is nothing to wait for, without a look at progress. An operation on the direct
    /// path finishes as it starts, and gives an empty handle.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.latest.is_none() && self.0.failure.is_none()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.earlier.len() + usize::from(self.0.latest.is_some())
    }

    /// Takes over the operations of `other`, which may be of any window and context.
    pub fn merge(&mut self, mut other: Self) {
        let (this, mut other) = (&mut *self.0, std::mem::take(&mut *other.0));
        if let Some(latest) = other.latest {
            this.earlier.extend(this.latest.replace(latest));
            this.earlier.append(&mut other.earlier);
        }
        this.failure = this.failure.take().or(other.failure);
    }

    /// Whether all the operations are finished. It never waits. After an error, which is that of one
    /// operation, others may still be unfinished.
    pub fn test(&mut self) -> Result<bool> {
        let ended = self.poll();
        self.0.failure.take().map_or(Ok(ended), Err)
    }

    /// Waits until all the operations are finished, and returns the first error. It heeds no deadline.
    #[inline]
    pub fn wait(&mut self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { self.wait_for_oldest(self.len()) }
    }

    /// Waits until all the operations are finished; [`wait`](Self::wait) then gives the outcome. It
    /// fails only if the thread's [`Stop`](crate::raw::Stop) ends it, and they then go on.
    pub fn wait_unless_stopped(&mut self) -> Result<()> {
        let Operations { latest, earlier, failure } = &mut *self.0;
        while let Some(unfinished) = latest {
            let outcome = match &*unfinished {
                Unfinished::Operation(context, OperationId::Started(id)) => {
                    context.0.wait_unless_stopped(*id)?
                }
                Unfinished::Operation(context, _) => {
                    Self::retry(context, "an operation", || unfinished.test())?
                }
                Unfinished::Other(work) => work.wait(Stop::current())?,
            };
            (*failure, *latest) = (outcome.err().or(failure.take()), earlier.pop());
        }
        Ok(())
    }

    /// Waits until one of the handles that `handle` finds in `all` is finished or has failed, and
    /// returns its index, or `None` if it finds none. [`wait`](Self::wait) then gives the outcome.
    /// It fails only if the thread's [`Stop`](crate::raw::Stop) ends it.
    pub fn wait_any<R>(
        all: &mut [R],
        handle: impl Fn(&mut R) -> Option<&mut Handle>,
    ) -> Result<Option<usize>> {
        if let Some(found) = Self::first_finished(all, &handle) {
            return Ok(Some(found));
        }
        let unfinished = all.iter_mut().find_map(|one| handle(one)?.0.latest.clone());
        let Some(unfinished) = unfinished else { return Ok(None) };
        Self::retry(unfinished.context(), "a wait for any request", || {
            Self::first_finished(all, &handle)
        })
        .map(Some)
    }

    /// Waits until `test`, which tests operations, gives a value, or the thread's stop ends it.
    fn retry<T>(context: &Context, what: &str, mut test: impl FnMut() -> Option<T>) -> Result<T> {
        let (runtime, awaited) = (context.0.runtime(), Awaited::new(&what, None).stoppable());
        loop {
            match runtime.wait_until(awaited, Wake::Retried, &mut test, || Ok(())) {
                // Each test looks for its own dead peer, and the job's end finishes every operation.
                Err(error) if error.kind() != ErrorKind::TimedOut => {}
                ended => return ended,
            }
        }
    }

    fn first_finished<R>(
        all: &mut [R],
        handle: impl Fn(&mut R) -> Option<&mut Handle>,
    ) -> Option<usize> {
        all.iter_mut().position(|one| handle(one).is_some_and(Self::poll))
    }

    pub(crate) fn wait_for_oldest(&mut self, count: usize) -> Result<()> {
        let Operations { latest, earlier, failure } = &mut *self.0;
        let latest = if count > earlier.len() { latest.take() } else { None };
        let oldest = earlier.drain(..count.min(earlier.len())).chain(latest);
        let failure = failure.take().map_or(Ok(()), Err);
        oldest.map(Unfinished::wait).fold(failure, Result::and)
    }

    /// Whether all are finished, or one has failed.
    fn poll(&mut self) -> bool {
        while let (Some(unfinished), None) = (&self.0.latest, &self.0.failure) {
            let Some(outcome) = unfinished.test() else { return false };
            (self.0.failure, self.0.latest) = (outcome.err(), self.0.earlier.pop());
        }
        true
    }

    #[cold]
    #[inline(never)]
    fn leave_to_flush(&mut self) {
        let Operations { latest, earlier, .. } = std::mem::take(&mut *self.0);
        for unfinished in earlier.into_iter().chain(latest) {
            if let Unfinished::Operation(context, id) = unfinished {
                context.untrack(id);
            }
        }
    }
}

impl Drop for Handle {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_empty() || self.0.earlier.capacity() != 0 {
            self.leave_to_flush();
        }
    }
}

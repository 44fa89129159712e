//! Nonblocking operations with a request, which owns its buffers: leaking it only leaks them.

use sateen_datatype::{Element, Layout};
use sateen_transport::{Completion, OperationId, Result};

use super::start::{TargetElements, Verb};
use super::{Reduction, Window};
use crate::{Context, Owned};

/// An operation that may be unfinished, without its buffers.
#[derive(Debug)]
pub(crate) struct Pending {
    context: Context,
    operation_id: Option<OperationId>,
    outcome: Result<()>,
    /// Whether a test or a wait has told its caller that it is finished.
    reported: bool,
}

impl Pending {
    /// Tracks what [`Window::start`] returned.
    pub(crate) fn new(window: &Window, started: Result<Option<OperationId>>) -> Self {
        let operation_id = started.as_ref().ok().copied().flatten();
        Self {
            context: window.context.clone(),
            operation_id,
            outcome: started.map(drop),
            reported: false,
        }
    }

    fn poll(&mut self) -> bool {
        if let Some(outcome) =
            self.operation_id.and_then(|operation_id| self.context.0.test(operation_id))
        {
            (self.operation_id, self.outcome) = (None, outcome);
        }
        self.operation_id.is_none()
    }

    pub(crate) fn test(&mut self) -> Result<bool> {
        if self.poll() { self.wait().map(|()| true) } else { Ok(false) }
    }

    pub(crate) fn wait(&mut self) -> Result<()> {
        if let Some(operation_id) = self.operation_id.take() {
            self.outcome = self.context.0.wait(operation_id);
        }
        self.reported = true;
        self.outcome.clone()
    }

    /// Leaves the operation, and its refusal, to a flush of its context.
    pub(crate) fn leave_to_flush(self) {
        if let Some(operation_id) = self.operation_id {
            self.context.0.untrack(operation_id);
        }
    }

    /// Waits until one of `all` that has not been reported is finished, and returns its index.
    pub(crate) fn wait_any<R>(
        all: &mut [R],
        pending: impl Fn(&mut R) -> Option<&mut Pending>,
    ) -> Option<usize> {
        let unreported = |one: &mut R| {
            pending(one).filter(|pending| !pending.reported).map(|p| p.context.clone())
        };
        let context = all.iter_mut().find_map(unreported)?;
        let mut found = None;
        // Each poll looks for its own dead peer, and the job's end finishes every operation.
        while found.is_none() {
            let finished = |one: &mut R| {
                pending(one).is_some_and(|pending| !pending.reported && pending.poll())
            };
            let look = || Ok((found = all.iter_mut().position(finished), found.is_some()).1);
            // After an error, the loop polls again.
            let _ = context.0.runtime().retry_until(look, || Ok(()));
        }
        pending(&mut all[found?])?.reported = true;
        found
    }
}

/// A nonblocking operation and the vector that it sends from or fills.
///
/// It is *finished* when it no longer needs the vector; a put or an accumulate still needs a
/// [`flush`](Window::flush). If the operation was refused at the start, the request is finished with
/// that error and its vector is untouched. Dropping a request waits for it.
///
/// ```
/// # use sateen::{Job, Layout, Primitive, Request, Window};
/// # fn main() -> sateen::Result<()> {
/// # let job = Job::init()?;
/// let (window, pair) = (Window::allocate(&job, 8)?, Layout::contiguous(Primitive::I32, 2)?);
/// let mut requests = [window.start_put(vec![7, 8], 0, 0, &pair), window.start_get(vec![0, 0], 0, 0, &pair)];
/// Request::wait_all(&mut requests)?;
/// let [_, fetched] = requests;
/// assert_eq!(fetched.into_vec(), [7, 8]);
/// # job.finalize() }
/// ```
#[must_use = "only the request tells whether the operation was refused"]
pub struct Request<T> {
    pending: Pending,
    data: Vec<T>,
    /// The operands of a fetching accumulate.
    _operands: Vec<T>,
}

impl<T> Request<T> {
    /// Whether the operation is finished, or the error that it ended with. It never waits.
    pub fn test(&mut self) -> Result<bool> {
        self.pending.test()
    }

    /// Waits until the operation is finished.
    pub fn wait(&mut self) -> Result<()> {
        self.pending.wait()
    }

    /// Waits for all of them, and returns the first error.
    pub fn wait_all(requests: &mut [Self]) -> Result<()> {
        requests.iter_mut().map(Self::wait).fold(Ok(()), Result::and)
    }

    /// Waits for one that no test or wait has shown finished yet, and returns its index, or `None`
    /// if there is none left. [`wait`](Self::wait) on it then gives its outcome at once.
    pub fn wait_any(requests: &mut [Self]) -> Option<usize> {
        Pending::wait_any(requests, |request| Some(&mut request.pending))
    }

    /// Waits, and gives the vector back. Only [`wait`](Self::wait) and [`test`](Self::test) tell
    /// whether the operation succeeded.
    pub fn into_vec(mut self) -> Vec<T> {
        // Only `wait` and `test` report the outcome.
        let _ = self.wait();
        std::mem::take(&mut self.data)
    }
}

// Not derived: the vectors may be being written.
impl<T> std::fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Request").field(&self.pending).finish()
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        // Only `wait` and `test` report the outcome.
        let _ = self.wait();
    }
}

/// Nonblocking operations with a [`Request`].
impl Window {
    /// Starts a [`put`](Self::put).
    pub fn start_put<T: Element>(
        &self,
        source: impl Into<Owned<T>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Request<T> {
        self.request(source.into(), None, (rank, offset, layout), |source, _| {
            Verb::Put(source.side())
        })
    }

    /// Starts a [`get`](Self::get).
    pub fn start_get<T: Element>(
        &self,
        sink: impl Into<Owned<T>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Request<T> {
        self.request(sink.into(), None, (rank, offset, layout), |sink, _| Verb::Get(sink.side()))
    }

    /// Starts an [`accumulate`](Self::accumulate).
    pub fn start_accumulate<T: Element>(
        &self,
        source: impl Into<Owned<T>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
        reduction: impl Into<Reduction>,
    ) -> Request<T> {
        let reduction = reduction.into();
        self.request(source.into(), None, (rank, offset, layout), |source, _| {
            Verb::Accumulate(source.side(), reduction)
        })
    }

    /// Starts a [`fetch_accumulate`](Self::fetch_accumulate). The request gives `previous` back.
    pub fn start_fetch_accumulate<T: Element>(
        &self,
        source: impl Into<Owned<T>>,
        previous: impl Into<Owned<T>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
        reduction: impl Into<Reduction>,
    ) -> Request<T> {
        let reduction = reduction.into();
        self.request(
            previous.into(),
            Some(source.into()),
            (rank, offset, layout),
            |previous, source| Verb::FetchAccumulate(source.side(), previous.side(), reduction),
        )
    }

    fn request<T: Element>(
        &self,
        mut buffer: Owned<T>,
        operands: Option<Owned<T>>,
        place: TargetElements<'_>,
        verb: impl for<'a> FnOnce(&'a mut Owned<T>, &'a mut Owned<T>) -> Verb<'a>,
    ) -> Request<T> {
        let mut operands = operands.unwrap_or_else(|| Vec::new().into());
        // SAFETY: the vectors move into the request, which leaves their memory in place, and it
        // waits before it lets go of them.
        let started =
            unsafe { self.start(verb(&mut buffer, &mut operands), place, Completion::Tracked) };
        Request {
            pending: Pending::new(self, started),
            data: buffer.data,
            _operands: operands.data,
        }
    }
}

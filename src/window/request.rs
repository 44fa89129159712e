//! Nonblocking operations with a request, which owns its buffers: leaking it only leaks them.

use sateen_datatype::{Element, Layout, Op};
use sateen_transport::{Action, Completion, Result};

use super::Window;
use super::submit::{Target, combine};
use crate::buffer::Owned;
use crate::handle::Handle;
use crate::reduction::Reduction;
use crate::team::{Collective, Combiner, Team, bytes_of};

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
    handle: Handle,
    /// The refusal at the start, or what the handle ended with.
    outcome: Result<()>,
    /// Whether a test or a wait has told its caller that it is finished.
    reported: bool,
    data: Vec<T>,
    /// The operands of a fetching accumulate.
    _operands: Vec<T>,
}

impl<T> Request<T> {
    fn of(handle: Handle, data: Vec<T>) -> Self {
        Self { handle, outcome: Ok(()), reported: false, data, _operands: Vec::new() }
    }

    /// Whether the operation is finished, or the error that it ended with. It never waits.
    pub fn test(&mut self) -> Result<bool> {
        match self.handle.test() {
            Ok(false) => Ok(false),
            ended => self.report(ended.map(drop)).map(|()| true),
        }
    }

    /// Waits until the operation is finished. At a [deadline](crate::with_timeout) it fails, and the
    /// operation goes on.
    pub fn wait(&mut self) -> Result<()> {
        self.handle.wait_unless_stopped().map_err(|error| error.during("wait"))?;
        let ended = self.handle.wait();
        self.report(ended)
    }

    fn report(&mut self, ended: Result<()>) -> Result<()> {
        (self.outcome, self.reported) = (self.outcome.clone().and(ended), true);
        self.outcome.clone()
    }

    /// Waits for all of them, and returns the first error.
    pub fn wait_all(requests: &mut [Self]) -> Result<()> {
        let finished = requests.iter_mut().try_for_each(|it| it.handle.wait_unless_stopped());
        finished.map_err(|error| error.during("wait"))?;
        requests.iter_mut().map(Self::wait).fold(Ok(()), Result::and)
    }

    /// Waits for one that no test or wait has shown finished yet, and returns its index, or `None`
    /// if there is none left. [`wait`](Self::wait) on it then gives its outcome at once. The
    /// only error is that of a [deadline](crate::with_timeout).
    pub fn wait_any(requests: &mut [Self]) -> Result<Option<usize>> {
        let found = Handle::wait_any(requests, |it| (!it.reported).then_some(&mut it.handle));
        let found = found.map_err(|error| error.during("wait"))?;
        Ok(found.inspect(|&found| requests[found].reported = true))
    }

    /// Waits, and gives the vector back. Only [`wait`](Self::wait) and [`test`](Self::test) tell
    /// whether the operation succeeded.
    pub fn into_vec(mut self) -> Vec<T> {
        // Only `wait` and `test` report the outcome.
        let _ = self.handle.wait();
        std::mem::take(&mut self.data)
    }
}

// Not derived: the vectors may be being written.
impl<T> std::fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Request").field(&self.handle).finish()
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        // Only `wait` and `test` report the outcome.
        let _ = self.handle.wait();
    }
}

/// Nonblocking collectives. Each takes its turn among the team's collectives when it is started, and
/// goes on while the caller computes.
impl Team {
    /// Starts a [`barrier`](Self::barrier).
    pub fn start_barrier(&self) -> Request<()> {
        // SAFETY: it has no buffer.
        Request::of(unsafe { self.start(Ok(Collective::Barrier)) }, Vec::new())
    }

    /// Starts an [`all_reduce`](Self::all_reduce). The request gives `data` back.
    ///
    /// ```
    /// # let job = sateen::Job::init()?;
    /// let mut dot = job.start_all_reduce(vec![2.0], sateen::Op::Sum);
    /// // Work that does not need it.
    /// dot.wait()?;
    /// assert_eq!(dot.into_vec(), [2.0 * job.size() as f64]);
    /// # job.finalize()?;
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn start_all_reduce<T: Element>(&self, mut data: Vec<T>, op: Op) -> Request<T> {
        let bytes = bytes_of(std::ptr::slice_from_raw_parts(data.as_mut_ptr(), data.len()));
        let collective = Combiner::new(T::PRIMITIVE, op)
            .map(|combiner| Collective::AllReduce { data: bytes, combiner });
        // SAFETY: the vector moves into the request, which waits before it lets go of it.
        Request::of(unsafe { self.start(collective) }, data)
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
        self.request(Ok(Action::Put), source.into(), None, Target { rank, offset, layout })
    }

    /// Starts a [`get`](Self::get).
    pub fn start_get<T: Element>(
        &self,
        sink: impl Into<Owned<T>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Request<T> {
        self.request(Ok(Action::Get), sink.into(), None, Target { rank, offset, layout })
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
        let target = Target { rank, offset, layout };
        self.request(combine(Action::Accumulate, reduction, target), source.into(), None, target)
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
        let target = Target { rank, offset, layout };
        let action = combine(Action::Fetch, reduction, target);
        self.request(action, source.into(), Some(previous.into()), target)
    }

    fn request<T: Element>(
        &self,
        action: Result<Action>,
        mut origin: Owned<T>,
        mut previous: Option<Owned<T>>,
        target: Target<'_>,
    ) -> Request<T> {
        let (sent, room) = (origin.buffer(), previous.as_mut().map(Owned::buffer));
        // SAFETY: the vectors move into the request, which leaves their memory in place, and it
        // waits before it lets go of them.
        let submit =
            |action| unsafe { self.submit(action, sent, room, target, Completion::Tracked) };
        let mut handle = Handle::default();
        let outcome = action.and_then(submit).map(|started| handle = started);
        let (data, _operands) = match previous {
            Some(previous) => (previous.data, origin.data),
            None => (origin.data, Vec::new()),
        };
        Request { handle, outcome, reported: false, data, _operands }
    }
}

//! How an operation finishes: before its call returns, by a request, or by a flush.

use std::ffi::c_int;

use sateen::Result;
use sateen::raw::{Completion, Handle};

use crate::arguments::{Output, array_mut, null};

/// A nonblocking operation. It is finished when it no longer needs its origin buffers; a put or an
/// accumulate still needs a flush. The test or wait that finds it finished frees it, sets the
/// caller's variable to NULL and returns the operation's status. NULL counts as finished.
pub struct sateen_request {
    handle: Handle,
}

/// The request of every operation that finished as it started, which thus allocates nothing. It is
/// not null, since sateen_request_wait_any must still report it.
const FINISHED: *mut sateen_request = std::ptr::dangling_mut();

/// The `request` argument of a nonblocking call; `None` in a blocking one.
pub(crate) type Later = Option<*mut *mut sateen_request>;

#[inline(always)]
pub(crate) fn completion(later: Later) -> Completion {
    match later {
        None => Completion::Blocking,
        Some(request) if request.is_null() => Completion::Flush,
        Some(_) => Completion::Tracked,
    }
}

/// Gives the caller its request for an operation that has started, if it wants one.
///
/// # Safety
/// The place for the request is null or writable.
#[inline(always)]
pub(crate) unsafe fn track(later: Later, handle: Handle) -> Result<()> {
    if let Some(request) = later.filter(|request| !request.is_null()) {
        // SAFETY: it is not null, so it is writable.
        let out = unsafe { Output::new(request, "request") }?;
        if handle.is_empty() { out.set(FINISHED) } else { out.give(sateen_request { handle }) }
    }
    Ok(())
}

/// As [`track`], for an operation that is finished.
///
/// # Safety
/// The same.
#[inline(always)]
pub(crate) unsafe fn finish_at_once(later: Later) {
    if let Some(request) = later.filter(|request| !request.is_null()) {
        // SAFETY: it is not null, so it is writable.
        unsafe { request.write_unaligned(FINISHED) }
    }
}

/// One of the caller's request variables.
#[repr(transparent)]
struct Variable(*mut sateen_request);

impl Variable {
    /// # Safety
    /// `requests` is null, or has `count` variables that each hold null or a request of their own.
    unsafe fn all<'a>(
        requests: *mut *mut sateen_request,
        count: usize,
        name: &str,
    ) -> Result<&'a mut [Self]> {
        // SAFETY: as the caller promises.
        unsafe { array_mut(requests.cast(), count, name) }
    }

    /// # Safety
    /// As for [`all`](Self::all).
    unsafe fn one<'a>(request: *mut *mut sateen_request) -> Result<&'a mut Self> {
        // SAFETY: as the caller promises.
        unsafe { request.cast::<Self>().as_mut() }.ok_or_else(|| null("request"))
    }

    fn handle(&mut self) -> Option<&mut Handle> {
        if self.0 == FINISHED {
            return None;
        }
        // SAFETY: otherwise a variable holds null or a live request.
        unsafe { self.0.as_mut() }.map(|request| &mut request.handle)
    }

    /// Waits for the request and keeps it. It fails only at a deadline.
    #[inline]
    fn wait(&mut self) -> Result<()> {
        self.handle().map_or(Ok(()), Handle::wait_unless_stopped)
    }

    /// Waits for the request, and frees it.
    fn finish(&mut self) -> Result<()> {
        match std::mem::take(&mut self.0) {
            request if request.is_null() || request == FINISHED => Ok(()),
            // SAFETY: it is live, and the variable has just let go of it.
            request => unsafe { Box::from_raw(request) }.handle.wait(),
        }
    }
}

calls!(
    /// Sets `finished` to 1 if the operation is finished, even with an error, or else to 0. It never
    /// waits.
    fn sateen_request_test(request: *mut *mut sateen_request, finished: *mut c_int) {
        let (request, finished) = (Variable::one(request)?, Output::new(finished, "finished")?);
        let tested = request.handle().map_or(Ok(true), Handle::test);
        let running = matches!(tested, Ok(false));
        finished.set(c_int::from(!running));
        if running { Ok(()) } else { request.finish().and(tested.map(drop)) }
    }

    /// Waits until the operation is finished.
    fn sateen_request_wait(request: *mut *mut sateen_request) {
        let request = Variable::one(request)?;
        request.wait().and_then(|()| request.finish())
    }

    /// Waits until one of the requests that are not NULL is finished, even with an error, and gives its
    /// index; `count` if all are NULL.
    fn sateen_request_wait_any(
        count: usize,
        requests: *mut *mut sateen_request,
        index: *mut usize,
    ) {
        let (requests, index) =
            (Variable::all(requests, count, "requests")?, Output::new(index, "index")?);
        let found = requests.iter().position(|request| request.0 == FINISHED);
        let found =
            if found.is_some() { found } else { Handle::wait_any(requests, Variable::handle)? };
        index.set(found.unwrap_or(count));
        found.map_or(Ok(()), |found| requests[found].finish())
    }

    /// Waits until all are finished, and returns the first error.
    fn sateen_request_wait_all(count: usize, requests: *mut *mut sateen_request) {
        let requests = Variable::all(requests, count, "requests")?;
        requests.iter_mut().try_for_each(Variable::wait)?;
        requests.iter_mut().map(Variable::finish).fold(Ok(()), Result::and)
    }
);

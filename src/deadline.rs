//! Waits with a deadline.

use std::time::{Duration, Instant};

use sateen_transport::Stop;

/// Runs `act`, in which this thread's waits give up once `timeout` has passed from now, with
/// [`ErrorKind::TimedOut`](crate::ErrorKind::TimedOut). Of nested deadlines, the earliest counts.
///
/// A wait for a word or a request, a flush and a fence can then be tried again: their operations go
/// on. A blocking collective or an exchange poisons its team or forest.
/// Calls that must get a borrowed buffer back or leave a lock's queue in order wait as ever: blocking
/// operations, scopes, locks, and dropping a request.
///
/// ```
/// # use std::time::Duration;
/// # use sateen::{Comparison, ErrorKind, Job, Window};
/// # fn main() -> sateen::Result<()> {
/// # let job = Job::init()?;
/// let window = Window::allocate(&job, 8)?;
/// let signal = || window.local().wait_until(0, Comparison::Equal, 1_u64);
/// let waited = sateen::with_timeout(Duration::from_millis(2), signal);
/// assert_eq!(waited.unwrap_err().kind(), ErrorKind::TimedOut);
/// # job.finalize() }
/// ```
pub fn with_timeout<T>(timeout: Duration, act: impl FnOnce() -> T) -> T {
    let outer = Stop::current();
    let deadline = outer.deadline.into_iter().chain(Instant::now().checked_add(timeout)).min();
    Stop { deadline, ..outer }.during(act)
}

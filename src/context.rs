//! Contexts, so that threads communicate without sharing a lock.

use std::sync::Arc;

use sateen_transport::{self as transport, CompletionLevel, Result};

/// An independent stream of operations, with its own lock, rings and fabric endpoint.
///
/// A window starts on its rank's default context, which threads may share. [`Window::on`] moves a
/// handle to another. Order, fences and flushes hold within one context; atomicity holds across all.
///
/// ```
/// # use sateen::{Context, Job, Op, Window};
/// # fn main() -> sateen::Result<()> {
/// let job = Job::init()?;
/// let window = Window::allocate(&job, 8)?;
/// let handles = [window.on(&Context::new(&job)?)?, window.on(&Context::new(&job)?)?];
/// std::thread::scope(|threads| {
///     for handle in &handles {
///         threads.spawn(|| handle.fetch_op(1_u64, 0, 0, Op::Sum).unwrap());
///     }
/// });
/// assert!(window.fetch::<u64>(0, 0)? >= 2);
/// # job.finalize() }
/// ```
///
/// [`Window::on`]: crate::Window::on
#[derive(Clone)]
pub struct Context(pub(crate) Arc<transport::Context>);

impl Context {
    /// Waits until this context's earlier operations, on every window and rank, are applied.
    pub fn flush(&self) -> Result<()> {
        self.0.flush_all(CompletionLevel::Remote).map_err(|error| error.during("flush"))
    }

    /// Waits until this context's earlier operations no longer need their origin buffers.
    pub fn flush_local(&self) -> Result<()> {
        self.0.flush_all(CompletionLevel::Local).map_err(|error| error.during("local flush"))
    }

    /// As [`flush`](Self::flush), for one rank of the whole job.
    pub fn flush_rank(&self, world_rank: usize) -> Result<()> {
        self.0
            .flush_rank(world_rank, CompletionLevel::Remote)
            .map_err(|error| error.during("flush"))
    }

    /// As [`flush_local`](Self::flush_local), for one rank of the whole job.
    pub fn flush_rank_local(&self, world_rank: usize) -> Result<()> {
        self.0
            .flush_rank(world_rank, CompletionLevel::Local)
            .map_err(|error| error.during("local flush"))
    }

    /// At each rank, this context's earlier operations take effect before its later ones, whatever
    /// their windows, bytes and paths.
    pub fn fence(&self) -> Result<()> {
        self.0.fence().map_err(|error| error.during("fence"))
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}

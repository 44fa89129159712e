//! Contexts, so that threads communicate without sharing a lock.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use sateen_transport::{self as transport, CompletionLevel, Operation, Result, Target};

use crate::check::Checker;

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
pub struct Context(pub(crate) Arc<transport::Context>, pub(crate) Option<Arc<Checker>>);

/// An unfinished operation of some context.
#[derive(Clone, Copy, Debug)]
pub(crate) enum OperationId {
    Started(transport::OperationId),
    /// Its number at the context's [`Checker`].
    Delayed(u64),
}

impl Context {
    /// Waits until this context's earlier operations, on every window and rank, are applied.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        if self.try_flush().is_some() {
            return Ok(());
        }
        self.flush_all_to(CompletionLevel::Remote).map_err(|error| error.during("flush"))
    }

    /// Waits until this context's earlier operations no longer need their origin buffers.
    pub fn flush_local(&self) -> Result<()> {
        self.flush_all_to(CompletionLevel::Local).map_err(|error| error.during("local flush"))
    }

    /// As [`flush`](Self::flush), for one rank of the whole job.
    pub fn flush_rank(&self, world_rank: usize) -> Result<()> {
        self.flush_rank_to(world_rank, CompletionLevel::Remote)
            .map_err(|error| error.during("flush"))
    }

    /// As [`flush_local`](Self::flush_local), for one rank of the whole job.
    pub fn flush_rank_local(&self, world_rank: usize) -> Result<()> {
        self.flush_rank_to(world_rank, CompletionLevel::Local)
            .map_err(|error| error.during("local flush"))
    }

    /// At each rank, this context's earlier operations take effect before its later ones, whatever
    /// their windows, bytes and paths.
    #[inline]
    pub fn fence(&self) -> Result<()> {
        if self.try_flush().is_some() {
            return Ok(());
        }
        let fenced = self.1.as_ref().map_or_else(|| self.0.fence(), |checker| checker.fence());
        fenced.map_err(|error| error.during("fence"))
    }
}

/// The transport's calls, which go through the [`Checker`] if there is one.
impl Context {
    pub(crate) fn over(context: transport::Context) -> Self {
        let context = Arc::new(context);
        let checker = Checker::new(&context);
        Self(context, checker)
    }

    /// # Safety
    /// As for [`transport::Context::start`].
    #[inline(always)]
    pub(crate) unsafe fn start(
        &self,
        target: &Target,
        operation: &Operation<'_>,
        freed: &AtomicBool,
    ) -> Result<Option<OperationId>> {
        if let Some(checker) = &self.1 {
            // A copy, so that the direct path can keep the operation in registers.
            let operation = *operation;
            // SAFETY: as the caller promises.
            return Ok(
                unsafe { checker.start(target, &operation, freed) }?.map(OperationId::Delayed)
            );
        }
        // SAFETY: as the caller promises.
        Ok(unsafe { self.0.start(target, operation, freed) }?.map(OperationId::Started))
    }

    /// The transport's context, unless operations must pass the [`Checker`].
    #[inline(always)]
    pub(crate) fn unchecked(&self) -> Option<&transport::Context> {
        self.1.is_none().then_some(&*self.0)
    }

    /// Does a flush, and so a fence, if nothing is outstanding.
    #[inline(always)]
    pub(crate) fn try_flush(&self) -> Option<()> {
        self.unchecked()?.try_flush_all(CompletionLevel::Remote)
    }

    pub(crate) fn wait(&self, id: OperationId) -> Result<()> {
        match id {
            OperationId::Started(id) => self.0.wait(id),
            OperationId::Delayed(number) => self.1.as_ref().map_or(Ok(()), |it| it.wait(number)),
        }
    }

    pub(crate) fn test(&self, id: OperationId) -> Option<Result<()>> {
        match id {
            OperationId::Started(id) => self.0.test(id),
            OperationId::Delayed(number) => self.1.as_ref()?.test(number),
        }
    }

    pub(crate) fn untrack(&self, id: OperationId) {
        match id {
            OperationId::Started(id) => self.0.untrack(id),
            OperationId::Delayed(number) => _ = self.1.as_ref().map(|it| it.untrack(number)),
        }
    }

    #[inline(always)]
    pub(crate) fn flush_target(&self, target: &Target, level: CompletionLevel) -> Result<()> {
        if let Some(checker) = &self.1 {
            return checker.flush_target(target, level);
        }
        self.0.flush(target, level)
    }

    fn flush_rank_to(&self, rank: usize, level: CompletionLevel) -> Result<()> {
        let delayed = self.1.as_ref().map(|it| it.flush(level, &|target| target.rank() == rank));
        delayed.unwrap_or(Ok(())).and(self.0.flush_rank(rank, level))
    }

    fn flush_all_to(&self, level: CompletionLevel) -> Result<()> {
        let delayed = self.1.as_ref().map(|checker| checker.flush(level, &|_| true));
        delayed.unwrap_or(Ok(())).and(self.0.flush_all(level))
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}

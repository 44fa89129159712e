//! Nonblocking operations with no handle, on borrowed buffers, in a scope that waits for them.

use std::cell::RefCell;
use std::marker::PhantomData;

use sateen_datatype::{Element, Layout};
use sateen_transport::{Completion, OperationId, Result};

use super::request::Pending;
use super::start::{TargetElements, Verb};
use super::{Detached, Reduction, Shape, Signal, Window};
use crate::{Sink, Source};

/// Many times what one channel leaves unfinished.
const MAX_UNFINISHED: usize = 1 << 18;

/// Starts operations that borrow their buffers until [`Window::scope`] returns. Each is the
/// nonblocking form of the [`Window`] method of the same name.
#[derive(Debug)]
pub struct Scope<'env> {
    window: &'env Window,
    unfinished: RefCell<Vec<OperationId>>,
    /// Invariant, so that no shorter borrow can pass for `'env`.
    borrows: PhantomData<&'env mut &'env ()>,
}

impl Window {
    /// Runs `start`, then waits until the operations that it started no longer need their buffers,
    /// even if it fails or panics. Puts and accumulates still need a [`flush`](Self::flush).
    ///
    /// ```
    /// # use sateen::{Job, Layout, Primitive, Window};
    /// # fn main() -> sateen::Result<()> {
    /// # let job = Job::init()?;
    /// let window = Window::allocate(&job, 8)?;
    /// window.local().write(0, &[job.rank() as u64])?;
    /// job.barrier()?;
    /// let (word, mut all) = (Layout::contiguous(Primitive::U64, 1)?, vec![9_u64; job.size()]);
    /// window.scope(|scope| all.chunks_mut(1).enumerate().try_for_each(|(rank, one)| scope.get(one, rank, 0, &word)))?;
    /// assert!(all.iter().copied().eq(0..job.size() as u64));
    /// # job.finalize() }
    /// ```
    ///
    /// Layouts may be made and dropped inside the scope. A buffer that dies inside it cannot be lent:
    ///
    /// ```compile_fail,E0597
    /// # fn misuse(window: &sateen::Window, word: &sateen::Layout) -> sateen::Result<()> {
    /// window.scope(|scope| {
    ///     let mut short_lived = [0_u64];
    ///     scope.get(&mut short_lived, 0, 0, word)
    /// })
    /// # }
    /// ```
    #[inline]
    pub fn scope<'env, R>(&'env self, start: impl FnOnce(&Scope<'env>) -> Result<R>) -> Result<R> {
        let scope = Scope { window: self, unfinished: RefCell::default(), borrows: PhantomData };
        let started = start(&scope);
        let finished = scope.finish();
        started.and_then(|value| finished.map(|()| value))
    }
}

#[allow(missing_docs, reason = "each is documented on `Window`")]
impl<'env> Scope<'env> {
    #[inline]
    pub fn put<'layout>(
        &self,
        source: impl Into<Source<'env, 'layout>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Result<()> {
        self.start(Verb::Put(source.into().0), (rank, offset, layout))
    }

    #[inline]
    pub fn get<'layout>(
        &self,
        sink: impl Into<Sink<'env, 'layout>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Result<()> {
        self.start(Verb::Get(sink.into().0), (rank, offset, layout))
    }

    #[inline]
    pub fn accumulate<'layout>(
        &self,
        source: impl Into<Source<'env, 'layout>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
        reduction: impl Into<Reduction>,
    ) -> Result<()> {
        self.start(Verb::Accumulate(source.into().0, reduction.into()), (rank, offset, layout))
    }

    pub fn fetch_accumulate<'layout>(
        &self,
        source: impl Into<Source<'env, 'layout>>,
        previous: impl Into<Sink<'env, 'layout>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
        reduction: impl Into<Reduction>,
    ) -> Result<()> {
        self.start(
            Verb::FetchAccumulate(source.into().0, previous.into().0, reduction.into()),
            (rank, offset, layout),
        )
    }

    pub fn put_signal<'layout>(
        &self,
        source: impl Into<Source<'env, 'layout>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
        signal: Signal,
    ) -> Result<()> {
        let (source, place) = (source.into().0, (rank, offset, layout));
        // SAFETY: the source is borrowed for `'env`, and the scope waits for the operation before that
        // ends.
        let operation_id =
            unsafe { self.window.start_signalled(source, place, signal, Completion::Tracked) }?;
        operation_id.map_or(Ok(()), |operation_id| self.track(operation_id))
    }

    pub fn put_shaped<T: Element>(
        &self,
        source: &'env [T],
        rank: usize,
        offset: usize,
        shape: &Shape<'_>,
    ) -> Result<()> {
        shape.with_layouts(T::PRIMITIVE, |origin, target| {
            self.start(Verb::Put(Source::new(source, origin).0), (rank, offset, target))
        })
    }

    pub fn get_shaped<T: Element>(
        &self,
        sink: &'env mut [T],
        rank: usize,
        offset: usize,
        shape: &Shape<'_>,
    ) -> Result<()> {
        shape.with_layouts(T::PRIMITIVE, |origin, target| {
            self.start(Verb::Get(Sink::new(sink, origin).0), (rank, offset, target))
        })
    }

    pub fn accumulate_shaped<T: Element>(
        &self,
        source: &'env [T],
        rank: usize,
        offset: usize,
        shape: &Shape<'_>,
        reduction: impl Into<Reduction>,
    ) -> Result<()> {
        shape.with_layouts(T::PRIMITIVE, |origin, target| {
            self.start(
                Verb::Accumulate(Source::new(source, origin).0, reduction.into()),
                (rank, offset, target),
            )
        })
    }

    /// Takes the operations started so far out of the scope, which then does not wait for them.
    ///
    /// ```
    /// # use sateen::{Job, Layout, Primitive, Window};
    /// # fn main() -> sateen::Result<()> {
    /// # let job = Job::init()?;
    /// let (window, word) = (Window::allocate(&job, 8)?, Layout::contiguous(Primitive::U64, 1)?);
    /// let mut fetched = [9_u64];
    /// let mut get = window.scope(|scope| {
    ///     scope.get(&mut fetched, 0, 0, &word)?;
    ///     // SAFETY: `fetched` is left alone until the wait.
    ///     Ok(unsafe { scope.detach() })
    /// })?;
    /// get.wait()?;
    /// assert_eq!(fetched, [0]);
    /// # job.finalize() }
    /// ```
    ///
    /// # Safety
    /// Their buffers are treated as still lent to them until they are finished, as a test or wait of
    /// the result, or a flush of the window's context, shows.
    #[inline]
    pub unsafe fn detach(&self) -> Detached {
        if self.unfinished.borrow().is_empty() {
            return Detached::default();
        }
        let track = |operation_id| Pending::new(self.window, Ok(Some(operation_id)));
        Detached(self.unfinished.take().into_iter().map(track).collect())
    }

    /// The verb's memory must be borrowed for `'env`; its layouts need not be.
    #[inline(always)]
    fn start(&self, verb: Verb<'_>, place: TargetElements<'_>) -> Result<()> {
        // SAFETY: every caller above borrows the memory for `'env`, and the scope waits for the
        // operation before that ends.
        let operation_id = unsafe { self.window.start(verb, place, Completion::Tracked) }?;
        operation_id.map_or(Ok(()), |operation_id| self.track(operation_id))
    }

    /// A long scope waits for its oldest operations as it goes, so that it stays small.
    /// The error of one of those then comes from this later call.
    fn track(&self, operation_id: OperationId) -> Result<()> {
        let mut unfinished = self.unfinished.borrow_mut();
        unfinished.push(operation_id);
        let oldest = if unfinished.len() < MAX_UNFINISHED { 0 } else { MAX_UNFINISHED / 2 };
        self.wait_for(unfinished.drain(..oldest))
    }

    fn wait_for(&self, operation_ids: impl IntoIterator<Item = OperationId>) -> Result<()> {
        let outcomes =
            operation_ids.into_iter().map(|operation_id| self.window.context.0.wait(operation_id));
        outcomes.fold(Ok(()), Result::and)
    }

    #[inline]
    fn finish(&self) -> Result<()> {
        if self.unfinished.borrow().is_empty() { Ok(()) } else { self.wait_for_all() }
    }

    fn wait_for_all(&self) -> Result<()> {
        self.wait_for(self.unfinished.take())
    }
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        // There is something left to finish only when unwinding.
        let _ = self.finish();
    }
}

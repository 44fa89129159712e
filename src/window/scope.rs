//! Nonblocking operations with no handle, on borrowed buffers, in a scope that waits for them.

use std::cell::RefCell;
use std::marker::PhantomData;

use sateen_datatype::{Element, Layout};
use sateen_transport::{Action, Completion, Result};

use super::atomics::compare_swap_with;
use super::submit::{Target, combine};
use super::{Shape, Signal, Window};
use crate::buffer::{Buffer, Sink, Source};
use crate::handle::Handle;
use crate::reduction::Reduction;

/// Many times what one channel leaves unfinished.
const MAX_UNFINISHED: usize = 1 << 18;

/// Starts operations that borrow their buffers until [`Window::scope`] returns. Each is the
/// nonblocking form of the [`Window`] method of the same name.
#[derive(Debug)]
pub struct Scope<'env> {
    window: &'env Window,
    unfinished: RefCell<Handle>,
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
        let finished = scope.unfinished.borrow_mut().wait();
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
        self.start(Action::Put, source.into().0, None, Target { rank, offset, layout })
    }

    #[inline]
    pub fn get<'layout>(
        &self,
        sink: impl Into<Sink<'env, 'layout>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
    ) -> Result<()> {
        self.start(Action::Get, sink.into().0, None, Target { rank, offset, layout })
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
        let target = Target { rank, offset, layout };
        self.start(combine(Action::Accumulate, reduction, target)?, source.into().0, None, target)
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
        let target = Target { rank, offset, layout };
        let action = combine(Action::Fetch, reduction, target)?;
        self.start(action, source.into().0, Some(previous.into().0), target)
    }

    pub fn compare_swap<T: Element>(
        &self,
        expected: T,
        desired: T,
        previous: &'env mut T,
        rank: usize,
        offset: usize,
    ) -> Result<()> {
        let layout = &Layout::contiguous(T::PRIMITIVE, 1)?;
        let (desired, previous) = (Buffer::new(&desired), Buffer::new(&raw mut *previous));
        let target = Target { rank, offset, layout };
        self.start(compare_swap_with(expected), desired, Some(previous), target)
    }

    pub fn put_signal<'layout>(
        &self,
        source: impl Into<Source<'env, 'layout>>,
        rank: usize,
        offset: usize,
        layout: &Layout,
        signal: Signal,
    ) -> Result<()> {
        let (source, target) = (source.into().0, Target { rank, offset, layout });
        // SAFETY: the source is borrowed for `'env`, and the scope waits before that ends.
        self.track(unsafe {
            self.window.submit_signalled(source, target, signal, Completion::Tracked)
        }?)
    }

    pub fn put_shaped<T: Element>(
        &self,
        source: &'env [T],
        rank: usize,
        offset: usize,
        shape: &Shape<'_>,
    ) -> Result<()> {
        shape.with_layouts(T::PRIMITIVE, |origin, target| {
            self.put(Source::new(source, origin), rank, offset, target)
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
            self.get(Sink::new(sink, origin), rank, offset, target)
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
            self.accumulate(Source::new(source, origin), rank, offset, target, reduction)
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
    pub unsafe fn detach(&self) -> Handle {
        self.unfinished.take()
    }

    /// The buffers' memory must be borrowed for `'env`, as far as [`Window::submit`] needs it.
    #[inline(always)]
    fn start(
        &self,
        action: Action,
        origin: Buffer<'_>,
        previous: Option<Buffer<'_>>,
        target: Target<'_>,
    ) -> Result<()> {
        // SAFETY: every caller above borrows the memory for `'env`, and the scope waits for the
        // operation before that ends.
        let started =
            unsafe { self.window.submit(action, origin, previous, target, Completion::Tracked) }?;
        if started.is_empty() { Ok(()) } else { self.track(started) }
    }

    /// A long scope waits for its oldest operations as it goes, so that it stays small.
    /// The error of one of those then comes from this later call.
    fn track(&self, started: Handle) -> Result<()> {
        let mut unfinished = self.unfinished.borrow_mut();
        unfinished.merge(started);
        match unfinished.len() {
            ..MAX_UNFINISHED => Ok(()),
            _ => unfinished.wait_for_oldest(MAX_UNFINISHED / 2),
        }
    }
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        // There is something left to finish only when unwinding.
        let _ = self.unfinished.get_mut().wait();
    }
}

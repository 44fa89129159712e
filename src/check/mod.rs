//! `SATEEN_CHECK=on`: a context's operations are delayed for as long as the semantics allow, so that
//! a missing flush or wait shows on one host too.
//!
//! An operation goes to the transport with copies of its buffers, and only when something obliges it:
//! a flush, a later operation that must follow it, a wait for its result, a wait of this rank for its
//! own memory, or [`DELAY`], since operations are sent whether or not the program flushes. Its result is
//! written only when the program learns that it is finished. Its source is compared with the copy then,
//! or when it leaves if that is sooner, since the target's answer may rightly change it.

mod delayed;
mod queue;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sateen_transport::host::{locked, spawn_thread};
use sateen_transport::{
    Awaited, Completion, CompletionLevel, Context, Operation, Result, Runtime, Target, refuse,
};

use self::delayed::Delayed;
use self::queue::Queue;

const DELAY: Duration = Duration::from_millis(200);

/// Those of all contexts, which outlast them while they have operations.
static CHECKERS: Mutex<Vec<Arc<Checker>>> = Mutex::new(Vec::new());

/// Stands between one context's calls and the transport.
pub(crate) struct Checker {
    context: Arc<Context>,
    queue: Mutex<Queue>,
}

impl Checker {
    /// `None` unless the settings ask for it.
    pub(crate) fn new(context: &Arc<Context>) -> Option<Arc<Self>> {
        context.runtime().settings().check.then(|| {
            let queue = Mutex::new(Queue::new(Arc::clone(context)));
            let checker = Arc::new(Self { context: Arc::clone(context), queue });
            let mut all = locked(&CHECKERS);
            all.retain(|other| Arc::strong_count(other) > 1 || !locked(&other.queue).is_empty());
            all.push(Arc::clone(&checker));
            checker
        })
    }

    /// Takes an operation, and returns its number unless it is blocking.
    ///
    /// # Safety
    /// As for [`Context::start`].
    #[cold]
    pub(crate) unsafe fn start(
        self: &Arc<Self>,
        target: &Target,
        operation: &Operation<'_>,
        freed: &AtomicBool,
    ) -> Result<Option<u64>> {
        self.context.runtime().check_unforked()?;
        let span = target.check(operation)?;
        if self.context.runtime().check_open().is_err() {
            let operation = Operation { completion: Completion::Blocking, ..*operation };
            // SAFETY: as the caller promises.
            return unsafe { self.context.start(target, &operation, freed) }.map(|_| None);
        }
        let (number, backlogged) = self.with_queue(|queue| {
            // Under the lock, so that a free either is seen here or finds the operation.
            if freed.load(Relaxed) {
                refuse!(Closed, "the window has been freed");
            }
            // SAFETY: as the caller promises.
            let delayed = unsafe { Delayed::new(target, operation, span, queue.has_room()) }?;
            Ok((queue.push(delayed), queue.trim()))
        })?;
        for rank in backlogged {
            self.finish(CompletionLevel::Remote, |delayed| delayed.target.rank() == rank);
        }
        let blocking = operation.completion == Completion::Blocking;
        let outcome = if blocking { self.wait(number).map(|()| None) } else { Ok(Some(number)) };
        self.end_delays_in_time();
        outcome
    }

    /// Before an operation that goes straight to the transport.
    #[cold]
    pub(crate) fn make_way(&self) -> Result<()> {
        self.context.runtime().check_unforked()?;
        self.finish(CompletionLevel::Remote, |_| true);
        while !self.with_queue(Queue::pass_fences) {
            self.await_fence();
        }
        Ok(())
    }

    #[cold]
    pub(crate) fn wait(&self, number: u64) -> Result<()> {
        self.context.runtime().check_unforked()?;
        self.finish(CompletionLevel::Local, |delayed| delayed.number == number);
        // A signal that has failed did not wait for its put, which may have the caller's source.
        let is_its_put =
            |it: &Delayed| it.number < number && it.is_untracked_write() && it.is_urgent();
        self.with_queue(|queue| queue.outcome(number))
            .inspect_err(|_| self.finish(CompletionLevel::Local, is_its_put))
    }

    #[cold]
    pub(crate) fn test(&self, number: u64) -> Option<Result<()>> {
        if let Err(error) = self.context.runtime().check_unforked() {
            return Some(Err(error));
        }
        let is_awaited =
            |it: &Delayed| it.number == number && it.is_needed_for(CompletionLevel::Local);
        let Some(started) = self.with_queue(|queue| queue.start(is_awaited)) else {
            self.context.runtime().progress();
            return None;
        };
        for (number, id) in started {
            let outcome = self.context.test(id)?;
            self.with_queue(|queue| queue.note_outcome(number, outcome));
        }
        Some(self.wait(number))
    }

    #[cold]
    pub(crate) fn untrack(&self, number: u64) {
        if self.context.runtime().is_forked() {
            return;
        }
        self.with_queue(|queue| queue.untrack(number));
    }

    /// Comes before the transport's own flush of the targets that `chosen` picks.
    #[cold]
    pub(crate) fn flush(
        &self,
        level: CompletionLevel,
        chosen: &dyn Fn(&Target) -> bool,
    ) -> Result<()> {
        self.context.runtime().check_unforked()?;
        self.finish(level, |delayed| chosen(&delayed.target));
        self.with_queue(|queue| queue.take_failure(chosen))
    }

    /// With the transport's flush.
    #[cold]
    pub(crate) fn flush_target(&self, target: &Target, level: CompletionLevel) -> Result<()> {
        let delayed = self.flush(level, &|other| delayed::is_same_piece(other, target));
        delayed.and(self.context.flush(target, level))
    }

    #[cold]
    pub(crate) fn fence(&self) -> Result<()> {
        self.context.runtime().check_unforked().map(|()| self.with_queue(Queue::fence))
    }

    /// The idle hook may start operations, so it is not called under the lock.
    fn with_queue<T>(&self, act: impl FnOnce(&mut Queue) -> T) -> T {
        Runtime::without_idle_hook(|| act(&mut locked(&self.queue)))
    }

    /// Completes the operations that `chosen` picks to `level`. They stay in the queue during the
    /// waits, where another thread's flush finds them.
    fn finish(&self, level: CompletionLevel, chosen: impl Fn(&Delayed) -> bool) {
        let end = self.with_queue(|queue| queue.end());
        let chosen = |delayed: &Delayed| delayed.number < end && chosen(delayed);
        let is_needed = |delayed: &Delayed| chosen(delayed) && delayed.is_needed_for(level);
        let started = loop {
            match self.with_queue(|queue| queue.start(is_needed)) {
                Some(started) => break started,
                None => self.await_fence(),
            }
        };
        for (number, id) in started {
            let outcome = self.context.wait(id);
            self.with_queue(|queue| queue.note_outcome(number, outcome));
        }
        self.with_queue(|queue| queue.return_buffers(chosen));
    }

    fn await_fence(&self) {
        let (awaited, is_in_place) =
            (Awaited::new(&"a fence", None), || Ok(self.context.try_fence()));
        // It fails only as the job ends, which breaks every channel and so lets the fence pass.
        let _ = self.context.runtime().retry_until(awaited, is_in_place, || Ok(()));
    }

    fn end_delays_in_time(self: &Arc<Self>) {
        if !self.with_queue(Queue::needs_a_thread) {
            return;
        }
        let checker = Arc::clone(self);
        let watch = move || {
            while let Some(pause) = checker.with_queue(|queue| queue.advance(DELAY)) {
                std::thread::sleep(pause);
            }
        };
        if spawn_thread("sateen-check", watch).is_err() {
            while self.with_queue(|queue| queue.advance(Duration::ZERO)).is_some() {
                self.finish(CompletionLevel::Remote, |_| true);
            }
        }
    }
}

fn checkers_of(runtime: &Arc<Runtime>) -> Vec<Arc<Checker>> {
    let is_its = |checker: &&Arc<Checker>| Arc::ptr_eq(checker.context.runtime(), runtime);
    if !runtime.settings().check || runtime.is_forked() {
        return Vec::new();
    }
    locked(&CHECKERS).iter().filter(is_its).cloned().collect()
}

/// Comes before the transport's flush of every context, for the targets that `chosen` picks.
pub(crate) fn flush_contexts(
    runtime: &Arc<Runtime>,
    chosen: impl Fn(&Target) -> bool,
) -> Result<()> {
    let flush = |checker: Arc<Checker>| checker.flush(CompletionLevel::Remote, &chosen);
    checkers_of(runtime).into_iter().map(flush).fold(Ok(()), Result::and)
}

/// Sends what this rank has delayed, since it waits for what may be the answer.
#[inline]
pub(crate) fn hurry(runtime: &Arc<Runtime>) {
    for checker in checkers_of(runtime) {
        checker.with_queue(|queue| queue.start(|_| true));
    }
}

//! `SATEEN_CHECK=on`: a context's operations are delayed for as long as the semantics allow, so that
//! a missing flush or wait shows on one host too.
//!
//! An operation goes to the transport with copies of its buffers, and only when something obliges it:
//! a flush, a later operation that must follow it, a wait for its result, a wait of this rank for its
//! own memory, or [`DELAY`], since operations are sent whether or not the program flushes. The caller's
//! buffers are looked at again only when the program learns that the operation is finished.

mod delayed;
mod queue;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sateen_transport::host::{locked, spawn_thread};
use sateen_transport::{Completion, CompletionLevel, Context, Operation, Result, Runtime, Target};

use self::delayed::Delayed;
use self::queue::Queue;

const DELAY: Duration = Duration::from_millis(200);
/// How often the thread that ends delays looks.
const PERIOD: Duration = Duration::from_millis(20);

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
    ) -> Result<Option<u64>> {
        self.context.runtime().check_unforked()?;
        let span = target.check(operation)?;
        let is_open = self.context.runtime().check_open().is_ok();
        // SAFETY: as the caller promises.
        let delayed = is_open.then(|| unsafe { Delayed::new(target, operation, span) }).flatten();
        let Some(delayed) = delayed else {
            self.make_way()?;
            let operation = Operation { completion: Completion::Blocking, ..*operation };
            // SAFETY: as the caller promises.
            return unsafe { self.context.start(target, &operation, &delayed::OPEN) }.map(|_| None);
        };
        let (number, excess) = locked(&self.queue).push(delayed);
        if let Some(last) = excess {
            self.finish(CompletionLevel::Remote, |delayed| delayed.number <= last);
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
        locked(&self.queue).pass_fences()
    }

    #[cold]
    pub(crate) fn wait(&self, number: u64) -> Result<()> {
        self.context.runtime().check_unforked()?;
        self.finish(CompletionLevel::Local, |delayed| delayed.number == number);
        locked(&self.queue).outcome(number)
    }

    #[cold]
    pub(crate) fn test(&self, number: u64) -> Option<Result<()>> {
        let is_ready = self.context.runtime().is_forked() || locked(&self.queue).poll(number);
        is_ready.then(|| self.wait(number))
    }

    #[cold]
    pub(crate) fn untrack(&self, number: u64) {
        if self.context.runtime().is_forked() {
            return;
        }
        locked(&self.queue).untrack(number);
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
        locked(&self.queue).take_failure(chosen)
    }

    /// With the transport's flush.
    #[cold]
    pub(crate) fn flush_target(&self, target: &Target, level: CompletionLevel) -> Result<()> {
        let delayed = self.flush(level, &|other| delayed::is_same_piece(other, target));
        delayed.and(self.context.flush(target, level))
    }

    #[cold]
    pub(crate) fn fence(&self) {
        if self.context.runtime().is_forked() {
            return;
        }
        locked(&self.queue).fence();
    }

    /// Completes the operations that `chosen` picks to `level`. They stay in the queue during the
    /// waits, where another thread's flush finds them.
    fn finish(&self, level: CompletionLevel, chosen: impl Fn(&Delayed) -> bool) {
        let (end, started) = {
            let mut queue = locked(&self.queue);
            (queue.end(), queue.start(|delayed| chosen(delayed) && delayed.is_needed_for(level)))
        };
        for (number, id) in started {
            let outcome = self.context.wait(id);
            locked(&self.queue).note_outcome(number, outcome);
        }
        locked(&self.queue).return_buffers(|delayed| delayed.number < end && chosen(delayed));
    }

    fn end_delays_in_time(self: &Arc<Self>) {
        if !locked(&self.queue).needs_a_thread() {
            return;
        }
        let checker = Arc::clone(self);
        let watch = move || {
            while locked(&checker.queue).advance(DELAY) {
                std::thread::sleep(PERIOD);
            }
        };
        if spawn_thread("sateen-check", watch).is_err() {
            self.finish(CompletionLevel::Remote, |_| true);
            locked(&self.queue).advance(Duration::ZERO);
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
        locked(&checker.queue).start(|_| true);
    }
}

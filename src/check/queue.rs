//! A context's operations that are delayed, under way, or still have the caller's buffers.

use std::sync::Arc;
use std::time::Duration;

use sateen_transport::{
    CompletionLevel, Context, Error, OperationId, OrderedAfter, Result, Target,
};

use super::delayed::{Delayed, MAX_BYTES, Stage, is_same_piece};

/// Beyond this many, the older half is finished.
const MAX_OPERATIONS: usize = 512;

pub(super) struct Queue {
    context: Arc<Context>,
    /// In program order.
    operations: Vec<Delayed>,
    end: u64,
    fences: u64,
    /// The fewest fences before any operation that was started since the transport's last fence.
    unfenced: Option<u64>,
    failures: Vec<Failure>,
    has_thread: bool,
}

/// An error that no call has returned.
struct Failure {
    /// The operation whose wait returns it.
    number: u64,
    target: Target,
    /// Whether a flush returns it, if that comes first.
    for_a_flush: bool,
    error: Error,
}

impl Queue {
    pub(super) fn new(context: Arc<Context>) -> Self {
        let (operations, failures) = (Vec::new(), Vec::new());
        Self { context, operations, end: 0, fences: 0, unfenced: None, failures, has_thread: false }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// The number of the next operation.
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    /// Returns the operation's number, and the last of those that must be finished to make room.
    pub(super) fn push(&mut self, mut delayed: Delayed) -> (u64, Option<u64>) {
        let (number, is_urgent) = (self.end, delayed.is_urgent());
        (delayed.number, delayed.fences) = (number, self.fences);
        self.end += 1;
        self.operations.push(delayed);
        if is_urgent {
            self.start(|delayed| delayed.number == number);
        }
        let bytes: usize = self.operations.iter().map(Delayed::bytes).sum();
        let is_full = self.operations.len() > MAX_OPERATIONS || bytes > MAX_BYTES;
        (number, is_full.then(|| self.operations[self.operations.len() / 2].number))
    }

    pub(super) fn fence(&mut self) {
        self.fences += 1;
    }

    /// Starts the operations that `chosen` picks, after those that they must follow. Returns the
    /// picked ones that are under way.
    pub(super) fn start(&mut self, chosen: impl Fn(&Delayed) -> bool) -> Vec<(u64, OperationId)> {
        let mut obliged: Vec<usize> = Vec::new();
        for (index, delayed) in self.operations.iter().enumerate().rev() {
            let comes_first =
                || obliged.iter().any(|&later| self.operations[later].follows(delayed));
            if matches!(delayed.stage, Stage::Held) && (chosen(delayed) || comes_first()) {
                obliged.push(index);
            }
        }
        for index in obliged.into_iter().rev() {
            let fenced = self.pass(self.operations[index].fences);
            let delayed = &mut self.operations[index];
            delayed.stage = match fenced.and_then(|()| delayed.start(&self.context)) {
                Ok(Some(id)) => Stage::Started(id),
                outcome => Stage::Done(outcome.map(drop)),
            };
        }
        let under_way = |delayed: &Delayed| match delayed.stage {
            Stage::Started(id) if chosen(delayed) => Some((delayed.number, id)),
            _ => None,
        };
        self.operations.iter().filter_map(under_way).collect()
    }

    /// Gives the transport the fence that an operation after so many `fences` needs.
    fn pass(&mut self, fences: u64) -> Result<()> {
        let earlier = self.unfenced.replace(fences);
        if earlier.is_some_and(|earlier| earlier < fences) { self.context.fence() } else { Ok(()) }
    }

    /// For an operation that is not in the queue, and comes after all that are.
    pub(super) fn pass_fences(&mut self) -> Result<()> {
        self.pass(self.fences)
    }

    pub(super) fn note_outcome(&mut self, number: u64, outcome: Result<()>) {
        if let Some(delayed) =
            self.find(number).filter(|it| !matches!(it.stage, Stage::Done(Err(_))))
        {
            delayed.stage = Stage::Done(outcome);
        }
    }

    /// Whether a wait for the operation would return at once.
    pub(super) fn poll(&mut self, number: u64) -> bool {
        let is_awaited =
            |it: &Delayed| it.number == number && it.is_needed_for(CompletionLevel::Local);
        let Some(&(_, id)) = self.start(is_awaited).first() else { return true };
        self.context.test(id).map(|outcome| self.note_outcome(number, outcome)).is_some()
    }

    pub(super) fn untrack(&mut self, number: u64) {
        if let Some(delayed) = self.find(number) {
            delayed.tracked = false;
        }
        let own = self.failures.iter_mut().filter(|failure| failure.number == number);
        own.for_each(|failure| failure.for_a_flush = true);
    }

    fn find(&mut self, number: u64) -> Option<&mut Delayed> {
        let index = self.operations.binary_search_by_key(&number, |delayed| delayed.number).ok()?;
        self.operations.get_mut(index)
    }

    /// The program is about to learn that the operations which `chosen` picks are finished.
    pub(super) fn return_buffers(&mut self, chosen: impl Fn(&Delayed) -> bool) {
        for index in 0..self.operations.len() {
            let delayed = &self.operations[index];
            if !chosen(delayed) || !delayed.is_borrowing() {
                continue;
            }
            let (number, is_signal) = (delayed.number, delayed.after == OrderedAfter::All);
            // A signal stands for the put before it, which has no wait of its own.
            for earlier in 0..if is_signal { index } else { 0 } {
                let (put, signal) = (&self.operations[earlier], &self.operations[index]);
                if put.is_untracked_write() && is_same_piece(&put.target, &signal.target) {
                    self.return_buffers_of(earlier, number);
                }
            }
            self.return_buffers_of(index, number);
        }
        self.remove_finished();
    }

    fn return_buffers_of(&mut self, index: usize, number: u64) {
        let delayed = &mut self.operations[index];
        if let Err(error) = delayed.return_buffers() {
            let target = delayed.target.clone();
            self.failures.push(Failure { number, target, for_a_flush: true, error });
        }
    }

    fn remove_finished(&mut self) {
        let is_over = |it: &mut Delayed| matches!(it.stage, Stage::Done(_)) && !it.is_borrowing();
        for Delayed { number, target, tracked, stage, .. } in
            self.operations.extract_if(.., is_over)
        {
            if let Stage::Done(Err(error)) = stage {
                self.failures.push(Failure { number, target, for_a_flush: !tracked, error });
            }
        }
    }

    /// For the wait of an operation whose buffers have been returned. Later errors go to a flush.
    pub(super) fn outcome(&mut self, number: u64) -> Result<()> {
        self.untrack(number);
        self.take_first(|failure| failure.number == number)
    }

    pub(super) fn take_failure(&mut self, chosen: &dyn Fn(&Target) -> bool) -> Result<()> {
        self.take_first(|failure| failure.for_a_flush && chosen(&failure.target))
    }

    /// Drops the others that `chosen` picks.
    fn take_first(&mut self, chosen: impl Fn(&Failure) -> bool) -> Result<()> {
        let failures = self.failures.extract_if(.., |failure| chosen(failure));
        failures.map(|failure| Err(failure.error)).fold(Ok(()), Result::and)
    }

    fn has_work(&self) -> bool {
        self.operations.iter().any(|delayed| !matches!(delayed.stage, Stage::Done(_)))
    }

    /// Whether the caller must start a thread that calls [`advance`](Self::advance).
    pub(super) fn needs_a_thread(&mut self) -> bool {
        self.has_work() && !std::mem::replace(&mut self.has_thread, true)
    }

    /// Starts the operations that have been held for `delay`, and drives those that are under way.
    /// Returns whether to call it again.
    pub(super) fn advance(&mut self, delay: Duration) -> bool {
        let is_due = |it: &Delayed| !matches!(it.stage, Stage::Held) || it.since.elapsed() >= delay;
        for (number, id) in self.start(is_due) {
            if let Some(outcome) = self.context.test(id) {
                self.note_outcome(number, outcome);
            }
        }
        self.remove_finished();
        self.has_thread = self.has_work();
        self.has_thread
    }
}

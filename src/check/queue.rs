//! A context's operations that are delayed, under way, or still have the caller's buffers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use sateen_transport::{Context, Error, OperationId, OrderedAfter, Result, Target};

use super::delayed::{Delayed, MAX_BYTES, Stage, is_same_piece};

/// Each time so many operations or bytes have come, those before them are started.
const BATCH: (u64, usize) = (256, MAX_BYTES / 4);
/// The most operations that start in reverse.
const MAX_RUN: usize = 64;
/// How often the thread that ends delays looks, and how often while a fence holds operations back.
const PERIOD: Duration = Duration::from_millis(20);
const FENCE_PERIOD: Duration = Duration::from_micros(200);

pub(super) struct Queue {
    context: Arc<Context>,
    /// In program order.
    operations: Vec<Delayed>,
    end: u64,
    /// In the copies of all operations.
    bytes: usize,
    /// The first operation of the newest batch, and that batch's bytes.
    batch: (u64, usize),
    fences: u64,
    /// The fewest fences before any operation that was started since the transport's last fence.
    unfenced: Option<u64>,
    failures: Vec<Failure>,
    has_thread: bool,
}

/// An error that no call has returned.
struct Failure {
    /// The operation whose wait returns it, if one will come.
    number: Option<u64>,
    target: Target,
    /// Whether a flush returns it, if that comes first.
    for_a_flush: bool,
    error: Error,
}

impl Queue {
    pub(super) fn new(context: Arc<Context>) -> Self {
        let (operations, failures) = (Vec::new(), Vec::new());
        Self {
            context,
            operations,
            end: 0,
            bytes: 0,
            batch: (0, 0),
            fences: 0,
            unfenced: None,
            failures,
            has_thread: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// The number of the next operation.
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    /// Whether the next operation may have copies.
    pub(super) fn has_room(&self) -> bool {
        self.bytes <= MAX_BYTES
    }

    /// Returns the operation's number.
    pub(super) fn push(&mut self, mut delayed: Delayed) -> u64 {
        let (number, is_urgent) = (self.end, delayed.is_urgent());
        (delayed.number, delayed.fences) = (number, self.fences);
        self.end += 1;
        self.bytes += delayed.bytes();
        self.batch.1 += delayed.bytes();
        self.operations.push(delayed);
        if is_urgent {
            self.start(|delayed| delayed.number == number);
        }
        number
    }

    /// Keeps the queue short, without waiting. Returns the ranks that have so many unfinished
    /// operations that the transport would make the caller wait.
    pub(super) fn trim(&mut self) -> Vec<usize> {
        let (first, bytes) = self.batch;
        if self.end - first < BATCH.0 && bytes < BATCH.1 {
            return Vec::new();
        }
        self.batch = (self.end, 0);
        let mut counts = BTreeMap::new();
        for delayed in self.operations.iter().filter(|it| !it.is_done()) {
            *counts.entry(delayed.target.rank()).or_insert(0) += 1;
        }
        counts.retain(|_, count| *count > Context::MAX_QUEUED);
        if counts.is_empty() {
            self.drive(|delayed| delayed.number < first);
            self.return_buffers(|delayed| delayed.number < first && delayed.is_done());
        }
        counts.into_keys().collect()
    }

    pub(super) fn fence(&mut self) {
        self.fences += 1;
    }

    /// Starts the operations that `chosen` picks, after those that they must follow. Returns the
    /// picked ones that are under way, or `None` if a fence holds some back.
    pub(super) fn start(
        &mut self,
        chosen: impl Fn(&Delayed) -> bool,
    ) -> Option<Vec<(u64, OperationId)>> {
        self.oblige(&chosen);
        self.start_due();
        let under_way = |delayed: &Delayed| match delayed.stage {
            Stage::Due => Some(None),
            Stage::Started(id) => Some(Some((delayed.number, id))),
            Stage::Held | Stage::Done(_) => None,
        };
        self.operations.iter().filter(|delayed| chosen(delayed)).filter_map(under_way).collect()
    }

    fn oblige(&mut self, chosen: impl Fn(&Delayed) -> bool) {
        let mut obliged: Vec<usize> = Vec::new();
        for index in (0..self.operations.len()).rev() {
            let delayed = &self.operations[index];
            let comes_first =
                || obliged.iter().any(|&later| self.operations[later].follows(delayed));
            if matches!(delayed.stage, Stage::Held) && (chosen(delayed) || comes_first()) {
                obliged.push(index);
                self.operations[index].stage = Stage::Due;
            }
        }
    }

    /// Operations that nothing orders start in reverse, so that a missing fence can show.
    fn start_due(&mut self) {
        let (mut next, mut has_started) = (0, false);
        loop {
            let run = self.unordered_run(next);
            let Some(&last) = run.last() else { break };
            if !self.pass(self.operations[last].fences) {
                break;
            }
            for index in run.into_iter().rev() {
                let delayed = &mut self.operations[index];
                delayed.stage = match delayed.start(&self.context) {
                    Ok(Some(id)) => Stage::Started(id),
                    outcome => Stage::Done(outcome.map(drop)),
                };
            }
            (next, has_started) = (last + 1, true);
        }
        if has_started {
            // Their calls have returned, and under manual progress no other may come.
            self.context.send_open_packets();
        }
    }

    /// The indices of the next due operations from `first` on, while none is ordered after another.
    fn unordered_run(&self, first: usize) -> Vec<usize> {
        let mut run: Vec<usize> = Vec::new();
        let later = self.operations.iter().enumerate().skip(first);
        for (index, delayed) in later.filter(|(_, it)| matches!(it.stage, Stage::Due)).take(MAX_RUN)
        {
            let mut earlier = run.iter().map(|&earlier| &self.operations[earlier]);
            if earlier.any(|it| it.fences < delayed.fences || delayed.follows(it)) {
                break;
            }
            run.push(index);
        }
        run
    }

    /// Gives the transport the fence that an operation after so many `fences` needs, and returns
    /// whether that operation may start.
    fn pass(&mut self, fences: u64) -> bool {
        let may_start =
            self.unfenced.is_none_or(|earlier| earlier >= fences) || self.context.try_fence();
        if may_start {
            self.unfenced = Some(fences);
        }
        may_start
    }

    /// For an operation that is not in the queue, and comes after all that are.
    pub(super) fn pass_fences(&mut self) -> bool {
        self.pass(self.fences)
    }

    pub(super) fn note_outcome(&mut self, number: u64, outcome: Result<()>) {
        if let Some(delayed) =
            self.find(number).filter(|it| !matches!(it.stage, Stage::Done(Err(_))))
        {
            delayed.stage = Stage::Done(outcome);
        }
    }

    pub(super) fn untrack(&mut self, number: u64) {
        if let Some(delayed) = self.find(number) {
            delayed.tracked = false;
        }
        let own: Vec<_> = self.failures.extract_if(.., |it| it.number == Some(number)).collect();
        for failure in own {
            self.note_failure(Failure { number: None, for_a_flush: true, ..failure });
        }
    }

    /// Of those that only a flush can return, it keeps the first for each piece.
    fn note_failure(&mut self, failure: Failure) {
        let hides_it =
            |it: &Failure| it.number.is_none() && is_same_piece(&it.target, &failure.target);
        if failure.number.is_some() || !self.failures.iter().any(hides_it) {
            self.failures.push(failure);
        }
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
            let number = delayed.tracked.then_some(delayed.number);
            let is_signal = delayed.after == OrderedAfter::All;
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

    fn return_buffers_of(&mut self, index: usize, number: Option<u64>) {
        let delayed = &mut self.operations[index];
        if let Err(error) = delayed.return_buffers() {
            let target = delayed.target.clone();
            self.note_failure(Failure { number, target, for_a_flush: true, error });
        }
    }

    fn remove_finished(&mut self) {
        let is_over = |it: &mut Delayed| it.is_done() && !it.is_borrowing();
        for delayed in self.operations.extract_if(.., is_over).collect::<Vec<_>>() {
            self.bytes -= delayed.bytes();
            if let Delayed { number, target, tracked, stage: Stage::Done(Err(error)), .. } = delayed
            {
                let number = tracked.then_some(number);
                self.note_failure(Failure { number, target, for_a_flush: !tracked, error });
            }
        }
    }

    /// For the wait of an operation whose buffers have been returned. Later errors go to a flush.
    pub(super) fn outcome(&mut self, number: u64) -> Result<()> {
        let outcome = self.take_first(|failure| failure.number == Some(number));
        self.untrack(number);
        outcome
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
        self.operations.iter().any(|delayed| !delayed.is_done())
    }

    /// Whether the caller must start a thread that calls [`advance`](Self::advance).
    pub(super) fn needs_a_thread(&mut self) -> bool {
        self.has_work() && !std::mem::replace(&mut self.has_thread, true)
    }

    /// Starts the operations that have been held for `delay`, and drives those that are under way.
    /// Returns how soon to call it again, if at all.
    pub(super) fn advance(&mut self, delay: Duration) -> Option<Duration> {
        self.drive(|delayed| delayed.since.elapsed() >= delay);
        self.remove_finished();
        self.has_thread = self.has_work();
        let is_fenced = self.operations.iter().any(|it| matches!(it.stage, Stage::Due));
        self.has_thread.then_some(if is_fenced { FENCE_PERIOD } else { PERIOD })
    }

    /// Starts the operations that `chosen` picks, and notes which of all have ended.
    fn drive(&mut self, chosen: impl Fn(&Delayed) -> bool) {
        self.oblige(chosen);
        self.start_due();
        // Each test is a turn of progress, so a rank's tests end at its first unfinished operation.
        let mut behind = BTreeSet::new();
        for delayed in &mut self.operations {
            if let Stage::Started(id) = delayed.stage
                && !behind.contains(&delayed.target.rank())
            {
                match self.context.test(id) {
                    Some(outcome) => delayed.stage = Stage::Done(outcome),
                    None => _ = behind.insert(delayed.target.rank()),
                }
            }
        }
    }
}

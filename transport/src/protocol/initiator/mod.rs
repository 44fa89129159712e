//! The origin's end of a channel: a queue that starts work in program order and tracks it to its end.

mod answers;
mod fragment;
mod native;
mod packed;
mod spans;
mod stream;
mod transfer;
mod work;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use self::native::{InFlight, Issue};
use self::packed::Packer;
use self::spans::{Span, Spans, Until};
use self::stream::{FIRST_PROBE, Stream};
use self::transfer::Transfer;
use self::work::Work;
use super::sequence::Sequence;
use super::wire::Identity;
use super::{RmaProvider, Sizes};
use crate::log::log;
use crate::operation::{Completion, Operation};
use crate::planner::{Path, SMALL_BYTES};
use crate::target::Target;
use crate::{Error, Result};

/// The part of an operation to start, and how it travels.
pub(crate) struct Part {
    pub(crate) elements: Range<usize>,
    /// The bytes of the target that the whole operation spans.
    pub(crate) span: Range<usize>,
    pub(crate) path: Path,
    /// Whether the native path works on pooled buffers.
    pub(crate) pooled: bool,
}

/// Each item of work has an *operation id*, its number in the queue. Work is *released* once it needs
/// none of the caller's memory, and *finished* once no reply or completion is due. Only a pooled put is
/// released sooner. Packed puts and accumulates are applied some time after they finish.
pub(crate) struct Initiator {
    /// The target's world rank.
    rank: usize,
    queue: VecDeque<Work>,
    /// The id of the queue's front; all earlier work is finished.
    front: u64,
    /// The id of the first item that is not wholly issued.
    unissued: u64,
    packer: Packer,
    replies: Sequence,
    in_flight: InFlight,
    spans: Spans,
    busy: bool,
    /// The ticks in a row at which the provider had work, since its last completion.
    ticks_without_completion: u64,
    /// Fetches that the target refused, until their callers ask.
    refused_fetches: BTreeMap<u64, Error>,
    /// The first refusal since the last flush.
    refusal: Option<Error>,
    /// Why the channel is broken for good.
    failure: Option<Error>,
}

impl Initiator {
    pub(crate) const SLOTS: usize = native::SLOTS;

    /// A channel to `rank`, whose replies go to the fabric name `name`, if it has one.
    pub(crate) fn new(identity: Identity, name: &[u8], rank: usize, sizes: Sizes) -> Self {
        Self {
            rank,
            queue: VecDeque::new(),
            front: 0,
            unissued: 0,
            packer: Packer::new(Stream::new(identity, name, sizes)),
            replies: Sequence::default(),
            in_flight: InFlight::default(),
            spans: Spans::default(),
            busy: false,
            ticks_without_completion: 0,
            refused_fetches: BTreeMap::new(),
            refusal: None,
            failure: None,
        }
    }

    /// Queues part of a checked operation on `target`, and returns its id.
    ///
    /// # Safety
    /// Its source and result stay valid until [`outcome`](Self::outcome) gives one.
    pub(crate) unsafe fn start(
        &mut self,
        target: &Target,
        operation: &Operation<'_>,
        Part { elements, span: bytes, path, pooled }: Part,
        urgent: bool,
        sink: &mut impl RmaProvider,
    ) -> Result<u64> {
        self.check()?;
        let (operation_id, action) = (self.end(), operation.action);
        let mut transfer = Transfer {
            operation_id,
            action,
            path,
            pooled,
            registration: None,
            after: operation.after,
            urgent: urgent || operation.layout.bytes() > SMALL_BYTES,
            tracked: operation.completion != Completion::Flush,
            span: Span { region: target.region, bytes, writes: action.sends() },
            key: target.key,
            offset: operation.offset,
            layout: operation.layout,
            source: operation.source,
            result: operation.result,
            scalar: None,
            begun: false,
            next: elements.start,
            end: elements.end,
            outstanding: 0,
            cached: None,
        };
        // Most puts and accumulates are finished at once, and queueing would double their cost. A
        // fetch is queued while its request is on the way.
        if self.queue.is_empty()
            && path == Path::Packed
            && !self.spans.must_wait(&transfer.span, true, transfer.after)
        {
            transfer.begun = true;
            // SAFETY: the caller vouches for the source.
            match unsafe { self.packer.transfer(&mut transfer, sink) } {
                Ok(true) => {
                    let released = self.packer.stream.release(transfer.urgent, sink);
                    self.spans.add(&transfer.span, Until::Applied(self.awaited()));
                    self.unissued = operation_id + 1;
                    if transfer.outstanding == 0 {
                        self.front = self.unissued;
                        return released.map(|()| operation_id);
                    }
                    // SAFETY: as above.
                    self.queue.push_back(Work::Transfer(unsafe { transfer.into_owned() }));
                    released.unwrap_or_else(|error| self.fail(error));
                    return Ok(operation_id);
                }
                Ok(false) => {}
                Err(error) => self.fail(error),
            }
        }
        // SAFETY: as above.
        self.queue.push_back(Work::Transfer(unsafe { transfer.into_owned() }));
        self.advance(false, sink);
        Ok(operation_id)
    }

    /// Makes flushes wait for the messages sent so far, confirmed or not.
    pub(crate) fn confirm_all(&mut self, sink: &mut impl RmaProvider) {
        self.packer.stream.await_sent();
        self.advance(true, sink);
    }

    /// Tells the target to forget the channel, which is quiet. It is so again once the target has.
    pub(crate) fn close(&mut self, sink: &mut impl RmaProvider) {
        if self.failure.is_none()
            && let Err(error) = self.packer.stream.close(sink)
        {
            self.fail(error);
        }
    }

    /// Orders all earlier work before all later work.
    pub(crate) fn fence(&mut self, sink: &mut impl RmaProvider) {
        if self.failure.is_none() && !matches!(self.queue.back(), Some(Work::Fence)) {
            self.queue.push_back(Work::Fence);
            self.advance(false, sink);
        }
    }

    /// Hands on whatever can go now. If `urgent`, nothing is held back to share a packet.
    pub(crate) fn advance(&mut self, urgent: bool, sink: &mut impl RmaProvider) {
        self.busy = false;
        if self.failure.is_some() {
            return;
        }
        let issued = self.issue(sink);
        if let Err(error) = issued.and_then(|now| self.packer.stream.release(urgent || now, sink)) {
            self.fail(error);
        }
        while self.front < self.unissued && self.is_finished(self.front) {
            self.queue.pop_front();
            self.front += 1;
        }
    }

    /// Tries again after [`is_busy`](Self::is_busy). Returns whether anything was handed on.
    pub(crate) fn retry(&mut self, sink: &mut impl RmaProvider) -> bool {
        let before = (self.unissued, self.packer.stream.sent());
        self.advance(false, sink);
        before != (self.unissued, self.packer.stream.sent())
    }

    /// Works through the queue in order. Returns whether the open packet is wanted at once.
    fn issue(&mut self, sink: &mut impl RmaProvider) -> Result<bool> {
        let mut urgent = false;
        while let Some(work) = self.queue.get_mut((self.unissued - self.front) as usize) {
            match work {
                Work::Fence => self.spans.fence(),
                Work::Tail { .. } => {}
                Work::Transfer(transfer) => {
                    let packed = transfer.path == Path::Packed;
                    if !transfer.begun
                        && self.spans.must_wait(&transfer.span, packed, transfer.after)
                    {
                        return Ok(true);
                    }
                    transfer.begun = true;
                    if packed {
                        // SAFETY: `start`'s caller keeps the source valid until the work is finished.
                        if !unsafe { self.packer.transfer(transfer, sink) }? {
                            self.busy = self.packer.stream.is_held_back();
                            return Ok(true);
                        }
                        self.spans
                            .add(&transfer.span, Until::Applied(self.packer.stream.awaited()));
                        urgent |= transfer.urgent;
                    } else {
                        let completed = Until::Completed(transfer.operation_id);
                        // SAFETY: as above; the work is not finished before every completion has come.
                        let issue = match unsafe { self.in_flight.issue(transfer, sink) } {
                            // Such as a buffer that cannot be registered: the rest needs no provider
                            // operation.
                            Err(error) if transfer.path == Path::Native => {
                                log!(debug, %error, "a native operation goes on packed");
                                transfer.path = Path::Packed;
                                if transfer.outstanding != 0 {
                                    self.spans.add(&transfer.span, completed);
                                }
                                continue;
                            }
                            issue => issue?,
                        };
                        self.busy = issue == Issue::Busy;
                        if issue != Issue::Finished {
                            return Ok(true);
                        }
                        self.spans.add(&transfer.span, completed);
                        if transfer.is_copied() {
                            transfer.drop_layouts()?;
                        }
                    }
                }
            }
            self.unissued += 1;
        }
        Ok(urgent)
    }

    /// For regular calls, by which a silent target is asked again.
    pub(crate) fn tick(&mut self, sink: &mut impl RmaProvider) {
        let awaits_provider = self.has_in_flight() || self.busy;
        self.ticks_without_completion =
            if awaits_provider { self.ticks_without_completion + 1 } else { 0 };
        if self.failure.is_none()
            && let Err(error) = self.packer.stream.tick(awaits_provider, sink)
        {
            self.fail(error);
        }
    }

    /// Whether a completion, or the answer to a probe, is more than a tick late.
    pub(crate) fn is_stalled(&self) -> bool {
        self.ticks_without_completion.max(self.packer.stream.silent_ticks()) > FIRST_PROBE
    }

    /// Whether no packet is on its way in either direction, and no provider operation.
    pub(crate) fn is_quiet(&self) -> bool {
        self.queue.is_empty() && self.packer.stream.is_quiet()
    }

    /// Whether a reply has come before an earlier one, which is still missing.
    pub(crate) fn has_gap(&self) -> bool {
        self.replies.has_gap()
    }

    /// Breaks the channel. From now on it touches no caller's memory, though the provider may.
    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Gives back the registration of a transfer that a failure has stopped half-way.
    pub(crate) fn deregister(&mut self, sink: &mut impl RmaProvider) {
        if let Some(Work::Transfer(transfer)) = self.work_mut(self.unissued)
            && let Some(registration) = transfer.registration.take()
        {
            sink.deregister(registration);
        }
    }

    /// Declares that the provider will never touch the memory of its unfinished operations.
    pub(crate) fn forget_in_flight(&mut self) {
        self.in_flight = InFlight::default();
    }

    /// Whether the provider has an operation of this channel.
    pub(crate) fn has_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// Whether the provider still holds some caller's memory.
    pub(crate) fn holds_callers_memory(&self) -> bool {
        self.in_flight.holds_callers_memory()
    }

    /// Whether [`retry`](Self::retry) must be called, with no event to prompt it.
    pub(crate) fn is_busy(&self) -> bool {
        self.busy
    }

    /// The error that broke the channel, if one did.
    pub(crate) fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// The id that the next item of work will get.
    pub(crate) fn end(&self) -> u64 {
        self.front + self.queue.len() as u64
    }

    /// How much work the queue holds.
    pub(crate) fn backlog(&self) -> usize {
        self.queue.len()
    }

    /// The work with that id, until it is finished and all before it are.
    fn work(&self, operation_id: u64) -> Option<&Work> {
        self.queue.get(operation_id.checked_sub(self.front)? as usize)
    }

    fn work_mut(&mut self, operation_id: u64) -> Option<&mut Work> {
        self.queue.get_mut(operation_id.checked_sub(self.front)? as usize)
    }

    fn is_finished(&self, operation_id: u64) -> bool {
        operation_id < self.unissued
            && self.work(operation_id).is_none_or(|work| work.outstanding() == 0)
    }

    fn is_released(&self, operation_id: u64) -> bool {
        operation_id < self.unissued && self.work(operation_id).is_none_or(|work| !work.borrows())
    }

    /// `Ok` if `done`; the failure, once it is safe to give the caller's memory back; else nothing yet.
    fn settled(&self, done: bool) -> Option<Result<()>> {
        if done {
            return Some(Ok(()));
        }
        self.failure
            .as_ref()
            .filter(|_| !self.holds_callers_memory())
            .map(|error| Err(error.clone()))
    }

    /// How the work with `operation_id` ended, once it is released. A refusal is reported once.
    pub(crate) fn outcome(&mut self, operation_id: u64) -> Option<Result<()>> {
        let outcome = self.settled(self.is_released(operation_id))?;
        Some(self.refused_fetches.remove(&operation_id).map_or(outcome, Err))
    }

    /// Whether all work with an id below `end` is released.
    pub(crate) fn released_before(&self, end: u64) -> Option<Result<()>> {
        self.settled(end <= self.unissued && (self.front..end).all(|it| self.is_released(it)))
    }

    /// Whether all work with an id below `end` is finished.
    pub(crate) fn finished_before(&self, end: u64) -> Option<Result<()>> {
        self.settled(self.front >= end)
    }

    /// The packet that a flush must see applied, for the work that is finished now.
    pub(crate) fn awaited(&self) -> u64 {
        self.packer.stream.awaited()
    }

    /// Whether the target has applied `packet`.
    pub(crate) fn has_applied(&self, packet: u64) -> Option<Result<()>> {
        self.settled(self.packer.stream.applied() >= packet)
    }

    /// Whether a flush has nothing to wait for and nothing to report.
    pub(crate) fn is_flushed(&self) -> bool {
        self.queue.is_empty()
            && self.packer.stream.applied() >= self.awaited()
            && self.refusal.is_none()
    }

    /// Leaves a refusal of `operation_id` to the next flush, since nobody will ask for its outcome.
    pub(crate) fn untrack(&mut self, operation_id: u64) {
        if let Some(Work::Transfer(transfer)) = self.work_mut(operation_id) {
            transfer.tracked = false;
        }
        self.refusal = self.refusal.take().or(self.refused_fetches.remove(&operation_id));
    }

    /// Forgets the refusals that nobody has asked for.
    pub(crate) fn forget_refusals(&mut self) {
        self.refusal = None;
        self.refused_fetches.clear();
    }

    /// A refusal that nobody has been told of yet.
    pub(crate) fn take_refusal(&mut self) -> Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }
}

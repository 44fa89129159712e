//! A context: starts operations, by whichever path, and waits for them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};

use super::{Awaited, CompletionLevel, Runtime};
use crate::log::log;
use crate::operation::{Action, Completion, Footprint, Operation, OrderedAfter};
use crate::peers::PeerTable;
use crate::planner::{Path, SMALL_BYTES, plan};
use crate::protocol::{Initiator, Part, RmaProvider};
use crate::target::{Link, Target};
use crate::worker::{Worker, WorkerState};
use crate::{Result, Segment, refuse};

/// Under manual progress, a rank serves the others once in this many direct operations.
const SERVICE_PERIOD: usize = 256;
/// What a read of its own piece counts for.
const POLL_WEIGHT: usize = SERVICE_PERIOD / 16;

/// An unfinished operation of some context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperationId {
    pub(super) channel: usize,
    pub(super) number: u64,
}

/// An independent stream of operations, with its own worker: a lock, rings and a fabric endpoint.
pub struct Context {
    runtime: Arc<Runtime>,
    /// The runtime's, one load nearer to a direct operation.
    peer_table: Arc<PeerTable>,
    worker: Arc<Worker>,
    /// Towards [`SERVICE_PERIOD`]. Threads that share the context may lose counts.
    direct_operations: AtomicUsize,
    /// Set while no operation of this context is left for a flush to wait for or to report; messages
    /// do not count. It changes only under the worker's lock, and a worker has one context at a time.
    is_settled: AtomicBool,
}

impl Context {
    /// A start waits while its channel holds more unfinished operations than this.
    pub const MAX_QUEUED: usize = 1 << 14;

    /// The rank's default context. Make only one for a runtime.
    pub fn primary(runtime: &Arc<Runtime>) -> Self {
        Self::on(runtime, Arc::clone(&runtime.primary))
    }

    fn on(runtime: &Arc<Runtime>, worker: Arc<Worker>) -> Self {
        Self {
            runtime: Arc::clone(runtime),
            peer_table: Arc::clone(&runtime.peer_table),
            worker,
            direct_operations: AtomicUsize::new(0),
            // The worker may come from a dropped context.
            is_settled: AtomicBool::new(false),
        }
    }

    /// A context of its own. Not collective.
    pub fn new(runtime: &Arc<Runtime>) -> Result<Self> {
        runtime.check_unforked()?;
        runtime.take_worker().map(|worker| Self::on(runtime, worker))
    }

    /// The runtime that it belongs to.
    #[inline]
    pub fn runtime(&self) -> &Arc<Runtime> {
        &self.runtime
    }

    /// Checks a non-empty operation against its target and starts it. A blocking one is finished on
    /// return, as is any that gives no id. Once `freed` is set and all contexts are flushed, no
    /// operation reaches the target's owner any more.
    ///
    /// # Safety
    /// The operation's layouts agree, the sides that its action uses are valid for their layouts
    /// until it is finished, and `target` comes from this context's runtime. The source of an
    /// atomic on one element need only outlive this call.
    #[inline(always)]
    pub unsafe fn start(
        &self,
        target: &Target,
        operation: &Operation<'_>,
        freed: &AtomicBool,
    ) -> Result<Option<OperationId>> {
        let span = target.check(operation)?;
        let Some(segment) = &target.direct else {
            // A copy, so that the direct path can keep the operation in registers and fold its action.
            let operation = *operation;
            let all = 0..operation.layout.elements();
            // SAFETY: as the caller promises.
            return unsafe { self.start_remote(target, &operation, (all, span), freed) };
        };
        self.admit_direct(target, operation.action.fetches())?;
        self.worker.counters().count_operation(Path::Direct, operation.layout.bytes());
        let signals = operation.after == OrderedAfter::All;
        if signals {
            fence(SeqCst);
        }
        // SAFETY: bounds and alignment were just checked, and the caller vouches for the rest.
        unsafe { segment.apply(operation, &*self.peer_table) }?;
        if signals {
            self.runtime.wake(target.rank)?;
        } else {
            self.wake_if_awaited(target, segment, operation.action.sends());
        }
        Ok(None)
    }

    /// Does `action` to a short `footprint` at `offset`, if the target is mapped here and nothing is
    /// to be refused or awaited. `None` changes nothing, and leaves it to [`start`](Self::start).
    ///
    /// # Safety
    /// The footprint has the action's type, and is a row of one element if the action is atomic and
    /// fetches. `buffers` are its packed operands and the room for its old values, if it sends and
    /// fetches. `target` comes from this context's runtime.
    #[inline(always)]
    pub unsafe fn try_short(
        &self,
        target: &Target,
        action: &Action,
        (offset, footprint): (usize, Footprint<'_>),
        buffers: (*const u8, *mut u8),
    ) -> Option<()> {
        let (segment, peer_table) = (target.direct.as_ref()?, &*self.peer_table);
        // No call comes before the access, or the caller would have to save its arguments.
        if peer_table.guards_direct_path.load(Relaxed)
            && (peer_table.forked.load(Relaxed)
                || peer_table.peers.get(target.rank)?.death.get().is_some())
        {
            return None;
        }
        // SAFETY: a direct target is on the host, and the caller vouches for the rest.
        unsafe { segment.try_short(action, (offset, footprint), buffers, peer_table) }?;
        self.worker.counters().count_operation(Path::Direct, footprint.bytes());
        self.wake_if_awaited(target, segment, action.sends());
        if self.peer_table.guards_direct_path.load(Relaxed) {
            self.serve_in_turn(target.rank, action.fetches());
        }
        Some(())
    }

    /// Fails if the owner of a mapped `target` is known to be dead, or this process is a fork.
    #[inline(always)]
    fn admit_direct(&self, target: &Target, fetches: bool) -> Result<()> {
        match self.peer_table.guards_direct_path.load(Relaxed) {
            false => Ok(()),
            true => self.guard_direct(target.rank, fetches),
        }
    }

    #[cold]
    fn guard_direct(&self, rank: usize, fetches: bool) -> Result<()> {
        self.runtime.check_unforked()?;
        let runtime = &*self.runtime;
        // After the job's end every peer looks dead, and its memory is still mapped.
        if let Some(death) = runtime.peer_table.peers[rank].death.get()
            && runtime.check_open().is_ok()
        {
            return Err(death.clone());
        }
        self.serve_in_turn(rank, fetches);
        Ok(())
    }

    /// Under manual progress, counts a direct operation on `rank`, and now and then serves the others.
    #[cold]
    fn serve_in_turn(&self, rank: usize, fetches: bool) {
        let runtime = &*self.runtime;
        if !runtime.has_thread() {
            // The caller may be polling for what another rank's request will change.
            let weight = if fetches && rank == runtime.rank() { POLL_WEIGHT } else { 1 };
            let count = self.direct_operations.load(Relaxed) + weight;
            self.direct_operations.store(count % SERVICE_PERIOD, Relaxed);
            if count >= SERVICE_PERIOD {
                runtime.progress();
            }
        }
    }

    /// After a direct operation, wakes an owner that sleeps until its memory changes.
    #[inline(always)]
    fn wake_if_awaited(&self, target: &Target, segment: &Segment, writes: bool) {
        if writes && segment.stripes().is_awaited() {
            self.wake_owner(target.rank, segment);
        }
    }

    /// The memory of `target`, if a direct operation on it needs nothing but the access itself and
    /// [`wake_owner`](Self::wake_owner).
    pub fn unguarded<'a>(&self, target: &'a Target) -> Option<&'a Segment> {
        target.direct.as_ref().filter(|_| !self.peer_table.guards_direct_path.load(Relaxed))
    }

    /// Wakes the world rank `rank`, after a write to its `segment` that [is awaited](Segment::is_awaited).
    #[cold]
    pub fn wake_owner(&self, rank: usize, segment: &Segment) {
        // The owner asks anew before each sleep, so further writes pay nothing.
        segment.stripes().set_awaited(false);
        self.peer_table.try_wake(rank);
    }

    /// Carries out some `elements` of a blocking operation, whose origin passes through staging.
    ///
    /// # Safety
    /// As for [`start`](Self::start), except that the sides' layouts are contiguous and their
    /// pointers are at the first of `elements`, which is a non-empty range of the operation's.
    pub unsafe fn run_part(
        &self,
        target: &Target,
        operation: &Operation<'_>,
        elements: Range<usize>,
        freed: &AtomicBool,
    ) -> Result<()> {
        let &Operation { action, offset, layout, source, result, .. } = operation;
        let span = target.check(operation)?;
        let size = layout.primitive().size();
        let Some(segment) = &target.direct else {
            let operation = Operation {
                source: (source.0.wrapping_sub(elements.start * size), source.1),
                result: (result.0.wrapping_sub(elements.start * size), result.1),
                completion: Completion::Blocking,
                ..*operation
            };
            // SAFETY: the sides are valid for the elements, and the call waits.
            return unsafe { self.start_remote(target, &operation, (elements, span), freed) }
                .map(drop);
        };
        self.admit_direct(target, action.fetches())?;
        self.worker.counters().count_operation(Path::Direct, elements.len() * size);
        let (packed, lock_owner) = ((source.0, result.0), &*self.peer_table);
        // SAFETY: bounds and alignment were just checked, and the caller vouches for the sides.
        unsafe { segment.apply_packed(&action, (offset, layout), elements, packed, lock_owner) }?;
        self.wake_if_awaited(target, segment, action.sends());
        Ok(())
    }

    /// # Safety
    /// As for [`start`](Self::start), for these `elements`.
    #[inline(never)]
    unsafe fn start_remote(
        &self,
        target: &Target,
        operation: &Operation<'_>,
        (elements, span): (Range<usize>, Range<usize>),
        freed: &AtomicBool,
    ) -> Result<Option<OperationId>> {
        self.runtime.reach(target.rank, target.link)?;
        let Operation { action, layout, .. } = operation;
        let origin_layout = if action.sends() { operation.source.1 } else { operation.result.1 };
        let plan =
            plan(&target.reach, action.access(), origin_layout, layout).unless_served(|| {
                target.link == Link::Ring && !self.peer_table.prefers_kernel_copy(target.rank)
            });
        log!(trace, to = target.rank, ?action, %layout, path = %plan.path, why = %plan, "start");
        let blocking = operation.completion == Completion::Blocking;
        // With no progress thread, nothing would send a packet that a blocking call left open.
        let urgent = operation.after == OrderedAfter::All
            || blocking && (action.fetches() || !self.runtime.has_thread());
        let bytes = elements.len() * layout.primitive().size();

        let mut state = self.worker.lock();
        if freed.load(Relaxed) {
            refuse!(Closed, "the window has been freed");
        }
        let channel = state.channel(target.rank, target.link)?;
        self.is_settled.store(false, Relaxed);
        let number = state.with_initiator(channel, |initiator, io| {
            if plan.path == Path::ProviderAtomic && io.atomic_limit(action.provider_atomic(layout.primitive())).is_none() {
                let primitive = layout.primitive();
                refuse!(Unsupported, "the provider has no such atomic on {primitive}; use the default atomicity, locks");
            }
            let part = Part { elements, span, path: plan.path, pooled: plan.pooled };
            // SAFETY: the caller keeps both sides valid until the operation is finished.
            unsafe { initiator.start(target, operation, part, urgent, io) }
        })?;
        self.worker.counters().count_operation(plan.path, bytes);
        let small = plan.path == Path::Packed && bytes <= SMALL_BYTES;
        self.worker.after_start(&mut state, small);
        let initiator = state.initiator(channel);
        if let Some(outcome) = initiator.outcome(number) {
            return outcome.map(|()| None);
        }
        let backlogged = initiator.backlog() > Self::MAX_QUEUED;
        drop(state);

        let operation_id = OperationId { channel, number };
        if blocking || backlogged {
            return self.wait(operation_id).map(|()| None);
        }
        Ok(Some(operation_id))
    }

    /// How the operation ended, if it is finished after one turn of progress.
    pub fn test(&self, operation_id: OperationId) -> Option<Result<()>> {
        if let Err(error) = self.runtime.check_unforked() {
            return Some(Err(error));
        }
        let mut state = self.worker.lock();
        state.with_initiator(operation_id.channel, |initiator, io| initiator.advance(true, io));
        self.worker.drive(&mut state);
        let outcome = state.initiator(operation_id.channel).outcome(operation_id.number);
        let overdue = outcome.is_none() && state.is_watch_due(operation_id.channel);
        drop(state);
        if !self.runtime.has_thread() {
            self.runtime.progress();
        }
        if overdue {
            self.worker.watch_channel(operation_id.channel);
        }
        outcome
    }

    /// Stops tracking the operation: a flush then finishes it, and reports its refusal.
    pub fn untrack(&self, operation_id: OperationId) {
        if self.runtime.is_forked() {
            return;
        }
        let mut state = self.worker.lock();
        self.is_settled.store(false, Relaxed);
        state.initiator(operation_id.channel).untrack(operation_id.number);
    }

    /// Waits until the operation is finished. Even on an error, its memory is free on return.
    pub fn wait(&self, operation_id: OperationId) -> Result<()> {
        self.runtime.wait_on_channel(
            &self.worker,
            operation_id.channel,
            &"an operation",
            |initiator| initiator.outcome(operation_id.number),
        )
    }

    /// As [`wait`](Self::wait), but it heeds the thread's [`Stop`](super::Stop). The outer error is that
    /// of a wait given up, and the operation then goes on.
    pub fn wait_unless_stopped(&self, operation_id: OperationId) -> Result<Result<()>> {
        let OperationId { channel, number } = operation_id;
        let awaited = Awaited::on_channel(&"an operation", channel).stoppable();
        self.runtime.await_channel(&self.worker, channel, awaited, |it| it.outcome(number))
    }

    /// Waits for this context's earlier operations on `target`, and perhaps others to its rank.
    #[inline]
    pub fn flush(&self, target: &Target, level: CompletionLevel) -> Result<()> {
        match self.try_flush(target, level) {
            Some(()) => Ok(()),
            None => self.flush_link(target.rank, target.link, level),
        }
    }

    /// Does a [`flush`](Self::flush) of a target that is mapped here, which never waits or fails.
    #[inline(always)]
    pub fn try_flush(&self, target: &Target, level: CompletionLevel) -> Option<()> {
        target.direct.as_ref().map(|_| flush_direct(level))
    }

    /// Does a [`flush_all`](Self::flush_all), and so a fence, if only direct operations have come since
    /// all channels were last seen flushed.
    #[inline(always)]
    pub fn try_flush_all(&self, level: CompletionLevel) -> Option<()> {
        (self.is_settled.load(Acquire) && !self.peer_table.forked.load(Relaxed))
            .then(|| flush_direct(level))
    }

    /// Lets later flushes and fences do without the lock, if they have nothing to do under it.
    fn settle(&self, state: &mut WorkerState) {
        if state.channels().all(|channel| state.initiator(channel).is_flushed()) {
            // Whoever sees this also sees the data that another thread has fetched.
            self.is_settled.store(true, Release);
        }
    }

    /// Waits for this context's earlier operations on every window of the world rank `rank`.
    pub fn flush_rank(&self, rank: usize, level: CompletionLevel) -> Result<()> {
        if rank >= self.runtime.size() {
            refuse!(Rank, "there is no rank {rank} in a job of {}", self.runtime.size());
        }
        if self.try_flush_all(level).is_some() {
            return Ok(());
        }
        fence(SeqCst);
        self.runtime.check_unforked()?;
        let links = [Link::Ring, Link::Fabric];
        let channels = links.iter().filter_map(|&link| self.worker.lock().find_channel(rank, link));
        self.runtime.await_flush(&self.worker, channels, level)?;
        let flushed = links.map(|link| self.flush_link(rank, link, level));
        flushed.into_iter().fold(Ok(()), Result::and)
    }

    fn flush_link(&self, rank: usize, link: Link, level: CompletionLevel) -> Result<()> {
        self.runtime.check_unforked()?;
        let channel = self.worker.lock().find_channel(rank, link);
        channel.map_or(Ok(()), |channel| {
            self.runtime.await_flush(&self.worker, [channel], level)?;
            self.runtime.flush_channel(
                &self.worker,
                channel,
                level,
                &"a flush",
                Initiator::take_refusal,
            )
        })
    }

    /// Waits for this context's earlier operations on every rank and window.
    pub fn flush_all(&self, level: CompletionLevel) -> Result<()> {
        if self.try_flush_all(level).is_none() {
            self.runtime.flush_worker(&self.worker, level, |_| true)?;
            self.settle(&mut self.worker.lock());
        }
        Ok(())
    }

    /// Orders this context's earlier operations before its later ones, at each rank.
    pub fn fence(&self) -> Result<()> {
        if self.try_flush_all(CompletionLevel::Remote).is_some() {
            return Ok(());
        }
        self.runtime.check_unforked()?;
        let mut state = self.worker.lock();
        self.settle(&mut state);
        for channel in state.channels() {
            state.with_initiator(channel, |initiator, io| initiator.fence(io));
        }
        drop(state);
        // A rank of this host may next be reached directly, past anything that a queue holds.
        let peer_table = &self.peer_table;
        self.runtime.flush_worker(&self.worker, CompletionLevel::Remote, |rank| {
            peer_table.link_to(rank) == Link::Ring
        })
    }

    /// As [`fence`](Self::fence), if that need not wait. Returns whether the fence is in place, and
    /// leaves the errors of earlier operations to a flush.
    pub fn try_fence(&self) -> bool {
        if !self.runtime.has_thread() {
            self.runtime.progress();
        }
        let (mut state, mut unapplied) = (self.worker.lock(), Vec::new());
        self.worker.drive(&mut state);
        for channel in state.channels() {
            state.with_initiator(channel, |initiator, io| {
                initiator.fence(io);
                initiator.advance(true, io);
            });
            let is_ring = self.peer_table.link_to(state.rank_of(channel)) == Link::Ring;
            let initiator = state.initiator(channel);
            let finished = initiator.finished_before(initiator.end());
            if is_ring && finished.and(initiator.has_applied(initiator.awaited())).is_none() {
                unapplied.push((channel, state.is_watch_due(channel)));
            }
        }
        drop(state);
        for &(channel, _) in unapplied.iter().filter(|&&(_, overdue)| overdue) {
            self.worker.watch_channel(channel);
        }
        fence(SeqCst);
        unapplied.is_empty()
    }

    /// Sends the packets that are held back for further operations to share.
    pub fn send_open_packets(&self) {
        let mut state = self.worker.lock();
        for channel in state.channels() {
            state.with_initiator(channel, |initiator, io| initiator.advance(true, io));
        }
    }
}

/// A direct operation is finished on return, but its stores may still be in this core's buffer.
#[inline(always)]
fn flush_direct(level: CompletionLevel) {
    fence(if level == CompletionLevel::Remote { SeqCst } else { Acquire });
}

impl Drop for Context {
    fn drop(&mut self) {
        if !Arc::ptr_eq(&self.worker, &self.runtime.primary) && !self.runtime.is_forked() {
            self.runtime.give_back_worker(Arc::clone(&self.worker));
        }
    }
}

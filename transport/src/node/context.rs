//! A context: starts operations, by whichever path, and waits for them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};

use super::{Depth, Node, locked};
use crate::endpoint::{Endpoint, State};
use crate::log::log;
use crate::operation::{Action, After, Completion, Link, Operation, Target, span_within};
use crate::planner::{Path, SMALL_BYTES, plan};
use crate::protocol::{Offload, Origin, Part};
use crate::{Atomicity, Result, refuse};

/// A caller that only starts operations polls once in this many small ones. Each acknowledgement
/// that it sees sends off the shared message, and a send costs as much as a hundred starts.
const POLL_PERIOD: usize = 128;
/// What any other start counts for.
pub(super) const LARGE_START: usize = POLL_PERIOD / 32;
/// A start waits while its channel holds more unfinished operations than this.
pub(super) const MOST_QUEUED: usize = 1 << 14;

/// An unfinished operation of some context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub(super) channel: usize,
    pub(super) number: u64,
}

/// An independent stream of operations, with its own lock, rings and fabric endpoint.
pub struct Context {
    node: Arc<Node>,
    endpoint: Arc<Endpoint>,
}

impl Context {
    /// The rank's default context.
    pub fn home(node: &Arc<Node>) -> Self {
        Self { node: Arc::clone(node), endpoint: Arc::clone(&node.home) }
    }

    /// A context of its own. Not collective.
    pub fn new(node: &Arc<Node>) -> Result<Self> {
        let spare =
            std::iter::from_fn(|| locked(&node.spare).pop()).find(|spare| spare.lock().renew());
        let mut endpoints = locked(&node.endpoints);
        node.directory.check_open()?;
        let endpoint = spare.unwrap_or_else(|| {
            let endpoint =
                Arc::new(Endpoint::new(Arc::clone(&node.directory), endpoints.len() as u32, None));
            endpoints.push(Arc::clone(&endpoint));
            endpoint
        });
        Ok(Self { node: Arc::clone(node), endpoint })
    }

    /// The node that it belongs to.
    #[inline]
    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    /// Checks a non-empty operation against its target and starts it. A blocking one is finished on
    /// return, as is any that gives no ticket. Once `freed` is set and all contexts are flushed, no
    /// operation reaches the target's owner any more.
    ///
    /// # Safety
    /// The operation's layouts agree, the sides that its action uses are valid for their layouts
    /// until it is finished, and `target` comes from this context's node. The source of an
    /// accumulate of one element need only outlive this call.
    #[inline(always)]
    pub unsafe fn start(
        &self,
        target: &Target,
        operation: &Operation<'_>,
        freed: &AtomicBool,
    ) -> Result<Option<Ticket>> {
        let span = span_within(operation.layout, operation.offset, target.bytes)?;
        target.atomicity.check(&operation.action, operation.offset, operation.layout)?;
        let Some(segment) = &target.direct else {
            // A copy, so that the direct path can keep the operation in registers and fold its action.
            let operation = *operation;
            let all = 0..operation.layout.elements();
            // SAFETY: as the caller promises.
            return unsafe { self.start_remote(target, &operation, (all, span), freed) };
        };
        self.endpoint.counters.count_operation(Path::Direct, operation.layout.bytes());
        let signals = operation.after == After::All;
        if signals {
            fence(SeqCst);
        }
        // SAFETY: bounds and alignment were just checked, and the caller vouches for the rest.
        unsafe { segment.apply(operation, &*self.node.directory) }?;
        if signals {
            self.node.wake(target.rank)?;
        }
        Ok(None)
    }

    /// Does the atomic `action` to the element of `size` bytes at `offset`, if the target is mapped
    /// here, uses locks and holds the element. `None` leaves it to [`start`](Self::start).
    ///
    /// # Safety
    /// `action` is for elements of that size, `buffers` are an operand and room for the old value,
    /// if it sends and fetches, and `target` comes from this context's node.
    #[inline(always)]
    pub unsafe fn try_scalar(
        &self,
        target: &Target,
        action: &Action,
        (offset, size): (usize, usize),
        buffers: (*const u8, *mut u8),
    ) -> Option<Result<()>> {
        let segment = target.direct.as_ref()?;
        if target.atomicity != Atomicity::Locks || offset > target.bytes.checked_sub(size)? {
            return None;
        }
        self.endpoint.counters.count_operation(Path::Direct, size);
        // SAFETY: the mechanism and the bounds were just checked, and the caller vouches for the rest.
        Some(unsafe { segment.apply_one(action, (offset, size), buffers, &*self.node.directory) })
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
        let span = span_within(layout, offset, target.bytes)?;
        target.atomicity.check(&action, offset, layout)?;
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
        self.endpoint.counters.count_operation(Path::Direct, elements.len() * size);
        let (packed, holder) = ((source.0, result.0), &*self.node.directory);
        // SAFETY: bounds and alignment were just checked, and the caller vouches for the sides.
        unsafe { segment.apply_packed(&action, (offset, layout), elements, packed, holder) }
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
    ) -> Result<Option<Ticket>> {
        self.node.reach(target.rank, target.link)?;
        let Operation { action, layout, .. } = operation;
        let origin_layout = if action.sends() { operation.source.1 } else { operation.result.1 };
        let plan =
            plan(&target.reach, action.access(), origin_layout, layout).unless_served(|| {
                target.link == Link::Ring && !self.node.directory.prefers_kernel_copy(target.rank)
            });
        log!(trace, to = target.rank, ?action, %layout, path = %plan.path, why = %plan, "start");
        let blocking = operation.completion == Completion::Blocking;
        // With no progress thread, nothing would send on a message that a blocking call left behind.
        let urgent = operation.after == After::All
            || blocking && (action.fetches() || !self.node.has_thread());
        let bytes = elements.len() * layout.primitive().size();

        let mut state = self.endpoint.lock();
        if freed.load(Relaxed) {
            refuse!(Closed, "the window has been freed");
        }
        let channel = state.channel(target.rank, target.link)?;
        let number = state.with_origin(channel, |origin, way| {
            if plan.path == Path::ProviderAtomic && way.atomic_limit(action.provider_atomic(layout.primitive())).is_none() {
                let primitive = layout.primitive();
                refuse!(Unsupported, "the provider has no such atomic on {primitive}; use the default atomicity, locks");
            }
            let part = Part { elements, span, path: plan.path, pooled: plan.pooled };
            // SAFETY: the caller keeps both sides valid until the operation is finished.
            unsafe { origin.start(target, operation, part, urgent, way) }
        })?;
        self.endpoint.counters.count_operation(plan.path, bytes);
        let small = plan.path == Path::Packed && bytes <= SMALL_BYTES;
        Node::after_start(&self.endpoint, &mut state, if small { 1 } else { LARGE_START });
        let origin = &mut state.channels[channel].origin;
        if let Some(outcome) = origin.outcome(number) {
            return outcome.map(|()| None);
        }
        let crowded = origin.backlog() > MOST_QUEUED;
        drop(state);

        let ticket = Ticket { channel, number };
        if blocking || crowded {
            return self.wait(ticket).map(|()| None);
        }
        Ok(Some(ticket))
    }

    /// How the operation ended, if it is finished after one turn of progress.
    pub fn test(&self, ticket: Ticket) -> Option<Result<()>> {
        let mut state = self.endpoint.lock();
        state.with_origin(ticket.channel, |origin, way| origin.advance(true, way));
        Node::drive(&self.endpoint, &mut state);
        let outcome = state.channels[ticket.channel].origin.outcome(ticket.number);
        let overdue = outcome.is_none() && state.is_watch_due(ticket.channel);
        drop(state);
        if !self.node.has_thread() {
            self.node.progress();
        }
        if overdue {
            self.node.watch_channel(&self.endpoint, ticket.channel);
        }
        outcome
    }

    /// Gives up the ticket: a flush then finishes the operation, and reports its refusal.
    pub fn untrack(&self, ticket: Ticket) {
        self.endpoint.lock().channels[ticket.channel].origin.untrack(ticket.number);
    }

    /// Waits until the operation is finished. Even on an error, its memory is free on return.
    pub fn wait(&self, ticket: Ticket) -> Result<()> {
        self.node
            .wait_on_channel(&self.endpoint, ticket.channel, |origin| origin.outcome(ticket.number))
    }

    /// Waits for this context's earlier operations on `target`, and perhaps others to its rank.
    #[inline]
    pub fn flush(&self, target: &Target, depth: Depth) -> Result<()> {
        if target.direct.is_none() {
            return self.flush_link(target.rank, target.link, depth);
        }
        if depth == Depth::Remote {
            fence(SeqCst);
        }
        Ok(())
    }

    /// Waits for this context's earlier operations on every window of the world rank `rank`.
    pub fn flush_rank(&self, rank: usize, depth: Depth) -> Result<()> {
        if rank >= self.node.size() {
            refuse!(Rank, "there is no rank {rank} in a job of {}", self.node.size());
        }
        fence(SeqCst);
        let flushed = [Link::Ring, Link::Fabric].map(|link| self.flush_link(rank, link, depth));
        flushed.into_iter().fold(Ok(()), Result::and)
    }

    fn flush_link(&self, rank: usize, link: Link, depth: Depth) -> Result<()> {
        let channel = self.endpoint.lock().find_channel(rank, link);
        channel.map_or(Ok(()), |channel| {
            self.node.flush_channel(&self.endpoint, channel, depth, Origin::take_refusal)
        })
    }

    /// Waits for this context's earlier operations on every rank and window.
    pub fn flush_all(&self, depth: Depth) -> Result<()> {
        self.node.flush_endpoint(&self.endpoint, depth, |_| true)
    }

    /// Orders this context's earlier operations before its later ones, at each rank.
    pub fn fence(&self) -> Result<()> {
        let mut state = self.endpoint.lock();
        for channel in 0..state.channels.len() {
            state.with_origin(channel, |origin, way| origin.fence(way));
        }
        drop(state);
        // A rank of this host may next be reached directly, past anything that a queue holds.
        let directory = &self.node.directory;
        self.node.flush_endpoint(&self.endpoint, Depth::Remote, |rank| {
            directory.link_to(rank) == Link::Ring
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !Arc::ptr_eq(&self.endpoint, &self.node.home) {
            locked(&self.node.spare).push(Arc::clone(&self.endpoint));
        }
    }
}

impl Node {
    /// Keeps replies flowing for a caller that never waits: at least once per nap of the thread.
    pub(super) fn after_start(endpoint: &Endpoint, state: &mut State, weight: usize) {
        state.unpolled += weight;
        if !endpoint.claimed.load(Relaxed) || state.unpolled >= POLL_PERIOD {
            state.unpolled = 0;
            Self::drive(endpoint, state);
        }
    }
}

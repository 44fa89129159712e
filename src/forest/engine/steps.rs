//! The steps of a checked exchange, which read and write each array where it lies.

use std::ops::Range;

use sateen_datatype::{Combine, Op};
use sateen_transport::Result;
use sateen_transport::message::{Flow, Scattered};

use super::Engine;
use super::pending::{Pair, Pending, Place, SECTION_ALIGNMENT, Staged};
use crate::forest::arrays::bytes_of;
use crate::forest::call::{ExchangeHeader, ExchangeKind, Side, Values};
use crate::forest::device::LocalEdges;
use crate::forest::graph::{Graph, span, total_bytes};
use crate::forest::merge::Merge;
use crate::forest::neighbours::Flight;
use crate::forest::parts::{append_parts, reserve};

/// A shorter exchange gains too little from borrowing its sources to look closely at arrays that overlap.
const MIN_BORROWED_BYTES: usize = 32 << 10;

impl Pending {
    /// Whether all arrays are on the host, and nothing that it writes is read. They may be one array,
    /// as when ghosts follow the points that a rank owns.
    #[inline]
    fn are_apart(&self, graph: &Graph) -> bool {
        let (from, to) = self.kind.sides();
        let whole = |start: *mut u8, side, pair: &Pair| {
            start.addr() as i128..start.addr() as i128 + bytes_of(graph, side, pair.values) as i128
        };
        let apart = |a: Range<i128>, b: Range<i128>| a.end <= b.start || b.end <= a.start;
        self.pairs.iter().all(|read| {
            self.pairs.iter().all(|written| match (&read.source, &written.target) {
                (&Place::Host(source), &Place::Host(target)) => {
                    apart(whole(source, from, read), whole(target, to, written))
                        || self.sent_bytes() >= MIN_BORROWED_BYTES
                            && apart(
                                span(&read.source_side, source),
                                span(&written.target_side, target),
                            )
                }
                _ => false,
            })
        })
    }

    #[inline]
    fn only_copies(&self) -> bool {
        self.kind != ExchangeKind::Fetch
            && self.pairs.iter().all(|pair| matches!(pair.merge, Merge::Replace))
    }

    /// Whether the order in which the neighbours' data land matters.
    #[inline]
    fn is_ordered(&self, graph: &Graph) -> bool {
        !self.only_copies()
            || match self.kind.sides().1 {
                Side::Roots => true,
                Side::Leaves => graph.may_repeat_leaves,
                Side::Gathered => false,
            }
    }
}

impl Engine {
    /// Sends, and merges or packs the edges within this rank.
    ///
    /// # Safety
    /// The arrays hold their sides. The targets do so until the exchange has ended, and so do the
    /// sources if it `may_borrow` them.
    #[inline]
    pub(super) unsafe fn start(
        &mut self,
        graph: &Graph,
        pending: &mut Pending,
        may_borrow: bool,
    ) -> Result<()> {
        let are_apart = pending.are_apart(graph);
        let (borrows, flow) = (
            are_apart && may_borrow,
            if pending.only_copies() { Flow::Mutual } else { Flow::Eager },
        );
        // SAFETY: as the caller promises. Only what does not overlap is borrowed, or merged directly.
        unsafe {
            pending.flight = match pending.pairs.iter().any(|pair| pair.source.is_on_device()) {
                true => self.send_staged(graph, pending)?,
                false => self.neighbours.send(
                    pending,
                    flow,
                    borrows,
                    borrows && !pending.is_ordered(graph),
                )?,
            };
            let kept =
                pending.pairs.iter().try_for_each(|pair| self.start_local_edges(pair, are_apart));
            kept.map_err(|error| self.neighbours.poison(error))
        }
    }

    /// # Safety
    /// As for [`start`](Self::start).
    #[inline]
    unsafe fn start_local_edges(&mut self, pair: &Pair, are_apart: bool) -> Result<()> {
        let (parts, local_edges) = (&*pair.source_side[0], &mut *pair.local_edges.borrow_mut());
        local_edges.packed.clear();
        match &pair.source {
            _ if parts.is_empty() => Ok(()),
            Place::Device(at) => self.stager.keep((at, &pair.source_side), local_edges),
            source if are_apart && pair.merge.has_direct_kernel() => {
                // SAFETY: as the caller promises.
                unsafe {
                    pair.merge.direct(
                        (pair.target.start(), &pair.target_side[0]),
                        (source.start(), parts),
                    )
                };
                Ok(())
            }
            // SAFETY: as the caller promises.
            source => unsafe { append_parts(&mut local_edges.packed, source.start(), parts) },
        }
    }

    /// Merges what is left of the local edges, and then the neighbours' messages.
    ///
    /// # Safety
    /// The targets hold their sides.
    #[inline]
    pub(super) unsafe fn finish(&mut self, graph: &Graph, pending: &Pending) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            if pending.pairs.iter().any(|pair| pair.target.is_on_device()) {
                return self.finish_staged(graph, pending);
            }
            let merged = pending.pairs.iter().try_for_each(|pair| merge_local_edges(pair));
            self.neighbours
                .receive(pending.flight, pending, pending.is_ordered(graph), |_| ())
                .and(merged)
        }
    }

    /// Sends messages that pass through the host's memory whole, since a source is on a device.
    ///
    /// # Safety
    /// The sources hold their sides.
    #[cold]
    unsafe fn send_staged(&mut self, graph: &Graph, pending: &Pending) -> Result<Flight> {
        let Self { staged, stager, .. } = self;
        staged.resize_with(graph.groups.len() - 1, Vec::new);
        staged.iter_mut().for_each(Vec::clear);
        let made = pending.pairs.iter().try_for_each(|pair| {
            staged
                .iter_mut()
                .for_each(|it| it.resize(it.len().next_multiple_of(SECTION_ALIGNMENT), 0));
            match &pair.source {
                Place::Device(at) => stager.read((at, &pair.source_side), staged),
                source => (staged.iter_mut().zip(&pair.source_side[1..]))
                    // SAFETY: as the caller promises.
                    .try_for_each(|(message, parts)| unsafe {
                        append_parts(message, source.start(), parts)
                    }),
            }
        });
        made.map_err(|error| self.neighbours.poison(error))?;
        // SAFETY: the messages are not borrowed.
        unsafe {
            self.neighbours.send(
                &Staged(pending.header, &raw mut self.staged[..]),
                Flow::Eager,
                false,
                false,
            )
        }
    }

    /// Receives whole messages into the host's memory. That of a neighbour that has refused is left empty.
    fn receive_staged(&mut self, graph: &Graph, pending: &Pending) -> Result<()> {
        self.staged.resize_with(graph.groups.len() - 1, Vec::new);
        let sized = self.staged.iter_mut().zip(1..).try_for_each(|(message, group)| {
            let bytes = pending.bytes(group, |pair| &pair.target_side);
            reserve(message, bytes.saturating_sub(message.len())).map(|()| message.resize(bytes, 0))
        });
        sized.map_err(|error| self.neighbours.poison(error))?;
        let (messages, mut refused) =
            (Staged(pending.header, &raw mut self.staged[..]), Vec::new());
        // SAFETY: each vector has its message's size.
        let outcome = unsafe {
            self.neighbours.receive(pending.flight, &messages, false, |it| refused.push(it))
        };
        refused.into_iter().for_each(|neighbour| self.staged[neighbour].clear());
        outcome
    }

    /// # Safety
    /// As for [`finish`](Self::finish).
    #[cold]
    unsafe fn finish_staged(&mut self, graph: &Graph, pending: &Pending) -> Result<()> {
        let mut outcome = self.receive_staged(graph, pending);
        if self.neighbours.check().is_err() {
            return outcome;
        }
        for (index, pair) in pending.pairs.iter().enumerate() {
            let bodies = self.staged.iter().zip(1..).map(|(message, group)| {
                let section = pending.sections(group, |pair| &pair.target_side).nth(index);
                section.and_then(|(_, section)| message.get(section)).unwrap_or_default()
            });
            outcome = outcome.and(match &pair.target {
                Place::Device(at) => {
                    let local_edges = &mut *pair.local_edges.borrow_mut();
                    self.stager.deliver(
                        (at, &pair.target_side),
                        pair.merge.combine(),
                        local_edges,
                        bodies,
                    )
                }
                // SAFETY: as the caller promises.
                target => unsafe {
                    merge_local_edges(pair).inspect(|()| {
                        let groups = bodies.zip(&pair.target_side[1..]);
                        groups.for_each(|(body, parts)| {
                            pair.merge.packed((target.start(), parts), (body, 0), None)
                        });
                    })
                },
            });
        }
        outcome
    }

    /// Combines the operands into the roots, and returns the previous values to the leaves.
    ///
    /// # Safety
    /// The exchange's target holds the roots, and `previous` the leaves.
    pub(super) unsafe fn finish_fetch(
        &mut self,
        graph: &Graph,
        pending: &mut Pending,
        previous: Place,
    ) -> Result<()> {
        let ordinal = pending.header.ordinal();
        // SAFETY: the caller vouches for the roots.
        let fetched = unsafe { self.fetch(graph, pending) };
        pending.fetch = None;
        fetched.map_err(|error| self.refuse_reply(ExchangeKind::Fetch, ordinal, error))?;

        // It goes on as the exchange of the replies, the other way.
        let pair = &mut pending.pairs[0];
        std::mem::swap(&mut pair.source_side, &mut pair.target_side);
        std::mem::swap(&mut pair.local_edges.get_mut().packed, &mut self.replies[0]);
        (pair.values, pair.merge, pair.target) =
            (Values { op: Op::Replace, ..pair.values }, Merge::Replace, previous);
        pending.kind = ExchangeKind::Reply;
        pending.header = ExchangeHeader::new(pending.kind, [pair.values].into_iter(), ordinal);
        // SAFETY: the replies are not borrowed, and the caller vouches for `previous`.
        unsafe {
            let replies = Staged(pending.header, &raw mut self.replies[1..]);
            pending.flight = self.neighbours.send(&replies, Flow::Eager, false, false)?;
            self.finish(graph, pending)
        }
    }

    /// Leaves each group's previous values in its reply, or those of the local edges on their device.
    ///
    /// # Safety
    /// The exchange's target holds the roots.
    unsafe fn fetch(&mut self, graph: &Graph, pending: &mut Pending) -> Result<()> {
        let Pair { values, target_side, .. } = &pending.pairs[0];
        let combine = Combine::new(values.primitive, values.op)?;
        self.replies.resize_with(target_side.len(), Vec::new);
        for (reply, parts) in self.replies.iter_mut().zip(target_side.iter()) {
            reply.resize(total_bytes(parts), 0);
        }
        if let Pair { target: Place::Device(at), target_side, local_edges, .. } = &pending.pairs[0]
        {
            self.receive_staged(graph, pending)?;
            let Self { stager, staged, replies, .. } = self;
            let local_edges = &mut *local_edges.borrow_mut();
            let previous =
                stager.fetch((at, target_side), &combine, local_edges, staged, replies)?;
            stager.recycle(std::mem::replace(&mut local_edges.scratch, previous));
            return Ok(());
        }
        pending.fetch = Some((combine, &raw mut self.replies[..]));
        let local_edges = &mut *pending.pairs[0].local_edges.borrow_mut();
        // SAFETY: the caller vouches for the roots, and each reply has its group's size.
        let outcome = unsafe {
            let own = local_edges.bring_to_host().map(|own| pending.unpack(0, 0, own));
            self.neighbours.receive(pending.flight, pending, true, |_| ()).and(own)
        };
        self.stager.recycle(local_edges.scratch.take());
        outcome
    }
}

/// # Safety
/// The target is on the host, and holds its side.
#[inline]
unsafe fn merge_local_edges(pair: &Pair) -> Result<()> {
    let local_edges: &mut LocalEdges = &mut pair.local_edges.borrow_mut();
    let body = local_edges.bring_to_host()?;
    // SAFETY: as the caller promises.
    unsafe { pair.merge.packed((pair.target.start(), &pair.target_side[0]), (body, 0), None) };
    Ok(())
}

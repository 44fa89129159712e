//! The steps of a checked exchange, which read and write each array where it lies.

use std::sync::Arc;

use sateen_datatype::{Combine, Op};
use sateen_transport::Result;
use sateen_transport::peer_channel::pack_parts;

use super::{Engine, PendingExchange, Task};
use crate::buffer::Buffer;
use crate::forest::arrays::bytes_of;
use crate::forest::call::{ExchangeHeader, ExchangeKind, Values};
use crate::forest::device::LocalEdges;
use crate::forest::graph::{Compiled, Graph, total_bytes};
use crate::forest::merge::Merge;
use crate::forest::neighbours::{Neighbours, send_bytes};

/// Waits for the pending sends on drop, so that no exchange returns while its source is borrowed.
struct SendGuard<'a>(&'a mut Engine);

impl Drop for SendGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.neighbours.wait_for_sends();
    }
}

impl Engine {
    /// # Safety
    /// Both arrays hold their sides.
    #[inline]
    pub(super) unsafe fn run(
        &mut self,
        graph: &Graph,
        task: &Task,
        source: Buffer,
        target: Buffer,
    ) -> Result<()> {
        if !source.is_on_device() && !target.is_on_device() {
            let ((from, to), source, target) = (task.kind.sides(), source.start, target.start);
            let end = |start: usize, side| start.saturating_add(bytes_of(graph, side, task.values));
            let apart = end(source.addr(), from) <= target.addr()
                || end(target.addr(), to) <= source.addr();
            if task.source[0].is_empty() || apart && task.merge.has_direct_kernel() {
                let borrows = apart || task.may_borrow_in_place(source, target);
                let guard = SendGuard(self);
                // SAFETY: as the caller promises. The direct kernel gets arrays that do not overlap,
                // and nothing writes the borrowed source before the guard is dropped.
                return unsafe {
                    let exchange = (guard.0.send(task, source, borrows)?, task.call());
                    task.merge.direct((target, &task.target[0]), (source, &task.source[0]));
                    guard.0.deliver_to_host(exchange, &task.merge, &[], (target, &task.target))
                };
            }
        }
        // SAFETY: as the caller promises.
        unsafe {
            let (number, mut local_edges) = self.begin(task, source)?;
            let outcome = self.end(number, task, &mut local_edges, target);
            self.recycle(local_edges);
            outcome
        }
    }

    /// # Safety
    /// The source holds its side, and if it `borrows`, does so until the pending sends are complete.
    #[inline]
    unsafe fn send(&mut self, task: &Task, source: *const u8, borrows: bool) -> Result<u64> {
        let call = task.call();
        self.neighbours.send(|i, peer_channel, pending_sends| {
            // SAFETY: as the caller promises.
            unsafe {
                peer_channel.send(
                    call.0,
                    (source, &task.source[i + 1]),
                    borrows.then_some(pending_sends),
                )
            }
        })
    }

    /// Sends, and packs the sources of the edges within this rank.
    ///
    /// # Safety
    /// The source holds its side.
    pub(super) unsafe fn begin(
        &mut self,
        task: &Task,
        source: Buffer,
    ) -> Result<(u64, LocalEdges)> {
        let mut local_edges = LocalEdges::on_host(self.neighbours.spare.pop().unwrap_or_default());
        let (number, packed) = if source.is_on_device() {
            let Self { neighbours, stager, .. } = self;
            let send = |emit: &mut dyn FnMut(&[u8])| stager.read((source, &task.source), emit);
            let number = neighbours.send_as_made(task.call(), send)?;
            (number, stager.keep((source, &task.source), &mut local_edges))
        } else {
            let source = source.start;
            // SAFETY: as the caller promises.
            unsafe {
                (
                    self.send(task, source, false)?,
                    pack_parts(&mut local_edges.packed, source, &task.source[0]),
                )
            }
        };
        packed
            .map(|()| (number, local_edges))
            .map_err(|error| self.give_up(number, task.kind, error))
    }

    #[inline]
    pub(super) fn recycle(&mut self, local_edges: LocalEdges) {
        self.neighbours.spare.push(local_edges.packed);
        self.stager.recycle(local_edges.scratch);
    }

    /// # Safety
    /// The target holds its side.
    #[inline]
    pub(super) unsafe fn end(
        &mut self,
        number: u64,
        task: &Task,
        local_edges: &mut LocalEdges,
        target: Buffer,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            self.deliver((number, task.call()), &task.merge, local_edges, (target, &task.target))
        }
    }

    /// Merges `local_edges`, and then the neighbours' messages.
    ///
    /// # Safety
    /// The target holds `side`.
    #[inline]
    unsafe fn deliver(
        &mut self,
        exchange: (u64, ExchangeHeader),
        merge: &Merge,
        local_edges: &mut LocalEdges,
        (target, side): (Buffer, &Arc<Compiled>),
    ) -> Result<()> {
        if target.is_on_device() {
            let Self { neighbours, pending_exchanges, stager, .. } = self;
            return stager.deliver((target, side), merge.combine(), local_edges, &mut |take| {
                receive(neighbours, pending_exchanges, exchange, side, take)
            });
        }
        let local_edges =
            local_edges.bring_to_host().inspect_err(|_| self.neighbours.discard(exchange.0))?;
        // SAFETY: as the caller promises.
        unsafe { self.deliver_to_host(exchange, merge, local_edges, (target.start, side)) }
    }

    /// # Safety
    /// The target holds `side`.
    #[inline]
    unsafe fn deliver_to_host(
        &mut self,
        exchange: (u64, ExchangeHeader),
        merge: &Merge,
        local_edges: &[u8],
        (target, side): (*mut u8, &Compiled),
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        let merge = |group: usize, body: &[u8], first| unsafe {
            merge.packed((target, &side[group]), (body, first), None)
        };
        merge(0, local_edges, 0);
        receive(&mut self.neighbours, &self.pending_exchanges, exchange, side, merge)
    }

    /// # Safety
    /// `roots` and `previous` hold the roots and the leaves.
    pub(super) unsafe fn end_fetch(
        &mut self,
        number: u64,
        task: &Task,
        local_edges: &mut LocalEdges,
        [roots, previous]: [Buffer; 2],
    ) -> Result<()> {
        // SAFETY: the caller vouches for the roots.
        let mut previous_values =
            unsafe { self.fetch(number, task, local_edges, roots) }.map_err(|error| {
                self.neighbours.discard(number);
                self.neighbours.refuse(ExchangeKind::Reply, task.ordinal, error)
            })?;

        let call = ExchangeHeader::new(
            ExchangeKind::Reply,
            Values { op: Op::Replace, ..task.values },
            task.ordinal,
        );
        let Self { neighbours, replies, .. } = self;
        let number = neighbours
            .send(|i, peer_channel, _| send_bytes(peer_channel, call, &replies[i + 1]))?;
        let previous = (previous, &task.source);
        // SAFETY: the caller vouches for `previous`.
        let outcome = unsafe {
            self.deliver((number, call), &Merge::Replace, &mut previous_values, previous)
        };
        self.replies[0] = previous_values.packed;
        self.stager.recycle(previous_values.scratch);
        outcome
    }

    /// Combines the operands into the roots. The previous values for the neighbours are left in the
    /// replies, and those for the local edges are returned.
    ///
    /// # Safety
    /// `roots` holds the roots.
    unsafe fn fetch(
        &mut self,
        number: u64,
        task: &Task,
        local_edges: &mut LocalEdges,
        roots: Buffer,
    ) -> Result<LocalEdges> {
        let Self { neighbours, pending_exchanges, replies, stager, .. } = self;
        let (exchange, side) = ((number, task.call()), &task.target);
        let combine = Combine::new(task.values.primitive, task.values.op)?;
        replies.resize_with(side.len(), Vec::new);
        for (reply, parts) in replies.iter_mut().zip(side.iter()) {
            reply.resize(total_bytes(parts), 0);
        }
        let scratch = if roots.is_on_device() {
            stager.fetch((roots, side), &combine, local_edges, replies, &mut |take| {
                receive(neighbours, pending_exchanges, exchange, side, take)
            })?
        } else {
            let mut fetch = |group: usize, body: &[u8], first| {
                let reply = Some((replies[group].as_mut_ptr(), &combine));
                // SAFETY: the caller vouches for the roots, and the reply has their size.
                unsafe { task.merge.packed((roots.start, &side[group]), (body, first), reply) }
            };
            fetch(0, local_edges.bring_to_host()?, 0);
            receive(neighbours, pending_exchanges, exchange, side, fetch)?;
            None
        };
        Ok(LocalEdges { packed: std::mem::take(&mut replies[0]), scratch })
    }
}

/// Hands `take` each fragment of the neighbours' data in the order of combining, with its group and
/// the byte at which it begins.
#[inline]
fn receive(
    neighbours: &mut Neighbours,
    pending_exchanges: &[PendingExchange],
    exchange: (u64, ExchangeHeader),
    side: &Compiled,
    mut take: impl FnMut(usize, &[u8], usize),
) -> Result<()> {
    neighbours.receive(
        exchange,
        |number| pending_exchanges.iter().any(|pending| pending.number == number),
        |i| total_bytes(&side[i + 1]),
        |i, body, first| take(i + 1, body, first),
    )
}

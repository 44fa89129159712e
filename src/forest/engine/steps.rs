//! The steps of a checked exchange, which read and write each array where it lies.

use std::sync::Arc;

use sateen_datatype::{Combine, Op};
use sateen_transport::Result;
use sateen_transport::mailbox::pack_parts;

use super::{Engine, Flight, Task};
use crate::forest::arrays::{Array, bytes_of};
use crate::forest::call::{Call, Kind, Values};
use crate::forest::device::Own;
use crate::forest::graph::{Compiled, Graph, total_bytes};
use crate::forest::merge::Merge;
use crate::forest::neighbours::{Neighbours, send_bytes};

/// Calls the loans in however an exchange ends.
struct Lender<'a>(&'a mut Engine);

impl Drop for Lender<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.neighbours.call_in_loans();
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
        source: Array,
        target: Array,
    ) -> Result<()> {
        if source.device.is_none() && target.device.is_none() {
            let ((from, to), source, target) = (task.kind.sides(), source.start, target.start);
            let end = |start: usize, side| start.saturating_add(bytes_of(graph, side, task.values));
            let apart = end(source.addr(), from) <= target.addr()
                || end(target.addr(), to) <= source.addr();
            if task.source[0].is_empty() || apart && task.merge.has_direct_kernel() {
                let lends = apart || task.may_lend_in_place(source, target);
                let lender = Lender(self);
                // SAFETY: as the caller promises. The direct kernel gets arrays that are apart, and
                // nothing writes what is lent before the lender has it back.
                return unsafe {
                    let exchange = (lender.0.send(task, source, lends)?, task.call());
                    task.merge.direct((target, &task.target[0]), (source, &task.source[0]));
                    lender.0.deliver_to_host(exchange, &task.merge, &[], (target, &task.target))
                };
            }
        }
        // SAFETY: as the caller promises.
        unsafe {
            let (number, mut own) = self.begin(task, source)?;
            let outcome = self.end(number, task, &mut own, target);
            self.recycle(own);
            outcome
        }
    }

    /// # Safety
    /// The source holds its side, and if it `lends`, goes on to until the neighbours are settled.
    #[inline]
    unsafe fn send(&mut self, task: &Task, source: *const u8, lends: bool) -> Result<u64> {
        let call = task.call();
        self.neighbours.send(|i, mailbox, loans| {
            // SAFETY: as the caller promises.
            unsafe { mailbox.send(call.0, (source, &task.source[i + 1]), lends.then_some(loans)) }
        })
    }

    /// Sends, and packs the sources of the edges within this rank.
    ///
    /// # Safety
    /// The source holds its side.
    pub(super) unsafe fn begin(&mut self, task: &Task, source: Array) -> Result<(u64, Own)> {
        let mut own = Own::on_host(self.neighbours.spare.pop().unwrap_or_default());
        let (number, packed) = if source.device.is_some() {
            let Self { neighbours, mover, .. } = self;
            let send = |post: &mut dyn FnMut(&[u8])| mover.read((source, &task.source), post);
            let number = neighbours.send_as_made(task.call(), send)?;
            (number, mover.keep((source, &task.source), &mut own))
        } else {
            let source = source.start;
            // SAFETY: as the caller promises.
            unsafe {
                (
                    self.send(task, source, false)?,
                    pack_parts(&mut own.packed, source, &task.source[0]),
                )
            }
        };
        packed.map(|()| (number, own)).map_err(|error| self.give_up(number, task.kind, error))
    }

    #[inline]
    pub(super) fn recycle(&mut self, own: Own) {
        self.neighbours.spare.push(own.packed);
        self.mover.recycle(own.scratch);
    }

    /// # Safety
    /// The target holds its side.
    #[inline]
    pub(super) unsafe fn end(
        &mut self,
        number: u64,
        task: &Task,
        own: &mut Own,
        target: Array,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.deliver((number, task.call()), &task.merge, own, (target, &task.target)) }
    }

    /// Merges `own`, and then the neighbours' messages.
    ///
    /// # Safety
    /// The target holds `side`.
    #[inline]
    unsafe fn deliver(
        &mut self,
        exchange: (u64, Call),
        merge: &Merge,
        own: &mut Own,
        (target, side): (Array, &Arc<Compiled>),
    ) -> Result<()> {
        if target.device.is_some() {
            let Self { neighbours, flights, mover, .. } = self;
            return mover.deliver((target, side), merge.combine(), own, &mut |take| {
                receive(neighbours, flights, exchange, side, take)
            });
        }
        let own = own.bring_to_host().inspect_err(|_| self.neighbours.discard(exchange.0))?;
        // SAFETY: as the caller promises.
        unsafe { self.deliver_to_host(exchange, merge, own, (target.start, side)) }
    }

    /// # Safety
    /// The target holds `side`.
    #[inline]
    unsafe fn deliver_to_host(
        &mut self,
        exchange: (u64, Call),
        merge: &Merge,
        own: &[u8],
        (target, side): (*mut u8, &Compiled),
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        let merge = |group: usize, body: &[u8], first| unsafe {
            merge.packed((target, &side[group]), (body, first), None)
        };
        merge(0, own, 0);
        receive(&mut self.neighbours, &self.flights, exchange, side, merge)
    }

    /// # Safety
    /// `roots` and `previous` hold the roots and the leaves.
    pub(super) unsafe fn end_fetch(
        &mut self,
        number: u64,
        task: &Task,
        own: &mut Own,
        [roots, previous]: [Array; 2],
    ) -> Result<()> {
        // SAFETY: the caller vouches for the roots.
        let mut met = unsafe { self.fetch(number, task, own, roots) }.map_err(|error| {
            self.neighbours.discard(number);
            self.neighbours.refuse(Kind::Reply, task.ordinal, error)
        })?;

        let call = Call::new(Kind::Reply, Values { op: Op::Replace, ..task.values }, task.ordinal);
        let Self { neighbours, replies, .. } = self;
        let number = neighbours.send(|i, mailbox, _| send_bytes(mailbox, call, &replies[i + 1]))?;
        let previous = (previous, &task.source);
        // SAFETY: the caller vouches for `previous`.
        let outcome = unsafe { self.deliver((number, call), &Merge::Replace, &mut met, previous) };
        self.replies[0] = met.packed;
        self.mover.recycle(met.scratch);
        outcome
    }

    /// Combines the operands into the roots. What the neighbours' met is left in the replies, and
    /// what this rank's own met is returned.
    ///
    /// # Safety
    /// `roots` holds the roots.
    unsafe fn fetch(
        &mut self,
        number: u64,
        task: &Task,
        own: &mut Own,
        roots: Array,
    ) -> Result<Own> {
        let Self { neighbours, flights, replies, mover, .. } = self;
        let (exchange, side) = ((number, task.call()), &task.target);
        let combine = Combine::new(task.values.primitive, task.values.op)?;
        replies.resize_with(side.len(), Vec::new);
        for (reply, parts) in replies.iter_mut().zip(side.iter()) {
            reply.resize(total_bytes(parts), 0);
        }
        let scratch = if roots.device.is_some() {
            mover.fetch((roots, side), &combine, own, replies, &mut |take| {
                receive(neighbours, flights, exchange, side, take)
            })?
        } else {
            let mut fetch = |group: usize, body: &[u8], first| {
                let reply = Some((replies[group].as_mut_ptr(), &combine));
                // SAFETY: the caller vouches for the roots, and the reply has their size.
                unsafe { task.merge.packed((roots.start, &side[group]), (body, first), reply) }
            };
            fetch(0, own.bring_to_host()?, 0);
            receive(neighbours, flights, exchange, side, fetch)?;
            None
        };
        Ok(Own { packed: std::mem::take(&mut replies[0]), scratch })
    }
}

/// Hands `take` each piece of the neighbours' data in the order of combining, with its group and
/// the byte at which it begins.
#[inline]
fn receive(
    neighbours: &mut Neighbours,
    flights: &[Flight],
    exchange: (u64, Call),
    side: &Compiled,
    mut take: impl FnMut(usize, &[u8], usize),
) -> Result<()> {
    neighbours.receive(
        exchange,
        |number| flights.iter().any(|flight| flight.number == number),
        |i| total_bytes(&side[i + 1]),
        |i, body, first| take(i + 1, body, first),
    )
}

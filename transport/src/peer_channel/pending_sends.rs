//! Messages whose source is borrowed until the end of an exchange, so that sending and reading take
//! turns. What is under way then stays in the cache, and nothing is copied aside.
//!
//! A rank never sleeps on a slot buffer while it has a slot of another half written, so no neighbour
//! depends on a third.

use std::sync::Arc;
use std::time::Duration;

use super::ChannelMessenger;
use super::slot_buffer::{RING, SlotBuffer};
use super::writer::SlotWriter;
use crate::{Error, OperationId, Result, Runtime};

/// A neighbour may hold up a ring for about a third of the time that packing the rest would take.
const BYTES_A_NANOSECOND: usize = 32;
const MAX_SPIN: Duration = Duration::from_micros(200);

struct PendingSlot {
    peer: usize,
    writer: SlotWriter,
    /// Keeps the slot mapped.
    _slot_buffer: SlotBuffer,
}

impl PendingSlot {
    /// Sends one more fragment if there is room. Returns whether there was.
    fn step(&mut self, runtime: &impl ChannelMessenger, fault: &mut Option<Error>) -> bool {
        let moved = self.writer.step();
        if moved && let Err(error) = runtime.wake_peer(self.peer) {
            fault.get_or_insert(error);
        }
        moved
    }
}

/// What one rank's peer channels have yet to send. Every wait on those peer channels is given it.
pub struct PendingSends<C: ChannelMessenger = Arc<Runtime>> {
    runtime: C,
    slots: Vec<PendingSlot>,
    pub(super) messages: Vec<OperationId>,
    fault: Option<Error>,
}

impl<C: ChannelMessenger> PendingSends<C> {
    /// None yet.
    pub fn new(runtime: &C) -> Self {
        Self { runtime: runtime.clone(), slots: Vec::new(), messages: Vec::new(), fault: None }
    }

    /// Takes over a message that is longer than the ring, and fills that.
    pub(super) fn add_slot(
        &mut self,
        peer: usize,
        slot_buffer: &SlotBuffer,
        mut writer: SlotWriter,
    ) {
        writer.wraps = true;
        let mut pending = PendingSlot { peer, writer, _slot_buffer: slot_buffer.clone() };
        for _ in 0..RING {
            pending.step(&self.runtime, &mut self.fault);
        }
        self.slots.push(pending);
    }

    /// Packs until `ready` gives a value or all is in the slot buffers.
    #[inline]
    pub(super) fn pack_until<T>(&mut self, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        while !self.slots.is_empty() {
            let moved = self.step();
            if let Some(value) = ready() {
                return Some(value);
            }
            if !moved {
                self.await_room(&mut || ready().is_some());
            }
        }
        None
    }

    /// One more fragment of each message that has room. Returns whether any had.
    fn step(&mut self) -> bool {
        let mut moved = false;
        self.slots.retain_mut(|pending| {
            moved |= pending.step(&self.runtime, &mut self.fault);
            pending.writer.left() != 0
        });
        moved
    }

    fn await_room(&mut self, has_work: &mut dyn FnMut() -> bool) {
        let left: usize = self.slots.iter().map(|pending| pending.writer.left()).sum();
        let timeout = Duration::from_nanos((left / BYTES_A_NANOSECOND) as u64).min(MAX_SPIN);
        let has_room = || self.slots.iter().any(|pending| pending.writer.has_room());
        if !self.runtime.spin_for(timeout, || has_room() || has_work()) {
            self.stop_wrapping();
        }
    }

    fn stop_wrapping(&mut self) {
        self.slots.iter_mut().for_each(|pending| pending.writer.wraps = false);
    }

    /// Packs the rest of every slot, before a wait that would not advance them.
    #[inline]
    pub(super) fn pack_all(&mut self) {
        if !self.slots.is_empty() {
            self.stop_wrapping();
            while self.step() {}
        }
    }

    /// Completes every pending send. Even on an error, the sources are free on return.
    #[inline]
    pub fn wait_all(&mut self) -> Result<()> {
        self.pack_until(|| None::<()>);
        let outcome = self.fault.take().map_or(Ok(()), Err);
        self.messages
            .drain(..)
            .map(|operation_id| self.runtime.wait_for_borrowed(operation_id))
            .fold(outcome, Result::and)
    }
}

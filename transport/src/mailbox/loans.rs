//! Messages whose source is lent until the end of an exchange, so that sending and reading take
//! turns. What is under way then stays in the cache, and nothing is copied aside.
//!
//! A rank never sleeps on a tray while it owes part of another, so no neighbour depends on a third.

use std::sync::Arc;
use std::time::Duration;

use super::Courier;
use super::filling::Filling;
use super::tray::{RING, Tray};
use crate::{Error, Node, Result, Ticket};

/// A neighbour may hold up a ring for about a third of the time that packing the rest would take.
const BYTES_A_NANOSECOND: usize = 32;
const MOST_PATIENCE: Duration = Duration::from_micros(200);

struct Owed {
    peer: usize,
    filling: Filling,
    /// Keeps the slot mapped.
    _tray: Tray,
}

impl Owed {
    /// Sends one more piece if there is room. Returns whether there was.
    fn step(&mut self, node: &impl Courier, fault: &mut Option<Error>) -> bool {
        let moved = self.filling.step();
        if moved && let Err(error) = node.wake_peer(self.peer) {
            fault.get_or_insert(error);
        }
        moved
    }
}

/// What one rank's mailboxes have yet to send. Every wait on those mailboxes is given it.
pub struct Loans<C: Courier = Arc<Node>> {
    node: C,
    slots: Vec<Owed>,
    pub(super) letters: Vec<Ticket>,
    fault: Option<Error>,
}

impl<C: Courier> Loans<C> {
    /// None yet.
    pub fn new(node: &C) -> Self {
        Self { node: node.clone(), slots: Vec::new(), letters: Vec::new(), fault: None }
    }

    /// Takes over a message that is longer than the ring, and fills that.
    pub(super) fn add_slot(&mut self, peer: usize, tray: &Tray, mut filling: Filling) {
        filling.circles = true;
        let mut owed = Owed { peer, filling, _tray: tray.clone() };
        for _ in 0..RING {
            owed.step(&self.node, &mut self.fault);
        }
        self.slots.push(owed);
    }

    /// Packs until `ready` gives a value or all is in the trays.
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

    /// One more piece of each message that has room. Returns whether any had.
    fn step(&mut self) -> bool {
        let mut moved = false;
        self.slots.retain_mut(|owed| {
            moved |= owed.step(&self.node, &mut self.fault);
            owed.filling.left() != 0
        });
        moved
    }

    fn await_room(&mut self, has_work: &mut dyn FnMut() -> bool) {
        let left: usize = self.slots.iter().map(|owed| owed.filling.left()).sum();
        let patience = Duration::from_nanos((left / BYTES_A_NANOSECOND) as u64).min(MOST_PATIENCE);
        let has_room = || self.slots.iter().any(|owed| owed.filling.has_room());
        if !self.node.linger_for(patience, || has_room() || has_work()) {
            self.stop_circling();
        }
    }

    fn stop_circling(&mut self) {
        self.slots.iter_mut().for_each(|owed| owed.filling.circles = false);
    }

    /// Packs all that is owed to trays, before a wait that could not look after it.
    #[inline]
    pub(super) fn pack_all(&mut self) {
        if !self.slots.is_empty() {
            self.stop_circling();
            while self.step() {}
        }
    }

    /// Ends every loan. Even on an error, the sources are free on return.
    #[inline]
    pub fn settle(&mut self) -> Result<()> {
        self.pack_until(|| None::<()>);
        let outcome = self.fault.take().map_or(Ok(()), Err);
        self.letters
            .drain(..)
            .map(|ticket| self.node.reclaim_letter(ticket))
            .fold(outcome, Result::and)
    }
}

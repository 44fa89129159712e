//! Progress: takes what the links have, and hands it to the channel or responder that it is for.

use std::collections::hash_map::Entry;

use super::links::{ChannelIo, Route, split_token};
use super::ring_link::Arrived;
use super::{ResponderKey, WorkerState};
use crate::buffer::Incoming;
use crate::fabric::Event;
use crate::log::{log, warn_once};
use crate::message::Kept;
use crate::protocol::{Identity, Responder, Unverified};
use crate::shared::Record;
use crate::target::Link;

/// The most packets taken from one link in a turn, so that a flood starves no other.
const BATCH: usize = 16;

/// How a packet came.
#[derive(Clone, Copy)]
enum Arrival<'a> {
    Ring(usize),
    Fabric(&'a Incoming),
}

impl WorkerState {
    /// One turn over all links. Returns whether anything happened.
    pub(crate) fn progress(&mut self) -> bool {
        if self.has_offers() {
            self.links.rings.accept_offers(&self.peer_table);
        }
        let mut moved = self.poll_rings(BATCH);
        for _ in 0..self.links.copied.len() {
            let Some((channel, slot)) = self.links.copied.pop_front().map(split_token) else {
                break;
            };
            self.with_initiator(channel, |initiator, io| initiator.complete(slot, None, io));
            moved = true;
        }
        moved |= self.poll_fabric();
        for _ in 0..self.busy.len() {
            let index = self.busy.remove(0);
            moved |= self.with_initiator(index, |initiator, io| initiator.retry(io));
        }
        for _ in 0..self.deferring.len() {
            let key = self.deferring.remove(0);
            moved |= self.resume(key);
        }
        moved |= self.advance_messages();
        if self.retirement.is_some() {
            self.advance_retirement();
        }
        if moved {
            self.peer_table.wake_callers();
        }
        moved
    }

    /// The least that lets a message through shared memory advance. A later record may be for a
    /// receive that the caller is about to post, so it takes one from each ring.
    #[inline]
    pub(crate) fn poll_rings_once(&mut self) -> bool {
        let moved = self.poll_rings(1) | self.advance_messages();
        // Whoever sleeps for a message has looked for it under this lock, so this needs no fence.
        if moved && self.peer_table.control_block.has_sleepers() {
            self.peer_table.wake_callers();
        }
        moved
    }

    #[inline]
    pub(super) fn has_offers(&self) -> bool {
        self.context == 0
            && self.links.rings.has_offers(&self.peer_table)
            && self.peer_table.check_open().is_ok()
    }

    #[inline]
    fn poll_rings(&mut self, batch: usize) -> bool {
        let (mut place, mut moved) = (0, false);
        while let Some((index, ring)) = self.links.rings.open.get_mut(place) {
            if ring.has_backlog() {
                moved |= ring.drain_backlog(&mut self.links.pool, &self.peer_table);
            }
            if let Some(record) = ring.pair.peek() {
                let index = *index;
                self.take_records(index, record, batch);
                moved = true;
            }
            place += 1;
        }
        moved
    }

    #[inline]
    fn take_records(&mut self, index: usize, mut record: Record, batch: usize) {
        // Long fragments count for more, so that this rank's own sends get their turns in between.
        let mut left = batch;
        loop {
            left = left.saturating_sub(self.take_record(index, record));
            let ring = &mut self.links.rings[index];
            ring.pair.pop(record);
            if std::mem::take(&mut ring.is_closed) {
                return self.links.rings.remove(index);
            }
            match (left != 0).then(|| ring.pair.peek()).flatten() {
                Some(next) => record = next,
                None => return,
            }
        }
    }

    /// Returns what it counts for in a batch.
    #[inline]
    fn take_record(&mut self, index: usize, record: Record) -> usize {
        let (ring, matcher) = (&mut self.links.rings[index], &mut self.target_state.matcher);
        let arrival = Arrival::Ring(index);
        // SAFETY: it is the next record, which the writer leaves alone until the caller pops it. A slot
        // that the matcher keeps stays where it is.
        unsafe {
            match ring.read(record, &mut self.links.pool) {
                Ok(Arrived::Fragment(envelope, payload)) => {
                    matcher.arrive(ring.rank, &envelope, &*payload, || None);
                    self.heed_matcher();
                }
                Ok(Arrived::FragmentInSlot(envelope, slot)) => {
                    let payload = std::ptr::from_ref::<[u8]>(&slot);
                    let mut slot = Some(slot);
                    matcher
                        .arrive(ring.rank, &envelope, &*payload, || slot.take().map(Kept::in_slot));
                    self.heed_matcher();
                    return BATCH / 4;
                }
                Ok(Arrived::Packet(packet)) => self.serve_ring(&*packet, arrival),
                Ok(Arrived::PacketInSlot(slot)) => self.serve_ring(&slot, arrival),
                Ok(Arrived::JoinedPacket(packet)) => {
                    self.serve_ring(&packet, arrival);
                    self.links.pool.give(packet);
                }
                Ok(Arrived::Piece) => {}
                Err(error) => drop(self.peer_table.fail_self(error)),
            }
        }
        1
    }

    #[inline(never)]
    fn serve_ring(&mut self, packet: &[u8], arrival: Arrival<'_>) {
        self.dispatch(packet, arrival);
        self.peer_table.wake_callers();
        // A caller that only looks for its message leaves the thread asleep, and that knows nothing of this.
        if self.links.watched && self.is_held_up() {
            self.unwatch();
        }
    }

    fn poll_fabric(&mut self) -> bool {
        for turn in 0..BATCH {
            // Asking the provider again costs a system call, which the caller may not need.
            let endpoint =
                self.links.endpoint.as_mut().filter(|endpoint| turn == 0 || endpoint.has_events());
            let Some(event) = endpoint.and_then(|endpoint| endpoint.next_event()) else {
                return turn != 0;
            };
            match event {
                Event::Received(packet) => {
                    self.dispatch(&packet, Arrival::Fabric(&packet));
                    if let Some(endpoint) = &mut self.links.endpoint {
                        endpoint.release(packet);
                    }
                }
                Event::Done { token, buffer } => {
                    let (channel, slot) = split_token(token);
                    self.with_initiator(channel, |initiator, io| {
                        initiator.complete(slot, buffer, io)
                    });
                }
                Event::Failed { address, token, error } => {
                    self.fail_channels_to(address, &error);
                    if let Some((channel, slot)) = token.map(split_token) {
                        self.with_initiator(channel, |initiator, io| {
                            initiator.complete(slot, None, io)
                        });
                    }
                }
            }
        }
        true
    }

    fn dispatch(&mut self, bytes: &[u8], arrival: Arrival<'_>) {
        if self.deliver(bytes, arrival).is_none() {
            log!(info, bytes = bytes.len(), "dropped a message from outside the job");
            warn_once!(
                "rank {} drops messages that lack the job's secret; close its ports to strangers",
                self.peer_table.rank
            );
        }
    }

    /// `None` if the packet lacks its sender's token. It has then changed nothing.
    #[inline]
    fn deliver(&mut self, bytes: &[u8], arrival: Arrival<'_>) -> Option<()> {
        let (link, reply_route, incoming) = match arrival {
            Arrival::Ring(index) => (Link::Ring, Route::Ring(index), None),
            Arrival::Fabric(incoming) => (Link::Fabric, Route::Nowhere, Some(incoming)),
        };
        let packet = Unverified::read(bytes)?;
        let sender = packet.header.sender;
        if packet.header.is_reply() {
            let channel = self.find_channel(sender.rank as usize, link)?;
            let packet = packet.verify(self.channels[channel].token)?;
            self.with_initiator(channel, |initiator, io| initiator.receive(&packet, io));
            return Some(());
        }
        let key = (sender.rank, sender.context, link);
        let (mut packet, (responder, route, _)) = match self.responders.entry(key) {
            Entry::Occupied(known) => (packet.verify(known.get().2)?, known.into_mut()),
            Entry::Vacant(_) if sender.rank as usize >= self.peer_table.size() => return None,
            Entry::Vacant(new) => {
                let rank = self.peer_table.rank as u32;
                let [token, reply] =
                    self.peer_table.secret.tokens(sender.rank, sender.context, rank);
                let identity = Identity { token: reply, rank, context: self.context };
                let packet = packet.verify(token)?;
                let responder = Responder::new(identity, self.peer_table.sizes.on(link));
                (packet, new.insert((responder, reply_route, token)))
            }
        };
        packet.incoming = incoming;
        // A channel's first request says where replies go. No later one is served before it.
        if let (Route::Nowhere, Some(endpoint), false) =
            (*route, &mut self.links.endpoint, packet.name.is_empty())
        {
            match endpoint.connect(packet.name) {
                Ok(address) => *route = Route::Fabric(address),
                Err(error) => drop(self.peer_table.fail_self(error.during("answering a peer"))),
            }
        }
        let (peer_table, counters) = (&*self.peer_table, &*self.counters);
        let mut io =
            ChannelIo { links: &mut self.links, route: *route, channel: 0, peer_table, counters };
        if let Err(error) = responder.receive(&packet, &mut self.target_state, peer_table, &mut io)
        {
            warn_once!("dropped a request from rank {}: {error}", sender.rank);
        }
        self.review_responder(key);
        Some(())
    }

    fn resume(&mut self, key: ResponderKey) -> bool {
        let Some((responder, route, _)) = self.responders.get_mut(&key) else { return false };
        let (peer_table, counters) = (&*self.peer_table, &*self.counters);
        let mut io =
            ChannelIo { links: &mut self.links, route: *route, channel: 0, peer_table, counters };
        let moved = responder.resume(&mut self.target_state, peer_table, &mut io);
        self.review_responder(key);
        moved
    }

    /// After a responder has served requests.
    fn review_responder(&mut self, key: ResponderKey) {
        self.heed_matcher();
        let Some((responder, route, _)) = self.responders.get(&key) else { return };
        if let Some(error) = responder.loss() {
            self.peer_table.fail_self(error.clone());
        }
        if responder.is_deferring() && !self.deferring.contains(&key) {
            self.deferring.push(key);
        }
        if responder.is_closed() {
            // The channel was quiet, so the last reply has found room.
            if let Route::Ring(index) = *route {
                self.links.rings[index].is_closed = true;
            }
            self.responders.remove(&key);
        }
    }
}

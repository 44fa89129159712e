//! Progress: takes what the links have, and hands it to the channel or responder that it is for.

use std::collections::hash_map::Entry;

use super::WorkerState;
use super::links::{ChannelIo, Route, split_token};
use crate::buffer::Incoming;
use crate::fabric::Event;
use crate::log::{log, warn_once};
use crate::protocol::{Identity, Responder, Unverified};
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
            self.links.accept_offers(&self.peer_table);
        }
        let mut moved = false;
        for index in 0..self.links.rings.len() {
            moved |= self.poll_ring(index);
        }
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
        if moved {
            self.peer_table.wake_callers();
        }
        moved
    }

    #[inline]
    pub(super) fn has_offers(&self) -> bool {
        self.context == 0
            && self.links.has_offers(&self.peer_table)
            && self.peer_table.check_open().is_ok()
    }

    fn poll_ring(&mut self, index: usize) -> bool {
        let mut moved = self.links.drain_backlog(index, &self.peer_table);
        for _ in 0..BATCH {
            let Some(packet) = self.links.rings[index].pair.peek() else { break };
            // SAFETY: the writer leaves the packet alone until `pop`, and `dispatch` drops no ring.
            self.dispatch(unsafe { &*packet }, Arrival::Ring(index));
            self.links.rings[index].pair.pop(packet.len());
            moved = true;
        }
        moved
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
        let (mut packet, (responder, route, _)) =
            match self.responders.entry((sender.rank, sender.context, link)) {
                Entry::Occupied(known) => (packet.verify(known.get().2)?, known.into_mut()),
                Entry::Vacant(_) if sender.rank as usize >= self.peer_table.size() => return None,
                Entry::Vacant(new) => {
                    let rank = self.peer_table.rank as u32;
                    let [token, reply] =
                        self.peer_table.secret.tokens(sender.rank, sender.context, rank);
                    let identity = Identity { token: reply, rank, context: self.context };
                    let packet = packet.verify(token)?;
                    let responder = Responder::new(identity, self.peer_table.sizes);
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
        if let Some(abort) = self.target_state.unexpected.abort {
            peer_table.aborted.get_or_init(|| abort);
        }
        if let Some(error) = self.target_state.unexpected.loss().or(responder.loss()) {
            peer_table.fail_self(error.clone());
        }
        Some(())
    }
}

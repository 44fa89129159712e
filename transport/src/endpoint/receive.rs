//! Progress: takes what the links have, and hands it to the channel or session that it is for.

use super::State;
use super::links::{Route, Way, split_token};
use crate::fabric::{Event, Incoming};
use crate::log::{log, warn_once};
use crate::operation::Link;
use crate::protocol::{Message, Session};

/// The most messages taken from one link in a turn, so that a flood starves no other.
const BATCH: usize = 16;

/// How a message came.
#[derive(Clone, Copy)]
enum Arrival<'a> {
    Ring(usize),
    Fabric(&'a Incoming),
}

impl State {
    /// One turn over all links. Returns whether anything happened.
    pub(crate) fn progress(&mut self) -> bool {
        if self.has_offers() {
            self.links.accept_offers(&self.directory);
        }
        let mut moved = false;
        for index in 0..self.links.rings.len() {
            moved |= self.poll_ring(index);
        }
        for _ in 0..self.links.copied.len() {
            let Some((channel, slot)) = self.links.copied.pop_front().map(split_token) else {
                break;
            };
            self.with_origin(channel, |origin, way| origin.complete(slot, None, way));
            moved = true;
        }
        moved |= self.poll_port();
        for _ in 0..self.busy.len() {
            let index = self.busy.remove(0);
            moved |= self.with_origin(index, |origin, way| origin.retry(way));
        }
        if moved {
            self.directory.board.wake();
        }
        moved
    }

    #[inline]
    pub(super) fn has_offers(&self) -> bool {
        self.identity.context == 0
            && self.links.has_offers(&self.directory)
            && self.directory.check_open().is_ok()
    }

    fn poll_ring(&mut self, index: usize) -> bool {
        let mut moved = self.links.drain_backlog(index, &self.directory);
        for _ in 0..BATCH {
            let Some(message) = self.links.rings[index].pair.peek() else { break };
            // SAFETY: the writer leaves the message alone until `pop`, and `dispatch` drops no ring.
            self.dispatch(unsafe { &*message }, Arrival::Ring(index));
            self.links.rings[index].pair.pop(message.len());
            moved = true;
        }
        moved
    }

    fn poll_port(&mut self) -> bool {
        for turn in 0..BATCH {
            // Asking the provider again costs a system call, which the caller may not need.
            let port = self.links.port.as_mut().filter(|port| turn == 0 || port.has_events());
            let Some(event) = port.and_then(|port| port.next_event()) else { return turn != 0 };
            match event {
                Event::Received(message) => {
                    self.dispatch(&message, Arrival::Fabric(&message));
                    self.links
                        .port
                        .iter_mut()
                        .zip([message])
                        .for_each(|(port, message)| port.release(message));
                }
                Event::Done { token, buffer } => {
                    let (channel, slot) = split_token(token);
                    self.with_origin(channel, |origin, way| origin.complete(slot, buffer, way));
                }
                Event::Failed { address, token, error } => {
                    self.fail_channels_to(address, &error);
                    if let Some((channel, slot)) = token.map(split_token) {
                        self.with_origin(channel, |origin, way| origin.complete(slot, None, way));
                    }
                }
            }
        }
        true
    }

    fn dispatch(&mut self, bytes: &[u8], arrival: Arrival<'_>) {
        let message = Message::authenticate(bytes, self.identity.secret);
        let Some(mut message) =
            message.filter(|m| (m.header.sender.rank as usize) < self.directory.size())
        else {
            log!(info, bytes = bytes.len(), "dropped a message from outside the job");
            return warn_once!(
                "rank {} drops messages that lack the job's secret; close its ports to strangers",
                self.identity.rank
            );
        };
        let (link, way_back, holder) = match arrival {
            Arrival::Ring(index) => (Link::Ring, Route::Ring(index), None),
            Arrival::Fabric(incoming) => (Link::Fabric, Route::Nowhere, Some(incoming)),
        };
        message.holder = holder;
        let sender = message.header.sender;
        if message.header.is_reply() {
            if let Some(channel) = self.find_channel(sender.rank as usize, link) {
                self.with_origin(channel, |origin, way| origin.receive(&message, way));
            }
            return;
        }
        let (session, route) = self
            .sessions
            .entry((sender.rank, sender.context, link))
            .or_insert_with(|| (Session::new(self.identity, self.directory.sizes), way_back));
        // A channel's first request says where replies go. No later one is served before it.
        if let (Route::Nowhere, Some(port), false) =
            (*route, &mut self.links.port, message.name.is_empty())
        {
            match port.connect(message.name) {
                Ok(address) => *route = Route::Fabric(address),
                Err(error) => drop(self.directory.resign(error.during("answering a peer"))),
            }
        }
        let (directory, counters) = (&*self.directory, &*self.counters);
        let mut way =
            Way { links: &mut self.links, route: *route, channel: 0, directory, counters };
        if let Err(error) = session.receive(&message, &mut self.owned, directory, &mut way) {
            warn_once!("dropped a request from rank {}: {error}", sender.rank);
        }
        if let Some(error) = self.owned.inbox.loss().or(session.loss()) {
            directory.resign(error.clone());
        }
    }
}

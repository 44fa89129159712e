//! Sending messages, queueing them while the provider is busy, and keeping receives posted.

use super::{Address, Event, FabricEndpoint, Peer};
use crate::buffer::{Buffer, Incoming};
use crate::fabric::operation::Purpose;
use crate::rma::LocalSegment;
use crate::{Error, Result, refuse};
use libfabric_sys as sys;
use std::ptr::null_mut;

const MAX_RECEIVES: usize = 128;

/// A message that the provider has not taken yet.
pub(super) struct Outgoing {
    message: Buffer,
    /// Its last bytes, which are read where they lie, and the token that frees them.
    tail: Option<(LocalSegment, u64)>,
}

impl Outgoing {
    fn token(&self) -> Option<u64> {
        self.tail.map(|(_, token)| token)
    }

    fn bytes(&self) -> usize {
        self.message.len() + self.tail.map_or(0, |(tail, _)| tail.bytes)
    }
}

impl FabricEndpoint {
    /// Sends `message`, now or from a later [`next_event`](Self::next_event), and recycles it.
    ///
    /// A failure comes as [`Event::Failed`] if the provider reports it, which it does not for
    /// injected messages or for a peer that it cannot connect to. Once it has refused a message for
    /// a peer, all later ones fail too.
    pub fn send(&mut self, to: Address, message: Buffer) {
        self.enqueue(to, Outgoing { message, tail: None });
    }

    /// Whether a message may end in the caller's memory at no cost.
    pub(crate) fn takes_tails(&self) -> bool {
        self.is_stream && self.limits.local_segments >= 2 && !self.limits.pins
    }

    /// As [`send`](Self::send), for `message` followed by `tail`. One event with `token` follows.
    ///
    /// # Safety
    /// The endpoint [takes tails](Self::takes_tails), and `tail` stays readable until that event or
    /// the endpoint's end.
    pub(crate) unsafe fn send_with_tail(
        &mut self,
        to: Address,
        message: Buffer,
        tail: LocalSegment,
        token: u64,
    ) {
        self.enqueue(to, Outgoing { message, tail: Some((tail, token)) });
    }

    fn enqueue(&mut self, to: Address, message: Outgoing) {
        let waiting = self.peers.get(to.index()).is_some_and(|peer| !peer.backlog.is_empty());
        let refused = if waiting { Some(message) } else { self.offer(to, message) };
        if let Some(message) = refused {
            self.peers[to.index()].backlog.push_back(message);
            self.sends_in_flight += 1;
            if !waiting {
                self.backlogged.push(to);
            }
        }
    }

    /// Drops what is queued for a dead peer, and stops counting the sends that it will never take.
    /// Returns whether the provider holds any of those.
    pub fn abandon(&mut self, to: Address) -> bool {
        let Some(peer) = self.peers.get_mut(to.index()) else { return false };
        for outgoing in std::mem::take(&mut peer.backlog) {
            self.sends_in_flight -= 1;
            let token = outgoing.token();
            self.end_send(outgoing.message, token);
        }
        self.backlogged.retain(|&address| address != to);
        let before = self.sends_in_flight;
        for purpose in self.operations.in_flight() {
            if let Purpose::Send { to: address, abandoned: abandoned @ false, .. } = purpose
                && *address == to
            {
                *abandoned = true;
                self.sends_in_flight -= 1;
            }
        }
        self.sends_in_flight != before
    }

    pub(super) fn end_send(&mut self, message: Buffer, token: Option<u64>) {
        self.pool.give(message);
        self.events.extend(token.map(|token| Event::Done { token, buffer: None }));
    }

    /// Whether something waits to be offered to the provider again. No descriptor signals when.
    #[inline]
    pub fn has_backlog(&self) -> bool {
        !self.backlogged.is_empty()
    }

    /// Whether something may be waiting for a first connection: to `busy` or to a backlogged peer.
    pub(crate) fn is_connecting(&self, busy: impl Iterator<Item = Address>) -> bool {
        let is_new = |peer: &Peer| !peer.reached && peer.accesses == 0;
        let mut waiting = self.backlogged.iter().copied().chain(busy);
        waiting.any(|to| self.peers.get(to.index()).is_some_and(is_new))
    }

    /// Whether the provider holds nothing for `to`, and yet takes no message for it. That means
    /// that it has no connection, and has not managed to make one.
    pub(crate) fn is_cut_off_from(&mut self, to: Address) -> bool {
        let is_refused = |peer: &Peer| peer.accesses == 0 && !peer.backlog.is_empty();
        self.peers.get(to.index()).is_some_and(is_refused) && !self.holds_a_send_to(to)
    }

    /// Why a message to `to` was lost before the provider had it, if one was.
    pub(crate) fn unsent_to(&self, to: Address) -> Option<&Error> {
        self.peers.get(to.index())?.unsent.as_ref()
    }

    /// The messages that are queued here or whose buffers the provider still holds. An injected
    /// one is not among them, and none is known to have arrived.
    #[inline]
    pub fn sends_in_flight(&self) -> usize {
        self.sends_in_flight
    }

    /// Whether one of [`sends_in_flight`](Self::sends_in_flight) goes to `to`.
    pub(crate) fn is_sending_to(&mut self, to: Address) -> bool {
        self.sends_in_flight != 0
            && (self.peers.get(to.index()).is_some_and(|peer| !peer.backlog.is_empty())
                || self.holds_a_send_to(to))
    }

    fn holds_a_send_to(&mut self, to: Address) -> bool {
        let goes_there = |purpose: &mut Purpose| matches!(*purpose, Purpose::Send { to: address, abandoned: false, .. } if address == to);
        self.operations.in_flight().any(goes_there)
    }

    /// Takes back a received message's buffer. Holding on to one keeps no other from arriving.
    #[inline]
    pub fn release(&mut self, message: Incoming) {
        // The next poll posts it, which keeps that work out of the way of a reply.
        self.pool.give(message.0);
    }

    pub(super) fn retry_backlog(&mut self) {
        let mut place = 0;
        while let Some(&to) = self.backlogged.get(place) {
            match self.peers[to.index()].backlog.pop_front() {
                None => drop(self.backlogged.swap_remove(place)),
                Some(message) => match self.offer(to, message) {
                    None => self.sends_in_flight -= 1,
                    Some(message) => {
                        self.peers[to.index()].backlog.push_front(message);
                        place += 1;
                    }
                },
            }
        }
    }

    /// Hands `message` to the provider, or back to the caller if the provider is busy.
    fn offer(&mut self, to: Address, outgoing: Outgoing) -> Option<Outgoing> {
        let token = outgoing.token();
        let inject = token.is_none() && outgoing.message.len() <= self.limits.inject_bytes;
        // A later message would only show the peer a gap, which it would take for a broken link.
        let unsent = self.unsent_to(to).cloned();
        let posted = unsent.map_or_else(|| self.post_send(to, &outgoing, inject), Err);
        if let Some(peer) = self.peers.get_mut(to.index()) {
            peer.reached |= matches!(posted, Ok(true));
            peer.unsent = peer.unsent.take().or(posted.as_ref().err().cloned());
        }
        match posted {
            Ok(false) => return Some(outgoing),
            Ok(true) if inject => self.pool.give(outgoing.message),
            Ok(true) => {
                let message = outgoing.message;
                self.operations.begin(Purpose::Send { to, message, token, abandoned: false });
                self.sends_in_flight += 1;
            }
            Err(error) => {
                self.pool.give(outgoing.message);
                self.events.push_back(Event::Failed { address: to, token, error });
            }
        }
        None
    }

    fn post_send(&mut self, to: Address, outgoing: &Outgoing, inject: bool) -> Result<bool> {
        let Outgoing { message, tail } = outgoing;
        let (start, bytes) = (message.start().cast(), outgoing.bytes());
        if bytes > self.message_bytes {
            refuse!(
                Argument,
                "a message of {bytes} bytes exceeds the endpoint's {}",
                self.message_bytes
            );
        }
        let raw_endpoint = self.raw_endpoint.as_ptr();
        let addr = self.peer(to)?.native;
        if inject {
            // SAFETY: the provider copies the bytes before it returns.
            return self.raw_endpoint.accepted("fi_inject", unsafe {
                sys::fi_inject(raw_endpoint, start, bytes, addr)
            });
        }
        let descriptor = self.registry.describe(&self.raw_endpoint, message)?;
        let op_context = self.operations.next_context();
        // SAFETY: the context is free, and `offer` keeps it and the buffer until the completion.
        // Whoever gave a tail keeps that as long.
        let code = unsafe {
            (*op_context).local[0] = sys::iovec { iov_base: start, iov_len: message.len() };
            (*op_context).descriptors[0] = descriptor;
            if let Some((tail, _)) = tail {
                (*op_context).local[1] =
                    sys::iovec { iov_base: tail.start.cast(), iov_len: tail.bytes };
                (*op_context).descriptors[1] = null_mut();
            }
            let request = sys::fi_msg {
                msg_iov: (&raw const (*op_context).local).cast(),
                // `opx` takes the list itself for a descriptor.
                desc: if self.limits.pins {
                    (&raw mut (*op_context).descriptors).cast()
                } else {
                    null_mut()
                },
                iov_count: 1 + usize::from(tail.is_some()),
                addr,
                context: op_context.cast(),
                data: 0,
            };
            // Any higher completion level costs an acknowledgement over TCP.
            sys::fi_sendmsg(raw_endpoint, &request, sys::FI_COMPLETION | sys::FI_INJECT_COMPLETE)
        };
        self.raw_endpoint.accepted("fi_sendmsg", code)
    }

    /// Doubles the posted receives, up to a limit. On some providers a long message holds one for
    /// as long as its sender does not poll, so a few stopped senders can hold them all.
    pub(crate) fn add_receives(&mut self) {
        let posted = self.operations.in_flight().filter(|it| matches!(it, Purpose::Receive(_)));
        let (total, (_, depth)) =
            (posted.count() + self.receives_missing, self.raw_endpoint.info.queue_depths());
        self.receives_missing += total.min(MAX_RECEIVES.min(depth).saturating_sub(total));
    }

    /// Replaces the receives that have completed. Without one, a message stalls all behind it.
    pub(super) fn post_receives(&mut self) -> Result<()> {
        while self.receives_missing > 0 {
            let buffer = self.pool.take(self.message_bytes)?;
            let descriptor = self.registry.describe(&self.raw_endpoint, &buffer)?;
            let op_context = self.operations.next_context();
            // SAFETY: the buffer has this room, and is kept with the context until the completion.
            let code = unsafe {
                let (raw_endpoint, start) = (self.raw_endpoint.as_ptr(), buffer.start().cast());
                let (room, anyone) = (self.message_bytes, sys::FI_ADDR_UNSPEC);
                sys::fi_recv(raw_endpoint, start, room, descriptor, anyone, op_context.cast())
            };
            if !self.raw_endpoint.accepted("fi_recv", code)? {
                self.pool.give(buffer);
                break;
            }
            self.operations.begin(Purpose::Receive(buffer));
            self.receives_missing -= 1;
        }
        Ok(())
    }
}

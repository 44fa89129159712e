//! Reading one message, fragment by fragment as it arrives.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::slot_buffer::{FRAGMENT_BYTES, RING, place_of};
use super::{ChannelMessenger, LONG, PeerChannel, PendingSends, UserHeader, make_room};
use crate::protocol::FRAGMENT_ALIGNMENT;
use crate::{Message, Result, Runtime, refuse};

/// A message that has begun to arrive. What is left unread is skipped.
pub struct MessageReader<'a, C: ChannelMessenger = Arc<Runtime>> {
    peer_channel: &'a mut PeerChannel<C>,
    pending_sends: &'a mut PendingSends<C>,
    /// The latest fragment; `None` for a message in the slot buffer.
    message: Option<Message>,
    /// The bytes that have been handed out.
    seen: usize,
    /// The sender's three words.
    pub user_header: UserHeader,
    /// The length of the body.
    pub bytes: usize,
}

impl<'a, C: ChannelMessenger> MessageReader<'a, C> {
    #[inline]
    pub(super) fn new(
        (peer_channel, pending_sends): (&'a mut PeerChannel<C>, &'a mut PendingSends<C>),
        message: Option<Message>,
        user_header: UserHeader,
        bytes: usize,
    ) -> Self {
        Self { peer_channel, pending_sends, message, seen: 0, user_header, bytes }
    }

    /// Waits for the next fragment of the body, and returns it with the byte at which it begins.
    #[inline]
    pub fn next_fragment(&mut self) -> Result<Option<(&[u8], usize)>> {
        let first = self.seen;
        if first == self.bytes {
            return Ok(None);
        }
        let Some(message) = &self.message else {
            self.seen = self.bytes.min(first + FRAGMENT_BYTES);
            return Ok(Some((self.in_slot(first, false)?, first)));
        };
        if message.first != first {
            self.receive_fragment()?;
        }
        let fragment = self.message.as_ref().map_or(&[][..], |message| &message.body);
        self.seen += fragment.len();
        Ok(Some((fragment, first)))
    }

    /// The body, once all of it has arrived. It is asked for in place of the fragments.
    pub fn whole(&mut self) -> Result<&[u8]> {
        if self.message.as_ref().is_some_and(|message| message.body.len() < self.bytes) {
            let mut joined = std::mem::take(&mut self.peer_channel.stage);
            make_room(&mut joined, self.bytes)?;
            while let Some((fragment, _)) = self.next_fragment()? {
                joined.extend_from_slice(fragment);
            }
            self.peer_channel.stage = joined;
            return Ok(&self.peer_channel.stage);
        }
        match self.message {
            Some(ref message) => Ok(&message.body),
            // With nothing consumed, no fragment leaves its own place.
            None => self.in_slot(0, true),
        }
    }

    fn receive_fragment(&mut self) -> Result<()> {
        let PeerChannel { runtime, peer, tag, purpose, .. } = &*self.peer_channel;
        // First, so that its buffer can take a later fragment while it is still in the cache.
        if let Some(message) = self.message.take() {
            runtime.keep_memory(message);
        }
        // After a failure there is nothing more to hand out.
        let due = (std::mem::replace(&mut self.seen, self.bytes), self.bytes);
        let message = self.message.insert(runtime.next_message(*peer, *tag, purpose)?);
        if (message.first, message.total) != due || !due.0.is_multiple_of(FRAGMENT_ALIGNMENT) {
            refuse!(Protocol, "world rank {peer} sent the fragments of a message out of order");
        }
        self.seen = due.0;
        Ok(())
    }

    /// The bytes of a message in the slot buffer from `first` to the end of a fragment, or to the very end
    /// if `whole`, once they are there. All that came before `first` is done with.
    #[inline]
    fn in_slot(&mut self, first: usize, whole: bool) -> Result<&[u8]> {
        let Some(slot_buffer) = &self.peer_channel.incoming else {
            refuse!(Protocol, "a message broke off")
        };
        let (slot_header, body) = slot_buffer.slot(self.peer_channel.read - 1);
        if first != 0 && self.bytes > RING * FRAGMENT_BYTES {
            slot_header.consumed.store((first / FRAGMENT_BYTES) as u32, Release);
        }
        let end = if whole { self.bytes } else { self.bytes.min(first + FRAGMENT_BYTES) };
        self.peer_channel.wait(self.pending_sends, || {
            (slot_header.ready.load(Acquire) >= end as u64).then_some(())
        })?;
        let wrapped = first / FRAGMENT_BYTES < slot_header.wrapped.load(Relaxed) as usize;
        // SAFETY: these bytes are within the slot and written. The peer leaves them alone until we
        // say that they are consumed or our next message frees the slot, and this borrow prevents both.
        Ok(unsafe { std::slice::from_raw_parts(body.add(place_of(first, wrapped)), end - first) })
    }
}

impl<C: ChannelMessenger> Drop for MessageReader<'_, C> {
    #[inline]
    fn drop(&mut self) {
        // As in `send_as_message`: a long protocol message's memory might never be reused.
        if let Some(message) = self.message.take()
            && (message.body.len() <= LONG
                || !self.peer_channel.shared && self.peer_channel.read > 1)
        {
            self.peer_channel.runtime.keep_memory(message);
        }
    }
}

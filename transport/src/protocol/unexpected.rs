//! The unexpected queue: two-sided messages for collectives and forests, kept until they are received.
//!
//! Messages are eager, and the queue takes whatever arrives. Its users bound it, by sending only after
//! hearing back.

use std::collections::VecDeque;
use std::ops::Deref;

use rustc_hash::{FxHashMap, FxHashSet};

use super::wire::{Frame, kind, malformed};
use crate::buffer::{Buffer, Incoming, Pool, View};
use crate::{Error, Result};

/// Four words that travel ahead of a message's body.
pub type MessageHeader = [u64; 4];

/// The header of the close message: a sender's last with a tag.
pub(crate) const CLOSE: MessageHeader = [u64::MAX; 4];

/// The tag of the message that ends the job. Its header begins with the status. Unique ids never get
/// this far, and the tags above it are those of teams that are being founded.
pub(crate) const ABORT_TAG: u64 = u64::MAX >> 1;

/// The fragments of a message begin at multiples of this, so that they split no value or located pair.
pub(crate) const FRAGMENT_ALIGNMENT: usize = 16;

/// A message that has arrived whole, or one fragment of a message that was sent in fragments.
pub struct Message {
    /// The sender's world rank.
    pub sender: usize,
    /// The sender's four words.
    pub header: MessageHeader,
    /// The packed data.
    pub body: Body,
    /// Where `body` begins in the whole message.
    pub(crate) first: usize,
    /// The bytes in the whole message.
    pub(crate) total: usize,
}

impl Message {
    /// A whole message that no link has carried, for simulations.
    pub fn copy_of(sender: usize, header: MessageHeader, bytes: &[u8]) -> Result<Self> {
        let mut body = Pool::default().take(bytes.len())?;
        body.append(bytes.len()).copy_from_slice(bytes);
        Ok(Self { sender, header, body: Body::Copied(body), first: 0, total: bytes.len() })
    }
}

/// The bytes of a message.
pub enum Body {
    /// In a buffer from the unexpected queue's pool.
    Copied(Buffer),
    /// In the packet that brought them.
    InPlace(View),
}

impl Deref for Body {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Copied(buffer) => buffer,
            Self::InPlace(view) => view,
        }
    }
}

#[derive(Default)]
pub(crate) struct UnexpectedQueue {
    /// By tag and sender, oldest first. Empty queues stay, so that steady use allocates nothing.
    queues: FxHashMap<(u64, usize), VecDeque<Message>>,
    /// Tags and senders whose messages nobody will read, until the sender's close message.
    closing: FxHashSet<(u64, usize)>,
    pub(crate) pool: Pool,
    /// Why a message could not be kept. No later one is delivered, since it would be mistaken for the
    /// lost one.
    loss: Option<Error>,
    /// The first rank to have aborted the job, and its status.
    pub(crate) abort: Option<(usize, u8)>,
}

impl UnexpectedQueue {
    /// Room for a message's body.
    fn room_for(&mut self, bytes: usize) -> Result<Buffer> {
        let room = self.loss.clone().map_or_else(|| self.pool.take(bytes), Err);
        room.inspect_err(|error| self.loss = Some(error.clone()))
    }

    #[inline]
    pub(crate) fn loss(&self) -> Option<&Error> {
        self.loss.as_ref()
    }

    pub(super) fn deliver(&mut self, tag: u64, message: Message) {
        let key = (tag, message.sender);
        if tag == ABORT_TAG {
            self.abort.get_or_insert((message.sender, message.header[0] as u8));
        } else if !self.closing.contains(&key) {
            self.queues.entry(key).or_default().push_back(message);
        } else if message.header == CLOSE {
            self.closing.remove(&key);
        }
    }

    /// Discards the messages from `sender` with `tag`, those still to come included.
    pub(crate) fn close(&mut self, tag: u64, sender: usize, close_received: bool) {
        let unread = self.queues.remove(&(tag, sender)).unwrap_or_default();
        if !close_received && unread.back().is_none_or(|last| last.header != CLOSE) {
            self.closing.insert((tag, sender));
        }
    }

    pub(crate) fn take(&mut self, tag: u64, sender: usize) -> Option<Message> {
        self.queues.get_mut(&(tag, sender))?.pop_front()
    }

    /// Takes every message with `tag`, by ascending sender, and forgets the tag.
    pub(crate) fn drain(&mut self, tag: u64) -> Vec<Message> {
        let mut messages: Vec<Message> =
            self.queues.extract_if(|key, _| key.0 == tag).flat_map(|(_, queue)| queue).collect();
        messages.sort_by_key(|message| message.sender);
        messages
    }
}

/// Turns one channel's frames into messages.
#[derive(Default)]
pub(super) struct Reassembly {
    /// A message whose last frame is still to come.
    partial: Option<Buffer>,
}

impl Reassembly {
    /// Takes in a frame. Its payload may stay where it is if that is `incoming`.
    pub(super) fn receive(
        &mut self,
        sender: usize,
        frame: &Frame,
        ([header, _, payload], incoming): ([&[u8]; 3], Option<&Incoming>),
        unexpected: &mut UnexpectedQueue,
    ) -> Result<()> {
        let (first, total) = (frame.first as usize, frame.offset as usize);
        let header = bytemuck::try_pod_read_unaligned(header).ok();
        let within = first.checked_add(payload.len()).is_some_and(|end| end <= total)
            && payload.is_empty() == (total == 0);
        let header = header.filter(|_| within).ok_or_else(|| malformed("a bad message"))?;
        let (body, first) = match (frame.kind, incoming) {
            (kind::MESSAGE_FRAGMENT, Some(incoming)) if unexpected.loss.is_none() => {
                (Body::InPlace(incoming.view(payload)), first)
            }
            (kind::MESSAGE_FRAGMENT, _) => {
                let mut body = unexpected.room_for(payload.len())?;
                body.append(payload.len()).copy_from_slice(payload);
                (Body::Copied(body), first)
            }
            _ => {
                let begun = self.partial.take();
                let body = if first == 0 { Some(unexpected.room_for(total)?) } else { begun };
                let in_turn = |body: &Buffer| body.len() == first && total <= body.capacity();
                let mut body =
                    body.filter(in_turn).ok_or_else(|| malformed("a message out of order"))?;
                body.append(payload.len()).copy_from_slice(payload);
                if body.len() < total {
                    self.partial = Some(body);
                    return Ok(());
                }
                (Body::Copied(body), 0)
            }
        };
        unexpected.deliver(frame.subject, Message { sender, header, body, first, total });
        Ok(())
    }
}

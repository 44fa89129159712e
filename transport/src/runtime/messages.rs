//! Eager two-sided messages between ranks, for collectives and forests. Those from one rank with one
//! tag arrive in the order they were sent.

use std::fmt::Display;

use sateen_datatype::{Layout, Primitive};

use super::{Awaited, CompletionLevel, OperationId, Runtime, Wake};
use crate::protocol::{Body, CLOSE, Message, MessageHeader, OutgoingMessage};
use crate::worker::WorkerState;
use crate::{Error, ErrorKind, Result};

const SENDING: &dyn Display = &"the sending of a message";

impl Runtime {
    /// Sends `source` in fragments, and reads it only as they leave.
    /// Returns whether it borrowed the source and added to `operation_ids`; otherwise nothing is
    /// sent.
    ///
    /// # Safety
    /// The source stays valid until [`wait_for_send`](Self::wait_for_send) returns for the id.
    pub(crate) unsafe fn send_borrowed(
        &self,
        rank: usize,
        (tag, header): (u64, MessageHeader),
        source: (*const u8, &Layout),
        operation_ids: &mut Vec<OperationId>,
    ) -> Result<bool> {
        // A rank with a progress thread never waits for a peer under manual progress to poll.
        if self.has_thread() && !self.peer_table.peers[rank].has_thread {
            return Ok(false);
        }
        let message = OutgoingMessage::new(tag, header, source, false).fragmented();
        self.on_channel_to(rank, |state, channel| {
            // SAFETY: as the caller promises.
            let number = state.with_initiator(channel, |initiator, io| unsafe {
                initiator.send_borrowed(message, io)
            })?;
            operation_ids.push(OperationId { channel, number });
            Ok(true)
        })
    }

    /// Waits until a borrowed message has left. Even on an error, its source is free on return.
    pub(crate) fn wait_for_send(&self, operation_id: OperationId) -> Result<()> {
        self.wait_on_channel(&self.primary, operation_id.channel, SENDING, |initiator| {
            initiator.outcome(operation_id.number)
        })
        .map_err(|error| self.unsent(error))
    }

    /// As [`send`](Self::send), for any message.
    ///
    /// # Safety
    /// Its source is valid during the call.
    pub(crate) unsafe fn start_send(&self, rank: usize, message: OutgoingMessage) -> Result<()> {
        self.on_channel_to(rank, |state, channel| {
            // SAFETY: as the caller promises.
            state.with_initiator(channel, |initiator, io| unsafe { initiator.send(message, io) })
        })
    }

    fn on_channel_to<T>(
        &self,
        rank: usize,
        act: impl FnOnce(&mut WorkerState, usize) -> Result<T>,
    ) -> Result<T> {
        self.peer_table.check_serving()?;
        let link = self.peer_table.link_to(rank);
        self.reach(rank, link).map_err(|error| self.unsent(error))?;
        let mut state = self.primary.lock();
        let channel = state.channel(rank, link);
        let posted = channel.and_then(|channel| act(&mut state, channel));
        self.primary.after_start(&mut state, false);
        posted.map_err(|error| self.unsent(error))
    }

    /// After a local failure to send, this rank leaves the job: the receiver would otherwise wait for
    /// ever, since no message can reach it to say so.
    fn unsent(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::System | ErrorKind::Fabric => self.peer_table.fail_self(error),
            _ => error,
        }
    }

    /// Sends `rank` a message. It never waits: what the credit holds back is copied.
    /// [`flush_messages`](Self::flush_messages) waits for the delivery of a `confirmed` message; any other
    /// costs no acknowledgement.
    pub fn send(
        &self,
        rank: usize,
        (tag, header): (u64, MessageHeader),
        body: &[u8],
        confirmed: bool,
    ) -> Result<()> {
        let layout = Layout::contiguous(Primitive::U8, body.len())?;
        let message = OutgoingMessage::new(tag, header, (body.as_ptr(), &layout), confirmed);
        // SAFETY: the layout is exactly the slice.
        unsafe { self.start_send(rank, message.once()) }
    }

    /// Waits until every confirmed message to `rank` is in its unexpected queue.
    pub fn flush_messages(&self, rank: usize) -> Result<()> {
        self.flush_message_channel(rank, CompletionLevel::Remote).map(drop)
    }

    /// Flushes the channel to `rank`, if there is one, and returns it. A refused put is left for
    /// its own flush to report.
    fn flush_message_channel(&self, rank: usize, level: CompletionLevel) -> Result<Option<usize>> {
        self.check_unforked()?;
        let channel = self.primary.lock().find_channel(rank, self.peer_table.link_to(rank));
        channel.map_or(Ok(()), |channel| {
            self.flush_channel(&self.primary, channel, level, SENDING, |_| Ok(()))
        })?;
        Ok(channel)
    }

    /// Without a progress thread, waits until the messages to `rank` have left this process, so that
    /// the caller may go off and compute. With one, returns at once.
    pub fn flush_messages_local(&self, rank: usize) -> Result<()> {
        if self.has_thread() {
            return Ok(());
        }
        let Some(channel) = self.flush_message_channel(rank, CompletionLevel::Local)? else {
            return Ok(());
        };
        self.wait(
            &self.primary,
            Awaited::new(SENDING, Some(rank)),
            Wake::Polled,
            || (!self.primary.lock().is_sending_on(channel)).then_some(()),
            || self.check_alive(rank),
        )
    }

    /// Waits for the next message from `sender` with `tag`, as part of `call`. Fails if the sender
    /// dies first.
    pub fn receive(&self, sender: usize, tag: u64, call: &dyn Display) -> Result<Message> {
        self.check_unforked()?;
        let watch = || {
            self.check_alive(sender)?;
            let (mut state, link) = (self.primary.lock(), self.peer_table.link_to(sender));
            match state.find_channel(sender, link) {
                Some(channel) => state.initiator(channel).check(),
                None => state.check_fabric(link),
            }
        };
        self.wait(
            &self.primary,
            Awaited::new(call, Some(sender)),
            Wake::Notified,
            || self.primary.lock().target_state().unexpected.take(tag, sender),
            watch,
        )
    }

    /// Takes every message with `tag` that has come, by ascending sender, and frees the tag's state.
    pub fn drain_messages(&self, tag: u64) -> Vec<Message> {
        if self.is_forked() {
            return Vec::new();
        }
        self.primary.lock().target_state().unexpected.drain(tag)
    }

    /// Sends `rank` the last message with `tag`, and discards whatever it sends up to its own last.
    pub(crate) fn close_tag(&self, rank: usize, tag: u64, close_received: bool) -> Result<()> {
        self.primary.lock().target_state().unexpected.close(tag, rank, close_received);
        self.send(rank, (tag, CLOSE), &[], false)
    }

    /// Keeps a message's memory for a later one. Dropping the message frees it instead.
    pub fn recycle(&self, message: Message) {
        if let Body::Copied(buffer) = message.body
            && !self.is_forked()
        {
            self.primary.lock().target_state().unexpected.pool.give(buffer);
        }
    }
}

//! What a peer channel needs from its runtime, so that a model checker can stand in for one.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use sateen_datatype::Layout;

use crate::protocol::OutgoingMessage;
use crate::{Awaited, Message, MessageHeader, OperationId, Result, Runtime, Wake};

/// Protocol messages, waits and wakes, as [`Runtime`] has them. Ranks are world ranks.
pub trait ChannelMessenger: Clone {
    /// Sends `body`, packed. One that `recurs` goes in fragments, and the memory of its copy is kept.
    ///
    /// # Safety
    /// The body is valid for its layout during the call.
    unsafe fn send_message(
        &self,
        peer: usize,
        tag_and_header: (u64, MessageHeader),
        body: (*const u8, &Layout),
        recurs: bool,
    ) -> Result<()>;
    /// Sends `body` in fragments, reads it only as they leave, and adds the send's id to
    /// `operation_ids`. Returns false if it sends nothing.
    ///
    /// # Safety
    /// The body stays valid until [`wait_for_borrowed`](Self::wait_for_borrowed) returns for the id.
    unsafe fn send_message_borrowed(
        &self,
        peer: usize,
        tag_and_header: (u64, MessageHeader),
        body: (*const u8, &Layout),
        operation_ids: &mut Vec<OperationId>,
    ) -> Result<bool>;
    /// Waits until a borrowed body is no longer read.
    fn wait_for_borrowed(&self, operation_id: OperationId) -> Result<()>;
    /// Waits for the next protocol message.
    fn next_message(&self, peer: usize, tag: u64, call: &dyn Display) -> Result<Message>;
    /// Keeps a protocol message's memory for a later one.
    fn keep_memory(&self, message: Message);
    /// Makes sure that protocol messages arrive while the caller is away.
    fn flush_local(&self, peer: usize) -> Result<()>;
    /// Sends the last protocol message with `tag`. Returns false if the job is over.
    fn send_close(&self, peer: usize, tag: u64, close_received: bool) -> bool;
    /// Whether slot buffers can reach `peer`.
    fn is_near(&self, peer: usize) -> bool;
    /// Ends the peer's [`wait_for_peer`](Self::wait_for_peer), if that is ready now.
    fn wake_peer(&self, peer: usize) -> Result<()>;
    /// Waits until `ready` gives a value. Fails if the peer dies first.
    fn wait_for_peer<T>(
        &self,
        peer: usize,
        call: &dyn Display,
        ready: impl FnMut() -> Option<T>,
    ) -> Result<T>;
    /// Spins until `holds` is true, for at most `timeout` and only if no other rank needs the core.
    /// Returns whether it became true.
    fn spin_for(&self, timeout: Duration, holds: impl FnMut() -> bool) -> bool;
}

impl ChannelMessenger for Arc<Runtime> {
    #[inline]
    unsafe fn send_message(
        &self,
        peer: usize,
        tag_and_header: (u64, MessageHeader),
        body: (*const u8, &Layout),
        recurs: bool,
    ) -> Result<()> {
        let message = OutgoingMessage::new(tag_and_header.0, tag_and_header.1, body, false);
        // SAFETY: the caller keeps the body valid during the call.
        unsafe { self.start_send(peer, if recurs { message.fragmented() } else { message.once() }) }
    }

    unsafe fn send_message_borrowed(
        &self,
        peer: usize,
        tag_and_header: (u64, MessageHeader),
        body: (*const u8, &Layout),
        operation_ids: &mut Vec<OperationId>,
    ) -> Result<bool> {
        // SAFETY: as the caller promises.
        unsafe { self.send_borrowed(peer, tag_and_header, body, operation_ids) }
    }

    fn wait_for_borrowed(&self, operation_id: OperationId) -> Result<()> {
        self.wait_for_send(operation_id)
    }

    #[inline]
    fn next_message(&self, peer: usize, tag: u64, call: &dyn Display) -> Result<Message> {
        self.receive(peer, tag, call)
    }

    #[inline]
    fn keep_memory(&self, message: Message) {
        self.recycle(message);
    }

    #[inline]
    fn flush_local(&self, peer: usize) -> Result<()> {
        self.flush_messages_local(peer)
    }

    fn send_close(&self, peer: usize, tag: u64, close_received: bool) -> bool {
        let open = self.check_open().is_ok();
        // The peer may be dead.
        let _ = open.then(|| self.close_tag(peer, tag, close_received));
        open
    }

    fn is_near(&self, peer: usize) -> bool {
        self.shares_memory_with(peer)
    }

    #[inline]
    fn wake_peer(&self, peer: usize) -> Result<()> {
        self.wake(peer)
    }

    #[inline]
    fn wait_for_peer<T>(
        &self,
        peer: usize,
        call: &dyn Display,
        ready: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        self.wait_until(Awaited::new(call, Some(peer)), Wake::Notified, ready, || {
            self.check_alive(peer)
        })
    }

    fn spin_for(&self, timeout: Duration, holds: impl FnMut() -> bool) -> bool {
        self.spin_until(timeout, holds)
    }
}

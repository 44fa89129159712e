//! Progress: turning completions into events, and sleeping when there are none.

use super::{Address, FabricEndpoint};
use crate::Error;
use crate::buffer::{Buffer, Incoming};
use crate::fabric::completions::Polled;
use crate::fabric::operation::Purpose;
use crate::log::log;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::fd::RawFd;

/// The completions read at once. On TCP each read costs a system call.
const BATCH: usize = 64;
/// A closing endpoint polls until so many polls in a row find nothing, or peers prove to keep sending.
const QUIET_POLLS: usize = 16;
const MAX_DRAIN_POLLS: usize = 1 << 12;

/// Something that the endpoint's owner must act on.
pub enum Event {
    /// A message arrived, from anyone who knows the endpoint's name.
    Received(Incoming),
    /// A write or atomic has been applied at the target, a read has filled its segments, or a
    /// message no longer needs its tail.
    Done {
        /// The operation's token.
        token: u64,
        /// A pooled transfer's buffer, or an atomic's with the results in its last third.
        buffer: Option<Buffer>,
    },
    /// An operation failed, and may have been applied in part.
    Failed {
        /// Its target.
        address: Address,
        /// Its token; a message with no tail has none.
        token: Option<u64>,
        /// The cause.
        error: Error,
    },
}

impl FabricEndpoint {
    /// The next event, after driving the provider if none is waiting. Never blocks.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        if self.events.is_empty() {
            self.progress();
        }
        self.events.pop_front()
    }

    /// Takes back the buffers of messages that a socket has copied, so that the next is packed into
    /// memory that is still in the cache. Any events wait for [`next_event`](Self::next_event).
    pub(crate) fn reclaim(&mut self) {
        if self.is_stream && self.events.is_empty() {
            self.progress();
        }
    }

    /// Whether [`next_event`](Self::next_event) has one to give without asking the provider.
    #[inline]
    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// The descriptor to poll for reading after [`may_sleep`](Self::may_sleep), if there is one.
    /// It belongs to the endpoint.
    pub fn wait_fd(&self) -> Option<RawFd> {
        self.raw_endpoint.wait_fd()
    }

    /// Whether no event is pending and the next will wake [`wait_fd`](Self::wait_fd); never true
    /// without a descriptor. Sleep only briefly while the endpoint needs polling.
    pub fn may_sleep(&mut self) -> bool {
        self.replace_receives();
        self.events.is_empty() && self.raw_endpoint.completions().try_wait()
    }

    /// Whether it has work that no descriptor will signal.
    pub(crate) fn needs_polling(&self) -> bool {
        let is_sending =
            || self.sends_in_flight != 0 || self.peers.iter().any(|it| it.accesses != 0);
        self.has_backlog() || self.resends_on_timers && is_sending()
    }

    /// Periodic maintenance: work that can wait for a second or so.
    pub(crate) fn maintain(&mut self) {
        self.raw_endpoint.discard_events();
        self.pool.maintain();
        self.registry.unpin_unmapped(&self.raw_endpoint);
    }

    /// Reads and drops what has arrived.
    pub(super) fn drain(&mut self) {
        (0..self.peers.len()).for_each(|peer| _ = self.abandon(Address(peer as u32)));
        // A poll that gives no event may still have taken messages of the provider's own.
        let mut idle_polls = 0;
        for _ in 0..MAX_DRAIN_POLLS {
            match self.next_event() {
                None if idle_polls == QUIET_POLLS => break,
                None => idle_polls += 1,
                Some(_) => idle_polls = 0,
            }
        }
    }

    /// Why the endpoint can no longer receive, if that is so. No event reports it, and none may ever
    /// come again.
    pub fn fault(&self) -> Option<&Error> {
        self.queue_fault.as_ref().or(self.receive_fault.as_ref())
    }

    fn progress(&mut self) {
        let mut entries = [MaybeUninit::uninit(); BATCH];
        loop {
            self.replace_receives();
            let drained = match self.raw_endpoint.completions().poll(&mut entries) {
                Polled::Completed(entries) => {
                    for entry in entries.iter().filter(|entry| !entry.op_context.is_null()) {
                        // SAFETY: a success carries the context that it was posted with.
                        if let Some(purpose) = unsafe { self.operations.end(entry.op_context) } {
                            self.succeed(purpose, entry.len);
                        }
                    }
                    entries.len() < BATCH
                }
                Polled::Failed { context, code } => {
                    let ours = self.operations.contains(context);
                    // SAFETY: just checked, and a failure returns the context too.
                    let purpose = if ours { unsafe { self.operations.end(context) } } else { None };
                    self.fail(purpose, code);
                    false
                }
                Polled::Broken(code) => {
                    let library = self.raw_endpoint.library();
                    self.queue_fault.get_or_insert_with(|| library.error("fi_cq_read", code));
                    true
                }
            };
            if drained || self.has_events() {
                break;
            }
        }
        if self.has_backlog() {
            self.retry_backlog();
        }
    }

    #[inline]
    fn replace_receives(&mut self) {
        match self.post_receives() {
            Ok(()) => self.receive_fault = None,
            Err(error) => self.note_unposted(error),
        }
    }

    /// The receives that remain go on working, and the next poll tries again.
    #[cold]
    fn note_unposted(&mut self, error: Error) {
        if self.receive_fault.is_none() {
            log!(info, "cannot post a receive: {error}");
        }
        let some_remain = self.operations.in_flight().any(|it| matches!(it, Purpose::Receive(_)));
        self.receive_fault = (!some_remain).then_some(error);
    }

    fn succeed(&mut self, purpose: Purpose, received_bytes: usize) {
        self.count_end(&purpose);
        match purpose {
            Purpose::Receive(mut buffer) => {
                buffer.append(received_bytes.min(self.message_bytes));
                self.events.push_back(Event::Received(Incoming(buffer)));
            }
            Purpose::Send { message, token, .. } => self.end_send(message, token),
            Purpose::Access { token, buffer, .. } => {
                self.events.push_back(Event::Done { token, buffer })
            }
        }
    }

    #[cold]
    fn fail(&mut self, purpose: Option<Purpose>, code: c_int) {
        let library = self.raw_endpoint.library();
        let Some(purpose) = purpose else {
            return log!(debug, "{}", library.error("an injected or incoming operation", code));
        };
        self.count_end(&purpose);
        let (address, token, buffer, what) = match purpose {
            // Its sender is unknown: one that died in mid-message, or a stranger.
            Purpose::Receive(buffer) => {
                self.pool.give(buffer);
                return log!(debug, "{}", library.error("a receive", code));
            }
            Purpose::Send { to, message, token, .. } => (to, token, Some(message), "a send"),
            Purpose::Access { to, token, buffer, .. } => {
                (to, Some(token), buffer, "a remote access")
            }
        };
        if let Some(buffer) = buffer {
            self.pool.give(buffer);
        }
        self.events.push_back(Event::Failed { address, token, error: library.error(what, code) });
    }

    fn count_end(&mut self, purpose: &Purpose) {
        match *purpose {
            Purpose::Receive(_) => self.receives_missing += 1,
            Purpose::Send { abandoned, .. } => self.sends_in_flight -= usize::from(!abandoned),
            Purpose::Access { to, ref buffer, registration, .. } => {
                self.peers[to.index()].accesses -= 1;
                self.pooled_bytes -= buffer.as_ref().map_or(0, Buffer::capacity);
                self.deregister(registration);
            }
        }
    }
}

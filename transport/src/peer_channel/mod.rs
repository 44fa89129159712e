//! Peer channels: ordered messages both ways between two ranks, packed straight to where they are read.
//!
//! Between ranks that share memory, a message is packed into a slot of a `SlotBuffer`. One that finds
//! no slot large enough, or none free, goes as a *protocol message* (a [`Message`] of the packed
//! protocol), with the offer of a larger slot buffer. So a sender never waits. Every message says how
//! many its sender has read, which frees their slots. Across the fabric all are protocol messages, sent
//! eagerly, whose fragments are read in the buffers that received them. A sender that goes on to
//! receive may leave long messages to its [`PendingSends`].

mod messenger;
mod pending_sends;
mod reader;
mod slot_buffer;
mod store_tuner;
mod writer;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sateen_datatype::{Layout, Primitive, raw};

use crate::protocol::CLOSE;
use crate::shared::FileHandle;
use crate::{Error, ErrorKind, Message, MessageHeader, Result, Runtime, refuse};
pub use messenger::ChannelMessenger;
pub use pending_sends::PendingSends;
pub use reader::MessageReader;
use slot_buffer::{Capacity, SlotBuffer};
pub(crate) use slot_buffer::{FRAGMENT_BYTES, RING};
use writer::SlotWriter;
pub use writer::parts_within;

/// Three words that travel ahead of a message's body.
pub type UserHeader = [u64; 3];

/// In place of the count of messages read: this protocol message offers a slot buffer.
const OFFER: u64 = u64::MAX - 1;
/// The memory of a longer protocol message is kept only if more like it are expected.
const LONG: usize = 1 << 20;
/// A shorter message is sent at once, as it would gain nothing from borrowing its source.
pub const MIN_BORROWED_BYTES: usize = 32 << 10;

/// One rank's end of a pair's messages under one tag. Dropping it tells the other end.
pub struct PeerChannel<C: ChannelMessenger = Arc<Runtime>> {
    runtime: C,
    peer: usize,
    tag: u64,
    shared: bool,
    sent: u64,
    read: u64,
    /// How many of ours the peer had read when it sent the last message that we read.
    credit: u64,
    outgoing: Option<SlotBuffer>,
    /// Whether the peer has mapped `outgoing`.
    taken_up: bool,
    incoming: Option<SlotBuffer>,
    /// Joins the parts of a protocol message, or the fragments of one.
    stage: Vec<u8>,
    /// Whether protocol messages may still be in this process.
    posted: bool,
    peer_closed: bool,
    /// What a stuck wait on it reports.
    pub purpose: Purpose,
}

/// The call that a peer channel is reading for.
#[derive(Clone, Copy, Default)]
pub struct Purpose {
    /// The tag of the forest's team.
    pub team: u64,
    /// The forest's number in that team.
    pub forest: u64,
    /// The name of the exchange.
    pub exchange: &'static str,
}

impl std::fmt::Display for Purpose {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "forest {}'s {}{}", self.forest, self.exchange, crate::OfTeam(self.team))
    }
}

impl<C: ChannelMessenger> PeerChannel<C> {
    /// This rank's end towards the world rank `peer`. Nothing else uses `tag` between the two.
    pub fn new(runtime: &C, peer: usize, tag: u64) -> Self {
        Self {
            runtime: runtime.clone(),
            peer,
            tag,
            shared: runtime.is_near(peer),
            sent: 0,
            read: 0,
            credit: 0,
            outgoing: None,
            taken_up: false,
            incoming: None,
            stage: Vec::new(),
            posted: false,
            peer_closed: false,
            purpose: Purpose::default(),
        }
    }

    /// The number of messages received so far.
    #[inline]
    pub fn read(&self) -> u64 {
        self.read
    }

    /// Sends the `parts` at `source`, which have one type, packed one after another. It never waits.
    /// With `pending_sends`, a long message is left to them to finish.
    ///
    /// # Safety
    /// The source is valid for every part during the call. With `pending_sends`, it and the parts stay so
    /// until those sends are complete.
    #[inline]
    pub unsafe fn send(
        &mut self,
        user_header: UserHeader,
        (source, parts): (*const u8, &[Layout]),
        pending_sends: Option<&mut PendingSends<C>>,
    ) -> Result<()> {
        let (number, header) =
            (self.sent, [user_header[0], user_header[1], user_header[2], self.read]);
        self.sent += 1;
        let needed = Capacity {
            slots: self.sent.saturating_sub(self.credit) as usize,
            bytes: parts.iter().map(Layout::bytes).sum(),
        };
        let fits = |slot_buffer: &&SlotBuffer| {
            needed.slots <= slot_buffer.capacity.slots && needed.bytes <= slot_buffer.capacity.bytes
        };
        let slot_buffer = self.outgoing.as_ref().filter(fits);
        self.taken_up = self.taken_up || slot_buffer.is_some_and(SlotBuffer::was_taken_up);
        let Some(slot_buffer) = slot_buffer.filter(|_| self.taken_up) else {
            // SAFETY: as the caller promises.
            return unsafe { self.send_as_message(header, (source, parts), needed, pending_sends) };
        };

        // SAFETY: the caller vouches for the source. The slot holds all the parts, and the credit
        // shows that the peer has read its last message.
        let mut writer = unsafe {
            SlotWriter::new(slot_buffer, (number, header), (source, parts), needed.bytes)
        };
        if let Some(pending_sends) = pending_sends.filter(|_| needed.bytes > RING * FRAGMENT_BYTES)
        {
            pending_sends.add_slot(self.peer, slot_buffer, writer);
            return Ok(());
        }
        loop {
            writer.step();
            self.runtime.wake_peer(self.peer)?;
            if writer.left() == 0 {
                return Ok(());
            }
        }
    }

    /// # Safety
    /// As [`send`](Self::send).
    unsafe fn send_as_message(
        &mut self,
        header: MessageHeader,
        (source, parts): (*const u8, &[Layout]),
        needed: Capacity,
        pending_sends: Option<&mut PendingSends<C>>,
    ) -> Result<()> {
        self.posted = true;
        if self.shared {
            self.bypass_slots(needed)?;
        } else if let (Some(pending_sends), [whole], MIN_BORROWED_BYTES..) =
            (pending_sends, parts, needed.bytes)
        {
            let (tag_and_header, operation_ids) = ((self.tag, header), &mut pending_sends.messages);
            // SAFETY: the caller keeps the source until the pending sends are complete.
            if unsafe {
                self.runtime.send_message_borrowed(
                    self.peer,
                    tag_and_header,
                    (source, whole),
                    operation_ids,
                )
            }? {
                return Ok(());
            }
        }
        let staged;
        let body = if let [whole] = parts {
            (source, whole)
        } else {
            // SAFETY: as the caller promises.
            unsafe { pack_parts(&mut self.stage, source, parts) }?;
            staged = Layout::contiguous(Primitive::U8, self.stage.len())?;
            (self.stage.as_ptr(), &staged)
        };
        // A slot buffer takes over on shared memory, and a first message may be the only one.
        let once = needed.bytes > LONG && (self.shared || self.sent == 1);
        // SAFETY: the body is the caller's source, or the whole stage.
        let posted =
            unsafe { self.runtime.send_message(self.peer, (self.tag, header), body, !once) };
        if once {
            self.stage = Vec::new();
        }
        posted
    }

    /// Announces that the last message is a protocol message, and offers a larger slot buffer if that
    /// would help.
    #[cold]
    fn bypass_slots(&mut self, needed: Capacity) -> Result<()> {
        if let Some(slot_buffer) = &self.outgoing {
            slot_buffer.bypass(self.sent);
        }
        let old =
            self.outgoing.as_ref().map_or(Capacity::default(), |slot_buffer| slot_buffer.capacity);
        let capacity = old.grown_for(needed);
        if let Some((slot_buffer, handle)) =
            (capacity != old).then(|| SlotBuffer::create(capacity)).flatten()
        {
            (self.outgoing, self.taken_up) = (Some(slot_buffer), false);
            let offer = (self.tag, [capacity.slots as u64, capacity.bytes as u64, 0, OFFER]);
            let layout = Layout::contiguous(Primitive::U8, size_of_val(&handle))?;
            let body = (bytemuck::bytes_of(&handle).as_ptr(), &layout);
            // SAFETY: the layout is exactly the handle.
            unsafe { self.runtime.send_message(self.peer, offer, body, false) }?;
        }
        self.runtime.wake_peer(self.peer)
    }

    /// Waits for the next message to begin. Fails if the peer dies or drops its end first.
    #[inline]
    pub fn receive<'a>(
        &'a mut self,
        pending_sends: &'a mut PendingSends<C>,
    ) -> Result<MessageReader<'a, C>> {
        let number = self.read;
        let in_slot = match &self.incoming {
            Some(slot_buffer) => self.wait(pending_sends, || slot_buffer.holds(number))?,
            None => false,
        };
        let message = if in_slot { None } else { Some(self.receive_message(pending_sends)?) };
        let (header, bytes) = match (&message, &self.incoming) {
            (Some(message), _) => (message.header, message.total),
            (None, slot_buffer) => slot_buffer.as_ref().map_or(([0; 4], 0), |slot_buffer| {
                let slot_header = slot_buffer.slot(number).0;
                let bytes =
                    (slot_header.bytes.load(Relaxed) as usize).min(slot_buffer.capacity.bytes);
                (slot_header.header.each_ref().map(|word| word.load(Relaxed)), bytes)
            }),
        };
        let [user_header @ .., credit] = header;
        (self.read, self.credit) = (number + 1, credit);
        Ok(MessageReader::new((self, pending_sends), message, user_header, bytes))
    }

    fn receive_message(&mut self, pending_sends: &mut PendingSends<C>) -> Result<Message> {
        pending_sends.pack_all();
        while !self.peer_closed {
            let message = self.runtime.next_message(self.peer, self.tag, &self.purpose)?;
            match message.header {
                CLOSE => self.peer_closed = true,
                [slots, bytes, _, OFFER] => {
                    let capacity = Capacity { slots: slots as usize, bytes: bytes as usize };
                    let handle = bytemuck::try_pod_read_unaligned::<FileHandle>(&message.body);
                    self.incoming =
                        handle.ok().and_then(|handle| SlotBuffer::open(&handle, capacity));
                }
                _ if message.first == 0 => return Ok(message),
                // The rest of a message that was left unread.
                _ => {}
            }
            self.runtime.keep_memory(message);
        }
        refuse!(Closed, "world rank {} has freed its end", self.peer)
    }

    #[inline]
    fn wait<T>(
        &self,
        pending_sends: &mut PendingSends<C>,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        pending_sends
            .pack_until(&mut ready)
            .map_or_else(|| self.runtime.wait_for_peer(self.peer, &self.purpose, ready), Ok)
    }

    /// Makes sure that what was sent will arrive while the caller is away computing.
    #[inline]
    pub fn flush_local(&mut self) -> Result<()> {
        if std::mem::take(&mut self.posted) { self.runtime.flush_local(self.peer) } else { Ok(()) }
    }
}

#[cfg(test)]
impl<C: ChannelMessenger> PeerChannel<C> {
    pub(crate) fn messenger(&self) -> &C {
        &self.runtime
    }
}

impl<C: ChannelMessenger> Drop for PeerChannel<C> {
    fn drop(&mut self) {
        if self.runtime.send_close(self.peer, self.tag, self.peer_closed)
            && let Some(slot_buffer) = &self.outgoing
        {
            slot_buffer.bypass(u64::MAX);
            // The peer may be dead.
            let _ = self.runtime.wake_peer(self.peer);
        }
    }
}

/// Makes `packed` the `parts` at `source`, one after another.
///
/// # Safety
/// The source is valid for every part.
pub unsafe fn pack_parts(packed: &mut Vec<u8>, source: *const u8, parts: &[Layout]) -> Result<()> {
    make_room(packed, parts.iter().map(Layout::bytes).sum())?;
    for part in parts {
        // SAFETY: the caller vouches for the source, and there is room for every part.
        unsafe {
            raw::pack(packed.as_mut_ptr().add(packed.len()), source, part, 0..part.elements());
            packed.set_len(packed.len() + part.bytes());
        }
    }
    Ok(())
}

/// Empties `stage`, and lets it hold `bytes`.
fn make_room(stage: &mut Vec<u8>, bytes: usize) -> Result<()> {
    stage.clear();
    stage.try_reserve(bytes).map_err(|_| {
        Error::new(ErrorKind::System, format_args!("cannot allocate {bytes} bytes to pack into"))
    })
}

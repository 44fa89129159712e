//! Mailboxes: ordered messages both ways between two ranks, packed straight to where they are read.
//!
//! Between ranks that share memory, a message is packed into a slot of a `Tray`. One that finds no
//! slot large enough, or none free, goes as a letter and brings the offer of a larger tray. So a
//! sender never waits. Every message says how many its sender has read, which frees their slots.
//! Across the fabric all messages are letters, whose pieces are read in the buffers that received them.
//! A sender that stays to read may leave long messages to its [`Loans`].

mod courier;
mod filling;
mod loans;
mod parcel;
mod stores;
mod tray;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sateen_datatype::{Layout, Primitive, raw};

use crate::protocol::FAREWELL;
use crate::shared::FileHandle;
use crate::{Envelope, Error, ErrorKind, Letter, Node, Result, refuse};
pub use courier::Courier;
use filling::Filling;
pub use filling::parts_within;
pub use loans::Loans;
pub use parcel::Parcel;
pub(crate) use tray::{PIECE, RING};
use tray::{Room, Tray};

/// Three words that travel ahead of a message's body.
pub type Label = [u64; 3];

/// In place of the count of messages read: this letter offers a tray.
const OFFER: u64 = u64::MAX - 1;
/// The memory of a longer letter is kept only if more like it are expected.
const LONG: usize = 1 << 20;
/// A shorter message is sent at once, as it would gain nothing from a loan.
pub const LEAST_LENT: usize = 32 << 10;

/// One rank's end of a pair's messages under one tag. Dropping it tells the other end.
pub struct Mailbox<C: Courier = Arc<Node>> {
    node: C,
    peer: usize,
    tag: u64,
    shared: bool,
    sent: u64,
    read: u64,
    /// How many of ours the peer had read when it sent the last message that we read.
    credit: u64,
    outgoing: Option<Tray>,
    /// Whether the peer has mapped `outgoing`.
    taken_up: bool,
    incoming: Option<Tray>,
    /// Joins the parts of a letter, or the pieces of one.
    stage: Vec<u8>,
    /// Whether letters may still be in this process.
    posted: bool,
    peer_closed: bool,
}

impl<C: Courier> Mailbox<C> {
    /// This rank's end towards the world rank `peer`. Nothing else uses `tag` between the two.
    pub fn new(node: &C, peer: usize, tag: u64) -> Self {
        Self {
            node: node.clone(),
            peer,
            tag,
            shared: node.is_near(peer),
            sent: 0,
            read: 0,
            credit: 0,
            outgoing: None,
            taken_up: false,
            incoming: None,
            stage: Vec::new(),
            posted: false,
            peer_closed: false,
        }
    }

    /// The number of messages received so far.
    #[inline]
    pub fn read(&self) -> u64 {
        self.read
    }

    /// Sends the `parts` at `source`, which have one type, packed one after another. It never waits.
    /// With `loans`, a long message is left to them to finish.
    ///
    /// # Safety
    /// The source is valid for every part during the call. With `loans`, it and the parts stay so
    /// until they are settled.
    #[inline]
    pub unsafe fn send(
        &mut self,
        label: Label,
        (source, parts): (*const u8, &[Layout]),
        loans: Option<&mut Loans<C>>,
    ) -> Result<()> {
        let (number, envelope) = (self.sent, [label[0], label[1], label[2], self.read]);
        self.sent += 1;
        let needed = Room {
            slots: self.sent.saturating_sub(self.credit) as usize,
            bytes: parts.iter().map(Layout::bytes).sum(),
        };
        let fits =
            |tray: &&Tray| needed.slots <= tray.room.slots && needed.bytes <= tray.room.bytes;
        let tray = self.outgoing.as_ref().filter(fits);
        self.taken_up = self.taken_up || tray.is_some_and(Tray::was_taken_up);
        let Some(tray) = tray.filter(|_| self.taken_up) else {
            // SAFETY: as the caller promises.
            return unsafe { self.post(envelope, (source, parts), needed, loans) };
        };

        // SAFETY: the caller vouches for the source. The slot holds all the parts, and the credit
        // shows that the peer has read its last message.
        let mut filling =
            unsafe { Filling::new(tray, (number, envelope), (source, parts), needed.bytes) };
        if let Some(loans) = loans.filter(|_| needed.bytes > RING * PIECE) {
            loans.add_slot(self.peer, tray, filling);
            return Ok(());
        }
        loop {
            filling.step();
            self.node.wake_peer(self.peer)?;
            if filling.left() == 0 {
                return Ok(());
            }
        }
    }

    /// # Safety
    /// As [`send`](Self::send).
    unsafe fn post(
        &mut self,
        envelope: Envelope,
        (source, parts): (*const u8, &[Layout]),
        needed: Room,
        loans: Option<&mut Loans<C>>,
    ) -> Result<()> {
        self.posted = true;
        if self.shared {
            self.bypass_tray(needed)?;
        } else if let (Some(loans), [whole], LEAST_LENT..) = (loans, parts, needed.bytes) {
            let (label, tickets) = ((self.tag, envelope), &mut loans.letters);
            // SAFETY: the caller keeps the source until the loans are settled.
            if unsafe { self.node.lend_letter(self.peer, label, (source, whole), tickets) }? {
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
        // A tray takes over on shared memory, and a first message may be the only one.
        let once = needed.bytes > LONG && (self.shared || self.sent == 1);
        // SAFETY: the body is the caller's source, or the whole stage.
        let posted = unsafe { self.node.send_letter(self.peer, (self.tag, envelope), body, !once) };
        if once {
            self.stage = Vec::new();
        }
        posted
    }

    /// Announces that the last message is a letter, and offers a larger tray if that would help.
    #[cold]
    fn bypass_tray(&mut self, needed: Room) -> Result<()> {
        self.outgoing.iter().for_each(|tray| tray.bypass(self.sent));
        let old = self.outgoing.as_ref().map_or(Room::default(), |tray| tray.room);
        let room = old.grown_for(needed);
        if let Some((tray, handle)) = (room != old).then(|| Tray::create(room)).flatten() {
            (self.outgoing, self.taken_up) = (Some(tray), false);
            let offer = (self.tag, [room.slots as u64, room.bytes as u64, 0, OFFER]);
            let layout = Layout::contiguous(Primitive::U8, size_of_val(&handle))?;
            let body = (bytemuck::bytes_of(&handle).as_ptr(), &layout);
            // SAFETY: the layout is exactly the handle.
            unsafe { self.node.send_letter(self.peer, offer, body, false) }?;
        }
        self.node.wake_peer(self.peer)
    }

    /// Waits for the next message to begin. Fails if the peer dies or drops its end first.
    #[inline]
    pub fn receive<'a>(&'a mut self, loans: &'a mut Loans<C>) -> Result<Parcel<'a, C>> {
        let number = self.read;
        let in_tray = match &self.incoming {
            Some(tray) => self.wait(loans, || tray.holds(number))?,
            None => false,
        };
        let letter = if in_tray { None } else { Some(self.receive_letter(loans)?) };
        let (envelope, bytes) = match (&letter, &self.incoming) {
            (Some(letter), _) => (letter.envelope, letter.total),
            (None, tray) => tray.as_ref().map_or(([0; 4], 0), |tray| {
                let header = tray.slot(number).0;
                let bytes = (header.bytes.load(Relaxed) as usize).min(tray.room.bytes);
                (header.envelope.each_ref().map(|word| word.load(Relaxed)), bytes)
            }),
        };
        let [label @ .., credit] = envelope;
        (self.read, self.credit) = (number + 1, credit);
        Ok(Parcel::new((self, loans), letter, label, bytes))
    }

    fn receive_letter(&mut self, loans: &mut Loans<C>) -> Result<Letter> {
        loans.pack_all();
        while !self.peer_closed {
            let letter = self.node.next_letter(self.peer, self.tag)?;
            match letter.envelope {
                FAREWELL => self.peer_closed = true,
                [slots, bytes, _, OFFER] => {
                    let room = Room { slots: slots as usize, bytes: bytes as usize };
                    let handle = bytemuck::try_pod_read_unaligned::<FileHandle>(&letter.body);
                    self.incoming = handle.ok().and_then(|handle| Tray::open(&handle, room));
                }
                _ if letter.first == 0 => return Ok(letter),
                // The rest of a message that was left unread.
                _ => {}
            }
            self.node.keep_memory(letter);
        }
        refuse!(Closed, "world rank {} has freed its end", self.peer)
    }

    #[inline]
    fn wait<T>(&self, loans: &mut Loans<C>, mut ready: impl FnMut() -> Option<T>) -> Result<T> {
        loans.pack_until(&mut ready).map_or_else(|| self.node.wait_for_peer(self.peer, ready), Ok)
    }

    /// Makes sure that what was sent will arrive while the caller is away computing.
    #[inline]
    pub fn see_off(&mut self) -> Result<()> {
        if std::mem::take(&mut self.posted) { self.node.see_letters_off(self.peer) } else { Ok(()) }
    }
}

#[cfg(test)]
impl<C: Courier> Mailbox<C> {
    pub(crate) fn courier(&self) -> &C {
        &self.node
    }
}

impl<C: Courier> Drop for Mailbox<C> {
    fn drop(&mut self) {
        if self.node.say_farewell(self.peer, self.tag, self.peer_closed)
            && let Some(tray) = &self.outgoing
        {
            tray.bypass(u64::MAX);
            let _peer_may_be_dead = self.node.wake_peer(self.peer);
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

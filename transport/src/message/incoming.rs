//! A message on its way in, and the receive that it meets.

use std::ops::Deref;

use super::data::Destination;
use super::envelope::Header;
use crate::Error;
use crate::buffer::{Buffer, Pool, View};
use crate::shared::HeldSlot;

/// A receive to post.
#[derive(Clone, Copy)]
pub struct Receive {
    /// The header and the size that the message must have, though a vector takes any size. With
    /// `None`, any header will do too, and the destination is a vector or nowhere.
    pub expected: Option<(Header, usize)>,
    /// Where it goes.
    pub destination: Destination,
}

impl Receive {
    /// For a message that nobody will ask for.
    pub(super) const DISCARD: Self = Self { expected: None, destination: Destination::Discard };

    #[inline]
    fn expects(&self, header: Header, bytes: usize) -> bool {
        self.expected.is_none_or(|([a, b, c], size)| {
            (a ^ header[0]) | (b ^ header[1]) | (c ^ header[2]) == 0
                && (size == bytes || matches!(self.destination, Destination::Vector(_)))
        })
    }
}

/// What came.
pub struct Receipt {
    /// The sender's words.
    pub header: Header,
    /// The size of its body.
    pub bytes: usize,
    /// What became of that.
    pub outcome: Outcome,
}

/// What became of a message.
pub enum Outcome {
    /// It is at its destination.
    Delivered,
    /// It was not what the receive expected, and is dropped.
    Unexpected,
    /// This came in place of data, or kept them from their destination.
    Failed(Error),
}

/// A fragment that came before its receive.
pub struct Kept(Place);

enum Place {
    Copied(Buffer),
    /// In the packet that brought it.
    InPacket(View),
    InSlot(HeldSlot),
}

impl Kept {
    pub(crate) fn in_packet(view: View) -> Self {
        Self(Place::InPacket(view))
    }

    pub(crate) fn in_slot(slot: HeldSlot) -> Self {
        Self(Place::InSlot(slot))
    }

    pub(super) fn copy_of(bytes: &[u8], pool: &mut Pool) -> crate::Result<Self> {
        let mut buffer = pool.take(bytes.len())?;
        buffer.append(bytes.len()).copy_from_slice(bytes);
        Ok(Self(Place::Copied(buffer)))
    }

    pub(super) fn holds_a_slot(&self) -> bool {
        matches!(self.0, Place::InSlot(_))
    }

    fn recycle(self, pool: &mut Pool) {
        if let Place::Copied(buffer) = self.0 {
            pool.give(buffer);
        }
    }
}

impl Deref for Kept {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Place::Copied(buffer) => buffer,
            Place::InPacket(view) => view,
            Place::InSlot(slot) => slot,
        }
    }
}

/// One number of a stream: its message, its receive, or both.
#[derive(Default)]
pub(super) struct Incoming {
    pub(super) has_begun: bool,
    pub(super) header: Header,
    pub(super) bytes: usize,
    pub(super) received: usize,
    pub(super) kept: Vec<Kept>,
    /// Whether the sender waits to be cleared.
    pub(super) is_asked: bool,
    /// Whether it is on offer, until that is answered, and where to fetch it.
    pub(super) is_offered: bool,
    pub(super) description: Vec<u8>,
    pub(super) receive: Option<Receive>,
    /// Set if it is not to be delivered.
    pub(super) refusal: Option<Outcome>,
    /// Whether nobody will ask for its receipt.
    pub(super) is_orphan: bool,
}

impl Incoming {
    #[inline]
    pub(super) fn is_whole(&self) -> bool {
        self.has_begun && self.received == self.bytes
    }

    /// Delivers a whole message, if its receive is posted and expects it.
    ///
    /// # Safety
    /// As for [`meet`](Self::meet).
    #[inline(always)]
    pub(super) unsafe fn take_whole(&mut self, header: Header, payload: &[u8]) -> bool {
        let (bytes, Some(receive), false) = (payload.len(), &self.receive, self.is_orphan) else {
            return false;
        };
        // SAFETY: as the caller promises, and the size is the expected one.
        unsafe {
            if !receive.expects(header, bytes) || receive.destination.begin(bytes).is_err() {
                return false;
            }
            receive.destination.take(0, payload, bytes);
        }
        (self.has_begun, self.header, self.bytes, self.received) = (true, header, bytes, bytes);
        true
    }

    /// Once the message has begun and its receive is posted: delivers what has been kept.
    ///
    /// # Safety
    /// The destination is valid for the size that the receive expects.
    #[inline]
    pub(super) unsafe fn meet(&mut self, pool: &mut Pool) {
        let Some(receive) = &mut self.receive else { return };
        if self.refusal.is_none() {
            self.refusal = match receive.expects(self.header, self.bytes) {
                // SAFETY: as the caller promises.
                true => unsafe { receive.destination.begin(self.bytes) }.err().map(Outcome::Failed),
                false => Some(Outcome::Unexpected),
            };
        }
        if self.refusal.is_some() {
            *receive = Receive::DISCARD;
        }
        if !self.kept.is_empty() {
            let mut first = 0;
            for fragment in self.kept.drain(..) {
                // SAFETY: the size is the expected one, and each fragment was checked as it came.
                unsafe { receive.destination.take(first, &fragment, self.bytes) };
                first += fragment.len();
                fragment.recycle(pool);
            }
        }
    }

    /// What to tell its receiver.
    #[inline]
    pub(super) fn receipt(&mut self) -> Receipt {
        let outcome = self.refusal.take().unwrap_or(Outcome::Delivered);
        Receipt { header: self.header, bytes: self.bytes, outcome }
    }

    #[inline]
    pub(super) fn reset(&mut self) {
        self.kept.clear();
        (self.has_begun, self.received, self.is_asked, self.is_orphan) = (false, 0, false, false);
        (self.is_offered, self.receive, self.refusal) = (false, None, None);
    }
}

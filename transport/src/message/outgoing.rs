//! A message on its way out.

use super::data::Data;
use super::envelope::{Envelope, Header, Kind, MAX_WHOLE_BYTES, Tag};
use super::links::{Emitted, Fragment, Links, Offer};
use crate::{Error, Result, refuse};

/// How far a message may run ahead of its receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Its eager part may, and the rest goes in fragments.
    Eager,
    /// The same, but its receiver only copies, so long runs go by rendezvous.
    Landing,
    /// As `Landing`, and the receiver has as much to send meanwhile. Sparing a copy then pays even
    /// where the two could share the work.
    Mutual,
    /// As `Eager`, and it counts as sent only once its receive is posted. That paces a sender that
    /// hears nothing else from the receiver.
    Paced,
    /// All of it may.
    Unpaced,
    /// As `Unpaced`, and the end of the job waits until the peer has it.
    Confirmed,
}

/// A message to send.
#[derive(Clone, Copy)]
pub struct Send {
    /// The sender's words.
    pub header: Header,
    /// Its body.
    pub data: Data,
    /// The size of that.
    pub bytes: usize,
    /// How far it may run ahead.
    pub flow: Flow,
    /// Whether the data stay valid until it is sent. Otherwise what cannot leave at once is copied.
    pub is_borrowed: bool,
}

/// What a send waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Done,
    /// An answer or a completion, which is an event.
    Waiting,
    /// Room, which nothing announces.
    Blocked,
    /// Only its next turn.
    Ready,
}

pub(super) struct Outgoing {
    send: Send,
    /// What it begins with.
    kind: Kind,
    has_begun: bool,
    sent: usize,
    /// How much may leave before it is cleared.
    allowance: usize,
    has_asked: bool,
    is_cleared: bool,
    is_hurried: bool,
    has_urged: bool,
    /// Its source is gone, so the rest will never leave.
    is_cut: bool,
    offer: Option<Offer>,
    /// By which the link reads part of the source.
    operation: Option<u64>,
    /// What had not left when the caller took its source back.
    pub(super) copy: Vec<u8>,
}

impl Outgoing {
    #[inline]
    pub(super) fn new(send: Send, eager_bytes: usize) -> Self {
        Self {
            send,
            kind: Kind::Begin,
            has_begun: false,
            sent: 0,
            allowance: eager_bytes.min(send.bytes),
            has_asked: false,
            is_cleared: false,
            is_hurried: matches!(send.flow, Flow::Unpaced | Flow::Confirmed),
            has_urged: false,
            is_cut: false,
            offer: None,
            operation: None,
            copy: Vec::new(),
        }
    }

    /// The same, if a first fragment of so many bytes has been `sent`.
    pub(super) fn after(self, sent: Option<usize>) -> Self {
        Self { has_begun: sent.is_some(), sent: sent.unwrap_or(0), ..self }
    }

    /// An error in place of a message, or the close of a stream.
    #[cold]
    pub(super) fn of_error(kind: Kind, header: Header, error: &Error) -> Self {
        let copy = error.encode(MAX_WHOLE_BYTES);
        let (data, bytes) = (Data::Run(copy.as_ptr()), copy.len());
        let send = Send { header, data, bytes, flow: Flow::Unpaced, is_borrowed: false };
        Self { kind, copy, ..Self::new(send, bytes) }
    }

    pub(super) fn is_close(&self) -> bool {
        self.kind == Kind::Close
    }

    /// Hands the link a turn's worth.
    ///
    /// # Safety
    /// The data are valid, and if borrowed stay so for as long as it [borrows](Self::borrows) them.
    #[inline]
    pub(super) unsafe fn advance(
        &mut self,
        (tag, route): (Tag, usize),
        links: &mut impl Links,
    ) -> Result<Progress> {
        let Send { header, data, bytes, flow, is_borrowed } = self.send;
        if self.is_cut && !self.has_begun {
            self.withdraw(links);
        } else if matches!(flow, Flow::Landing | Flow::Mutual)
            && is_borrowed
            && !(self.has_begun || self.is_hurried || self.offer.is_some())
        {
            // SAFETY: the send borrows the data until the offer is withdrawn.
            self.offer = unsafe { links.offer(route, data, bytes, flow == Flow::Mutual) };
        }
        if self.offer.is_some() {
            return self.advance_offer((tag, route), links);
        }
        let end_of_turn = if is_borrowed { self.sent + links.eager_bytes(route) } else { bytes };
        loop {
            if !self.settle(route, links)? {
                return Ok(Progress::Waiting);
            }
            let is_free = self.is_cleared || self.is_hurried;
            let end = if is_free { bytes } else { self.allowance };
            let asks = !is_free && !self.has_asked && (end < bytes || flow == Flow::Paced);
            if self.is_cut || self.has_begun && self.sent == end && !asks {
                let is_done = self.is_cut || is_free || end == bytes && flow != Flow::Paced;
                return Ok(if is_done { Progress::Done } else { Progress::Waiting });
            }
            if self.sent >= end_of_turn && self.sent < end {
                return Ok(Progress::Ready);
            }
            let kind = if self.has_begun { Kind::More } else { self.kind };
            let is_past_eager = is_free && self.has_begun && self.sent >= self.allowance;
            let fragment = Fragment {
                envelope: Envelope::new(tag, kind, header, bytes).flagged(asks, is_past_eager),
                data,
                bytes: self.sent..end,
                is_cleared: is_free,
                is_borrowed,
                is_confirmed: flow == Flow::Confirmed,
            };
            // SAFETY: as the caller promises.
            match unsafe { links.emit(route, &fragment) }? {
                Emitted::Sent(taken, operation) => {
                    (self.sent, self.operation) = (self.sent + taken, operation);
                    (self.has_begun, self.has_asked) = (true, self.has_asked || asks);
                }
                Emitted::Blocked => return Ok(Progress::Blocked),
                Emitted::Unheld => self.allowance = self.sent,
            }
        }
    }

    /// Whether the link has stopped reading the source.
    #[inline]
    fn settle(&mut self, route: usize, links: &mut impl Links) -> Result<bool> {
        let Some(operation) = self.operation else { return Ok(true) };
        let Some(outcome) = links.outcome(route, operation) else { return Ok(false) };
        self.operation = None;
        outcome.map(|()| true)
    }

    #[cold]
    fn advance_offer(
        &mut self,
        (tag, route): (Tag, usize),
        links: &mut impl Links,
    ) -> Result<Progress> {
        while let Some(offer) = &self.offer
            && (!self.has_begun || self.is_hurried && !self.has_urged)
        {
            let (kind, payload) = match self.has_begun {
                false if offer.description.is_empty() => {
                    (Kind::Offer, bytemuck::bytes_of(&offer.id))
                }
                false => (Kind::Offer, &offer.description[..]),
                true => (Kind::Urge, &[][..]),
            };
            let envelope = Envelope::new(tag, kind, self.send.header, self.send.bytes);
            if !emit_whole(links, route, envelope, payload)? {
                return Ok(Progress::Blocked);
            }
            (self.has_urged, self.has_begun, self.allowance) = (self.has_begun, true, 0);
        }
        Ok(Progress::Waiting)
    }

    /// Takes in the receiver's answer.
    pub(super) fn answer(&mut self, has_landed: bool, links: &mut impl Links) {
        if has_landed && self.offer.is_some() {
            self.sent = self.send.bytes;
        }
        self.is_cleared = true;
        self.withdraw(links);
    }

    /// Drops a message that nobody will read, once the link has let go of its source.
    #[cold]
    pub(super) fn drop_out(&mut self, route: usize, links: &mut impl Links) -> Result<Progress> {
        self.withdraw(links);
        Ok(if self.settle(route, links)? { Progress::Done } else { Progress::Waiting })
    }

    #[inline]
    pub(super) fn sent_bytes(&self) -> usize {
        self.sent
    }

    fn withdraw(&mut self, links: &mut impl Links) {
        if let Some(offer) = self.offer.take() {
            links.withdraw(offer.id);
        }
    }

    pub(super) fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// For a stream that closes: it waits for no posting, and if it `is_cut` sends no more.
    pub(super) fn close(&mut self, is_cut: bool) {
        (self.is_cut, self.is_hurried) = (is_cut, true);
    }

    /// Whether it needs the caller's memory.
    pub(super) fn borrows(&self) -> bool {
        self.send.is_borrowed
    }

    /// Copies what has not left into `spare`, unless the link or the peer may be reading the source.
    ///
    /// # Safety
    /// The data are valid.
    pub(super) unsafe fn detach(&mut self, spare: &mut Vec<u8>) -> Result<()> {
        if self.offer.is_some() || self.operation.is_some() || self.is_cut {
            return Ok(());
        }
        let (mut copy, rest) = (std::mem::take(spare), self.sent..self.send.bytes);
        copy.clear();
        if copy.try_reserve_exact(rest.len()).is_err() {
            refuse!(System, "there is no memory to copy a message of {} bytes", rest.len());
        }
        // SAFETY: the caller vouches for the data, and the copy has room for the rest.
        unsafe {
            self.send.data.pack(rest.clone(), copy.as_mut_ptr());
            copy.set_len(rest.len());
        }
        // Positions still count from the message's first byte.
        self.send.data = Data::Run(copy.as_ptr().wrapping_sub(rest.start));
        (self.copy, self.send.is_borrowed) = (copy, false);
        Ok(())
    }
}

/// Sends a fragment of at most [`MAX_WHOLE_BYTES`]. Returns whether the link had room.
pub(crate) fn emit_whole(
    links: &mut impl Links,
    route: usize,
    envelope: Envelope,
    payload: &[u8],
) -> Result<bool> {
    let fragment = Fragment {
        envelope,
        data: Data::Run(payload.as_ptr()),
        bytes: 0..payload.len(),
        is_cleared: true,
        is_borrowed: false,
        is_confirmed: envelope.kind() == Some(Kind::Abort),
    };
    // SAFETY: the data are the payload, and are not borrowed.
    Ok(matches!(unsafe { links.emit(route, &fragment) }?, Emitted::Sent(..)))
}

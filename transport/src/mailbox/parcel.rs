//! Reading one message, piece by piece as it arrives.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::tray::{PIECE, RING, place_of};
use super::{Courier, LONG, Label, Loans, Mailbox, make_room};
use crate::protocol::PIECE_ALIGNMENT;
use crate::{Letter, Node, Result, refuse};

/// A message that has begun to arrive. What is left unread is skipped.
pub struct Parcel<'a, C: Courier = Arc<Node>> {
    mailbox: &'a mut Mailbox<C>,
    loans: &'a mut Loans<C>,
    /// The latest piece; `None` for a message in the tray.
    letter: Option<Letter>,
    /// The bytes that have been handed out.
    seen: usize,
    /// The sender's three words.
    pub label: Label,
    /// The length of the body.
    pub bytes: usize,
}

impl<'a, C: Courier> Parcel<'a, C> {
    #[inline]
    pub(super) fn new(
        (mailbox, loans): (&'a mut Mailbox<C>, &'a mut Loans<C>),
        letter: Option<Letter>,
        label: Label,
        bytes: usize,
    ) -> Self {
        Self { mailbox, loans, letter, seen: 0, label, bytes }
    }

    /// Waits for the next piece of the body, and returns it with the byte at which it begins.
    #[inline]
    pub fn next_piece(&mut self) -> Result<Option<(&[u8], usize)>> {
        let first = self.seen;
        if first == self.bytes {
            return Ok(None);
        }
        let Some(letter) = &self.letter else {
            self.seen = self.bytes.min(first + PIECE);
            return Ok(Some((self.in_tray(first, false)?, first)));
        };
        if letter.first != first {
            self.receive_piece()?;
        }
        let piece = self.letter.as_ref().map_or(&[][..], |letter| &letter.body);
        self.seen += piece.len();
        Ok(Some((piece, first)))
    }

    /// The body, once all of it has arrived. It is asked for in place of the pieces.
    pub fn whole(&mut self) -> Result<&[u8]> {
        if self.letter.as_ref().is_some_and(|letter| letter.body.len() < self.bytes) {
            let mut joined = std::mem::take(&mut self.mailbox.stage);
            make_room(&mut joined, self.bytes)?;
            while let Some((piece, _)) = self.next_piece()? {
                joined.extend_from_slice(piece);
            }
            self.mailbox.stage = joined;
            return Ok(&self.mailbox.stage);
        }
        match self.letter {
            Some(ref letter) => Ok(&letter.body),
            // With nothing consumed, no piece leaves its own place.
            None => self.in_tray(0, true),
        }
    }

    fn receive_piece(&mut self) -> Result<()> {
        let Mailbox { node, peer, tag, .. } = &*self.mailbox;
        // First, so that its buffer can take a later piece while it is still in the cache.
        self.letter.take().into_iter().for_each(|letter| node.keep_memory(letter));
        // After a failure there is nothing more to hand out.
        let due = (std::mem::replace(&mut self.seen, self.bytes), self.bytes);
        let letter = self.letter.insert(node.next_letter(*peer, *tag)?);
        if (letter.first, letter.total) != due || !due.0.is_multiple_of(PIECE_ALIGNMENT) {
            refuse!(Protocol, "world rank {peer} sent the pieces of a message out of order");
        }
        self.seen = due.0;
        Ok(())
    }

    /// The bytes of a message in the tray from `first` to the end of a piece, or to the very end
    /// if `whole`, once they are there. All that came before `first` is done with.
    #[inline]
    fn in_tray(&mut self, first: usize, whole: bool) -> Result<&[u8]> {
        let Some(tray) = &self.mailbox.incoming else { refuse!(Protocol, "a message broke off") };
        let (header, body) = tray.slot(self.mailbox.read - 1);
        if first != 0 && self.bytes > RING * PIECE {
            header.consumed.store((first / PIECE) as u32, Release);
        }
        let end = if whole { self.bytes } else { self.bytes.min(first + PIECE) };
        self.mailbox
            .wait(self.loans, || (header.ready.load(Acquire) >= end as u64).then_some(()))?;
        let circled = first / PIECE < header.circled.load(Relaxed) as usize;
        // SAFETY: these bytes are within the slot and written. The peer leaves them alone until we
        // say that they are consumed or our next message frees the slot, and this borrow prevents both.
        Ok(unsafe { std::slice::from_raw_parts(body.add(place_of(first, circled)), end - first) })
    }
}

impl<C: Courier> Drop for Parcel<'_, C> {
    #[inline]
    fn drop(&mut self) {
        // As in `post`: a long letter's memory might lie idle for good.
        if let Some(letter) = self.letter.take()
            && (letter.body.len() <= LONG || !self.mailbox.shared && self.mailbox.read > 1)
        {
            self.mailbox.node.keep_memory(letter);
        }
    }
}

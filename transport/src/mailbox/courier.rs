//! What a mailbox needs from its node, so that a model checker can stand in for one.

use std::sync::Arc;
use std::time::Duration;

use sateen_datatype::Layout;

use crate::{Envelope, Letter, Node, Result, Ticket, Wake};

/// Letters, waits and wakes, as [`Node`] has them. Ranks are world ranks.
pub trait Courier: Clone {
    /// Sends `body`, packed. One that `recurs` goes in pieces, and the memory of its copy is kept.
    ///
    /// # Safety
    /// The body is valid for its layout during the call.
    unsafe fn send_letter(
        &self,
        peer: usize,
        label: (u64, Envelope),
        body: (*const u8, &Layout),
        recurs: bool,
    ) -> Result<()>;
    /// Sends `body` in pieces, reads it only as they leave, and adds a ticket to `tickets`. Returns
    /// false if it does none of that.
    ///
    /// # Safety
    /// The body stays valid until [`reclaim_letter`](Self::reclaim_letter) returns for the ticket.
    unsafe fn lend_letter(
        &self,
        peer: usize,
        label: (u64, Envelope),
        body: (*const u8, &Layout),
        tickets: &mut Vec<Ticket>,
    ) -> Result<bool>;
    /// Waits until a lent body is no longer read.
    fn reclaim_letter(&self, ticket: Ticket) -> Result<()>;
    /// Waits for the next letter.
    fn next_letter(&self, peer: usize, tag: u64) -> Result<Letter>;
    /// Keeps a letter's memory for a later one.
    fn keep_memory(&self, letter: Letter);
    /// Makes sure that letters arrive while the caller is away.
    fn see_letters_off(&self, peer: usize) -> Result<()>;
    /// Sends the last letter with `tag`. Returns false if the job is over.
    fn say_farewell(&self, peer: usize, tag: u64, farewell_taken: bool) -> bool;
    /// Whether trays can reach `peer`.
    fn is_near(&self, peer: usize) -> bool;
    /// Ends the peer's [`wait_for_peer`](Self::wait_for_peer), if that is ready now.
    fn wake_peer(&self, peer: usize) -> Result<()>;
    /// Waits until `ready` gives a value. Fails if the peer dies first.
    fn wait_for_peer<T>(&self, peer: usize, ready: impl FnMut() -> Option<T>) -> Result<T>;
    /// Whether `holds` comes to hold while a wait of at most `patience` costs nobody else.
    fn linger_for(&self, patience: Duration, holds: impl FnMut() -> bool) -> bool;
}

impl Courier for Arc<Node> {
    #[inline]
    unsafe fn send_letter(
        &self,
        peer: usize,
        label: (u64, Envelope),
        body: (*const u8, &Layout),
        recurs: bool,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            match recurs {
                true => self.post_in_pieces(peer, label, body),
                false => self.post_once_from(peer, label, body, false),
            }
        }
    }

    unsafe fn lend_letter(
        &self,
        peer: usize,
        label: (u64, Envelope),
        body: (*const u8, &Layout),
        tickets: &mut Vec<Ticket>,
    ) -> Result<bool> {
        // SAFETY: as the caller promises.
        unsafe { self.lend(peer, label, body, tickets) }
    }

    fn reclaim_letter(&self, ticket: Ticket) -> Result<()> {
        self.reclaim(ticket)
    }

    #[inline]
    fn next_letter(&self, peer: usize, tag: u64) -> Result<Letter> {
        self.receive(peer, tag)
    }

    #[inline]
    fn keep_memory(&self, letter: Letter) {
        self.recycle(letter);
    }

    #[inline]
    fn see_letters_off(&self, peer: usize) -> Result<()> {
        self.see_mail_off(peer)
    }

    fn say_farewell(&self, peer: usize, tag: u64, farewell_taken: bool) -> bool {
        let open = self.check_open().is_ok();
        let _peer_may_be_dead = open.then(|| self.close_mail(peer, tag, farewell_taken));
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
    fn wait_for_peer<T>(&self, peer: usize, ready: impl FnMut() -> Option<T>) -> Result<T> {
        self.wait_until(Wake::Notified, ready, || self.check_alive(peer))
    }

    fn linger_for(&self, patience: Duration, holds: impl FnMut() -> bool) -> bool {
        self.linger(patience, holds)
    }
}

//! Letters between ranks, for collectives and forests. Those from one rank with one tag arrive in
//! the order they were sent.

use sateen_datatype::{Layout, Primitive};

use super::context::LARGE_START;
use super::{Depth, Node, Ticket, Wake};
use crate::endpoint::State;
use crate::protocol::{Body, Envelope, FAREWELL, Letter, OutgoingLetter};
use crate::{Error, ErrorKind, Result};

impl Node {
    /// As [`post`](Self::post), with a body that is `source`, packed, and that is received as
    /// several letters if it is long. More like it will follow, so its memory is kept.
    ///
    /// # Safety
    /// The source is valid for its layout during the call.
    pub(crate) unsafe fn post_in_pieces(
        &self,
        rank: usize,
        (tag, envelope): (u64, Envelope),
        source: (*const u8, &Layout),
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.send(rank, OutgoingLetter::new(tag, envelope, source, false).in_pieces()) }
    }

    /// As [`post_in_pieces`](Self::post_in_pieces), but the source is read only as the pieces leave.
    /// Returns whether it took the loan and added to `tickets`; otherwise nothing is sent.
    ///
    /// # Safety
    /// The source stays valid until [`reclaim`](Self::reclaim) returns for the ticket.
    pub(crate) unsafe fn lend(
        &self,
        rank: usize,
        (tag, envelope): (u64, Envelope),
        source: (*const u8, &Layout),
        tickets: &mut Vec<Ticket>,
    ) -> Result<bool> {
        // A rank with a thread never waits for a peer to make a call just to take mail in.
        if self.has_thread() && !self.directory.peers[rank].has_thread {
            return Ok(false);
        }
        let letter = OutgoingLetter::new(tag, envelope, source, false).in_pieces();
        self.on_channel_to(rank, |state, channel| {
            // SAFETY: as the caller promises.
            let number =
                state.with_origin(channel, |origin, way| unsafe { origin.lend(letter, way) })?;
            tickets.push(Ticket { channel, number });
            Ok(true)
        })
    }

    /// Waits until a lent letter has left. Even on an error, its source is free on return.
    pub(crate) fn reclaim(&self, ticket: Ticket) -> Result<()> {
        self.wait_on_channel(&self.home, ticket.channel, |origin| origin.outcome(ticket.number))
            .map_err(|error| self.unsent(error))
    }

    /// # Safety
    /// The letter's source is valid during the call.
    unsafe fn send(&self, rank: usize, letter: OutgoingLetter) -> Result<()> {
        self.on_channel_to(rank, |state, channel| {
            // SAFETY: as the caller promises.
            state.with_origin(channel, |origin, way| unsafe { origin.post(letter, way) })
        })
    }

    fn on_channel_to<T>(
        &self,
        rank: usize,
        post: impl FnOnce(&mut State, usize) -> Result<T>,
    ) -> Result<T> {
        self.directory.check_serving()?;
        let link = self.directory.link_to(rank);
        self.reach(rank, link).map_err(|error| self.unsent(error))?;
        let mut state = self.home.lock();
        let channel = state.channel(rank, link);
        let posted = channel.and_then(|channel| post(&mut state, channel));
        Self::after_start(&self.home, &mut state, LARGE_START);
        posted.map_err(|error| self.unsent(error))
    }

    /// The reader is waiting, and no letter can tell it that there will be none.
    fn unsent(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::System | ErrorKind::Fabric => self.directory.resign(error),
            _ => error,
        }
    }

    /// Sends `rank` a letter. It never waits: what the credit holds back is copied.
    /// [`flush_mail`](Self::flush_mail) waits for the delivery of a `confirmed` letter; any other
    /// costs no acknowledgement.
    pub fn post(
        &self,
        rank: usize,
        label: (u64, Envelope),
        body: &[u8],
        confirmed: bool,
    ) -> Result<()> {
        let layout = Layout::contiguous(Primitive::U8, body.len())?;
        // SAFETY: the layout is exactly the slice.
        unsafe { self.post_once_from(rank, label, (body.as_ptr(), &layout), confirmed) }
    }

    /// As [`post`](Self::post), with a body that is `source`, packed.
    ///
    /// # Safety
    /// The source is valid for its layout during the call.
    pub(crate) unsafe fn post_once_from(
        &self,
        rank: usize,
        (tag, envelope): (u64, Envelope),
        source: (*const u8, &Layout),
        confirmed: bool,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.send(rank, OutgoingLetter::new(tag, envelope, source, confirmed).once()) }
    }

    /// Waits until every confirmed letter to `rank` is in its inbox.
    pub fn flush_mail(&self, rank: usize) -> Result<()> {
        self.flush_letters(rank, Depth::Remote).map(drop)
    }

    /// Flushes the channel to `rank`, if there is one, and returns it. A refused put is left for
    /// its own flush to report.
    fn flush_letters(&self, rank: usize, depth: Depth) -> Result<Option<usize>> {
        let channel = self.home.lock().find_channel(rank, self.directory.link_to(rank));
        channel
            .map_or(Ok(()), |channel| self.flush_channel(&self.home, channel, depth, |_| Ok(())))?;
        Ok(channel)
    }

    /// Without a progress thread, waits until the letters to `rank` have left this process, so that
    /// the caller may go off and compute. With one, returns at once.
    pub fn see_mail_off(&self, rank: usize) -> Result<()> {
        if self.has_thread() {
            return Ok(());
        }
        let Some(channel) = self.flush_letters(rank, Depth::Local)? else { return Ok(()) };
        self.wait(
            &self.home,
            Wake::Polled,
            |state| (!state.is_sending_on(channel)).then_some(()),
            || self.check_alive(rank),
        )
    }

    /// Waits for the next letter from `sender` with `tag`. Fails if the sender dies first.
    pub fn receive(&self, sender: usize, tag: u64) -> Result<Letter> {
        let watch = || {
            self.check_alive(sender)?;
            let mut state = self.home.lock();
            let channel = state.find_channel(sender, self.directory.link_to(sender));
            channel.map_or_else(
                || state.check_fabric(self.directory.link_to(sender)),
                |c| state.channels[c].origin.check(),
            )
        };
        self.wait(&self.home, Wake::Notified, |state| state.owned.inbox.take(tag, sender), watch)
    }

    /// Takes every letter with `tag` that has come, by ascending sender, and frees the tag's state.
    pub fn drain_mail(&self, tag: u64) -> Vec<Letter> {
        self.home.lock().owned.inbox.drain(tag)
    }

    /// Sends `rank` the last letter with `tag`, and discards whatever it sends up to its own last.
    pub(crate) fn close_mail(&self, rank: usize, tag: u64, farewell_taken: bool) -> Result<()> {
        self.home.lock().owned.inbox.close(tag, rank, farewell_taken);
        self.post(rank, (tag, FAREWELL), &[], false)
    }

    /// Keeps a letter's memory for a later one. Dropping the letter frees it instead.
    pub fn recycle(&self, letter: Letter) {
        if let Body::Copied(buffer) = letter.body {
            self.home.lock().owned.inbox.pool.give(buffer);
        }
    }
}

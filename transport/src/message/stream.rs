//! This rank's end of a stream: the queue of its sends, and its messages and receives by number.

use std::collections::VecDeque;

use super::by_number::ByNumber;
use super::envelope::{Envelope, FRAGMENT_ALIGNMENT, Kind, Tag};
use super::incoming::{Incoming, Kept, Outcome, Receipt, Receive};
use super::links::{Emitted, Fragment, Links};
use super::outgoing::{Flow, Outgoing, Progress, Send, emit_whole};
use crate::buffer::Pool;
use crate::{Error, ErrorKind, Result};

/// No link takes a message up to this size by rendezvous, or reads it in place.
const MAX_SHORT_BYTES: usize = 4 << 10;
/// Entries kept for reuse, so that steady traffic allocates nothing.
const MAX_SPARE: usize = 256;

/// What a rank's streams share.
#[derive(Default)]
pub(super) struct Store {
    /// For fragments that come before their receive.
    pool: Pool,
    #[allow(clippy::vec_box, reason = "entries move between maps without being copied")]
    spare: Vec<Box<Incoming>>,
}

impl Store {
    pub(super) fn maintain(&mut self) {
        self.pool.maintain();
    }

    #[inline]
    fn entry(&mut self) -> Box<Incoming> {
        self.spare.pop().unwrap_or_default()
    }

    #[inline]
    fn recycle(&mut self, mut entry: Box<Incoming>) {
        if self.spare.len() < MAX_SPARE {
            entry.reset();
            self.spare.push(entry);
        }
    }
}

pub(super) struct StreamState {
    pub(super) tag: Tag,
    pub(super) peer: usize,
    /// Known once the stream has been opened here. Messages may come sooner.
    pub(super) route: Option<usize>,
    /// Whether a caller holds its handle.
    pub(super) is_held: bool,
    /// Whether the matcher gives it turns.
    pub(super) is_active: bool,

    sends: VecDeque<Outgoing>,
    /// The number of the first of `sends`.
    sent: u64,
    /// The memory of the last copy, for the next.
    spare_copy: Vec<u8>,
    /// The sends before this number are copies that their callers need not wait for.
    released: u64,
    /// The answer to the first of `sends`, and whether it has landed.
    answered: Option<bool>,
    /// The first send that was lost, and why. All later ones are too.
    lost: Option<(u64, Error)>,

    entries: ByNumber<Box<Incoming>>,
    /// How many messages have begun to arrive.
    begun: u64,
    /// Whether the last of them has more to come.
    is_arriving: bool,
    /// One more than the highest number that a receive has named.
    pub(super) posted: u64,
    /// Whether the sender of the last message is to get an answer now.
    must_decide: bool,
    answers: VecDeque<(Kind, u64)>,
    /// The operation that is fetching the last message.
    fetch: Option<u64>,

    /// Why nothing more will come: the peer's reason for closing, or its death.
    ended: Option<Error>,
    is_closed: bool,
}

impl StreamState {
    pub(super) fn new(tag: Tag, peer: usize) -> Self {
        Self {
            tag,
            peer,
            route: None,
            is_held: false,
            is_active: false,
            sends: VecDeque::new(),
            sent: 0,
            spare_copy: Vec::new(),
            released: 0,
            answered: None,
            lost: None,
            entries: ByNumber::default(),
            begun: 0,
            is_arriving: false,
            posted: 0,
            must_decide: false,
            answers: VecDeque::new(),
            fetch: None,
            ended: None,
            is_closed: false,
        }
    }

    /// Whether [`advance`](Self::advance) has something to do.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        self.route.is_some()
            && (!self.sends.is_empty()
                || self.must_decide
                || !self.answers.is_empty()
                || self.fetch.is_some())
    }

    /// Whether nothing would be lost by forgetting it. A stream that one end has closed waits for the
    /// other's close, which would otherwise bring it back.
    pub(super) fn is_spent(&self) -> bool {
        let is_over = match self.is_closed {
            true => self.ended.is_some(),
            false => self.route.is_some() && (self.entries.is_empty() || self.ended.is_some()),
        };
        is_over && !self.is_held && !self.has_work()
    }

    /// As [`send`](Self::send). Most messages leave at once in one fragment, and need no state.
    ///
    /// # Safety
    /// As there.
    #[inline(always)]
    pub(super) unsafe fn send_data(
        &mut self,
        send: &Send,
        route: usize,
        links: &mut impl Links,
    ) -> u64 {
        if send.bytes <= MAX_SHORT_BYTES.min(links.eager_bytes(route))
            && matches!(send.flow, Flow::Eager | Flow::Landing | Flow::Mutual)
            && self.sends.is_empty()
            && self.is_sound()
        {
            let fragment = Fragment {
                envelope: Envelope::new(self.tag, Kind::Begin, send.header, send.bytes),
                data: send.data,
                bytes: 0..send.bytes,
                is_cleared: false,
                is_borrowed: false,
                is_confirmed: false,
            };
            // SAFETY: as the caller promises.
            match unsafe { links.emit(route, &fragment) } {
                Ok(Emitted::Sent(bytes, _)) if bytes == send.bytes => {
                    self.sent += 1;
                    return self.sent - 1;
                }
                Ok(Emitted::Sent(bytes, _)) => {
                    // SAFETY: as the caller promises.
                    return unsafe { self.send_rest(send, Some(bytes), route, links) };
                }
                Ok(Emitted::Blocked | Emitted::Unheld) => {}
                Err(error) => self.lose(error),
            }
        }
        // SAFETY: as the caller promises.
        unsafe { self.send_rest(send, None, route, links) }
    }

    /// # Safety
    /// As for [`send`](Self::send). A first fragment of so many bytes may have been `sent`.
    #[inline(never)]
    unsafe fn send_rest(
        &mut self,
        send: &Send,
        sent: Option<usize>,
        route: usize,
        links: &mut impl Links,
    ) -> u64 {
        // A peer that has sent nothing may not have opened its end, and then answers no offer.
        let may_offer = matches!(send.flow, Flow::Landing | Flow::Mutual);
        let send = Send {
            flow: if may_offer && self.begun == 0 { Flow::Eager } else { send.flow },
            ..*send
        };
        // SAFETY: as the caller promises.
        unsafe {
            self.send(Outgoing::new(send, links.eager_bytes(route)).after(sent), route, links)
        }
    }

    #[inline]
    fn is_sound(&self) -> bool {
        self.lost.is_none() && self.ended.is_none() && !self.is_closed
    }

    /// Sends or queues a message, and returns its number.
    ///
    /// # Safety
    /// As for [`Outgoing::advance`].
    #[inline]
    pub(super) unsafe fn send(
        &mut self,
        mut message: Outgoing,
        route: usize,
        links: &mut impl Links,
    ) -> u64 {
        let number = self.sent + self.sends.len() as u64;
        if self.is_closed {
            return number;
        }
        if self.sends.is_empty() && self.is_sound() {
            // SAFETY: as the caller promises.
            match unsafe { message.advance((self.tag, route), links) } {
                Ok(Progress::Done) => {
                    self.sent += 1;
                    return number;
                }
                Ok(_) => {}
                Err(error) => self.lose(error),
            }
        }
        if self.is_sound() && !message.borrows() && message.copy.is_empty() {
            // SAFETY: the call has not returned yet.
            if let Err(error) = unsafe { message.detach(&mut self.spare_copy) } {
                self.lose(links.give_up(error));
            }
        }
        self.sends.push_back(message);
        number
    }

    fn lose(&mut self, error: Error) {
        self.lost.get_or_insert((self.sent, error));
    }

    /// How the send with this number ended, if it has.
    #[inline]
    pub(super) fn sent(&self, number: u64) -> Option<Result<()>> {
        match &self.lost {
            _ if self.is_closed => self.is_quiet().then(|| Err(self.reason())),
            _ if number >= self.sent.max(self.released) => None,
            Some((first, error)) if number >= *first => Some(Err(error.clone())),
            _ => Some(Ok(())),
        }
    }

    /// Lets the sends up to this number go without waiting for their receives.
    ///
    /// # Safety
    /// The data of borrowed sends are valid.
    pub(super) unsafe fn hurry(&mut self, number: u64, is_attentive: bool) {
        let count = number.saturating_add(1).saturating_sub(self.sent) as usize;
        let mut is_free = !is_attentive;
        for message in self.sends.iter_mut().take(count) {
            message.hurry();
            if is_free && message.borrows() {
                // SAFETY: as the caller promises. With no memory for a copy, the caller goes on waiting.
                let _ = unsafe { message.detach(&mut self.spare_copy) };
                is_free = !message.borrows();
            }
        }
        if is_free {
            self.released = self.released.max(self.sent + count.min(self.sends.len()) as u64);
        }
    }

    /// One turn of sending. Returns what it waits for, and whether anything ended or left.
    ///
    /// # Safety
    /// The data of its sends and the destinations of its receives are valid.
    pub(super) unsafe fn advance(
        &mut self,
        store: &mut Store,
        links: &mut impl Links,
    ) -> (Progress, bool) {
        let Some(route) = self.route else { return (Progress::Done, false) };
        // SAFETY: as the caller promises.
        let mut moved = unsafe { self.advance_receives(route, store, links) };
        let mut progress =
            if self.answers.is_empty() { Progress::Waiting } else { Progress::Blocked };
        while let Some(message) = self.sends.front_mut() {
            if let Some(has_landed) = self.answered.take() {
                message.answer(has_landed, links);
            }
            let before = message.sent_bytes();
            // The peer withdraws its offers at our close, so that waits for a fetch. And it needs our
            // close to forget the stream, even after its own.
            let outcome = match (&self.lost, &self.ended) {
                _ if message.is_close() && self.fetch.is_some() => Ok(Progress::Waiting),
                // SAFETY: as the caller promises.
                (None, None) => unsafe { message.advance((self.tag, route), links) },
                // SAFETY: a close owns its data.
                (None, _) if message.is_close() => unsafe {
                    message.advance((self.tag, route), links)
                },
                _ => message.drop_out(route, links),
            };
            moved |= message.sent_bytes() != before;
            match outcome {
                Ok(Progress::Done) => {
                    let copy = self.sends.pop_front().map(|done| done.copy).unwrap_or_default();
                    if copy.capacity() > self.spare_copy.capacity() && !self.is_closed {
                        self.spare_copy = copy;
                    }
                    (self.sent, moved) = (self.sent + 1, true);
                }
                Ok(Progress::Waiting) => break,
                Ok(other) => {
                    progress = other;
                    break;
                }
                Err(error) => self.lose(error),
            }
        }
        (progress, moved)
    }

    /// Answers the sender, and follows a fetch. Returns whether anything happened.
    ///
    /// # Safety
    /// As for [`advance`](Self::advance).
    unsafe fn advance_receives(
        &mut self,
        route: usize,
        store: &mut Store,
        links: &mut impl Links,
    ) -> bool {
        let (last, mut moved) = (self.begun.wrapping_sub(1), false);
        if std::mem::take(&mut self.must_decide)
            && let Some(entry) = self.entries.get_mut(last)
            && std::mem::take(&mut entry.is_offered)
        {
            let destination = entry.receive.map(|receive| receive.destination);
            // SAFETY: a receive is over only once its fetch is.
            self.fetch = destination
                .filter(|_| self.ended.is_none())
                .and_then(|to| unsafe { links.fetch(route, &entry.description, to, entry.bytes) });
            self.answers.extend(self.fetch.is_none().then_some((Kind::Clear, last)));
        }
        if let Some(outcome) = self.fetch.and_then(|fetch| links.outcome(route, fetch)) {
            (self.fetch, moved) = (None, true);
            match (outcome, self.entries.get_mut(last)) {
                (Ok(()), Some(entry)) => {
                    entry.received = entry.bytes;
                    self.answers.push_back((Kind::Landed, last));
                    self.end_arrival(store);
                }
                (Ok(()), None) => self.answers.push_back((Kind::Landed, last)),
                (Err(error), _) => self.end(error),
            }
        }
        while let Some(&(kind, number)) = self.answers.front() {
            let envelope = Envelope::new(self.tag, kind, [number, 0, 0], 0);
            match emit_whole(links, route, envelope, &[]) {
                Ok(false) => break,
                Ok(true) => {}
                Err(error) => self.lose(error),
            }
            self.answers.pop_front();
        }
        moved
    }

    /// Takes in a fragment. `keep` lets it stay where it lies, if the link allows that.
    ///
    /// # Safety
    /// As for [`advance`](Self::advance).
    #[inline]
    pub(super) unsafe fn arrive(
        &mut self,
        (kind, envelope): (Kind, &Envelope),
        payload: &[u8],
        keep: impl FnOnce() -> Option<Kept>,
        store: &mut Store,
    ) -> Result<()> {
        // Most messages come whole, to the receive that expects them.
        if kind == Kind::Begin
            && payload.len() as u64 == envelope.bytes
            && !(self.is_arriving | envelope.asks() | self.ended.is_some())
            && let Some(entry) = self.entries.get_mut(self.begun)
            // SAFETY: as the caller promises.
            && unsafe { entry.take_whole(envelope.header, payload) }
        {
            self.begun += 1;
            return Ok(());
        }
        // SAFETY: as the caller promises.
        unsafe { self.arrive_otherwise((kind, envelope), payload, keep, store) }
    }

    /// # Safety
    /// As for [`advance`](Self::advance).
    #[inline(never)]
    unsafe fn arrive_otherwise(
        &mut self,
        (kind, envelope): (Kind, &Envelope),
        payload: &[u8],
        keep: impl FnOnce() -> Option<Kept>,
        store: &mut Store,
    ) -> Result<()> {
        match kind {
            Kind::Clear | Kind::Landed if envelope.header[0] == self.sent => {
                self.answered = (!self.sends.is_empty()).then_some(kind == Kind::Landed);
            }
            Kind::Close => self.end(Error::decode(payload)),
            _ if self.ended.is_some() => {}
            // The peer's own close may wait behind an offer.
            Kind::Begin | Kind::Offer | Kind::Error if self.is_closed => {
                self.answers.extend((kind == Kind::Offer).then_some((Kind::Clear, self.begun)));
                self.begun += u64::from(self.fetch.is_none());
            }
            _ if self.is_closed => {}
            Kind::Urge if self.is_arriving => self.must_decide = true,
            Kind::Begin | Kind::Offer | Kind::Error if !self.is_arriving => {
                // SAFETY: as the caller promises.
                unsafe { self.begin((kind, envelope), payload, store) };
                let payload = if kind == Kind::Begin { payload } else { &[] };
                // SAFETY: as the caller promises.
                return unsafe { self.go_on(envelope, payload, keep, store) };
            }
            // SAFETY: as the caller promises.
            Kind::More if self.is_arriving && self.fetch.is_none() => unsafe {
                return self.go_on(envelope, payload, keep, store);
            },
            Kind::Begin | Kind::Offer | Kind::Error | Kind::More => self.end(self.garbled()),
            Kind::Clear | Kind::Landed | Kind::Urge | Kind::Abort => {}
        }
        Ok(())
    }

    /// # Safety
    /// As for [`advance`](Self::advance).
    #[inline]
    unsafe fn begin(
        &mut self,
        (kind, envelope): (Kind, &Envelope),
        payload: &[u8],
        store: &mut Store,
    ) {
        let number = self.begun;
        (self.begun, self.is_arriving) = (number + 1, true);
        if self.entries.get_mut(number).is_none() {
            self.entries.insert(number, store.entry());
        }
        let Some(entry) = self.entries.get_mut(number) else { return };
        (entry.has_begun, entry.header, entry.bytes) =
            (true, envelope.header, envelope.bytes as usize);
        match kind {
            Kind::Error => {
                (entry.refusal, entry.bytes) = (Some(Outcome::Failed(Error::decode(payload))), 0)
            }
            Kind::Offer => {
                entry.is_offered = true;
                payload.clone_into(&mut entry.description);
            }
            _ => {}
        }
        // SAFETY: as the caller promises.
        unsafe { entry.meet(&mut store.pool) };
    }

    /// Takes in bytes of the last message.
    ///
    /// # Safety
    /// As for [`advance`](Self::advance).
    #[inline]
    unsafe fn go_on(
        &mut self,
        envelope: &Envelope,
        payload: &[u8],
        keep: impl FnOnce() -> Option<Kept>,
        store: &mut Store,
    ) -> Result<()> {
        let number = self.begun - 1;
        let Some(entry) = self.entries.get_mut(number) else { return Ok(()) };
        let left = entry.bytes - entry.received;
        let is_aligned = payload.len() < left && payload.len().is_multiple_of(FRAGMENT_ALIGNMENT);
        if !(payload.len() == left || is_aligned) || entry.is_offered && !payload.is_empty() {
            self.end(self.garbled());
            return Ok(());
        }
        entry.is_asked |= envelope.asks();
        // Before the data, so that the sender goes on meanwhile.
        if number < self.posted {
            Self::let_through(entry, number, &mut self.must_decide, &mut self.answers);
        }
        match entry.receive {
            // SAFETY: the caller vouches for the destination, and the fragment was just checked.
            Some(receive) => unsafe {
                receive.destination.take(entry.received, payload, entry.bytes)
            },
            None if payload.is_empty() => {}
            None => Self::keep(entry, envelope.is_past_eager(), payload, keep, &mut store.pool)?,
        }
        entry.received += payload.len();
        if entry.is_whole() && !entry.is_offered {
            self.end_arrival(store);
        }
        Ok(())
    }

    fn keep(
        entry: &mut Incoming,
        is_past_eager: bool,
        payload: &[u8],
        keep: impl FnOnce() -> Option<Kept>,
        pool: &mut Pool,
    ) -> Result<()> {
        let mut kept = keep().map_or_else(|| Kept::copy_of(payload, pool), Ok)?;
        // The sender needs its slots for the rest.
        let held = entry.kept.iter_mut().chain([&mut kept]).rev();
        for held in held.take_while(|kept| is_past_eager && kept.holds_a_slot()) {
            *held = Kept::copy_of(held, pool)?;
        }
        entry.kept.push(kept);
        Ok(())
    }

    /// Arranges the answer that a message's sender waits for, if it does.
    #[inline]
    fn let_through(
        entry: &mut Incoming,
        number: u64,
        must_decide: &mut bool,
        answers: &mut VecDeque<(Kind, u64)>,
    ) {
        *must_decide |= entry.is_offered;
        if std::mem::take(&mut entry.is_asked) {
            answers.push_back((Kind::Clear, number));
        }
    }

    /// The last message is whole.
    #[inline]
    fn end_arrival(&mut self, store: &mut Store) {
        let last = self.begun - 1;
        self.is_arriving = false;
        if self.entries.get_mut(last).is_some_and(|entry| entry.is_orphan)
            && let Some(entry) = self.entries.remove(last)
        {
            store.recycle(entry);
        }
    }

    /// Posts the receive of a message. If it is an `orphan`, nobody will ask for its receipt.
    ///
    /// # Safety
    /// As for [`advance`](Self::advance), with this receive. No other has had this number.
    #[inline]
    pub(super) unsafe fn post(
        &mut self,
        number: u64,
        receive: Receive,
        is_orphan: bool,
        store: &mut Store,
    ) {
        self.posted = self.posted.max(number + 1);
        if self.is_closed {
            return;
        }
        // A message that is passed over must not hold this one up.
        if self.is_arriving
            && self.begun <= number
            && let Some(earlier) = self.entries.get_mut(self.begun - 1)
        {
            Self::let_through(earlier, self.begun - 1, &mut self.must_decide, &mut self.answers);
        }
        let Some(entry) = self.entries.get_mut(number) else {
            let mut entry = store.entry();
            (entry.receive, entry.is_orphan) = (Some(receive), is_orphan);
            return self.entries.insert(number, entry);
        };
        (entry.receive, entry.is_orphan) = (Some(receive), is_orphan);
        Self::let_through(entry, number, &mut self.must_decide, &mut self.answers);
        // SAFETY: as the caller promises.
        unsafe { entry.meet(&mut store.pool) };
        if is_orphan
            && entry.is_whole()
            && let Some(entry) = self.entries.remove(number)
        {
            store.recycle(entry);
        }
    }

    /// How the receive with this number ended, if it has. Its destination is then free.
    #[inline]
    pub(super) fn receipt(&mut self, number: u64, store: &mut Store) -> Option<Result<Receipt>> {
        let is_fetching = self.fetch.is_some() && number + 1 == self.begun;
        let Some(entry) = self.entries.get_mut(number) else {
            return (!is_fetching).then(|| Err(self.reason()));
        };
        if entry.is_whole() {
            let receipt = entry.receipt();
            store.recycle(self.entries.remove(number)?);
            return Some(Ok(receipt));
        }
        if entry.refusal.is_some() {
            entry.is_orphan = true;
            return Some(Ok(entry.receipt()));
        }
        if self.ended.is_none() || is_fetching {
            return None;
        }
        self.entries.remove(number);
        Some(Err(self.reason()))
    }

    /// Whether the message with this number has begun to arrive, or why it never will.
    pub(super) fn has_arrived(&self, number: u64) -> Option<Result<()>> {
        match number < self.begun {
            true => Some(Ok(())),
            false => self.ended.clone().map(Err),
        }
    }

    #[cold]
    fn reason(&self) -> Error {
        let closed = || Error::new(ErrorKind::Closed, "this rank has closed the stream");
        self.ended.clone().unwrap_or_else(closed)
    }

    #[cold]
    fn garbled(&self) -> Error {
        let peer = self.peer;
        let message = format_args!("rank {peer} sent the fragments of a message out of order");
        Error::new(ErrorKind::Protocol, message)
    }

    /// Nothing more will come, and the peer will read nothing more.
    #[cold]
    fn end(&mut self, reason: Error) {
        self.ended.get_or_insert(reason);
    }

    /// As if the peer had closed it, but unfinished sends fail.
    #[cold]
    pub(super) fn fail(&mut self, error: Error) {
        self.lose(error.clone());
        self.end(error);
    }

    #[cold]
    pub(super) fn lose_sends(&mut self, error: &Error) {
        if self.is_sending() {
            self.lose(error.clone());
            self.answers.clear();
        }
    }

    /// Drops all that it holds, once no link can touch anything.
    #[cold]
    pub(super) fn abandon(&mut self, error: Error) {
        self.fail(error);
        self.is_closed = true;
        self.sent += self.sends.len() as u64;
        (self.sends, self.entries, self.answers) = Default::default();
        (self.fetch, self.must_decide) = (None, false);
    }

    /// Drops every receive, cuts borrowed sends short, and tells the peer after the other sends.
    #[cold]
    pub(super) fn close(&mut self, reason: &Error) {
        if !std::mem::replace(&mut self.is_closed, true) {
            (self.entries, self.spare_copy) = Default::default();
            // A message after one that is cut short would be taken for the rest of it.
            let mut is_cut = false;
            for message in &mut self.sends {
                is_cut |= message.borrows();
                message.close(is_cut);
            }
            self.sends.push_back(Outgoing::of_error(Kind::Close, [0; 3], reason));
            // Its offer may be what the peer's own close waits behind.
            if self.is_arriving && self.fetch.is_none() {
                self.answers.push_back((Kind::Clear, self.begun - 1));
            }
        }
    }

    /// Whether it uses none of a caller's memory, once it is closed.
    pub(super) fn is_quiet(&self) -> bool {
        self.fetch.is_none() && !self.sends.iter().any(Outgoing::borrows)
    }

    /// Whether messages are still in this process.
    pub(super) fn is_sending(&self) -> bool {
        !self.sends.is_empty() || !self.answers.is_empty()
    }
}

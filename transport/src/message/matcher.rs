//! A rank's streams: the one place where messages meet their receives.

use rustc_hash::FxHashMap;

use super::envelope::{Envelope, Header, Kind, Tag};
use super::incoming::{Kept, Receipt, Receive};
use super::links::Links;
use super::outgoing::{Outgoing, Progress, Send};
use super::stream::{Store, StreamState};
use crate::{Error, Result};

/// A caller's handle to a stream, from [`Matcher::open`] until [`Matcher::release`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    index: u32,
    peer: u32,
    route: u32,
}

impl Stream {
    /// The world rank at its other end.
    #[inline]
    pub fn peer(self) -> usize {
        self.peer as usize
    }

    /// The way there.
    #[inline]
    pub fn route(self) -> usize {
        self.route as usize
    }
}

/// All of a rank's two-sided traffic.
#[derive(Default)]
pub struct Matcher {
    streams: Vec<StreamState>,
    /// The places in `streams` that stand for nothing.
    vacant: Vec<u32>,
    index_of: FxHashMap<(Tag, usize), u32>,
    /// The entry of that which was last found.
    last: Option<((Tag, usize), u32)>,
    /// The streams that have something to send or to follow.
    active: Vec<u32>,
    store: Store,
    /// Whether, at the last turn, a send lacked only room, and whether one lacked only another turn.
    is_blocked: bool,
    is_ready: bool,
    /// Why a message could not be kept.
    loss: Option<Error>,
    /// The first rank to have aborted the job, and its status.
    abort: Option<(usize, u8)>,
}

// SAFETY: the pointers of sends and receives are followed only by whoever has the matcher mutably, and
// their callers have promised that any thread may.
unsafe impl std::marker::Send for Matcher {}

impl Matcher {
    /// The stream with `tag` to the world rank `peer`, along `route`. Nobody else holds it.
    pub fn open(&mut self, tag: Tag, peer: usize, route: usize) -> Stream {
        let index = self.find(tag, peer);
        let state = &mut self.streams[index as usize];
        (state.route, state.is_held) = (Some(route), true);
        self.activate(index);
        Stream { index, peer: peer as u32, route: route as u32 }
    }

    #[inline]
    fn find(&mut self, tag: Tag, peer: usize) -> u32 {
        match self.last {
            Some((last, index)) if last == (tag, peer) => index,
            _ => self.look_up(tag, peer),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, tag: Tag, peer: usize) -> u32 {
        let index = self.index_of.get(&(tag, peer)).copied().unwrap_or_else(|| self.add(tag, peer));
        self.last = Some(((tag, peer), index));
        index
    }

    #[cold]
    fn add(&mut self, tag: Tag, peer: usize) -> u32 {
        let (state, end) = (StreamState::new(tag, peer), self.streams.len() as u32);
        let index = self.vacant.pop().unwrap_or(end);
        match self.streams.get_mut(index as usize) {
            Some(vacant) => *vacant = state,
            None => self.streams.push(state),
        }
        self.index_of.insert((tag, peer), index);
        index
    }

    /// Gives a handle back, once none of its sends and receives uses a caller's memory. Unless the
    /// stream is closed, messages that have come are kept for whoever opens it next.
    pub fn release(&mut self, stream: Stream) {
        self.state(stream).is_held = false;
        self.forget_if_spent(stream.index);
    }

    fn forget_if_spent(&mut self, index: u32) {
        let state = &mut self.streams[index as usize];
        if state.is_spent() && !state.is_active {
            self.index_of.remove(&(state.tag, state.peer));
            *state = StreamState::new(state.tag, state.peer);
            self.vacant.push(index);
            self.last = None;
        }
    }

    #[inline]
    fn state(&mut self, stream: Stream) -> &mut StreamState {
        &mut self.streams[stream.index as usize]
    }

    #[inline]
    fn activate(&mut self, index: u32) {
        let state = &mut self.streams[index as usize];
        if state.has_work() {
            self.is_ready = true;
            if !std::mem::replace(&mut state.is_active, true) {
                self.active.push(index);
            }
        }
    }

    /// Sends the stream's next message, and returns its number. It never waits.
    ///
    /// # Safety
    /// Any thread may read its data: during the call, and if it is borrowed, until it is
    /// [`sent`](Self::sent) or the stream is closed and [quiet](Self::is_quiet).
    #[inline]
    pub unsafe fn send(&mut self, stream: Stream, send: Send, links: &mut impl Links) -> u64 {
        // SAFETY: as the caller promises.
        let number = unsafe { self.state(stream).send_data(&send, stream.route(), links) };
        self.activate(stream.index);
        number
    }

    /// Sends `error` in place of the stream's next message.
    #[cold]
    pub fn send_error(
        &mut self,
        stream: Stream,
        header: Header,
        error: &Error,
        links: &mut impl Links,
    ) -> u64 {
        let message = Outgoing::of_error(Kind::Error, header, error);
        // SAFETY: the message owns its data.
        let number = unsafe { self.state(stream).send(message, stream.route(), links) };
        self.activate(stream.index);
        number
    }

    /// How a send ended, once its source is free and it needs no further call here. A message for a
    /// peer that has closed the stream counts as sent.
    #[inline]
    pub fn sent(
        &mut self,
        stream: Stream,
        number: u64,
        links: &mut impl Links,
    ) -> Option<Result<()>> {
        self.state(stream)
            .sent(number)
            .filter(|sent| sent.is_err() || links.has_left(stream.route()))
    }

    /// Lets the sends up to `number` go without waiting for their receives. If the peer is not
    /// attentive, they are copied and count as sent.
    #[cold]
    pub fn hurry(&mut self, stream: Stream, number: u64, links: &mut impl Links) {
        // SAFETY: the promise of `send`.
        unsafe { self.state(stream).hurry(number, links.is_attentive(stream.route())) };
        self.activate(stream.index);
    }

    /// One more than the highest number that a receive of the stream has named.
    #[inline]
    pub fn next_receive(&mut self, stream: Stream) -> u64 {
        self.state(stream).posted
    }

    /// Posts the receive of the stream's message `number`, which no other has named.
    ///
    /// # Safety
    /// Any thread may write its destination, which holds the expected size, until it has a
    /// [`receipt`](Self::receipt) or the stream is closed and [quiet](Self::is_quiet).
    #[inline]
    pub unsafe fn receive(&mut self, stream: Stream, number: u64, receive: Receive) {
        // SAFETY: as the caller promises.
        unsafe {
            self.streams[stream.index as usize].post(number, receive, false, &mut self.store)
        };
        self.activate(stream.index);
    }

    /// Drops the stream's message `number`, in place of its receive.
    pub fn discard(&mut self, stream: Stream, number: u64) {
        let state = &mut self.streams[stream.index as usize];
        // SAFETY: it has no destination.
        unsafe { state.post(number, Receive::DISCARD, true, &mut self.store) };
        self.activate(stream.index);
    }

    /// How a receive ended, once. An error says why the stream has ended.
    #[inline]
    pub fn receipt(&mut self, stream: Stream, number: u64) -> Option<Result<Receipt>> {
        self.streams[stream.index as usize].receipt(number, &mut self.store)
    }

    /// Whether a message has begun to arrive, or why it never will.
    pub fn has_arrived(&mut self, stream: Stream, number: u64) -> Option<Result<()>> {
        self.state(stream).has_arrived(number)
    }

    /// Ends the stream both ways. The peer gets the messages that have been sent or copied, and then
    /// `reason` for every other. The second time does nothing.
    #[cold]
    pub fn close(&mut self, stream: Stream, reason: &Error) {
        self.state(stream).close(reason);
        self.activate(stream.index);
    }

    /// Whether a closed stream has let go of its callers' memory.
    pub fn is_quiet(&mut self, stream: Stream) -> bool {
        self.state(stream).is_quiet()
    }

    /// Fails the streams to `peer`, after all that it sent has been taken in.
    #[cold]
    pub fn fail(&mut self, peer: usize, error: &Error) {
        self.for_streams_to(peer, |state| state.fail(error.clone()));
    }

    /// Drops the sends to a dead `peer`, whose own messages may still be on their way.
    #[cold]
    pub fn fail_sends(&mut self, peer: usize, error: &Error) {
        self.for_streams_to(peer, |state| state.lose_sends(error));
    }

    fn for_streams_to(&mut self, peer: usize, act: impl Fn(&mut StreamState)) {
        let streams = self.index_of.iter().filter(|((_, other), _)| *other == peer);
        for index in streams.map(|(_, &index)| index).collect::<Vec<_>>() {
            act(&mut self.streams[index as usize]);
            self.activate(index);
            self.forget_if_spent(index);
        }
    }

    /// Fails every stream and drops all that they hold, once no link can touch anything.
    #[cold]
    pub fn abandon(&mut self, error: &Error) {
        self.streams.iter_mut().for_each(|state| state.abandon(error.clone()));
    }

    /// For each round of maintenance.
    pub(crate) fn maintain(&mut self) {
        self.store.maintain();
    }

    /// Takes in a fragment from the world rank `sender`. `keep` lets it stay where it lies, if the
    /// link allows that.
    #[inline]
    pub fn arrive(
        &mut self,
        sender: usize,
        envelope: &Envelope,
        payload: &[u8],
        keep: impl FnOnce() -> Option<Kept>,
    ) {
        let index = match envelope.kind() {
            None => return,
            Some(Kind::Abort) => {
                self.abort.get_or_insert((sender, envelope.header[0] as u8));
                return;
            }
            // An answer may outlast its stream.
            Some(Kind::Clear | Kind::Landed | Kind::Urge) => {
                match self.index_of.get(&(envelope.tag(), sender)) {
                    Some(&index) => index,
                    None => return,
                }
            }
            Some(_) => self.find(envelope.tag(), sender),
        };
        let (state, Some(kind)) = (&mut self.streams[index as usize], envelope.kind()) else {
            return;
        };
        if let Err(error) =
            // SAFETY: the promises of `send` and `receive`.
            unsafe { state.arrive((kind, envelope), payload, keep, &mut self.store) }
        {
            state.fail(error.clone());
            self.loss.get_or_insert(error);
        }
        self.activate(index);
        if kind == Kind::Close {
            self.forget_if_spent(index);
        }
    }

    /// Gives every stream that has work a turn. Returns whether anything happened.
    #[inline]
    pub fn advance(&mut self, links: &mut impl Links) -> bool {
        !self.active.is_empty() && self.advance_active(links)
    }

    fn advance_active(&mut self, links: &mut impl Links) -> bool {
        let (mut place, mut any_moved) = (0, false);
        (self.is_blocked, self.is_ready) = (false, false);
        while let Some(&index) = self.active.get(place) {
            let state = &mut self.streams[index as usize];
            // SAFETY: the promises of `send` and `receive`.
            let (progress, moved) = unsafe { state.advance(&mut self.store, links) };
            any_moved |= moved;
            self.is_blocked |= progress == Progress::Blocked;
            self.is_ready |= progress == Progress::Ready;
            state.is_active = state.has_work();
            if state.is_active {
                place += 1;
            } else {
                self.active.swap_remove(place);
                self.forget_if_spent(index);
            }
        }
        any_moved
    }

    /// Whether a stream has something to send or to follow.
    #[inline]
    pub fn is_active(&self) -> bool {
        !self.active.is_empty()
    }

    /// Whether another turn would do something at once.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.is_ready && self.is_active()
    }

    /// Whether a send waits for room, which no event announces.
    pub fn is_blocked(&self) -> bool {
        self.is_blocked && self.is_active()
    }

    /// The routes along which messages are still in this process.
    pub fn sending(&self) -> impl Iterator<Item = usize> {
        let active = self.active.iter().map(|&index| &self.streams[index as usize]);
        active.filter(|state| state.is_sending()).filter_map(|state| state.route)
    }

    /// Lets every send go without waiting for its receive.
    pub fn hurry_all(&mut self) {
        for &index in &self.active {
            // SAFETY: for an attentive peer, no data are read.
            unsafe { self.streams[index as usize].hurry(u64::MAX, true) };
            self.is_ready = true;
        }
    }

    /// The number of streams that it knows.
    pub fn streams(&self) -> usize {
        self.index_of.len()
    }

    /// Why a message could not be kept, if one could not.
    #[inline]
    pub(crate) fn loss(&self) -> Option<&Error> {
        self.loss.as_ref()
    }

    /// The first rank to have aborted the job, and its status.
    #[inline]
    pub(crate) fn abort(&self) -> Option<(usize, u8)> {
        self.abort
    }
}

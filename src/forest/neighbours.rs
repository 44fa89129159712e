//! The messages between a rank and its neighbours: one each way for every exchange, in order.
//!
//! An exchange's number is that of its messages. A refusal is sent in place of the data, and keeps the
//! numbers in step. Any other failure poisons the forest, which closes its streams. Each header also has
//! its call's ordinal, so no exchange can accept another's data.

use std::fmt;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use sateen_transport::message::{
    Data, Destination, Flow, Links, Look, Matcher, Messenger, Outcome, Patience, Receipt, Receive,
    Send, Stream, Tag,
};
use sateen_transport::{Error, ErrorKind, OfTeam, Result, Runtime};

use super::call::{ExchangeHeader, ExchangeKind};
use crate::Team;

/// A stretch of exchanges that are dropped unread has at least so many, and so many bytes.
const STRETCH: (usize, usize) = (32, 8 << 20);
/// What a message takes, however short.
const MIN_BYTES: usize = 1 << 10;
/// How long a rank that has all its data waits for a neighbour to post its receive. After that the
/// neighbour keeps the message, which costs it a copy.
const PATIENCE: Duration = Duration::from_millis(2);

/// One exchange's messages. Neighbours count from 0.
pub(super) trait Messages {
    fn header(&self) -> ExchangeHeader;
    fn outgoing(&self, neighbour: usize) -> (Data, usize);
    fn incoming(&self, neighbour: usize) -> (Destination, usize);
}

/// How far an exchange's messages have got.
#[derive(Clone, Copy, Default)]
pub(super) struct Flight {
    pub(super) number: u64,
    /// Whether the sends read their sources until they end.
    pub(super) is_borrowed: bool,
    /// What it sends.
    bytes: usize,
    /// The receives that are posted.
    posted: usize,
}

pub(super) struct Neighbours {
    runtime: Arc<Runtime>,
    tag: Tag,
    own_rank: usize,
    /// In the team, and in the job.
    ranks: Vec<(usize, usize)>,
    /// Opened at the first exchange, so that making a forest need not wait.
    streams: Vec<Stream>,
    /// The team's tag, and the forest's number in it.
    name: (u64, u64),
    /// The number of the next exchange.
    next: u64,
    /// The first exchange of the present stretch, and the exchanges and bytes dropped since.
    unread: (u64, usize, usize),
    /// Whether an exchange leaves the message of a neighbour that has no values for it unread.
    pub(super) runs_ahead: bool,
    poison: Option<Error>,
}

impl Neighbours {
    pub(super) fn new(team: &Team, tag: Tag, ranks: impl Iterator<Item = usize>) -> Self {
        Self {
            runtime: Arc::clone(team.runtime()),
            tag,
            own_rank: team.rank(),
            ranks: ranks.map(|rank| (rank, team.world_ranks()[rank])).collect(),
            streams: Vec::new(),
            name: (team.rank_group().tag, team.next_forest_number()),
            next: 0,
            unread: Default::default(),
            runs_ahead: false,
            poison: None,
        }
    }

    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        self.poison.as_ref().map_or(Ok(()), |cause| {
            let message = format_args!("the forest is poisoned and can only be freed: {cause}");
            Err(Error::new(ErrorKind::Poisoned, message).with_peer(cause.peer()))
        })
    }

    #[inline]
    fn connect(&mut self) -> Result<()> {
        match self.streams.len() == self.ranks.len() {
            true => Ok(()),
            false => self.open_streams().map_err(|error| self.poison(error)),
        }
    }

    /// A neighbour that cannot be reached is dropped from the list, and does not keep the others from
    /// hearing of that.
    #[cold]
    fn open_streams(&mut self) -> Result<()> {
        let (mut outcome, is_open) = (Ok(()), self.streams.len() == self.ranks.len());
        self.ranks.retain(|&(_, world_rank)| {
            is_open || {
                let opened = self.runtime.open(self.tag, world_rank);
                opened
                    .map(|stream| self.streams.push(stream))
                    .map_err(|error| outcome = Err(error))
                    .is_ok()
            }
        });
        outcome
    }

    /// Begins an exchange. It never waits. If it `posts`, the neighbours' data may land in any order
    /// from now on.
    ///
    /// # Safety
    /// The outgoing data are valid: if borrowed, until [`receive`](Self::receive) has returned or the
    /// forest is poisoned or dropped. So are the destinations, if it posts.
    #[inline]
    pub(super) unsafe fn send(
        &mut self,
        messages: &impl Messages,
        flow: Flow,
        is_borrowed: bool,
        posts: bool,
    ) -> Result<Flight> {
        self.connect()?;
        let (mut flight, header) =
            (Flight { number: self.next, is_borrowed, bytes: 0, posted: 0 }, messages.header().0);
        self.next += 1;
        if self.streams.is_empty() {
            return Ok(flight);
        }
        self.runtime.with(|matcher, links| {
            for (neighbour, &stream) in self.streams.iter().enumerate() {
                let (data, bytes) = messages.outgoing(neighbour);
                flight.bytes += bytes;
                // SAFETY: as the caller promises.
                unsafe {
                    matcher.send(stream, Send { header, data, bytes, flow, is_borrowed }, links)
                };
            }
            // SAFETY: as the caller promises.
            unsafe {
                self.post(
                    &mut flight,
                    if posts { self.streams.len() } else { 0 },
                    messages,
                    matcher,
                )
            };
        });
        Ok(flight)
    }

    /// Posts the receives before that of neighbour `end`.
    ///
    /// # Safety
    /// As for [`Matcher::receive`].
    #[inline]
    unsafe fn post(
        &self,
        flight: &mut Flight,
        end: usize,
        messages: &impl Messages,
        matcher: &mut Matcher,
    ) {
        while flight.posted < end {
            let (destination, bytes) = messages.incoming(flight.posted);
            let receive = Receive { expected: Some((messages.header().0, bytes)), destination };
            match self.runs_ahead && bytes == 0 {
                true => matcher.discard(self.streams[flight.posted], flight.number),
                // SAFETY: as the caller promises.
                false => unsafe {
                    matcher.receive(self.streams[flight.posted], flight.number, receive)
                },
            }
            flight.posted += 1;
        }
    }

    /// Ends an exchange. If it is `in_turn`, a neighbour's data land only after all of the one before.
    /// `on_refusal` hears of each neighbour that has sent none.
    ///
    /// # Safety
    /// The destinations are valid during the call.
    #[inline]
    pub(super) unsafe fn receive(
        &mut self,
        mut flight: Flight,
        messages: &impl Messages,
        in_turn: bool,
        mut on_refusal: impl FnMut(usize),
    ) -> Result<()> {
        let (count, header) = (self.streams.len(), messages.header());
        if count == 0 {
            return Ok(());
        }
        let (mut received, mut sent, mut refusal, mut is_ahead) = (0, 0, None, false);
        let waited = self.runtime.wait(
            &Stuck(self.name, header),
            Patience::Interruptible,
            |matcher, links| {
                while let Some(&stream) = self.streams.get(received) {
                    // SAFETY: as the caller promises. Any failure closes the streams.
                    unsafe {
                        self.post(
                            &mut flight,
                            if in_turn { received + 1 } else { count },
                            messages,
                            matcher,
                        )
                    };
                    if self.runs_ahead && messages.incoming(received).1 == 0 {
                        is_ahead = true;
                        received += 1;
                        continue;
                    }
                    match matcher.receipt(stream, flight.number) {
                        None => return Continue(stream),
                        Some(Ok(Receipt { outcome: Outcome::Delivered, .. })) => {}
                        Some(receipt) => {
                            match receipt.and_then(|it| self.refusal_in(it, received, header)) {
                                Ok(error) => {
                                    on_refusal(received);
                                    refusal.get_or_insert(error);
                                }
                                Err(error) => return Break(Err(error)),
                            }
                        }
                    }
                    received += 1;
                }
                Break(
                    self.look_at_sends(flight.number, &mut sent, matcher, links)
                        .break_value()
                        .transpose(),
                )
            },
        );
        let ended = waited
            .flatten()
            .and_then(|sent| sent.map_or_else(|| self.finish_sends(flight, header), Ok));
        ended.map_err(|error| self.poison(error))?;
        if is_ahead {
            self.pace_unread(flight.bytes)?;
        }
        refusal.map_or(Ok(()), Err)
    }

    /// `sent` counts the neighbours whose message has gone.
    #[inline]
    fn look_at_sends(
        &self,
        number: u64,
        sent: &mut usize,
        matcher: &mut Matcher,
        links: &mut impl Links,
    ) -> Look<Result<()>> {
        while let Some(&stream) = self.streams.get(*sent) {
            match matcher.sent(stream, number, links) {
                None => return Continue(stream),
                Some(Ok(())) => *sent += 1,
                // It has run ahead to its end. If it had values to send, their receive fails.
                Some(Err(error)) if self.runs_ahead && error.kind() == ErrorKind::Closed => {
                    *sent += 1
                }
                Some(failed) => return Break(failed),
            }
        }
        Break(Ok(()))
    }

    /// Waits until an exchange's messages need no more of this rank's calls.
    fn finish_sends(
        &self,
        Flight { number, is_borrowed, .. }: Flight,
        header: ExchangeHeader,
    ) -> Result<()> {
        let mut sent = 0;
        let mut wait = |patience| {
            let what = Stuck(self.name, header);
            self.runtime.wait(&what, patience, |matcher, links| {
                self.look_at_sends(number, &mut sent, matcher, links)
            })
        };
        wait(Patience::For(PATIENCE)).or_else(|_| {
            if !is_borrowed && self.runtime.has_thread() {
                return Ok(Ok(()));
            }
            self.runtime.with(|matcher, links| {
                self.streams.iter().for_each(|&it| matcher.hurry(it, number, links))
            });
            wait(Patience::Interruptible)
        })?
    }

    /// The refusal that a neighbour has sent in place of its data. Anything else that it may have sent
    /// is an error.
    #[cold]
    fn refusal_in(
        &self,
        receipt: Receipt,
        neighbour: usize,
        call: ExchangeHeader,
    ) -> Result<Error> {
        let (own_rank, (rank, _), theirs) =
            (self.own_rank, self.ranks[neighbour], ExchangeHeader(receipt.header));
        let (kind, message) = match receipt.outcome {
            Outcome::Failed(refusal)
                if (theirs.kind(), theirs.ordinal()) == (call.kind(), call.ordinal()) =>
            {
                return Ok(refusal);
            }
            _ if theirs.ordinal() != call.ordinal() && call.kind() != Some(ExchangeKind::Reply) => {
                (
                    ErrorKind::Mismatch,
                    format!(
                        "ranks {own_rank} and {rank} are out of step, at exchanges {} and {}; \
                     end each fetch-op at the same place among the begins",
                        call.ordinal(),
                        theirs.ordinal()
                    ),
                )
            }
            _ if theirs != call => (
                ErrorKind::Mismatch,
                format!(
                    "in exchange {}, rank {own_rank} called {call}, but rank {rank} called {theirs}",
                    call.ordinal()
                ),
            ),
            _ => (
                ErrorKind::Mismatch,
                format!(
                    "rank {rank} sent {} bytes, which is not what rank {own_rank}'s edges from it take",
                    receipt.bytes
                ),
            ),
        };
        Err(Error::new(kind, message))
    }

    /// Takes an exchange's turn with `error` in place of data, and returns the error. If it `may_wait`,
    /// the neighbours will hear of it with no further call here.
    #[cold]
    pub(super) fn refuse(&mut self, header: ExchangeHeader, error: Error, may_wait: bool) -> Error {
        if self.poison.is_some() || self.connect().is_err() {
            return error;
        }
        let told = error.clone().during(format_args!("rank {} refused it", self.own_rank));
        let flight = Flight { number: self.next, ..Flight::default() };
        self.next += 1;
        self.runtime.with(|matcher, links| {
            self.streams
                .iter()
                .for_each(|&stream| _ = matcher.send_error(stream, header.0, &told, links));
        });
        self.discard(flight);
        if may_wait {
            self.flush(flight, header);
        }
        error
    }

    /// Under manual progress, sees an exchange's messages off.
    #[cold]
    pub(super) fn flush(&self, flight: Flight, header: ExchangeHeader) {
        if !self.runtime.has_thread() && self.poison.is_none() {
            // A dead neighbour is detected by the next receive.
            let _ = self.finish_sends(flight, header);
        }
    }

    /// On return no message uses a caller's memory.
    #[cold]
    pub(super) fn poison(&mut self, error: Error) -> Error {
        if self.poison.is_none() {
            self.runtime.confirm_death(&error);
            self.poison = Some(error.clone());
            let kind = error.peer().map_or(ErrorKind::Poisoned, |_| error.kind());
            let message = format_args!("rank {}'s forest is poisoned: {error}", self.own_rank);
            self.close(&Error::new(kind, message).with_peer(error.peer()), true);
        }
        error
    }

    fn close(&mut self, reason: &Error, may_wait: bool) {
        // One that cannot be reached needs no telling.
        let _ = self.open_streams();
        self.runtime.close(&self.streams, reason, may_wait);
    }

    /// Drops the neighbours' messages of an exchange that has posted no receive.
    pub(super) fn discard(&mut self, flight: Flight) {
        self.runtime.with(|matcher, _| {
            self.streams.iter().for_each(|&it| matcher.discard(it, flight.number))
        });
    }

    /// Counts an exchange whose messages of `bytes` are dropped unread. Only hearing from a neighbour
    /// paces this rank, so at the end of a stretch it waits for the messages of the stretch before.
    #[cold]
    pub(super) fn pace_unread(&mut self, bytes: usize) -> Result<()> {
        let (_, count, total) = &mut self.unread;
        (*count, *total) = (*count + 1, total.saturating_add(bytes.max(MIN_BYTES)));
        if *count < STRETCH.0 || *total < STRETCH.1 || self.poison.is_some() {
            return Ok(());
        }
        let (end, ..) = std::mem::replace(&mut self.unread, (self.next, 0, 0));
        let Some(last) = end.checked_sub(1) else { return Ok(()) };
        let what =
            format!("the dropping of forest {}'s exchanges{}", self.name.1, OfTeam(self.name.0));
        let waited = self.runtime.wait(&what, Patience::Interruptible, |matcher, _| {
            for &stream in &self.streams {
                match matcher.has_arrived(stream, last) {
                    None => return Continue(stream),
                    Some(Ok(())) => {}
                    Some(failed) => return Break(failed),
                }
            }
            Break(Ok(()))
        });
        waited.flatten().map_err(|error| self.poison(error))
    }
}

impl Drop for Neighbours {
    fn drop(&mut self) {
        if self.runtime.is_forked() || self.ranks.is_empty() {
            return;
        }
        let (own, world) = (self.own_rank, self.runtime.rank());
        let message =
            format_args!("rank {own} takes no part: world rank {world} has freed its end");
        self.close(&Error::new(ErrorKind::Closed, message), false);
        self.runtime
            .with(|matcher, _| self.streams.iter().for_each(|&stream| matcher.release(stream)));
    }
}

/// The team's tag, the forest's number, and the call.
struct Stuck((u64, u64), ExchangeHeader);

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self((team, forest), header) = self;
        write!(
            f,
            "forest {forest}'s {}{}",
            header.kind().map_or("exchange", ExchangeKind::name),
            OfTeam(*team)
        )
    }
}

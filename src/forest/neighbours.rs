//! The messages between a rank and its neighbours: one each way for every exchange, in order.
//!
//! An exchange's number is that of its messages. An error is sent in place of the data, and keeps the
//! numbers in step. Any failure that would skip a number poisons the forest, and the neighbours are
//! told. Each header also has its call's ordinal, so no exchange can accept another's data.

use std::sync::Arc;

use sateen_datatype::{Layout, Primitive};
use sateen_transport::peer_channel::{PeerChannel, PendingSends, Purpose};
use sateen_transport::{Error, ErrorKind, Result, Runtime};

use super::call::{ExchangeHeader, ExchangeKind};
use crate::Team;

/// A stretch of exchanges that are dropped unread has at least so many, and so many bytes.
const STRETCH: (usize, usize) = (32, 8 << 20);
/// What a message takes, however short.
const MIN_BYTES: usize = 1 << 10;

/// A message that was passed over because a later exchange ended first.
struct Early {
    number: u64,
    call: ExchangeHeader,
    body: Vec<u8>,
}

struct Neighbour {
    /// In the team.
    rank: usize,
    peer_channel: PeerChannel,
    early: Vec<Early>,
}

pub(super) struct Neighbours {
    runtime: Arc<Runtime>,
    own_rank: usize,
    all: Vec<Neighbour>,
    pending_sends: PendingSends,
    /// The number of the next exchange.
    next: u64,
    /// Memory for staging and for early messages.
    pub(super) spare: Vec<Vec<u8>>,
    /// The first exchange of the present stretch, and the exchanges and bytes dropped since.
    unread: (u64, usize, usize),
    poison: Option<Error>,
}

/// Why a message brought no data.
enum Fault {
    Refused(Error),
    Fatal(Error),
}

impl Neighbours {
    pub(super) fn new(team: &Team, tag: u64, ranks: impl Iterator<Item = usize>) -> Self {
        let (team_tag, forest) = (team.rank_group().tag, team.next_forest_number());
        let purpose = Purpose { team: team_tag, forest, exchange: "exchange" };
        let neighbour = |rank: usize| {
            let mut peer_channel = PeerChannel::new(team.runtime(), team.world_ranks()[rank], tag);
            peer_channel.purpose = purpose;
            Neighbour { rank, peer_channel, early: Vec::new() }
        };
        let all = ranks.map(neighbour).collect();
        let (unread, spare) = Default::default();
        Self {
            runtime: Arc::clone(team.runtime()),
            own_rank: team.rank(),
            all,
            pending_sends: PendingSends::new(team.runtime()),
            next: 0,
            spare,
            unread,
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

    /// Begins an exchange, in which `message(i, peer_channel, pending_sends)` sends to neighbour `i`.
    /// Returns its number. Pending sends are completed by a `receive` that succeeds, or else by
    /// `wait_for_sends`.
    #[inline]
    pub(super) fn send(
        &mut self,
        mut message: impl FnMut(usize, &mut PeerChannel, &mut PendingSends) -> Result<()>,
    ) -> Result<u64> {
        // A dead neighbour does not keep the message from the others.
        let mut sent = Ok(self.next);
        self.next += 1;
        for (index, neighbour) in self.all.iter_mut().enumerate() {
            sent = message(index, &mut neighbour.peer_channel, &mut self.pending_sends).and(sent);
        }
        sent.map_err(|error| self.poison(error))
    }

    /// Waits until no message needs its source any more, which only an error leaves to do.
    #[inline]
    pub(super) fn wait_for_sends(&mut self) {
        // The exchange has already returned its first error.
        let _ = self.pending_sends.wait_all();
    }

    /// As [`send`](Self::send), where `make` hands over one body for each neighbour, in turn.
    pub(super) fn send_as_made(
        &mut self,
        call: ExchangeHeader,
        make: impl FnOnce(&mut dyn FnMut(&[u8])) -> Result<()>,
    ) -> Result<u64> {
        let (mut sent, mut all) = (Ok(self.next), self.all.iter_mut());
        self.next += 1;
        let made = make(&mut |body| {
            if let Some(Err(error)) =
                all.next().map(|to| send_bytes(&mut to.peer_channel, call, body))
            {
                sent = Err(error);
            }
        });
        made.and(sent).map_err(|error| self.poison(error))
    }

    /// Takes an exchange's turn with `error` in place of data, and returns the error.
    #[cold]
    pub(super) fn refuse(&mut self, kind: ExchangeKind, ordinal: u64, error: Error) -> Error {
        if self.poison.is_none() {
            let told = error.clone().during(format_args!("rank {} refused it", self.own_rank));
            self.tell(kind, ordinal, &told);
        }
        error
    }

    #[cold]
    pub(super) fn poison(&mut self, error: Error) -> Error {
        if self.poison.is_none() {
            self.runtime.confirm_death(&error);
            self.poison = Some(error.clone());
            self.tell(ExchangeKind::Poison, 0, &error);
        }
        error
    }

    /// It never waits.
    fn tell(&mut self, kind: ExchangeKind, ordinal: u64, error: &Error) {
        let (call, text) = (ExchangeHeader::failed(kind, ordinal, error), error.to_string());
        self.next += 1;
        for Neighbour { peer_channel, .. } in &mut self.all {
            // A dead neighbour is detected by the next receive.
            let _ = send_bytes(peer_channel, call, text.as_bytes());
        }
    }

    /// Flushes the messages that report a failure, in a call that may wait.
    #[cold]
    pub(super) fn flush_failure(&mut self) {
        for Neighbour { peer_channel, .. } in &mut self.all {
            // A dead neighbour is detected by the next receive.
            let _ = peer_channel.flush_local();
        }
    }

    /// Reads exchange `number` from each neighbour in turn. Neighbour `i` must have made the same
    /// `call` and sent `bytes(i)`; `take(i, fragment, first)` gets each fragment and where it begins.
    /// Earlier messages are kept if they are `wanted`.
    #[inline]
    pub(super) fn receive(
        &mut self,
        (number, call): (u64, ExchangeHeader),
        wanted: impl Fn(u64) -> bool,
        bytes: impl Fn(usize) -> usize,
        mut take: impl FnMut(usize, &[u8], usize),
    ) -> Result<()> {
        let mut outcome = Ok(());
        let exchange = call.kind().map_or("exchange", ExchangeKind::name);
        for (index, neighbour) in self.all.iter_mut().enumerate() {
            neighbour.peer_channel.purpose.exchange = exchange;
            let expected = Expected { own_rank: self.own_rank, number, call, bytes: bytes(index) };
            let take = |body: &[u8], first| take(index, body, first);
            match neighbour.receive(
                &expected,
                &wanted,
                (&mut self.spare, &mut self.pending_sends),
                take,
            ) {
                Ok(()) => {}
                Err(Fault::Refused(error)) => outcome = outcome.and(Err(error)),
                Err(Fault::Fatal(error)) => return Err(self.poison(error)),
            }
        }
        let departed = self.pending_sends.wait_all().and_then(|()| {
            self.all.iter_mut().try_for_each(|neighbour| neighbour.peer_channel.flush_local())
        });
        departed.map_err(|error| self.poison(error)).and(outcome)
    }

    /// Counts an exchange whose messages of `bytes` are dropped unread. Reading is the only credit,
    /// so at the end of a stretch this reads those of the stretch before, and may wait for them.
    #[cold]
    pub(super) fn drop_unread(&mut self, bytes: usize, wanted: impl Fn(u64) -> bool) {
        let (_, count, total) = &mut self.unread;
        (*count, *total) = (*count + 1, total.saturating_add(bytes.max(MIN_BYTES)));
        if *count < STRETCH.0 || *total < STRETCH.1 || self.poison.is_some() {
            return;
        }
        let (end, ..) = std::mem::replace(&mut self.unread, (self.next, 0, 0));
        let Self { all, spare, pending_sends, .. } = self;
        let read = all
            .iter_mut()
            .try_for_each(|one| one.read_before(end, &wanted, (spare, pending_sends)));
        if let Err(Fault::Fatal(error)) = read {
            self.poison(error);
        }
    }

    /// Forgets what has been kept for an exchange that will not end.
    pub(super) fn discard(&mut self, number: u64) {
        for neighbour in &mut self.all {
            let kept = neighbour.early.extract_if(.., |early| early.number == number);
            self.spare.extend(kept.map(|early| early.body));
        }
    }
}

impl Neighbour {
    #[inline]
    fn receive(
        &mut self,
        expected: &Expected,
        wanted: impl Fn(u64) -> bool,
        (spare, pending_sends): (&mut Vec<Vec<u8>>, &mut PendingSends),
        mut take: impl FnMut(&[u8], usize),
    ) -> Result<(), Fault> {
        let rank = self.rank;
        if let Some(place) = self.early.iter().position(|early| early.number == expected.number) {
            let Early { call, body, .. } = self.early.swap_remove(place);
            let outcome = match expected.is_met(call, body.len()) {
                true => Ok(()).inspect(|()| take(&body, 0)),
                false => Err(expected.fault(rank, call, &body)),
            };
            spare.push(body);
            return outcome;
        }
        self.read_before(expected.number, wanted, (spare, pending_sends))?;
        let in_turn = self.peer_channel.read() == expected.number;
        let mut reader =
            self.peer_channel.receive(pending_sends).map_err(|error| lost(rank, error))?;
        let call = ExchangeHeader(reader.user_header);
        if !in_turn || !expected.is_met(call, reader.bytes) {
            return Err(expected.fault(rank, call, reader.whole().map_err(Fault::Fatal)?));
        }
        while let Some((fragment, first)) = reader.next_fragment().map_err(Fault::Fatal)? {
            take(fragment, first);
        }
        Ok(())
    }

    /// Reads the messages before number `end`, and keeps those that are `wanted`.
    #[inline]
    fn read_before(
        &mut self,
        end: u64,
        wanted: impl Fn(u64) -> bool,
        (spare, pending_sends): (&mut Vec<Vec<u8>>, &mut PendingSends),
    ) -> Result<(), Fault> {
        while self.peer_channel.read() < end {
            let number = self.peer_channel.read();
            let mut reader =
                self.peer_channel.receive(pending_sends).map_err(|error| lost(self.rank, error))?;
            let (call, whole) =
                (ExchangeHeader(reader.user_header), reader.whole().map_err(Fault::Fatal)?);
            if let Some(cause) =
                call.failure(whole).filter(|_| call.kind() == Some(ExchangeKind::Poison))
            {
                return Err(poisoned(self.rank, &cause));
            }
            if wanted(number) {
                let mut body = spare.pop().unwrap_or_default();
                whole.clone_into(&mut body);
                self.early.push(Early { number, call, body });
            }
        }
        Ok(())
    }
}

#[cold]
fn poisoned(rank: usize, cause: &Error) -> Fault {
    let kind = cause.peer().map_or(ErrorKind::Poisoned, |_| cause.kind());
    let message = format_args!("rank {rank}'s forest is poisoned: {cause}");
    Fault::Fatal(Error::new(kind, message).with_peer(cause.peer()))
}

#[cold]
fn lost(rank: usize, error: Error) -> Fault {
    Fault::Fatal(match error.kind() {
        ErrorKind::Closed => error.during(format_args!("rank {rank} takes no part")),
        _ => error,
    })
}

/// What a neighbour's message should be.
struct Expected {
    own_rank: usize,
    number: u64,
    call: ExchangeHeader,
    bytes: usize,
}

impl Expected {
    #[inline]
    fn is_met(&self, call: ExchangeHeader, bytes: usize) -> bool {
        call == self.call && bytes == self.bytes
    }

    /// What it means that `rank` sent this instead.
    #[cold]
    fn fault(&self, rank: usize, theirs: ExchangeHeader, body: &[u8]) -> Fault {
        let Self { own_rank, call, bytes, .. } = self;
        let fatal = |kind, message: String| Fault::Fatal(Error::new(kind, message));
        match theirs.failure(body) {
            Some(cause) if theirs.kind() == Some(ExchangeKind::Poison) => poisoned(rank, &cause),
            Some(refusal) if (theirs.kind(), theirs.ordinal()) == (call.kind(), call.ordinal()) => {
                Fault::Refused(refusal)
            }
            _ if theirs.ordinal() != call.ordinal() && call.kind() != Some(ExchangeKind::Reply) => {
                fatal(
                    ErrorKind::Mismatch,
                    format!(
                        "ranks {own_rank} and {rank} are out of step, at exchanges {} and {}; \
                     end each fetch-op at the same place among the begins",
                        call.ordinal(),
                        theirs.ordinal()
                    ),
                )
            }
            _ if theirs != *call => fatal(
                ErrorKind::Mismatch,
                format!(
                    "in exchange {}, rank {own_rank} called {call}, but rank {rank} called {theirs}",
                    call.ordinal()
                ),
            ),
            _ => fatal(
                ErrorKind::Protocol,
                format!("rank {rank} sent {} bytes where {bytes} were due", body.len()),
            ),
        }
    }
}

pub(super) fn send_bytes(
    peer_channel: &mut PeerChannel,
    call: ExchangeHeader,
    body: &[u8],
) -> Result<()> {
    let layout = Layout::contiguous(Primitive::U8, body.len())?;
    // SAFETY: the layout is exactly the slice.
    unsafe { peer_channel.send(call.0, (body.as_ptr(), &[layout]), None) }
}

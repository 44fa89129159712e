//! One rank's part in one collective. A schedule is an `async` function on it, so the same code serves
//! a blocking call, where every step waits in place, and a nonblocking one.
//!
//! A collective begins with an *agreement*, in which an error travels in place of the data: all members
//! hear of a refusal or a mismatch, and nothing has changed. Any other failure *poisons* the team. The
//! rest of the schedule then only closes the streams that it would have used, so nobody waits in vain.

use std::fmt;
use std::task::Poll;
use std::time::Duration;

use sateen_transport::message::{
    Data, Destination, EAGER_BYTES, Flow, Messenger, Patience, Receive, Send, Stream,
};
use sateen_transport::{Error, ErrorKind, OfTeam, Result};

use super::call::{Call, Kind};
use super::queue::Pace;
use super::rank_group::RankGroup;
use super::state::State;
use super::transfers::{Fault, Transfer};

/// How long a message waits for a receiver that may have failed before it heard of the sender.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Run<'a, M: Messenger> {
    pub(super) group: &'a RankGroup<M>,
    pub(super) state: &'a mut State,
    pub(super) call: Call,
    /// Set if it is nonblocking.
    pace: Option<&'a Pace>,
    /// The refusal or mismatch that this rank knows of, or the failure that has poisoned the team.
    pub(super) failure: Option<Error>,
    pub(super) is_agreed: bool,
    /// Whether a sender hears nothing from its receiver between the chunks of long data.
    pub(super) is_paced: bool,
    /// Whether a receiver learns of its senders only in the agreement.
    pub(super) is_unannounced: bool,
}

impl<'a, M: Messenger> Run<'a, M> {
    #[inline]
    pub(super) fn new(
        group: &'a RankGroup<M>,
        state: &'a mut State,
        call: Call,
        pace: Option<&'a Pace>,
    ) -> Self {
        group.runtime.count_collective(call.bytes);
        Self {
            group,
            state,
            call,
            pace,
            failure: None,
            is_agreed: false,
            is_paced: false,
            is_unannounced: false,
        }
    }

    /// Whether the members go on with the data. A poisoned one does too, to close its streams.
    #[inline]
    pub(super) fn goes_on(&self) -> bool {
        self.failure.is_none() || self.state.poison.is_some()
    }

    /// Whether buffers may be read and written.
    #[inline]
    pub(super) fn is_sound(&self) -> bool {
        self.failure.is_none()
    }

    /// Sends with the next [`complete`](Self::complete).
    ///
    /// # Safety
    /// The data stay valid until then.
    #[inline(always)]
    pub(super) unsafe fn send(&mut self, peer: usize, data: Data, bytes: usize, flow: Flow) {
        let flow = if self.is_paced && bytes <= EAGER_BYTES { Flow::Paced } else { flow };
        let send = Send { header: self.call.header(), data, bytes, flow, is_borrowed: true };
        self.add(peer, Transfer::Send(send));
    }

    /// Receives with the next [`complete`](Self::complete).
    ///
    /// # Safety
    /// The destination holds `bytes`, and nothing else uses it until then.
    #[inline(always)]
    pub(super) unsafe fn receive(&mut self, peer: usize, destination: Destination, bytes: usize) {
        let expected = Some((self.call.header(), bytes));
        self.add(peer, Transfer::Receive(Receive { expected, destination }));
    }

    #[inline(always)]
    fn add(&mut self, peer: usize, transfer: Transfer) {
        if self.is_sound()
            && let Some(stream) = self.stream(peer)
        {
            return self.state.transfers.add(peer, stream, transfer);
        }
        if self.state.poison.is_some() {
            self.close(peer);
        }
    }

    /// In an agreement that has failed: the step with the failure in place of data.
    #[cold]
    pub(super) fn pass_on(&mut self, peer: usize, failure: Error, [sends, receives]: [bool; 2]) {
        let Some(stream) = self.stream(peer).filter(|_| self.state.poison.is_none()) else {
            return;
        };
        let discard = Receive { expected: None, destination: Destination::Discard };
        let error = sends.then(|| Transfer::Error(self.call.header(), failure));
        for transfer in error.into_iter().chain(receives.then_some(Transfer::Receive(discard))) {
            self.state.transfers.add(peer, stream, transfer);
        }
    }

    #[inline(always)]
    fn stream(&mut self, peer: usize) -> Option<Stream> {
        self.state.streams.get_mut(peer as u64).copied().or_else(|| self.open(peer))
    }

    #[cold]
    fn open(&mut self, peer: usize) -> Option<Stream> {
        let opened = self.group.runtime.open(self.group.tag.into(), self.group.world_ranks[peer]);
        let stream = opened.map_err(|error| self.poison(error)).ok()?;
        self.state.streams.insert(peer as u64, stream);
        Some(stream)
    }

    #[cold]
    fn close(&mut self, peer: usize) {
        if let (Some(stream), Some(reason)) = (self.stream(peer), &self.state.poison) {
            self.group.runtime.close(&[stream], reason, self.pace.is_none());
        }
    }

    /// Fails this collective, and all later ones of the team. On return no transfer uses any memory.
    #[cold]
    pub(super) fn poison(&mut self, error: Error) {
        let Self { group, state, .. } = self;
        group.runtime.confirm_death(&error);
        if state.poison.is_some() {
            return;
        }
        self.failure = Some(error.clone());
        if group.is_founding() {
            return;
        }
        let reason = state.poison.insert(match error.kind() {
            ErrorKind::PeerFailed | ErrorKind::Poisoned | ErrorKind::Closed => error,
            _ => {
                let (rank, call) = (group.rank, self.call);
                let message =
                    format_args!("the team is poisoned, since rank {rank} left a {call}: {error}");
                Error::new(ErrorKind::Poisoned, message)
            }
        });
        let streams: Vec<Stream> = state.streams.values_mut().map(|stream| *stream).collect();
        group.runtime.close(&streams, reason, false);
        state.transfers.finish();
        // Members that have finished this collective will wait for this rank in the next one.
        group.steps.iter().for_each(|step| self.close(step.peer));
    }

    pub(super) fn or_poison<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.poison(error)).ok()
    }

    /// Posts what has been sent and received, so that it goes on while this rank copies.
    pub(super) fn post(&mut self) {
        if self.state.transfers.is_empty() {
            return;
        }
        // SAFETY: the promises of `send` and `receive`.
        let _ = self
            .group
            .runtime
            .with(|matcher, links| unsafe { self.state.transfers.look(matcher, links) });
    }

    /// Waits for what has been sent and received. Between two members, the first step of the data may
    /// stand for the agreement: it then has one message each way.
    #[inline]
    pub(super) async fn complete(&mut self) {
        if self.state.transfers.is_empty() {
            return;
        }
        if !self.is_agreed {
            let (peer, [sends, receives]) =
                (self.group.rank ^ 1, self.state.transfers.directions());
            // SAFETY: they have no bytes.
            unsafe {
                (!sends).then(|| self.send(peer, Data::Run(std::ptr::null()), 0, Flow::Eager));
                (!receives).then(|| self.receive(peer, Destination::Discard, 0));
            }
        }
        self.complete_step().await;
        self.is_agreed = true;
    }

    #[inline]
    pub(super) async fn complete_step(&mut self) {
        if !self.state.transfers.is_empty() {
            std::future::poll_fn(|_| self.poll_transfers()).await;
        }
        if let Some(fault) = self.state.transfers.finish() {
            self.note(fault);
        }
    }

    #[inline]
    fn poll_transfers(&mut self) -> Poll<()> {
        let (runtime, transfers) = (&self.group.runtime, &mut self.state.transfers);
        let what = Stuck(self.call, self.group.size(), self.group.tag);
        if let Some(pace) = self.pace.filter(|pace| !pace.blocks()) {
            // SAFETY: the promises of `send` and `receive`.
            return pace.after(
                runtime,
                runtime.with(|matcher, links| unsafe { transfers.look(matcher, links) }),
            );
        }
        let mut patience = match () {
            () if self.group.is_founding() => Patience::Endless,
            () if self.is_unannounced => Patience::For(PATIENCE),
            () => Patience::Interruptible,
        };
        loop {
            match runtime
                // SAFETY: as above. A wait that is given up poisons the team, or leaves the step to go on.
                .wait(&what, patience, |matcher, links| unsafe { transfers.look(matcher, links) })
            {
                Ok(()) => return Poll::Ready(()),
                Err(_) if patience == Patience::For(PATIENCE) => {
                    runtime.with(|matcher, links| transfers.hurry(matcher, links));
                    patience = Patience::Interruptible;
                }
                Err(error) => {
                    let Some(pace) = self.pace.filter(|pace| !pace.poisons()) else {
                        break self.poison(error);
                    };
                    return pace.give_up(error);
                }
            }
        }
        Poll::Ready(())
    }

    #[cold]
    fn note(&mut self, fault: Fault) {
        let error = match fault {
            Fault::Ended(error) => return self.poison(error),
            Fault::Told(error) => error,
            Fault::Unexpected(peer, header) => {
                let (rank, call) = (self.group.rank, self.call);
                match Call::from_header(header).filter(|_| header != call.header()) {
                    Some(theirs) => Error::new(
                        ErrorKind::Mismatch,
                        format_args!("rank {rank} called {call}, but rank {peer} called {theirs}"),
                    ),
                    None => {
                        Error::new(ErrorKind::Protocol, format_args!("rank {peer} is out of step"))
                    }
                }
            }
        };
        if self.is_agreed {
            return self.poison(error);
        }
        self.group.runtime.confirm_death(&error);
        self.failure.get_or_insert(error);
    }

    /// Its outcome.
    #[inline]
    pub(super) fn end(self) -> Result<()> {
        self.state.trim();
        self.failure.map_or(Ok(()), |error| Err(self.call.kind.named(error)))
    }
}

impl Kind {
    #[cold]
    pub(super) fn named(self, error: Error) -> Error {
        if self < Kind::Finalize { error.during(self.name()) } else { error }
    }
}

/// A call, the size of its team, and the team's tag.
struct Stuck(Call, usize, u64);

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} in a team of {}{}", self.0, self.1, OfTeam(self.2))
    }
}

//! What a caller may rely on when an operation, a flush or the whole schedule ends.

use super::{Channel, Flush, Started, letter_body};
use crate::protocol::simulation::census::{Census, Sight};
use crate::protocol::simulation::network::{Event, Network};
use crate::protocol::simulation::program::{Call, Purpose, SCRIBBLE};
use crate::protocol::simulation::rank::Rank;
use crate::{Error, ErrorKind, Result};

impl Channel {
    pub(in super::super) fn read_letters(&mut self, target: &mut Rank) {
        while self.letters_read < self.letters.len()
            && let Some(letter) = target.owned.inbox.take(self.index as u64, self.from)
        {
            let number = self.letters_read;
            assert_eq!(letter.envelope, [number as u64; 4], "letters out of order");
            let whole = letter_body(number, self.letters[number]);
            assert_eq!(
                (letter.first, letter.total),
                (self.bytes_read, whole.len()),
                "a stray piece"
            );
            assert!(whole[letter.first..].starts_with(&letter.body), "a damaged letter");
            self.bytes_read += letter.body.len();
            if self.bytes_read == whole.len() {
                (self.letters_read, self.bytes_read) = (number + 1, 0);
            }
        }
    }

    /// Takes back every buffer as soon as the origin says that it may, and checks what it says.
    pub(in super::super) fn poll(&mut self, target: &Rank, network: &mut Network) {
        let mut index = self.unfinished.len();
        // A finished signal stands for the puts before it.
        let mut signalled = false;
        while index != 0 {
            index -= 1;
            let Started { call, ticket, tracked } = &self.unfinished[index];
            let outcome = match tracked {
                true => self.origin.outcome(*ticket),
                false => self.origin.released_before(ticket + 1),
            };
            let implied = (signalled && !call.action.fetches()).then_some(Ok(()));
            if let Some(outcome) = outcome.or(implied) {
                signalled |= call.purpose == Purpose::Signal && outcome.is_ok();
                let Started { call, tracked, .. } = self.unfinished.remove(index);
                self.finish(call, tracked, outcome, &mut network.census);
            }
        }
        self.take_back_lent();
        while let Some(outcome) = self.poll_flush() {
            let flush = self.flushes.pop_front().expect("it was just polled");
            self.check_flush(&flush, outcome, target, &mut network.census);
        }
        if self.waiting && self.is_idle() {
            self.waiting = false;
            if self.calls_left != 0 {
                network.schedule(self.index, Event::Turn);
            }
        }
    }

    fn take_back_lent(&mut self) {
        for index in 0..self.lent.len() {
            let (ticket, body) = &mut self.lent[index];
            if let Some(outcome) = ticket.and_then(|ticket| self.origin.outcome(ticket)) {
                *ticket = None;
                std::hint::black_box(body).fill(0);
                outcome.err().iter().for_each(|error| self.check_failure(error));
            }
        }
    }

    fn poll_flush(&mut self) -> Option<Result<()>> {
        let Flush { end, message, .. } = self.flushes.front_mut()?;
        match self.origin.finished_before(*end)? {
            Ok(()) => self.origin.has_applied(*message.get_or_insert(self.origin.awaited())),
            failed => Some(failed),
        }
    }

    fn check_flush(
        &mut self,
        flush: &Flush,
        outcome: Result<()>,
        target: &Rank,
        census: &mut Census,
    ) {
        if let Err(error) = outcome {
            census.note(Sight::FlushFailed);
            return self.check_failure(&error);
        }
        census.note(Sight::Flush);
        let applied = self.model.all(target, &flush.due.0, |real, due| real >= due);
        assert!(applied, "a flush ended before a write had landed");
        assert!(self.letters_read >= flush.due.1, "a flush ended before a confirmed letter came");
        if let Err(error) = self.origin.take_refusal() {
            assert!(self.refusals_expected && error.kind() == ErrorKind::Closed, "{error}");
            census.note(Sight::FlushRefused);
            self.unreported = None;
        }
        assert!(self.unreported.is_none_or(|ticket| ticket >= flush.end), "a refusal was lost");
    }

    pub(super) fn finish(
        &mut self,
        mut call: Call,
        tracked: bool,
        outcome: Result<()>,
        census: &mut Census,
    ) {
        let refused = call.purpose == Purpose::Stale && tracked && call.action.fetches();
        match (outcome, call.purpose) {
            (Err(error), _) if refused && error.kind() == ErrorKind::Closed => {
                census.note(Sight::FetchRefused);
                assert!(call.result == call.expected, "a refused get wrote its result");
            }
            (Err(error), _) => {
                census.note(Sight::OperationFailed);
                self.check_failure(&error);
            }
            (Ok(()), _) if refused => panic!("a get from a missing region succeeded"),
            (Ok(()), Purpose::Probe(barriers)) => {
                let fenced = self.model.check_read(barriers, call.result[0]);
                census.note_if(fenced, Sight::ProbeAfterFence);
            }
            // Only all channels' values together can be judged.
            (Ok(()), Purpose::Count) => call.expected.clone_from(&call.result),
            (Ok(()), _) => {
                let Call { action, shape, result, expected, .. } = &call;
                assert!(result == expected, "{action:?} of {} fetched wrong values", shape.layout);
            }
        }
        call.source.fill(SCRIBBLE);
        call.result.fill(SCRIBBLE);
        self.finished.push(call);
    }

    pub(super) fn check_failure(&self, error: &Error) {
        if self.starved && error.kind() == ErrorKind::System {
            return;
        }
        assert!(self.severed, "a sound channel failed: {error}");
        assert_eq!((error.kind(), error.peer()), (ErrorKind::PeerFailed, Some(self.to)), "{error}");
    }

    fn is_idle(&self) -> bool {
        self.unfinished.is_empty()
            && self.flushes.is_empty()
            && self.lent.iter().all(|(ticket, _)| ticket.is_none())
    }

    /// Once nothing more can happen. No last flush has pushed anything out.
    pub(in super::super) fn check_end(&mut self, origin_lives: bool, target: &Rank) {
        assert!(!origin_lives || self.is_idle() && self.calls_left == 0, "deadlock");
        let untouched = |call: &Call| call.result.iter().all(|&word| word == SCRIBBLE);
        assert!(self.finished.iter().all(untouched), "a result was written after its release");
        let words = &self.model.words;
        let exact = self.model.all(target, words, |real, last| self.severed && real <= last);
        assert!(exact, "the window differs from the model");
        if !self.severed {
            assert_eq!(self.letters_read, self.letters.len(), "a letter was held back");
            let refusal = self.origin.take_refusal();
            assert!(self.refusals_expected || refusal.is_ok(), "{refusal:?}");
            assert!(self.origin.is_flushed(), "work was held back");
        }
    }
}

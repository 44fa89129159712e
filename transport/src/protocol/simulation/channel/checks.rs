//! What a caller may rely on when an operation, a flush or the whole schedule ends.

use super::{Channel, Flush, Started, message_body};
use crate::fuzzing::OverChannel;
use crate::message::{Destination, Receive};
use crate::protocol::simulation::coverage::{Coverage, Scenario};
use crate::protocol::simulation::network::{Event, Network};
use crate::protocol::simulation::program::{Purpose, SCRIBBLE, SimulatedCall};
use crate::protocol::simulation::rank::Rank;
use crate::{Error, ErrorKind, Result};

impl Channel {
    pub(in super::super) fn read_messages(&mut self, target: &mut Rank) {
        let (matcher, tag) = (&mut target.target_state.matcher, (self.index as u64).into());
        let stream = *self.streams.1.get_or_insert_with(|| matcher.open(tag, self.from, 0));
        // A receive is posted only once its message has begun, so fragments come both early and late.
        while matcher.has_arrived(stream, self.messages_read as u64).is_some() {
            let number = self.messages_read;
            let body = self.posted.get_or_insert_with(|| {
                let mut body = Box::default();
                let receive =
                    Receive { expected: None, destination: Destination::Vector(&raw mut *body) };
                // SAFETY: the channel keeps the vector until the receipt.
                unsafe { matcher.receive(stream, number as u64, receive) };
                body
            });
            let Some(receipt) = matcher.receipt(stream, number as u64) else { return };
            let header = receipt.expect("the stream broke").header;
            assert_eq!(header, [number as u64; 3], "messages out of order");
            assert!(**body == message_body(number, self.messages[number]), "a damaged message");
            (self.messages_read, self.posted) = (number + 1, None);
        }
    }

    /// Takes back every buffer as soon as the origin says that it may, and checks what it says.
    pub(in super::super) fn poll(&mut self, target: &Rank, network: &mut Network) {
        let mut index = self.unfinished.len();
        // A finished signal stands for the puts before it.
        let mut signalled = false;
        while index != 0 {
            index -= 1;
            let Started { call, operation_id, tracked } = &self.unfinished[index];
            let outcome = match tracked {
                true => self.initiator.outcome(*operation_id),
                false => self.initiator.released_before(operation_id + 1),
            };
            let implied = (signalled && !call.action.fetches()).then_some(Ok(()));
            if let Some(outcome) = outcome.or(implied) {
                signalled |= call.purpose == Purpose::Signal && outcome.is_ok();
                let Started { call, tracked, .. } = self.unfinished.remove(index);
                self.finish(call, tracked, outcome, &mut network.coverage);
            }
        }
        self.advance_messages(network);
        while let Some(outcome) = self.poll_flush() {
            let flush = self.flushes.pop_front().expect("it was just polled");
            self.check_flush(&flush, outcome, target, &mut network.coverage);
        }
        if self.waiting && self.is_idle() {
            self.waiting = false;
            if self.calls_left != 0 {
                network.schedule(self.index, Event::Turn);
            }
        }
    }

    fn advance_messages(&mut self, network: &mut Network) {
        let mut wire = network.wire(self.index);
        while self.sender.advance(&mut OverChannel(&mut self.initiator, &mut wire)) {}
        while !self.unsent.is_empty()
            && let links = &mut OverChannel(&mut self.initiator, &mut wire)
            && let Some(outcome) = self.sender.sent(self.streams.0, self.sent.len() as u64, links)
            && let Some((mut body, is_confirmed)) = self.unsent.pop_front()
        {
            std::hint::black_box(&mut body).fill(0);
            self.sent.push(body);
            match outcome {
                Ok(()) if is_confirmed => self.messages_confirmed = self.sent.len(),
                Ok(()) => {}
                Err(error) => self.check_failure(&error),
            }
        }
    }

    fn poll_flush(&mut self) -> Option<Result<()>> {
        let Flush { end, packet, .. } = self.flushes.front_mut()?;
        match self.initiator.finished_before(*end)? {
            Ok(()) => self.initiator.has_applied(*packet.get_or_insert(self.initiator.awaited())),
            failed => Some(failed),
        }
    }

    fn check_flush(
        &mut self,
        flush: &Flush,
        outcome: Result<()>,
        target: &Rank,
        coverage: &mut Coverage,
    ) {
        if let Err(error) = outcome {
            coverage.note(Scenario::FlushFailed);
            return self.check_failure(&error);
        }
        coverage.note(Scenario::Flush);
        let applied = self.model.all(target, &flush.due.0, |real, due| real >= due);
        assert!(applied, "a flush ended before a write had landed");
        assert!(self.messages_read >= flush.due.1, "a flush ended before a confirmed message came");
        if let Err(error) = self.initiator.take_refusal() {
            assert!(self.refusals_expected && error.kind() == ErrorKind::Closed, "{error}");
            coverage.note(Scenario::FlushRefused);
            self.unreported = None;
        }
        let is_lost = self.unreported.is_some_and(|operation_id| operation_id < flush.end);
        assert!(!is_lost, "a refusal was lost");
    }

    pub(super) fn finish(
        &mut self,
        mut call: SimulatedCall,
        tracked: bool,
        outcome: Result<()>,
        coverage: &mut Coverage,
    ) {
        let refused = call.purpose == Purpose::Stale && tracked && call.action.fetches();
        match (outcome, call.purpose) {
            (Err(error), _) if refused && error.kind() == ErrorKind::Closed => {
                coverage.note(Scenario::FetchRefused);
                assert!(call.result == call.expected, "a refused get wrote its result");
            }
            (Err(error), _) => {
                coverage.note(Scenario::OperationFailed);
                self.check_failure(&error);
            }
            (Ok(()), _) if refused => panic!("a get from a missing region succeeded"),
            (Ok(()), Purpose::Probe(barriers)) => {
                let fenced = self.model.check_read(barriers, call.result[0]);
                coverage.note_if(fenced, Scenario::ProbeAfterFence);
            }
            // Only all channels' values together can be judged.
            (Ok(()), Purpose::Count) => call.expected.clone_from(&call.result),
            (Ok(()), _) => {
                let SimulatedCall { action, shape, result, expected, .. } = &call;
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
        self.unfinished.is_empty() && self.flushes.is_empty() && self.unsent.is_empty()
    }

    /// Once nothing more can happen. No last flush has pushed anything out.
    pub(in super::super) fn check_end(&mut self, initiator_lives: bool, target: &Rank) {
        assert!(!initiator_lives || self.is_idle() && self.calls_left == 0, "deadlock");
        let untouched = |call: &SimulatedCall| call.result.iter().all(|&word| word == SCRIBBLE);
        assert!(self.finished.iter().all(untouched), "a result was written after its release");
        let words = &self.model.words;
        let exact = self.model.all(target, words, |real, last| self.severed && real <= last);
        assert!(exact, "the window differs from the model");
        if !self.severed {
            assert_eq!(self.messages_read, self.messages.len(), "a message was held back");
            let refusal = self.initiator.take_refusal();
            assert!(self.refusals_expected || refusal.is_ok(), "{refusal:?}");
            assert!(self.initiator.is_flushed(), "work was held back");
        }
    }
}

//! One rank's end of a stream, with what its caller may rely on.

use super::network::Port;
use crate::message::{Data, Destination, Flow, Matcher, Outcome, Receipt, Receive, Send, Stream};
use crate::{Error, ErrorKind};

/// What a buffer holds once it has been given back.
const SCRIBBLE: u8 = 0xee;
const FLOWS: [Flow; 5] = [Flow::Eager, Flow::Landing, Flow::Mutual, Flow::Paced, Flow::Unpaced];

/// A message's size, or `None` for an error in its place.
pub(super) type Planned = Option<usize>;

fn body(number: usize, bytes: usize) -> Vec<u8> {
    (0..bytes).map(|at| ((number + at + at / 199) % 199) as u8).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Posting {
    NotYet,
    Exact,
    AnySize,
    Wrong,
    Over,
}

pub(super) struct End {
    pub(super) rank: usize,
    pub(super) stream: Stream,
    to_send: Vec<Planned>,
    /// Each source, and whether it has been given back.
    sent: Vec<(Vec<u8>, bool)>,
    received: Vec<(Planned, Posting, Vec<u8>)>,
    pub(super) is_closed: bool,
    pub(super) is_released: bool,
    /// Whether an end has closed or died, or its fragments have been forged.
    pub(super) may_fail: bool,
    pub(super) is_forged: bool,
    pub(super) delivered: usize,
}

impl End {
    pub(super) fn new(rank: usize, stream: Stream, [to_send, due]: [Vec<Planned>; 2]) -> Self {
        let received = due.into_iter().map(|due| (due, Posting::NotYet, Vec::new())).collect();
        let (sent, is_closed, is_released, may_fail, is_forged, delivered) = Default::default();
        Self {
            rank,
            stream,
            to_send,
            sent,
            received,
            is_closed,
            is_released,
            may_fail,
            is_forged,
            delivered,
        }
    }

    /// Sends the next message, if there is one.
    pub(super) fn send(&mut self, matcher: &mut Matcher, port: &mut Port) -> bool {
        let number = self.sent.len();
        let Some(&planned) = self.to_send.get(number).filter(|_| !self.is_closed) else {
            return false;
        };
        let (header, mut source) = ([number as u64; 3], body(number, planned.unwrap_or(0)));
        let (flow, is_borrowed) = (FLOWS[(port.1.choose)(FLOWS.len())], !port.1.one_in(3));
        let send = Send {
            header,
            data: Data::Run(source.as_ptr()),
            bytes: source.len(),
            flow,
            is_borrowed,
        };
        let given = match planned {
            // SAFETY: the source is kept to the end.
            Some(_) => unsafe { matcher.send(self.stream, send, port) },
            None => matcher.send_error(
                self.stream,
                header,
                &Error::new(ErrorKind::Bounds, number),
                port,
            ),
        };
        assert_eq!(given, number as u64);
        if !is_borrowed {
            source.iter_mut().for_each(|byte| *byte = SCRIBBLE);
        }
        self.sent.push((source, false));
        true
    }

    /// Posts a receive that has not been, if there is one. They come in any order.
    pub(super) fn post(&mut self, matcher: &mut Matcher, port: &mut Port) -> bool {
        let open = |&number: &usize| self.received[number].1 == Posting::NotYet && !self.is_closed;
        let open: Vec<usize> = (0..self.received.len()).filter(open).collect();
        let skipped = if port.1.one_in(4) { (port.1.choose)(open.len().max(1)) } else { 0 };
        let Some(&number) = open.get(skipped) else { return false };
        let (due, posting, target) = &mut self.received[number];
        let bytes = due.unwrap_or(0);
        *target = vec![SCRIBBLE; bytes + 1];
        *posting = [Posting::AnySize, Posting::Wrong, Posting::Over]
            .get((port.1.choose)(10).wrapping_sub(7))
            .map_or(Posting::Exact, |&it| it);
        let expected = ([number as u64; 3], bytes + usize::from(*posting == Posting::Wrong));
        let receive = match posting {
            Posting::Over => {
                return {
                    matcher.discard(self.stream, number as u64);
                    true
                };
            }
            Posting::AnySize => {
                Receive { expected: None, destination: Destination::Vector(&raw mut *target) }
            }
            _ => Receive {
                expected: Some(expected),
                destination: Destination::Run(target.as_mut_ptr()),
            },
        };
        // SAFETY: the target has room, and is kept to the end.
        unsafe { matcher.receive(self.stream, number as u64, receive) };
        true
    }

    pub(super) fn hurry(&mut self, matcher: &mut Matcher, port: &mut Port) {
        if !self.sent.is_empty() && !self.is_released {
            matcher.hurry(self.stream, (port.1.choose)(self.sent.len()) as u64, port);
        }
    }

    /// Takes every buffer back as soon as it may, and checks what it is told.
    pub(super) fn poll(&mut self, matcher: &mut Matcher, port: &mut Port) {
        if self.is_released {
            return;
        }
        self.is_released = self.is_closed && matcher.is_quiet(self.stream);
        for (number, (source, is_back)) in self.sent.iter_mut().enumerate().filter(|it| !it.1.1) {
            let outcome = (!self.is_closed).then(|| matcher.sent(self.stream, number as u64, port));
            let outcome = outcome.flatten().inspect(|it| assert!(it.is_ok() || self.may_fail));
            *is_back = outcome.is_some() || self.is_released;
            source.iter_mut().filter(|_| *is_back).for_each(|byte| *byte = SCRIBBLE);
        }
        for number in 0..self.received.len() {
            if matches!(self.received[number].1, Posting::NotYet | Posting::Over) {
                continue;
            }
            match (!self.is_closed).then(|| matcher.receipt(self.stream, number as u64)).flatten() {
                Some(Ok(receipt)) if !self.is_forged => self.check(number, receipt),
                Some(outcome) => assert!(self.may_fail, "{:?}", outcome.err()),
                None if self.is_released => {}
                None => continue,
            }
            self.received[number].1 = Posting::Over;
            self.received[number].2.iter_mut().for_each(|byte| *byte = SCRIBBLE);
        }
        if self.is_released {
            matcher.release(self.stream);
        }
    }

    fn check(&mut self, number: usize, receipt: Receipt) {
        let (due, posting, target) = &self.received[number];
        assert_eq!((receipt.header, receipt.bytes), ([number as u64; 3], due.unwrap_or(0)));
        match (receipt.outcome, *due, posting) {
            (Outcome::Failed(error), None, _) => assert_eq!(error.to_string(), number.to_string()),
            (Outcome::Unexpected, Some(_), Posting::Wrong) => assert!(is_scribbled(target)),
            (Outcome::Delivered, Some(bytes), Posting::Exact | Posting::AnySize) => {
                assert!(target[..bytes] == body(number, bytes) && is_scribbled(&target[bytes..]));
                self.delivered += 1;
            }
            _ => panic!("message {number} had the wrong outcome"),
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        let is_over =
            |posting| posting == Posting::Over || posting == Posting::NotYet && self.is_closed;
        self.sent.iter().all(|it| it.1) && self.received.iter().all(|it| is_over(it.1))
    }

    pub(super) fn check_nothing_was_written_late(&self) {
        assert!(
            self.received.iter().all(|it| is_scribbled(&it.2)),
            "a receive wrote after its end"
        );
    }
}

fn is_scribbled(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == SCRIBBLE)
}

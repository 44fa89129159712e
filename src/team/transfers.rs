//! The sends and receives of one step of a collective, from their posting to their end.

use std::ops::ControlFlow::{Break, Continue};

use sateen_transport::Error;
use sateen_transport::message::{Header, Links, Look, Matcher, Outcome, Receive, Send, Stream};

pub(super) enum Transfer {
    Send(Send),
    /// In place of a message.
    Error(Header, Error),
    Receive(Receive),
}

/// Why a step did not go as planned.
pub(super) enum Fault {
    /// A member sent this in place of data.
    Told(Error),
    /// The member with this team rank sent another header or size than was due.
    Unexpected(usize, Header),
    /// A stream has ended.
    Ended(Error),
}

#[derive(Default)]
pub(super) struct Transfers {
    /// With the team rank at the other end, and once it is posted the message's number.
    all: Vec<(usize, Stream, Transfer, u64)>,
    posted: usize,
    finished: usize,
    /// The first, unless a later one ended a stream.
    fault: Option<Fault>,
}

// SAFETY: between collectives it holds no pointer, and a collective's buffers may be used by any thread.
unsafe impl std::marker::Send for Transfers {}

impl Transfers {
    #[inline(always)]
    pub(super) fn add(&mut self, peer: usize, stream: Stream, transfer: Transfer) {
        self.all.push((peer, stream, transfer, 0));
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Whether there is a send, and whether there is a receive.
    pub(super) fn directions(&self) -> [bool; 2] {
        [false, true]
            .map(|wanted| self.all.iter().any(|it| matches!(it.2, Transfer::Receive(_)) == wanted))
    }

    /// Posts what is new, and waits for nothing.
    ///
    /// # Safety
    /// The memory of every transfer stays valid until this breaks, or until its stream is closed and quiet.
    #[inline]
    pub(super) unsafe fn look(
        &mut self,
        matcher: &mut Matcher,
        links: &mut impl Links,
    ) -> Look<()> {
        for (_, stream, transfer, number) in &mut self.all[self.posted..] {
            *number = match transfer {
                // SAFETY: as the caller promises.
                Transfer::Send(send) => unsafe { matcher.send(*stream, *send, links) },
                Transfer::Error(header, error) => {
                    matcher.send_error(*stream, *header, error, links)
                }
                Transfer::Receive(receive) => {
                    let number = matcher.next_receive(*stream);
                    // SAFETY: as the caller promises.
                    unsafe { matcher.receive(*stream, number, *receive) };
                    number
                }
            };
        }
        self.posted = self.all.len();
        while let Some(&(peer, stream, ref transfer, number)) = self.all.get(self.finished) {
            let ended = match transfer {
                Transfer::Receive(_) => matcher.receipt(stream, number).map(|receipt| {
                    receipt.map(|receipt| match receipt.outcome {
                        Outcome::Delivered => None,
                        Outcome::Unexpected => Some(Fault::Unexpected(peer, receipt.header)),
                        Outcome::Failed(error) => Some(Fault::Told(error)),
                    })
                }),
                _ => matcher.sent(stream, number, links).map(|sent| sent.map(|()| None)),
            };
            match ended {
                None => return Continue(stream),
                Some(Ok(None)) => {}
                Some(Ok(fault)) => self.fault = self.fault.take().or(fault),
                Some(Err(_)) if matches!(self.fault, Some(Fault::Ended(_))) => {}
                Some(Err(error)) => self.fault = Some(Fault::Ended(error)),
            }
            self.finished += 1;
        }
        Break(())
    }

    /// Lets the sends go without waiting for their receives.
    pub(super) fn hurry(&self, matcher: &mut Matcher, links: &mut impl Links) {
        for (_, stream, transfer, number) in &self.all[self.finished..self.posted] {
            if matches!(transfer, Transfer::Send(_)) {
                matcher.hurry(*stream, *number, links);
            }
        }
    }

    /// Readies it for the next step.
    #[inline]
    pub(super) fn finish(&mut self) -> Option<Fault> {
        self.all.clear();
        (self.posted, self.finished) = (0, 0);
        self.fault.take()
    }
}

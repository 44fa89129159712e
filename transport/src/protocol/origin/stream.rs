//! The stream of request messages: credits, acknowledgements, and when a message leaves.

use std::collections::VecDeque;

use crate::Result;
use crate::buffer::Buffer;
use crate::protocol::wire::{Frame, Header, Identity, MessageFlags, malformed};
use crate::protocol::{Outlet, Sizes};

/// The least credit that a message takes, which bounds their number too.
const LEAST_CHARGE: usize = 2 << 10;

/// The ticks of silence after which the target is asked again.
pub(super) const FIRST_PROBE: u64 = 4;

/// Messages are counted from 1 here: "message n is applied" means that the first n are.
pub(super) struct Stream {
    identity: Identity,
    /// Where replies go, for the first message.
    name: Vec<u8>,
    pub(super) sizes: Sizes,
    open: Option<Buffer>,
    /// The size that the open message may grow to.
    limit: usize,
    sent: u64,
    /// The last message that asked for an acknowledgement.
    asked: u64,
    applied: u64,
    /// The last message that a flush must see applied.
    awaited: u64,
    /// The credit taken by each message that is sent and not applied.
    charges: VecDeque<usize>,
    charged: usize,
    charged_since_asking: usize,
    /// The ticks in a row at which something was due, since the last acknowledgement.
    silent_ticks: u64,
}

impl Stream {
    pub(super) fn new(identity: Identity, name: &[u8], sizes: Sizes) -> Self {
        Self {
            identity,
            name: name.to_vec(),
            sizes,
            open: None,
            limit: 0,
            sent: 0,
            asked: 0,
            applied: 0,
            awaited: 0,
            charges: VecDeque::new(),
            charged: 0,
            charged_since_asking: 0,
            silent_ticks: 0,
        }
    }

    /// Makes room for a frame with at least `least` bytes of descriptor and payload, and returns
    /// the message and how many such bytes fit. `None` means that the credit is spent.
    pub(super) fn room(
        &mut self,
        least: usize,
        outlet: &mut impl Outlet,
    ) -> Result<Option<(&mut Buffer, usize)>> {
        self.room_within(self.sizes.message, least, outlet)
    }

    /// As [`room`](Self::room), where a new message may have `limit` bytes.
    pub(super) fn room_within(
        &mut self,
        limit: usize,
        least: usize,
        outlet: &mut impl Outlet,
    ) -> Result<Option<(&mut Buffer, usize)>> {
        if self.open.as_ref().is_some_and(|open| open.len() + Frame::OVERHEAD + least > self.limit)
        {
            self.ship(false, outlet);
        }
        if self.open.is_none() && self.charged + limit > self.sizes.credit {
            return Ok(None);
        }
        let limit = if self.open.is_some() { self.limit } else { limit };
        let open = self.open(limit, outlet)?;
        let room = limit - Frame::OVERHEAD - open.len();
        Ok(Some((open, room)))
    }

    fn open(&mut self, limit: usize, outlet: &mut impl Outlet) -> Result<&mut Buffer> {
        if !self.name.is_empty() {
            // Alone, so that the target knows of this sender before it ties a receive up for long.
            let mut introduction = outlet.buffer(self.sizes.message)?;
            Header::begin(&mut introduction, &std::mem::take(&mut self.name));
            self.open = Some(introduction);
            self.ship(false, outlet);
        }
        Ok(match &mut self.open {
            Some(open) => open,
            none => {
                let message = none.insert(outlet.buffer(limit)?);
                self.limit = limit;
                Header::begin(message, &[]);
                message
            }
        })
    }

    /// Makes flushes wait for the open message, and returns its number.
    pub(super) fn await_open(&mut self) -> u64 {
        self.awaited = self.sent + 1;
        self.awaited
    }

    /// Makes flushes wait for every message that has left.
    pub(super) fn await_sent(&mut self) {
        self.awaited = self.awaited.max(self.sent);
    }

    /// Sends the open message if it is `urgent` or the target is idle. Otherwise an acknowledgement
    /// is on its way, and this is called again then.
    pub(super) fn release(&mut self, urgent: bool, outlet: &mut impl Outlet) -> Result<()> {
        let unasked = self.awaited > self.asked.max(self.applied);
        if (unasked || self.open.is_some()) && (urgent || self.applied >= self.asked) {
            self.open(self.sizes.message, outlet)?;
            self.ship(unasked, outlet);
        }
        Ok(())
    }

    /// Counts a tick if an acknowledgement or something `else_due` is, and asks again after 4, 8, 16
    /// or more in silence. If a link has lost a message, this one or its answer shows the gap.
    pub(super) fn tick(&mut self, else_due: bool, outlet: &mut impl Outlet) -> Result<()> {
        let due = else_due || self.applied < self.sent;
        self.silent_ticks = if due { self.silent_ticks + 1 } else { 0 };
        if self.silent_ticks >= FIRST_PROBE && self.silent_ticks.is_power_of_two() {
            self.open(self.sizes.message, outlet)?;
            self.ship(true, outlet);
        }
        Ok(())
    }

    pub(super) fn ship(&mut self, ask: bool, outlet: &mut impl Outlet) {
        self.seal(ask, 0).into_iter().for_each(|message| outlet.send(message));
    }

    /// Closes the open message, which the caller sends at once, followed by `tail` more bytes.
    pub(super) fn seal(&mut self, ask: bool, tail: usize) -> Option<Buffer> {
        let mut message = self.open.take()?;
        let charge = (message.len() + tail).max(LEAST_CHARGE);
        self.charges.push_back(charge);
        self.charged += charge;
        self.charged_since_asking += charge;
        // Asking well before the credit runs out keeps the stream moving, and a spent credit
        // always has an acknowledgement on its way.
        let ask = ask || self.charged_since_asking >= self.sizes.credit / 2;
        let flags = if ask { MessageFlags::ACKNOWLEDGE } else { MessageFlags::empty() };
        Header::seal(&mut message, self.identity, self.sent, 0, flags);
        self.sent += 1;
        if ask {
            (self.asked, self.charged_since_asking) = (self.sent, 0);
        }
        Some(message)
    }

    pub(super) fn acknowledge(&mut self, applied: u64) -> Result<()> {
        if !(self.applied..=self.sent).contains(&applied) {
            return Err(malformed("an acknowledgement of something not sent"));
        }
        self.charged -= self.charges.drain(..(applied - self.applied) as usize).sum::<usize>();
        (self.applied, self.silent_ticks) = (applied, 0);
        Ok(())
    }

    pub(super) fn silent_ticks(&self) -> u64 {
        self.silent_ticks
    }

    pub(super) fn sent(&self) -> u64 {
        self.sent
    }

    pub(super) fn applied(&self) -> u64 {
        self.applied
    }

    pub(super) fn awaited(&self) -> u64 {
        self.awaited
    }
}

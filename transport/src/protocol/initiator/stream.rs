//! The stream of request packets: credits, acknowledgements, and when a packet leaves.

use std::collections::VecDeque;

use crate::Result;
use crate::buffer::{Buffer, SMALL_BUFFER_BYTES};
use crate::protocol::wire::{Frame, Identity, PacketFlags, PacketHeader, malformed};
use crate::protocol::{PacketSink, Sizes};

/// The least credit that a packet takes, which bounds their number too.
const MIN_CHARGE: usize = 2 << 10;

/// The ticks of silence after which the target is asked again.
pub(super) const FIRST_PROBE: u64 = 4;

/// Packets are counted from 1 here: "packet n is applied" means that the first n are.
pub(super) struct Stream {
    identity: Identity,
    /// Where replies go, for the first packet.
    name: Vec<u8>,
    pub(super) sizes: Sizes,
    open: Option<Buffer>,
    /// The size that the open packet may grow to.
    limit: usize,
    sent: u64,
    /// The last packet that asked for an acknowledgement.
    asked: u64,
    applied: u64,
    /// The last packet that a flush must see applied.
    awaited: u64,
    /// The credit taken by each packet that is sent and not applied.
    charges: VecDeque<usize>,
    charged: usize,
    charged_since_asking: usize,
    /// The ticks in a row at which something was due, since the last acknowledgement.
    silent_ticks: u64,
    /// Whether room was last refused for the sake of the rank's staging.
    is_held_back: bool,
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
            is_held_back: false,
        }
    }

    /// Makes room for a frame with at least `least` bytes of descriptor and payload, and returns
    /// the packet and how many such bytes fit. `None` means that the credit or the staging is spent.
    pub(super) fn room(
        &mut self,
        least: usize,
        sink: &mut impl PacketSink,
    ) -> Result<Option<(&mut Buffer, usize)>> {
        self.room_within(self.sizes.packet, self.sizes.credit, least, sink)
    }

    /// As [`room`](Self::room), where a new packet may have `limit` bytes within this `credit`.
    #[inline]
    pub(super) fn room_within(
        &mut self,
        mut limit: usize,
        credit: usize,
        least: usize,
        sink: &mut impl PacketSink,
    ) -> Result<Option<(&mut Buffer, usize)>> {
        if self.open.as_ref().is_some_and(|open| open.len() + Frame::OVERHEAD + least > self.limit)
        {
            self.ship(false, sink);
        }
        self.is_held_back = false;
        if self.open.is_some() {
            limit = self.limit;
        } else if self.charged + limit > credit {
            return Ok(None);
        } else if let Some(allowed) = sink.allowance(limit) {
            limit = allowed.max(PacketHeader::BYTES + Frame::OVERHEAD + least).min(limit);
        } else {
            self.is_held_back = true;
            return Ok(None);
        }
        let open = self.open(limit, sink)?;
        let room = limit - Frame::OVERHEAD - open.len();
        Ok(Some((open, room)))
    }

    fn open(&mut self, limit: usize, sink: &mut impl PacketSink) -> Result<&mut Buffer> {
        if !self.name.is_empty() {
            // Alone, so that the target knows of this sender before it ties a receive up for long.
            let mut hello = sink.buffer(SMALL_BUFFER_BYTES)?;
            PacketHeader::begin(&mut hello, &std::mem::take(&mut self.name));
            self.open = Some(hello);
            self.ship(false, sink);
        }
        Ok(match &mut self.open {
            Some(open) => open,
            none => {
                let packet = none.insert(sink.buffer(limit)?);
                self.limit = limit;
                PacketHeader::begin(packet, &[]);
                packet
            }
        })
    }

    /// Makes flushes wait for the open packet.
    pub(super) fn await_open(&mut self) {
        self.awaited = self.sent + 1;
    }

    /// Makes flushes wait for every packet that has left.
    pub(super) fn await_sent(&mut self) {
        self.awaited = self.awaited.max(self.sent);
    }

    /// Sends the open packet if it is `urgent` or the target is idle. Otherwise an acknowledgement
    /// is on its way, and this is called again then.
    pub(super) fn release(&mut self, urgent: bool, sink: &mut impl PacketSink) -> Result<()> {
        let unasked = self.awaited > self.asked.max(self.applied);
        if (unasked || self.open.is_some()) && (urgent || self.applied >= self.asked) {
            self.open(SMALL_BUFFER_BYTES, sink)?;
            self.ship(unasked, sink);
        }
        Ok(())
    }

    /// Counts a tick if an acknowledgement or something `else_due` is, and asks again after 4, 8, 16
    /// or more in silence. If a link has lost a packet, this one or its answer shows the gap.
    pub(super) fn tick(&mut self, else_due: bool, sink: &mut impl PacketSink) -> Result<()> {
        let due = else_due || self.applied < self.sent;
        self.silent_ticks = if due { self.silent_ticks + 1 } else { 0 };
        if self.silent_ticks >= FIRST_PROBE && self.silent_ticks.is_power_of_two() {
            self.open(SMALL_BUFFER_BYTES, sink)?;
            self.ship(true, sink);
        }
        Ok(())
    }

    /// Sends the last packet.
    pub(super) fn close(&mut self, sink: &mut impl PacketSink) -> Result<()> {
        self.open(SMALL_BUFFER_BYTES, sink)?;
        if let Some(packet) = self.seal(PacketFlags::ACKNOWLEDGE | PacketFlags::LAST, 0) {
            sink.send(packet);
        }
        Ok(())
    }

    pub(super) fn ship(&mut self, ask: bool, sink: &mut impl PacketSink) {
        let flags = if ask { PacketFlags::ACKNOWLEDGE } else { PacketFlags::empty() };
        if let Some(packet) = self.seal(flags, 0) {
            sink.send(packet);
        }
    }

    /// Closes the open packet, which the caller sends at once, followed by `tail` more bytes.
    pub(super) fn seal(&mut self, mut flags: PacketFlags, tail: usize) -> Option<Buffer> {
        let mut packet = self.open.take()?;
        let charge = (packet.len() + tail).max(MIN_CHARGE);
        self.charges.push_back(charge);
        self.charged += charge;
        self.charged_since_asking += charge;
        // Asking well before the credit runs out keeps the stream moving, and a spent credit
        // always has an acknowledgement on its way.
        if self.charged_since_asking >= self.sizes.credit / 2 {
            flags |= PacketFlags::ACKNOWLEDGE;
        }
        PacketHeader::seal(&mut packet, self.identity, self.sent, 0, flags);
        self.sent += 1;
        if flags.contains(PacketFlags::ACKNOWLEDGE) {
            (self.asked, self.charged_since_asking) = (self.sent, 0);
        }
        Some(packet)
    }

    pub(super) fn acknowledge(&mut self, applied: u64) -> Result<()> {
        if !(self.applied..=self.sent).contains(&applied) {
            return Err(malformed("an acknowledgement of something not sent"));
        }
        self.charged -= self.charges.drain(..(applied - self.applied) as usize).sum::<usize>();
        (self.applied, self.silent_ticks) = (applied, 0);
        Ok(())
    }

    pub(super) fn is_held_back(&self) -> bool {
        self.is_held_back
    }

    /// Whether the target has applied every operation so far.
    pub(super) fn is_idle(&self) -> bool {
        self.applied >= self.awaited
    }

    /// Whether every packet has been sent and applied.
    pub(super) fn is_quiet(&self) -> bool {
        self.open.is_none() && self.applied == self.sent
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

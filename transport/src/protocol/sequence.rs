//! Puts the packets of a stream back in order: providers complete receives in any order.

use std::collections::BTreeMap;

use super::Sizes;
use super::wire::{Packet, PacketHeader, malformed};
use crate::Result;

/// Copies kept for reuse, so that steady reordering allocates nothing.
const MAX_SPARE: usize = 16;

#[derive(Default)]
pub(super) struct Sequence {
    /// How many packets have been let through.
    passed: u64,
    early: BTreeMap<u64, (PacketHeader, Vec<u8>)>,
    early_bytes: usize,
    spare: Vec<Vec<u8>>,
}

impl Sequence {
    /// Whether `packet` is the next one and `may_pass`. If not, it is kept for
    /// [`next_early`](Self::next_early).
    pub(super) fn admit(
        &mut self,
        packet: &Packet<'_>,
        may_pass: bool,
        sizes: &Sizes,
    ) -> Result<bool> {
        let sequence = packet.header.sequence;
        if sequence == self.passed && may_pass {
            self.passed += 1;
            return Ok(true);
        }
        let bytes = PacketHeader::BYTES + packet.frames.len();
        // Acknowledgements are outside the credit, and always far fewer bytes.
        if sequence < self.passed
            || self.early.contains_key(&sequence)
            || self.early_bytes + bytes > 2 * sizes.credit
        {
            return Err(malformed("a repeated packet, or more than the credit allows"));
        }
        self.early_bytes += bytes;
        let mut frames = self.spare.pop().unwrap_or_default();
        packet.frames.clone_into(&mut frames);
        self.early.insert(sequence, (packet.header, frames));
        Ok(false)
    }

    /// Whether a packet has come before an earlier one, which is still missing.
    pub(super) fn has_gap(&self) -> bool {
        self.early
            .last_key_value()
            .is_some_and(|(last, _)| last - self.passed >= self.early.len() as u64)
    }

    /// The size of the packets that it keeps.
    pub(super) fn kept_bytes(&self) -> usize {
        self.early_bytes
    }

    /// The header and frames of a kept packet whose turn has come.
    pub(super) fn next_early(&mut self) -> Option<(PacketHeader, Vec<u8>)> {
        let (header, frames) = self.early.remove(&self.passed)?;
        self.passed += 1;
        self.early_bytes -= PacketHeader::BYTES + frames.len();
        Some((header, frames))
    }

    /// Takes back frames that [`next_early`](Self::next_early) gave.
    pub(super) fn recycle(&mut self, frames: Vec<u8>) {
        if self.spare.len() < MAX_SPARE {
            self.spare.push(frames);
        }
    }
}

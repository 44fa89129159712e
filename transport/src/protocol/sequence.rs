//! Puts the messages of a stream back in order: providers complete receives in any order.

use std::collections::BTreeMap;

use super::Sizes;
use super::wire::{Header, Message, malformed};
use crate::Result;

#[derive(Default)]
pub(super) struct Sequence {
    /// How many messages have been let through.
    passed: u64,
    early: BTreeMap<u64, (Header, Vec<u8>)>,
    early_bytes: usize,
}

impl Sequence {
    /// Whether `message` is the next one. If not, it is kept for [`next_early`](Self::next_early).
    pub(super) fn admit(&mut self, message: &Message<'_>, sizes: &Sizes) -> Result<bool> {
        let sequence = message.header.sequence;
        if sequence == self.passed {
            self.passed += 1;
            return Ok(true);
        }
        let bytes = Header::BYTES + message.frames.len();
        // Acknowledgements are outside the credit, and always far fewer bytes.
        if sequence < self.passed
            || self.early.contains_key(&sequence)
            || self.early_bytes + bytes > 2 * sizes.credit
        {
            return Err(malformed("a repeated message, or more than the credit allows"));
        }
        self.early_bytes += bytes;
        self.early.insert(sequence, (message.header, message.frames.to_vec()));
        Ok(false)
    }

    /// The header and frames of a kept message whose turn has come.
    pub(super) fn next_early(&mut self) -> Option<(Header, Vec<u8>)> {
        let (header, frames) = self.early.remove(&self.passed)?;
        self.passed += 1;
        self.early_bytes -= Header::BYTES + frames.len();
        Some((header, frames))
    }
}

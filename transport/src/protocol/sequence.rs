//! Puts the messages of a stream back in order: providers complete receives in any order.

use std::collections::BTreeMap;

use super::Sizes;
use super::wire::{Header, Message, malformed};
use crate::Result;

/// Copies kept for reuse, so that steady reordering allocates nothing.
const MOST_SPARE: usize = 16;

#[derive(Default)]
pub(super) struct Sequence {
    /// How many messages have been let through.
    passed: u64,
    early: BTreeMap<u64, (Header, Vec<u8>)>,
    early_bytes: usize,
    spare: Vec<Vec<u8>>,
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
        let mut frames = self.spare.pop().unwrap_or_default();
        message.frames.clone_into(&mut frames);
        self.early.insert(sequence, (message.header, frames));
        Ok(false)
    }

    /// Whether a message has come before an earlier one, which is still missing.
    pub(super) fn has_gap(&self) -> bool {
        !self.early.is_empty()
    }

    /// The header and frames of a kept message whose turn has come.
    pub(super) fn next_early(&mut self) -> Option<(Header, Vec<u8>)> {
        let (header, frames) = self.early.remove(&self.passed)?;
        self.passed += 1;
        self.early_bytes -= Header::BYTES + frames.len();
        Some((header, frames))
    }

    /// Takes back frames that [`next_early`](Self::next_early) gave.
    pub(super) fn recycle(&mut self, frames: Vec<u8>) {
        if self.spare.len() < MOST_SPARE {
            self.spare.push(frames);
        }
    }
}

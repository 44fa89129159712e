//! Reads a channel's messages as they pass, to hold both ends to their bounds on memory.

use std::collections::BTreeMap;

use super::census::{Census, Sight};
use crate::protocol::wire::{Frame, form, kind};
use crate::protocol::{Message, Sizes};

pub(super) const SECRET: [u64; 2] = [3, 4];

/// What bare acknowledgements, refusals and the requests for them may add to a credit.
const SLACK: usize = 2 << 10;

#[derive(Default)]
pub(super) struct Audit {
    /// The sizes of requests that the target has not said that it has applied, by number.
    requests: BTreeMap<u64, usize>,
    /// The sizes of replies that are on their way or wait for an earlier one, and which have come.
    replies: BTreeMap<u64, (usize, bool)>,
    latest_request: u64,
}

pub(super) fn open(bytes: &[u8]) -> Message<'_> {
    Message::authenticate(bytes, SECRET).expect("a message lacks the secret")
}

impl Audit {
    /// Returns whether the message is a reply.
    pub(super) fn sent(&mut self, bytes: &[u8], sizes: &Sizes, census: &mut Census) -> bool {
        let Message { header, frames, .. } = open(bytes);
        let most = if header.is_reply() { sizes.message } else { sizes.longest };
        assert!(bytes.len() <= most, "a message of {} bytes", bytes.len());
        let held: usize = if header.is_reply() {
            self.requests.retain(|&number, _| number >= header.applied);
            self.replies.insert(header.sequence, (bytes.len(), false));
            self.replies.values().map(|(bytes, _)| bytes).sum()
        } else {
            note_frames(frames, census);
            self.requests.insert(header.sequence, bytes.len());
            self.requests.values().sum()
        };
        assert!(held <= sizes.credit + SLACK, "{held} bytes under way exceed {sizes:?}");
        census.note_if(held + sizes.message > sizes.credit, Sight::CreditSpent);
        header.is_reply()
    }

    pub(super) fn arrived(&mut self, Message { header, .. }: &Message<'_>, census: &mut Census) {
        if !header.is_reply() {
            census.note_if(header.sequence < self.latest_request, Sight::RequestOvertook);
            self.latest_request = self.latest_request.max(header.sequence);
            return;
        }
        self.replies.entry(header.sequence).and_modify(|(_, arrived)| *arrived = true);
        while let Some(oldest) = self.replies.first_entry().filter(|oldest| oldest.get().1) {
            oldest.remove();
        }
        census.note_if(self.replies.contains_key(&header.sequence), Sight::ReplyOvertook);
    }
}

fn note_frames(mut frames: &[u8], census: &mut Census) {
    let mut count = 0;
    while !frames.is_empty() {
        let (frame, _) = Frame::take(&mut frames).expect("the origin sent a broken frame");
        count += 1;
        match frame.kind {
            kind::LIST if frame.first != 0 => census.note(Sight::ListInPieces),
            kind::LIST if frame.subject != 0 => census.note(Sight::ListEvicted),
            kind::LIST => census.note(Sight::ListSent),
            kind::LETTER | kind::LETTER_PIECE => {
                census.note_if(frame.first != 0, Sight::LetterInPieces)
            }
            _ => census.note_if(frame.form == form::CACHED, Sight::ListUsed),
        }
    }
    census.note_if(count > 1, Sight::SharedMessage);
}

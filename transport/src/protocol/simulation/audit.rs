//! Reads a channel's packets as they pass, to hold both ends to their bounds on memory.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::coverage::{Coverage, Scenario};
use crate::message::{Envelope, Kind};
use crate::protocol::wire::{Frame, Packet, form, kind};
use crate::protocol::{Identity, Secret, Sizes, Token, Unverified};

const SECRET: Secret = Secret([3; 16]);

/// Enough for every pair of a simulation's ranks, one for each direction. Deriving one for each packet
/// would be slow.
static TOKENS: LazyLock<[[Token; 4]; 4]> =
    LazyLock::new(|| [0, 1, 2, 3].map(|from| [0, 1, 2, 3].map(|to| SECRET.tokens(from, 0, to)[0])));

/// What bare acknowledgements, refusals and the requests for them may add to a credit.
const SLACK: usize = 2 << 10;

#[derive(Default)]
pub(super) struct Audit {
    /// The sizes of requests that the target has not said that it has applied, by number.
    requests: BTreeMap<u64, usize>,
    /// The sizes of replies that are on their way or wait for an earlier one, and which have come.
    replies: BTreeMap<u64, (usize, bool)>,
    latest_request: u64,
    /// The last frame of the last request.
    last_frame: Frame,
}

pub(super) fn identity(from: usize, context: usize, to: usize) -> Identity {
    Identity { token: TOKENS[from][to], rank: from as u32, context: context as u32 }
}

/// Opens a packet on its way, whatever its token.
pub(super) fn open(bytes: &[u8]) -> Packet<'_> {
    let packet = Unverified::read(bytes).expect("a packet lacks its header");
    let token = packet.header.sender.token;
    packet.verify(token).expect("a packet is malformed")
}

/// Opens a packet as `rank` does.
pub(super) fn admit(bytes: &[u8], rank: usize) -> Option<Packet<'_>> {
    let packet = Unverified::read(bytes)?;
    let from = packet.header.sender.rank as usize;
    packet.verify(TOKENS[from][rank])
}

impl Audit {
    /// Returns whether the packet is a reply.
    pub(super) fn sent(&mut self, bytes: &[u8], sizes: &Sizes, coverage: &mut Coverage) -> bool {
        let Packet { header, frames, .. } = open(bytes);
        let most = if header.is_reply() { sizes.packet } else { sizes.longest };
        assert!(bytes.len() <= most, "a packet of {} bytes", bytes.len());
        let held: usize = if header.is_reply() {
            self.requests.retain(|&number, _| number >= header.applied);
            self.replies.insert(header.sequence, (bytes.len(), false));
            self.replies.values().map(|(bytes, _)| bytes).sum()
        } else {
            self.note_frames(frames, sizes, coverage);
            self.requests.insert(header.sequence, bytes.len());
            self.requests.values().sum()
        };
        assert!(
            held <= sizes.credit + sizes.longest + SLACK,
            "{held} bytes under way exceed {sizes:?}"
        );
        coverage.note_if(held + sizes.packet > sizes.credit, Scenario::CreditSpent);
        header.is_reply()
    }

    pub(super) fn arrived(&mut self, Packet { header, .. }: &Packet<'_>, coverage: &mut Coverage) {
        if !header.is_reply() {
            coverage.note_if(header.sequence < self.latest_request, Scenario::RequestOvertook);
            self.latest_request = self.latest_request.max(header.sequence);
            return;
        }
        self.replies.entry(header.sequence).and_modify(|(_, arrived)| *arrived = true);
        while let Some(oldest) = self.replies.first_entry().filter(|oldest| oldest.get().1) {
            oldest.remove();
        }
        coverage.note_if(self.replies.contains_key(&header.sequence), Scenario::ReplyOvertook);
    }

    fn note_frames(&mut self, mut frames: &[u8], sizes: &Sizes, coverage: &mut Coverage) {
        let mut count = 0;
        while !frames.is_empty() {
            let (frame, [constant, ..]) =
                Frame::take(&mut frames).expect("the origin sent a broken frame");
            count += 1;
            let last = std::mem::replace(&mut self.last_frame, frame);
            let goes_on = (frame.kind, frame.offset) == (last.kind, last.offset)
                && frame.first == last.first + u64::from(last.count);
            // Nothing else cuts a put so short.
            let is_short = last.parts[2] as usize <= sizes.packet / 8 && last.form == form::CACHED;
            coverage.note_if(frame.kind == kind::PUT && goes_on && is_short, Scenario::Pipelined);
            match frame.kind {
                kind::LIST if frame.first != 0 => coverage.note(Scenario::ListFragmented),
                kind::LIST if frame.subject != 0 => coverage.note(Scenario::ListEvicted),
                kind::LIST => coverage.note(Scenario::ListSent),
                kind::FRAGMENT => {
                    let envelope: Envelope = bytemuck::pod_read_unaligned(constant);
                    coverage
                        .note_if(envelope.kind() == Some(Kind::More), Scenario::MessageFragmented)
                }
                _ => coverage.note_if(frame.form == form::CACHED, Scenario::ListUsed),
            }
        }
        coverage.note_if(count > 1, Scenario::SharedPacket);
    }
}

//! What travels ahead of each fragment.

use bytemuck::{Pod, Zeroable};

/// Three words of the sender's that travel ahead of a message's body.
pub type Header = [u64; 3];

/// Fragments begin at multiples of this, so that they split no element and no cache line.
pub const FRAGMENT_ALIGNMENT: usize = 64;
/// Every link takes a fragment of this size whole. Errors and offers are no longer.
pub(crate) const MAX_WHOLE_BYTES: usize = 896;

/// Tells a stream from the others between two ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag {
    /// A number that the ranks have agreed on.
    pub group: u64,
    /// Below 2^56. It tells apart streams that ranks name within a group, without agreeing again.
    pub name: u64,
}

impl From<u64> for Tag {
    fn from(group: u64) -> Self {
        Self { group, name: 0 }
    }
}

/// What a fragment is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The stream's next message, with its first bytes.
    Begin,
    /// Further bytes of that message.
    More,
    /// The stream's next message, whose payload says where to fetch it.
    Offer,
    /// The stream's next message, whose payload is an error in place of data.
    Error,
    /// The sender of the offered message can wait no longer for its posting.
    Urge,
    /// To the sender of the message that the header numbers: send the rest in fragments.
    Clear,
    /// To the same: it has been fetched.
    Landed,
    /// The last of its stream. The payload is the reason.
    Close,
    /// The job ends with the status in the header.
    Abort,
}

const KINDS: [Kind; 9] = {
    use Kind::*;
    [Begin, More, Offer, Error, Urge, Clear, Landed, Close, Abort]
};
const KIND_BITS: u64 = 15;
const ASKS: u64 = 16;
const PAST_EAGER: u64 = 32;

/// With a ring's word and 8 bytes of payload, it fills one cache line.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Envelope {
    pub(crate) group: u64,
    /// The tag's name, above a byte for the kind and the flags.
    pub(crate) code: u64,
    /// The size of the whole message.
    pub(crate) bytes: u64,
    pub(crate) header: Header,
}

impl Envelope {
    #[inline]
    pub(crate) fn new(tag: Tag, kind: Kind, header: Header, bytes: usize) -> Self {
        Self { group: tag.group, code: tag.name << 8 | kind as u64, bytes: bytes as u64, header }
    }

    #[inline]
    pub(super) fn flagged(self, asks: bool, is_past_eager: bool) -> Self {
        let flags = (u64::from(asks) * ASKS) | (u64::from(is_past_eager) * PAST_EAGER);
        Self { code: self.code | flags, ..self }
    }

    #[inline]
    pub(super) fn tag(&self) -> Tag {
        Tag { group: self.group, name: self.code >> 8 }
    }

    #[inline]
    pub(crate) fn kind(&self) -> Option<Kind> {
        KINDS.get((self.code & KIND_BITS) as usize).copied()
    }

    /// Whether the sender wants to be cleared.
    #[inline]
    pub(super) fn asks(&self) -> bool {
        self.code & ASKS != 0
    }

    /// Whether the sender has stopped waiting, so that the link must not be left to hold the message.
    #[inline]
    pub(super) fn is_past_eager(&self) -> bool {
        self.code & PAST_EAGER != 0
    }

    /// Whether the receiver must see it even while no call there waits for a message.
    #[inline]
    pub(crate) fn is_urgent(&self) -> bool {
        matches!(self.kind(), Some(Kind::Urge | Kind::Clear | Kind::Landed | Kind::Abort))
    }
}

//! The bytes of a packet: a header, the sender's name in a channel's first request, then frames.

use bytemuck::{Pod, Zeroable};
use sateen_datatype::{Combine, Op, Primitive};

use super::secret::Token;
use crate::buffer::{Buffer, Incoming};
use crate::message::Envelope;
use crate::operation::Action;
use crate::{Error, ErrorKind, Result};

const VERSION: u16 = 1;

/// Who sends: stamped on every packet.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Identity {
    /// For the rank that it sends to.
    pub(crate) token: Token,
    pub(crate) rank: u32,
    pub(crate) context: u32,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub(super) struct PacketFlags: u16 {
        const REPLY = 1;
        /// The target must answer even if it has no data to return.
        const ACKNOWLEDGE = 2;
        /// The channel's last request.
        const LAST = 4;
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PacketHeader {
    pub(crate) sender: Identity,
    /// The packet's place in its stream, from 0.
    pub(super) sequence: u64,
    /// In a reply: how many request packets have been applied.
    pub(super) applied: u64,
    version: u16,
    flags: u16,
    name_bytes: u32,
}

impl PacketHeader {
    pub(super) const BYTES: usize = size_of::<Self>();

    /// Leaves room for the header at the start of an empty `packet`, and appends `name`.
    pub(super) fn begin(packet: &mut Buffer, name: &[u8]) {
        let header = Self { name_bytes: name.len() as u32, version: VERSION, ..Self::zeroed() };
        packet.append(Self::BYTES).copy_from_slice(bytemuck::bytes_of(&header));
        append_padded(packet, name.len()).copy_from_slice(name);
    }

    pub(super) fn seal(
        packet: &mut [u8],
        sender: Identity,
        sequence: u64,
        applied: u64,
        flags: PacketFlags,
    ) {
        let begun = bytemuck::pod_read_unaligned(&packet[..Self::BYTES]);
        let header = Self { sender, sequence, applied, flags: flags.bits(), ..begun };
        packet[..Self::BYTES].copy_from_slice(bytemuck::bytes_of(&header));
    }

    pub(super) fn has(&self, flag: PacketFlags) -> bool {
        self.flags & flag.bits() != 0
    }

    pub(crate) fn is_reply(&self) -> bool {
        self.has(PacketFlags::REPLY)
    }
}

/// A received packet that has brought the right token.
pub(crate) struct Packet<'a> {
    pub(crate) header: PacketHeader,
    /// The sender's fabric name, or nothing.
    pub(crate) name: &'a [u8],
    pub(super) frames: &'a [u8],
    /// What holds these bytes, if parts of them can be kept with no copy.
    pub(crate) incoming: Option<&'a Incoming>,
}

/// A received packet that may come from anyone.
pub(crate) struct Unverified<'a> {
    /// What it claims, which says which token to expect.
    pub(crate) header: PacketHeader,
    rest: &'a [u8],
}

impl<'a> Unverified<'a> {
    #[inline]
    pub(crate) fn read(bytes: &'a [u8]) -> Option<Self> {
        let (header, rest) = bytes.split_at_checked(PacketHeader::BYTES)?;
        Some(Self { header: bytemuck::pod_read_unaligned(header), rest })
    }

    #[inline]
    pub(crate) fn verify(self, token: Token) -> Option<Packet<'a>> {
        let Self { header, mut rest } = self;
        if header.sender.token != token || header.version != VERSION {
            return None;
        }
        let name = take_padded(&mut rest, header.name_bytes)?;
        Some(Packet { header, name, frames: rest, incoming: None })
    }
}

/// What a frame is, and what its fields mean.
pub(super) mod kind {
    // Operations on elements `first..first + count` of a layout at `offset` of region `subject`.
    pub const PUT: u8 = 1;
    pub const GET: u8 = 2;
    pub const ACCUMULATE: u8 = 3;
    pub const FETCH: u8 = 4;
    pub const READ: u8 = 5;
    pub const COMPARE_SWAP: u8 = 6;
    /// Bytes from `first` of a list's wire form of `offset` bytes. `subject` marks slots to empty.
    pub const LIST: u8 = 7;
    /// A fragment of a message. The constant is its envelope.
    pub const FRAGMENT: u8 = 8;
    /// The answer to the oldest unanswered fetching frame.
    pub const DATA: u8 = 9;
    /// In place of that answer: why there is none.
    pub const REFUSED_FETCH: u8 = 10;
    /// Why a frame that needs no answer was not applied.
    pub const REFUSED: u8 = 11;
}

/// What an operation's descriptor holds.
pub(super) mod form {
    /// Nothing: the frame's elements are contiguous at `offset`.
    pub const CONTIGUOUS: u8 = 0;
    /// The layout's wire form.
    pub const INLINE: u8 = 1;
    /// A cache slot and its generation.
    pub const CACHED: u8 = 2;
}

/// Followed by its constant, descriptor and payload, each padded to 8 bytes.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Frame {
    pub(super) kind: u8,
    pub(super) form: u8,
    pub(super) primitive: u8,
    /// The operation.
    pub(super) code: u8,
    pub(super) count: u32,
    pub(super) subject: u64,
    pub(super) offset: u64,
    pub(super) first: u64,
    /// The sizes of the three parts: a scale, a compare value or an envelope; then the others.
    pub(super) parts: [u32; 3],
    pub(super) reserved: u32,
}

impl Frame {
    /// The most that a frame takes beside its descriptor and payload, padding included.
    pub(super) const OVERHEAD: usize = size_of::<Self>() + size_of::<Envelope>() + 16;

    /// Appends the frame and returns room for its descriptor and payload.
    #[inline(always)]
    pub(super) fn append_to<'a>(
        self,
        packet: &'a mut Buffer,
        constant: &[u8],
        descriptor_bytes: usize,
        payload_bytes: usize,
    ) -> (&'a mut [u8], &'a mut [u8]) {
        self.announce(packet, constant, descriptor_bytes, payload_bytes);
        let padded = descriptor_bytes.next_multiple_of(8);
        let (descriptor, payload) =
            append_padded(packet, padded + payload_bytes).split_at_mut(padded);
        (&mut descriptor[..descriptor_bytes], payload)
    }

    /// Appends the frame and its constant. The other parts, padded, must follow.
    #[inline(always)]
    pub(super) fn announce(
        mut self,
        packet: &mut Buffer,
        constant: &[u8],
        descriptor_bytes: usize,
        payload_bytes: usize,
    ) {
        self.parts = [constant.len(), descriptor_bytes, payload_bytes].map(|bytes| bytes as u32);
        packet.append(size_of::<Self>()).copy_from_slice(bytemuck::bytes_of(&self));
        if !constant.is_empty() {
            append_padded(packet, constant.len()).copy_from_slice(constant);
        }
    }

    /// Splits the next frame and its three parts off `frames`.
    #[inline]
    pub(super) fn take<'a>(frames: &mut &'a [u8]) -> Result<(Self, [&'a [u8]; 3])> {
        let mut take = || {
            let frame: Self = bytemuck::pod_read_unaligned(frames.split_off(..size_of::<Self>())?);
            let mut part = |index: usize| take_padded(frames, frame.parts[index]);
            Some((frame, [part(0)?, part(1)?, part(2)?]))
        };
        take().ok_or_else(|| malformed("a frame that is cut short"))
    }

    /// The frame of `action`, less its place, and its constant.
    pub(super) fn of(action: &Action, primitive: Primitive) -> (Self, &[u8]) {
        let (kind, code, constant) = match action {
            Action::Put => (kind::PUT, 0, None),
            Action::Get => (kind::GET, 0, None),
            Action::Read => (kind::READ, 0, None),
            Action::Accumulate(combine) => (kind::ACCUMULATE, combine.op().code(), combine.scale()),
            Action::Fetch(combine) => (kind::FETCH, combine.op().code(), combine.scale()),
            Action::CompareSwap(expected) => (kind::COMPARE_SWAP, 0, Some(&expected[..])),
        };
        (
            Self { kind, code, primitive: primitive.code(), ..Self::default() },
            constant.unwrap_or_default(),
        )
    }

    pub(super) fn fetches(&self) -> bool {
        matches!(self.kind, kind::GET | kind::FETCH | kind::READ | kind::COMPARE_SWAP)
    }

    /// The inverse of [`of`](Self::of).
    #[inline(always)]
    pub(super) fn action(&self, constant: &[u8]) -> Result<(Action, Primitive)> {
        let primitive =
            Primitive::from_code(self.primitive).ok_or_else(|| malformed("an unknown type"))?;
        let action = match (self.kind, constant.try_into()) {
            (kind::PUT, _) => Action::Put,
            (kind::GET, _) => Action::Get,
            (kind::READ, _) => Action::Read,
            (kind::ACCUMULATE | kind::FETCH, _) => {
                let combine = match Op::from_code(self.code) {
                    None => return Err(malformed("an unknown operation")),
                    Some(op) if constant.is_empty() => Combine::new(primitive, op)?,
                    Some(_) => Combine::scaled_sum_bytes(primitive, constant)?,
                };
                if self.fetches() { Action::Fetch(combine) } else { Action::Accumulate(combine) }
            }
            (kind::COMPARE_SWAP, Ok(expected)) => Action::CompareSwap(expected),
            _ => return Err(malformed("an unknown frame")),
        };
        Ok((action, primitive))
    }
}

/// The most bytes in a refusal.
pub(super) const REFUSAL_BYTES: usize = 200;

#[cold]
pub(super) fn malformed(what: &str) -> Error {
    Error::new(
        ErrorKind::Protocol,
        format_args!("received {what}; all ranks must run the same Sateen"),
    )
}

fn append_padded(packet: &mut Buffer, bytes: usize) -> &mut [u8] {
    &mut packet.append(bytes.next_multiple_of(8))[..bytes]
}

fn take_padded<'a>(rest: &mut &'a [u8], bytes: u32) -> Option<&'a [u8]> {
    rest.split_off(..(bytes as usize).next_multiple_of(8)).map(|padded| &padded[..bytes as usize])
}

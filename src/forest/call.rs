//! What neighbours must agree on in an exchange, and its form in a message's header.

use std::fmt;

use sateen_datatype::{Op, Primitive};
use sateen_transport::peer_channel::UserHeader;
use sateen_transport::{Error, ErrorKind};

/// Which exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExchangeKind {
    /// From roots to leaves.
    Broadcast,
    /// From leaves to roots.
    Reduce,
    /// From leaves to the gathered array.
    Gather,
    /// From the gathered array to leaves.
    Scatter,
    /// A fetch-op, and in a message its first half, which carries the operands.
    Fetch,
    /// The second half, which carries the previous values back.
    #[doc(hidden)]
    Reply,
    /// No exchange: the sender's forest is poisoned.
    #[doc(hidden)]
    Poison,
}

/// The points that an exchange reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// This rank's roots.
    Roots,
    /// Its leaves.
    Leaves,
    /// One point for each leaf, beside its root's other leaves.
    Gathered,
}

impl ExchangeKind {
    const ALL: [Self; 7] = {
        use ExchangeKind::*;
        [Broadcast, Reduce, Gather, Scatter, Fetch, Reply, Poison]
    };

    /// The source and the target.
    #[inline]
    pub fn sides(self) -> (Side, Side) {
        match self {
            Self::Broadcast | Self::Reply | Self::Poison => (Side::Roots, Side::Leaves),
            Self::Reduce | Self::Fetch => (Side::Leaves, Side::Roots),
            Self::Gather => (Side::Leaves, Side::Gathered),
            Self::Scatter => (Side::Gathered, Side::Leaves),
        }
    }

    #[inline]
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Broadcast => "broadcast",
            Self::Reduce => "reduce",
            Self::Gather => "gather",
            Self::Scatter => "scatter",
            Self::Fetch => "fetch-op",
            Self::Reply => "the end of fetch-op",
            Self::Poison => "nothing",
        }
    }
}

impl fmt::Display for ExchangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The values of an exchange and how they combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Values {
    /// Their type.
    pub primitive: Primitive,
    /// How many a point has.
    pub width: usize,
    /// How they combine into the target.
    pub op: Op,
    /// Whether each is paired with a location, as in [`Located`](crate::Located).
    pub located: bool,
}

impl Values {
    /// Values with no locations.
    #[inline]
    pub fn new(primitive: Primitive, width: usize, op: Op) -> Self {
        Self { primitive, width, op, located: false }
    }

    /// The type and number of the elements that carry one point.
    pub(super) fn point(self) -> (Primitive, usize) {
        match self.located {
            true => (Primitive::I64, self.width.saturating_mul(2)),
            false => (self.primitive, self.width),
        }
    }
}

/// A [`UserHeader`] with its meaning: the kind, type, operation and status; the width; and the
/// exchange's ordinal among the calls that began one, which a reply shares with its fetch-op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ExchangeHeader(pub(super) UserHeader);

impl ExchangeHeader {
    #[inline]
    pub(super) fn new(kind: ExchangeKind, values: Values, ordinal: u64) -> Self {
        let Values { primitive, width, op, located } = values;
        let codes = [kind as u8, primitive.code(), op.code(), located.into(), 0, 0, 0, 0];
        Self([u64::from_le_bytes(codes), width as u64, ordinal])
    }

    /// The header of a message whose body is the text of `error`, in place of data.
    pub(super) fn failed(kind: ExchangeKind, ordinal: u64, error: &Error) -> Self {
        let codes = [kind as u8, 0, 0, 0, error.kind().code(), 0, 0, 0];
        Self([u64::from_le_bytes(codes), error.peer().map_or(0, |peer| peer as u64 + 1), ordinal])
    }

    pub(super) fn ordinal(self) -> u64 {
        self.0[2]
    }

    pub(super) fn kind(self) -> Option<ExchangeKind> {
        ExchangeKind::ALL.get(usize::from(self.0[0] as u8)).copied()
    }

    /// The error that the message carries in place of data, if it does.
    pub(super) fn failure(self, body: &[u8]) -> Option<Error> {
        let status = self.0[0].to_le_bytes()[4];
        (status != 0).then(|| {
            Error::new(ErrorKind::from_code(status), String::from_utf8_lossy(body))
                .with_peer((self.0[1] as usize).checked_sub(1))
        })
    }
}

impl fmt::Display for ExchangeHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [codes, width, ordinal] = self.0;
        let [_, primitive, op, located, ..] = codes.to_le_bytes();
        let Some(kind) = self.kind() else { return f.write_str("an unknown exchange") };
        let (Some(primitive), Some(op)) = (Primitive::from_code(primitive), Op::from_code(op))
        else {
            return kind.fmt(f);
        };
        match kind {
            ExchangeKind::Reply => write!(f, "{kind} number {ordinal}"),
            ExchangeKind::Gather | ExchangeKind::Scatter => {
                write!(f, "{kind} of {primitive} with width {width}")
            }
            _ => {
                let location = if located != 0 { " with location" } else { "" };
                write!(f, "{kind} of {primitive} with width {width} by {op}{location}")
            }
        }
    }
}

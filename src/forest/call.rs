//! What neighbours must agree on in an exchange, and its form in a message's header.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use sateen_datatype::{Op, Primitive};
use sateen_transport::message::Header;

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
    const ALL: [Self; 6] = {
        use ExchangeKind::*;
        [Broadcast, Reduce, Gather, Scatter, Fetch, Reply]
    };

    /// The source and the target.
    #[inline]
    pub fn sides(self) -> (Side, Side) {
        match self {
            Self::Broadcast | Self::Reply => (Side::Roots, Side::Leaves),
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

/// A [`Header`] with its meaning: the kind, and the type and operation; the width; and the exchange's
/// ordinal among the calls that began one, which a reply shares with its fetch-op. For several arrays
/// it has their number, and a checksum in place of the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ExchangeHeader(pub(super) Header);

impl ExchangeHeader {
    #[inline]
    pub(super) fn new(
        kind: ExchangeKind,
        arrays: impl ExactSizeIterator<Item = Values>,
        ordinal: u64,
    ) -> Self {
        let count = arrays.len() as u64;
        let mut words = arrays.map(|Values { primitive, width, op, located }| {
            let codes = [kind as u8, primitive.code(), op.code(), located.into(), 0, 0, 0, 0];
            [u64::from_le_bytes(codes), width as u64, ordinal]
        });
        if count == 1 {
            return Self(words.next().unwrap_or_default());
        }
        let mut hasher = DefaultHasher::new();
        words.for_each(|[codes, width, _]| (codes, width).hash(&mut hasher));
        Self([kind as u64 | count << 32, hasher.finish(), ordinal])
    }

    /// The header of a refusal.
    pub(super) fn failed(kind: ExchangeKind, ordinal: u64) -> Self {
        Self([kind as u64 | 0xff_ff00, 0, ordinal])
    }

    pub(super) fn ordinal(self) -> u64 {
        self.0[2]
    }

    pub(super) fn kind(self) -> Option<ExchangeKind> {
        ExchangeKind::ALL.get(usize::from(self.0[0] as u8)).copied()
    }
}

impl fmt::Display for ExchangeHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [codes, width, ordinal] = self.0;
        let [_, primitive, op, located, ..] = codes.to_le_bytes();
        let Some(kind) = self.kind() else { return f.write_str("an unknown exchange") };
        if let count @ 1.. = codes >> 32 {
            return write!(
                f,
                "{kind} of {count} arrays whose types, widths and operations have checksum {width:x}"
            );
        }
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

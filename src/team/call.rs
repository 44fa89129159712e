//! What members must agree on in a collective, and its form in a message's header.

use std::fmt;

use sateen_transport::message::Header;

use super::combiner::Combiner;

/// Which collective. Those from `Finalize` on are parts of other calls, which name their errors.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub(super) enum Kind {
    Barrier,
    Broadcast,
    AllGather,
    Gather,
    Scatter,
    AllToAll,
    SparseExchange,
    AllReduce,
    Reduce,
    Scan,
    ExclusiveScan,
    Finalize,
    /// The collectives that make teams, windows and forests.
    SetUp,
    Free,
}

const KINDS: [(Kind, &str); 14] = [
    (Kind::Barrier, "barrier"),
    (Kind::Broadcast, "broadcast"),
    (Kind::AllGather, "all-gather"),
    (Kind::Gather, "gather"),
    (Kind::Scatter, "scatter"),
    (Kind::AllToAll, "all-to-all"),
    (Kind::SparseExchange, "sparse exchange"),
    (Kind::AllReduce, "all-reduce"),
    (Kind::Reduce, "reduce"),
    (Kind::Scan, "scan"),
    (Kind::ExclusiveScan, "exclusive scan"),
    (Kind::Finalize, "finalize"),
    (Kind::SetUp, "set-up"),
    (Kind::Free, "free"),
];

impl Kind {
    pub(super) fn name(self) -> &'static str {
        KINDS[self as usize].1
    }
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) kind: Kind,
    pub(super) root: usize,
    pub(super) bytes: usize,
    /// The combiner's code, a hash of the counts, or a window's number.
    pub(super) detail: u64,
}

impl Call {
    #[inline]
    pub(super) fn new(kind: Kind, bytes: usize, detail: u64) -> Self {
        Self { kind, root: 0, bytes, detail }
    }

    #[inline]
    pub(super) fn header(self) -> Header {
        [self.kind as u64 | (self.root as u64) << 8, self.bytes as u64, self.detail]
    }

    pub(super) fn from_header([code, bytes, detail]: Header) -> Option<Self> {
        let &(kind, _) = KINDS.get(usize::from(code as u8))?;
        Some(Self { kind, root: (code >> 8) as usize, bytes: bytes as usize, detail })
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, Self { root, bytes, detail, .. }) = (self.kind.name(), *self);
        let how = Combiner::describe(detail);
        match self.kind {
            Kind::Broadcast => write!(f, "{name} of {bytes} bytes from rank {root}"),
            Kind::AllGather if detail == 0 => write!(f, "{name} of {bytes} bytes"),
            Kind::AllGather => {
                write!(f, "{name} of {bytes} bytes by counts with checksum {detail:x}")
            }
            Kind::Gather => write!(f, "{name} to rank {root}"),
            Kind::Scatter => write!(f, "{name} from rank {root}"),
            Kind::SparseExchange => write!(f, "{name} of records of {bytes} bytes"),
            Kind::Reduce => write!(f, "{name} of {bytes} bytes {how} to rank {root}"),
            Kind::AllReduce | Kind::Scan | Kind::ExclusiveScan => {
                write!(f, "{name} of {bytes} bytes {how}")
            }
            Kind::Free => write!(f, "{name} of window {detail:#x}"),
            _ => f.write_str(name),
        }
    }
}

//! What waits in an initiator's queue.

use super::transfer::Transfer;

#[allow(clippy::large_enum_variant, reason = "boxing would allocate for every operation")]
pub(super) enum Work {
    Transfer(Transfer),
    /// The end of a packet, while the provider reads it where it lies.
    Tail {
        is_read: bool,
    },
    Fence,
}

impl Work {
    /// Replies and provider completions still to come.
    pub(super) fn outstanding(&self) -> usize {
        match self {
            Self::Transfer(transfer) => transfer.outstanding,
            Self::Tail { is_read } => usize::from(*is_read),
            Self::Fence => 0,
        }
    }

    /// Whether work that is wholly handed on still needs the caller's memory.
    pub(super) fn borrows(&self) -> bool {
        self.outstanding() != 0 && !matches!(self, Self::Transfer(it) if it.is_copied())
    }
}

// SAFETY: the pointers are only followed under the endpoint's lock, and whoever started the work
// has promised that they stay valid until it is finished.
unsafe impl Send for Work {}

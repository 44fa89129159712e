//! What one collective of a team leaves to the next.

use sateen_transport::Error;
use sateen_transport::message::{ByNumber, Stream};

use super::transfers::Transfers;

/// The memory of a longer scratch buffer is not kept for the next collective.
const KEPT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct State {
    /// By team rank.
    pub(super) streams: ByNumber<Stream>,
    pub(super) transfers: Transfers,
    /// Why the team can only be freed.
    pub(super) poison: Option<Error>,
    /// What this rank has merged so far, what has just come, and what is about to go.
    pub(super) held: Vec<u8>,
    pub(super) incoming: Vec<u8>,
    pub(super) outgoing: Vec<u8>,
}

impl State {
    #[inline]
    pub(super) fn trim(&mut self) {
        for scratch in [&mut self.held, &mut self.incoming, &mut self.outgoing] {
            if scratch.capacity() > KEPT_BYTES {
                *scratch = Vec::new();
            }
        }
    }
}

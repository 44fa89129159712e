//! What the targets in `fuzz/` need of this crate's insides.

mod channel;
mod over_channel;
mod streams;

use std::os::fd::BorrowedFd;
use std::time::Duration;

pub use channel::{Channel, ChannelEnd};
pub(crate) use over_channel::OverChannel;
pub use streams::run_streams;

use crate::bootstrap::{Bootstrap, pmi};
use crate::settings::Settings;
use crate::shared::LockOwner;
use crate::tuning::Tuning;
use crate::{Error, Result};

/// The contents of a tuning file, or what is wrong with them.
pub fn parse_tuning(bytes: &[u8]) -> Result<Tuning, String> {
    crate::tuning::text::parse(bytes)
}

/// The PMI-1 client of one rank, on `socket`.
pub fn pmi_client(
    socket: BorrowedFd<'_>,
    (rank, size): (usize, usize),
    timeout: Duration,
) -> Result<impl Bootstrap> {
    pmi::Client::join(socket, (rank, size), timeout)
}

/// Start-up as far as the exchange of peer addresses. It forces the direct path, so it opens no socket,
/// and it stops before any address is used.
pub fn exchange_addresses(
    (rank, size): (usize, usize),
    all_gather: &mut dyn FnMut(&[u8]) -> Result<Vec<u8>>,
) -> Result<()> {
    let settings = Settings::parse([("SATEEN_PATH".into(), "direct".into())]);
    crate::runtime::join::join(rank, size, settings, all_gather).map(drop)
}

/// Stands in for a rank that takes locks. It believes rank 7 dead.
pub(crate) struct StandIn(pub(crate) usize);

impl LockOwner for StandIn {
    fn rank(&self) -> usize {
        self.0
    }

    fn check_alive(&self, rank: usize) -> Result<()> {
        if rank == 7 { Err(Error::peer_failed(7, "it exited")) } else { Ok(()) }
    }
}

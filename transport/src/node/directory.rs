//! Who is in the job and how each rank is reached. State for a peer beyond its card appears on
//! first use.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use super::nap::Nap;
use super::{FabricName, locked};
use crate::fabric::Provider;
use crate::host::pulse::Pulse;
use crate::host::{Contact, Liveness};
use crate::log::{log, warn_once};
use crate::operation::Link;
use crate::planner::Path;
use crate::protocol::Sizes;
use crate::settings::Settings;
use crate::shared::{Board, Doorbell, FileHandle, Holder, Lease, Opening};
use crate::{Error, Result, refuse};

/// Where a rank runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The lowest rank on its host.
    pub host: usize,
    /// Its NUMA node on that host.
    pub numa_node: u32,
}

pub(super) struct Peer {
    pub(super) place: Place,
    pub(super) has_thread: bool,
    pub(super) contact: Contact,
    pub(super) board: FileHandle,
    pub(super) doorbell: FileHandle,
    /// Its endpoint's name, and where it answers pings.
    pub(super) fabric: OnceLock<(Box<[u8]>, Option<SocketAddr>)>,
    pub(super) opened: OnceLock<Box<(Board, Doorbell)>>,
}

/// A peer's board and doorbell, on their way from its file server.
pub(crate) struct Approach([Opening; 2]);

impl Approach {
    pub(crate) fn is_ready(&mut self) -> bool {
        self.0.each_mut().map(Opening::is_ready) == [true; 2]
    }
}

impl Peer {
    fn approach(&self) -> Approach {
        Approach([&self.board, &self.doorbell].map(Opening::from))
    }
}

pub(crate) struct Directory {
    pub(crate) rank: usize,
    pub(crate) secret: [u64; 2],
    pub(super) job_id: u64,
    /// Whether some rank is reached through the fabric.
    pub(super) uses_fabric: bool,
    /// Whether this machine has more ranks than CPUs, so that spinning keeps another from running.
    pub(super) crowded: bool,
    pub(crate) settings: Settings,
    pub(crate) sizes: Sizes,
    /// Held where this host's ranks cannot open this one's files themselves.
    pub(super) file_server: Option<Lease>,
    pub(crate) board: Board,
    pub(crate) doorbell: Doorbell,
    pub(super) nap: Nap,
    pub(crate) liveness: Liveness,
    /// The address to listen on, when the job spans hosts.
    pub(super) address: Option<IpAddr>,
    pub(super) provider: OnceLock<Provider>,
    /// Open while the home endpoint has a port.
    pub(super) pulse: Mutex<Option<Pulse>>,
    pub(super) peers: Vec<Peer>,
    pub(super) closed: AtomicBool,
    pub(super) kernel_copy_forbidden: AtomicBool,
    /// Why this rank can no longer serve the others.
    pub(super) resignation: OnceLock<Error>,
}

impl Directory {
    pub(crate) fn size(&self) -> usize {
        self.peers.len()
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        if self.closed.load(Relaxed) {
            refuse!(Closed, "the job has been finalised");
        }
        Ok(())
    }

    pub(crate) fn is_on_this_host(&self, rank: usize) -> bool {
        self.peers[rank].place.host == self.peers[self.rank].place.host
    }

    /// Whether this rank and `rank` map each other's windows.
    pub(crate) fn shares_memory_with(&self, rank: usize) -> bool {
        rank == self.rank || self.settings.shares_memory() && self.is_on_this_host(rank)
    }

    /// What carries messages to `rank`. A forced path holds for a rank's own windows too.
    pub(crate) fn link_to(&self, rank: usize) -> Link {
        let forced = matches!(self.settings.path, Some(Path::Native | Path::Packed));
        let fabric = !self.shares_memory_with(rank) || forced && !self.settings.shares_memory();
        if fabric { Link::Fabric } else { Link::Ring }
    }

    /// The provider, which loads libfabric on first use.
    pub(crate) fn provider(&self) -> Result<&Provider> {
        if let Some(provider) = self.provider.get() {
            return Ok(provider);
        }
        Ok(self.take_provider(Provider::select(&self.settings.selection(self.address))?))
    }

    fn take_provider(&self, provider: Provider) -> &Provider {
        let (adapter, address) = (provider.adapter(), self.address);
        log!(info, provider = provider.name(), %adapter, ?address, "chose a provider");
        self.provider.get_or_init(|| provider)
    }

    /// Records what start-up has opened: this rank's provider, and the names of all ranks.
    pub(super) fn adopt(&self, provider: Provider, names: &[FabricName]) {
        self.take_provider(provider);
        names.iter().enumerate().for_each(|(rank, name)| self.learn_name(rank, name));
    }

    pub(super) fn learn_name(&self, rank: usize, name: &FabricName) {
        self.peers[rank].fabric.get_or_init(|| (name.port().into(), name.pulse()));
    }

    /// Where this rank answers pings from now on; nowhere if it has no address, not even loopback.
    pub(super) fn open_pulse(&self) -> Result<Option<SocketAddr>> {
        let (mut pulse, ip) =
            (locked(&self.pulse), self.address.unwrap_or(Ipv4Addr::LOCALHOST.into()));
        if pulse.is_none() {
            *pulse = match Pulse::listen(ip) {
                Err(cause) if cause.kind() == std::io::ErrorKind::AddrNotAvailable => None,
                made => Some(made.map_err(|it| Error::system(format_args!("listen on {ip}"), it))?),
            };
        }
        Ok(pulse.as_ref().and_then(Pulse::address))
    }

    pub(crate) fn pulse_of(&self, rank: usize) -> Option<SocketAddr> {
        self.peers[rank].fabric.get()?.1
    }

    pub(crate) fn fabric_name(&self, rank: usize) -> Result<&[u8]> {
        let Some((name, _)) = self.peers[rank].fabric.get() else {
            refuse!(Fabric, "rank {rank} has no fabric endpoint");
        };
        Ok(name)
    }

    /// Leaves the job because peers would otherwise wait for this rank for ever. They see it as
    /// dead, and its own calls that need them fail with the error returned.
    #[cold]
    pub(crate) fn resign(&self, why: Error) -> Error {
        let why = self.resignation.get_or_init(|| {
            warn_once!("rank {} is leaving the job: {why}", self.rank);
            why.during("this rank has had to leave the job")
        });
        self.liveness.withdraw();
        why.clone()
    }

    #[inline]
    pub(crate) fn check_serving(&self) -> Result<()> {
        self.resignation.get().map_or(Ok(()), |why| Err(why.clone()))
    }

    /// Fails if `rank` is dead, or out of this rank's reach for good.
    pub(crate) fn check_alive(&self, rank: usize) -> Result<()> {
        // A rank that has left knows the cause, which a peer that then ended does not show.
        if rank != self.rank {
            self.check_serving()?;
        }
        self.check_evidence(rank)
    }

    fn check_evidence(&self, rank: usize) -> Result<()> {
        match self.peers.get(rank) {
            Some(peer) if rank != self.rank => {
                self.liveness.check(rank, &peer.contact, self.is_on_this_host(rank))
            }
            _ => Ok(()),
        }
    }

    /// Replaces an error in opening a file of `rank` with that rank's death, if it has died.
    pub(crate) fn blame(&self, rank: usize, error: Error) -> Error {
        // An exiting process closes its files a moment before the kernel calls it dead.
        for _ in 0..40 {
            if let Err(death) = self.check_alive(rank) {
                return death;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        error
    }

    /// The board and doorbell of a rank that shares memory with this one.
    pub(super) fn open(&self, rank: usize) -> Result<&(Board, Doorbell)> {
        let peer = &self.peers[rank];
        if let Some(opened) = peer.opened.get() {
            return Ok(opened);
        }
        self.finish_approach(rank, peer.approach()).map_err(|error| self.blame(rank, error))
    }

    /// What has to be finished first if [`open`](Self::open) is not to wait for `rank`, which may
    /// be stopped. Nothing may wait for a peer under an endpoint's lock.
    #[inline]
    pub(crate) fn approach(&self, rank: usize) -> Option<Approach> {
        let peer = &self.peers[rank];
        (peer.board.is_ticket() && peer.opened.get().is_none()).then(|| peer.approach())
    }

    pub(crate) fn finish_approach(
        &self,
        rank: usize,
        Approach([board, doorbell]): Approach,
    ) -> Result<&(Board, Doorbell)> {
        let opened = (Board::open(board)?, Doorbell::open(doorbell)?);
        Ok(self.peers[rank].opened.get_or_init(|| Box::new(opened)))
    }

    pub(crate) fn offer_rings(&self, rank: usize, rings: FileHandle) -> Result<()> {
        let (board, doorbell) = self.open(rank)?;
        board.announce(self.rank, rings)?;
        doorbell.ring();
        Ok(())
    }

    /// Wakes the progress thread of a rank on this host. A dead one needs no waking.
    pub(crate) fn ring_doorbell(&self, rank: usize) {
        self.open(rank).iter().for_each(|(_, doorbell)| doorbell.ring());
    }

    /// Wakes the waiting threads of a rank on this host.
    #[inline]
    pub(crate) fn wake(&self, rank: usize) -> Result<()> {
        self.open(rank).map(|(board, _)| board.wake())
    }
}

impl Holder for Directory {
    #[inline]
    fn rank(&self) -> usize {
        self.rank
    }

    fn check_alive(&self, rank: usize) -> Result<()> {
        self.check_evidence(rank)
    }
}

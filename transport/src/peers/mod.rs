//! Who is in the job and how each rank is reached. State for a peer beyond its address appears on
//! first use.

mod fabric_name;
mod kernel_copy;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

pub use self::fabric_name::FabricName;
pub(crate) use self::kernel_copy::KERNEL_COPY_BYTES;
use crate::fabric::Provider;
use crate::host::Backoff;
use crate::liveness::{Liveness, LivenessAddress, PingListener};
use crate::log::{log, warn_once};
use crate::planner::Path;
use crate::protocol::{Secret, Sizes};
use crate::settings::Settings;
use crate::shared::{
    ControlBlock, Doorbell, FileHandle, LIVENESS_PERIOD, Lease, LockOwner, Opening, SlotLender,
};
use crate::target::Link;
use crate::{Error, Result, locked, refuse};

/// An exiting process closes its files up to this long before the kernel calls it dead.
const EXIT_TIME: Duration = Duration::from_millis(200);

/// The shared memory of the rings that one context offers to all ranks of its host. With its 4 MiB
/// of slots, a rank stays within 8 MiB.
const RINGS_BYTES: usize = 3 << 20;

/// The size of each ring, on a host of so many ranks.
pub(crate) fn ring_bytes(ranks_on_host: usize) -> usize {
    1 << (RINGS_BYTES / 2 / ranks_on_host).clamp(4 << 10, 64 << 10).ilog2()
}

/// Where a rank runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankLocation {
    /// The lowest rank on its host.
    pub host: usize,
    /// Its NUMA node on that host.
    pub numa_node: u32,
}

pub(crate) struct Peer {
    pub(crate) place: RankLocation,
    pub(crate) has_thread: bool,
    pub(crate) liveness_address: LivenessAddress,
    pub(crate) control_block: FileHandle,
    pub(crate) doorbell: FileHandle,
    /// Its fabric endpoint's name, and where it answers pings.
    pub(crate) fabric: OnceLock<(Box<[u8]>, Option<SocketAddr>)>,
    pub(crate) opened: OnceLock<Box<(ControlBlock, Doorbell)>>,
    pub(crate) death: OnceLock<Error>,
}

/// A peer's control block and doorbell, while they are being fetched from its file server.
pub(crate) struct PeerOpening([Opening; 2]);

impl PeerOpening {
    pub(crate) fn is_ready(&mut self) -> bool {
        self.0.each_mut().map(Opening::is_ready) == [true; 2]
    }
}

impl Peer {
    fn opening(&self) -> PeerOpening {
        PeerOpening([&self.control_block, &self.doorbell].map(Opening::from))
    }
}

pub(crate) struct PeerTable {
    pub(crate) rank: usize,
    pub(crate) secret: Secret,
    pub(crate) job_id: u64,
    /// Whether some rank is reached through the fabric.
    pub(crate) uses_fabric: bool,
    /// Whether this machine has more ranks than CPUs, so that spinning keeps another from running.
    pub(crate) oversubscribed: bool,
    pub(crate) settings: Settings,
    pub(crate) sizes: Sizes,
    pub(crate) ring_bytes: usize,
    pub(crate) slot_lender: Mutex<SlotLender>,
    pub(crate) last_id: AtomicU64,
    /// Whether work goes on in the background that any message may let advance.
    pub(crate) has_tasks: AtomicBool,
    /// Held where this host's ranks cannot open this one's files themselves.
    pub(crate) file_server: Option<Lease>,
    pub(crate) control_block: ControlBlock,
    pub(crate) doorbell: Doorbell,
    pub(crate) liveness: Liveness,
    /// The address to listen on, when the job spans hosts.
    pub(crate) address: Option<IpAddr>,
    pub(crate) provider: OnceLock<Provider>,
    /// Open while the primary worker has a fabric endpoint.
    pub(crate) ping_listener: Mutex<Option<PingListener>>,
    pub(crate) peers: Vec<Peer>,
    pub(crate) closed: AtomicBool,
    /// This process is a fork of the rank's. It counts as closed too.
    pub(crate) forked: AtomicBool,
    /// Set if a direct operation has more to do than move its data: under manual progress, and once
    /// a rank of this host is known to be dead.
    pub(crate) guards_direct_path: AtomicBool,
    pub(crate) kernel_copy_forbidden: AtomicBool,
    /// Why this rank can no longer serve the others.
    pub(crate) own_failure: OnceLock<Error>,
    /// The rank that has aborted the job, and its status.
    pub(crate) aborted: OnceLock<(usize, u8)>,
}

impl PeerTable {
    /// Whether this rank runs a progress thread.
    #[inline]
    pub(crate) fn wants_thread(&self) -> bool {
        self.settings.progress_thread && self.size() > 1
    }

    pub(crate) fn size(&self) -> usize {
        self.peers.len()
    }

    /// A number that no other call gives, on any rank of the job, and never 0.
    pub(crate) fn unique_id(&self) -> u64 {
        (self.rank as u64) << 40 | (self.last_id.fetch_add(1, Relaxed) + 1)
    }

    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        if self.closed.load(Relaxed) {
            self.check_unforked()?;
            refuse!(Closed, "the job has been finalised");
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn check_unforked(&self) -> Result<()> {
        if self.forked.load(Relaxed) {
            refuse!(Closed, "this process is a fork of its rank, and cannot use the job");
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

    /// What carries packets to `rank`. A forced path holds for a rank's own windows too.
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
    pub(crate) fn adopt(&self, provider: Provider, names: &[FabricName]) {
        self.take_provider(provider);
        names.iter().enumerate().for_each(|(rank, name)| self.learn_name(rank, name));
    }

    pub(crate) fn learn_name(&self, rank: usize, name: &FabricName) {
        self.peers[rank].fabric.get_or_init(|| (name.endpoint().into(), name.ping_address()));
    }

    /// Where this rank answers pings from now on; nowhere if it has no address, not even loopback.
    fn open_ping_listener(&self) -> Result<Option<SocketAddr>> {
        let (mut ping_listener, ip) =
            (locked(&self.ping_listener), self.address.unwrap_or(Ipv4Addr::LOCALHOST.into()));
        if ping_listener.is_none() {
            *ping_listener = match PingListener::listen(ip) {
                Err(cause) if cause.kind() == std::io::ErrorKind::AddrNotAvailable => None,
                made => Some(made.map_err(|it| Error::system(format_args!("listen on {ip}"), it))?),
            };
        }
        Ok(ping_listener.as_ref().and_then(PingListener::address))
    }

    /// Returns whether any peer had asked.
    pub(crate) fn answer_pings(&self) -> bool {
        locked(&self.ping_listener).iter().any(PingListener::answer)
    }

    pub(crate) fn ping_address_of(&self, rank: usize) -> Option<SocketAddr> {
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
    pub(crate) fn fail_self(&self, why: Error) -> Error {
        let why = self.own_failure.get_or_init(|| {
            warn_once!("rank {} is leaving the job: {why}", self.rank);
            why.during("this rank has had to leave the job")
        });
        self.liveness.withdraw();
        why.clone()
    }

    #[inline]
    pub(crate) fn check_serving(&self) -> Result<()> {
        self.own_failure.get().map_or(Ok(()), |why| Err(why.clone()))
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
        self.check_unforked()?;
        match self.peers.get(rank) {
            Some(peer) if rank != self.rank => {
                let is_near = self.is_on_this_host(rank);
                self.liveness.check(rank, &peer.liveness_address, is_near).inspect_err(|death| {
                    peer.death.get_or_init(|| death.clone());
                    self.guards_direct_path.fetch_or(is_near, Relaxed);
                })
            }
            _ => Ok(()),
        }
    }

    /// Replaces an error in opening a file of `rank` with that rank's death, if it has died.
    pub(crate) fn attribute_error(&self, rank: usize, error: Error) -> Error {
        Backoff::OVERSUBSCRIBED.until(EXIT_TIME, || self.check_alive(rank).is_err());
        self.check_alive(rank).err().unwrap_or(error)
    }

    /// The control block and doorbell of a rank that shares memory with this one.
    fn open(&self, rank: usize) -> Result<&(ControlBlock, Doorbell)> {
        let peer = &self.peers[rank];
        if let Some(opened) = peer.opened.get() {
            return Ok(opened);
        }
        self.finish_opening(rank, peer.opening()).map_err(|error| self.attribute_error(rank, error))
    }

    /// As [`open`](Self::open), but it gives up on a rank that does not answer at once.
    fn try_open(&self, rank: usize) -> Option<&(ControlBlock, Doorbell)> {
        self.peers[rank].opened.get().map(|it| &**it).or_else(|| {
            let mut opening = self.peers[rank].opening();
            let is_ready = Backoff::OVERSUBSCRIBED.until(LIVENESS_PERIOD, || opening.is_ready());
            is_ready.then(|| self.finish_opening(rank, opening).ok())?
        })
    }

    /// The control block of this host's lowest rank, if it can be had.
    pub(crate) fn host_control_block(&self) -> Option<&ControlBlock> {
        match self.peers[self.rank].place.host {
            lowest if lowest == self.rank => Some(&self.control_block),
            lowest => self.try_open(lowest).map(|opened| &opened.0),
        }
    }

    /// What has to be finished first if [`open`](Self::open) is not to wait for `rank`, which may
    /// be stopped. Nothing may wait for a peer under a worker's lock.
    #[inline]
    pub(crate) fn opening(&self, rank: usize) -> Option<PeerOpening> {
        let peer = &self.peers[rank];
        (peer.control_block.is_ticket() && peer.opened.get().is_none()).then(|| peer.opening())
    }

    pub(crate) fn finish_opening(
        &self,
        rank: usize,
        PeerOpening([control_block, doorbell]): PeerOpening,
    ) -> Result<&(ControlBlock, Doorbell)> {
        let opened = (ControlBlock::open(control_block)?, Doorbell::open(doorbell)?);
        Ok(self.peers[rank].opened.get_or_init(|| Box::new(opened)))
    }

    /// The control block of `rank`, whose `opening` is ready if it needs one.
    pub(crate) fn control_block_of(
        &self,
        rank: usize,
        opening: Option<PeerOpening>,
    ) -> Result<ControlBlock> {
        let peer = &self.peers[rank];
        let open = || self.finish_opening(rank, opening.unwrap_or_else(|| peer.opening()));
        Ok(peer.opened.get().map_or_else(open, |opened| Ok(opened))?.0.clone())
    }

    /// Returns the control block of `rank`.
    pub(crate) fn offer_rings(&self, rank: usize, rings: FileHandle) -> Result<ControlBlock> {
        let (control_block, doorbell) = self.open(rank)?;
        control_block.announce(self.rank, rings)?;
        doorbell.ring();
        Ok(control_block.clone())
    }

    /// One of this rank's slots for `rank` to read, and its memory.
    #[inline]
    pub(crate) fn lend_slot(&self, rank: usize, most: u32) -> Option<(usize, *mut u8)> {
        locked(&self.slot_lender).lend(&self.control_block, rank, most)
    }

    /// Takes slots back from the dead. A rank that has only left the job may still be reading one.
    pub(crate) fn reclaim_slots(&self) {
        locked(&self.slot_lender).reclaim(&self.control_block, |rank| {
            let address = &self.peers[rank].liveness_address;
            self.peers[rank].death.get().is_some() && address.pid() != 0 && !address.is_running()
        });
    }

    /// Wakes the progress thread of a rank on this host. A dead one needs no waking.
    pub(crate) fn ring_doorbell(&self, rank: usize) {
        if let Ok((_, doorbell)) = self.open(rank) {
            doorbell.ring();
        }
    }

    /// Wakes the waiting threads of a rank on this host.
    #[inline]
    pub(crate) fn wake(&self, rank: usize) -> Result<()> {
        self.open(rank).map(|(control_block, doorbell)| self.wake_at(rank, control_block, doorbell))
    }

    /// As [`wake`](Self::wake), for a sleeper that will also wake by itself.
    pub(crate) fn try_wake(&self, rank: usize) {
        if let Some((control_block, doorbell)) = self.try_open(rank) {
            self.wake_at(rank, control_block, doorbell);
        }
    }

    /// Wakes this rank's waiting threads.
    #[inline]
    pub(crate) fn wake_callers(&self) {
        self.wake_at(self.rank, &self.control_block, &self.doorbell);
    }

    #[inline]
    fn wake_at(&self, rank: usize, control_block: &ControlBlock, doorbell: &Doorbell) {
        // With no progress thread, waiters sleep on descriptors in its place.
        if control_block.wake() && !self.peers[rank].has_thread {
            doorbell.ring();
        }
    }
}

impl LockOwner for PeerTable {
    #[inline]
    fn rank(&self) -> usize {
        self.rank
    }

    fn check_alive(&self, rank: usize) -> Result<()> {
        self.check_evidence(rank)
    }
}

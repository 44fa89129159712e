//! A fabric endpoint: a raw endpoint with its buffers, peers and operations in flight.

mod atomic;
mod check;
mod event;
mod message;
mod rma;

pub(crate) use check::ConnectivityCheck;
pub use event::Event;

use super::info::socket_address;
use super::operation::{Address, Operations};
use super::pinning::check_pinning;
use super::raw_endpoint::RawEndpoint;
use super::registry::Registry;
use super::{Limits, Modes, Provider, RemoteRegistrationId};
use crate::buffer::{Buffer, Pool};
use crate::host::{connections, descriptors};
use crate::log::log;
use crate::rma::RemoteKey;
use crate::{Error, Result, refuse};
use libfabric_sys as sys;
use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;

/// The memory to keep posted for receives, unless that makes too few or too many of them.
const POSTED_BYTES: usize = 2 << 20;
const MIN_RECEIVES: usize = 8;

struct Peer {
    native: sys::fi_addr_t,
    /// Messages that the provider was too busy for, oldest first.
    backlog: VecDeque<message::Outgoing>,
    /// Writes, reads and atomics in flight.
    accesses: usize,
    /// Whether the provider has taken a message for it, and so has its connection.
    reached: bool,
    /// Why a message for it never reached the provider, if one did not.
    unsent: Option<Error>,
}

/// An endpoint that shares nothing with any other, so that each needs only its owner's lock.
///
/// Nothing advances, at either end, unless [`next_event`](Self::next_event) is called. Dropping an
/// endpoint cancels what is in flight, injected messages included.
pub struct FabricEndpoint {
    raw_endpoint: RawEndpoint,
    limits: Limits,
    registry: Registry,
    operations: Operations,
    pool: Pool,
    events: VecDeque<Event>,
    peers: Vec<Peer>,
    addresses: HashMap<Box<[u8]>, Address>,
    /// The peers whose backlog is not empty.
    backlogged: Vec<Address>,
    sends_in_flight: usize,
    message_bytes: usize,
    receives_missing: usize,
    /// Receives take turns, so each needless one pushes the others' buffers out of the cache. These
    /// are added one for each further peer, since a peer that stops in mid-message holds one.
    receives_withheld: usize,
    /// Native TCP has no limit on its queue, so the endpoint reports "busy" beyond this many.
    accesses_per_peer: usize,
    /// The room of the buffers that writes, reads and atomics in flight hold.
    pooled_bytes: usize,
    atomic_limits: Vec<atomic::KnownLimit>,
    updates_must_fetch: bool,
    queue_fault: Option<Error>,
    /// Why no receive is posted, for as long as none is.
    receive_fault: Option<Error>,
    shifts_reads: bool,
    resends_on_timers: bool,
    is_stream: bool,
}

// SAFETY: under `FI_THREAD_DOMAIN` any thread may use a domain's objects, one thread at a time.
// The endpoint owns them all, and every call into them takes `&mut self`.
unsafe impl Send for FabricEndpoint {}

impl FabricEndpoint {
    /// Opens an endpoint for messages of up to `message_bytes`, on which all its peers must agree.
    pub fn open(provider: &Provider, message_bytes: usize) -> Result<Self> {
        let (mut limits, family) = (provider.limits().clone(), provider.info.family());
        let most = limits.message_bytes.min(1 << 30);
        if !(1..=most).contains(&message_bytes) {
            refuse!(
                Argument,
                "provider {} takes messages of 1 to {most} bytes, not {message_bytes}",
                provider.name()
            );
        }
        let opening =
            |error: Error| error.during(format_args!("cannot open provider {}", provider.name()));
        if family.pinned_bytes() != 0 {
            let receives = POSTED_BYTES.max(MIN_RECEIVES * message_bytes);
            check_pinning(family.pinned_bytes() + 2 * receives).map_err(opening)?;
        }
        descriptors::make_room();
        let raw_endpoint = RawEndpoint::open(provider).map_err(opening)?;
        limits.rdma &= !raw_endpoint.emulates_rdma();
        limits.can_sleep &= raw_endpoint.wait_fd().is_some();
        let (transmit_depth, receive_depth) = raw_endpoint.info.queue_depths();
        let receives =
            (POSTED_BYTES / message_bytes).clamp(MIN_RECEIVES, 32).min(receive_depth.max(1));
        let at_first = if family.is_stream() { receives.min(2) } else { receives };
        let mut endpoint = Self {
            raw_endpoint,
            registry: Registry::new(&limits),
            operations: Operations::default(),
            pool: if limits.pins { Pool::of_slabs() } else { Pool::default() },
            limits,
            pooled_bytes: 0,
            events: VecDeque::new(),
            peers: Vec::new(),
            addresses: HashMap::new(),
            backlogged: Vec::new(),
            sends_in_flight: 0,
            message_bytes,
            receives_missing: at_first,
            receives_withheld: receives - at_first,
            accesses_per_peer: transmit_depth.max(1),
            atomic_limits: Vec::new(),
            queue_fault: None,
            receive_fault: None,
            shifts_reads: family.reads_slowly_from_page_starts(),
            resends_on_timers: family.resends_on_timers(),
            is_stream: family.is_stream(),
            updates_must_fetch: family.corrupts_confirmed_atomics(provider.library_version()),
        };
        endpoint.post_receives().map_err(opening)?;
        Ok(endpoint)
    }

    /// Its provider's limits, as far as they hold for an open endpoint.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// What peers pass to [`connect`](Self::connect): at most 120 bytes.
    pub fn name(&self) -> &[u8] {
        &self.raw_endpoint.name
    }

    /// The address of the endpoint called `name`, which may be this one. Sends nothing.
    pub fn connect(&mut self, name: &[u8]) -> Result<Address> {
        if let Some(&address) = self.addresses.get(name) {
            return Ok(address);
        }
        // For the connection, and for those that other peers may be making.
        descriptors::make_room();
        let native = self.raw_endpoint.insert(name)?;
        let address = Address(self.peers.len() as u32);
        self.peers.push(Peer {
            native,
            backlog: VecDeque::new(),
            accesses: 0,
            reached: false,
            unsent: None,
        });
        self.addresses.insert(name.into(), address);
        if self.peers.len() > 1 && self.receives_withheld > 0 {
            self.receives_withheld -= 1;
            self.receives_missing += 1;
        }
        Ok(address)
    }

    /// An empty buffer of at least `capacity` bytes.
    #[inline]
    pub fn buffer(&mut self, capacity: usize) -> Result<Buffer> {
        self.pool.take(capacity)
    }

    /// Keeps `buffer`, and its registration, for later use.
    #[inline]
    pub fn recycle(&mut self, buffer: Buffer) {
        self.pool.give(buffer);
    }

    /// Registers `bytes` bytes at `start`, so that holders of the key can read, write and apply atomics
    /// to them.
    ///
    /// # Safety
    /// The memory stays mapped and writable, and no Rust reference covers bytes that a peer may
    /// write, until it is deregistered or the endpoint is dropped. Some providers finish an access that
    /// has begun even after that, so peers must have stopped first.
    pub unsafe fn register_remote(
        &mut self,
        start: *mut u8,
        bytes: usize,
    ) -> Result<(RemoteRegistrationId, RemoteKey)> {
        // SAFETY: the caller's promise.
        unsafe { self.registry.register_remote(&self.raw_endpoint, start, bytes) }
    }

    /// Ends a remote registration, which revokes its key. Does nothing the second time.
    pub fn deregister_remote(&mut self, remote_registration: RemoteRegistrationId) {
        self.registry.deregister_remote(&self.raw_endpoint, remote_registration);
    }

    /// Whether messages go through one socket, so that one out of its turn shows a loss.
    pub(crate) fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// For a [stream](Self::is_stream): the peers to which the kernel keeps sending the same data
    /// again, each with the time since its last try. A connection that this endpoint accepted stands
    /// for every peer at its IP address.
    pub(crate) fn undelivered(&self) -> Vec<(Address, std::time::Duration)> {
        let (stuck, own) = (connections::retransmitting(), socket_address(self.name()));
        let quiet_towards = |peer: SocketAddr| {
            let leading_there = stuck.iter().filter(|it| {
                it.remote == peer || Some(it.local) == own && it.remote.ip() == peer.ip()
            });
            leading_there.map(|it| it.quiet).min()
        };
        let peers = self.addresses.iter();
        peers
            .filter_map(|(name, &address)| Some((address, quiet_towards(socket_address(name)?)?)))
            .collect()
    }

    /// Whether an operation for one peer holds up the completions of those for the others.
    pub(crate) fn completes_in_order(&self) -> bool {
        self.raw_endpoint.info.family().completes_in_order()
    }

    fn peer(&self, address: Address) -> Result<&Peer> {
        match self.peers.get(address.index()) {
            Some(peer) => Ok(peer),
            None => refuse!(Argument, "{address:?} belongs to another endpoint"),
        }
    }
}

impl Provider {
    /// Opens an endpoint, which may show that the provider can do less than it said.
    pub fn open(&mut self, message_bytes: usize) -> Result<FabricEndpoint> {
        FabricEndpoint::open(self, message_bytes)
            .inspect(|endpoint| self.limits = endpoint.limits().clone())
    }
}

impl Drop for FabricEndpoint {
    fn drop(&mut self) {
        if self.raw_endpoint.info.family().crashes_on_unread_messages() {
            self.drain();
        }
        // Regions should outlast the operations that use them, but an endpoint refuses to close
        // while any are bound to it. Either way the buffers last until it has closed.
        if self.limits.modes.contains(Modes::MR_ENDPOINT) {
            self.registry.clear();
        }
        let stopped = self.raw_endpoint.stop();
        self.registry.clear();
        if !stopped {
            log!(info, "the endpoint did not close; its posted buffers stay allocated");
            std::mem::forget(std::mem::take(&mut self.operations));
        }
    }
}

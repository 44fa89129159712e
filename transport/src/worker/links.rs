//! The I/O under a worker: its rings and its fabric endpoint, behind the protocol's [`PacketSink`].

use std::collections::VecDeque;

use sateen_datatype::Primitive;

use super::rings::Rings;
use crate::buffer::{Buffer, Pool, allowance};
use crate::counters::{Counter, LiveCounters};
use crate::fabric::{Address, FabricEndpoint};
use crate::peers::{KERNEL_COPY_BYTES, PeerTable};
use crate::protocol::{Initiator, PacketSink, RmaProvider};
use crate::rma::{AtomicKind, Local, LocalSegment, MAX_SEGMENTS, Registration, RemoteSegment};
use crate::target::Link;
use crate::{Result, refuse};

/// The most bytes in one write or read, where only their completions show that a link still works.
const MAX_OPERATION_BYTES: usize = 4 << 20;

/// From this size, packing into a buffer that is still in the cache repays a look at the provider.
const RECLAIMED_BYTES: usize = 32 << 10;

/// Where a channel's packets go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    Ring(usize),
    Fabric(Address),
    /// Not known yet, or not to be had.
    Nowhere,
}

impl Route {
    pub(super) fn address(self) -> Option<Address> {
        if let Self::Fabric(address) = self { Some(address) } else { None }
    }
}

#[derive(Default)]
pub(super) struct Links {
    pub(super) endpoint: Option<FabricEndpoint>,
    pub(super) rings: Rings,
    /// The tokens of CMA copies that are done and have yet to be reported.
    pub(super) copied: VecDeque<u64>,
    /// For the packets of rings.
    pub(super) pool: Pool,
    /// Whether a message has gone to the provider since someone saw to it that that gets polled.
    pub(super) has_used_fabric: bool,
    /// Whether the progress thread sleeps on these links' events.
    pub(super) watched: bool,
}

impl Links {
    pub(super) fn new(endpoint: Option<FabricEndpoint>) -> Self {
        // Watched, so that the first use wakes the progress thread, which does not know them yet.
        Self { endpoint, watched: true, ..Self::default() }
    }

    /// The fabric endpoint, opened on first use.
    pub(super) fn endpoint(&mut self, peer_table: &PeerTable) -> Result<&mut FabricEndpoint> {
        Ok(match &mut self.endpoint {
            Some(endpoint) => endpoint,
            closed => closed
                .insert(FabricEndpoint::open(peer_table.provider()?, peer_table.sizes.longest)?),
        })
    }

    /// Opens a route to `rank`. Returns it with the name that replies go to.
    pub(super) fn connect(
        &mut self,
        peer_table: &PeerTable,
        rank: usize,
        link: Link,
    ) -> Result<(Route, Vec<u8>)> {
        if link == Link::Fabric {
            let endpoint = self.endpoint(peer_table)?;
            let address = endpoint.connect(peer_table.fabric_name(rank)?)?;
            return Ok((Route::Fabric(address), endpoint.name().to_vec()));
        }
        Ok((Route::Ring(self.rings.connect(peer_table, rank)?), Vec::new()))
    }

    /// Whether packets wait for room, which no event announces.
    pub(super) fn has_backlog(&self) -> bool {
        self.rings.open.iter().any(|(_, ring)| ring.has_backlog())
            || self.endpoint.as_ref().is_some_and(FabricEndpoint::has_backlog)
    }

    /// Whether there is work that no event announces.
    pub(super) fn needs_polling(&self) -> bool {
        self.has_backlog() || self.endpoint.as_ref().is_some_and(FabricEndpoint::needs_polling)
    }

    /// Whether packets along `route` still need this process to move them.
    pub(super) fn is_sending(&mut self, route: Route) -> bool {
        match (route, &mut self.endpoint) {
            (Route::Ring(index), _) => self.rings[index].has_backlog(),
            (Route::Fabric(address), Some(endpoint)) => endpoint.is_sending_to(address),
            _ => false,
        }
    }

    /// Drops what waits to go along `route`, whose peer is dead. Returns whether the provider still
    /// holds one of its packets.
    pub(super) fn abandon(&mut self, route: Route) -> bool {
        match (route, &mut self.endpoint) {
            (Route::Ring(index), _) => self.rings[index].drop_backlog(),
            (Route::Fabric(address), Some(endpoint)) => return endpoint.abandon(address),
            _ => {}
        }
        false
    }
}

/// One channel's view of the links.
pub(crate) struct ChannelIo<'a> {
    pub(super) links: &'a mut Links,
    pub(super) route: Route,
    /// The channel's index, which tells its provider operations from other channels'.
    pub(super) channel: usize,
    pub(super) peer_table: &'a PeerTable,
    pub(super) counters: &'a LiveCounters,
}

/// The channel and slot that a provider operation's token stands for.
pub(super) fn split_token(token: u64) -> (usize, usize) {
    (token as usize / Initiator::SLOTS, token as usize % Initiator::SLOTS)
}

impl ChannelIo<'_> {
    fn token(&self, slot: usize) -> u64 {
        (self.channel * Initiator::SLOTS + slot) as u64
    }

    fn endpoint(&mut self) -> Option<(&mut FabricEndpoint, Address)> {
        let address = self.route.address()?;
        Some((self.links.endpoint.as_mut()?, address))
    }

    fn provider(&mut self) -> Result<(&mut FabricEndpoint, Address)> {
        let Some(found) = self.endpoint() else { refuse!(Closed, "the fabric endpoint is closed") };
        Ok(found)
    }
}

impl PacketSink for ChannelIo<'_> {
    #[inline]
    fn allowance(&mut self, wanted: usize) -> Option<usize> {
        allowance(wanted, || self.links.is_sending(self.route))
    }

    fn buffer(&mut self, capacity: usize) -> Result<Buffer> {
        let buffer = match self.endpoint() {
            Some((endpoint, _)) => endpoint.buffer(capacity),
            None => self.links.pool.take(capacity),
        };
        buffer.map(Buffer::staged)
    }

    fn recycle(&mut self, buffer: Buffer) {
        if let Some((endpoint, _)) = self.endpoint() {
            endpoint.recycle(buffer);
        }
    }

    fn send(&mut self, packet: Buffer) {
        self.count(Counter::Messages);
        // A look at the provider may take in events, which a sleeping thread would then miss.
        let reclaims = packet.len() >= RECLAIMED_BYTES
            && !self.links.watched
            && !self.peer_table.control_block.has_sleepers();
        if let Route::Ring(index) = self.route {
            self.links.rings[index].send(packet, &mut self.links.pool, self.peer_table);
        } else if let Some((endpoint, address)) = self.endpoint() {
            endpoint.send(address, packet);
            if reclaims {
                endpoint.reclaim();
            }
        }
    }

    fn count(&self, counter: Counter) {
        self.counters.count(counter);
    }
}

impl RmaProvider for ChannelIo<'_> {
    fn limits(&self) -> (usize, usize, usize) {
        if let Route::Ring(_) = self.route {
            return (MAX_SEGMENTS, MAX_SEGMENTS, KERNEL_COPY_BYTES);
        }
        self.links.endpoint.as_ref().map_or((1, 1, usize::MAX), |endpoint| {
            let limits = endpoint.limits();
            let most = if endpoint.is_stream() { usize::MAX } else { MAX_OPERATION_BYTES };
            (limits.local_segments, limits.remote_segments, limits.message_bytes.min(most))
        })
    }

    fn splits_read(&self, first: RemoteSegment) -> bool {
        matches!(self.route, Route::Fabric(_))
            && self.links.endpoint.as_ref().is_some_and(|endpoint| endpoint.splits_read(first))
    }

    fn is_socket(&self) -> bool {
        matches!(self.route, Route::Fabric(_))
            && self.links.endpoint.as_ref().is_some_and(FabricEndpoint::takes_tails)
    }

    unsafe fn send_with_tail(&mut self, packet: Buffer, tail: LocalSegment, slot: usize) {
        self.count(Counter::Messages);
        let token = self.token(slot);
        if let Some((endpoint, to)) = self.endpoint() {
            // SAFETY: the fabric endpoint takes tails, and the caller keeps this one until the completion.
            unsafe { endpoint.send_with_tail(to, packet, tail, token) }
        }
    }

    unsafe fn register(&mut self, span: LocalSegment, write: bool) -> Result<Registration> {
        // SAFETY: as the caller promises.
        self.endpoint().map_or(Ok(Registration::NONE), |(endpoint, _)| unsafe {
            endpoint.register(span, write)
        })
    }

    fn deregister(&mut self, registration: Registration) {
        if let Some((endpoint, _)) = self.endpoint() {
            endpoint.deregister(registration);
        }
    }

    unsafe fn transfer(
        &mut self,
        write: bool,
        local: Local<'_>,
        remote: &[RemoteSegment],
        key: u64,
        slot: usize,
    ) -> Result<bool> {
        let token = self.token(slot);
        if let (Route::Ring(index), &Local::Segments(local, _)) = (self.route, &local) {
            let rank = self.links.rings[index].rank;
            // SAFETY: the caller vouches for the local segments, and the initiator has checked the bounds.
            unsafe { self.peer_table.kernel_copy(rank, write, (local, remote)) }?;
            self.links.copied.push_back(token);
            return Ok(true);
        }
        let (endpoint, to) = self.provider()?;
        // SAFETY: the caller keeps the local segments valid until the completion.
        unsafe { endpoint.transfer(to, write, local, remote, key, token) }
    }

    fn atomic_limit(&mut self, (kind, primitive): (AtomicKind, Primitive)) -> Option<usize> {
        self.endpoint()?.0.atomic_limit(primitive, kind)
    }

    fn atomic(
        &mut self,
        (kind, primitive): (AtomicKind, Primitive),
        buffer: Buffer,
        remote: &[RemoteSegment],
        key: u64,
        slot: usize,
    ) -> Result<bool> {
        let token = self.token(slot);
        let (endpoint, to) = self.provider()?;
        let returned = endpoint.atomic(to, kind, primitive, buffer, remote, key, token)?;
        Ok(returned.map(|buffer| endpoint.recycle(buffer)).is_none())
    }
}

//! The I/O under an endpoint: its rings and its fabric port, behind the protocol's outlet.

use std::collections::VecDeque;

use sateen_datatype::Primitive;

use crate::buffer::{Buffer, Pool};
use crate::counters::{LiveCounters, Tally};
use crate::fabric::{
    Address, AtomicKind, Local, LocalSegment, MAX_SEGMENTS, Port, Registration, RemoteSegment,
};
use crate::log::log;
use crate::node::{Approach, Directory, KERNEL_COPY_BYTES};
use crate::operation::Link;
use crate::protocol::{Offload, Origin, Outlet};
use crate::shared::{Opening, RingPair};
use crate::{Error, Result, refuse};

/// The most bytes in one write or read, where only their completions show that a link still works.
const MAX_OPERATION_BYTES: usize = 4 << 20;

/// Where a channel's messages go.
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

pub(super) struct RingLink {
    pub(super) pair: RingPair,
    rank: usize,
    /// Messages that found the ring full.
    backlog: VecDeque<Buffer>,
}

/// A notice on this rank's board whose rings are not open yet.
struct Notice {
    index: usize,
    offer: Option<Offer>,
    /// Of the last try that came to an end.
    failure: Option<Error>,
}

impl Notice {
    fn new(index: usize) -> Self {
        Self { index, offer: None, failure: None }
    }
}

/// Rings that a peer has offered, while its files are on their way.
struct Offer {
    rings: Opening,
    /// A reply rings the peer's doorbell.
    approach: Option<Approach>,
}

impl Offer {
    fn is_ready(&mut self) -> bool {
        self.rings.is_ready() & self.approach.as_mut().is_none_or(Approach::is_ready)
    }

    fn accept(self, directory: &Directory, rank: usize) -> Result<RingLink> {
        if let Some(approach) = self.approach {
            directory.finish_approach(rank, approach)?;
        }
        let pair = RingPair::open(self.rings, directory.sizes.message)?;
        Ok(RingLink { pair, rank, backlog: VecDeque::new() })
    }
}

#[derive(Default)]
pub(super) struct Links {
    pub(super) port: Option<Port>,
    pub(super) rings: Vec<RingLink>,
    /// The tokens of the kernel's copies, which are done and have yet to be reported.
    pub(super) copied: VecDeque<u64>,
    pool: Pool,
    /// How many of the board's notices have been looked at, and those that are not open yet.
    notices_seen: usize,
    notices_unready: Vec<Notice>,
    /// Why the last try to open a living peer's rings failed.
    pub(super) unopened: Option<Error>,
}

impl Links {
    pub(super) fn new(port: Option<Port>) -> Self {
        Self { port, ..Self::default() }
    }

    /// The port, opened on first use.
    pub(super) fn port(&mut self, directory: &Directory) -> Result<&mut Port> {
        Ok(match &mut self.port {
            Some(port) => port,
            closed => closed.insert(Port::open(directory.provider()?, directory.sizes.longest)?),
        })
    }

    /// Opens the way to `rank`. Returns it with the name that replies go to.
    pub(super) fn connect(
        &mut self,
        directory: &Directory,
        rank: usize,
        link: Link,
    ) -> Result<(Route, Vec<u8>)> {
        if link == Link::Fabric {
            let port = self.port(directory)?;
            let address = port.connect(directory.fabric_name(rank)?)?;
            return Ok((Route::Fabric(address), port.name().to_vec()));
        }
        let pair = RingPair::create(directory.sizes.message)?;
        directory.offer_rings(rank, pair.handle())?;
        self.rings.push(RingLink { pair, rank, backlog: VecDeque::new() });
        Ok((Route::Ring(self.rings.len() - 1), Vec::new()))
    }

    /// Whether peers have offered rings that are not open yet.
    #[inline]
    pub(super) fn has_offers(&self, directory: &Directory) -> bool {
        directory.board.notices() != self.notices_seen || !self.notices_unready.is_empty()
    }

    /// Opens the rings that peers have offered, without waiting for any peer. A failure leaves the
    /// offer for another try.
    pub(super) fn accept_offers(&mut self, directory: &Directory) {
        let notices = directory.board.notices();
        self.notices_unready.extend((self.notices_seen..notices).map(Notice::new));
        self.notices_seen = notices;
        self.notices_unready.retain_mut(|notice| {
            let Some((rank, handle)) = directory.board.notice(notice.index) else { return true };
            let begin = || Offer { rings: (&handle).into(), approach: directory.approach(rank) };
            notice.offer.get_or_insert_with(begin);
            match notice.offer.take_if(Offer::is_ready).map(|it| it.accept(directory, rank)) {
                Some(Ok(ring)) => {
                    self.rings.push(ring);
                    return false;
                }
                Some(Err(error)) => {
                    log!(info, rank, %error, "cannot open a peer's rings");
                    notice.failure = Some(error);
                }
                None => {}
            }
            directory.check_alive(rank).is_ok()
        });
        self.unopened = self.notices_unready.iter().find_map(|notice| notice.failure.clone());
    }

    /// Moves a ring's backlog into it as far as it fits. Returns whether anything moved.
    #[inline]
    pub(super) fn drain_backlog(&mut self, index: usize, directory: &Directory) -> bool {
        let (ring, mut moved) = (&mut self.rings[index], false);
        while ring.backlog.front().is_some_and(|message| ring.pair.push(message)) {
            ring.backlog.pop_front().into_iter().for_each(|message| self.pool.give(message));
            moved = true;
        }
        if moved && ring.pair.reader_needs_waking() {
            directory.ring_doorbell(ring.rank);
        }
        moved
    }

    /// Whether messages wait for room, which no event announces.
    pub(super) fn has_backlog(&self) -> bool {
        self.rings.iter().any(|ring| !ring.backlog.is_empty())
            || self.port.as_ref().is_some_and(Port::has_backlog)
    }

    /// Whether there is work that no event announces.
    pub(super) fn needs_polling(&self) -> bool {
        self.has_backlog() || self.port.as_ref().is_some_and(Port::needs_polling)
    }

    /// Whether messages along `route` still need this process to move them.
    pub(super) fn is_sending(&mut self, route: Route) -> bool {
        match (route, &mut self.port) {
            (Route::Ring(index), _) => !self.rings[index].backlog.is_empty(),
            (Route::Fabric(address), Some(port)) => port.is_sending_to(address),
            _ => false,
        }
    }

    /// Drops what waits to go along `route`, whose peer is dead. Returns whether the provider still
    /// holds one of its messages.
    pub(super) fn abandon(&mut self, route: Route) -> bool {
        match (route, &mut self.port) {
            (Route::Ring(index), _) => self.rings[index].backlog.clear(),
            (Route::Fabric(address), Some(port)) => return port.abandon(address),
            _ => {}
        }
        false
    }
}

/// One channel's view of the links.
pub(crate) struct Way<'a> {
    pub(super) links: &'a mut Links,
    pub(super) route: Route,
    /// The channel's index, which tells its provider operations from other channels'.
    pub(super) channel: usize,
    pub(super) directory: &'a Directory,
    pub(super) counters: &'a LiveCounters,
}

/// The channel and slot that a provider operation's token stands for.
pub(super) fn split_token(token: u64) -> (usize, usize) {
    (token as usize / Origin::SLOTS, token as usize % Origin::SLOTS)
}

impl Way<'_> {
    fn token(&self, slot: usize) -> u64 {
        (self.channel * Origin::SLOTS + slot) as u64
    }

    fn port(&mut self) -> Option<(&mut Port, Address)> {
        let address = self.route.address()?;
        Some((self.links.port.as_mut()?, address))
    }

    fn provider(&mut self) -> Result<(&mut Port, Address)> {
        let Some(found) = self.port() else { refuse!(Closed, "the fabric endpoint is closed") };
        Ok(found)
    }
}

impl Outlet for Way<'_> {
    fn buffer(&mut self, capacity: usize) -> Result<Buffer> {
        match self.port() {
            Some((port, _)) => port.buffer(capacity),
            None => self.links.pool.take(capacity),
        }
    }

    fn recycle(&mut self, buffer: Buffer) {
        if let Some((port, _)) = self.port() {
            port.recycle(buffer);
        }
    }

    fn send(&mut self, message: Buffer) {
        self.count(Tally::Messages);
        if let Route::Ring(index) = self.route {
            self.links.rings[index].backlog.push_back(message);
            self.links.drain_backlog(index, self.directory);
        } else if let Some((port, address)) = self.port() {
            port.send(address, message);
        }
    }

    fn count(&self, tally: Tally) {
        self.counters.count(tally);
    }
}

impl Offload for Way<'_> {
    fn limits(&self) -> (usize, usize, usize) {
        if let Route::Ring(_) = self.route {
            return (MAX_SEGMENTS, MAX_SEGMENTS, KERNEL_COPY_BYTES);
        }
        self.links.port.as_ref().map_or((1, 1, usize::MAX), |port| {
            let limits = port.limits();
            let most = if port.is_stream() { usize::MAX } else { MAX_OPERATION_BYTES };
            (limits.local_segments, limits.remote_segments, limits.message_bytes.min(most))
        })
    }

    fn splits_read(&self, first: RemoteSegment) -> bool {
        matches!(self.route, Route::Fabric(_))
            && self.links.port.as_ref().is_some_and(|port| port.splits_read(first))
    }

    fn is_socket(&self) -> bool {
        matches!(self.route, Route::Fabric(_))
            && self.links.port.as_ref().is_some_and(Port::takes_tails)
    }

    unsafe fn send_with_tail(&mut self, message: Buffer, tail: LocalSegment, slot: usize) {
        self.count(Tally::Messages);
        let token = self.token(slot);
        if let Some((port, to)) = self.port() {
            // SAFETY: the port takes tails, and the caller keeps this one until the completion.
            unsafe { port.send_with_tail(to, message, tail, token) }
        }
    }

    unsafe fn register(&mut self, span: LocalSegment, write: bool) -> Result<Registration> {
        // SAFETY: as the caller promises.
        self.port()
            .map_or(Ok(Registration::NONE), |(port, _)| unsafe { port.register(span, write) })
    }

    fn deregister(&mut self, registration: Registration) {
        if let Some((port, _)) = self.port() {
            port.deregister(registration);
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
            // SAFETY: the caller vouches for the local segments, and the origin has checked the bounds.
            unsafe { self.directory.kernel_copy(rank, write, (local, remote)) }?;
            self.links.copied.push_back(token);
            return Ok(true);
        }
        let (port, to) = self.provider()?;
        // SAFETY: the caller keeps the local segments valid until the completion.
        unsafe { port.transfer(to, write, local, remote, key, token) }
    }

    fn atomic_limit(&mut self, (kind, primitive): (AtomicKind, Primitive)) -> Option<usize> {
        self.port()?.0.atomic_limit(primitive, kind)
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
        let (port, to) = self.provider()?;
        let returned = port.atomic(to, kind, primitive, buffer, remote, key, token)?;
        Ok(returned.map(|buffer| port.recycle(buffer)).is_none())
    }
}

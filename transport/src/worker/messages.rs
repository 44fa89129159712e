//! The primary worker's channels, as the links of its matcher. A route is a channel's index.

use rustc_hash::FxHashMap;

use super::links::{ChannelIo, Links, Route};
use super::{Channel, WorkerState};
use crate::counters::{Counter, LiveCounters};
use crate::fabric::RemoteRegistrationId;
use crate::message::{self, Data, Destination, EAGER_BYTES, Emitted, Fragment, Matcher, Offer};
use crate::peers::PeerTable;
use crate::protocol::{Initiator, RmaProvider};
use crate::{Error, ErrorKind, Result, Segment};

/// The registrations of the messages on offer, by region.
pub(super) type Offered = FxHashMap<u64, RemoteRegistrationId>;

/// What carries a rank's messages.
pub struct MessageLinks<'a> {
    pub(super) channels: &'a mut [Channel],
    pub(super) links: &'a mut Links,
    busy: &'a mut Vec<usize>,
    pub(super) regions: &'a mut FxHashMap<u64, Segment>,
    pub(super) offered: &'a mut Offered,
    pub(super) peer_table: &'a PeerTable,
    pub(super) counters: &'a LiveCounters,
}

impl WorkerState {
    #[inline]
    pub(crate) fn messages(&mut self) -> (&mut Matcher, MessageLinks<'_>) {
        let Self { channels, links, busy, target_state, offered, peer_table, counters, .. } = self;
        let regions = &mut target_state.regions;
        let links = MessageLinks { channels, links, busy, regions, offered, peer_table, counters };
        (&mut target_state.matcher, links)
    }

    /// Gives the matcher a turn. Returns whether anything happened.
    #[inline]
    pub(super) fn advance_messages(&mut self) -> bool {
        let (matcher, mut links) = self.messages();
        matcher.advance(&mut links)
    }

    /// Passes on what the last fragment has brought about for the whole rank.
    #[inline]
    pub(super) fn heed_matcher(&self) {
        if let Some(abort) = self.target_state.matcher.abort() {
            self.peer_table.aborted.get_or_init(|| abort);
        }
        if let Some(error) = self.target_state.matcher.loss() {
            self.peer_table.fail_self(error.clone());
        }
    }
}

impl MessageLinks<'_> {
    /// Lets `act` work on a channel's initiator and its I/O.
    #[inline]
    pub(super) fn with_initiator<T>(
        &mut self,
        index: usize,
        act: impl FnOnce(&mut Initiator, &mut ChannelIo<'_>) -> T,
    ) -> T {
        let Channel { initiator, route, .. } = &mut self.channels[index];
        let (links, peer_table, counters) = (&mut *self.links, self.peer_table, self.counters);
        let outcome = act(
            initiator,
            &mut ChannelIo { links, route: *route, channel: index, peer_table, counters },
        );
        if initiator.is_busy() && !self.busy.contains(&index) {
            self.busy.push(index);
        }
        outcome
    }

    /// # Safety
    /// As for [`message::Links::emit`].
    #[inline(never)]
    unsafe fn emit_in_packet(&mut self, route: usize, fragment: &Fragment) -> Result<Emitted> {
        let may_read_in_place = fragment.is_borrowed && message::Links::is_attentive(self, route);
        self.links.has_used_fabric = true;
        // SAFETY: as the caller promises.
        self.with_initiator(route, |initiator, io| unsafe {
            initiator.emit(fragment, may_read_in_place && io.is_socket(), io)
        })
        .map_err(|error| message::Links::give_up(self, error))
    }
}

impl message::Links for MessageLinks<'_> {
    #[inline]
    fn eager_bytes(&self, _: usize) -> usize {
        EAGER_BYTES
    }

    /// A rank with a progress thread never waits for a peer under manual progress to poll.
    #[inline]
    fn is_attentive(&self, route: usize) -> bool {
        self.peer_table.peers[self.channels[route].rank].has_thread
            || !self.peer_table.wants_thread()
    }

    #[inline]
    unsafe fn emit(&mut self, route: usize, fragment: &Fragment) -> Result<Emitted> {
        self.peer_table.check_serving()?;
        let Route::Ring(index) = self.channels[route].route else {
            // SAFETY: as the caller promises.
            return unsafe { self.emit_in_packet(route, fragment) };
        };
        // SAFETY: as the caller promises.
        let emitted = unsafe { self.links.rings[index].emit(fragment, self.peer_table) };
        self.counters.count_many(Counter::Messages, matches!(emitted, Emitted::Sent(..)).into());
        Ok(emitted)
    }

    /// After a local failure to send, this rank leaves the job: the receiver would otherwise wait for
    /// ever, since no message can reach it to say so.
    fn give_up(&mut self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::System | ErrorKind::Fabric => self.peer_table.fail_self(error),
            _ => error,
        }
    }

    #[inline]
    fn has_left(&mut self, route: usize) -> bool {
        if self.peer_table.wants_thread() {
            return true;
        }
        let Channel { initiator, route, .. } = &self.channels[route];
        route.address().is_none() || !self.links.is_sending(*route) || initiator.check().is_err()
    }

    #[inline]
    unsafe fn offer(
        &mut self,
        route: usize,
        data: Data,
        bytes: usize,
        is_mutual: bool,
    ) -> Option<Offer> {
        // SAFETY: as the caller promises.
        unsafe {
            match self.channels[route].route {
                _ if !self.is_attentive(route) => None,
                Route::Ring(ring) if is_mutual => self.offer_to_kernel(ring, data, bytes),
                Route::Fabric(_) => self.expose(data, bytes),
                _ => None,
            }
        }
    }

    fn withdraw(&mut self, id: u64) {
        self.conceal(id);
    }

    unsafe fn fetch(
        &mut self,
        route: usize,
        description: &[u8],
        destination: Destination,
        bytes: usize,
    ) -> Option<u64> {
        // SAFETY: as the caller promises.
        unsafe {
            match self.channels[route].route {
                Route::Ring(_) => {
                    self.copy_by_kernel(route, description, destination.run()?, bytes)
                }
                _ => self.start_get(route, description, destination.layout(bytes)?),
            }
        }
    }

    fn outcome(&mut self, route: usize, operation: u64) -> Option<Result<()>> {
        match self.channels[route].route {
            // The kernel's copy is finished as it starts.
            Route::Ring(_) => Some(Ok(())),
            _ => self.channels[route].initiator.outcome(operation),
        }
    }
}

//! A worker's rings: those that it has offered to ranks of its host, and those that they offer it.

use std::ops::{Index, IndexMut};

use super::ring_link::RingLink;
use crate::log::log;
use crate::peers::{PeerOpening, PeerTable};
use crate::shared::{FileHandle, Opening, RingPair};
use crate::{Error, Result};

/// A connect request on this rank's control block whose rings are not open yet.
struct PendingConnect {
    index: usize,
    request: Option<(usize, FileHandle)>,
    offer: Option<Offer>,
    /// Of the last try that came to an end.
    failure: Option<Error>,
}

/// Rings that a peer has offered, while its files are on their way.
struct Offer {
    rings: Opening,
    /// For the peer's slots and its doorbell.
    opening: Option<PeerOpening>,
}

impl Offer {
    fn is_ready(&mut self) -> bool {
        self.rings.is_ready() & self.opening.as_mut().is_none_or(PeerOpening::is_ready)
    }

    fn accept(self, peer_table: &PeerTable, rank: usize) -> Result<RingLink> {
        let control_block = peer_table.control_block_of(rank, self.opening)?;
        let pair = RingPair::open(self.rings, peer_table.ring_bytes)?;
        Ok(RingLink::new(pair, rank, control_block))
    }
}

/// An index names a ring until it is removed.
#[derive(Default)]
pub(super) struct Rings {
    /// Close together, since every turn of progress polls them all.
    pub(super) open: Vec<(usize, RingLink)>,
    /// By index: where the ring is in `open`.
    places: Vec<usize>,
    vacant: Vec<usize>,
    /// How many of the control block's connect requests have been seen, and those that are not open yet.
    requests_seen: usize,
    pending_connects: Vec<PendingConnect>,
    /// Why the last try to open a living peer's rings failed.
    pub(super) unopened: Option<Error>,
}

impl Rings {
    fn add(&mut self, ring: RingLink) -> usize {
        let index = self.vacant.pop().unwrap_or(self.places.len());
        self.places.resize(self.places.len().max(index + 1), 0);
        self.places[index] = self.open.len();
        self.open.push((index, ring));
        index
    }

    pub(super) fn remove(&mut self, index: usize) {
        let place = self.places[index];
        self.open.swap_remove(place);
        if let Some(&(moved, _)) = self.open.get(place) {
            self.places[moved] = place;
        }
        self.vacant.push(index);
    }

    #[inline]
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut RingLink> {
        self.open.iter_mut().map(|(_, ring)| ring)
    }

    /// Offers `rank` a new pair, and returns its index.
    pub(super) fn connect(&mut self, peer_table: &PeerTable, rank: usize) -> Result<usize> {
        let pair = RingPair::create(peer_table.ring_bytes)?;
        let control_block = peer_table.offer_rings(rank, pair.handle())?;
        Ok(self.add(RingLink::new(pair, rank, control_block)))
    }

    /// Whether peers have offered rings that are not open yet.
    #[inline]
    pub(super) fn has_offers(&self, peer_table: &PeerTable) -> bool {
        peer_table.control_block.connect_requests() != self.requests_seen
            || !self.pending_connects.is_empty()
    }

    /// Opens the rings that peers have offered, without waiting for any peer. A failure leaves the
    /// offer for another try.
    pub(super) fn accept_offers(&mut self, peer_table: &PeerTable) {
        let new = self.requests_seen..peer_table.control_block.connect_requests();
        self.requests_seen = new.end;
        let mut pending = std::mem::take(&mut self.pending_connects);
        pending.extend(new.map(|index| PendingConnect {
            index,
            request: None,
            offer: None,
            failure: None,
        }));
        pending.retain_mut(|connect| self.try_to_accept(connect, peer_table));
        self.unopened = pending.iter().find_map(|connect| connect.failure.clone());
        self.pending_connects = pending;
    }

    /// Returns whether it is still pending.
    fn try_to_accept(&mut self, connect: &mut PendingConnect, peer_table: &PeerTable) -> bool {
        let take = || peer_table.control_block.take_connect_request(connect.index);
        connect.request = connect.request.or_else(take);
        let Some((rank, handle)) = connect.request else { return true };
        let begin = || Offer { rings: (&handle).into(), opening: peer_table.opening(rank) };
        connect.offer.get_or_insert_with(begin);
        match connect.offer.take_if(Offer::is_ready).map(|it| it.accept(peer_table, rank)) {
            Some(Ok(ring)) => {
                self.add(ring);
                return false;
            }
            Some(Err(error)) => {
                log!(info, rank, %error, "cannot open a peer's rings");
                connect.failure = Some(error);
            }
            None => {}
        }
        peer_table.check_alive(rank).is_ok()
    }
}

impl Index<usize> for Rings {
    type Output = RingLink;

    #[inline]
    fn index(&self, index: usize) -> &RingLink {
        &self.open[self.places[index]].1
    }
}

impl IndexMut<usize> for Rings {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut RingLink {
        &mut self.open[self.places[index]].1
    }
}

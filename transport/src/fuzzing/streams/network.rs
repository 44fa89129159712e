//! Links that refuse, cut, delay and read late, as their choices say. A route is the peer's rank.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::Choose;
use crate::message::{
    Data, Destination, Emitted, Envelope, FRAGMENT_ALIGNMENT, Fragment, Kind, Links, Offer,
};
use crate::{Error, Result};

pub(super) enum Payload {
    Packed(Vec<u8>),
    /// Read only when it is delivered, which ends this operation.
    InPlace(Data, Range<usize>, u64),
}

pub(super) struct Network<'a> {
    pub(super) choose: Choose<'a>,
    /// By sender and receiver.
    pub(super) queues: BTreeMap<(usize, usize), VecDeque<(Envelope, Payload)>>,
    pub(super) offers: BTreeMap<u64, Data>,
    /// The offer that each is reading, its owner, where it goes, and its size.
    pub(super) fetches: BTreeMap<u64, (u64, usize, *mut u8, usize)>,
    pub(super) outcomes: BTreeMap<u64, Result<()>>,
    pub(super) dead: Option<usize>,
    pub(super) is_attentive: bool,
    pub(super) last_id: u64,
}

impl Network<'_> {
    pub(super) fn one_in(&mut self, odds: usize) -> bool {
        (self.choose)(odds) == odds - 1
    }

    /// Takes a link's oldest fragment off it.
    pub(super) fn take(&mut self, link: (usize, usize)) -> Option<(Envelope, Vec<u8>)> {
        let (envelope, payload) = self.queues.get_mut(&link)?.pop_front()?;
        Some(match payload {
            Payload::Packed(bytes) => (envelope, bytes),
            Payload::InPlace(data, bytes, operation) => {
                self.outcomes.insert(operation, Ok(()));
                // SAFETY: no buffer is freed before the end. One that was given back early is scribbled on.
                (envelope, unsafe { packed(data, bytes) })
            }
        })
    }

    /// Ends the oldest fetch, if there is one.
    pub(super) fn finish_fetch(&mut self) -> bool {
        let Some((operation, (offer, owner, to, bytes))) = self.fetches.pop_first() else {
            return false;
        };
        let outcome = match self.offers.get(&offer) {
            _ if self.dead == Some(owner) => Err(Error::peer_failed(owner, "it was killed")),
            Some(data) => {
                // SAFETY: as in `take`.
                unsafe { data.pack(0..bytes, to) };
                Ok(())
            }
            // Its owner has taken the receiver for dead.
            None if self.dead.is_some() => Ok(()),
            None => panic!("an offer was withdrawn under its fetch"),
        };
        self.outcomes.insert(operation, outcome);
        true
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

/// # Safety
/// As for [`Data::pack`].
unsafe fn packed(data: Data, bytes: Range<usize>) -> Vec<u8> {
    let mut packed = vec![0; bytes.len()];
    // SAFETY: as the caller promises.
    unsafe { data.pack(bytes, packed.as_mut_ptr()) };
    packed
}

/// The network as one rank sees it.
pub(super) struct Port<'a, 'b>(pub(super) usize, pub(super) &'a mut Network<'b>);

impl Links for Port<'_, '_> {
    fn eager_bytes(&self, _: usize) -> usize {
        4 * FRAGMENT_ALIGNMENT
    }

    fn is_attentive(&self, _: usize) -> bool {
        self.1.is_attentive
    }

    unsafe fn emit(&mut self, route: usize, fragment: &Fragment) -> Result<Emitted> {
        let (network, Range { start, end }) = (&mut *self.1, fragment.bytes.clone());
        let is_data = matches!(fragment.envelope.kind(), Some(Kind::Begin | Kind::More));
        if network.queues.entry((self.0, route)).or_default().len() >= 3 {
            return Ok(Emitted::Blocked);
        }
        if !fragment.is_cleared && end - start > FRAGMENT_ALIGNMENT && network.one_in(8) {
            return Ok(Emitted::Unheld);
        }
        let most = FRAGMENT_ALIGNMENT << (network.choose)(3);
        let bytes = start..if is_data { end.min(start + most) } else { end };
        let operation = (fragment.is_borrowed && network.one_in(4)).then(|| network.new_id());
        let payload = match operation {
            Some(operation) => Payload::InPlace(fragment.data, bytes.clone(), operation),
            // SAFETY: as the caller promises.
            None => Payload::Packed(unsafe { packed(fragment.data, bytes.clone()) }),
        };
        network.queues.entry((self.0, route)).or_default().push_back((fragment.envelope, payload));
        Ok(Emitted::Sent(bytes.len(), operation))
    }

    fn has_left(&mut self, _: usize) -> bool {
        true
    }

    unsafe fn offer(&mut self, _: usize, data: Data, bytes: usize, _: bool) -> Option<Offer> {
        let id = (bytes > 2 * FRAGMENT_ALIGNMENT && !self.1.one_in(4)).then(|| self.1.new_id())?;
        self.1.offers.insert(id, data);
        Some(Offer { id, description: bytemuck::bytes_of(&[id, bytes as u64]).to_vec() })
    }

    fn withdraw(&mut self, id: u64) {
        assert!(self.1.offers.remove(&id).is_some(), "an offer was withdrawn twice");
    }

    unsafe fn fetch(
        &mut self,
        route: usize,
        offer: &[u8],
        to: Destination,
        bytes: usize,
    ) -> Option<u64> {
        let [id, offered]: [u64; 2] = bytemuck::try_pod_read_unaligned(offer).ok()?;
        let Destination::Run(to) = to else { return None };
        let operation = (offered == bytes as u64 && !self.1.one_in(4)).then(|| self.1.new_id())?;
        self.1.fetches.insert(operation, (id, route, to, bytes));
        Some(operation)
    }

    fn outcome(&mut self, _: usize, operation: u64) -> Option<Result<()>> {
        self.1.outcomes.remove(&operation)
    }
}

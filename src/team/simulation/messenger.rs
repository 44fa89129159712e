//! The real matcher of a simulated rank, on links that count. A rank runs until it waits for a message.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::ops::ControlFlow::{Break, Continue};

use corosensei::Yielder;
use sateen_transport::message::{
    Data, Destination, EAGER_BYTES, Emitted, Envelope, Fragment, Links, Look, Matcher, Messenger,
    Offer, Patience, Stream, Tag,
};
use sateen_transport::{Error, Result, refuse};
use testkit::heap::uncounted;

use super::Cost;

pub(super) struct Travelling {
    sender: usize,
    envelope: Envelope,
    payload: Vec<u8>,
    steps: usize,
}

#[derive(Default)]
pub(super) struct Rank {
    pub(super) host: usize,
    pub(super) inbox: VecDeque<Travelling>,
    pub(super) cost: Cost,
    /// It dies instead of sending one more than so many messages.
    pub(super) lifetime: Option<usize>,
    pub(super) is_dead: bool,
    pub(super) has_ended: bool,
    pub(super) is_waiting: bool,
    /// Whether it takes messages in that it does not wait for, which would inflate its count of steps.
    pub(super) takes_any: bool,
    peers: BTreeSet<usize>,
    ids: u64,
}

pub(super) struct World {
    pub(super) ranks: Vec<Rank>,
    /// The last runs first, so that few ranks hold a large result at once.
    pub(super) runnable: Vec<usize>,
}

pub(crate) struct Simulated<'a> {
    pub(super) port: Port<'a>,
    pub(super) matcher: RefCell<Matcher>,
    pub(super) yielder: &'a Yielder<(), ()>,
}

/// A route is the peer's rank.
#[derive(Clone, Copy)]
pub(crate) struct Port<'a>(pub(super) usize, pub(super) &'a RefCell<World>);

impl Links for Port<'_> {
    fn eager_bytes(&self, _: usize) -> usize {
        EAGER_BYTES
    }

    fn is_attentive(&self, _: usize) -> bool {
        true
    }

    unsafe fn emit(&mut self, to: usize, fragment: &Fragment) -> Result<Emitted> {
        let (World { ranks, runnable }, bytes) = (&mut *self.1.borrow_mut(), fragment.bytes.len());
        uncounted(|| {
            let Rank { cost, peers, lifetime, is_dead, .. } = &mut ranks[self.0];
            if *lifetime == Some(cost.messages) {
                *is_dead = true;
                let waiting =
                    (0..ranks.len()).filter(|&rank| std::mem::take(&mut ranks[rank].is_waiting));
                return runnable.extend(waiting);
            }
            peers.insert(to);
            (cost.messages, cost.peers, cost.bytes_sent) =
                (cost.messages + 1, peers.len(), cost.bytes_sent + bytes);
            let (mut payload, steps) = (vec![0; bytes], cost.steps + 1);
            // SAFETY: as the caller promises.
            unsafe { fragment.data.pack(fragment.bytes.clone(), payload.as_mut_ptr()) };
            ranks[to].cost.bytes_received += bytes;
            ranks[to].inbox.push_back(Travelling {
                sender: self.0,
                envelope: fragment.envelope,
                payload,
                steps,
            });
            runnable.extend(std::mem::take(&mut ranks[to].is_waiting).then_some(to));
        });
        Ok(Emitted::Sent(bytes, None))
    }

    fn has_left(&mut self, _: usize) -> bool {
        true
    }

    unsafe fn offer(&mut self, _: usize, _: Data, _: usize, _: bool) -> Option<Offer> {
        None
    }

    fn withdraw(&mut self, _: u64) {}

    unsafe fn fetch(&mut self, _: usize, _: &[u8], _: Destination, _: usize) -> Option<u64> {
        None
    }

    fn outcome(&mut self, _: usize, _: u64) -> Option<Result<()>> {
        None
    }
}

impl Simulated<'_> {
    /// Takes in one fragment, from the `awaited` rank if it may choose.
    fn take_in(&self, awaited: usize) -> bool {
        let mut world = self.port.1.borrow_mut();
        let Rank { inbox, cost, takes_any, .. } = &mut world.ranks[self.port.0];
        let place = inbox.iter().position(|it| it.sender == awaited || *takes_any);
        let Some(Travelling { sender, envelope, payload, steps }) =
            place.and_then(|it| inbox.remove(it))
        else {
            *takes_any = false;
            return false;
        };
        cost.steps = cost.steps.max(steps);
        self.matcher.borrow_mut().arrive(sender, &envelope, &payload, || None);
        uncounted(|| drop(payload));
        true
    }

    fn is_dead(&self, rank: usize) -> bool {
        self.port.1.borrow().ranks[rank].is_dead
    }
}

impl<'w> Messenger for Simulated<'w> {
    type Links<'a> = Port<'w>;

    fn open(&self, tag: Tag, peer: usize) -> Result<Stream> {
        Ok(self.matcher.borrow_mut().open(tag, peer, peer))
    }

    fn with<T>(&self, act: impl FnOnce(&mut Matcher, &mut Port<'w>) -> T) -> T {
        act(&mut self.matcher.borrow_mut(), &mut { self.port })
    }

    fn watch(&self, stream: Stream) {
        if self.is_dead(stream.peer()) {
            self.with(|matcher, _| {
                matcher.fail(stream.peer(), &Error::peer_failed(stream.peer(), "it was killed"))
            });
        }
    }

    fn wait<T>(
        &self,
        _: &dyn Display,
        patience: Patience,
        mut look: impl FnMut(&mut Matcher, &mut Port<'w>) -> Look<T>,
    ) -> Result<T> {
        loop {
            let looked = self.with(&mut look);
            while self.is_dead(self.port.0) {
                uncounted(|| self.yielder.suspend(()));
            }
            let stream = match looked {
                Break(value) => return Ok(value),
                Continue(stream) => stream,
            };
            if self.take_in(stream.peer()) | self.with(|matcher, port| matcher.advance(port)) {
                continue;
            }
            if self.is_dead(stream.peer()) {
                self.watch(stream);
            } else if matches!(patience, Patience::For(_))
                && self.port.1.borrow().ranks[stream.peer()].has_ended
            {
                refuse!(TimedOut, "the peer has returned");
            } else {
                self.port.1.borrow_mut().ranks[self.port.0].is_waiting = true;
                uncounted(|| self.yielder.suspend(()));
            }
        }
    }

    fn check_open(&self) -> Result<()> {
        match &self.port.1.borrow().ranks[self.port.0] {
            Rank { is_dead: false, has_ended: false, .. } => Ok(()),
            _ => refuse!(Closed, "the rank has ended"),
        }
    }

    fn unique_id(&self) -> u64 {
        let ids = &mut self.port.1.borrow_mut().ranks[self.port.0].ids;
        *ids += 1;
        (self.port.0 as u64) << 40 | *ids
    }

    fn shares_memory_with(&self, rank: usize) -> bool {
        let ranks = &self.port.1.borrow().ranks;
        ranks[rank].host == ranks[self.port.0].host
    }
}

//! Messages between simulated ranks. A rank runs until it waits for one.

use std::cell::RefCell;
use std::collections::BTreeSet;

use corosensei::Yielder;
use sateen_transport::{Error, Message, MessageHeader, Result};

use testkit::heap::uncounted;

use super::{Cost, RANKS_PER_HOST};
use crate::team::Messenger;

pub(super) struct Travelling {
    sender: usize,
    tag_and_header: (u64, MessageHeader),
    body: Vec<u8>,
    steps: usize,
}

#[derive(Default)]
pub(super) struct Rank {
    pub(super) unexpected: Vec<Travelling>,
    pub(super) cost: Cost,
    /// It dies instead of sending one more than so many messages.
    pub(super) lifetime: Option<usize>,
    pub(super) dead: bool,
    waiting: bool,
    peers: BTreeSet<usize>,
    ids: u64,
}

pub(super) struct World {
    pub(super) ranks: Vec<Rank>,
    /// The last runs first, so that few ranks hold a large result at once.
    pub(super) runnable: Vec<usize>,
}

pub(crate) struct Simulated<'a> {
    pub(super) rank: usize,
    pub(super) world: &'a RefCell<World>,
    pub(super) yielder: &'a Yielder<(), ()>,
}

impl Simulated<'_> {
    fn take(&self, wanted: impl Fn(&Travelling) -> bool) -> Option<Message> {
        let Rank { unexpected, cost, .. } = &mut self.world.borrow_mut().ranks[self.rank];
        let Travelling { sender, tag_and_header, body: bytes, steps } =
            unexpected.remove(unexpected.iter().position(wanted)?);
        cost.steps = cost.steps.max(steps);
        let message = Message::copy_of(sender, tag_and_header.1, &bytes).unwrap();
        uncounted(|| drop(bytes));
        Some(message)
    }

    fn die_if_due(&self) {
        let mut world = self.world.borrow_mut();
        let World { ranks, runnable } = &mut *world;
        if ranks[self.rank].lifetime == Some(ranks[self.rank].cost.messages) {
            ranks[self.rank].dead = true;
            runnable
                .extend((0..ranks.len()).filter(|&rank| std::mem::take(&mut ranks[rank].waiting)));
            drop(world);
            self.yielder.suspend(());
        }
    }

    fn check_alive(&self, rank: usize) -> Result<()> {
        match self.world.borrow().ranks[rank].dead {
            true => Err(Error::peer_failed(rank, "it was killed")),
            false => Ok(()),
        }
    }
}

impl Messenger for Simulated<'_> {
    fn send(
        &self,
        to: usize,
        tag_and_header: (u64, MessageHeader),
        body: &[u8],
        _: bool,
    ) -> Result<()> {
        self.die_if_due();
        let World { ranks, runnable } = &mut *self.world.borrow_mut();
        uncounted(|| {
            let Rank { cost, peers, .. } = &mut ranks[self.rank];
            peers.insert(to);
            (cost.messages, cost.peers) = (cost.messages + 1, peers.len());
            cost.bytes_sent += body.len();
            let steps = cost.steps + 1;
            ranks[to].unexpected.push(Travelling {
                sender: self.rank,
                tag_and_header,
                body: body.into(),
                steps,
            });
            runnable.extend(std::mem::take(&mut ranks[to].waiting).then_some(to));
        });
        Ok(())
    }

    fn receive(&self, from: usize, tag: u64, _: &dyn std::fmt::Display) -> Result<Message> {
        loop {
            if let Some(message) =
                self.take(|message| (message.sender, message.tag_and_header.0) == (from, tag))
            {
                return Ok(message);
            }
            self.check_alive(from)?;
            self.world.borrow_mut().ranks[self.rank].waiting = true;
            uncounted(|| self.yielder.suspend(()));
        }
    }

    fn recycle(&self, _: Message) {}

    fn flush_messages_local(&self, _: usize) -> Result<()> {
        Ok(())
    }

    /// A message is in the receiver's queue as soon as it is sent.
    fn flush_messages(&self, to: usize) -> Result<()> {
        self.check_alive(to)
    }

    fn drain_messages(&self, tag: u64) -> Vec<Message> {
        let next = || self.take(|message| message.tag_and_header.0 == tag);
        let mut messages: Vec<Message> = std::iter::from_fn(next).collect();
        messages.sort_by_key(|message| message.sender);
        messages
    }

    fn check_open(&self) -> Result<()> {
        Ok(())
    }

    fn unique_id(&self) -> u64 {
        let ids = &mut self.world.borrow_mut().ranks[self.rank].ids;
        *ids += 1;
        (self.rank as u64) << 40 | *ids
    }

    fn shares_memory_with(&self, rank: usize) -> bool {
        rank / RANKS_PER_HOST == self.rank / RANKS_PER_HOST
    }

    fn attribute_error(&self, _: usize, error: Error) -> Error {
        error
    }
}

//! A team's members and the messages between them: all that collectives and set-up need, so that the
//! same code runs over a runtime and over thousands of simulated ranks.

use std::fmt::Display;
use std::sync::{Arc, Mutex, OnceLock};

use sateen_transport::{Error, Message, MessageHeader, Result, Runtime, refuse};

use super::schedule::{Placement, Step};

/// Set in the tags by which ranks meet that have no team yet, and in no unique id.
pub(super) const FOUNDING: u64 = 1 << 63;

/// The methods of [`Runtime`] that collectives and set-up use. Ranks are world ranks.
pub(crate) trait Messenger {
    fn send(
        &self,
        to: usize,
        tag_and_header: (u64, MessageHeader),
        body: &[u8],
        confirmed: bool,
    ) -> Result<()>;
    fn receive(&self, from: usize, tag: u64, call: &dyn Display) -> Result<Message>;
    fn recycle(&self, message: Message);
    fn flush_messages_local(&self, to: usize) -> Result<()>;
    fn flush_messages(&self, to: usize) -> Result<()>;
    fn drain_messages(&self, tag: u64) -> Vec<Message>;
    fn check_open(&self) -> Result<()>;
    fn unique_id(&self) -> u64;
    fn shares_memory_with(&self, rank: usize) -> bool;
    fn attribute_error(&self, rank: usize, error: Error) -> Error;
    fn count_collective(&self, _bytes: usize) {}
    fn confirm_death(&self, _: &Error) {}
}

impl Messenger for Arc<Runtime> {
    fn send(
        &self,
        to: usize,
        tag_and_header: (u64, MessageHeader),
        body: &[u8],
        confirmed: bool,
    ) -> Result<()> {
        Runtime::send(self, to, tag_and_header, body, confirmed)
    }

    fn receive(&self, from: usize, tag: u64, call: &dyn Display) -> Result<Message> {
        Runtime::receive(self, from, tag, call)
    }

    fn recycle(&self, message: Message) {
        Runtime::recycle(self, message);
    }

    fn flush_messages_local(&self, to: usize) -> Result<()> {
        Runtime::flush_messages_local(self, to)
    }

    fn flush_messages(&self, to: usize) -> Result<()> {
        Runtime::flush_messages(self, to)
    }

    fn drain_messages(&self, tag: u64) -> Vec<Message> {
        Runtime::drain_messages(self, tag)
    }

    fn check_open(&self) -> Result<()> {
        Runtime::check_open(self)
    }

    fn unique_id(&self) -> u64 {
        Runtime::unique_id(self)
    }

    fn shares_memory_with(&self, rank: usize) -> bool {
        Runtime::shares_memory_with(self, rank)
    }

    fn attribute_error(&self, rank: usize, error: Error) -> Error {
        Runtime::attribute_error(self, rank, error)
    }

    fn count_collective(&self, bytes: usize) {
        Runtime::count_collective(self, bytes);
    }

    fn confirm_death(&self, error: &Error) {
        Runtime::confirm_death(self, error);
    }
}

pub(crate) struct RankGroup<P: Messenger = Arc<Runtime>> {
    pub(crate) runtime: P,
    /// The tag of its collectives' messages.
    pub(crate) tag: u64,
    /// By team rank.
    pub(crate) world_ranks: Arc<[usize]>,
    pub(crate) rank: usize,
    /// The members on this rank's host, ascending.
    pub(crate) on_host: Vec<usize>,
    /// What this rank does in every collective. Locked for the length of one.
    pub(super) schedule: Mutex<Vec<Step>>,
    /// The death of a member, once a collective has met it.
    pub(super) death: OnceLock<Error>,
}

impl RankGroup {
    pub(super) fn of_runtime(
        runtime: &Arc<Runtime>,
        tag: u64,
        world_ranks: Arc<[usize]>,
        rank: usize,
    ) -> Self {
        let placement = Placement::new(world_ranks.iter().map(|&rank| runtime.place(rank).host));
        Self::new(Arc::clone(runtime), tag, (world_ranks, &placement), rank)
    }
}

impl<P: Messenger> RankGroup<P> {
    pub(super) fn new(
        runtime: P,
        tag: u64,
        (world_ranks, placement): (Arc<[usize]>, &Placement),
        rank: usize,
    ) -> Self {
        let (on_host, schedule) = (placement.on_host(rank).to_vec(), placement.steps(rank).into());
        Self { runtime, tag, world_ranks, rank, on_host, schedule, death: OnceLock::new() }
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.world_ranks.len()
    }

    pub(crate) fn world_rank(&self, rank: usize) -> Result<usize> {
        match self.world_ranks.get(rank) {
            Some(&world_rank) => Ok(world_rank),
            None => refuse!(Rank, "there is no rank {rank} in a team of {}", self.size()),
        }
    }

    /// Sends three words and a body to some other members, and returns what others sent here, with
    /// their ranks. Collective; the tag is free again after the next collective.
    pub(crate) fn sparse_exchange<'a>(
        &self,
        tag: u64,
        mut messages: impl Iterator<Item = (usize, [u64; 3], &'a [u8])>,
    ) -> Result<Vec<(usize, [u64; 3], Message)>> {
        let (runtime, mut told) = (&self.runtime, Vec::new());
        let posted = messages.try_for_each(|(rank, [a, b, c], body)| {
            let peer = self.world_rank(rank)?;
            told.push(peer);
            runtime.send(peer, (tag, [a, b, c, self.rank as u64]), body, true)
        });
        let delivered =
            told.iter().fold(posted, |so_far, &peer| so_far.and(runtime.flush_messages(peer)));
        let all_delivered = self.all_succeed(delivered);
        let messages = runtime.drain_messages(tag).into_iter().filter_map(|message| {
            let [words @ .., sender] = message.header;
            let sender = sender as usize;
            (self.world_ranks.get(sender) == Some(&message.sender))
                .then_some((sender, words, message))
        });
        all_delivered.map(|()| messages.collect())
    }
}

impl<P: Messenger> Drop for RankGroup<P> {
    fn drop(&mut self) {
        // A message with a founding tag may belong to the next team that uses it.
        if self.tag & FOUNDING == 0 {
            self.runtime.drain_messages(self.tag);
        }
    }
}

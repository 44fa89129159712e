//! A caller on one context, with its channel to one rank.

mod calls;
mod checks;

use std::collections::VecDeque;
use std::ops::Range;

use super::audit::identity;
use super::model::Model;
use super::network::{Event, Network};
use super::program::SimulatedCall;
use super::rank::WINDOWS;
use crate::message::{Matcher, Stream};
use crate::protocol::{Initiator, Responder};

struct Started {
    call: SimulatedCall,
    operation_id: u64,
    /// Whether the caller asks for its outcome. If not, only a flush tells of it.
    tracked: bool,
}

struct Flush {
    end: u64,
    packet: Option<u64>,
    /// The model, and the number of messages up to the last confirmed one, when it began.
    due: (Vec<u64>, usize),
}

pub(super) struct Channel {
    /// Its place in the network, and the tag of its messages.
    index: usize,
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) initiator: Initiator,
    pub(super) responder: Responder,
    pub(super) model: Model,
    /// Whether an end is dead, the link is cut, or the channel has broken for lack of memory.
    pub(super) severed: bool,
    /// Whether an allocation may have failed.
    pub(super) starved: bool,
    /// Whether the caller waits for all its operations and flushes before its next call.
    waiting: bool,
    calls_left: usize,
    /// In relaxed order, the words of each window that were named since the last fence.
    unfenced: Option<[Vec<Range<usize>>; WINDOWS.len()]>,
    unfinished: Vec<Started>,
    finished: Vec<SimulatedCall>,
    flushes: VecDeque<Flush>,
    /// The id of an operation whose refusal a flush must report.
    unreported: Option<u64>,
    refusals_expected: bool,
    /// The sizes of the messages sent.
    messages: Vec<usize>,
    sender: Matcher,
    /// At the sender, and at the target once a packet has come.
    streams: (Stream, Option<Stream>),
    /// The bodies of the messages that are not sent yet, and whether each is confirmed.
    unsent: VecDeque<(Vec<u8>, bool)>,
    /// The others, scribbled on.
    sent: Vec<Vec<u8>>,
    messages_confirmed: usize,
    messages_read: usize,
    /// Where the next one goes, once it is posted.
    #[allow(clippy::box_collection, reason = "its receive points at the vector")]
    posted: Option<Box<Vec<u8>>>,
}

impl Channel {
    pub(super) fn new(
        index: usize,
        (from, to): (usize, usize),
        area: Range<usize>,
        calls: usize,
        network: &mut Network,
    ) -> Self {
        network.schedule(index, Event::Turn);
        let mut sender = Matcher::default();
        Self {
            streams: (sender.open((index as u64).into(), to, 0), None),
            sender,
            index,
            from,
            to,
            initiator: Initiator::new(identity(from, index, to), b"name", to, network.sizes),
            responder: Responder::new(identity(to, 0, from), network.sizes),
            model: Model::new(area),
            severed: false,
            starved: false,
            waiting: false,
            calls_left: calls,
            unfenced: network.rng.one_in(4).then(Default::default),
            unfinished: Vec::new(),
            finished: Vec::new(),
            flushes: VecDeque::new(),
            unreported: None,
            refusals_expected: false,
            messages: Vec::new(),
            unsent: VecDeque::new(),
            sent: Vec::new(),
            messages_confirmed: 0,
            messages_read: 0,
            posted: None,
        }
    }

    /// Every call, finished or not.
    pub(super) fn calls(&self) -> impl Iterator<Item = &SimulatedCall> {
        self.finished.iter().chain(self.unfinished.iter().map(|started| &started.call))
    }
}

fn message_body(number: usize, bytes: usize) -> Vec<u8> {
    (0..bytes).map(|index| (1 + number + index + index / 256) as u8).collect()
}

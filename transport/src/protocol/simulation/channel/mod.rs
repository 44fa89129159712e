//! A caller on one context, with its channel to one rank.

mod calls;
mod checks;

use std::collections::VecDeque;
use std::ops::Range;

use super::audit::SECRET;
use super::model::Model;
use super::network::{Event, Network};
use super::program::Call;
use super::rank::WINDOWS;
use crate::protocol::{Identity, Origin, Session};

struct Started {
    call: Call,
    ticket: u64,
    /// Whether the caller asks for its outcome. If not, only a flush tells of it.
    tracked: bool,
}

struct Flush {
    end: u64,
    message: Option<u64>,
    /// The model, and the number of letters up to the last confirmed one, when it began.
    due: (Vec<u64>, usize),
}

pub(super) struct Channel {
    /// Its place in the network, and the tag of its letters.
    index: usize,
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) origin: Origin,
    pub(super) session: Session,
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
    finished: Vec<Call>,
    flushes: VecDeque<Flush>,
    /// The ticket of an operation whose refusal a flush must report.
    unreported: Option<u64>,
    refusals_expected: bool,
    /// The sizes of the letters sent.
    letters: Vec<usize>,
    /// The bodies that were lent, each with its ticket until it is free again.
    lent: Vec<(Option<u64>, Vec<u8>)>,
    letters_confirmed: usize,
    letters_read: usize,
    /// Of the next letter, which may come in pieces.
    bytes_read: usize,
}

impl Channel {
    pub(super) fn new(
        index: usize,
        (from, to): (usize, usize),
        area: Range<usize>,
        calls: usize,
        network: &mut Network,
    ) -> Self {
        let identity =
            |rank: usize, context| Identity { secret: SECRET, rank: rank as u32, context };
        network.schedule(index, Event::Turn);
        Self {
            index,
            from,
            to,
            origin: Origin::new(identity(from, index as u32), b"name", to, network.sizes),
            session: Session::new(identity(to, 0), network.sizes),
            model: Model::new(area),
            severed: false,
            starved: false,
            waiting: false,
            calls_left: calls,
            unfenced: network.dice.one_in(4).then(Default::default),
            unfinished: Vec::new(),
            finished: Vec::new(),
            flushes: VecDeque::new(),
            unreported: None,
            refusals_expected: false,
            letters: Vec::new(),
            lent: Vec::new(),
            letters_confirmed: 0,
            letters_read: 0,
            bytes_read: 0,
        }
    }

    /// Every call, finished or not.
    pub(super) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.finished.iter().chain(self.unfinished.iter().map(|started| &started.call))
    }
}

fn letter_body(number: usize, bytes: usize) -> Vec<u8> {
    (0..bytes).map(|index| (1 + number + index + index / 256) as u8).collect()
}

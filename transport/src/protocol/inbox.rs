//! Letters: two-sided messages for collectives and forests, kept until their reader asks.
//!
//! The inbox takes whatever arrives. Its users bound it, by sending only after hearing back.

use std::collections::{HashMap, VecDeque};

use crate::buffer::{Buffer, Pool};

/// Four words that travel ahead of a letter's body.
pub type Envelope = [u64; 4];

/// A letter that has arrived whole.
pub struct Letter {
    /// The sender's world rank.
    pub sender: usize,
    /// The sender's four words.
    pub envelope: Envelope,
    /// The packed data.
    pub body: Buffer,
}

#[derive(Default)]
pub(crate) struct Inbox {
    /// By tag and sender, oldest first. Empty queues stay, so that steady use allocates nothing.
    queues: HashMap<(u64, usize), VecDeque<Letter>>,
    pub(crate) pool: Pool,
}

impl Inbox {
    pub(super) fn deliver(&mut self, tag: u64, letter: Letter) {
        self.queues.entry((tag, letter.sender)).or_default().push_back(letter);
    }

    pub(crate) fn take(&mut self, tag: u64, sender: usize) -> Option<Letter> {
        self.queues.get_mut(&(tag, sender))?.pop_front()
    }

    /// Takes every letter with `tag`, by ascending sender, and forgets the tag.
    pub(crate) fn drain(&mut self, tag: u64) -> Vec<Letter> {
        let mut letters: Vec<Letter> =
            self.queues.extract_if(|key, _| key.0 == tag).flat_map(|(_, queue)| queue).collect();
        letters.sort_by_key(|letter| letter.sender);
        letters
    }
}

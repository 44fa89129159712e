//! A ring of ranks, in which every rank acts on the next.

use sateen::{Forest, Op, Window};

use super::ledger::{Ledger, Paths, Subject};
use crate::report::Fallible;

/// One check in one ring.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    pub ledger: &'a Ledger<'a>,
    pub check: &'static str,
    pub previous: usize,
    pub me: usize,
    pub next: usize,
    /// One leaf, on the previous rank's one root.
    pub chain: &'a Forest,
}

impl Ring<'_> {
    /// Runs this rank's operations on the next, and tells which paths they took.
    pub fn act(&self, what: &str, work: impl FnOnce() -> sateen::Result<()>) -> Fallible<Paths> {
        Ok(self.ledger.act(self.outgoing(what), || Ok(work()?))?.1)
    }

    /// This rank's operation on the next.
    pub fn outgoing<'a>(&self, what: &'a str) -> Subject<'a> {
        Subject { check: self.check, what, pair: (self.me, self.next) }
    }

    /// The previous rank's operation on this one.
    pub fn incoming<'a>(&self, what: &'a str) -> Subject<'a> {
        Subject { check: self.check, what, pair: (self.previous, self.me) }
    }

    pub fn together<T>(&self, what: &str, work: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
        self.ledger.watch.together(&format!("{}: {what}", self.check), work)
    }

    /// Stores `words` in this rank's piece, and waits until all ranks have.
    pub fn fill(&self, window: &Window, words: &[u64]) -> Fallible<()> {
        self.together("a barrier", || {
            window.local().write(0, words)?;
            Ok(self.ledger.job().barrier()?)
        })
    }

    /// Tells the next rank that this one has finished, and by which paths. Waits for the same from
    /// the previous rank.
    pub fn hand_over(&self, paths: Paths) -> Fallible<Paths> {
        let mut theirs = [0];
        let what = format!("waiting for {}", self.ledger.watch.who(self.previous));
        self.together(&what, || {
            Ok(self.chain.broadcast(1, &[paths.0], &mut theirs, Op::Replace)?)
        })?;
        Ok(Paths(theirs[0]))
    }
}

/// The first `words` of this rank's piece.
pub fn own_words(window: &Window, words: usize) -> Fallible<Vec<u64>> {
    let mut found = vec![0; words];
    window.local().read(0, &mut found)?;
    Ok(found)
}

//! What collectives and forests need from a runtime, so that a simulation can stand in for one.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::time::Duration;

use super::envelope::Tag;
use super::links::Links;
use super::matcher::{Matcher, Stream};
use crate::{Error, Result};

/// What ends a wait besides its condition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// Nothing, since memory is in use until then.
    Endless,
    /// The caller's deadline or interruption.
    Interruptible,
    /// This much time.
    For(Duration),
}

/// What a wait finds: its value, or the stream that holds it up.
pub type Look<T> = ControlFlow<T, Stream>;

/// A rank's [`Matcher`] with its links, and the way to wait for them. Ranks are world ranks.
pub trait Messenger {
    /// What carries its fragments.
    type Links<'a>: Links;

    /// Opens the stream with `tag` to `peer`.
    fn open(&self, tag: Tag, peer: usize) -> Result<Stream>;

    /// Lets `act` send and post. What that leaves to do goes on without the caller.
    fn with<T>(&self, act: impl FnOnce(&mut Matcher, &mut Self::Links<'_>) -> T) -> T;

    /// Fails `stream` if its peer is dead. It makes a system call.
    fn watch(&self, stream: Stream);

    /// Waits until `look` gives a value. It must name no stream that has failed and is quiet. `what`
    /// follows "waits in" if it gets stuck. It fails only as its `patience` says.
    fn wait<T>(
        &self,
        what: &dyn Display,
        patience: Patience,
        look: impl FnMut(&mut Matcher, &mut Self::Links<'_>) -> Look<T>,
    ) -> Result<T>;

    /// Closes `streams`, and waits until they use no caller's memory. If it `flushes`, their peers will
    /// hear of it with no further call here.
    fn close(&self, streams: &[Stream], reason: &Error, flushes: bool) {
        let mut quiet = 0;
        self.with(|matcher, links| {
            streams.iter().for_each(|&stream| matcher.close(stream, reason));
            matcher.advance(links);
        });
        // It fails only in a fork.
        let _ = self.wait(&"the closing of a stream", Patience::Endless, |matcher, links| {
            while let Some(&stream) = streams.get(quiet) {
                if !matcher.is_quiet(stream) || flushes && !links.has_left(stream.route()) {
                    return ControlFlow::Continue(stream);
                }
                quiet += 1;
            }
            ControlFlow::Break(())
        });
    }

    /// Fails once the job has been finalised, and in a fork. Nothing else may be called in a fork.
    fn check_open(&self) -> Result<()>;

    /// A number that no other call gives, on any rank of the job.
    fn unique_id(&self) -> u64;

    /// Whether this rank and `rank` may map each other's memory.
    fn shares_memory_with(&self, rank: usize) -> bool;

    /// Replaces an error in opening the memory of `rank` with that rank's death, if it has died.
    fn attribute_error(&self, _rank: usize, error: Error) -> Error {
        error
    }

    /// Counts a collective on `bytes` of data.
    fn count_collective(&self, _bytes: usize) {}

    /// Takes note of a death that a peer has passed on.
    fn confirm_death(&self, _error: &Error) {}
}

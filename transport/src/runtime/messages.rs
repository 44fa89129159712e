//! The runtime as the [`Messenger`] of collectives and forests: the primary worker's matcher, and
//! waiting for it.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::Instant;

use super::{Awaited, Runtime, Stop, Wake};
use crate::message::{Links, Look, Matcher, Messenger, Patience, Stream, Tag};
use crate::worker::{MessageLinks, WorkerState};
use crate::{Error, ErrorKind, Result};

/// How often a wait polls its rings alone, with the worker locked, before it serves everything.
/// Shared memory mostly answers sooner.
const QUICK_LOOKS: usize = 256;

impl Runtime {
    /// The primary worker's channel to `rank`.
    pub(super) fn route_to(&self, rank: usize) -> Result<usize> {
        self.peer_table.check_serving()?;
        let link = self.peer_table.link_to(rank);
        let channel = self.reach(rank, link).and_then(|()| self.primary.lock().channel(rank, link));
        channel.map_err(|error| self.primary.lock().messages().1.give_up(error))
    }

    /// Under manual progress, even a call that need not wait gives the other ranks a turn.
    #[inline(never)]
    fn serve_others(&self) {
        self.primary.after_start(&mut self.primary.lock(), false);
        self.maintain();
    }

    #[inline(never)]
    fn wait_for_messages<T>(
        &self,
        mut stream: Stream,
        what: &dyn Display,
        patience: Patience,
        look: &mut dyn FnMut(&mut WorkerState) -> Look<T>,
    ) -> Result<T> {
        let stop = match patience {
            Patience::Endless => Stop::NEVER,
            Patience::Interruptible => Stop::current(),
            Patience::For(time) => Stop { deadline: Some(Instant::now() + time), interrupt: None },
        };
        loop {
            let awaited = Cell::new(stream);
            let ready = || {
                let mut state = self.primary.lock();
                // A sender wakes only those that sleep, so a sleeper must have seen its rings.
                let mut looked = look(&mut state);
                while looked.is_continue() && state.poll_rings_once() {
                    looked = look(&mut state);
                }
                state.alert_thread();
                match looked {
                    Break(value) => Some(Some(value)),
                    Continue(next) => (awaited.replace(next) != next).then_some(None),
                }
            };
            let watch = || {
                self.primary.watch_channel(awaited.get().route());
                Ok(())
            };
            let described = Awaited::new(what, Some(stream.peer())).stoppable();
            match stop.during(|| self.wait(&self.primary, described, Wake::Notified, ready, watch))
            {
                Ok(Some(value)) => return Ok(value),
                Err(error) if error.kind() == ErrorKind::TimedOut || self.is_forked() => {
                    return Err(error);
                }
                // Another stream is awaited, or the job is being stopped, which fails them all.
                _ => stream = awaited.get(),
            }
        }
    }
}

impl Messenger for Arc<Runtime> {
    type Links<'a> = MessageLinks<'a>;

    fn open(&self, tag: Tag, peer: usize) -> Result<Stream> {
        self.check_open()?;
        let route = self.route_to(peer)?;
        Ok(self.with(|matcher, _| matcher.open(tag, peer, route)))
    }

    #[inline]
    fn with<T>(&self, act: impl FnOnce(&mut Matcher, &mut MessageLinks<'_>) -> T) -> T {
        let mut state = self.primary.lock();
        let (matcher, mut links) = state.messages();
        let value = act(matcher, &mut links);
        self.primary.after_messages(&mut state);
        value
    }

    fn watch(&self, stream: Stream) {
        self.primary.watch_channel(stream.route());
    }

    #[inline]
    fn wait<T>(
        &self,
        what: &dyn Display,
        patience: Patience,
        mut look: impl FnMut(&mut Matcher, &mut MessageLinks<'_>) -> Look<T>,
    ) -> Result<T> {
        let mut look = |state: &mut WorkerState| {
            let (matcher, mut links) = state.messages();
            look(matcher, &mut links)
        };
        let mut state = self.primary.lock();
        let mut looks = if self.peer_table.oversubscribed { 2 } else { QUICK_LOOKS };
        let looked = loop {
            match look(&mut state) {
                Continue(stream) if state.is_ring(stream.route()) => {
                    while looks != 0 && !state.poll_rings_once() {
                        looks -= 1;
                        std::hint::spin_loop();
                    }
                    if looks == 0 {
                        break Continue(stream);
                    }
                    // Long transfers go on in the wait proper, which lets other threads in.
                    looks = looks.saturating_sub(QUICK_LOOKS / 32);
                }
                looked => break looked,
            }
        };
        self.primary.after_messages(&mut state);
        drop(state);
        match looked {
            Break(value) => {
                if !self.has_thread() {
                    self.serve_others();
                }
                Ok(value)
            }
            Continue(stream) => self.wait_for_messages(stream, what, patience, &mut look),
        }
    }

    #[inline]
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

    #[inline]
    fn count_collective(&self, bytes: usize) {
        Runtime::count_collective(self, bytes);
    }

    fn confirm_death(&self, error: &Error) {
        Runtime::confirm_death(self, error);
    }
}

//! Waiting on channels: for one operation, or for all that came before.

use std::fmt::Display;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use super::{Awaited, Runtime, Wake};
use crate::protocol::Initiator;
use crate::worker::Worker;
use crate::{Result, locked};

/// How far a flush waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompletionLevel {
    /// Until sources are free and results are filled.
    Local,
    /// Until the target has applied everything too.
    Remote,
}

impl Runtime {
    /// Waits until the ranks that `chosen` picks have applied the operations of every context.
    pub fn flush_contexts(&self, chosen: impl Fn(usize) -> bool) -> Result<()> {
        self.check_unforked()?;
        let workers = locked(&self.workers).clone();
        let outcomes = workers
            .iter()
            .map(|worker| self.flush_worker(worker, CompletionLevel::Remote, &chosen));
        outcomes.fold(Ok(()), Result::and)
    }

    /// Flushes every chosen channel, even after one has failed: all their memory must come free.
    pub(super) fn flush_worker(
        &self,
        worker: &Worker,
        level: CompletionLevel,
        chosen: impl Fn(usize) -> bool,
    ) -> Result<()> {
        self.check_unforked()?;
        fence(SeqCst);
        let mut state = worker.lock();
        let channels = state.channels();
        for channel in channels.clone() {
            if chosen(state.rank_of(channel)) {
                state.with_initiator(channel, |initiator, io| {
                    initiator.advance(level == CompletionLevel::Remote, io)
                });
            }
        }
        drop(state);
        let needed = |&channel: &usize| {
            let mut state = worker.lock();
            chosen(state.rank_of(channel)) && !state.initiator(channel).is_flushed()
        };
        channels
            .filter(needed)
            .map(|channel| {
                self.flush_channel(worker, channel, level, &"a flush", Initiator::take_refusal)
            })
            .fold(Ok(()), Result::and)
    }

    /// Ends with `report`, if all went well.
    pub(super) fn flush_channel(
        &self,
        worker: &Worker,
        channel: usize,
        level: CompletionLevel,
        what: &dyn Display,
        report: fn(&mut Initiator) -> Result<()>,
    ) -> Result<()> {
        let (mut end, mut packet) = (None, None);
        self.wait_on_channel(worker, channel, what, |initiator| {
            let end = *end.get_or_insert(initiator.end());
            let mut outcome = match level {
                CompletionLevel::Local => initiator.released_before(end)?,
                CompletionLevel::Remote => initiator.finished_before(end)?,
            };
            if outcome.is_ok() && level == CompletionLevel::Remote {
                outcome = initiator.has_applied(*packet.get_or_insert(initiator.awaited()))?;
            }
            Some(outcome.and_then(|()| report(initiator)))
        })
    }

    /// Waits for `outcome`, which must give one once the channel is broken and its memory free.
    pub(super) fn wait_on_channel(
        &self,
        worker: &Worker,
        channel: usize,
        what: &dyn Display,
        mut outcome: impl FnMut(&mut Initiator) -> Option<Result<()>>,
    ) -> Result<()> {
        self.check_unforked()?;
        let mut hurried = false;
        let mut ready = || {
            let mut state = worker.lock();
            let found = outcome(state.initiator(channel));
            if found.is_none() && !std::mem::replace(&mut hurried, true) {
                state.with_initiator(channel, |initiator, io| initiator.advance(true, io));
            }
            found
        };
        let watch = || {
            worker.watch_channel(channel);
            Ok(())
        };
        let awaited = Awaited::on_channel(what, channel);
        // The wait itself fails only while the job is being stopped, which breaks every channel.
        loop {
            if let Ok(found) = self.wait(worker, awaited, Wake::Notified, &mut ready, watch) {
                return found;
            }
        }
    }
}

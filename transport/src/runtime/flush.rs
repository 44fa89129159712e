//! Waiting on channels: for one operation, or for all that came before.

use std::fmt::Display;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use super::{Awaited, Runtime, Stop, Wake};
use crate::protocol::Initiator;
use crate::worker::Worker;
use crate::{ErrorKind, Result, locked};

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
    /// It heeds no [`Stop`], since their memory is about to go.
    pub fn flush_contexts(&self, chosen: impl Fn(usize) -> bool) -> Result<()> {
        self.check_unforked()?;
        let workers = locked(&self.workers).clone();
        let outcomes = workers
            .iter()
            .map(|worker| self.flush_worker(worker, CompletionLevel::Remote, &chosen));
        Stop::NEVER.during(|| outcomes.fold(Ok(()), Result::and))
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
        self.await_flush(worker, channels.clone().filter(needed), level)?;
        channels
            .filter(needed)
            .map(|channel| {
                self.flush_channel(worker, channel, level, &"a flush", Initiator::take_refusal)
            })
            .fold(Ok(()), Result::and)
    }

    /// Waits until a flush of `channels` would end at once, if this thread has a [`Stop`], which is
    /// its only way to fail. It takes no refusal, so a flush that is given up loses none.
    #[inline]
    pub(super) fn await_flush(
        &self,
        worker: &Worker,
        channels: impl IntoIterator<Item = usize>,
        level: CompletionLevel,
    ) -> Result<()> {
        if Stop::current().is_never() {
            return Ok(());
        }
        channels.into_iter().try_for_each(|channel| {
            let awaited = Awaited::on_channel(&"a flush", channel).stoppable();
            self.await_channel(worker, channel, awaited, flush_outcome(level)).map(drop)
        })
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
        let mut outcome = flush_outcome(level);
        self.wait_on_channel(worker, channel, what, |initiator| {
            Some(outcome(initiator)?.and_then(|()| report(initiator)))
        })
    }

    /// Waits for `outcome`, which must give one once the channel is broken and its memory free.
    pub(super) fn wait_on_channel(
        &self,
        worker: &Worker,
        channel: usize,
        what: &dyn Display,
        outcome: impl FnMut(&mut Initiator) -> Option<Result<()>>,
    ) -> Result<()> {
        self.await_channel(worker, channel, Awaited::on_channel(what, channel), outcome).flatten()
    }

    /// As [`wait_on_channel`](Self::wait_on_channel). The outer error is that of a wait given up.
    pub(super) fn await_channel(
        &self,
        worker: &Worker,
        channel: usize,
        awaited: Awaited<'_>,
        mut outcome: impl FnMut(&mut Initiator) -> Option<Result<()>>,
    ) -> Result<Result<()>> {
        if let Err(error) = self.check_unforked() {
            return Ok(Err(error));
        }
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
        loop {
            match self.wait(worker, awaited, Wake::Notified, &mut ready, watch) {
                // The job is being stopped, which breaks every channel.
                Err(error) if error.kind() != ErrorKind::TimedOut => {}
                ended => return ended,
            }
        }
    }
}

/// Gives how the operations ended that a channel had at the first call, once they have reached `level`.
fn flush_outcome(level: CompletionLevel) -> impl FnMut(&mut Initiator) -> Option<Result<()>> {
    let (mut end, mut packet) = (None, None);
    move |initiator| {
        let end = *end.get_or_insert(initiator.end());
        match level {
            CompletionLevel::Local => initiator.released_before(end),
            CompletionLevel::Remote => match initiator.finished_before(end)? {
                Ok(()) => initiator.has_applied(*packet.get_or_insert(initiator.awaited())),
                failed => Some(failed),
            },
        }
    }
}

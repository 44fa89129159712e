//! Waiting on channels: for one operation, or for all that came before.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use super::context::MOST_QUEUED;
use super::{Node, Wake, locked};
use crate::Result;
use crate::endpoint::{Endpoint, State};
use crate::protocol::Origin;

/// How far a flush waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Until sources are free and results are filled.
    Local,
    /// Until the target has applied everything too.
    Remote,
}

impl Node {
    /// Waits until the ranks that `chosen` picks have applied the operations of every context.
    pub fn flush_contexts(&self, chosen: impl Fn(usize) -> bool) -> Result<()> {
        let endpoints = locked(&self.endpoints).clone();
        let outcomes =
            endpoints.iter().map(|endpoint| self.flush_endpoint(endpoint, Depth::Remote, &chosen));
        outcomes.fold(Ok(()), Result::and)
    }

    /// Flushes every chosen channel, even after one has failed: all their memory must come free.
    pub(super) fn flush_endpoint(
        &self,
        endpoint: &Endpoint,
        depth: Depth,
        chosen: impl Fn(usize) -> bool,
    ) -> Result<()> {
        fence(SeqCst);
        let mut state = endpoint.lock();
        let channels = 0..state.channels.len();
        for channel in channels.clone() {
            if chosen(state.channels[channel].rank) {
                state.with_origin(channel, |origin, way| {
                    origin.advance(depth == Depth::Remote, way)
                });
            }
        }
        drop(state);
        let needed = |&channel: &usize| {
            let channel = &endpoint.lock().channels[channel];
            chosen(channel.rank) && !channel.origin.is_flushed()
        };
        channels
            .filter(needed)
            .map(|channel| self.flush_channel(endpoint, channel, depth, Origin::take_refusal))
            .fold(Ok(()), Result::and)
    }

    /// Ends with `report`, if all went well.
    pub(super) fn flush_channel(
        &self,
        endpoint: &Endpoint,
        channel: usize,
        depth: Depth,
        report: fn(&mut Origin) -> Result<()>,
    ) -> Result<()> {
        let (mut end, mut message) = (None, None);
        self.wait_on_channel(endpoint, channel, |origin| {
            let end = *end.get_or_insert(origin.end());
            let mut outcome = match depth {
                Depth::Local => origin.released_before(end)?,
                Depth::Remote => origin.finished_before(end)?,
            };
            if outcome.is_ok() && depth == Depth::Remote {
                outcome = origin.has_applied(*message.get_or_insert(origin.awaited()))?;
            }
            Some(outcome.and_then(|()| report(origin)))
        })
    }

    /// Waits for `outcome`, which must give one once the channel is broken and its memory free.
    pub(super) fn wait_on_channel(
        &self,
        endpoint: &Endpoint,
        channel: usize,
        mut outcome: impl FnMut(&mut Origin) -> Option<Result<()>>,
    ) -> Result<()> {
        let mut hurried = false;
        let mut ready = |state: &mut State| {
            let found = outcome(&mut state.channels[channel].origin);
            if found.is_none() && !std::mem::replace(&mut hurried, true) {
                state.with_origin(channel, |origin, way| origin.advance(true, way));
            }
            found
        };
        let watch = || {
            self.watch_channel(endpoint, channel);
            Ok(())
        };
        // The wait itself fails only while the job is being stopped, which breaks every channel.
        loop {
            if let Ok(found) = self.wait(endpoint, Wake::Notified, &mut ready, watch) {
                return found;
            }
        }
    }

    /// Breaks the channel if its peer is dead, or if it failed and the provider has not let go.
    pub(super) fn watch_channel(&self, endpoint: &Endpoint, channel: usize) {
        let mut state = endpoint.lock();
        let watched = &state.channels[channel];
        if let Err(error) = self.check_alive(watched.rank).and_then(|()| watched.origin.check()) {
            // What the peer sent before it ended still counts.
            for _ in 0..MOST_QUEUED {
                if !Self::drive(endpoint, &mut state) {
                    break;
                }
            }
            state.break_channel(channel, error);
            drop(state);
            self.directory.board.wake();
        }
    }
}

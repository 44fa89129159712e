//! What a worker does about dead peers and stuck links, and how it closes.

mod losses;

use std::time::{Duration, Instant};

use super::links::{Links, Route};
use super::{Channel, Worker, WorkerState, routes};
use crate::fabric::{Address, FabricEndpoint};
use crate::host::descriptors;
use crate::liveness::MAINTENANCE_PERIOD;
use crate::log::log;
use crate::shared::LIVENESS_PERIOD;
use crate::target::Link;
use crate::{Error, ErrorKind};

/// How long a provider has to give back the operations of a broken channel.
const GRACE: Duration = Duration::from_secs(1);
/// How long a link waits for a descriptor or for memory to come free.
const SHORTAGE: Duration = Duration::from_secs(3);
/// The most turns of progress that a round of maintenance gives a worker.
const MAX_TURNS: usize = 64;

impl Worker {
    /// Takes in what has arrived: what a peer sent before it ended still counts.
    pub(crate) fn drain(&self, state: &mut WorkerState) {
        let began = Instant::now();
        let mut turns =
            (0..).take_while(|&turn| turn < MAX_TURNS || began.elapsed() < LIVENESS_PERIOD);
        turns.any(|_| !self.drive(state));
    }

    /// Breaks the channel if its peer is dead, or if it failed and the provider has not let go.
    pub(crate) fn watch_channel(&self, index: usize) {
        let state = &mut *self.lock();
        let Channel { initiator, rank, .. } = &state.channels[index];
        if let Err(error) = state.peer_table.check_alive(*rank).and_then(|()| initiator.check()) {
            self.drain(state);
            let rank = state.rank_of(index);
            state.break_channel(index, error.clone());
            state.target_state.matcher.fail(rank, &error);
            state.advance_messages();
            state.peer_table.wake_callers();
        }
    }
}

impl WorkerState {
    /// For callers that test instead of waiting: whether to ask again if the channel's peer lives.
    pub(crate) fn is_watch_due(&mut self, index: usize) -> bool {
        let (last, now) = (&mut self.channels[index].last_watch, Instant::now());
        let due = now - *last >= LIVENESS_PERIOD;
        if due {
            *last = now;
        }
        due
    }

    /// A round of maintenance.
    pub(crate) fn maintain(&mut self) {
        // Only a rank with nothing left to do shows that what a peer waits for was lost.
        let is_idle = (0..MAX_TURNS).any(|_| !self.progress());
        let was_pinged = self.context == 0 && is_idle && self.peer_table.answer_pings();
        if was_pinged {
            self.add_receives();
        }
        self.abandon_dead_peers();
        self.review_links(was_pinged);
        self.links.pool.maintain();
        self.target_state.matcher.maintain();
        if self.retirement.is_some() {
            self.review_retirement();
        }
    }

    /// After a failed operation something is lost, perhaps a reply that requests wait behind.
    pub(super) fn fail_channels_to(&mut self, address: Address, error: &Error) {
        log!(info, %error, "a fabric operation failed");
        let is_ours = error.kind() == ErrorKind::System;
        let shortage = self.shortage().or_else(|| is_ours.then(|| error.clone()));
        for channel in self.channels.iter_mut().filter(|c| c.route == Route::Fabric(address)) {
            let theirs = || Error::peer_failed(channel.rank, error);
            channel.initiator.fail(shortage.clone().unwrap_or_else(theirs));
        }
    }

    /// Gives up if a link to a live peer stays stuck, since neither end would otherwise get an error.
    fn review_links(&mut self, was_pinged: bool) {
        if let Some(endpoint) = &mut self.links.endpoint {
            endpoint.maintain();
        }
        self.probe_silent_peers();
        if self.peer_table.check_serving().is_err() {
            return;
        }
        let stuck = self.stuck_link();
        self.stuck_rounds = if stuck.is_some() { self.stuck_rounds + 1 } else { 0 };
        let overdue = stuck.filter(|_| MAINTENANCE_PERIOD * self.stuck_rounds >= SHORTAGE);
        if let Some(error) = overdue.or_else(|| self.failed_link(was_pinged)) {
            self.give_up_fabric(error);
        }
    }

    /// What this rank can see by itself to be stuck.
    fn stuck_link(&mut self) -> Option<Error> {
        let receive_fault = self.links.endpoint.as_ref().and_then(FabricEndpoint::fault);
        let unopened = self.links.rings.unopened.as_ref().or(receive_fault).cloned();
        unopened.or_else(|| self.short_of_descriptors()).or_else(|| self.gap()).or_else(|| {
            // Messages go through the primary worker, and their receiver cannot see that the channel broke.
            self.channels.iter().filter(|_| self.context == 0).find_map(|channel| {
                let error = channel.initiator.check().err()?;
                self.peer_table.check_alive(channel.rank).ok()?;
                // If a peer behind the fabric is at fault, the evidence of its death needs time.
                (error.peer().is_none() || channel.link == Link::Ring).then_some(error)
            })
        })
    }

    fn short_of_descriptors(&mut self) -> Option<Error> {
        let endpoint = self.links.endpoint.as_ref()?;
        let shortage = self.shortage()?;
        let busy = self.busy.iter().filter_map(|&index| self.channels[index].route.address());
        // A connection that cannot be accepted stays pending, however often the provider is polled.
        let is_stuck = endpoint.is_connecting(busy)
            || (0..MAX_TURNS).all(|_| !self.progress() && self.has_unseen_traffic());
        (is_stuck && !descriptors::make_room()).then_some(shortage)
    }

    /// Providers do not say when a connection fails for want of a descriptor.
    fn shortage(&self) -> Option<Error> {
        descriptors::are_spent(&self.peer_table.doorbell)
            .then(|| Error::system("connect to a peer", rustix::io::Errno::MFILE))
    }

    /// Breaks a channel for good. Called again and again, it sees to it that the provider lets go
    /// of callers' memory.
    fn break_channel(&mut self, index: usize, error: Error) {
        self.with_initiator(index, |initiator, io| {
            initiator.fail(error.clone());
            initiator.deregister(io);
        });
        let Channel { initiator, rank, route, broken, .. } = &mut self.channels[index];
        let (rank, route, in_flight) = (*rank, *route, initiator.has_in_flight());
        // Data may still arrive, and only closing the fabric endpoint keeps them out of a buffer that
        // looks free.
        let overdue = initiator.holds_callers_memory()
            && broken.get_or_insert_with(Instant::now).elapsed() >= GRACE;
        let unfinished = self.links.abandon(route) || in_flight;
        if overdue || unfinished && self.stalls_behind(rank) {
            self.give_up_fabric(error);
        }
    }

    /// Drops the packets that wait for a dead rank, which would be retried for ever.
    pub(crate) fn abandon_dead_peers(&mut self) {
        let mut stalled = None;
        for (rank, route) in routes(&self.channels, &self.responders) {
            if self.links.is_sending(route)
                && let Err(death) = self.peer_table.check_alive(rank)
                && self.links.abandon(route)
                && self.stalls_behind(rank)
            {
                stalled = Some(death);
            }
        }
        if let Some(death) = stalled {
            self.give_up_fabric(death);
        }
        for channel in self.target_state.matcher.sending().collect::<Vec<_>>() {
            let Channel { rank, .. } = &self.channels[channel];
            if let Err(death) = self.peer_table.check_alive(*rank) {
                self.target_state.matcher.fail_sends(*rank, &death);
            }
        }
    }

    /// `shm` completes operations in order and never reports on a dead peer, so one that it holds
    /// for such a peer keeps those to the living from ever completing.
    fn stalls_behind(&self, rank: usize) -> bool {
        self.links.endpoint.as_ref().is_some_and(FabricEndpoint::completes_in_order)
            && self.peer_table.check_alive(rank).is_err()
    }

    fn give_up_fabric(&mut self, error: Error) {
        let why = match self.context {
            0 => self.peer_table.fail_self(error),
            _ => error.during("the fabric endpoint had to be closed"),
        };
        self.close_fabric(&why);
    }

    /// Readies a dropped context's worker for a new one. Returns false if it is of no use.
    pub(crate) fn renew(&mut self) -> bool {
        self.channels.iter_mut().for_each(|channel| channel.initiator.forget_refusals());
        let broken_by_us = |channel: &Channel| {
            channel.initiator.check().is_err() && self.peer_table.check_alive(channel.rank).is_ok()
        };
        self.closed.is_none() && !self.channels.iter().any(broken_by_us)
    }

    fn close_fabric(&mut self, why: &Error) {
        self.unwatch();
        self.links.endpoint = None;
        self.pingers.clear();
        self.prompts.clear();
        self.closed = Some(why.clone());
        for channel in self.channels.iter_mut().filter(|channel| channel.link == Link::Fabric) {
            channel.initiator.fail(why.clone());
            channel.initiator.forget_in_flight();
        }
    }

    /// Ends all traffic and frees the links and every exposed segment.
    pub(crate) fn close(&mut self) {
        let why = Error::new(ErrorKind::Closed, "the job has been finalised");
        self.close_fabric(&why);
        for channel in &mut self.channels {
            channel.initiator.fail(why.clone());
            channel.route = Route::Nowhere;
        }
        self.responders.clear();
        self.deferring.clear();
        self.links = Links::default();
        self.target_state.regions.clear();
        self.target_state.retired.clear();
        self.target_state.matcher.abandon(&why);
    }
}

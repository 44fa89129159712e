//! What an endpoint does about dead peers and stuck links, and how it closes.

use std::time::{Duration, Instant};

use super::links::Route;
use super::{Channel, State, routes};
use crate::fabric::{Address, Port};
use crate::host::descriptors;
use crate::log::log;
use crate::node::UPKEEP_PERIOD;
use crate::operation::Link;
use crate::protocol::Owned;
use crate::{Error, ErrorKind};

/// How long a provider has to give back the operations of a broken channel.
const GRACE: Duration = Duration::from_secs(1);
/// How long a link waits for a descriptor or for memory to come free.
const SHORTAGE: Duration = Duration::from_secs(3);

impl State {
    /// After a failed operation something is lost, perhaps a reply that requests wait behind.
    pub(super) fn fail_channels_to(&mut self, address: Address, error: &Error) {
        log!(info, %error, "a fabric operation failed");
        let is_ours = error.kind() == ErrorKind::System;
        let shortage = self.shortage().or_else(|| is_ours.then(|| error.clone()));
        for channel in self.channels.iter_mut().filter(|c| c.route == Route::Fabric(address)) {
            let theirs = || Error::peer_failed(channel.rank, error);
            channel.origin.fail(shortage.clone().unwrap_or_else(theirs));
        }
    }

    /// For each upkeep: gives up if a link to a living peer stays stuck, since neither end would
    /// ever hear of it.
    pub(crate) fn review_links(&mut self) {
        self.links.port.iter_mut().for_each(Port::tend);
        self.probe_silent_peers();
        if self.directory.check_serving().is_err() {
            return;
        }
        let stuck = self.stuck_link();
        self.stuck_upkeeps = if stuck.is_some() { self.stuck_upkeeps + 1 } else { 0 };
        let overdue = stuck.filter(|_| UPKEEP_PERIOD * self.stuck_upkeeps >= SHORTAGE);
        if let Some(error) = overdue.or_else(|| self.failed_link()) {
            self.give_up_fabric(error);
        }
    }

    /// What this rank can see by itself to be stuck.
    fn stuck_link(&mut self) -> Option<Error> {
        let deaf = self.links.port.as_ref().and_then(Port::fault);
        let unopened = self.links.unopened.as_ref().or(deaf).cloned();
        unopened.or_else(|| self.short_of_descriptors()).or_else(|| self.gap()).or_else(|| {
            // Letters go by the home endpoint, and their reader cannot see that its channel broke.
            self.channels.iter().filter(|_| self.identity.context == 0).find_map(|channel| {
                let error = channel.origin.check().err()?;
                self.directory.check_alive(channel.rank).ok()?;
                // If a peer behind the fabric is at fault, the evidence of its death needs time.
                (error.peer().is_none() || channel.link == Link::Ring).then_some(error)
            })
        })
    }

    fn short_of_descriptors(&self) -> Option<Error> {
        let port = self.links.port.as_ref()?;
        let busy = self.busy.iter().filter_map(|&index| self.channels[index].route.address());
        let shortage = self.shortage();
        shortage
            .filter(|_| port.is_connecting(busy) || descriptors::connection_waits_at(port.name()))
    }

    /// Providers do not say when a connection fails for want of a descriptor.
    fn shortage(&self) -> Option<Error> {
        descriptors::are_spent(&self.directory.doorbell)
            .then(|| Error::system("connect to a peer", rustix::io::Errno::MFILE))
    }

    /// Breaks a channel for good. Called again and again, it sees to it that the provider lets go
    /// of callers' memory.
    pub(crate) fn break_channel(&mut self, index: usize, error: Error) {
        self.with_origin(index, |origin, way| {
            origin.fail(error.clone());
            origin.deregister(way);
        });
        let Channel { origin, rank, route, broken, .. } = &mut self.channels[index];
        let (rank, route, in_flight) = (*rank, *route, origin.has_in_flight());
        // Data may still arrive, and only closing the port keeps them out of a buffer that looks free.
        let overdue = origin.holds_callers_memory()
            && broken.get_or_insert_with(Instant::now).elapsed() >= GRACE;
        let unfinished = self.links.abandon(route) || in_flight;
        if overdue || unfinished && self.stalls_behind(rank) {
            self.give_up_fabric(error);
        }
    }

    /// Drops the messages that wait for a dead rank, which would be retried for ever.
    pub(crate) fn abandon_the_dead(&mut self) {
        let mut stalled = None;
        for (rank, route) in routes(&self.channels, &self.sessions) {
            if self.links.is_sending(route)
                && let Err(death) = self.directory.check_alive(rank)
                && self.links.abandon(route)
                && self.stalls_behind(rank)
            {
                stalled = Some(death);
            }
        }
        stalled.into_iter().for_each(|death| self.give_up_fabric(death));
    }

    /// `shm` completes operations in order and never reports on a dead peer, so one that it holds
    /// for such a peer keeps those to the living from ever completing.
    fn stalls_behind(&self, rank: usize) -> bool {
        self.links.port.as_ref().is_some_and(Port::completes_in_order)
            && self.directory.check_alive(rank).is_err()
    }

    fn give_up_fabric(&mut self, error: Error) {
        let why = match self.identity.context {
            0 => self.directory.resign(error),
            _ => error.during("the fabric endpoint had to be closed"),
        };
        self.close_fabric(&why);
    }

    /// Readies a dropped context's endpoint for a new one. Returns false if it is of no use.
    pub(crate) fn renew(&mut self) -> bool {
        self.channels.iter_mut().for_each(|channel| channel.origin.forget_refusals());
        let broken_by_us = |channel: &Channel| {
            channel.origin.check().is_err() && self.directory.check_alive(channel.rank).is_ok()
        };
        self.closed.is_none() && !self.channels.iter().any(broken_by_us)
    }

    fn close_fabric(&mut self, why: &Error) {
        self.unwatch();
        self.links.port = None;
        self.pingers.clear();
        self.closed = Some(why.clone());
        for channel in self.channels.iter_mut().filter(|channel| channel.link == Link::Fabric) {
            channel.origin.fail(why.clone());
            channel.origin.forget_in_flight();
        }
    }

    /// Ends all traffic and frees the links and every exposed segment.
    pub(crate) fn close(&mut self) {
        let why = Error::new(ErrorKind::Closed, "the job has been finalised");
        self.close_fabric(&why);
        for channel in &mut self.channels {
            channel.origin.fail(why.clone());
            channel.route = Route::Nowhere;
        }
        self.sessions.clear();
        self.links.rings.clear();
        self.owned = Owned::default();
    }
}

//! What an endpoint does about dead peers, and how it closes.

use std::time::{Duration, Instant};

use super::links::Route;
use super::{Channel, State};
use crate::operation::Link;
use crate::protocol::Owned;
use crate::{Error, ErrorKind};

/// How long a provider has to give back the operations of a broken channel.
const GRACE: Duration = Duration::from_secs(1);

impl State {
    /// Breaks a channel for good. Called again and again, it sees to it that the provider lets go
    /// of callers' memory.
    pub(crate) fn break_channel(&mut self, index: usize, error: Error) {
        let Channel { origin, rank, route, broken, .. } = &mut self.channels[index];
        origin.fail(error.clone());
        let (rank, route, in_flight) = (*rank, *route, origin.has_in_flight());
        // Data may still arrive, and only closing the port keeps them out of a buffer that looks free.
        let overdue = in_flight && broken.get_or_insert_with(Instant::now).elapsed() >= GRACE;
        let unfinished = self.links.abandon(route) || in_flight;
        if overdue || unfinished && self.stalls_behind(rank) {
            self.give_up_fabric(error);
        }
    }

    /// Drops the messages that wait for a dead rank, which would be retried for ever.
    pub(crate) fn abandon_the_dead(&mut self) {
        let requests = self.channels.iter().map(|channel| (channel.rank, channel.route));
        let replies = self.sessions.iter().map(|(key, (_, route))| (key.0 as usize, *route));
        let mut stalled = None;
        for (rank, route) in requests.chain(replies) {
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
        self.directory.provider().is_ok_and(|provider| provider.name() == "shm")
            && self.directory.check_alive(rank).is_err()
    }

    fn give_up_fabric(&mut self, error: Error) {
        self.close_fabric(&error.during("the fabric endpoint had to be closed"));
        if self.identity.context == 0 {
            // This rank can no longer serve, and its peers must not wait for it.
            self.directory.liveness.withdraw();
        }
    }

    /// Readies a dropped context's endpoint for a new one. Returns false if it is of no use.
    pub(crate) fn renew(&mut self) -> bool {
        self.channels.iter_mut().for_each(|channel| channel.origin.forget_refusals());
        self.closed.is_none()
    }

    fn close_fabric(&mut self, why: &Error) {
        self.unwatch();
        self.links.port = None;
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

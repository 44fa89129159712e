//! All-gathers through a binomial tree of the ranks' own sockets.
//!
//! Through a launcher's store, a job would make ranks² requests for each all-gather. Here the store
//! only joins the tree, in two rounds: a rank reads where its parent runs, and the parent reads
//! where the rank listens for it. If any link cannot be made, all ranks fall back to the store.

mod gather;
mod link;

use std::time::Duration;

use bytemuck::{Pod, Zeroable, bytes_of, try_pod_read_unaligned};

use self::gather::{Failure, Links, children, parent};
use self::link::{Invitation, Link, Listener};
use super::deadline::Deadline;
use super::store::Store;
use super::{Bootstrap, absent_ranks, different_lengths};
use crate::host::{HostId, Interfaces};
use crate::log::{log, warn_once};
use crate::{Error, Result};

/// How long a link may take to come up. A longer delay costs only the fall-back.
const LINK_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Tree<S> {
    store: S,
    timeout: Duration,
    interface: Option<String>,
    route: Route,
}

enum Route {
    Undecided,
    Links(Links),
    Store,
}

/// Where a rank runs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct HostAddresses {
    host: HostId,
    interfaces: Interfaces,
}

impl HostAddresses {
    fn current(interface: Option<&str>) -> Result<Self> {
        // A name that gives no address is for start-up to judge, once the ranks can tell each other.
        let interfaces = Interfaces::current(interface).or_else(|_| Interfaces::current(None))?;
        Ok(Self { host: HostId::current()?, interfaces })
    }

    fn listen_for(&self, parent: &Self) -> Result<Listener> {
        let across_hosts = self.host != parent.host;
        Listener::new(
            across_hosts.then(|| self.interfaces.choose(&[parent.interfaces])).transpose()?,
        )
    }
}

impl<S: Store> Tree<S> {
    pub(super) fn new(store: S, timeout: Duration) -> Self {
        Self { store, timeout, interface: None, route: Route::Undecided }
    }

    /// `None` if it is not a `T`: the fall-back then tells every rank of the other version.
    fn fetch<T: Pod>(&mut self, rank: usize) -> Option<T> {
        try_pod_read_unaligned(&self.store.fetch(rank).ok()?).ok()
    }

    /// Makes those of this rank's links that can be made. Collective.
    fn link(&mut self) -> Result<Links> {
        let (rank, size) = (self.rank(), self.size());
        let own = logged(HostAddresses::current(self.interface.as_deref()));
        self.store.publish(bytes_of(&own.unwrap_or(HostAddresses::zeroed())))?;
        let above = parent(rank).and_then(|parent| self.fetch::<HostAddresses>(parent));
        let listener = own.zip(above).and_then(|(own, above)| logged(own.listen_for(&above)));
        let invitation = listener.as_ref().map_or(Invitation::zeroed(), Listener::invitation);
        self.store.publish(bytes_of(&invitation))?;
        let invitations: Vec<Option<Invitation>> =
            children(rank, size).map(|child| self.fetch(child.start)).collect();

        // No step waits for a later step of another rank, so the tree's depth adds no time.
        let timeout = LINK_TIMEOUT.min(self.timeout / 4);
        let calling = Deadline::after(timeout);
        let calls: Vec<_> =
            invitations.iter().map(|it| logged(it.as_ref()?.call(calling))).collect();
        // A busy store answers some parents long after others, which must not count against a link.
        self.store.barrier()?;
        let (first, second) = (Deadline::after(timeout), Deadline::after(2 * timeout));
        let parent = listener.and_then(|listener| logged(listener.answer(first)));
        let confirmed = |(call, invitation): (Option<Link>, Option<Invitation>)| {
            logged(invitation?.confirm(call?, second))
        };
        let children = calls.into_iter().zip(invitations).map(confirmed).collect();
        Ok(Links { rank, size, parent, children })
    }

    fn choose_route(&mut self) -> Result<Route> {
        let mut links = self.link()?;
        // Each part of a broken tree lacks a link, so all ranks come to the same answer.
        match links.all_gather(&[], Deadline::after(self.timeout)) {
            Ok(_) => Ok(Route::Links(links)),
            Err(failure @ Failure::Gone(rank)) => {
                // A death breaks links too. The network is at fault only if all ranks still answer.
                logged(self.store.barrier()).ok_or_else(|| self.explain(failure))?;
                if let (0, Some(parent)) = (self.rank(), parent(rank)) {
                    warn_once!(
                        "rank {parent} cannot connect to rank {rank}, so start-up goes through the \
                         launcher, which is slow in large jobs; set SATEEN_INTERFACE to a network \
                         that joins the hosts, and let TCP through on it"
                    );
                }
                Ok(Route::Store)
            }
            Err(failure) => Err(self.explain(failure)),
        }
    }

    fn explain(&self, failure: Failure) -> Error {
        match failure {
            Failure::Gone(rank) => {
                Error::peer_failed(rank, "it exited, or was cut off, before the job had started")
            }
            Failure::Late => absent_ranks(self.timeout),
            Failure::Length { rank, theirs, expected } => different_lengths(rank, theirs, expected),
        }
    }
}

fn logged<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| log!(info, %error, "a link of the start-up tree is missing")).ok()
}

impl<S: Store> Bootstrap for Tree<S> {
    fn rank(&self) -> usize {
        self.store.rank()
    }

    fn size(&self) -> usize {
        self.store.size()
    }

    fn name(&self) -> &'static str {
        self.store.name()
    }

    fn use_interface(&mut self, name: Option<&str>) {
        self.interface = name.map(Into::into);
    }

    fn all_gather(&mut self, mine: &[u8]) -> Result<Vec<u8>> {
        if let Route::Undecided = self.route {
            self.route = self.choose_route()?;
        }
        let Route::Links(links) = &mut self.route else { return self.store.all_gather(mine) };
        links.all_gather(mine, Deadline::after(self.timeout)).map_err(|it| self.explain(it))
    }

    fn finish(&mut self) -> Result<()> {
        self.route = Route::Store;
        self.store.finish()
    }
}

//! All-gathers through a binomial tree of the ranks' own sockets.
//!
//! Through a launcher's store, a job would make ranks² requests for each all-gather. Here the store
//! only joins the tree, in two rounds: a rank reads where its parent runs, and the parent reads
//! where the rank listens for it. If any link cannot be made, all ranks fall back to the store.
//!
//! The first all-gather begins with the job's secret. On the links it is masked by rank 0's
//! [`Mask`], which the ranks work out from what only the launcher has carried.

mod gather;
mod link;

use std::time::Duration;

use bytemuck::{Pod, Zeroable, bytes_of, try_pod_read_unaligned};

use self::gather::{Failure, Links, children, parent};
use self::link::{Invitation, Link, Listener};
use super::deadline::Deadline;
use super::store::Store;
use super::{Bootstrap, absent_ranks, different_lengths};
use crate::host::{HostId, Interfaces, random};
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

/// A rank's random word. Its children read it in the store, and the links carry only the difference
/// between each rank's and its parent's.
type Mask = [u8; 16];

fn apply(mask: &[u8], bytes: &mut [u8]) {
    bytes.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}

/// Where a rank runs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct HostAddresses {
    host: HostId,
    interfaces: Interfaces,
    mask: Mask,
}

impl HostAddresses {
    fn current(interface: Option<&str>) -> Result<Self> {
        // A name that gives no address is for start-up to judge, once the ranks can tell each other.
        let interfaces = Interfaces::current(interface).or_else(|_| Interfaces::current(None))?;
        Ok(Self { host: HostId::current()?, interfaces, mask: random()? })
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

    /// Makes those of this rank's links that can be made, and returns them with its own mask and its
    /// parent's. Collective.
    fn link(&mut self) -> Result<(Links, [Mask; 2])> {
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
        let masks = [own, above.or(own)].map(|it| it.map_or(Mask::default(), |it| it.mask));
        Ok((Links { rank, size, parent, children }, masks))
    }

    /// Also returns rank 0's mask, or zeros if no link will be used.
    fn choose_route(&mut self) -> Result<(Route, Mask)> {
        let (mut links, [mut mask, mut difference]) = self.link()?;
        apply(&mask, &mut difference);
        // Each part of a broken tree lacks a link, so all ranks come to the same answer.
        match links.all_gather(&difference, Deadline::after(self.timeout)) {
            Ok(differences) => {
                for rank in std::iter::successors(Some(self.rank()), |&rank| parent(rank)) {
                    apply(&differences[rank * size_of::<Mask>()..], &mut mask);
                }
                Ok((Route::Links(links), mask))
            }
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
                Ok((Route::Store, Mask::default()))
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
            let (mut masked, (route, mask)) = (mine.to_vec(), self.choose_route()?);
            self.route = route;
            if self.rank() == 0 {
                apply(&mask, &mut masked);
            }
            let mut all = self.all_gather(&masked)?;
            apply(&mask, &mut all[..mine.len()]);
            return Ok(all);
        }
        let Route::Links(links) = &mut self.route else { return self.store.all_gather(mine) };
        links.all_gather(mine, Deadline::after(self.timeout)).map_err(|it| self.explain(it))
    }

    fn finish(&mut self) -> Result<()> {
        self.route = Route::Store;
        self.store.finish()
    }
}

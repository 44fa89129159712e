//! Detects that the fabric has failed between live ranks. A provider may lose what a broken connection
//! held and reconnect, or keep trying to, and report no error.

use std::time::Duration;

use crate::target::Link;
use crate::worker::WorkerState;
use crate::worker::links::Route;
use crate::{Error, ErrorKind};

/// The least time that a peer must be seen idle before the link is taken to have failed.
const MIN_TIMEOUT: Duration = Duration::from_secs(4);
/// About how long it takes to find a channel stalled, and to judge it.
const TIME_TO_NOTICE: Duration = Duration::from_secs(8);
/// A ping takes a descriptor.
const MAX_SUSPECTS: usize = 16;

const REFUSED: &str = "no connection can be made to";
const STALLED: &str = "data were lost on the way to or from";

/// A rank that this one cannot get through to, and for how long it may be seen idle meanwhile.
struct Suspect {
    rank: usize,
    error: Error,
    timeout: Duration,
    /// The reply route to a context that may have closed. Abandoning the route is enough: if the
    /// context is still there, it detects the failure by itself.
    expendable: Option<Route>,
}

impl WorkerState {
    /// For each round of maintenance. A probe, or its answer, arrives after whatever was lost, and so
    /// shows the gap.
    pub(super) fn probe_silent_peers(&mut self) {
        for index in 0..self.channels.len() {
            if self.channels[index].link == Link::Fabric {
                self.with_initiator(index, |initiator, io| initiator.tick(io));
            }
        }
    }

    /// For when a peer has found this worker stuck, which may be for lack of posted receives.
    pub(super) fn add_receives(&mut self) {
        if let Some(endpoint) =
            self.links.endpoint.as_mut().filter(|endpoint| !endpoint.is_stream())
        {
            endpoint.add_receives();
        }
    }

    /// Where packets keep their order, one that is out of its turn proves a loss.
    pub(super) fn gap(&self) -> Option<Error> {
        self.links.endpoint.as_ref().filter(|endpoint| endpoint.is_stream())?;
        let replies = self.channels.iter().filter(|it| it.initiator.has_gap()).map(|it| it.rank);
        let requests = self.responders.iter().filter(|(_, it)| it.0.has_gap());
        let mut ranks = replies.chain(requests.map(|(key, _)| key.0 as usize));
        let rank = ranks.find(|&rank| self.peer_table.check_alive(rank).is_ok())?;
        Some(self.link_error(format!("a message from rank {rank} was lost")))
    }

    /// For each round of maintenance: the error of a link whose other end has been idle for long enough.
    pub(super) fn failed_link(&mut self) -> Option<Error> {
        let (suspects, mut earlier) = (self.suspects(), std::mem::take(&mut self.pingers));
        for Suspect { rank, error, timeout, expendable } in suspects {
            if self.pingers.len() < MAX_SUSPECTS
                && !self.pingers.contains_key(&rank)
                && self.peer_table.check_alive(rank).is_ok()
                && let Some(ping_address) = self.peer_table.ping_address_of(rank)
            {
                let mut pinger = earlier.remove(&rank).unwrap_or_default();
                match expendable {
                    _ if pinger.advance(ping_address) < timeout => {
                        _ = self.pingers.insert(rank, pinger)
                    }
                    Some(route) => _ = self.links.abandon(route),
                    None => return Some(error),
                }
            }
        }
        None
    }

    /// Those with the shortest timeout first.
    fn suspects(&mut self) -> Vec<Suspect> {
        let Some(endpoint) = &mut self.links.endpoint else { return Vec::new() };
        let suspect = |rank, error, timeout| Suspect { rank, error, timeout, expendable: None };
        let on_fabric = || self.channels.iter().filter(|channel| channel.link == Link::Fabric);
        let mut suspects = Vec::new();
        // An operation has failed, and the receiver of a message queued behind it would not know.
        for channel in on_fabric().filter(|_| self.context == 0) {
            let error = channel.initiator.check().err();
            suspects.extend(error.map(|error| suspect(channel.rank, error, MIN_TIMEOUT)));
        }
        // The origin would wait for ever behind a reply that was never sent.
        for (&(rank, ..), (_, route, _)) in &self.responders {
            let error = route.address().and_then(|to| endpoint.unsent_to(to)).cloned();
            suspects.extend(error.map(|error| suspect(rank as usize, error, MIN_TIMEOUT)));
        }
        let requests = on_fabric().map(|channel| (channel.rank, channel.route, false));
        let replies = self.responders.iter().map(|(key, it)| (key.0 as usize, it.1, key.1 != 0));
        let mut stuck: Vec<_> = requests
            .chain(replies)
            .filter(|(_, route, _)| route.address().is_some_and(|to| endpoint.is_cut_off_from(to)))
            .map(|(rank, route, is_expendable)| (is_expendable.then_some(route), rank, REFUSED))
            .collect();
        // In a socket, a probe can wait for long behind what a slow link has yet to carry.
        if !endpoint.is_stream() && !endpoint.completes_in_order() {
            let stalled =
                on_fabric().filter(|it| it.initiator.is_stalled() && it.initiator.check().is_ok());
            stuck.extend(stalled.map(|channel| (None, channel.rank, STALLED)));
        }
        let timeout =
            self.peer_table.settings.timeout.saturating_sub(TIME_TO_NOTICE).max(MIN_TIMEOUT);
        suspects.extend(stuck.into_iter().map(|(expendable, rank, harm)| {
            let error = self.link_error(format!("{harm} rank {rank}, which lives"));
            Suspect { rank, error, timeout, expendable }
        }));
        suspects
    }

    fn link_error(&self, harm: String) -> Error {
        let message = match self.peer_table.provider() {
            Ok(provider) if provider.limits().hardware => format!(
                "{harm}; check the link of {}, or choose another with SATEEN_INTERFACE",
                provider.adapter()
            ),
            _ => format!("{harm}; let no firewall reset or refuse the job's connections"),
        };
        Error::new(ErrorKind::Fabric, message)
    }
}

//! Detects that the fabric has failed between live ranks. A provider may lose what a broken connection
//! held and reconnect, or keep trying to, and report no error.

use std::time::Duration;

use crate::fabric::FabricEndpoint;
use crate::target::Link;
use crate::worker::links::Route;
use crate::worker::{WorkerState, routes};
use crate::{Error, ErrorKind};

/// The least time that a peer must be seen idle before the link is taken to have failed.
const MIN_TIMEOUT: Duration = Duration::from_secs(4);
/// About how long it takes to find a channel stalled, and to judge it.
const TIME_TO_NOTICE: Duration = Duration::from_secs(8);
/// More than a working link takes to acknowledge a packet.
const ROUND_TRIP: Duration = Duration::from_millis(500);
/// A ping that is answered may have waited this long for an outage to end.
const PING_DELAY: Duration = Duration::from_millis(1500);
/// A ping takes a descriptor.
const MAX_SUSPECTS: usize = 16;

const REFUSED: &str = "no connection can be made to";
const STALLED: &str = "data were lost on the way to or from";
const DROPPED: &str = "the network passes pings, but drops the data for";
const SAME_MTU: &str =
    "give the hosts and switches one MTU, and let no firewall drop the job's traffic";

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
    pub(super) fn failed_link(&mut self, was_pinged: bool) -> Option<Error> {
        let mut suspects = self.suspects();
        suspects.extend(self.undelivered(was_pinged));
        let mut earlier = std::mem::take(&mut self.pingers);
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
        self.ping_stalled_streams();
        None
    }

    /// The ranks that a socket's data do not reach. Replies are looked at only once an origin has
    /// pinged, since nothing else shows that one is missing.
    fn undelivered(&self, was_pinged: bool) -> Vec<Suspect> {
        let is_wanted = was_pinged || !self.pingers.is_empty() || self.stalled().next().is_some();
        let endpoint = self.links.endpoint.as_ref().filter(|it| it.is_stream() && is_wanted);
        let stuck = endpoint.map(FabricEndpoint::undelivered).unwrap_or_default();
        let suspect = |(rank, route): (usize, Route)| {
            let &(_, quiet) = stuck.iter().find(|(to, _)| route.address() == Some(*to))?;
            // After an outage, the kernel may stay quiet for as long again. So only a try counts that
            // was made while pings got through, and has had time for its answer.
            let timeout = match quiet < ROUND_TRIP {
                true => Duration::MAX,
                false => self.link_timeout().max(quiet + PING_DELAY),
            };
            let message = format!("{DROPPED} rank {rank}, which lives; {SAME_MTU}");
            let error = Error::new(ErrorKind::Fabric, message);
            Some(Suspect { rank, error, timeout, expendable: None })
        };
        routes(&self.channels, &self.responders).filter_map(suspect).collect()
    }

    /// Has the targets that owe an answer look at their own sockets.
    fn ping_stalled_streams(&mut self) {
        let is_stream = self.links.endpoint.as_ref().is_some_and(FabricEndpoint::is_stream);
        let ranks: Vec<_> = self.stalled().filter(|_| is_stream).take(MAX_SUSPECTS).collect();
        let mut earlier = std::mem::take(&mut self.prompts);
        for rank in ranks.into_iter().filter(|rank| !self.pingers.contains_key(rank)) {
            if let Some(address) = self.peer_table.ping_address_of(rank) {
                let pinger =
                    self.prompts.entry(rank).or_insert(earlier.remove(&rank).unwrap_or_default());
                pinger.advance(address);
            }
        }
    }

    /// The ranks whose answers through the fabric are overdue.
    fn stalled(&self) -> impl Iterator<Item = usize> {
        let channels = self.channels.iter().filter(|it| it.link == Link::Fabric);
        channels
            .filter(|it| it.initiator.is_stalled() && it.initiator.check().is_ok())
            .map(|it| it.rank)
    }

    fn link_timeout(&self) -> Duration {
        self.peer_table.settings.timeout.saturating_sub(TIME_TO_NOTICE).max(MIN_TIMEOUT)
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
            stuck.extend(self.stalled().map(|rank| (None, rank, STALLED)));
        }
        let timeout = self.link_timeout();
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

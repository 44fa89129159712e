//! Finding out that the fabric has failed between living ranks. A provider may lose what a broken
//! connection held and make another, or keep trying to, without a word.

use std::time::Duration;

use super::State;
use super::links::Route;
use crate::operation::Link;
use crate::{Error, ErrorKind};

/// The least that a peer must be seen idle before it is not to blame.
const MIN_PATIENCE: Duration = Duration::from_secs(4);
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
    patience: Duration,
    /// The way back to a context that may have closed. To give that up is enough: if the context
    /// is still there, it notices by itself.
    expendable: Option<Route>,
}

impl State {
    /// For each upkeep. A probe, or its answer, comes behind whatever was lost.
    pub(super) fn probe_silent_peers(&mut self) {
        for index in 0..self.channels.len() {
            if self.channels[index].link == Link::Fabric {
                self.with_origin(index, |origin, way| origin.tick(way));
            }
        }
    }

    /// For when a peer has found this endpoint stuck, which it may be for want of receives.
    pub(crate) fn make_room_for_messages(&mut self) {
        if let Some(port) = self.links.port.as_mut().filter(|port| !port.is_stream()) {
            port.add_receives();
        }
    }

    /// Where messages keep their order, one that is out of its turn proves a loss.
    pub(super) fn gap(&self) -> Option<Error> {
        self.links.port.as_ref().filter(|port| port.is_stream())?;
        let replies = self.channels.iter().filter(|it| it.origin.has_gap()).map(|it| it.rank);
        let requests = self.sessions.iter().filter(|(_, it)| it.0.has_gap());
        let mut ranks = replies.chain(requests.map(|(key, _)| key.0 as usize));
        let rank = ranks.find(|&rank| self.directory.check_alive(rank).is_ok())?;
        Some(self.link_error(format!("a message from rank {rank} was lost")))
    }

    /// For each upkeep: the failure of a link whose other end has been idle for long enough.
    pub(super) fn failed_link(&mut self) -> Option<Error> {
        let (suspects, mut earlier) = (self.suspects(), std::mem::take(&mut self.pingers));
        for Suspect { rank, error, patience, expendable } in suspects {
            if self.pingers.len() < MAX_SUSPECTS
                && !self.pingers.contains_key(&rank)
                && self.directory.check_alive(rank).is_ok()
                && let Some(pulse) = self.directory.pulse_of(rank)
            {
                let mut pinger = earlier.remove(&rank).unwrap_or_default();
                match expendable {
                    _ if pinger.advance(pulse) < patience => _ = self.pingers.insert(rank, pinger),
                    Some(route) => _ = self.links.abandon(route),
                    None => return Some(error),
                }
            }
        }
        None
    }

    /// The least patient first.
    fn suspects(&mut self) -> Vec<Suspect> {
        let Some(port) = &mut self.links.port else { return Vec::new() };
        let suspect = |rank, error, patience| Suspect { rank, error, patience, expendable: None };
        let on_fabric = || self.channels.iter().filter(|channel| channel.link == Link::Fabric);
        let mut suspects = Vec::new();
        // An operation has failed, and the reader of a letter behind it would not know.
        for channel in on_fabric().filter(|_| self.identity.context == 0) {
            let error = channel.origin.check().err();
            suspects.extend(error.map(|error| suspect(channel.rank, error, MIN_PATIENCE)));
        }
        // The origin would wait for ever behind a reply that was never sent.
        for (&(rank, ..), (_, route)) in &self.sessions {
            let error = route.address().and_then(|to| port.unsent_to(to)).cloned();
            suspects.extend(error.map(|error| suspect(rank as usize, error, MIN_PATIENCE)));
        }
        let requests = on_fabric().map(|channel| (channel.rank, channel.route, false));
        let replies = self.sessions.iter().map(|(key, it)| (key.0 as usize, it.1, key.1 != 0));
        let mut stuck: Vec<_> = requests
            .chain(replies)
            .filter(|(_, route, _)| route.address().is_some_and(|to| port.is_cut_off_from(to)))
            .map(|(rank, route, is_expendable)| (is_expendable.then_some(route), rank, REFUSED))
            .collect();
        // In a socket, a probe can wait for long behind what a slow link has yet to carry.
        if !port.is_stream() && !port.completes_in_order() {
            let stalled =
                on_fabric().filter(|it| it.origin.is_stalled() && it.origin.check().is_ok());
            stuck.extend(stalled.map(|channel| (None, channel.rank, STALLED)));
        }
        let timeout = self.directory.settings.timeout;
        let patience = timeout.saturating_sub(TIME_TO_NOTICE).max(MIN_PATIENCE);
        suspects.extend(stuck.into_iter().map(|(expendable, rank, harm)| {
            let error = self.link_error(format!("{harm} rank {rank}, which lives"));
            Suspect { rank, error, patience, expendable }
        }));
        suspects
    }

    fn link_error(&self, harm: String) -> Error {
        let message = match self.directory.provider() {
            Ok(provider) if provider.limits().hardware => format!(
                "{harm}; check the link of {}, or choose another with SATEEN_INTERFACE",
                provider.adapter()
            ),
            _ => format!("{harm}; let no firewall reset or refuse the job's connections"),
        };
        Error::new(ErrorKind::Fabric, message)
    }
}

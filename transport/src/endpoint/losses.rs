//! Finding out that the fabric has failed between living ranks. A provider may lose what a broken
//! connection held and make another, or keep trying to, without a word.

use std::time::Duration;

use super::{State, routes};
use crate::operation::Link;
use crate::{Error, ErrorKind};

/// The least that a peer must be seen idle before it is not to blame.
const MIN_PATIENCE: Duration = Duration::from_secs(3);
/// About how long it takes to find a channel stalled, and to judge it.
const TIME_TO_NOTICE: Duration = Duration::from_secs(8);
/// A ping takes a descriptor.
const MAX_SUSPECTS: usize = 16;

/// A rank that this one cannot get through to, and for how long it may be seen idle meanwhile.
struct Suspect {
    rank: usize,
    error: Error,
    patience: Duration,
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
        for Suspect { rank, error, patience } in suspects {
            if self.pingers.len() < MAX_SUSPECTS
                && !self.pingers.contains_key(&rank)
                && self.directory.check_alive(rank).is_ok()
                && let Some(pulse) = self.directory.pulse_of(rank)
            {
                let mut pinger = earlier.remove(&rank).unwrap_or_default();
                if pinger.advance(pulse) >= patience {
                    return Some(error);
                }
                self.pingers.insert(rank, pinger);
            }
        }
        None
    }

    /// The least patient first.
    fn suspects(&mut self) -> Vec<Suspect> {
        let Some(port) = &mut self.links.port else { return Vec::new() };
        let suspect = |rank, error, patience| Suspect { rank, error, patience };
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
        let mut stuck: Vec<_> = routes(&self.channels, &self.sessions)
            .filter(|(_, route)| route.address().is_some_and(|to| port.is_cut_off_from(to)))
            .map(|(rank, _)| (rank, "no connection can be made to"))
            .collect();
        // In a socket, a probe can wait for long behind what a slow link has yet to carry.
        if !port.is_stream() {
            let stalled =
                on_fabric().filter(|it| it.origin.is_stalled() && it.origin.check().is_ok());
            stuck.extend(
                stalled.map(|channel| (channel.rank, "data were lost on the way to or from")),
            );
        }
        let patience =
            self.directory.settings.timeout.saturating_sub(TIME_TO_NOTICE).max(MIN_PATIENCE);
        suspects.extend(stuck.into_iter().map(|(rank, harm)| {
            suspect(rank, self.link_error(format!("{harm} rank {rank}, which lives")), patience)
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

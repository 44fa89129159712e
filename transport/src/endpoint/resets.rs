//! Finding out that a TCP connection between living ranks was reset. That loses what it held, and
//! the provider makes another, or keeps trying to, without a word.

use std::time::Duration;

use super::failure::SHORTAGE;
use super::{State, routes};
use crate::fabric::Port;
use crate::operation::Link;
use crate::{Error, ErrorKind};

impl State {
    /// For each upkeep. A probe, or its answer, comes behind whatever was lost.
    pub(super) fn probe_silent_peers(&mut self) {
        if self.links.port.as_ref().is_some_and(Port::is_stream) {
            for index in 0..self.channels.len() {
                if self.channels[index].link == Link::Fabric {
                    self.with_origin(index, |origin, way| origin.tick(way));
                }
            }
        }
    }

    /// What a reset seems to have done, and how long that must last to be believed.
    pub(super) fn harm_of_a_reset(&mut self) -> Option<(Error, Duration)> {
        let Self { links, channels, sessions, directory, .. } = self;
        let port = links.port.as_mut().filter(|port| port.is_stream())?;
        let lives = |rank: usize| directory.check_alive(rank).is_ok();
        let error = |harm: String| {
            let remedy = "let no firewall reset the job's connections";
            Error::new(ErrorKind::Fabric, format_args!("{harm}; {remedy}"))
        };
        let replies = channels.iter().filter(|it| it.origin.has_gap()).map(|it| it.rank);
        let requests = sessions.iter().filter(|(_, it)| it.0.has_gap()).map(|it| it.0.0 as usize);
        if let Some(rank) = replies.chain(requests).find(|&rank| lives(rank)) {
            return Some((error(format!("a message from rank {rank} was lost")), SHORTAGE));
        }
        let (rank, _) = routes(channels, sessions).find(|&(rank, route)| {
            route.address().is_some_and(|to| port.is_cut_off_from(to)) && lives(rank)
        })?;
        // If the peer has died, the evidence comes first.
        let patience = 2 * directory.settings.timeout;
        Some((error(format!("the connection to rank {rank} broke for good")), patience))
    }
}

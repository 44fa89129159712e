//! What a wait says when it has lasted for `SATEEN_STUCK_SECONDS`: one line for all of its host.
//!
//! A long wait is first posted with the host's lowest rank. The first to reach the deadline reports
//! all that are posted, so ranks need not have begun to wait together.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use crate::log::warn;
use crate::peers::PeerTable;
use crate::shared::{LongWait, Posted};
use crate::text::ShortText;
use crate::worker::Worker;

/// A wait is posted after half the deadline, or this long.
const MAX_UNPOSTED: Duration = Duration::from_secs(5);

/// What a wait is for. It is put into words only if the wait gets stuck.
#[derive(Clone, Copy)]
pub struct Awaited<'a> {
    what: &'a dyn Display,
    peer: Option<usize>,
    /// In place of `peer`: the channel of the wait's worker that leads to it.
    channel: Option<usize>,
    pub(super) is_stoppable: bool,
}

impl<'a> Awaited<'a> {
    /// `what` follows "waits in", as in "a barrier". `peer` is the world rank that holds it up, if
    /// one is known.
    #[inline]
    pub fn new(what: &'a dyn Display, peer: Option<usize>) -> Self {
        Self { what, peer, channel: None, is_stoppable: false }
    }

    /// Marks a wait that heeds its thread's [`Stop`](super::Stop). The caller must be able to return
    /// with what it waits for still to come.
    #[inline]
    pub fn stoppable(self) -> Self {
        Self { is_stoppable: true, ..self }
    }

    pub(super) fn on_channel(what: &'a dyn Display, channel: usize) -> Self {
        Self { what, peer: None, channel: Some(channel), is_stoppable: false }
    }
}

/// Tells the team with this tag from others, after the name of a call. It is empty for the whole job.
pub struct OfTeam(pub u64);

impl Display for OfTeam {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.0 == 0 { Ok(()) } else { write!(f, " (team {:x})", self.0) }
    }
}

/// How far one wait has got towards being reported.
#[derive(Default)]
pub(super) enum Stuck<'a> {
    #[default]
    NotYet,
    Posted(Posted<'a>),
    /// The host's table is out of reach, so the wait speaks for itself.
    Alone(LongWait),
    Reported,
}

impl<'a> Stuck<'a> {
    /// For now and then, in a wait that has `waited` so long.
    #[cold]
    pub(super) fn review(
        &mut self,
        peer_table: &'a PeerTable,
        worker: &Worker,
        awaited: Awaited<'_>,
        waited: Duration,
    ) {
        let Some(deadline) = peer_table.settings.stuck_after else { return };
        let mut waits = match self {
            Self::NotYet if waited >= MAX_UNPOSTED.min(deadline / 2) => {
                let peer = awaited.channel.map(|channel| worker.lock().rank_of(channel));
                let wait = LongWait {
                    rank: peer_table.rank as u32,
                    peer: peer.or(awaited.peer).map_or(0, |peer| peer as u32 + 1),
                    what: ShortText::new(awaited.what.to_string().as_bytes()),
                };
                let table = peer_table.host_control_block().map(|it| it.long_waits());
                *self = table.and_then(|it| it.post(wait)).map_or(Self::Alone(wait), Self::Posted);
                return;
            }
            Self::Posted(posted) if waited >= deadline => posted.collect(),
            &mut Self::Alone(wait) if waited >= deadline => {
                *self = Self::Reported;
                vec![wait]
            }
            _ => return,
        };
        // A rank that was killed has left its wait behind.
        waits.retain(|wait| peer_table.check_alive(wait.rank as usize).is_ok());
        if !waits.is_empty() {
            let (system, seconds) = (rustix::system::uname(), deadline.as_secs());
            let (host, waits) = (system.nodename().to_string_lossy(), describe(&waits));
            warn(format_args!("still waiting after {seconds} s on {host}: {waits}"));
        }
    }
}

/// Gathers the ranks that wait in the same call.
fn describe(waits: &[LongWait]) -> String {
    let mut calls = BTreeMap::<_, [BTreeSet<u32>; 2]>::new();
    for wait in waits {
        let [ranks, peers] = calls.entry(wait.what.text()).or_default();
        ranks.insert(wait.rank);
        peers.extend(wait.peer.checked_sub(1));
    }
    let mut calls: Vec<_> = calls.into_iter().collect();
    calls.sort_by_key(|(_, [ranks, _])| ranks.first().copied());
    let clauses = calls.iter().map(|(what, [ranks, peers])| {
        // Those that wait in the same call only pass the delay on.
        let others: BTreeSet<u32> = peers - ranks;
        match if others.is_empty() { peers } else { &others } {
            peers if peers.is_empty() => format!("{} in {what}", list(ranks)),
            peers => format!("{} in {what}, for {}", list(ranks), list(peers)),
        }
    });
    clauses.collect::<Vec<_>>().join("; ")
}

/// Such as "rank 3" or "ranks 0-2,5".
fn list(ranks: &BTreeSet<u32>) -> String {
    let ranks: Vec<u32> = ranks.iter().copied().collect();
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!(
        "rank{} {}",
        if ranks.len() == 1 { "" } else { "s" },
        runs.collect::<Vec<_>>().join(",")
    )
}

//! An endpoint joins the protocol to its links. Each context has one. The rank's first, its *home*,
//! also serves what other ranks ask of this one.

mod failure;
mod links;
mod losses;
mod receive;

use std::os::fd::RawFd;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use rustc_hash::FxHashMap;

use self::links::{Links, Route, Way};
use crate::counters::LiveCounters;
use crate::fabric::Port;
use crate::host::pulse::Pinger;
use crate::log::log;
use crate::node::Directory;
use crate::operation::Link;
use crate::protocol::{Identity, Origin, Owned, Session};
use crate::{Error, Result};

pub(crate) struct Endpoint {
    state: Mutex<State>,
    pub(crate) counters: Arc<LiveCounters>,
    /// Set by callers that drive progress, and cleared by the progress thread to see if they stop.
    pub(crate) claimed: AtomicBool,
}

impl Endpoint {
    pub(crate) fn new(directory: Arc<Directory>, context: u32, port: Option<Port>) -> Self {
        let counters = Arc::<LiveCounters>::default();
        let state = State {
            identity: Identity { secret: directory.secret, rank: directory.rank as u32, context },
            directory,
            counters: Arc::clone(&counters),
            links: Links::new(port),
            channels: Vec::new(),
            channel_of: FxHashMap::default(),
            last_channel: 0,
            busy: Vec::new(),
            sessions: FxHashMap::default(),
            owned: Owned::default(),
            closed: None,
            stuck_upkeeps: 0,
            pingers: FxHashMap::default(),
            // So that the first use wakes the progress thread, which does not know it yet.
            watched: true,
            unpolled: 0,
        };
        Self { state: Mutex::new(state), counters, claimed: AtomicBool::new(false) }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        crate::locked(&self.state)
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, State>> {
        self.state.try_lock().ok()
    }
}

pub(crate) struct Channel {
    pub(crate) origin: Origin,
    pub(crate) rank: usize,
    pub(crate) link: Link,
    route: Route,
    last_watch: Instant,
    /// When it was first found broken while the provider held a caller's memory.
    broken: Option<Instant>,
}

/// By the origin's rank and context.
type Sessions = FxHashMap<(u32, u32, Link), (Session, Route)>;

/// Where requests and replies go, with the rank that each route leads to.
fn routes(channels: &[Channel], sessions: &Sessions) -> impl Iterator<Item = (usize, Route)> {
    let requests = channels.iter().map(|channel| (channel.rank, channel.route));
    requests.chain(sessions.iter().map(|(key, (_, route))| (key.0 as usize, *route)))
}

pub(crate) struct State {
    identity: Identity,
    directory: Arc<Directory>,
    counters: Arc<LiveCounters>,
    links: Links,
    /// Made on first use and never removed, so that an index names one for good.
    pub(crate) channels: Vec<Channel>,
    channel_of: FxHashMap<(usize, Link), usize>,
    last_channel: usize,
    /// Channels that found the provider busy.
    busy: Vec<usize>,
    sessions: Sessions,
    pub(crate) owned: Owned,
    /// Why the fabric can no longer be used.
    closed: Option<Error>,
    /// For how many upkeeps in a row a link has been stuck.
    stuck_upkeeps: u32,
    /// For the ranks that this endpoint cannot get through to.
    pingers: FxHashMap<usize, Pinger>,
    /// Whether the progress thread sleeps on this endpoint's events.
    watched: bool,
    /// The weight of what has been started since a start last polled.
    pub(crate) unpolled: usize,
}

/// How the progress thread may sleep on an endpoint.
pub(crate) enum Rest {
    /// Not at all: there is work.
    None,
    /// Briefly: something needs polling.
    Brief,
    /// Until the doorbell, or this descriptor if there is one.
    Until(Option<RawFd>),
}

impl State {
    pub(crate) fn find_channel(&mut self, rank: usize, link: Link) -> Option<usize> {
        if self
            .channels
            .get(self.last_channel)
            .is_none_or(|last| (last.rank, last.link) != (rank, link))
        {
            self.last_channel = *self.channel_of.get(&(rank, link))?;
        }
        Some(self.last_channel)
    }

    /// The channel to `rank`, made on first use.
    pub(crate) fn channel(&mut self, rank: usize, link: Link) -> Result<usize> {
        if let Some(index) = self.find_channel(rank, link) {
            return Ok(index);
        }
        self.directory.check_open()?;
        self.check_fabric(link)?;
        let (route, name) = self.links.connect(&self.directory, rank, link)?;
        log!(debug, to = rank, ?link, context = self.identity.context, "opened a channel");
        let sizes = self.directory.sizes;
        let sizes = if link == Link::Ring { sizes.for_rings() } else { sizes };
        let origin = Origin::new(self.identity, &name, rank, sizes);
        self.channel_of.insert((rank, link), self.channels.len());
        self.channels.push(Channel {
            origin,
            rank,
            link,
            route,
            last_watch: Instant::now(),
            broken: None,
        });
        // The progress thread does not know the new ring or port yet.
        self.unwatch();
        Ok(self.channels.len() - 1)
    }

    /// Lets `act` work on a channel's origin and outlet.
    pub(crate) fn with_origin<T>(
        &mut self,
        index: usize,
        act: impl FnOnce(&mut Origin, &mut Way<'_>) -> T,
    ) -> T {
        let Channel { origin, route, .. } = &mut self.channels[index];
        let (directory, counters) = (&*self.directory, &*self.counters);
        let outcome = act(
            origin,
            &mut Way { links: &mut self.links, route: *route, channel: index, directory, counters },
        );
        if origin.is_busy() && !self.busy.contains(&index) {
            self.busy.push(index);
        }
        outcome
    }

    /// Fails if `link` is the fabric and that has been closed.
    pub(crate) fn check_fabric(&self, link: Link) -> Result<()> {
        self.closed.clone().filter(|_| link == Link::Fabric).map_or(Ok(()), Err)
    }

    /// For callers that test instead of waiting: whether to ask again if the channel's peer lives.
    pub(crate) fn is_watch_due(&mut self, index: usize) -> bool {
        let (last, now) = (&mut self.channels[index].last_watch, Instant::now());
        let due = now - *last >= crate::node::LIVENESS_PERIOD;
        if due {
            *last = now;
        }
        due
    }

    /// The port, opened on first use.
    pub(crate) fn port(&mut self) -> Result<&mut Port> {
        self.check_fabric(Link::Fabric)?;
        if self.links.port.is_none() {
            self.unwatch();
        }
        self.links.port(&self.directory)
    }

    /// Whether some of a channel's messages have not left this process yet.
    pub(crate) fn is_sending_on(&mut self, index: usize) -> bool {
        self.links.is_sending(self.channels[index].route)
    }

    /// Whether every message has left this process.
    pub(crate) fn is_drained(&self) -> bool {
        !self.links.has_backlog()
            && self.links.port.as_ref().is_none_or(|port| port.sends_in_flight() == 0)
    }

    /// Makes flushes wait for the letters sent so far, confirmed or not.
    pub(crate) fn confirm_all(&mut self) {
        for channel in 0..self.channels.len() {
            self.with_origin(channel, |origin, way| origin.confirm_all(way));
        }
    }

    /// Whether every request through the fabric has been answered, or never will be.
    pub(crate) fn is_fabric_quiet(&self) -> bool {
        let mut channels = self.channels.iter().filter(|channel| channel.link == Link::Fabric);
        channels.all(|channel| channel.origin.is_quiet() || channel.origin.check().is_err())
    }

    /// The ranks that it has had traffic with through the fabric, some of them twice.
    pub(crate) fn fabric_peers(&self) -> impl Iterator<Item = usize> {
        routes(&self.channels, &self.sessions)
            .filter_map(|(rank, route)| route.address().map(|_| rank))
    }

    /// Whether the progress thread sleeps on this endpoint's events.
    pub(crate) fn is_watched(&self) -> bool {
        self.watched
    }

    pub(crate) fn has_descriptor(&self) -> bool {
        self.links.port.as_ref().is_some_and(|port| port.wait_fd().is_some())
    }

    /// The provider's descriptor, if its next event will make that readable.
    pub(crate) fn sleep_descriptor(&mut self) -> Option<RawFd> {
        let port = self.links.port.as_mut()?;
        port.wait_fd().filter(|_| port.may_sleep())
    }

    /// For the progress thread: arranges to be woken by the next event.
    pub(crate) fn watch(&mut self) -> Rest {
        self.watched = true;
        self.set_attended(false);
        let rings_quiet = self.links.copied.is_empty()
            && self.links.rings.iter_mut().all(|ring| ring.pair.park());
        let polled = !self.busy.is_empty() || self.links.needs_polling() || self.has_offers();
        let port = self.links.port.as_mut();
        match port.map(|port| port.wait_fd().map(|fd| (fd, port.may_sleep()))) {
            _ if !rings_quiet => Rest::None,
            Some(None) => Rest::Brief,
            _ if polled => Rest::Brief,
            Some(Some((_, false))) => Rest::None,
            Some(Some((fd, true))) => Rest::Until(Some(fd)),
            None => Rest::Until(None),
        }
    }

    /// Takes the endpoint back from the progress thread, which every event would otherwise wake.
    #[inline]
    pub(crate) fn unwatch(&mut self) {
        if std::mem::take(&mut self.watched) {
            self.links.rings.iter().for_each(|ring| ring.pair.unpark());
            self.directory.doorbell.ring();
            self.set_attended(true);
        }
    }

    fn set_attended(&self, attended: bool) {
        if self.identity.context == 0 {
            self.directory.set_attended(attended);
        }
    }
}

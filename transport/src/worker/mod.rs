//! A worker joins the protocol to its links. Each context has one. The rank's first, its *primary*,
//! also serves what other ranks ask of this one.

mod failure;
mod links;
mod messages;
mod receive;
mod rendezvous;
mod retirement;
mod ring_link;
mod rings;

use std::ops::Range;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use self::links::{ChannelIo, Links, Route};
pub use self::messages::MessageLinks;
use self::messages::Offered;
use self::retirement::Retirement;
use crate::counters::LiveCounters;
use crate::fabric::FabricEndpoint;
use crate::host::poll::becomes_readable;
use crate::liveness::Pinger;
use crate::log::log;
use crate::peers::PeerTable;
use crate::protocol::{Identity, Initiator, Responder, TargetState, Token};
use crate::shared::Alertness;
use crate::target::Link;
use crate::{Error, Result};

/// A caller that only starts operations polls once in this many small ones. Each acknowledgement
/// that it sees sends off the shared packet, and a send costs as much as a hundred starts.
const POLL_PERIOD: usize = 128;
/// What any other start counts for.
const LARGE_START: usize = POLL_PERIOD / 32;

pub(crate) struct Worker {
    state: Mutex<WorkerState>,
    counters: Arc<LiveCounters>,
    /// Set by callers that drive progress, and cleared by the progress thread to see if they stop.
    claimed: AtomicBool,
    /// Counts callers' turns of progress, and wraps.
    turns: AtomicU32,
}

impl Worker {
    pub(crate) fn new(
        peer_table: Arc<PeerTable>,
        context: u32,
        endpoint: Option<FabricEndpoint>,
    ) -> Self {
        let counters = Arc::<LiveCounters>::default();
        let state = WorkerState {
            context,
            peer_table,
            counters: Arc::clone(&counters),
            links: Links::new(endpoint),
            channels: Vec::new(),
            channel_of: FxHashMap::default(),
            last_channel: 0,
            busy: Vec::new(),
            responders: FxHashMap::default(),
            deferring: Vec::new(),
            target_state: TargetState::default(),
            offered: Offered::default(),
            retirement: None,
            closed: None,
            stuck_rounds: 0,
            pingers: FxHashMap::default(),
            prompts: FxHashMap::default(),
            unpolled: 0,
        };
        Self {
            state: Mutex::new(state),
            counters,
            claimed: AtomicBool::new(false),
            turns: AtomicU32::new(0),
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, WorkerState> {
        crate::locked(&self.state)
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, WorkerState>> {
        self.state.try_lock().ok()
    }

    #[inline]
    pub(crate) fn counters(&self) -> &LiveCounters {
        &self.counters
    }

    /// One turn of progress by a caller, which tells the progress thread to keep away.
    pub(crate) fn drive(&self, state: &mut WorkerState) -> bool {
        self.claim(state);
        state.progress()
    }

    /// Has the progress thread keep away for now, and look at the worker afresh when callers stop.
    #[inline]
    pub(crate) fn claim(&self, state: &mut WorkerState) {
        self.claimed.store(true, Relaxed);
        self.turns.store(self.turns().wrapping_add(1), Relaxed);
        state.unwatch();
    }

    /// After a caller has used the matcher: what that leaves to do must not find the thread asleep.
    #[inline]
    pub(crate) fn after_messages(&self, state: &mut WorkerState) {
        if state.take_unseen_work() {
            self.claim(state);
        }
    }

    /// Keeps replies flowing for a caller that never waits: it polls at least once each time the
    /// progress thread has looked at the worker.
    pub(crate) fn after_start(&self, state: &mut WorkerState, is_small: bool) {
        state.unpolled += if is_small { 1 } else { LARGE_START };
        if !self.is_claimed() || state.unpolled >= POLL_PERIOD {
            state.unpolled = 0;
            self.drive(state);
        }
    }

    pub(crate) fn turns(&self) -> u32 {
        self.turns.load(Relaxed)
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.claimed.load(Relaxed)
    }

    /// Whether a caller has driven it since the last time.
    pub(crate) fn take_claim(&self) -> bool {
        self.claimed.swap(false, Relaxed)
    }

    /// Has the progress thread take over at once.
    pub(crate) fn hand_over(&self) {
        self.claimed.store(false, Relaxed);
        let state = self.lock();
        if !state.links.watched {
            state.peer_table.doorbell.ring();
        }
    }
}

struct Channel {
    initiator: Initiator,
    rank: usize,
    link: Link,
    route: Route,
    /// What its replies must bring.
    token: Token,
    last_watch: Instant,
    /// When it was first found broken while the provider held a caller's memory.
    broken: Option<Instant>,
}

/// The origin's rank and context.
type ResponderKey = (u32, u32, Link);
/// Each has the token that its requests must bring.
type Responders = FxHashMap<ResponderKey, (Responder, Route, Token)>;

/// Where requests and replies go, with the rank that each route leads to.
fn routes(channels: &[Channel], responders: &Responders) -> impl Iterator<Item = (usize, Route)> {
    let requests = channels.iter().map(|channel| (channel.rank, channel.route));
    requests.chain(responders.iter().map(|(key, (_, route, _))| (key.0 as usize, *route)))
}

pub(crate) struct WorkerState {
    context: u32,
    peer_table: Arc<PeerTable>,
    counters: Arc<LiveCounters>,
    links: Links,
    /// Made on first use and never removed, so that an index names one for good.
    channels: Vec<Channel>,
    channel_of: FxHashMap<(usize, Link), usize>,
    last_channel: usize,
    /// Channels that found the provider busy.
    busy: Vec<usize>,
    responders: Responders,
    /// Responders whose replies wait for staging.
    deferring: Vec<ResponderKey>,
    target_state: TargetState,
    offered: Offered,
    /// Set once its context is gone for good.
    retirement: Option<Retirement>,
    /// Why the fabric can no longer be used.
    closed: Option<Error>,
    /// For how many rounds of maintenance in a row a link has been stuck.
    stuck_rounds: u32,
    /// For the ranks that this worker cannot get through to.
    pingers: FxHashMap<usize, Pinger>,
    /// For other ranks that owe it an answer through a socket. Only their own end can judge those.
    prompts: FxHashMap<usize, Pinger>,
    /// The weight of what has been started since a start last polled.
    unpolled: usize,
}

/// How a thread may sleep on a worker.
pub(crate) enum IdleMode {
    /// Not at all: there is work.
    None,
    /// Briefly: something needs polling.
    Brief,
    /// Until the doorbell, or this descriptor if there is one.
    Until(Option<RawFd>),
}

impl WorkerState {
    /// The index of every channel.
    pub(crate) fn channels(&self) -> Range<usize> {
        0..self.channels.len()
    }

    /// The rank that a channel leads to.
    pub(crate) fn rank_of(&self, index: usize) -> usize {
        self.channels[index].rank
    }

    #[inline]
    pub(crate) fn initiator(&mut self, index: usize) -> &mut Initiator {
        &mut self.channels[index].initiator
    }

    /// What other ranks' requests act on, if this is the primary worker.
    pub(crate) fn target_state(&mut self) -> &mut TargetState {
        &mut self.target_state
    }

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
        self.peer_table.check_open()?;
        self.check_fabric(link)?;
        let (route, name) = self.links.connect(&self.peer_table, rank, link)?;
        log!(debug, to = rank, ?link, context = self.context, "opened a channel");
        let sizes = self.peer_table.sizes.on(link);
        let (own, context) = (self.peer_table.rank as u32, self.context);
        let [request, token] = self.peer_table.secret.tokens(own, context, rank as u32);
        let identity = Identity { token: request, rank: own, context };
        let initiator = Initiator::new(identity, &name, rank, sizes);
        self.channel_of.insert((rank, link), self.channels.len());
        self.channels.push(Channel {
            initiator,
            rank,
            link,
            route,
            token,
            last_watch: Instant::now(),
            broken: None,
        });
        // The progress thread does not know the new ring or fabric endpoint yet.
        self.unwatch();
        Ok(self.channels.len() - 1)
    }

    /// Lets `act` work on a channel's initiator and its I/O.
    pub(crate) fn with_initiator<T>(
        &mut self,
        index: usize,
        act: impl FnOnce(&mut Initiator, &mut ChannelIo<'_>) -> T,
    ) -> T {
        self.messages().1.with_initiator(index, act)
    }

    /// Whether a channel leads through shared memory.
    #[inline]
    pub(crate) fn is_ring(&self, index: usize) -> bool {
        self.channels[index].link == Link::Ring
    }

    /// Fails if `link` is the fabric and that has been closed.
    pub(crate) fn check_fabric(&self, link: Link) -> Result<()> {
        self.closed.clone().filter(|_| link == Link::Fabric).map_or(Ok(()), Err)
    }

    /// The fabric endpoint, opened on first use.
    pub(crate) fn endpoint(&mut self) -> Result<&mut FabricEndpoint> {
        self.check_fabric(Link::Fabric)?;
        if self.links.endpoint.is_none() {
            self.unwatch();
        }
        self.links.endpoint(&self.peer_table)
    }

    /// Whether every packet has left this process.
    pub(crate) fn is_drained(&self) -> bool {
        !self.links.has_backlog()
            && self.links.endpoint.as_ref().is_none_or(|endpoint| endpoint.sends_in_flight() == 0)
    }

    /// Makes flushes wait for the messages sent so far, confirmed or not.
    pub(crate) fn confirm_all(&mut self) {
        self.target_state.matcher.hurry_all();
        for channel in self.channels() {
            self.with_initiator(channel, |initiator, io| initiator.confirm_all(io));
        }
    }

    /// Whether every confirmed message has been delivered, or never will be.
    pub(crate) fn is_confirmed(&mut self) -> bool {
        let sending: Vec<usize> = self.target_state.matcher.sending().collect();
        self.channels().all(|index| {
            !sending.contains(&index) && self.has_delivered(index) || self.is_lost(index)
        })
    }

    /// Whether the peer has the confirmed messages that a channel has taken. What is in a ring
    /// outlasts its writer, once the peer has that open.
    pub(crate) fn has_delivered(&mut self, index: usize) -> bool {
        let Channel { initiator, route, .. } = &self.channels[index];
        initiator.is_flushed()
            && (!matches!(*route, Route::Ring(ring) if !self.links.rings[ring].pair.is_opened()))
    }

    pub(crate) fn is_lost(&self, index: usize) -> bool {
        let Channel { initiator, rank, .. } = &self.channels[index];
        initiator.check().and_then(|()| self.peer_table.check_alive(*rank)).is_err()
    }

    /// Whether every request through the fabric has been answered, or never will be.
    pub(crate) fn is_fabric_quiet(&self) -> bool {
        let mut channels = self.channels.iter().filter(|channel| channel.link == Link::Fabric);
        channels.all(|channel| channel.initiator.is_quiet() || channel.initiator.check().is_err())
    }

    /// The ranks that it has had traffic with through the fabric, some of them twice.
    pub(crate) fn fabric_peers(&self) -> impl Iterator<Item = usize> {
        routes(&self.channels, &self.responders)
            .filter_map(|(rank, route)| route.address().map(|_| rank))
    }

    /// Whether the provider has work that raises no event, and shows only on its descriptor: native
    /// traffic, or a connection to accept.
    pub(crate) fn has_unseen_traffic(&mut self) -> bool {
        self.links.endpoint.as_ref().is_some_and(|endpoint| endpoint.wait_fd().is_some())
            && self.sleep_descriptor().is_none_or(|it| becomes_readable(it, Duration::ZERO))
    }

    /// The provider's descriptor, if its next event will make that readable.
    pub(crate) fn sleep_descriptor(&mut self) -> Option<RawFd> {
        let endpoint = self.links.endpoint.as_mut()?;
        endpoint.wait_fd().filter(|_| endpoint.may_sleep())
    }

    /// For the progress thread, or a waiter in its place: arranges to be woken by the next event.
    pub(crate) fn watch(&mut self) -> IdleMode {
        self.links.watched = true;
        self.set_polling(false);
        let matcher = &self.target_state.matcher;
        let has_tasks = self.peer_table.has_tasks.load(Relaxed);
        let alertness = if has_tasks { Alertness::All } else { Alertness::Urgent };
        let rings_quiet = self.links.copied.is_empty()
            && !matcher.is_ready()
            && self.links.rings.iter_mut().all(|ring| ring.pair.park(alertness));
        let polled = self.is_held_up() || matcher.is_blocked() || self.has_offers();
        let endpoint = self.links.endpoint.as_mut();
        match endpoint.map(|endpoint| endpoint.wait_fd().map(|fd| (fd, endpoint.may_sleep()))) {
            _ if !rings_quiet => IdleMode::None,
            Some(None) => IdleMode::Brief,
            _ if polled => IdleMode::Brief,
            Some(Some((_, false))) => IdleMode::None,
            Some(Some((fd, true))) => IdleMode::Until(Some(fd)),
            None => IdleMode::Until(None),
        }
    }

    /// Whether messages have left work that the thread would not wake for.
    #[inline]
    fn take_unseen_work(&mut self) -> bool {
        let matcher = &self.target_state.matcher;
        std::mem::take(&mut self.links.has_used_fabric)
            || matcher.is_ready()
            || matcher.is_blocked()
    }

    /// As [`Worker::after_messages`], for a caller that may be about to sleep, and so claims nothing.
    #[inline]
    pub(crate) fn alert_thread(&mut self) {
        if self.take_unseen_work() {
            self.unwatch();
        }
    }

    /// Whether packets wait for something that no event announces.
    fn is_held_up(&self) -> bool {
        !self.busy.is_empty() || !self.deferring.is_empty() || self.links.needs_polling()
    }

    /// Takes the worker back from the progress thread, which every event would otherwise wake.
    #[inline]
    fn unwatch(&mut self) {
        if std::mem::take(&mut self.links.watched) {
            self.links.rings.iter_mut().for_each(|ring| ring.pair.unpark());
            if self.peer_table.settings.progress_thread {
                self.peer_table.doorbell.ring();
            }
            self.set_polling(true);
        }
    }

    fn set_polling(&self, polling: bool) {
        if self.context == 0 {
            self.peer_table.set_polling(polling);
        }
    }
}

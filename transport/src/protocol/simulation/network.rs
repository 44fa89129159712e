//! The simulated network: everything that is still to happen, each after a random delay.

use std::collections::BTreeMap;

use sateen_datatype::Primitive;
use testkit::Noise;

use super::audit::Audit;
use super::coverage::{Coverage, Scenario};
use super::provider::{Native, Verb};
use super::rank::WORD;
use crate::buffer::{Buffer, Pool};
use crate::counters::Counter;
use crate::protocol::{Initiator, PacketSink, RmaProvider, Sizes};
use crate::rma::{AtomicKind, Local, LocalSegment, Registration, RemoteSegment};
use crate::{Result, refuse};

/// Something that happens to a channel.
pub(super) enum Event {
    Request(Buffer),
    Reply(Buffer),
    /// The provider moves part of an operation's data, or reports its end.
    Native(Native),
    /// The provider reads the tail of a request, and reports that under a slot.
    Tail(Buffer, LocalSegment, usize),
    /// The caller makes its next call.
    Turn,
    /// The origin asks a busy provider again.
    Retry,
    /// Some seconds pass at the origin, which may then probe a silent target.
    Ticks,
    /// The target dies.
    Kill,
    /// The link starts to lose packets.
    Cut,
    /// One end's next allocation fails.
    Starve,
    /// The origin learns that the target is dead or unreachable.
    Notice,
    /// The origin closes its endpoint, which a provider that never reports forces it to.
    CloseEndpoint,
}

pub(super) struct Network {
    pub(super) rng: Noise,
    pub(super) coverage: Coverage,
    pub(super) sizes: Sizes,
    pub(super) pool: Pool,
    /// By channel.
    pub(super) audits: Vec<Audit>,
    /// Those that each channel holds.
    pub(super) registrations: Vec<usize>,
    /// The channel whose next allocation fails.
    pub(super) starving: Option<usize>,
    /// By due time, then by age.
    queue: BTreeMap<(usize, usize), (usize, Event)>,
    now: usize,
    scheduled: usize,
    /// The usual longest delay of requests, replies, native steps, calls, and the rest.
    delays: [usize; 5],
    limits: (usize, usize, usize),
    atomic_limit: usize,
    is_socket: bool,
    /// The provider is busy once in this many posts.
    busy_odds: usize,
}

impl Network {
    pub(super) fn new(mut rng: Noise, channels: usize) -> Self {
        let packet = rng.pick(&[2048, 2048, 4096]);
        let (credit, lists) = (packet * rng.pick(&[4, 4, 6]), rng.pick(&[700, 1500, 1 << 16]));
        let mut sizes = Sizes::new(packet);
        (sizes.credit, sizes.lists) = (credit, lists);
        sizes.pipeline.segment = rng.pick(&[256, 1000, sizes.pipeline.segment]);
        let mut delay = || rng.pick(&[1, 10, 100, 1000]);
        let delays = [delay(), delay(), delay(), delay() / 4 + 1, 500];
        let limits = (rng.pick(&[4, 3, 1]), rng.pick(&[4, 2, 1]), rng.pick(&[1 << 20, 500]));
        Self {
            atomic_limit: rng.pick(&[1000, 64, 17]),
            is_socket: !rng.one_in(4),
            busy_odds: rng.pick(&[1000, 10, 3]),
            rng,
            coverage: Coverage::new(),
            sizes,
            pool: Pool::default(),
            audits: (0..channels).map(|_| Audit::default()).collect(),
            registrations: vec![0; channels],
            starving: None,
            queue: BTreeMap::new(),
            now: 0,
            scheduled: 0,
            delays,
            limits,
        }
    }

    pub(super) fn schedule(&mut self, channel: usize, event: Event) {
        let usual = self.delays[match event {
            Event::Request(_) => 0,
            Event::Reply(_) => 1,
            Event::Native(_) | Event::Tail(..) | Event::Retry => 2,
            Event::Turn => 3,
            _ => 4,
        }];
        // Such as a send that the provider refused for a while, which later ones overtake.
        let longest = if self.rng.one_in(16) { 30 * usual } else { usual };
        self.scheduled += 1;
        self.queue.insert((self.now + self.rng.below(longest), self.scheduled), (channel, event));
    }

    pub(super) fn next_event(&mut self) -> Option<(usize, Event)> {
        let ((due, _), event) = self.queue.pop_first()?;
        self.now = due;
        Some(event)
    }

    /// Ends the provider's operations for `channel` without a word.
    pub(super) fn close_endpoint(&mut self, channel: usize) {
        self.queue.retain(|_, (of, event)| {
            *of != channel || !matches!(event, Event::Native(_) | Event::Tail(..))
        });
    }

    pub(super) fn wire(&mut self, channel: usize) -> Wire<'_> {
        Wire { network: self, channel }
    }
}

/// The network as both ends of one channel see it.
pub(super) struct Wire<'a> {
    network: &'a mut Network,
    channel: usize,
}

impl Wire<'_> {
    /// Returns whether the provider took the operation.
    fn post(&mut self, native: Native, scenario: Scenario) -> bool {
        let Network { rng, coverage, busy_odds, .. } = self.network;
        if rng.one_in(*busy_odds) {
            coverage.note(Scenario::ProviderBusy);
            return false;
        }
        coverage.note(scenario);
        coverage.note_if(native.slot == Initiator::SLOTS - 1, Scenario::ProviderFull);
        assert!(native.slot < Initiator::SLOTS);
        self.network.schedule(self.channel, Event::Native(native));
        true
    }
}

impl PacketSink for Wire<'_> {
    fn buffer(&mut self, capacity: usize) -> Result<Buffer> {
        if self.network.starving.take_if(|channel| *channel == self.channel).is_some() {
            self.network.coverage.note(Scenario::NoMemory);
            refuse!(System, "cannot allocate a message");
        }
        self.network.pool.take(capacity)
    }

    fn recycle(&mut self, buffer: Buffer) {
        self.network.pool.give(buffer);
    }

    fn send(&mut self, packet: Buffer) {
        let Network { audits, sizes, coverage, .. } = self.network;
        let is_reply = audits[self.channel].sent(&packet, sizes, coverage);
        let event = if is_reply { Event::Reply(packet) } else { Event::Request(packet) };
        self.network.schedule(self.channel, event);
    }

    fn count(&self, _: Counter) {}
}

impl RmaProvider for Wire<'_> {
    fn limits(&self) -> (usize, usize, usize) {
        self.network.limits
    }

    fn is_socket(&self) -> bool {
        self.network.is_socket
    }

    unsafe fn send_with_tail(&mut self, packet: Buffer, tail: LocalSegment, slot: usize) {
        assert!(self.is_socket() && slot < Initiator::SLOTS && tail.bytes != 0);
        self.network.coverage.note(Scenario::TailSent);
        self.network.schedule(self.channel, Event::Tail(packet, tail, slot));
    }

    unsafe fn register(&mut self, _: LocalSegment, _: bool) -> Result<Registration> {
        if self.network.rng.one_in(20) {
            self.network.coverage.note(Scenario::BufferRefused);
            refuse!(System, "cannot pin the span");
        }
        self.network.registrations[self.channel] += 1;
        assert_eq!(self.network.registrations[self.channel], 1, "a registration was kept");
        Ok(Registration::NONE)
    }

    fn deregister(&mut self, _: Registration) {
        self.network.registrations[self.channel] -= 1;
    }

    unsafe fn transfer(
        &mut self,
        write: bool,
        local: Local<'_>,
        remote: &[RemoteSegment],
        key: u64,
        slot: usize,
    ) -> Result<bool> {
        let (max_local, max_remote, max_bytes) = self.limits();
        let bytes: usize = remote.iter().map(|segment| segment.bytes).sum();
        let segments = if let Local::Segments(local, _) = local { local.len() } else { 1 };
        self.network.coverage.note_if(matches!(local, Local::Pooled(_)), Scenario::Pooled);
        assert!(segments <= max_local && remote.len() <= max_remote && bytes <= max_bytes);
        if self.network.rng.one_in(50) {
            self.network.coverage.note(Scenario::BufferRefused);
            refuse!(Fabric, "cannot register the buffer");
        }
        let scenario = if write { Scenario::NativeWrite } else { Scenario::NativeRead };
        let verb = if write { Verb::Write } else { Verb::Read };
        Ok(self.post(Native::new(verb, local, remote, key, slot), scenario))
    }

    fn atomic_limit(&mut self, _: (AtomicKind, Primitive)) -> Option<usize> {
        Some(self.network.atomic_limit)
    }

    fn atomic(
        &mut self,
        (kind, _): (AtomicKind, Primitive),
        buffer: Buffer,
        remote: &[RemoteSegment],
        key: u64,
        slot: usize,
    ) -> Result<bool> {
        assert!(remote.len() <= self.limits().1);
        assert!(buffer.len() <= 3 * WORD * self.network.atomic_limit);
        let native = Native::new(Verb::Atomic(kind), Local::Pooled(buffer), remote, key, slot);
        Ok(self.post(native, Scenario::ProviderAtomic))
    }
}

//! One schedule: ranks, their channels, and the loop that lets one thing happen at a time.

use std::collections::HashSet;
use std::rc::Rc;

use testkit::Noise;

use super::audit::admit;
use super::channel::Channel;
use super::coverage::{Coverage, Scenario};
use super::network::{Event, Network};
use super::program::{Purpose, SCRIBBLE, TargetPattern};
use super::provider::Native;
use super::rank::{COUNTERS, Rank, WINDOWS};
use crate::Error;
use crate::fuzzing::StandIn;
use crate::protocol::PacketSink;

/// No schedule needs nearly so many events.
const LIVELOCK: u64 = 2_000_000;

pub(super) struct World {
    ranks: Vec<Rank>,
    channels: Vec<Channel>,
    /// The target layouts that operations share. With none, each has its own.
    shapes: Vec<Rc<TargetPattern>>,
    /// Whether each channel has a retry to come.
    retrying: Vec<bool>,
    network: Network,
}

impl World {
    pub(super) fn new(mut rng: Noise) -> Self {
        let (ranks, channels) = (2 + rng.below(3), 2 + rng.below(3));
        let area = rng.pick(&[8, 8, 8, 8, 32, 32, 32, 120, 120, 600]);
        let calls = if rng.one_in(200) { 400 } else { 20 };
        let shapes = (0..rng.below(7)).map(|_| TargetPattern::draw(area, &mut rng)).collect();
        let mut network = Network::new(rng, channels);
        let mut words = vec![COUNTERS.end; ranks];
        let channel = |index: usize| {
            let rng = &mut network.rng;
            // Two ranks always flood each other. Further channels may be other contexts of theirs.
            let ends = [(0, 1), (1, 0)].get(index).copied();
            let (from, to) = ends.unwrap_or_else(|| (rng.below(ranks), rng.below(ranks)));
            words[to] += area;
            let calls = 1 + rng.below(calls);
            Channel::new(index, (from, to), words[to] - area..words[to], calls, &mut network)
        };
        let channels: Vec<Channel> = (0..channels).map(channel).collect();
        while network.rng.one_in(4) {
            let fault = match network.rng.below(4) {
                0 => Event::Cut,
                1 => Event::Starve,
                _ => Event::Kill,
            };
            let victim = network.rng.below(channels.len());
            network.schedule(victim, fault);
        }
        while network.rng.one_in(2) {
            let channel = network.rng.below(channels.len());
            network.schedule(channel, Event::Ticks);
        }
        let (ranks, retrying) =
            (words.into_iter().map(Rank::new).collect(), vec![false; channels.len()]);
        Self { ranks, channels, shapes, retrying, network }
    }

    pub(super) fn run(mut self) -> Coverage {
        while let Some((index, event)) = self.network.next_event() {
            self.network.coverage.note(Scenario::Event);
            let now = self.network.coverage.0[Scenario::Event as usize];
            assert!(now < LIVELOCK, "livelock");
            self.ranks[self.channels[index].to].set_clock(now);
            self.handle(index, event, now);

            let channel = &mut self.channels[index];
            // Short of memory, an origin breaks its channel, and a target fails itself and leaves the job.
            let broken = channel.starved
                && (channel.initiator.check().is_err() || channel.responder.loss().is_some());
            if broken && !std::mem::replace(&mut channel.severed, true) {
                self.network.schedule(index, Event::Notice);
            }
            if self.ranks[channel.from].alive {
                channel.poll(&self.ranks[channel.to], &mut self.network);
                if channel.initiator.is_busy()
                    && !std::mem::replace(&mut self.retrying[index], true)
                {
                    self.network.schedule(index, Event::Retry);
                }
            }
        }
        for (channel, &held) in self.channels.iter_mut().zip(&self.network.registrations) {
            channel.check_end(self.ranks[channel.from].alive, &self.ranks[channel.to]);
            assert!(held == 0 || channel.severed, "a registration was never given back");
        }
        (0..self.ranks.len()).for_each(|rank| self.check_counters(rank));
        self.network.coverage
    }

    fn handle(&mut self, index: usize, event: Event, now: u64) {
        let (channel, network) = (&mut self.channels[index], &mut self.network);
        let (initiator_lives, to) = (self.ranks[channel.from].alive, channel.to);
        let target = &mut self.ranks[to];
        match event {
            Event::Kill => self.kill(to),
            Event::Cut => {
                network.coverage.note(Scenario::LinkCut);
                channel.severed = true;
                network.schedule(index, Event::Notice);
            }
            Event::Starve => (channel.starved, network.starving) = (true, Some(index)),
            Event::Request(_) | Event::Reply(_) if channel.severed && network.rng.one_in(3) => {
                network.coverage.note(Scenario::PacketLost)
            }
            Event::Request(_) if !target.alive => {}
            Event::Request(bytes) => {
                let packet = admit(&bytes, channel.to).expect("a request lacks its token");
                network.audits[index].arrived(&packet, &mut network.coverage);
                let wire = &mut network.wire(index);
                let served =
                    channel.responder.receive(&packet, &mut target.target_state, &StandIn(0), wire);
                served.expect("the target dropped a request");
                network.pool.give(bytes);
                channel.read_messages(target);
                channel.model.observe(target, now);
            }
            _ if !initiator_lives => {}
            Event::Reply(bytes) => {
                let packet = admit(&bytes, channel.from).expect("a reply lacks its token");
                network.audits[index].arrived(&packet, &mut network.coverage);
                channel.initiator.receive(&packet, &mut network.wire(index));
                network.pool.give(bytes);
            }
            Event::Native(native) => self.advance_native(index, native, now),
            // Towards a dead peer, it may never be heard of again.
            Event::Tail(..) if channel.severed && network.rng.one_in(3) => {}
            Event::Tail(mut packet, tail, slot) => {
                // SAFETY: a schedule keeps all its buffers to its end.
                let tail = unsafe { std::slice::from_raw_parts(tail.start, tail.bytes) };
                packet.append(tail.len()).copy_from_slice(tail);
                network.wire(index).send(packet);
                channel.initiator.complete(slot, None, &mut network.wire(index));
            }
            Event::Turn => channel.take_turn(&self.shapes, target, network),
            Event::Retry => {
                self.retrying[index] = false;
                channel.initiator.retry(&mut network.wire(index));
            }
            Event::Ticks => (0..8).for_each(|_| channel.initiator.tick(&mut network.wire(index))),
            Event::Notice => {
                channel.initiator.fail(Error::peer_failed(to, "the kernel says so"));
                if channel.initiator.holds_callers_memory() {
                    network.schedule(index, Event::CloseEndpoint);
                }
            }
            Event::CloseEndpoint => {
                network
                    .coverage
                    .note_if(channel.initiator.has_in_flight(), Scenario::EndpointClosed);
                network.close_endpoint(index);
                channel.initiator.forget_in_flight();
            }
        }
    }

    /// Towards a dead peer, an operation may go on, fail, or never be heard of again.
    fn advance_native(&mut self, index: usize, mut native: Native, now: u64) {
        let (channel, network) = (&mut self.channels[index], &mut self.network);
        if channel.severed && network.rng.one_in(3) {
            if network.rng.one_in(2) {
                network.coverage.note(Scenario::NativeFailed);
                channel.initiator.fail(Error::peer_failed(channel.to, "the provider says so"));
                channel.initiator.complete(native.slot, None, &mut network.wire(index));
            }
        } else if native.has_moved_all() {
            channel.initiator.complete(native.slot, native.buffer, &mut network.wire(index));
        } else {
            native.move_some(&mut self.ranks[channel.to], &mut network.rng);
            channel.model.observe(&self.ranks[channel.to], now);
            network.schedule(index, Event::Native(native));
        }
    }

    fn kill(&mut self, rank: usize) {
        self.network.coverage.note(Scenario::Kill);
        self.ranks[rank].alive = false;
        for (index, channel) in self.channels.iter_mut().enumerate() {
            if channel.from == rank || channel.to == rank {
                channel.severed = true;
                self.network.schedule(index, Event::Notice);
            }
        }
    }

    /// Every addition to a counter counts once, and no two fetch the same value.
    fn check_counters(&mut self, rank: usize) {
        let (mut added, mut fetched) = ([0; WINDOWS.len()], HashSet::new());
        let mut severed = false;
        for channel in self.channels.iter().filter(|channel| channel.to == rank) {
            severed |= channel.severed;
            for call in channel.calls().filter(|call| call.purpose == Purpose::Count) {
                added[call.window] += 1;
                let values = call.expected.iter().step_by(call.pitch).zip(COUNTERS);
                for (&value, counter) in values.filter(|(value, _)| **value != SCRIBBLE) {
                    self.network.coverage.note(Scenario::CounterFetched);
                    let total = self.ranks[rank].words(call.window)[counter];
                    let unique = value < total && fetched.insert((call.window, counter, value));
                    assert!(unique, "a counter gave {value} twice, or too soon");
                }
            }
        }
        for (window, added) in added.into_iter().enumerate() {
            for &total in &self.ranks[rank].words(window)[COUNTERS] {
                assert!(total == added || severed && total < added, "{total} of {added} additions");
            }
        }
    }
}

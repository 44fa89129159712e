//! The real matchers of three ranks on a hostile network. A seed or a fuzzer makes every choice: what
//! is sent and posted when, what a link does with it, who closes, and who dies.
//!
//! Every message must arrive whole or fail for a reason, no buffer may be used after it has been given
//! back, nothing may wait for ever, and closed streams must be forgotten.

mod end;
mod network;

use self::end::End;
use self::network::{Network, Payload, Port};
use crate::message::{Envelope, Matcher, Tag};
use crate::{Error, ErrorKind};

/// Gives a number below its argument. All zeros make the calmest run.
pub type Choose<'a> = &'a mut dyn FnMut(usize) -> usize;

const RANKS: usize = 3;
/// The ranks at the ends of each stream.
const PAIRS: [[usize; 2]; 4] = [[0, 1], [0, 1], [1, 2], [2, 0]];

struct World<'a> {
    network: Network<'a>,
    matchers: [Matcher; RANKS],
    /// Those of one stream are neighbours.
    ends: Vec<End>,
}

/// Makes one run of `steps` choices of action. If it `forges`, some fragments are made up, and then
/// only memory must stay safe. Returns the number of messages delivered.
pub fn run_streams(choose: Choose<'_>, steps: usize, forges: bool) -> usize {
    let mut world = World::new(choose);
    (0..steps).for_each(|_| world.step(forges));
    world.finish()
}

impl<'a> World<'a> {
    fn new(choose: Choose<'a>) -> Self {
        let (mut matchers, mut ends) = (<[Matcher; RANKS]>::default(), Vec::new());
        for (name, [first, second]) in PAIRS.into_iter().enumerate() {
            let mut plan = || -> Vec<_> {
                let (count, longest) = (choose(6), [8, 300, 1200][choose(3)]);
                (0..count).map(|_| (choose(12) != 11).then(|| choose(longest))).collect()
            };
            let (there, back, tag) = (plan(), plan(), Tag { group: 7, name: name as u64 });
            let mut end = |rank: usize, peer, plans| {
                End::new(rank, matchers[rank].open(tag, peer, peer), plans)
            };
            ends.extend([
                end(first, second, [there.clone(), back.clone()]),
                end(second, first, [back, there]),
            ]);
        }
        let ((queues, offers, fetches, outcomes), is_attentive) =
            (Default::default(), choose(4) != 3);
        let network = Network {
            choose,
            queues,
            offers,
            fetches,
            outcomes,
            dead: None,
            is_attentive,
            last_id: 0,
        };
        Self { network, matchers, ends }
    }

    fn with_end<T: Default>(
        &mut self,
        index: usize,
        act: impl FnOnce(&mut End, &mut Matcher, &mut Port) -> T,
    ) -> T {
        let (end, network) = (&mut self.ends[index], &mut self.network);
        if network.dead == Some(end.rank) {
            return T::default();
        }
        let (matcher, port) = (&mut self.matchers[end.rank], &mut Port(end.rank, network));
        let value = act(end, matcher, port);
        end.poll(matcher, port);
        value
    }

    fn step(&mut self, forges: bool) {
        let index = (self.network.choose)(self.ends.len());
        let link = (self.ends[index].rank, self.ends[index].stream.peer());
        match (self.network.choose)(64) {
            0..12 => _ = self.with_end(index, End::send),
            12..20 => _ = self.with_end(index, End::post),
            20..42 => _ = self.deliver(link),
            42..56 => _ = self.with_end(index, |_, matcher, port| matcher.advance(port)),
            56..59 => _ = self.network.finish_fetch(),
            59 | 60 => self.with_end(index, End::hurry),
            61 if self.network.one_in(3) => self.close(index),
            62 if self.network.one_in(8) => self.kill(link.0),
            63 if forges => self.forge(index, link),
            _ => {}
        }
    }

    fn deliver(&mut self, (from, to): (usize, usize)) -> bool {
        let Some((envelope, payload)) = self.network.take((from, to)) else { return false };
        if self.network.dead != Some(to) {
            self.matchers[to].arrive(from, &envelope, &payload, || None);
        }
        true
    }

    fn close(&mut self, index: usize) {
        self.ends[index ^ 1].may_fail = true;
        self.with_end(index, |end, matcher, _| {
            if !std::mem::replace(&mut end.is_closed, true) {
                matcher.close(end.stream, &Error::new(ErrorKind::Closed, "it has closed"));
            }
        });
    }

    /// What the rank has sent still arrives, and then the others find it dead.
    fn kill(&mut self, victim: usize) {
        if self.network.dead.is_some() {
            return;
        }
        self.network.dead = Some(victim);
        self.ends
            .iter_mut()
            .filter(|it| it.stream.peer() == victim)
            .for_each(|it| it.may_fail = true);
        for rank in (0..RANKS).filter(|&rank| rank != victim) {
            while self.deliver((victim, rank)) {}
            self.matchers[rank].fail(victim, &Error::peer_failed(victim, "it was killed"));
        }
    }

    fn forge(&mut self, index: usize, link: (usize, usize)) {
        self.ends.iter_mut().for_each(|end| (end.may_fail, end.is_forged) = (true, true));
        // A forged answer may end an offer early, which the network would take for a fault.
        self.network.dead.get_or_insert(RANKS);
        let choose = &mut self.network.choose;
        let (code, header) = (((index / 2) << 8 | choose(64)) as u64, [choose(6) as u64; 3]);
        let envelope = Envelope { group: 7, code, bytes: choose(1300) as u64, header };
        let payload = Payload::Packed(vec![0; choose(5) * 64 + choose(2) * choose(64)]);
        self.network.queues.entry(link).or_default().push_back((envelope, payload));
    }

    /// Runs until nothing more happens.
    fn settle(&mut self) {
        let mut moved = true;
        while std::mem::replace(&mut moved, self.network.finish_fetch()) || moved {
            for index in 0..self.ends.len() {
                moved |= self.deliver((self.ends[index].rank, self.ends[index].stream.peer()));
                moved |= self.with_end(index, |end, matcher, port| {
                    end.send(matcher, port)
                        | end.post(matcher, port)
                        | matcher.advance(port)
                        | matcher.is_ready()
                });
            }
            moved |= self.network.queues.values().any(|queue| !queue.is_empty());
        }
    }

    fn finish(mut self) -> usize {
        self.settle();
        let (dead, is_forged) = (self.network.dead, self.ends[0].is_forged);
        let is_exempt = |rank| is_forged || dead == Some(rank);
        assert!(self.ends.iter().all(|end| end.is_finished() || is_exempt(end.rank)), "deadlock");
        (0..self.ends.len()).for_each(|index| self.close(index));
        self.settle();
        for end in self.ends.iter().filter(|end| !is_exempt(end.rank)) {
            assert!(end.is_released && self.matchers[end.rank].streams() == 0, "a stream lingers");
            end.check_nothing_was_written_late();
        }
        assert!(dead.is_some() || self.network.offers.is_empty(), "an offer lingers");
        self.ends.iter().map(|end| end.delivered).sum()
    }
}

#[cfg(test)]
mod tests {
    use testkit::Noise;

    use super::run_streams;

    fn run_all(seeds: std::ops::Range<u64>) {
        let run = |seed| {
            let mut noise = Noise(seed);
            let steps = noise.below(600);
            std::panic::catch_unwind(move || {
                run_streams(&mut |bound| noise.below(bound), steps, seed % 8 == 0)
            })
            .unwrap_or_else(|_| panic!("seed {seed} failed"))
        };
        assert!(seeds.clone().map(run).sum::<usize>() > 5 * seeds.count());
    }

    #[test]
    fn every_message_arrives_or_fails_for_a_reason() {
        run_all(0..4000);
    }

    #[test]
    #[ignore = "long; run by make soak"]
    fn soak_every_message_arrives_in_300_000_runs() {
        run_all(0..300_000);
    }
}

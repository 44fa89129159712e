//! Finds the fastest tactic for one kind of work, by duels between the best so far and each rival.
//!
//! The two take turns, so that both meet the same caches and the same load on the machine, and each
//! is judged by its least time, which no interrupt or page fault can spoil. This reads no clock.

use crate::kernel::tactic::Tactic;

/// The samples' worth of calls before each series of duels. The first few run on cold memory, and later series
/// correct a verdict that was unlucky or is out of date, at under 1% of the calls.
const RESTS: [u16; 4] = [2, 64, 1024, 16384];
/// A turn takes up to so many samples, since the first trains the branch predictor.
const SAMPLES: u8 = 4;
/// A sample of so many nanoseconds is a whole turn.
const LONG: f32 = 50e3;
/// The calls of a transfer in parts make one sample, up to so many bytes.
const SAMPLED_BYTES: usize = 1 << 20;
/// Whose turn it is: 0 for the rival, 1 for the best. In this order, neither gains from a steady
/// drift, or from a program that alternates between a cold array and a warm one.
const TURNS: [usize; 4] = [0, 1, 1, 0];
/// A rival must take under this share of the best's time to replace it.
const WINS: f32 = 0.97;
/// A rival that takes this many times as long gets no second turn.
const HOPELESS: f32 = 1.2;
/// Below so many nanoseconds, looking up a trial is a noticeable part of a call.
const SHORT: f32 = 1500.;

/// A call moves `bytes` of a layout of `whole` bytes.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub bytes: usize,
    pub whole: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Trial {
    best: Tactic,
    /// How many series of duels have ended.
    series: u8,
    /// The samples left before the next series.
    rest: u16,
    /// The nanoseconds and bytes of the sample so far.
    sample: (f32, u32),
    /// Where the search for rivals goes on.
    cursor: u8,
    /// Whether the last sample was [`SHORT`], or there has been none.
    is_short: bool,
    duel: Option<Duel>,
}

#[derive(Clone, Copy)]
struct Duel {
    rival: Tactic,
    turn: u8,
    samples: u8,
    /// The least nanoseconds a byte in each turn.
    least: [f32; TURNS.len()],
}

impl Trial {
    pub fn new(guess: Tactic) -> Self {
        Self {
            best: guess,
            series: 0,
            rest: RESTS[0],
            sample: (0., 0),
            cursor: 0,
            is_short: true,
            duel: None,
        }
    }

    /// The tactic of the next call, and whether [`took`](Self::took) must follow it. `next_rival`
    /// takes the best and a cursor, from 0, and gives a rival and the cursor after it.
    #[inline(always)]
    pub fn next_call(
        &mut self,
        part: Part,
        next_rival: impl FnOnce(Tactic, u8) -> Option<(Tactic, u8)>,
    ) -> (Tactic, bool) {
        if self.rest > 0 {
            self.rest -= u16::from(self.add_to_sample(0., part).is_some());
            return (self.best, false);
        }
        if self.duel.is_none() {
            self.start_duel(next_rival(self.best, self.cursor));
        }
        match self.duel {
            Some(duel) => ([duel.rival, self.best][TURNS[usize::from(duel.turn)]], true),
            None => (self.best, false),
        }
    }

    fn start_duel(&mut self, next: Option<(Tactic, u8)>) {
        if let Some((rival, cursor)) = next {
            let least = [f32::INFINITY; _];
            self.duel = Some(Duel { rival, turn: 0, samples: 0, least });
            self.cursor = cursor;
        } else {
            self.series = (self.series + 1).min(RESTS.len() as u8 - 1);
            (self.rest, self.cursor) = (RESTS[usize::from(self.series)], 0);
        }
    }

    /// Whether the best has been confirmed, and the calls are so short that asking again would cost
    /// more than it could gain.
    #[inline(always)]
    pub fn is_final(&self) -> bool {
        self.series >= 2 && self.is_short && self.rest > 0
    }

    /// Gives the sample's nanoseconds and bytes, if this call completes it.
    #[inline(always)]
    fn add_to_sample(&mut self, nanoseconds: f32, part: Part) -> Option<(f32, usize)> {
        let (time, bytes) = (self.sample.0 + nanoseconds, self.sample.1 as usize + part.bytes);
        let is_complete = bytes >= part.whole.min(SAMPLED_BYTES);
        self.sample = if is_complete { (0., 0) } else { (time, bytes as u32) };
        is_complete.then_some((time, bytes))
    }

    /// A timed call is done.
    pub fn took(&mut self, nanoseconds: f32, part: Part) {
        let (Some((time, bytes)), Some(duel)) =
            (self.add_to_sample(nanoseconds, part), &mut self.duel)
        else {
            return;
        };
        let least = &mut duel.least[usize::from(duel.turn)];
        *least = least.min(time / bytes as f32);
        (duel.samples, self.is_short) = (duel.samples + 1, time < SHORT);
        if duel.samples < SAMPLES && time < LONG {
            return;
        }
        (duel.samples, duel.turn) = (0, duel.turn + 1);
        let [rival, best, best_again, rival_again] = duel.least;
        if usize::from(duel.turn) == TURNS.len() || rival > HOPELESS * best {
            // A drift cannot sway the sums, nor an interrupt the least.
            let wins_sum = rival + rival_again < WINS * (best + best_again);
            if wins_sum && rival.min(rival_again) < WINS * best.min(best_again) {
                self.best = duel.rival;
            }
            self.duel = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes `calls` of `parts` equal parts, which take as long as `time` says for the tactic's number and
    /// the part's. The rivals are tactics 0 to 3. Gives the number of each part's tactic.
    fn run(
        trial: &mut Trial,
        (calls, parts): (usize, usize),
        mut time: impl FnMut(usize, usize) -> f32,
    ) -> Vec<usize> {
        let rival = |best, from| {
            let rivals = (from..4).map(|number| (tactic(number), number + 1));
            rivals.into_iter().find(|&(rival, _)| rival != best)
        };
        let size = Part { bytes: 4096, whole: 4096 * parts };
        let part = |index: usize| {
            let (tactic, is_timed) = trial.next_call(size, rival);
            let number = usize::from(tactic.number());
            if is_timed {
                trial.took(time(number, index % parts), size);
            }
            number
        };
        (0..calls * parts).map(part).collect()
    }

    fn tactic(number: u8) -> Tactic {
        Tactic::numbered(number).unwrap()
    }

    fn trial() -> Trial {
        Trial::new(tactic(0))
    }

    #[test]
    fn the_fastest_wins_in_spite_of_interrupts() {
        let (mut trial, mut calls) = (trial(), 0);
        let used = run(&mut trial, (20_000, 1), |tactic, _| {
            calls += 1;
            [1000., 3000., 700., 900.][tactic] + if calls % 3 == 0 { 20e3 } else { 0. }
        });
        assert_eq!(used[50..90], [2; 40]);
        assert!(used.iter().filter(|&&tactic| tactic != 2).count() < 100);
    }

    #[test]
    fn long_calls_settle_within_a_few() {
        let used = run(&mut trial(), (40, 1), |tactic, _| [10e6, 30e6, 7e6, 9e6][tactic]);
        assert_eq!(used[..10], [0, 0, 1, 0, 2, 0, 0, 2, 3, 2]);
        assert_eq!(used[10..], [2; 30]);
    }

    #[test]
    fn a_tie_keeps_the_guess_and_only_short_calls_make_it_final() {
        for (time, is_final) in [(500., true), (5000., false)] {
            let mut trial = trial();
            run(&mut trial, (300, 1), |tactic, _| time * [1., 0.99, 1.01, 0.98][tactic]);
            assert_eq!((trial.best, trial.is_final()), (tactic(0), is_final));
        }
    }

    #[test]
    fn a_verdict_follows_a_change_of_conditions() {
        let mut trial = trial();
        run(&mut trial, (20_000, 1), |tactic, _| [9e3, 5e3, 9e3, 9e3][tactic]);
        assert_eq!(trial.best, tactic(1));
        run(&mut trial, (20_000, 1), |tactic, _| [9e3, 20e3, 9e3, 7e3][tactic]);
        assert_eq!(trial.best, tactic(3));
    }

    #[test]
    fn arrays_that_alternate_favour_nobody() {
        let (mut trial, mut calls) = (trial(), 0);
        run(&mut trial, (30, 1), |tactic, _| {
            calls += 1;
            [1., 1.1, 1.1, 1.1][tactic] * [200e3, 60e3][calls % 2]
        });
        assert_eq!(trial.best, tactic(0));
    }

    #[test]
    fn a_drift_favours_nobody() {
        let (mut trial, mut time) = (trial(), 900e3);
        run(&mut trial, (30, 1), |_, _| {
            time *= 0.95;
            time
        });
        assert_eq!(trial.best, tactic(0));
    }

    #[test]
    fn a_transfer_in_parts_has_no_more_trials_than_a_whole_one() {
        let [whole, in_parts] = [1, 16].map(|parts| {
            let used =
                run(&mut trial(), (2000, parts), |tactic, _| [60e3, 90e3, 90e3, 90e3][tactic]);
            used.iter().filter(|&&tactic| tactic != 0).count() / parts
        });
        assert_eq!((whole, in_parts), (9, 9));
    }

    #[test]
    fn a_cheap_part_does_not_favour_whoever_gets_it() {
        let mut trial = trial();
        run(&mut trial, (30, 2), |tactic, part| [1., 1.1, 1.1, 1.1][tactic] * [60e3, 200e3][part]);
        assert_eq!(trial.best, tactic(0));
    }
}

//! Times the links between hosts, and one within each, on the paths that the planner picks.

use std::time::Duration;

use sateen::{Layout, Primitive::U64, Window};
use serde_json::json;

use super::gather::Teams;
use super::hosts::Pair;
use super::ledger::{Ledger, Subject};
use super::links::{LARGE_BYTES, Link, Links};
use crate::bench::trial::time;
use crate::report::Fallible;

const CHECK: &str = "timed transfers";
const WORDS: usize = LARGE_BYTES / size_of::<u64>();

pub struct Timer<'a> {
    ledger: &'a Ledger<'a>,
    turns: Vec<Vec<Pair>>,
    window: Window,
}

impl<'a> Timer<'a> {
    /// Collective.
    pub fn new(ledger: &'a Ledger<'a>) -> Fallible<Self> {
        let (job, turns) = (ledger.job(), ledger.hosts.timed_turns());
        let is_target = turns.iter().flatten().any(|&(_, target)| target == job.rank());
        let window = ledger.watch.together("timed transfers: making a window", || {
            Ok(Window::allocate(job, if is_target { LARGE_BYTES } else { 0 })?)
        })?;
        Ok(Self { ledger, turns, window })
    }

    /// Collective. Rank 0 gets all links.
    pub fn measure(self, teams: &Teams, budget: Duration) -> Fallible<Links> {
        let (job, watch, mut mine) = (self.ledger.job(), self.ledger.watch, Vec::new());
        self.ledger.list(CHECK);
        for turn in &self.turns {
            let data = self.ledger.fresh_data();
            watch.together("timed transfers: a barrier", || Ok(job.barrier()?))?;
            if let Some(&pair) = turn.iter().find(|&&(origin, _)| origin == job.rank()) {
                mine.push(json!([pair, self.time(pair, &data.of(job.rank(), WORDS), budget)?]));
            }
        }
        watch.together("timed transfers: freeing a window", || Ok(self.window.free()?))?;
        let all = watch.together("gathering the times", || teams.gather(mine, |_| {}))?;
        let all: Vec<(Pair, [f64; 3])> = serde_json::from_value(all.into())?;
        let link = |(pair, [small_get, put, get]): (Pair, [f64; 3])| Link {
            pair,
            seconds: small_get,
            bytes_per_second: LARGE_BYTES as f64 / put.max(get),
        };
        Ok(Links(all.into_iter().map(link).collect()))
    }

    /// The seconds of a get of one word, a large put and a large get.
    fn time(&self, pair @ (_, target): Pair, sent: &[u64], budget: Duration) -> Fallible<[f64; 3]> {
        let (window, mut got, mut word) = (&self.window, vec![0; WORDS], [0]);
        let (one, all) = (Layout::contiguous(U64, 1)?, Layout::contiguous(U64, WORDS)?);
        let subject = |what| Subject { check: CHECK, what, pair };
        let timed = |what, work: &mut dyn FnMut() -> sateen::Result<()>| {
            self.ledger.act(subject(what), || Ok(time(budget, work)?.0))
        };
        let (put, put_paths) = timed("large puts", &mut || {
            window.put(sent, target, 0, &all).and_then(|()| window.flush(target))
        })?;
        let (get, mut paths) = timed("large gets", &mut || window.get(&mut got, target, 0, &all))?;
        paths.0 |= put_paths.0;
        self.ledger.compare(subject("large puts and gets"), paths, &got, sent);
        let (small_get, paths) =
            timed("small gets", &mut || window.get(&mut word, target, 0, &one))?;
        self.ledger.compare(subject("small gets"), paths, &word, &sent[..1]);
        Ok([small_get, put, get])
    }
}

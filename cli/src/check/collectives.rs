//! Two-sided traffic, short and long: collectives and forest exchanges.

use sateen::{Forest, Op, Root, Team};

use super::gather::Teams;
use super::ledger::{COLLECTIVES, Ledger, Paths, Subject};
use super::ring::Ring;
use crate::report::Fallible;

const SHORT: usize = 4;
const LONG: usize = 40_000;

/// Over the whole job, and over each host.
pub fn teams(ledger: &Ledger, teams: &Teams) -> Fallible<()> {
    let me = teams.job.rank();
    ledger.list(COLLECTIVES);
    if let Some(partners) = ledger.hosts.partners_between(me) {
        run(ledger, teams.job, partners.previous)?;
    }
    run(ledger, &teams.host, ledger.hosts.partners_within(me).previous)
}

/// `partner` is a member of `team`, and gives the scope.
fn run(ledger: &Ledger, team: &Team, partner: usize) -> Fallible<()> {
    let (me, size) = (ledger.job().rank(), team.size() as u64);
    let verify = |what: &str, expected: &[u64], call: &dyn Fn() -> sateen::Result<Vec<u64>>| {
        let found = ledger.watch.together(&format!("collectives: {what}"), || Ok(call()?))?;
        let subject = Subject { check: COLLECTIVES, what, pair: (partner, me) };
        ledger.compare(subject, Paths::default(), &found, expected);
        Fallible::Ok(())
    };
    for words in [SHORT, LONG] {
        let (data, root) = (ledger.fresh_data(), team.size() - 1);
        verify(&format!("a broadcast of {words} words"), &data.of(root, words), &|| {
            let mut mine = data.of(team.rank(), words);
            team.broadcast(root, &mut mine).map(|()| mine)
        })?;
        let times =
            |factor: u64| data.of(0, words).into_iter().map(move |it| it.wrapping_mul(factor));
        let sums = Vec::from_iter(times(size * (size + 1) / 2));
        verify(&format!("an all-reduce of {words} words"), &sums, &|| {
            let mut mine = Vec::from_iter(times(team.rank() as u64 + 1));
            team.all_reduce(&mut mine, Op::Sum).map(|()| mine)
        })?;
    }
    let all = ledger.fresh_data().of(0, team.size());
    verify("an all-gather", &all, &|| team.all_gather(&[all[team.rank()]]))
}

/// Each rank's leaves are the previous rank's roots, in reverse order. They are few and wide, so
/// that a fault in long messages spoils the data and not the set-up.
pub fn forest(ring: Ring) -> Fallible<()> {
    let (ledger, root) = (ring.ledger, |index| Root { rank: ring.previous, index });
    let roots = Vec::from_iter((0..SHORT).rev().map(root));
    let forest =
        ring.together("the set-up", || Ok(Forest::new(ledger.job(), SHORT, None, &roots)?))?;
    for words in [SHORT, LONG] {
        let (data, width) = (ledger.fresh_data(), words / SHORT);
        let reversed = |rank| Vec::from_iter(data.of(rank, words).rchunks(width)).concat();
        let (mine, mut found) = (data.of(ring.me, words), vec![0; words]);

        let what = format!("a broadcast of {words} words");
        let subject = ring.incoming(&what);
        ledger.act(subject, || Ok(forest.broadcast(width, &mine, &mut found, Op::Replace)?))?;
        ledger.compare(subject, Paths::default(), &found, &reversed(ring.previous));

        let what = format!("a reduction of {words} words");
        let subject = Subject { pair: (ring.next, ring.me), ..ring.incoming(&what) };
        found.fill(0);
        ledger.act(subject, || Ok(forest.reduce(width, &mine, &mut found, Op::Sum)?))?;
        ledger.compare(subject, Paths::default(), &found, &reversed(ring.next));
    }
    Ok(forest.free()?)
}

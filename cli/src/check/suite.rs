//! The checks, in the order of the report.

use sateen::{Atomicity, Forest, Path, Root, Window, WindowOptions};

use super::gather::Teams;
use super::hosts::Partners;
use super::ledger::{Ledger, PROVIDER_ATOMICS};
use super::ring::Ring;
use super::transfers::{self, Shape, WINDOW_WORDS};
use super::{atomics, collectives};
use crate::report::Fallible;

struct Suite<'a> {
    ledger: &'a Ledger<'a>,
    /// The ring between hosts, if there is one, and then the one within this host.
    rings: Vec<(Partners, Forest)>,
}

/// Collective. It leaves a path forced on later windows.
pub fn run(ledger: &Ledger, teams: &Teams, provider_atomics: bool) -> Fallible<()> {
    let (job, (small, large)) = (ledger.job(), (Shape::small()?, Shape::large()?));
    let all = [&small[..], &large].concat();
    let bytes = WINDOW_WORDS * size_of::<u64>();
    let allocate =
        |atomicity| move || WindowOptions::new().atomicity(atomicity).allocate(job, bytes);
    let allocated = allocate(Atomicity::Locks);
    let adopted = || WindowOptions::new().adopt(job, vec![0_u64; WINDOW_WORDS]);

    collectives::teams(ledger, teams)?;
    let mut suite = Suite::new(ledger)?;
    suite.rings("forest exchanges").try_for_each(collectives::forest)?;
    suite.on("puts and gets", allocated, |ring, window| transfers::copies(ring, window, &all))?;
    suite.on("accumulates", allocated, |ring, window| transfers::sums(ring, window, &all))?;
    suite.on("signals", allocated, |ring, window| transfers::signals(ring, window, &all))?;
    suite.on("atomics", allocated, atomics::run)?;
    suite.on("lock-free atomics", allocate(Atomicity::Words), atomics::run)?;
    ledger.list(PROVIDER_ATOMICS);
    if provider_atomics {
        suite.on(PROVIDER_ATOMICS, allocate(Atomicity::Provider), atomics::run)?;
    }
    suite.on("caller's memory", adopted, |ring, window| transfers::copies(ring, window, &all))?;
    suite.on("caller's memory, owner away", adopted, |ring, window| {
        transfers::copies_while_away(ring, window, &large[0])
    })?;
    // Each is likely to land at the address of the last, where a stale registration would show.
    for _ in 0..3 {
        suite.on("freed and re-made windows", allocated, |ring, it| {
            transfers::copies(ring, it, &large[..1])
        })?;
    }

    // A path can be forced only behind the provider.
    if ledger.shares_memory {
        suite.rings.pop();
    }
    for (check, path, shapes) in [
        ("forced native, small", Path::Native, &small),
        ("forced native, large", Path::Native, &large),
        ("forced packed", Path::Packed, &all),
    ] {
        job.force_path(path);
        suite.on(check, allocated, |ring, window| transfers::copies(ring, window, shapes))?;
    }
    Ok(())
}

impl<'a> Suite<'a> {
    fn new(ledger: &'a Ledger<'a>) -> Fallible<Self> {
        let (job, hosts) = (ledger.job(), ledger.hosts);
        let (between, within) =
            (hosts.partners_between(job.rank()), hosts.partners_within(job.rank()));
        let both = between.into_iter().chain([within]);
        let ring = |partners: Partners| {
            let root = Root { rank: partners.previous, index: 0 };
            let make = || Ok((partners, Forest::new(job, 1, None, &[root])?));
            ledger.watch.together("making a forest", make)
        };
        Ok(Self { ledger, rings: both.map(ring).collect::<Fallible<_>>()? })
    }

    fn rings(&self, check: &'static str) -> impl Iterator<Item = Ring<'_>> {
        self.ledger.list(check);
        let (ledger, me) = (self.ledger, self.ledger.job().rank());
        self.rings.iter().map(move |(partners, chain)| {
            let Partners { previous, next } = *partners;
            Ring { ledger, check, previous, me, next, chain }
        })
    }

    /// Runs `check` in each ring, on a window of its own.
    fn on(
        &self,
        check: &'static str,
        make: impl FnOnce() -> sateen::Result<Window>,
        run: impl Fn(Ring, &Window) -> Fallible<()>,
    ) -> Fallible<()> {
        let watch = self.ledger.watch;
        let window = watch.together(&format!("{check}: making a window"), || Ok(make()?))?;
        self.rings(check).try_for_each(|ring| run(ring, &window))?;
        watch.together(&format!("{check}: freeing a window"), || Ok(window.free()?))
    }
}

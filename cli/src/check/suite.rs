//! The checks, and the rings of ranks that they run in. In a ring every rank acts on the next.

use sateen::{Atomicity, Forest, Op, Path, Root, Window, WindowOptions};

use super::gather::Teams;
use super::hosts::Partners;
use super::ledger::{Ledger, Paths, Subject};
use super::transfers::{self, Shape, WINDOW_WORDS};
use super::{atomics, collectives};
use crate::Fallible;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    Collectives,
    Forest,
    Planned,
    Accumulates,
    Signals,
    Atomics,
    LockFreeAtomics,
    ProviderAtomics,
    CallersMemory,
    OwnerComputes,
    Remade,
    SmallNative,
    LargeNative,
    Packed,
    Timed,
}

impl Check {
    pub const ALL: [Self; 15] = [
        Self::Collectives,
        Self::Forest,
        Self::Planned,
        Self::Accumulates,
        Self::Signals,
        Self::Atomics,
        Self::LockFreeAtomics,
        Self::ProviderAtomics,
        Self::CallersMemory,
        Self::OwnerComputes,
        Self::Remade,
        Self::SmallNative,
        Self::LargeNative,
        Self::Packed,
        Self::Timed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Collectives => "collectives",
            Self::Forest => "forest exchanges",
            Self::Planned => "puts and gets",
            Self::Accumulates => "accumulates",
            Self::Signals => "signals",
            Self::Atomics => "atomics",
            Self::LockFreeAtomics => "lock-free atomics",
            Self::ProviderAtomics => "provider atomics",
            Self::CallersMemory => "caller's memory",
            Self::OwnerComputes => "caller's memory, owner away",
            Self::Remade => "freed and re-made windows",
            Self::SmallNative => "forced native, small",
            Self::LargeNative => "forced native, large",
            Self::Packed => "forced packed",
            Self::Timed => "timed transfers",
        }
    }
}

/// One check in one ring.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    pub ledger: &'a Ledger<'a>,
    check: Check,
    pub previous: usize,
    pub me: usize,
    pub next: usize,
    /// One leaf, on the previous rank's one root.
    chain: &'a Forest,
}

impl Ring<'_> {
    /// This rank's operation on the next.
    pub fn outgoing<'a>(&self, what: &'a str) -> Subject<'a> {
        Subject { check: self.check, what, pair: (self.me, self.next) }
    }

    /// The previous rank's operation on this one.
    pub fn incoming<'a>(&self, what: &'a str) -> Subject<'a> {
        Subject { check: self.check, what, pair: (self.previous, self.me) }
    }

    pub fn together<T>(&self, what: &str, work: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
        self.ledger.watch.together(&format!("{}: {what}", self.check.name()), work)
    }

    /// Stores `words` in this rank's piece, and waits until all ranks have.
    pub fn fill(&self, window: &Window, words: &[u64]) -> Fallible<()> {
        self.together("a barrier", || {
            window.local().write(0, words)?;
            Ok(self.ledger.job().barrier()?)
        })
    }

    /// Tells the next rank that this one has finished, and by which paths. Waits for the same from
    /// the previous rank.
    pub fn hand_over(&self, paths: Paths) -> Fallible<Paths> {
        let mut theirs = [0];
        let what = format!("waiting for {}", self.ledger.watch.who(self.previous));
        self.together(&what, || {
            Ok(self.chain.broadcast(1, &[paths.0], &mut theirs, Op::Replace)?)
        })?;
        Ok(Paths(theirs[0]))
    }
}

/// The first `words` of this rank's piece.
pub fn own_words(window: &Window, words: usize) -> Fallible<Vec<u64>> {
    let mut found = vec![0; words];
    window.local().read(0, &mut found)?;
    Ok(found)
}

struct Suite<'a> {
    ledger: &'a Ledger<'a>,
    /// The ring between hosts, if there is one, and then the one within this host.
    rings: Vec<(Partners, Forest)>,
}

/// Collective. It leaves a path forced on later windows.
pub fn run(ledger: &Ledger, teams: &Teams, provider_atomics: bool) -> Fallible<()> {
    let (job, (small, large)) = (ledger.job(), (Shape::small()?, Shape::large()?));
    let all = [&small[..], &large].concat();
    let allocate = |atomicity| {
        move || {
            WindowOptions::new().atomicity(atomicity).allocate(job, WINDOW_WORDS * size_of::<u64>())
        }
    };
    let allocated = allocate(Atomicity::Locks);
    let adopted = || WindowOptions::new().adopt(job, vec![0_u64; WINDOW_WORDS]);

    collectives::teams(ledger, teams)?;
    let mut suite = Suite::new(ledger)?;
    suite.rings(Check::Forest).try_for_each(collectives::forest)?;
    suite.on(Check::Planned, allocated, |ring, window| transfers::copies(ring, window, &all))?;
    suite.on(Check::Accumulates, allocated, |ring, window| transfers::sums(ring, window, &all))?;
    suite.on(Check::Signals, allocated, |ring, window| transfers::signals(ring, window, &all))?;
    suite.on(Check::Atomics, allocated, atomics::run)?;
    suite.on(Check::LockFreeAtomics, allocate(Atomicity::Words), atomics::run)?;
    if provider_atomics {
        suite.on(Check::ProviderAtomics, allocate(Atomicity::Provider), atomics::run)?;
    }
    suite
        .on(Check::CallersMemory, adopted, |ring, window| transfers::copies(ring, window, &all))?;
    suite.on(Check::OwnerComputes, adopted, |ring, window| {
        transfers::copies_while_away(ring, window, &large[0])
    })?;
    // Each is likely to land at the address of the last, where a stale registration would show.
    for _ in 0..3 {
        suite.on(Check::Remade, allocated, |ring, it| transfers::copies(ring, it, &large[..1]))?;
    }

    // A path can be forced only behind the provider.
    if ledger.shares_memory() {
        suite.rings.pop();
    }
    for (check, path, shapes) in [
        (Check::SmallNative, Path::Native, &small),
        (Check::LargeNative, Path::Native, &large),
        (Check::Packed, Path::Packed, &all),
    ] {
        job.force_path(path);
        suite.on(check, allocated, |ring, window| transfers::copies(ring, window, shapes))?;
    }
    Ok(())
}

impl<'a> Suite<'a> {
    fn new(ledger: &'a Ledger<'a>) -> Fallible<Self> {
        let (job, hosts) = (ledger.job(), ledger.hosts);
        let both = hosts
            .partners_between(job.rank())
            .into_iter()
            .chain([hosts.partners_within(job.rank())]);
        let ring = |partners: Partners| {
            let root = Root { rank: partners.previous, index: 0 };
            ledger
                .watch
                .together("making a forest", || Ok((partners, Forest::new(job, 1, None, &[root])?)))
        };
        Ok(Self { ledger, rings: both.map(ring).collect::<Fallible<_>>()? })
    }

    fn rings(&self, check: Check) -> impl Iterator<Item = Ring<'_>> {
        let (ledger, me) = (self.ledger, self.ledger.job().rank());
        self.rings.iter().map(move |&(Partners { previous, next }, ref chain)| Ring {
            ledger,
            check,
            previous,
            me,
            next,
            chain,
        })
    }

    /// Runs `check` in each ring, on a window of its own.
    fn on(
        &self,
        check: Check,
        make: impl FnOnce() -> sateen::Result<Window>,
        run: impl Fn(Ring, &Window) -> Fallible<()>,
    ) -> Fallible<()> {
        let (watch, name) = (self.ledger.watch, check.name());
        let window = watch.together(&format!("{name}: making a window"), || Ok(make()?))?;
        self.rings(check).try_for_each(|ring| run(ring, &window))?;
        watch.together(&format!("{name}: freeing a window"), || Ok(window.free()?))
    }
}

//! Runs the real shared-memory code under `loom`, which tries the interleavings of a few threads
//! and the stale values that their memory orderings allow.
//!
//! Each model is then run once more for every ordering, fence and wake that it came across, with
//! that one weakened or left out, and must fail: so it is known to depend on them.

mod locks;
mod slots;
mod waking;
pub(crate) mod words;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::{Location, catch_unwind};

/// A line of the code under test.
type Site = &'static Location<'static>;

// All of a model's threads take turns on the thread of its test.
thread_local! {
    static SITES: RefCell<BTreeSet<Site>> = const { RefCell::new(BTreeSet::new()) };
    static SABOTAGED: Cell<Option<Site>> = const { Cell::new(None) };
    static SCHEDULES: Cell<usize> = const { Cell::new(0) };
}

/// Whether the caller's caller is to do less than it says, this time.
#[track_caller]
fn is_sabotaged() -> bool {
    let site = Location::caller();
    SITES.with_borrow_mut(|sites| sites.insert(site));
    SABOTAGED.get() == Some(site)
}

/// A part of the code, and small programs that between them need all of it.
struct Subject {
    /// Part of the path of its files.
    files: &'static str,
    models: &'static [fn()],
    /// How often a schedule may switch away from a thread that could go on: in CI, and in a soak.
    preemptions: [usize; 2],
    /// How many of its orderings, fences and wakes the models come across.
    sites: usize,
    /// How many of those only repeat what another gives.
    redundant: usize,
}

impl Subject {
    fn explore(&self, preemptions: usize) {
        for &model in self.models {
            let mut builder = loom::model::Builder::new();
            builder.preemption_bound = Some(preemptions);
            builder.check(move || {
                SCHEDULES.set(SCHEDULES.get() + 1);
                words::take_over();
                spawn(model).join().unwrap();
            });
        }
        words::hand_back();
    }

    fn check(&self) {
        self.explore(self.preemptions[0]);
        let (schedules, mut sites) = (SCHEDULES.get(), SITES.take());
        sites.retain(|site| site.file().contains(self.files) && !site.file().contains("checker"));
        let survives = |site: &&Site| {
            SABOTAGED.set(Some(site));
            catch_unwind(|| self.explore(self.preemptions[0])).is_ok()
        };
        let survivors: Vec<String> = sites.iter().filter(survives).map(Site::to_string).collect();
        println!(
            "{}: {schedules} schedules, {} sites, of which {survivors:?} are not needed",
            self.files,
            sites.len()
        );
        assert!(sites.len() >= self.sites, "the models reach only {sites:#?}");
        assert!(survivors.len() <= self.redundant, "the models pass without {survivors:#?}");
    }
}

/// Loom's own stacks are too small to print a backtrace on.
fn spawn(body: impl FnOnce() + Send + 'static) -> loom::thread::JoinHandle<()> {
    loom::thread::Builder::new().stack_size(1 << 16).spawn(body).unwrap()
}

/// Runs `first` and `second` side by side.
fn race(first: impl FnOnce(), second: impl FnOnce() + Send + 'static) {
    let other = spawn(second);
    first();
    other.join().unwrap();
}

/// Stands for plain memory: a model fails if a write to it races with any other access.
#[derive(Default)]
struct Plain(loom::cell::Cell<usize>);

// SAFETY: loom runs one thread at a time, and reports the accesses that would race.
unsafe impl Sync for Plain {}

impl Plain {
    fn write(&self) {
        self.0.set(self.0.get() + 1);
    }

    /// How often it has been written.
    fn read(&self) -> usize {
        self.0.get()
    }
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_every_model_holds_with_more_preemptions() {
    let subjects =
        [locks::STRIPES, locks::LOCK_WORD, waking::CONTROL_BLOCK, waking::RING, slots::SLOTS];
    for subject in subjects {
        subject.explore(subject.preemptions[1]);
        println!("{}: {} schedules", subject.files, SCHEDULES.take());
    }
}

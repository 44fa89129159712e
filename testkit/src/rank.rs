//! What a check knows of its job, and the steps that most checks share.

use std::fmt::Debug;
use std::sync::LazyLock;

use rustix::process::{Pid, getpid};
use sateen::device::Queue;
use sateen::{
    Atomicity, Counters, Element, Error, ErrorKind, Job, JobOptions, Layout, Level, Result, Window,
    WindowOptions,
};
use sateen_transport::bootstrap::Bootstrap;
use sateen_transport::fabric::{Limits, Provider};

use crate::settings::Settings;
use crate::{Launch, Outcome, device_queue, eventually};

impl Launch {
    /// As [`run`](Self::run), between the start and the end of a job.
    #[track_caller]
    pub fn run_in_job(self, body: impl FnOnce(&Job)) -> Option<Outcome> {
        self.run(|| {
            let job = Job::init().unwrap();
            body(&job);
            job.finalize().unwrap();
        })
    }

    /// As [`run_in_job`](Self::run_in_job), for a body that takes a [`Rank`].
    #[track_caller]
    pub fn run_as_rank(self, body: impl FnOnce(&Rank)) -> Option<Outcome> {
        self.run(|| {
            let me = Rank::join();
            body(&me);
            me.job.finalize().unwrap();
        })
    }
}

pub struct Rank {
    pub job: Job,
    /// The ranks on this host.
    neighbours: Vec<usize>,
    /// Where origins may lie, if `TEST_ON_DEVICE` is `origins` or `windows`.
    pub queue: Option<Queue>,
}

impl std::ops::Deref for Rank {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}

impl Rank {
    pub fn join() -> Self {
        let job = Job::init().unwrap();
        let host = job.split_by(Level::Host).unwrap();
        let neighbours = (0..host.size()).map(|rank| host.world_rank(rank).unwrap()).collect();
        let queue = (!setting("TEST_ON_DEVICE").is_empty()).then(device_queue);
        Self { job, neighbours, queue }
    }

    /// A second job of the same ranks, started under `settings`. `edit` sees what each all-gather gave.
    pub fn second_job(&self, settings: Settings, mut edit: impl FnMut(&mut [u8])) -> Result<Job> {
        let set = |options: JobOptions, &(name, value): &(&str, &str)| options.set(name, value);
        let options = settings.iter().fold(JobOptions::from_environment(), set);
        options.from_all_gather(self.rank(), self.size(), |mine, all| {
            self.all_gather(mine).map(|gathered| (all.copy_from_slice(&gathered), edit(all)).1)
        })
    }

    /// Collective.
    pub fn process_of(&self, rank: usize) -> Pid {
        Pid::from_raw(self.all_gather(&[getpid().as_raw_pid()]).unwrap()[rank]).unwrap()
    }

    pub fn next(&self) -> usize {
        (self.rank() + 1) % self.size()
    }

    pub fn previous(&self) -> usize {
        (self.rank() + self.size() - 1) % self.size()
    }

    /// The next rank, then this one. In each turn every rank is the target of one origin.
    pub fn targets(&self) -> Vec<usize> {
        let mut targets = vec![self.next(), self.rank()];
        targets.dedup();
        targets
    }

    pub fn shares_memory_with(&self, rank: usize) -> bool {
        rank == self.rank()
            || setting("SATEEN_SHARED_MEMORY") != "off" && self.neighbours.contains(&rank)
    }

    /// Whether the settings promise the direct path to an allocated window of `rank`.
    pub fn is_direct(&self, rank: usize) -> bool {
        setting("SATEEN_PATH").is_empty()
            && !windows_are_on_device()
            && self.shares_memory_with(rank)
    }

    /// Whether small puts and gets to `rank` need nothing of its processor.
    pub fn has_small_rdma_to(&self, rank: usize) -> bool {
        let is_planned =
            setting("SATEEN_PATH").is_empty() && setting("SATEEN_NATIVE_BYTES").is_empty();
        is_planned && !self.shares_memory_with(rank) && provider_limits().is_some_and(|it| it.rdma)
    }

    /// All ranks get the same answer.
    pub fn all_are_direct(&self) -> bool {
        (0..self.size()).all(|rank| self.is_direct(rank))
    }

    /// Whether operations advance while this rank makes no call.
    pub fn has_progress_thread(&self) -> bool {
        self.size() > 1 && setting("SATEEN_PROGRESS") != "manual"
    }

    /// A zeroed window, on the device if the configuration says so. Collective.
    pub fn allocate(&self, bytes: usize) -> Window {
        self.allocate_with(Atomicity::Locks, bytes)
    }

    /// As [`allocate`](Self::allocate). Only locks reach a device.
    pub fn allocate_with(&self, atomicity: Atomicity, bytes: usize) -> Window {
        if atomicity == Atomicity::Locks && windows_are_on_device() {
            return self.adopt(WindowOptions::new(), vec![0_u8; bytes]);
        }
        WindowOptions::new().atomicity(atomicity).allocate(self, bytes).unwrap()
    }

    /// A window over `values`, or over their copy on the device. Collective.
    pub fn adopt<T: Element>(&self, options: WindowOptions, values: Vec<T>) -> Window {
        match self.queue.as_ref().filter(|_| windows_are_on_device()) {
            Some(queue) => options.on_device(self, &queue.buffer_from(&values).unwrap()),
            None => options.adopt(self, values),
        }
        .unwrap()
    }

    /// A window that holds `values` at every rank. Collective.
    pub fn window_of<T: Element>(&self, values: &[T]) -> Window {
        let window = self.allocate(size_of_val(values));
        window.local().write(0, values).unwrap();
        self.barrier().unwrap();
        window
    }

    /// A window with each mechanism that the provider allows. Collective.
    pub fn window_per_mechanism(&self, bytes: usize) -> Vec<(Atomicity, Window)> {
        let mechanisms = [Atomicity::Locks, Atomicity::Words].into_iter();
        mechanisms
            .chain(provider_has_atomics().then_some(Atomicity::Provider))
            .map(|it| (it, self.allocate_with(it, bytes)))
            .collect()
    }

    /// As [`window_per_mechanism`](Self::window_per_mechanism), but the caller's memory takes the
    /// place of lock-free words. Collective.
    pub fn window_per_path(&self, words: usize) -> Vec<Window> {
        let mut windows: Vec<_> =
            self.window_per_mechanism(8 * words).into_iter().map(|it| it.1).collect();
        windows[1] = self.adopt(WindowOptions::new(), vec![0_u64; words]);
        windows
    }

    /// This rank's piece once all ranks' operations have landed; nobody goes on before it is read.
    pub fn settled<T: Element>(&self, window: &Window) -> Vec<T> {
        window.flush_all().unwrap();
        window.team().barrier().unwrap();
        let contents = contents(window);
        window.team().barrier().unwrap();
        contents
    }

    /// How much `act` adds to a counter.
    pub fn spends(&self, counter: impl Fn(&Counters) -> u64, act: impl FnOnce()) -> u64 {
        let before = counter(&self.counters());
        act();
        counter(&self.counters()) - before
    }

    /// Waits for a word of this rank's piece, with no call unless progress is manual.
    pub fn watch(&self, window: &Window, offset: usize, value: u64) {
        let mut word = [0_u64];
        eventually(|| {
            if !self.has_progress_thread() {
                self.progress();
            }
            window.local().read(offset, &mut word).unwrap();
            word == [value]
        });
    }
}

/// Starts a job through a launcher that stays usable. `seen` is shown what each all-gather gave.
pub fn job_through(launcher: &mut dyn Bootstrap, mut seen: impl FnMut(&[u8])) -> Result<Job> {
    Job::from_all_gather(launcher.rank(), launcher.size(), |mine, all| {
        all.copy_from_slice(&launcher.all_gather(mine)?);
        seen(all);
        Ok::<_, Error>(())
    })
}

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

pub fn is_checked() -> bool {
    setting("SATEEN_CHECK") == "on"
}

pub fn windows_are_on_device() -> bool {
    setting("TEST_ON_DEVICE") == "windows"
}

/// What the provider reports, if the settings name one or send traffic through the fabric.
fn provider_limits() -> Option<&'static Limits> {
    static LIMITS: LazyLock<Option<Limits>> = LazyLock::new(|| {
        let settings = sateen_transport::settings::Settings::from_environment().unwrap();
        let is_used = settings.provider.is_some() || !settings.shares_memory();
        is_used.then(|| Provider::select(&settings.selection(None)).unwrap().limits().clone())
    });
    LIMITS.as_ref()
}

pub fn provider_has_atomics() -> bool {
    provider_limits().is_some_and(|limits| limits.atomics)
}

pub fn provider_lacks_atomics() -> bool {
    provider_limits().is_some_and(|limits| !limits.atomics)
}

pub fn provider_pins() -> bool {
    provider_limits().is_some_and(|limits| limits.pins)
}

/// The contiguous layout of `count` elements.
pub fn dense<T: Element>(count: usize) -> Layout {
    Layout::contiguous(T::PRIMITIVE, count).unwrap()
}

pub fn contents<T: Element>(window: &Window) -> Vec<T> {
    let mut all = vec![T::zeroed(); window.local().bytes() / size_of::<T>()];
    window.local().read(0, &mut all).unwrap();
    all
}

/// `count` contiguous elements from byte `offset` of the piece of `rank`.
pub fn fetched<T: Element>(window: &Window, rank: usize, offset: usize, count: usize) -> Vec<T> {
    let mut all = vec![T::zeroed(); count];
    window.get(&mut all, rank, offset, &dense::<T>(count)).unwrap();
    all
}

/// Asserts that a call failed with `kind`, and that its message has all of `words`.
#[track_caller]
pub fn refused<T: Debug>(outcome: Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = outcome.expect_err("the call should have been refused");
    assert_eq!(error.kind(), kind, "{error}");
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
    error
}

/// As `assert_eq!` for long slices: it shows only the first difference.
#[track_caller]
pub fn assert_same<T: Element>(actual: &[T], expected: &[T], what: impl Debug) {
    assert_eq!(actual.len(), expected.len(), "{what:?}");
    if bytemuck::cast_slice::<T, u8>(actual) != bytemuck::cast_slice::<T, u8>(expected) {
        let mut pairs = actual.iter().zip(expected).enumerate();
        let first = pairs.find(|(_, (a, b))| bytemuck::bytes_of(*a) != bytemuck::bytes_of(*b));
        panic!("(index, (actual, expected)) = {first:?} in {what:?}");
    }
}

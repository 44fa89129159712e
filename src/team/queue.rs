//! A team's collectives take turns. A blocking one first finishes those that were started before it.

use std::collections::VecDeque;
use std::ops::ControlFlow::{Break, Continue};
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Waker};

use sateen_transport::message::{Look, Messenger};
use sateen_transport::{Error, Result, locked};

use super::state::State;

/// Where a nonblocking collective leaves its outcome.
pub(super) type Ticket = Arc<OnceLock<Result<()>>>;
type Running = Pin<Box<dyn Future<Output = Box<State>>>>;
/// Makes a collective's future, once its turn has come.
type Begin = Box<dyn FnOnce(Box<State>, Arc<Pace>) -> Running>;

pub(super) struct Queue {
    /// The running collective has it.
    pub(super) state: Option<Box<State>>,
    running: Option<Running>,
    waiting: VecDeque<Begin>,
    pace: Arc<Pace>,
}

// SAFETY: whoever starts a collective lets any thread use its buffers and its function.
unsafe impl Send for Queue {}

impl Default for Queue {
    fn default() -> Self {
        Self {
            state: Some(Box::default()),
            running: None,
            waiting: VecDeque::new(),
            pace: Arc::default(),
        }
    }
}

/// Between a nonblocking collective and whoever polls it.
#[derive(Default)]
pub(super) struct Pace {
    /// Whether its steps wait in place.
    blocks: AtomicBool,
    /// Whether it looks for a dead peer.
    watches: AtomicBool,
    has_moved: AtomicBool,
    /// Whether a wait in place that is given up poisons the team.
    poisons: AtomicBool,
    /// Why a wait in place was given up.
    given_up: Mutex<Option<Error>>,
}

impl Pace {
    pub(super) fn blocks(&self) -> bool {
        self.blocks.load(Relaxed)
    }

    pub(super) fn poisons(&self) -> bool {
        self.poisons.load(Relaxed)
    }

    /// What a step makes of a look at its transfers.
    pub(super) fn after(&self, messenger: &impl Messenger, looked: Look<()>) -> Poll<()> {
        match looked {
            Break(()) => self.has_moved.store(true, Relaxed),
            Continue(stream) if self.watches.swap(false, Relaxed) => messenger.watch(stream),
            Continue(_) => {}
        }
        if looked.is_break() { Poll::Ready(()) } else { Poll::Pending }
    }

    pub(super) fn give_up(&self, error: Error) -> Poll<()> {
        *locked(&self.given_up) = Some(error);
        Poll::Pending
    }
}

impl Queue {
    pub(super) fn push(&mut self, begin: Begin) {
        self.waiting.push_back(begin);
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.running.is_none() && self.waiting.is_empty()
    }

    /// Polls the oldest collective. Returns whether it has ended.
    fn poll(&mut self, blocks: bool) -> bool {
        if self.running.is_none()
            && let Some(begin) = self.waiting.pop_front()
        {
            self.running = self.state.take().map(|state| begin(state, Arc::clone(&self.pace)));
        }
        self.pace.blocks.store(blocks, Relaxed);
        let Some(Poll::Ready(state)) = self.running.as_mut().map(|it| poll_once(it.as_mut()))
        else {
            return false;
        };
        (self.running, self.state) = (None, Some(state));
        true
    }

    /// Goes as far as it can without waiting. Returns whether anything moved.
    pub(super) fn advance(&mut self, watches: bool) -> bool {
        self.pace.watches.store(watches, Relaxed);
        let ended = std::iter::from_fn(|| self.poll(false).then_some(())).count();
        self.pace.has_moved.swap(false, Relaxed) || ended != 0
    }

    /// Finishes collectives until `is_enough`, or none is left. It fails only if the wait is given up.
    #[cold]
    pub(super) fn finish(&mut self, is_enough: impl Fn() -> bool) -> Result<()> {
        while !self.is_empty() && !is_enough() {
            self.poll(true);
            locked(&self.pace.given_up).take().map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// For a blocking collective, which cannot give up its turn in any other way.
    #[cold]
    pub(super) fn finish_or_poison(&mut self) {
        self.pace.poisons.store(true, Relaxed);
        while !self.is_empty() {
            self.poll(true);
        }
        self.pace.poisons.store(false, Relaxed);
    }
}

fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Runs a schedule whose steps wait in place.
#[inline]
pub(super) fn block_on<T>(schedule: impl Future<Output = T>) -> T {
    let mut schedule = pin!(schedule);
    loop {
        if let Poll::Ready(value) = poll_once(schedule.as_mut()) {
            return value;
        }
    }
}

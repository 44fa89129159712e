//! Counts of what went by which path, of collectives and exchanges, and of the time spent waiting.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::planner::Path;

/// Something counted beside the paths.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Messages,
    ProviderOperations,
    ListsSent,
    WaitedNanoseconds,
    Collectives,
    CollectiveBytes,
    Exchanges,
    ExchangeBytes,
}

const PATHS: usize = Path::ALL.len();
const SLOTS: usize = 2 * PATHS + 8;

/// The live counts of one context.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct LiveCounters([AtomicU64; SLOTS]);

impl LiveCounters {
    #[inline]
    pub(crate) fn count_operation(&self, path: Path, bytes: usize) {
        self.add(2 * path as usize, 1);
        self.add(2 * path as usize + 1, bytes as u64);
    }

    pub(crate) fn count(&self, counter: Counter) {
        self.count_many(counter, 1);
    }

    #[inline]
    pub(crate) fn count_many(&self, counter: Counter, amount: usize) {
        self.add(2 * PATHS + counter as usize, amount as u64);
    }

    /// Adds the time that one wait took.
    pub(crate) fn count_wait(&self, time: Duration) {
        let slot = &self.0[2 * PATHS + Counter::WaitedNanoseconds as usize];
        slot.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    // No locked instruction: it would cost as much as a small direct put. The direct path,
    // collectives and exchanges count outside the context's lock.
    #[inline]
    fn add(&self, slot: usize, amount: u64) {
        self.0[slot].store(self.0[slot].load(Relaxed).wrapping_add(amount), Relaxed);
    }

    pub(crate) fn add_to(&self, total: &mut Counters) {
        for (total, live) in total.0.iter_mut().zip(&self.0) {
            *total = total.wrapping_add(live.load(Relaxed));
        }
    }
}

/// What this rank has started so far, over all its contexts.
///
/// Threads that share one context may undercount the direct path, and any threads may undercount
/// collectives and exchanges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters([u64; SLOTS]);

impl Counters {
    /// Puts, gets, accumulates and atomics that took `path`. Empty ones take none.
    pub fn operations(&self, path: Path) -> u64 {
        self.0[2 * path as usize]
    }

    /// The bytes of those operations.
    pub fn bytes(&self, path: Path) -> u64 {
        self.0[2 * path as usize + 1]
    }

    /// Messages sent: requests, replies, and those of collectives and forests.
    pub fn messages(&self) -> u64 {
        self.get(Counter::Messages)
    }

    /// Segment lists handed to the provider, or within a host to the kernel, as writes, reads or
    /// atomics.
    pub fn provider_operations(&self) -> u64 {
        self.get(Counter::ProviderOperations)
    }

    /// Long lists sent to a target's cache.
    pub fn lists_sent(&self) -> u64 {
        self.get(Counter::ListsSent)
    }

    /// Collectives, among them those that start the job and that make and free objects.
    pub fn collectives(&self) -> u64 {
        self.get(Counter::Collectives)
    }

    /// The bytes of their data: a broadcast's, an all-reduce's, or one rank's part of an all-gather.
    pub fn collective_bytes(&self) -> u64 {
        self.get(Counter::CollectiveBytes)
    }

    /// Exchanges begun on forests and neighbourhoods.
    pub fn exchanges(&self) -> u64 {
        self.get(Counter::Exchanges)
    }

    /// The bytes of their sources that were bound for other ranks.
    pub fn exchange_bytes(&self) -> u64 {
        self.get(Counter::ExchangeBytes)
    }

    /// The time that calls have waited, summed over threads.
    pub fn waited(&self) -> Duration {
        Duration::from_nanos(self.get(Counter::WaitedNanoseconds))
    }

    fn get(&self, counter: Counter) -> u64 {
        self.0[2 * PATHS + counter as usize]
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for &path in Path::ALL {
            write!(f, "{path} {} operations, {} bytes; ", self.operations(path), self.bytes(path))?;
        }
        write!(f, "{} forest exchanges, {} bytes; ", self.exchanges(), self.exchange_bytes())?;
        write!(f, "{} collectives, {} bytes; ", self.collectives(), self.collective_bytes())?;
        write!(
            f,
            "{} messages, {} provider operations, {} lists sent; {:.6} s spent waiting",
            self.messages(),
            self.provider_operations(),
            self.lists_sent(),
            self.waited().as_secs_f64()
        )
    }
}

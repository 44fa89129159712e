//! A rank's control block: where its waiting threads sleep, and where peers post connect requests for
//! new rings.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use super::atomic::{AtomicU32, AtomicU64, fence};
use super::cma_gate::CmaGate;
use super::long_waits::LongWaits;
use super::{FileHandle, Opening, Pages, SharedMemory, futex};
use crate::{Result, refuse};

/// Rings that one rank can be offered: one per context of each rank on its host.
const MAX_CONNECT_REQUESTS: usize = 1 << 16;

#[repr(C)]
struct Contents {
    /// Changes whenever sleepers should look again.
    epoch: AtomicU32,
    sleepers: AtomicU32,
    requests_claimed: AtomicU64,
    cma_gate: CmaGate,
    long_waits: LongWaits,
    connect_requests: [ConnectRequest; MAX_CONNECT_REQUESTS],
}

#[repr(C)]
struct ConnectRequest {
    /// The announcing rank plus one, written last.
    rank: AtomicU64,
    handle: [AtomicU64; 3],
}

pub(crate) struct ControlBlock(SharedMemory);

impl ControlBlock {
    pub(crate) fn new() -> Result<Self> {
        SharedMemory::create(size_of::<Contents>(), Pages::Small).map(Self)
    }

    pub(crate) fn open(file: Opening) -> Result<Self> {
        SharedMemory::finish_opening(file, size_of::<Contents>(), Pages::Small).map(Self)
    }

    pub(crate) fn handle(&self) -> FileHandle {
        self.0.handle()
    }

    #[inline]
    fn contents(&self) -> &Contents {
        // SAFETY: both constructors map at least this size, page-aligned; it holds only atomics.
        unsafe { &*self.0.start().cast() }
    }

    pub(crate) fn cma_gate(&self) -> &CmaGate {
        &self.contents().cma_gate
    }

    /// Those of the whole host, if this is its lowest rank's.
    pub(crate) fn long_waits(&self) -> &LongWaits {
        &self.contents().long_waits
    }

    /// Wakes the rank's sleeping threads, after a change that they may be waiting for. Returns
    /// whether there were any.
    #[inline]
    pub(crate) fn wake(&self) -> bool {
        // Pairs with the fence in `sleep_unless`: either it sees the change, or this sees the sleeper.
        fence(SeqCst);
        let contents = self.contents();
        let has_sleepers = contents.sleepers.load(Relaxed) != 0;
        if has_sleepers {
            contents.epoch.fetch_add(1, Release);
            futex::wake_all(&contents.epoch);
        }
        has_sleepers
    }

    /// Sleeps until woken or timed out, unless `ready`. Returns false on a time-out.
    pub(crate) fn sleep_unless(&self, timeout: Duration, ready: impl FnOnce() -> bool) -> bool {
        let contents = self.contents();
        let epoch = contents.epoch.load(Acquire);
        contents.sleepers.fetch_add(1, Relaxed);
        fence(SeqCst);
        let ready = ready();
        if !ready {
            futex::sleep(&contents.epoch, epoch, timeout);
        }
        contents.sleepers.fetch_sub(1, Relaxed);
        ready || contents.epoch.load(Relaxed) != epoch
    }

    /// Offers the control block's owner a pair of rings from `rank`.
    pub(crate) fn announce(&self, rank: usize, rings: FileHandle) -> Result<()> {
        let index = self.contents().requests_claimed.fetch_add(1, Relaxed) as usize;
        let Some(connect_request) = self.contents().connect_requests.get(index) else {
            refuse!(
                System,
                "a rank serves at most {MAX_CONNECT_REQUESTS} contexts of its host; use fewer"
            );
        };
        for (word, value) in connect_request.handle.iter().zip(bytemuck::cast::<_, [u64; 3]>(rings))
        {
            word.store(value, Relaxed);
        }
        connect_request.rank.store(rank as u64 + 1, Release);
        Ok(())
    }

    /// How many connect requests have been begun.
    #[inline]
    pub(crate) fn connect_requests(&self) -> usize {
        (self.contents().requests_claimed.load(Relaxed) as usize).min(MAX_CONNECT_REQUESTS)
    }

    /// The rank and rings of a connect request, once its writer has finished.
    pub(crate) fn connect_request(&self, index: usize) -> Option<(usize, FileHandle)> {
        let connect_request = &self.contents().connect_requests[index];
        let rank = connect_request.rank.load(Acquire).checked_sub(1)?;
        Some((
            rank as usize,
            bytemuck::cast(connect_request.handle.each_ref().map(|word| word.load(Relaxed))),
        ))
    }
}

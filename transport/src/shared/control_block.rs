//! A rank's control block: where its waiting threads sleep, where peers post connect requests for
//! new rings, and its slots.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use super::atomic::{AtomicU32, AtomicU64, fence};
use super::cma_gate::CmaGate;
use super::long_waits::LongWaits;
use super::{FileHandle, Opening, Pages, SharedMemory, futex};
use crate::{Result, refuse};

/// Rings that one rank can be offered before it opens them.
const MAX_CONNECT_REQUESTS: usize = 1 << 16;
pub(crate) const SLOT_BYTES: usize = 64 << 10;
pub(super) const SLOTS: usize = 64;

#[repr(C)]
struct Contents {
    /// Changes whenever sleepers should look again.
    epoch: AtomicU32,
    sleepers: AtomicU32,
    requests_claimed: AtomicU64,
    cma_gate: CmaGate,
    long_waits: LongWaits,
    connect_requests: [ConnectRequest; MAX_CONNECT_REQUESTS],
    slots: Slots,
}

#[repr(C)]
struct ConnectRequest {
    /// The announcing rank plus one, written last. The owner clears it.
    rank: AtomicU64,
    handle: [AtomicU64; 3],
}

/// Only the slots that are used take memory.
#[repr(C, align(4096))]
pub(super) struct Slots {
    pub(super) bytes: [UnsafeCell<[u8; SLOT_BYTES]>; SLOTS],
    /// A bit for each slot. The owner sets it, and the slot's reader clears it.
    pub(super) lent: AtomicU64,
}

#[derive(Clone)]
pub(crate) struct ControlBlock(Arc<SharedMemory>);

impl ControlBlock {
    pub(crate) fn new() -> Result<Self> {
        SharedMemory::create(size_of::<Contents>(), Pages::Small).map(Arc::new).map(Self)
    }

    pub(crate) fn open(file: Opening) -> Result<Self> {
        SharedMemory::finish_opening(file, size_of::<Contents>(), Pages::Small)
            .map(Arc::new)
            .map(Self)
    }

    pub(crate) fn handle(&self) -> FileHandle {
        self.0.handle()
    }

    #[inline]
    fn contents(&self) -> &Contents {
        // SAFETY: both constructors map at least this size, page-aligned; it holds only atomics
        // and cells.
        unsafe { &*self.0.start().cast() }
    }

    pub(crate) fn cma_gate(&self) -> &CmaGate {
        &self.contents().cma_gate
    }

    #[inline]
    pub(super) fn slots(&self) -> &Slots {
        &self.contents().slots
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

    #[inline]
    pub(crate) fn has_sleepers(&self) -> bool {
        self.contents().sleepers.load(Relaxed) != 0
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
        let connect_request = self.entry(index);
        if connect_request.rank.load(Relaxed) != 0 {
            refuse!(
                System,
                "a rank has {MAX_CONNECT_REQUESTS} contexts of its host to answer; use fewer"
            );
        }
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
        self.contents().requests_claimed.load(Relaxed) as usize
    }

    /// The rank and rings of a connect request, once its writer has finished. It gives them once.
    pub(crate) fn take_connect_request(&self, index: usize) -> Option<(usize, FileHandle)> {
        let connect_request = self.entry(index);
        let rank = connect_request.rank.load(Acquire).checked_sub(1)?;
        let handle = connect_request.handle.each_ref().map(|word| word.load(Relaxed));
        connect_request.rank.store(0, Relaxed);
        Some((rank as usize, bytemuck::cast(handle)))
    }

    fn entry(&self, index: usize) -> &ConnectRequest {
        &self.contents().connect_requests[index % MAX_CONNECT_REQUESTS]
    }
}
